"""Answers a request from the journal, or pays for it once and writes it there."""

import asyncio
import os
import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

from msgspec.structs import replace

from evenhand.backends.fleet import Fleet
from evenhand.backends.servers import Server, outage
from evenhand.backends.wire import Call, Writer, read_reply
from evenhand.calling.budget import Budget, check_can_be_budgeted, cost_of, most_cost
from evenhand.calling.endpoint import Attempt, Endpoint
from evenhand.calling.journal import Journal
from evenhand.calling.limiter import Limiter
from evenhand.config.study import Job, Study
from evenhand.errors import EvenhandError
from evenhand.providers.base import Fault
from evenhand.records.calls import Completion, Request, matches_pin
from evenhand.records.workspace import Workspace

Ask = Callable[[Request], Awaitable[Completion]]

# When a run stops, calls that are on their way get this long to arrive: they are paid for.
_GRACE_S = 5


async def _no_model(request: Request) -> Completion:
    return Completion(status="error", reason="the arm has no model")


class Caller:
    """`async with Caller(workspace, study) as caller`, then `ask = await caller.connect(job)`."""

    def __init__(self, workspace: Workspace, study: Study, fleet: Fleet | None = None) -> None:
        self.sent = 0
        """How many calls went to a model."""
        self._workspace, self._study = workspace, study
        self._store = workspace.call_store()
        self._journal = Journal(workspace.journal)
        self.fleet = fleet or Fleet(workspace.root)
        self._limiters: dict[str, Limiter] = {}
        self._endpoints: dict[tuple[str, str], Endpoint] = {}
        self._first_answered: dict[str, Call] = {}
        self._in_flight: dict[tuple[bytes, int], asyncio.Task[Completion]] = {}
        self._on_the_wire = 0
        self._stopped: EvenhandError | None = None
        limit = study.calls.budget_usd
        self._budget = None if limit is None else Budget(limit, self._journal.spent(study.name))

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
        await self.fleet.close()
        self._journal.close()

    async def connect(self, job: Job, since: int = 0) -> Ask:
        """The way to call an arm's model, taking from the journal what is from `since` or later."""
        if not job.arm.has_model:
            return _no_model
        if job.arm.model.provider == "recorded":
            from evenhand.backends.recorded import RecordedBackend

            return RecordedBackend(job.arm.model, self._workspace.root, self._store).ask
        if self._budget:
            check_can_be_budgeted(job.arm)
        return partial(self._ask, job, Writer(job, self._store.read), since)

    async def _ask(self, job: Job, writer: Writer, since: int, request: Request) -> Completion:
        call = writer.write(request)
        kept = self._journal.get(call.key, since)
        if kept and matches_pin(kept.identity.digest, job.arm.model.digest):
            self._first_answered.setdefault(job.arm.name, call)
            return replace(kept, cost_usd=cost_of(job.arm, request, kept))
        name = (call.key, since)
        if (task := self._in_flight.get(name)) is None:
            task = self._in_flight[name] = asyncio.create_task(self._pay(job, writer, since, call))
            task.add_done_callback(partial(self._landed, name))
        return await asyncio.shield(task)

    def _landed(self, name: tuple[bytes, int], task: asyncio.Task[Completion]) -> None:
        del self._in_flight[name]
        if not task.cancelled() and isinstance(error := task.exception(), EvenhandError):
            self._stopped = self._stopped or error

    async def _pay(self, job: Job, writer: Writer, since: int, call: Call) -> Completion:
        params, request = writer.params_sent(call), call.request
        servers = await self.fleet.servers(job.arm.model)
        # The replica follows from the sample, so that every arm gets the same mix.
        server = servers[(zlib.crc32(request.sample_id.encode()) + request.repeat) % len(servers)]
        outcome = await self._endpoint(server, job.arm.model.id).call(
            request.sample_id,
            partial(self._attempt, job, server, call),
            job.failures.max_retries,
            partial(self._witness, job, server),
        )
        got = outcome.got
        if isinstance(got, Fault) and outcome.is_outage:
            raise outage(job.arm.model, server.address, got)
        self.sent += 1
        completion = replace(
            Completion(status=got.status, reason=got.reason) if isinstance(got, Fault) else got,
            request_sha256=call.sha256,
            params=params,
            called_at=outcome.called_at,
            latency_s=round(outcome.latency_s, 4),
            attempts=outcome.attempts,
        )
        if isinstance(got, Completion):
            self._journal.put(call.key, since, self._study.name, completion)
            self._first_answered.setdefault(job.arm.name, call)
        return completion

    def _endpoint(self, server: Server, model_id: str) -> Endpoint:
        if (name := (server.address, model_id)) not in self._endpoints:
            calls = self._study.calls
            limiter = Limiter(server.slots or calls.concurrency, calls.requests_per_minute)
            shared = self._limiters.setdefault(server.address, limiter)
            self._endpoints[name] = Endpoint(shared, calls.timeout_s)
        return self._endpoints[name]

    def _witness(self, job: Job, server: Server) -> Attempt | None:
        """The arm's first smoke call, to be made again where nothing else can test the server."""
        if (call := self._first_answered.get(job.arm.name)) is None:
            return None

        async def again() -> Completion | Fault:
            if isinstance(got := await self._attempt(job, server, call), Completion):
                # Under a key that nothing asks for: the budget counts it, and no result changes.
                self._journal.put(os.urandom(32), 0, self._study.name, got)
            return got

        return again

    async def _attempt(self, job: Job, server: Server, call: Call) -> Completion | Fault:
        most = most_cost(job.arm, call.request) if self._budget else None
        if self._budget and most:
            await self._budget.hold(most)
        cost = None
        self._on_the_wire += 1
        try:
            if self._stopped:
                raise self._stopped
            delivery = await server.send(call.wire, call.body, self._study.calls.timeout_s)
            if isinstance(delivery, Fault):
                return delivery
            got = read_reply(job.arm.model, call, delivery, self._store)
            if isinstance(got, Fault):
                return got
            cost = cost_of(job.arm, call.request, got)
            return replace(got, cost_usd=cost)
        finally:
            self._on_the_wire -= 1
            if self._budget and most:
                self._budget.settle(most, cost or 0)
