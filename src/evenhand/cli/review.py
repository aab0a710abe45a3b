"""`evenhand review`."""

from typing import Annotated

import typer

from evenhand.cli.run import conclude
from evenhand.errors import InputError
from evenhand.terminal import say


def review(
    each: Annotated[
        int, typer.Option(min=1, help="How many random, best and worst outputs of each arm.")
    ] = 2,
) -> int:
    """Read outputs with the arm's name hidden, and say whether you agree with the judge."""
    from evenhand.analysis.phrases import count
    from evenhand.records.files import read_json
    from evenhand.records.protocol import Protocol
    from evenhand.records.workspace import Workspace
    from evenhand.review.reviews import reviews_file, unread_cases
    from evenhand.review.sitting import sit
    from evenhand.run.lock import only_run_in
    from evenhand.run.params import load_study
    from evenhand.run.runner import Runner

    workspace = Workspace()
    with only_run_in(workspace):
        if not (workspace.report / "report.json").is_file():
            raise InputError("There is no finished run to review. Run `evenhand run` first.")
        study = load_study(workspace)
        protocol = read_json(workspace.protocol, Protocol)
        cases = unread_cases(workspace, protocol, each)
        try:
            if cases:
                saved = count(sit(workspace, protocol, cases), "answer")
                say(f"\nSaved {saved} in {reviews_file(workspace, protocol)}.")
            else:
                say("No output that the judge ruled on is left to read.")
        finally:
            Runner(workspace, study).report_only()
    return conclude(workspace)
