"""`evenhand run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.options import Overrides, Yes
from evenhand.errors import InputError
from evenhand.records.report import Requirement
from evenhand.terminal import say

if TYPE_CHECKING:
    from evenhand.records.workspace import Workspace


def run(
    overrides: Overrides = None,
    smoke_only: Annotated[bool, typer.Option("--smoke-only", help="Stop after smoke.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Make every call again.")] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Make the calls that ended in an error again.")
    ] = False,
    yes: Yes = False,
    require: Annotated[
        Requirement | None, typer.Option(help="Exit 0 only if every arm is shown to be so, else 2.")
    ] = None,
) -> int:
    """Compose conf/ with the overrides, and run the pipeline."""
    from evenhand.records.workspace import Workspace
    from evenhand.run.lock import only_run_in
    from evenhand.run.params import compose_study
    from evenhand.run.runner import running

    workspace = Workspace()
    with only_run_in(workspace):
        params, study = compose_study(workspace, overrides or [])
        if require == "not-worse" and study.metric.margin is None:
            raise InputError("--require not-worse needs a margin, such as metric.margin=0.05.")
        with running(workspace, params, study, bool(overrides)) as runner:
            if smoke_only:
                runner.smoke_only(fresh)
                return 0
            runner.run(yes, fresh, retry_failed)
    return conclude(workspace, require)


def conclude(workspace: "Workspace", require: Requirement | None = None) -> int:
    from evenhand.records.files import read_json
    from evenhand.records.report import Report
    from evenhand.report.gate import gate
    from evenhand.report.summary import exit_code, summary

    report = read_json(workspace.report / "report.json", Report)
    say(f"\n{summary(report)}")
    say(f"Report: {workspace.report / 'report.html'}")
    if require is None:
        return exit_code(report.level)
    decided = gate(report, require)
    say(decided.text)
    return 0 if decided.passed else 2
