"""Runs the judging in which models take part, for a study and for `compare` alike."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from evenhand.config.study import Job
from evenhand.core.records.calls import Completion, Request
from evenhand.core.workspace import Workspace
from evenhand.judges.asking import is_unreadable, job_of_judge, joined, opinions, requests_of, split
from evenhand.judges.base import Ruling
from evenhand.judges.builtin.llm import EASY
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.request import JudgeRequest
from evenhand.models.backends import backend_for
from evenhand.models.backends.fleet import Fleet
from evenhand.models.calls.caller import Ask, Caller, Payer, Redo
from evenhand.models.calls.kept import Asker, Change, KeptAnswers
from evenhand.models.calls.pool import blocking, in_order
from evenhand.models.calls.unpaid import Unpaid, unpaid_of

_Ruled = tuple[list[Ruling] | JudgeRequest, list[Completion]]
"""The rulings and the calls behind them. A request that asks no model comes back as it is."""


def pinned_job(judge: LoadedJudge, workspace: Workspace, max_retries: int = 2) -> Job:
    """Make a model judge's job, named after the judge's key and pinned to its weights.

    The journal then gives it no ruling that other weights made at the same path.
    """
    job = job_of_judge(judge, max_retries)
    model = job.arm.model
    digest = model.digest or backend_for(job.arm, workspace).identity().digest
    own = {"name": judge.key, "model": model.model_copy(update={"digest": digest})}
    return job.model_copy(update={"arm": job.arm.model_copy(update=own)})


@dataclass
class ModelJudging:
    """Rules on requests in order, and calls the model judges. Other judges rule in this process."""

    workspace: Workspace
    payer: Payer
    on_call: Callable[[Completion], object] = lambda _: None
    """Is given each call behind the rulings once, whether it was paid for now or before."""
    on_controls: bool = False
    """Then an unreadable verdict is never kept, and a server that is silent is no outage yet."""
    ask_again: bool = False
    """For the verdicts that could not be read in an earlier run."""
    max_retries: int = 2
    since: dict[str, int] = field(default_factory=dict)
    """The epoch of each judge, by its key."""
    fleet: Callable[[], Fleet] | None = None
    _began: datetime = field(init=False, default_factory=lambda: datetime.now(UTC))
    _with_kept: set[str] = field(init=False, default_factory=set)

    def __call__(self, requests: Iterable[JudgeRequest]) -> Generator[list[Ruling]]:
        seen: set[str | None] = {None}
        with closing(blocking(self._ask_models(requests))) as answered:
            for asked, parts in answered:
                for call in (call for _, calls in parts for call in calls):
                    if call.called_at and datetime.fromisoformat(call.called_at) < self._began:
                        self._with_kept.add(asked.judge.key)
                    if call.key not in seen:
                        seen.add(call.key)
                        self.on_call(call)
                # Here and not in the loop's thread, where a judge's time may have no limit.
                ruled = [one if isinstance(one, list) else one.rulings() for one, _ in parts]
                yield joined(asked, ruled)

    def used_kept_rulings(self, judge: LoadedJudge) -> bool:
        """Return whether any of a judge's rulings so far came from a call that was made earlier."""
        return any(one.key in self._with_kept for one in (judge, *judge.models))

    def unpaid(
        self, judge: LoadedJudge, requests: Iterable[JudgeRequest], all_new: bool = False
    ) -> Unpaid:
        """Count and price the calls that one judge's models would make for these requests."""
        owed, models = Unpaid(), judge.models
        for model in models:
            requests = list(requests) if len(models) > 1 else requests
            since = None if all_new else self.since.get(model.key, 0)
            job, calls = pinned_job(model, self.workspace), self._requests(model, requests)
            owed += unpaid_of(self.workspace, job, calls, since, self._redo(model))
        return owed

    def owes(self, judge: LoadedJudge, requests: Iterable[JudgeRequest]) -> bool:
        """Return whether a judge has still to pay for a call on these requests."""
        return self.unpaid(judge, requests).calls > 0

    def check_kept(
        self, work: Sequence[tuple[LoadedJudge, Callable[[], Iterable[JudgeRequest]]]], is_new: bool
    ) -> Mapping[str, Change]:
        """Check the judges' kept rulings on these requests. Return those that have changed."""

        def asker(judge: LoadedJudge, requests: Callable[[], Iterable[JudgeRequest]]) -> Asker:
            job = pinned_job(judge, self.workspace, self.max_retries)
            return Asker(
                job,
                self.since.get(judge.key, 0),
                lambda: ((job, request) for request in self._requests(judge, requests())),
                redo=self._redo(judge),
            )

        async def check() -> AsyncGenerator[Mapping[str, Change]]:
            async with Caller(self.workspace, self.payer, self.fleet and self.fleet()) as caller:
                kept = KeptAnswers(
                    caller, [asker(model, own) for judge, own in work for model in judge.models]
                )
                await kept.look()
                await kept.probe(is_new)
            yield kept.changes

        with closing(blocking(check())) as checked:
            return next(checked)

    async def _ask_models(
        self, requests: Iterable[JudgeRequest]
    ) -> AsyncGenerator[tuple[JudgeRequest, list[_Ruled]]]:
        store, asks = self.workspace.call_store(), dict[str, Ask]()
        async with Caller(self.workspace, self.payer, self.fleet and self.fleet()) as caller:

            async def rule_on(asked: JudgeRequest) -> tuple[JudgeRequest, list[_Ruled]]:
                return asked, [await rule_on_part(one) for one in split(asked)]

            async def rule_on_part(asked: JudgeRequest) -> _Ruled:
                if (judge := asked.judge).declared.runs_code:
                    return await asyncio.to_thread(asked.rulings), []
                if not judge.asks_model:
                    return asked, []
                if judge.key not in asks:
                    asks[judge.key] = self._connect(caller, judge)
                return await opinions(asked, asks[judge.key], store)

            async with aclosing(
                in_order(requests, rule_on, self.payer.calls.concurrency)
            ) as answered:
                async for one in answered:
                    yield one

    def _connect(self, caller: Caller, judge: LoadedJudge) -> Ask:
        # It has answered its controls, so no answer to an easy question means a server is down.
        plain = judge.with_options({"shows": (), "rubric": None})
        easy = JudgeRequest(plain, EASY.sample, [EASY.reply], EASY.against)
        witness = None if self.on_controls else next(self._requests(judge, [easy]))
        job = pinned_job(judge, self.workspace, self.max_retries)
        return caller.connect(job, self.since.get(judge.key, 0), self._redo(judge), witness)

    def _requests(self, model: LoadedJudge, requests: Iterable[JudgeRequest]) -> Iterator[Request]:
        """The calls that these requests lead to for one model judge."""
        store = self.workspace.call_store()
        own = (one for asked in requests for one in split(asked) if one.judge.key == model.key)
        return (request for asked in own for request in requests_of(asked, store))

    def _redo(self, judge: LoadedJudge) -> Redo | None:
        again = self.ask_again or self.on_controls
        return partial(is_unreadable, judge) if again else None
