"""Scoring by a model, through the calling layer's journal, retries and budget."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import msgspec

from evenhand.backends.fleet import Fleet
from evenhand.calling.caller import Caller
from evenhand.config.model import Decoding
from evenhand.config.study import Arm, Failures, Job, Study
from evenhand.judges.base import Reply, Ruling
from evenhand.judges.builtin.llm import Ask, Opinion
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.scoring import NO_MATCH, Scorer, unjudged
from evenhand.records.results import Result, Score
from evenhand.records.samples import Sample
from evenhand.records.store import Store
from evenhand.records.workspace import Workspace

TIE = 0.5


class ModelJudge:
    def __init__(self, ask: Ask, store: Store) -> None:
        self._ask, self._store = ask, store

    async def opinion(
        self, judge: LoadedJudge, sample: Sample, reply: Reply, rival: Reply | None = None
    ) -> Opinion:
        for shown in filter(None, (reply, rival)):
            for file in shown.files:
                if file.is_image and not self._store.path(file).exists():
                    self._store.put(shown.read(file), file.name, file.media_type)
        function: Callable[..., Awaitable[Opinion]] = judge.function
        return await function(sample, reply, rival, self._ask, **judge.options)

    async def score(
        self, scorer: Scorer, sample: Sample, result: Result, rival: Reply | None = None
    ) -> Score:
        """`rival` is the baseline's reply. The baseline's own rows have none."""
        if result.status != "ok":
            return unjudged(result)
        if (reply := scorer.reply(result)) is None:
            return scorer.settle(sample, result.repeat, None, NO_MATCH)
        judge, steps = scorer.judge, []
        if not judge.pairwise:
            opinion = await self.opinion(judge, sample, reply)
            for step in scorer.step_replies(result):
                if isinstance(step, Reply):
                    steps.append((await self.opinion(judge, sample, step)).score)
                else:
                    steps.append(scorer.value(step))
        elif rival:
            opinion = await self.opinion(judge, sample, reply, rival)
        else:
            # Against a baseline that failed, and so gets 0 in the full set, a tie makes the same
            # gap as a failure of this arm makes against the baseline's 0.5.
            opinion = Opinion(TIE)
        if opinion.score is None:
            return msgspec.structs.replace(unjudged(result), status="error", reason=opinion.reason)
        ruling = Ruling(opinion.score, opinion.reason)
        score = scorer.settle(sample, result.repeat, reply, ruling, tuple(steps))
        return msgspec.structs.replace(score, by_order=opinion.by_order)


@asynccontextmanager
async def model_judge(
    workspace: Workspace, study: Study, judge: LoadedJudge, fleet: Fleet | None = None
) -> AsyncIterator[ModelJudge]:
    options = judge.options
    decoding = Decoding(temperature=0, max_tokens=options["max_tokens"], think=options["think"])
    job = Job(
        arm=Arm(name="judge", model=options["model"], decoding=decoding),
        failures=Failures(max_retries=study.failures.max_retries, refusals=None),
    )
    async with Caller(workspace, study, fleet) as caller:
        yield ModelJudge(await caller.connect(job), workspace.call_store())
