"""Calls models. Every call is taken from the journal, or paid for once and written there."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

from msgspec import UNSET
from msgspec.structs import replace

from evenhand.config.calls import Calls
from evenhand.config.study import Job
from evenhand.core.errors import EvenhandError
from evenhand.core.records.calls import Completion, Request
from evenhand.core.workspace import Workspace
from evenhand.models.backends import backend_for
from evenhand.models.backends.base import Backend, Call, Place
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.servers import outage
from evenhand.models.calls.budget import Budget, check_can_be_budgeted, cost_of, most_cost
from evenhand.models.calls.endpoint import Attempt, Endpoint, Outcome, Send
from evenhand.models.calls.journal import Journal
from evenhand.models.calls.limiter import Limiter
from evenhand.models.calls.runs import begin_run_again, current_run
from evenhand.models.calls.source import AnswerSource
from evenhand.models.wire.base import Fault
from evenhand.models.wire.status import as_kept, is_empty

Ask = Callable[[Request], Awaitable[Completion]]
Redo = Callable[[Completion], bool]
"""Says of a reply from an earlier run that it is to be asked for again."""

# When a run stops, calls that are on their way get this long to arrive: they are paid for.
_GRACE_S = 5


@dataclass(frozen=True)
class Channel:
    """One job's way to its model."""

    job: Job
    backend: Backend
    journal: Journal
    source: AnswerSource
    since: int
    redo: Redo | None = None

    @classmethod
    def open(
        cls, job: Job, workspace: Workspace, journal: Journal, since: int, redo: Redo | None = None
    ) -> Self:
        """Make the line on which a job takes the journal's answers from `since` or later."""
        backend = backend_for(job.arm, workspace, job.digests)
        return cls(job, backend, journal, AnswerSource(journal, backend), since, redo)

    def last_answer(self, call: Call) -> Completion | None:
        """Return the journal's answer, whether or not its source has changed since."""
        kept = self.journal.get(call.key, self.since)
        return as_kept(kept) if kept else None

    def kept(self, call: Call) -> Completion | None:
        """Return the journal's answer, if it has one that still stands."""
        if (kept := self.last_answer(call)) is None or self.source.why_outdated(kept):
            return None
        cost = cost_of(self.job.arm, call.request, kept)
        return replace(kept, key=call.key.hex(), cost_usd=cost)


class Payer(Protocol):
    """A study, or what stands for one."""

    @property
    def name(self) -> str:
        """What the budget is kept under."""

    @property
    def calls(self) -> Calls: ...


