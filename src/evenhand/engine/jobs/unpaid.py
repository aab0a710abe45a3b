"""Counts the calls that a study's arms and model judges have still to make. It calls no model."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby

from evenhand.config.study import Arm, Study
from evenhand.core.files import read_lines
from evenhand.core.records.calls import Completion
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import FrozenArm, job_of
from evenhand.engine.jobs.judge import by_model
from evenhand.engine.jobs.scoring import panel_of, results_of
from evenhand.judges import LoadedJudge, Reply
from evenhand.judges.request import JudgeRequest
from evenhand.models.calls.journal import Journal
from evenhand.models.calls.unpaid import Unpaid, unpaid_of
from evenhand.strategies import Strategy, load_strategy
from evenhand.strategies.user import user_job


def unpaid(arm: FrozenArm) -> Unpaid:
    """Count and price the calls that an arm has still to make.

    A row whose first call is in the journal counts as paid. Any other makes its most calls.
    """
    owed, repeats = Unpaid(), range(arm.job.arm.decoding.repeats)
    for max_tokens, prompts in groupby(arm.prompts(), lambda prompt: prompt.max_tokens):
        strategy = arm.strategy(max_tokens)
        for (later, added), alike in _by_length(strategy, prompts):
            owed += unpaid_of(
                arm.workspace,
                strategy.job,
                (strategy.first_request(prompt, repeat) for prompt in alike for repeat in repeats),
                arm.epoch.since,
                calls=1 + later,
                resends_replies=strategy.resends_replies,
                added=added,
            )
    return owed


def unpaid_by_user(arm: FrozenArm) -> tuple[Arm, Unpaid] | None:
    """Count and price the calls that an arm's simulated user has still to make, if it has one.

    A conversation in which it has spoken counts as paid. Any other runs to its last turn.
    """
    if (job := user_job(arm.job)) is None:
        return None
    tokens = arm.job.arm.decoding.max_tokens or 1
    later, since = arm.strategy().most_calls - 1, arm.epoch.since
    stand_in = Completion(status="ok", output="a" * 3 * tokens, final=True)
    owed = Unpaid()
    with closing(Journal(arm.workspace.journal)) as journal:
        for is_known in (True, False):
            requests = arm.user_requests(journal, None if is_known else stand_in)
            from_when = since if is_known else None
            owed += unpaid_of(arm.workspace, job, requests, from_when, None, later, True, tokens)
    return job.arm, owed


def _by_length(
    strategy: Strategy, prompts: Iterable[Prompt]
) -> Iterable[tuple[tuple[int, int], Iterable[Prompt]]]:
    """Group prompts by their later turns, which only a script makes differ."""
    if not strategy.config.turns:
        return groupby(prompts, strategy.later_turns)
    groups: dict[int, list[Prompt]] = {}
    for prompt in prompts:
        groups.setdefault(strategy.later_turns(prompt)[0], []).append(prompt)
    return ((max(map(strategy.later_turns, some)), some) for some in groups.values())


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
            samples = read_lines(workspace.samples, Sample)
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
