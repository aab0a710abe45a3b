"""`evenhand run`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.options import Overrides, Yes
from evenhand.errors import InputError
from evenhand.records.report import Requirement
from evenhand.terminal import say

if TYPE_CHECKING:
    from evenhand.jobs.frozen import FrozenArm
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
    from evenhand.cli.paying import confirm_cost
    from evenhand.records.workspace import Workspace
    from evenhand.run.dispatch import remove_report
    from evenhand.run.lock import only_run_in
    from evenhand.run.params import compose_study, write_params
    from evenhand.run.runner import Driver

    workspace = Workspace()
    with only_run_in(workspace):
        try:
            params, study = compose_study(workspace, overrides or [])
            if require == "not-worse" and study.metric.margin is None:
                raise InputError("--require not-worse needs a margin, such as metric.margin=0.05.")
            write_params(workspace, params)
            driver = Driver(workspace, study)
            if smoke_only:
                remove_report(workspace)
                driver.smoke_only(fresh)
                return 0

            def confirm(arms: Sequence["FrozenArm"]) -> None:
                if any(arm.job.arm.model.price for arm in arms):
                    driver.show_smoke()
                    confirm_cost(arms, yes)

            driver.run(confirm, fresh, retry_failed)
        except BaseException:
            remove_report(workspace)
            raise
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
