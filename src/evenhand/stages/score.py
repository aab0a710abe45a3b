"""Judges each arm's results, a batch at a time."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from itertools import groupby

from evenhand.batching import batched
from evenhand.config.study import Arm, Study
from evenhand.errors import InputError
from evenhand.judges import LoadedJudge, Reply, load_judge
from evenhand.judges.scoring import Scorer, rival_of, score_batch
from evenhand.records.files import json_line, read_lines, replacing
from evenhand.records.results import Result, Score
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.terminal import excerpt, progress, say

BATCH = 1000


def run(workspace: Workspace, study: Study) -> None:
    judge = load_judge(study.judge).for_samples(read_lines(workspace.samples, Sample))
    for arm in study.arms:
        workspace.scores(arm.name).unlink(missing_ok=True)
    if judge.asks_model or study.executor.name == "ray":
        import asyncio

        score_all = _score_by_model if judge.asks_model else _score_on_cluster
        asyncio.run(score_all(workspace, study, judge))
        return
    for arm in study.arms:
        rules = (judge.config, arm.extract, study.failures.unparsable)
        with _writing(workspace, arm) as write:
            for batch in batched(_pairs(workspace, arm), BATCH):
                for score in score_batch(batch, *rules, workspace.arm_store(arm.name)):
                    write(score)


async def _score_on_cluster(workspace: Workspace, study: Study, judge: LoadedJudge) -> None:
    from evenhand.executors.judging import Judges

    judges = Judges(study.executor, workspace.code)
    try:
        for arm in study.arms:
            total, store = _count(workspace, arm), workspace.arm_store(arm.name)
            rules = (judge.config, arm.extract, study.failures.unparsable)
            await _write_all(
                workspace, arm, total, judges.score(_pairs(workspace, arm), total, rules, store)
            )
    finally:
        await judges.close()


async def _score_by_model(workspace: Workspace, study: Study, judge: LoadedJudge) -> None:
    from evenhand.calling.pool import in_order
    from evenhand.executors import fleet_for
    from evenhand.judges.asking import model_judge

    baseline = study.arms[0]
    scorers = {
        arm.name: Scorer(
            judge, arm.extract, study.failures.unparsable, workspace.arm_store(arm.name)
        )
        for arm in study.arms
    }

    def rows(arm: Arm) -> Iterator[tuple[Scorer, Sample, Result, Reply | None]]:
        compared = judge.pairwise and arm is not baseline
        theirs = _by_sample(workspace, baseline)
        for sample, results in _by_sample(workspace, arm):
            rivals = _replies(scorers[baseline.name], next(theirs)[1]) if compared else {}
            for result in results:
                yield scorers[arm.name], sample, result, rival_of(result.repeat, rivals)

    async with model_judge(workspace, study, judge, fleet_for(workspace, study)) as model:
        for arm in study.arms:
            scores = in_order(rows(arm), lambda row: model.score(*row), study.calls.concurrency)
            await _write_all(workspace, arm, _count(workspace, arm), scores)


async def _write_all(
    workspace: Workspace, arm: Arm, total: int, scores: AsyncGenerator[Score]
) -> None:
    with _writing(workspace, arm) as write, progress(f"judge {arm.name}", total) as tick:
        async with aclosing(scores):
            async for score in scores:
                write(score)
                tick()


def _count(workspace: Workspace, arm: Arm) -> int:
    with workspace.results(arm.name).open("rb") as file:
        return sum(1 for _ in file)


def _pairs(workspace: Workspace, arm: Arm) -> Iterator[tuple[Sample, Result]]:
    return ((s, result) for s, results in _by_sample(workspace, arm) for result in results)


def _replies(scorer: Scorer, results: list[Result]) -> dict[int, Reply]:
    """By repeat, those that hold an answer."""
    answered = (result for result in results if result.status == "ok")
    return {result.repeat: reply for result in answered if (reply := scorer.reply(result))}


def _by_sample(workspace: Workspace, arm: Arm) -> Iterator[tuple[Sample, list[Result]]]:
    """Every sample with its results. Both files are in manifest order, so neither is held."""
    path = workspace.results(arm.name)
    groups = groupby(read_lines(path, Result), lambda result: result.sample_id)
    group = next(groups, None)
    for sample in read_lines(workspace.samples, Sample):
        if group and group[0] == sample.sample_id:
            yield sample, list(group[1])
            group = next(groups, None)
        else:
            yield sample, []
    if group:
        raise InputError(
            f"{path} holds sample {excerpt(group[0])}, which the frozen samples lack or have in "
            "another place. Run `evenhand run` to make the results again."
        )


@contextmanager
def _writing(workspace: Workspace, arm: Arm) -> Iterator[Callable[[Score], None]]:
    statuses: Counter[str] = Counter()
    with replacing(workspace.scores(arm.name)) as file:

        def write(score: Score) -> None:
            statuses[score.status] += 1
            file.write(json_line(score))

        yield write
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    say(f"Scored {arm.name}: {counts or 'no results'}.")
