"""Before any arm is called: does the judge accept what it must, and reject what it must?"""

from collections.abc import Collection

from evenhand.analysis.before import failed_controls
from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.jobs.guards import stop_on_critical
from evenhand.jobs.judge import judging_for, record_files, study_judge
from evenhand.judges import LoadedJudge
from evenhand.judges.controls import face_controls
from evenhand.judges.scoring import Scorer
from evenhand.records.files import read_lines, write_json, write_text
from evenhand.records.judging import ControlsReport
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.terminal import say


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> ControlsReport:
    passed = workspace.controls.with_name("passed")
    passed.unlink(missing_ok=True)
    judge = study_judge(workspace, study)
    _check_can_score(study, judge)
    report = face_controls(
        judge,
        read_lines(workspace.samples, Sample),
        workspace.frozen_store(),
        judging_for(workspace, study, "controls", ask_again=True),
        study.controls.waive,
        study.failures.unparsable,
    )
    record_files(workspace, judge, "controls")
    write_json(workspace.controls, report)
    _summarise(report)
    stop_on_critical(failed_controls(report), expected)
    # Constant, so that a changed judge which passes again sends no arm back to its model.
    write_text(passed, "passed\n")
    return report


def _check_can_score(study: Study, judge: LoadedJudge) -> None:
    """What would stop `score` stops here, before the calls are paid for."""
    if judge.pairwise and len(study.arms) < 2:
        raise InputError("judge.pairwise needs a baseline and another arm. Add one, or unset it.")
    for arm in study.arms:
        Scorer(judge, arm.extract, study.failures.unparsable, key=f"arms.{arm.name}.extract")


def _summarise(report: ControlsReport) -> None:
    def share(must: str) -> str:
        kinds = [outcome for outcome in report.outcomes if outcome.must == must]
        passed, total = sum(kind.passed for kind in kinds), sum(kind.total for kind in kinds)
        return f"{must}ed {passed} of {total} that it must {must}"

    say(f"Controls: the judge {report.judge.name} {share('accept')}, and {share('reject')}.")
    if waived := [outcome for outcome in report.outcomes if outcome.waived]:
        kinds = (f"{kind.kind} ({kind.passed} of {kind.total} passed)" for kind in waived)
        say(f"Waived, and listed as blind spots: {', '.join(kinds)}.")
