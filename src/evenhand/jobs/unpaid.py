"""The calls that a study's arms and model judges have still to make. It calls no model."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from evenhand.calling.unpaid import Unpaid, unpaid_of
from evenhand.config.study import Arm, Study
from evenhand.jobs.frozen import FrozenArm, job_of
from evenhand.jobs.judge import by_model, seated
from evenhand.jobs.scoring import Panel
from evenhand.judges import LoadedJudge, Reply
from evenhand.judges.controls import trials
from evenhand.judges.hearing import Hearing
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.strategies import load_strategy


def unpaid(arm: FrozenArm) -> Unpaid:
    """A row whose first call is in the journal counts as paid. Any other makes its most calls."""
    owed, repeats = Unpaid(), range(arm.job.arm.decoding.repeats)
    for max_tokens, prompts in groupby(arm.prompts(), lambda prompt: prompt.max_tokens):
        strategy = arm.strategy(max_tokens)
        owed += unpaid_of(
            arm.workspace,
            strategy.job,
            (strategy.first_request(prompt, repeat) for prompt in prompts for repeat in repeats),
            arm.epoch.since,
            calls=strategy.most_calls,
            resends_replies=strategy.resends_replies,
        )
    return owed


def unpaid_by_judges(
    workspace: Workspace, study: Study, due: Collection[str], ask_again: bool = False
) -> Iterator[tuple[LoadedJudge, Unpaid]]:
    """An arm that is `due` has no outputs yet, so each counts as new, and as long as it may be."""
    if not study.asks_a_judge:
        return
    panel, on_controls = Panel(workspace, study), by_model(workspace, study, "controls")
    on_rows = by_model(workspace, study, "score", ask_again)
    for seat, judge, given in seated(workspace, study):
        if not judge.asks_model:
            continue
        samples = list(given)
        all_new = judge.pairwise and study.arms[0].name in due
        done = [arm.name for arm in study.arms if arm.name not in due and not all_new]
        controls = trials(judge, samples, workspace.frozen_store())
        known = (one for _, one in panel.submissions(done) if one.scorer.judge.key == seat.key)
        new = [arm for arm in study.arms[judge.pairwise :] if arm.name not in done]
        owed = on_controls.unpaid(judge, (trial.hearing for trial in controls))
        owed += on_rows.unpaid(judge, (one.hearing for one in known))
        for arm in new:
            tokens = study.tasks[seat.task].arms[arm.name] if seat.task else arm.decoding
            stand_ins = _stand_ins(workspace, study, judge, arm, samples, tokens.max_tokens or 1)
            owed += on_rows.unpaid(judge, stand_ins, all_new=True)
        yield judge, owed


def _stand_ins(
    workspace: Workspace,
    study: Study,
    judge: LoadedJudge,
    arm: Arm,
    samples: Iterable[Sample],
    tokens: int,
) -> Iterator[Hearing]:
    strategy = load_strategy(job_of(study, arm), workspace.call_store())
    reply, rival = (Reply(letter * 3 * tokens) for letter in "ab")
    times = arm.decoding.repeats * (1 if judge.pairwise else strategy.most_answers)
    return (Hearing(judge, sample, [reply] * times, rival) for sample in samples)