class Caller:
    """`async with Caller(workspace, study) as caller`, then `ask = caller.connect(job)`."""

    def __init__(self, workspace: Workspace, study: Payer, fleet: Fleet | None = None) -> None:
        self.sent = 0
        """How many calls went to a model."""
        self.fleet = fleet or Fleet(workspace.root)
        self._workspace, self._name, self._calls = workspace, study.name, study.calls
        self._journal = Journal(workspace.journal)
        self.run = current_run(workspace, study.name) or ""
        """The run that its calls belong to."""
        self._used: dict[str, Channel] = {}
        self._limiters: dict[str, Limiter] = {}
        self._endpoints: dict[tuple[str, str], Endpoint] = {}
        self._witnesses: dict[str, Call] = {}
        self._in_flight: dict[tuple[bytes, int], asyncio.Task[Completion]] = {}
        self._redone: set[bytes] = set()
        self._on_the_wire = 0
        self._stopped: EvenhandError | None = None
        self._in_line = asyncio.Lock()
        self._waited: bool | None = None
        self._budget: Budget | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, EvenhandError):
            self._stopped = error
            for _ in range(_GRACE_S * 20):
                if self._on_the_wire:
                    await asyncio.sleep(0.05)
        tasks = list(self._in_flight.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for line in self._used.values():
            line.source.note_files(self.run, line.backend.files_used(last=True))
        await self.fleet.close()
        self._journal.close()

    def connect(
        self, job: Job, since: int = 0, redo: Redo | None = None, witness: Request | None = None
    ) -> Ask:
        """Return the function that calls a job's model. It takes kept calls from `since` or later.

        `witness` is a request that a working server answers. By default it is the first that did.
        """
        line = self.line(job, since, redo)
        if self._calls.budget_usd is not None:
            check_can_be_budgeted(job.arm)
        if witness:
            self._witnesses[job.arm.name] = line.backend.call(witness)
        return partial(self._ask if line.backend.paid else self._play, line)

    def line(self, job: Job, since: int, redo: Redo | None = None) -> Channel:
        """Return a job's line, for looking into the journal and for `ask_again`."""
        return Channel.open(job, self._workspace, self._journal, since, redo)

    def begin_again(self) -> None:
        """Put later calls down to a new run."""
        begin_run_again(self._workspace, self._name)
        self.run = current_run(self._workspace, self._name) or ""

    async def ask_again(self, line: Channel, call: Call) -> Completion:
        """Send a call that the journal has answered. The reply is paid for, and is not kept."""
        if self._calls.budget_usd is not None:
            check_can_be_budgeted(line.job.arm)
        await self._waited_for_turn()
        reply = _completion((await self._outcome(line, call)).got)
        self._journal.charge(self._name, reply)
        return reply

    async def _play(self, line: Channel, request: Request) -> Completion:
        call = line.backend.call(request)
        place = await line.backend.place(call, self.fleet)
        got = await line.backend.attempt(call, place, self._calls.timeout_s)
        return _completion(got)

    async def _ask(self, line: Channel, request: Request) -> Completion:
        call = line.backend.call(request)
        if kept := self._kept(line, call):
            return kept
        name = (call.key, line.since)
        if (task := self._in_flight.get(name)) is None:
            task = self._in_flight[name] = asyncio.create_task(self._pay(line, call))
            task.add_done_callback(partial(self._landed, name))
        return await asyncio.shield(task)

    def _kept(self, line: Channel, call: Call) -> Completion | None:
        kept = line.kept(call)
        if kept is None or (line.redo and call.key not in self._redone and line.redo(kept)):
            return None
        self._note_answer(line, call, kept)
        return kept

    def _note_answer(self, line: Channel, call: Call, answer: Completion) -> None:
        if line.job.arm.name not in self._witnesses and not is_empty(answer):
            self._witnesses[line.job.arm.name] = call

    def _landed(self, name: tuple[bytes, int], task: asyncio.Task[Completion]) -> None:
        del self._in_flight[name]
        if not task.cancelled() and isinstance(error := task.exception(), EvenhandError):
            self._stopped = self._stopped or error

    async def _pay(self, line: Channel, call: Call) -> Completion:
        if await self._waited_for_turn() and (kept := self._kept(line, call)):
            return kept
        params, watched = line.backend.params_sent(call), line.backend.watched
        outcome = await self._outcome(line, call)
        got = outcome.got
        if isinstance(got, Fault) and got.reply and outcome.in_doubt:
            self._journal.charge(self._name, got.reply)
        self.sent += 1
        completion = replace(
            _timed(outcome),
            request_sha256=call.sha256,
            params=params,
            run=self.run or UNSET,
            source=line.source.name,
            watched=watched or UNSET,
        )
        if isinstance(got, Fault) and (outcome.in_doubt or not got.reply):
            return completion
        if name := line.backend.answered_by(completion):
            line.source.note_answered_by(name)
        self._journal.put(call.key, line.since, self._name, completion)
        self._note_answer(line, call, completion)
        if line.redo:
            self._redone.add(call.key)
        return replace(completion, key=call.key.hex())

    async def _outcome(self, line: Channel, call: Call) -> Outcome:
        """Make the call, with its retries. An outage is raised."""
        model, place = line.job.arm.model, await line.backend.place(call, self.fleet)
        outcome = await self._endpoint(place, model.id).call(
            call.request.sample_id,
            partial(self._attempt, line, place, call),
            line.job.failures.max_retries,
            partial(self._witness, line, place),
        )
        self._used[line.job.arm.name] = line
        line.source.note_files(self.run, line.backend.files_used())
        if isinstance(got := outcome.got, Fault) and outcome.is_outage:
            if got.reply:
                self._journal.charge(self._name, got.reply)
            raise outage(model, place.address, got)
        return outcome

    async def _waited_for_turn(self) -> bool:
        async with self._in_line:
            if self._waited is None:
                self._waited = await self._journal.wait_for_turn(self._name)
                if (limit := self._calls.budget_usd) is not None:
                    self._budget = Budget(limit, self._journal.spent(self._name))
        return self._waited

    def _endpoint(self, place: Place, model_id: str) -> Endpoint:
        if (name := (place.address, model_id)) not in self._endpoints:
            calls = self._calls
            limiter = Limiter(place.slots or calls.concurrency, calls.requests_per_minute)
            shared = self._limiters.setdefault(place.address, limiter)
            self._endpoints[name] = Endpoint(shared, calls.timeout_s)
        return self._endpoints[name]

    def _witness(self, line: Channel, place: Place) -> Attempt | None:
        """A call to be made again where nothing else can test the server. Its reply is not used."""
        if (call := self._witnesses.get(line.job.arm.name)) is None:
            return None

        async def again(send: Send) -> Completion | Fault:
            got = await send()
            if reply := got.reply if isinstance(got, Fault) else got:
                self._journal.charge(self._name, reply)
            # A model that is sometimes silent should not pass for a lost server.
            return Fault("retry", got.reason) if isinstance(got, Fault) and got.reply else got

        async def attempt() -> Send:
            return partial(again, await self._attempt(line, place, call))

        return attempt

    async def _attempt(self, line: Channel, place: Place, call: Call) -> Send:
        most = most_cost(line.job.arm, call.request) if self._budget else None
        if self._budget and most:
            await self._budget.hold(most)
        return partial(self._send, line, place, call, most)

    async def _send(
        self, line: Channel, place: Place, call: Call, held: float | None
    ) -> Completion | Fault:
        cost = None
        self._on_the_wire += 1
        try:
            if self._stopped:
                raise self._stopped
            got = await line.backend.attempt(call, place, self._calls.timeout_s)
            if isinstance(got, Fault):
                return got
            cost = cost_of(line.job.arm, call.request, got)
            got = replace(got, cost_usd=cost)
            return Fault("give_up", "its replies are empty", reply=got) if is_empty(got) else got
        finally:
            self._on_the_wire -= 1
            if self._budget and held:
                self._budget.settle(held, cost or 0)


def _completion(got: Completion | Fault) -> Completion:
    if isinstance(got, Completion):
        return got
    return got.reply or Completion(status=got.status, reason=got.reason)


def _timed(outcome: Outcome) -> Completion:
    completion = _completion(outcome.got)
    return replace(
        completion,
        called_at=outcome.called_at,
        latency_s=round(completion.latency_s or outcome.latency_s, 4),
        attempts=outcome.attempts,
    )
