"""The stage `controls`, which tests each judge before any arm is called."""

from collections.abc import Collection, Sequence

from evenhand.analysis.preflight import KEPT_RULINGS, failed_controls
from evenhand.config.study import Study
from evenhand.core.context import context
from evenhand.core.errors import Unfair
from evenhand.core.files import write_json, write_text
from evenhand.core.records.judging import ControlOutcome, ControlsReport
from evenhand.core.workspace import Workspace
from evenhand.engine.guards import stop_on_critical
from evenhand.engine.jobs.judge import files_of, in_stage, record_files
from evenhand.engine.jobs.scoring import LEAVE_IT_OUT, panel_of

_MOST_SHOWN = 6


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> ControlsReport:
    """Put every judge before its controls, write the outcome, and stop if one fails."""
    passed = workspace.controls.with_name("passed")
    for path in (passed, workspace.other_controls):
        path.unlink(missing_ok=True)
    # What would stop `score` stops here, before the calls are paid for.
    panel = panel_of(workspace, study)
    with in_stage(workspace, study, "controls") as judging:
        reports = panel.controls(judging, remedy=LEAVE_IT_OUT)
    record_files(workspace, study, files_of(workspace, panel.members), "controls")
    write_json(workspace.controls, reports[0])
    if reports[1:]:
        write_json(workspace.other_controls, reports[1:])
    for some in [[one] for one in reports] if len(reports) <= _MOST_SHOWN else [reports]:
        _summarise(some)
    try:
        stop_on_critical((found for one in reports for found in failed_controls(one)), expected)
    except Unfair as error:
        from evenhand.judges.by_model import ModelJudging

        failed = (
            m.judge for m, one in zip(panel.members, reports, strict=True) if failed_controls(one)
        )
        if isinstance(judging, ModelJudging) and any(map(judging.used_kept_rulings, failed)):
            raise Unfair(f"{error}\n{KEPT_RULINGS}") from None
        raise
    # Constant, so that a changed judge which passes again sends no arm back to its model.
    write_text(passed, "passed\n")
    return reports[0]


def _summarise(reports: Sequence[ControlsReport]) -> None:
    outcomes, first = [one for report in reports for one in report.outcomes], reports[0]

    shares = []
    for must, replies in (("accept", "good"), ("reject", "bad")):
        kinds = [one for one in outcomes if one.must == must and not one.waived]
        passed, total = sum(kind.passed for kind in kinds), sum(kind.total for kind in kinds)
        if total:
            shares.append(f"{must}ed {passed:,} of {total:,} {replies} replies")
    place = f" of {first.task or first.secondary}" if first.task or first.secondary else ""
    who = f"the judge {first.judge.name}{place}" if len(reports) == 1 else "in all, the judges"
    context().tell(f"Controls: {who} {', and '.join(shares) or 'faced none that counts'}.")
    if waived := dict.fromkeys(_waived(one) for one in outcomes if one.waived):
        context().tell(f"Waived, counted apart and listed as blind spots: {', '.join(waived)}.")


def _waived(kind: ControlOutcome) -> str:
    did = "accepted" if kind.must == "reject" else "rejected"
    wrong = f" (it {did} {kind.total - kind.passed:,} of {kind.total:,})" if kind.total else ""
    return f"{kind.kind}{wrong}"
