"""Counts the calls that a study's arms and model judges have still to make. It calls no model."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from evenhand.config.study import Arm, Study
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import FrozenArm, job_of
from evenhand.engine.jobs.judge import by_model
from evenhand.engine.jobs.scoring import panel_of, results_of, samples_to_judge
from evenhand.engine.jobs.unpaid_turns import unpaid_turns
from evenhand.judges import LoadedJudge, Reply
from evenhand.judges.request import JudgeRequest
from evenhand.models.calls.unpaid import Unpaid, unpaid_of
from evenhand.strategies import load_strategy
from evenhand.strategies.user import user_job


def unpaid(arm: FrozenArm) -> Unpaid:
    """Count and price the calls that an arm has still to make.

    Draws and a conversation's turns are looked up one by one. Any other row counts as paid if its
    first call is in the journal, and else makes its most calls.
    """
    if arm.job.arm.strategy.name == "conversation":
        return unpaid_turns(arm)[0]
    owed, repeats = Unpaid(), range(arm.job.arm.decoding.repeats)
    for max_tokens, prompts in groupby(arm.prompts(), lambda prompt: prompt.max_tokens):
        strategy = arm.strategy(max_tokens)
        firsts = (strategy.first_request(one, repeat) for one in prompts for repeat in repeats)
        draws = strategy.most_calls if strategy.draws_apart else 1
        owed += unpaid_of(
            arm.workspace,
            strategy.job,
            (replace(first, draw=draw) for first in firsts for draw in range(draws)),
            arm.epoch.since,
            calls=strategy.most_calls // draws,
            resends_replies=strategy.resends_replies,
        )
    return owed


def unpaid_by_user(arm: FrozenArm) -> tuple[Arm, Unpaid] | None:
    """Count and price the calls that an arm's simulated user has still to make, if it has one."""
    job = user_job(arm.job)
    return (job.arm, unpaid_turns(arm)[1]) if job else None


def unpaid_by_judges(
    workspace: Workspace, study: Study, due: Collection[str], ask_again: bool = False
) -> Iterator[tuple[LoadedJudge, Unpaid]]:
    """Count and price the calls that each model judge has still to make.

    An arm that is `due` has no outputs yet, so each counts as new, and as long as it may be.
    """
    if not study.asks_a_judge:
        return
    on_controls = by_model(workspace, study, "controls")
    on_rows = by_model(workspace, study, "score", ask_again)
    panel, design = panel_of(workspace, study), study.design
    # While the baseline is due, a pairwise judge has nothing to hold the others against.
    done = partial(results_of, workspace, [arm.name for arm in study.arms if arm.name not in due])
    for (measure, judge), owed in panel.cost(done, on_controls, on_rows):
        all_new = judge.pairwise and any(name in due for name in study.baselines)
        judged = study.arms[len(study.baselines) * judge.pairwise :]
        for arm in (one for one in judged if all_new or one.name in due):
            samples = samples_to_judge(workspace)
            own = (one for one in samples if measure.task in ("", design.task_of(one.sample_id)))
            tokens = study.tasks[measure.task].arms[arm.name] if measure.task else arm.decoding
            stand_ins = _stand_ins(workspace, study, judge, arm, own, tokens.max_tokens or 1)
            owed += on_rows.unpaid(judge, stand_ins, all_new=True)
        yield judge, owed


def _stand_ins(
    workspace: Workspace,
    study: Study,
    judge: LoadedJudge,
    arm: Arm,
    samples: Iterable[Sample],
    tokens: int,
) -> Iterator[JudgeRequest]:
    strategy = load_strategy(job_of(study, arm), workspace.call_store(), workspace)
    reply, rival = (Reply(letter * 3 * tokens) for letter in "ab")
    times = arm.decoding.repeats * (1 if judge.pairwise else strategy.most_answers)
    return (JudgeRequest(judge, sample, [reply] * times, rival) for sample in samples)
