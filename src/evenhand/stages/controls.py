"""Before any arm is called: does the judge accept what it must, and reject what it must?"""

from collections.abc import Collection, Iterator, Sequence

from evenhand.analysis.before import failed_controls
from evenhand.config.study import Study
from evenhand.errors import InputError, Unfair
from evenhand.judges import LoadedJudge, Ruling, load_judge
from evenhand.judges.controls import Trial, check_waivers, outcomes, trials
from evenhand.judges.scoring import Scorer
from evenhand.records.files import read_lines, write_json, write_text
from evenhand.records.judging import ControlsReport
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.terminal import say

CODE = "judge_failed_control"


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> ControlsReport:
    passed = workspace.controls.with_name("passed")
    passed.unlink(missing_ok=True)
    check_waivers(study.controls.waive)
    judge = load_judge(study.judge).for_samples(read_lines(workspace.samples, Sample))
    _check_can_score(study, judge)

    made = trials(judge, _checked(workspace, judge), workspace.frozen_store())
    if judge.asks_model:
        import asyncio

        rulings = asyncio.run(_ask_model(workspace, study, judge, made))
    else:
        rulings = [trial.judge.rule(trial.control.sample, trial.control.reply) for trial in made]
    ruled = list(zip(made, rulings, strict=True))
    report = ControlsReport(judge.info, outcomes(ruled, study.controls.waive))
    write_json(workspace.controls, report)
    _summarise(report)

    faults = _faults(report, ruled, study.failures.unparsable == "wrong")
    if faults and CODE not in expected:
        raise Unfair(f"{CODE}: " + "\n".join(faults))
    # Constant, so that a changed judge which passes again sends no arm back to its model.
    write_text(passed, "passed\n")
    return report


def _check_can_score(study: Study, judge: LoadedJudge) -> None:
    """What would stop `score` stops here, before the calls are paid for."""
    if judge.pairwise and len(study.arms) < 2:
        raise InputError("judge.pairwise needs a baseline and another arm. Add one, or unset it.")
    for arm in study.arms:
        Scorer(judge, arm.extract, study.failures.unparsable, key=f"arms.{arm.name}.extract")


def _checked(workspace: Workspace, judge: LoadedJudge) -> Iterator[Sample]:
    for sample in read_lines(workspace.samples, Sample):
        judge.check_sample(sample)
        yield sample


async def _ask_model(
    workspace: Workspace, study: Study, judge: LoadedJudge, made: Sequence[Trial]
) -> list[Ruling]:
    from evenhand.calling.pool import in_order
    from evenhand.executors import fleet_for
    from evenhand.judges.asking import model_judge

    async with model_judge(workspace, study, judge, fleet_for(workspace, study)) as model:

        async def rule(trial: Trial) -> Ruling:
            control = trial.control
            said = await model.opinion(trial.judge, control.sample, control.reply, control.against)
            return Ruling(said.score, said.reason)

        return [ruling async for ruling in in_order(made, rule, study.calls.concurrency)]


def _summarise(report: ControlsReport) -> None:
    def share(must: str) -> str:
        kinds = [outcome for outcome in report.outcomes if outcome.must == must]
        passed, total = sum(kind.passed for kind in kinds), sum(kind.total for kind in kinds)
        return f"{must}ed {passed} of {total} that it must {must}"

    say(f"Controls: the judge {report.judge.name} {share('accept')}, and {share('reject')}.")
    if waived := [outcome for outcome in report.outcomes if outcome.waived]:
        kinds = (f"{kind.kind} ({kind.passed} of {kind.total} passed)" for kind in waived)
        say(f"Waived, and listed as blind spots: {', '.join(kinds)}.")


def _faults(
    report: ControlsReport, ruled: Sequence[tuple[Trial, Ruling]], unparsable_is_wrong: bool
) -> list[str]:
    faults = [finding.message for finding in failed_controls(report)]
    failed = {kind.kind for kind in report.outcomes if kind.passed < kind.total and not kind.waived}
    if "reference" in failed:
        faults.append("If it wants more than the bare reference, declare a reply that it accepts.")
    if "other_answer" in failed and ruled[0][0].judge.config.target:
        faults.append("If it judges only a reply's form, declare @judge(form_only=True).")
    # A judge that only ever says "unparsable" has not shown that it can give a low score.
    can_fail = any(
        trial.control.must == "reject"
        and trial.passed(ruling)
        and (unparsable_is_wrong or not ruling.unparsable)
        for trial, ruling in ruled
    )
    if not can_fail and not faults:
        faults.append(
            f"No control shows that the judge {report.judge.name} can score a reply as wrong. "
            'Declare one that it must reject, such as @judge(controls=[reject("a wrong reply")]), '
            "or give the samples references."
        )
    return faults
