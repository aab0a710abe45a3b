"""Gets one call answered by one model on one server: retries, and when to stop."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count

from evenhand.core.records.calls import Completion
from evenhand.models.backends.servers import Unreachable
from evenhand.models.calls.limiter import Limiter
from evenhand.models.wire.base import Fault

Send = Callable[[], Awaitable[Completion | Fault]]
Attempt = Callable[[], Awaitable[Send]]
"""Waits until the call may be sent, which is no part of its latency."""
Witness = Callable[[], Attempt | None]
"""Gives a call that this model has answered before, if there is one."""

FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 20.0
_LONGEST_HINT_S = 120.0
# Long enough for a limit that is counted by the minute to lift.
_THROTTLED_FOR_S = 75.0
# So many samples rejected in a row may be the account's doing, in words that we do not know.
_MANY_REJECTED = 10
_WITNESS_RETRIES = 2


@dataclass
class Tries:
    """One call's attempts. Its moments are ticks of `Health`, so that no two are equal."""

    sample_id: str
    attempts: int = 0
    first_sent: int = 0
    first_failed: int = 0
    vouched: bool = False
    """The server had answered another call since this one began to fail."""
    streak: set[str] = field(default_factory=set)
    """The samples that began to fail between the same two answers as its last failure."""


class Health:
    """What the calls to one model on one server show about that server."""

    def __init__(self) -> None:
        self._ticks = count(1)
        self._latest_sent = self._latest_answer = 0
        self._streak: set[str] = set()
        self._untried = 0
        self._changed = asyncio.Event()

    def queued(self) -> None:
        """Note that a call waits for its first attempt."""
        self._untried += 1

    def sending(self, tries: Tries) -> int:
        """Note that an attempt is being sent, and return its tick."""
        now = next(self._ticks)
        tries.first_sent = tries.first_sent or now
        tries.vouched = self.vouches_for(tries)
        return now

    def answered(self, sent: int) -> None:
        """Note that the attempt which was sent at this tick was answered."""
        self._latest_sent, self._latest_answer = max(self._latest_sent, sent), next(self._ticks)
        if self._streak:
            self._streak = set()

    def failed(self, tries: Tries) -> None:
        """Note that an attempt failed."""
        tries.first_failed = tries.first_failed or next(self._ticks)
        tries.streak = self._streak
        if not tries.vouched:
            self._streak.add(tries.sample_id)

    def returned(self, tries: Tries) -> None:
        """Note that an attempt has ended, one way or the other."""
        self._untried -= tries.attempts == 0
        tries.attempts += 1
        self._changed.set()

    def vouches_for(self, tries: Tries) -> bool:
        """Return whether the server has answered another call since this one failed.

        A server that is going down still finishes old calls, so only a newer one counts.
        """
        return self._latest_sent > tries.first_sent and self._latest_answer > tries.first_failed > 0

    async def hear_others(self, tries: Tries) -> None:
        """Wait until another call vouches for the server, or all have been tried."""
        while self._untried and not self.vouches_for(tries):
            self._changed.clear()
            await self._changed.wait()


@dataclass(frozen=True)
class Outcome:
    got: Completion | Fault
    attempts: int
    called_at: str
    latency_s: float
    is_outage: bool = False
    in_doubt: bool = False
    """An empty reply from a server that has yet to answer anything."""


class Endpoint:
    """Each model has its own, since a gateway can lose one model and go on serving the rest."""

    def __init__(self, limiter: Limiter, timeout_s: float) -> None:
        self._limiter, self._health = limiter, Health()
        self._patience_s = min(timeout_s, _THROTTLED_FOR_S)
        self._throttled_since: float | None = None
        self._one_witness = asyncio.Lock()
        self._is_lost = False

    async def call(
        self, sample_id: str, attempt: Attempt, max_retries: int, witness: Witness
    ) -> Outcome:
        """Get one call answered, with retries.

        A failure is the sample's own only once the server has been seen to work beside it.
        """
        tries = Tries(sample_id)
        outcome = await self._retrying(tries, attempt, max_retries)
        if isinstance(got := outcome.got, Completion) or outcome.is_outage or tries.vouched:
            return outcome
        if got.then == "give_up" and not got.reply and len(tries.streak) < _MANY_REJECTED:
            return outcome
        await self._health.hear_others(tries)
        if got.reply and witness() is None and not self._health.vouches_for(tries):
            return replace(outcome, in_doubt=True)
        if not await self._server_works(tries, witness):
            return replace(outcome, is_outage=True)
        if got.then == "retry" and len(tries.streak) > 1:
            # Others failed with it, so the server may have been away and come back.
            return await self._retrying(tries, attempt, max_retries)
        return outcome

    async def _server_works(self, tries: Tries, witness: Witness) -> bool:
        async with self._one_witness:
            if not (self._is_lost or self._health.vouches_for(tries)):
                attempt = witness()
                heard = attempt and await self._retrying(Tries(""), attempt, _WITNESS_RETRIES)
                self._is_lost = not (heard and isinstance(heard.got, Completion))
        return not self._is_lost

    async def _retrying(self, tries: Tries, attempt: Attempt, retries_left: int) -> Outcome:
        if not tries.attempts:
            self._health.queued()
        waits = 0
        while True:
            outcome = await self._once(tries, attempt)
            if isinstance(got := outcome.got, Completion) or got.then == "give_up":
                return outcome
            if got.then == "stop" or (got.wait_s or 0) > _LONGEST_HINT_S:
                return replace(outcome, is_outage=True)
            # Being throttled says nothing about a sample, so it uses up no retry.
            if got.throttled:
                if self._throttled_for_s() > self._patience_s:
                    return replace(outcome, is_outage=True)
            elif (retries_left := retries_left - 1) < 0:
                return replace(outcome, is_outage=isinstance(got, Unreachable))
            await asyncio.sleep(wait_before_retry(waits := waits + 1, got.wait_s))

    async def _once(self, tries: Tries, attempt: Attempt) -> Outcome:
        clock = asyncio.get_running_loop().time
        async with self._limiter:
            send = await attempt()
            sent_at, called_at = clock(), datetime.now(UTC).isoformat(timespec="milliseconds")
            tick = self._health.sending(tries)
            got = await send()
            if isinstance(got, Completion):
                self._limiter.answered()
                self._health.answered(tick)
                self._throttled_since = None
            elif got.throttled:
                self._limiter.throttled(sent_at)
            else:
                self._health.failed(tries)
        self._health.returned(tries)
        return Outcome(got, tries.attempts, called_at, clock() - sent_at)

    def _throttled_for_s(self) -> float:
        now = asyncio.get_running_loop().time()
        if self._throttled_since is None:
            self._throttled_since = now
        return now - self._throttled_since


def wait_before_retry(attempts: int, hint_s: float | None) -> float:
    """Return the seconds to wait before another attempt.

    Never less than the server asked for. The jitter keeps calls from returning together.
    """
    if hint_s is not None:
        return hint_s + random.uniform(0, min(1.0, 0.05 + hint_s / 4))
    return min(_LONGEST_WAIT_S, FIRST_WAIT_S * 2.0 ** min(attempts - 1, 9)) * random.uniform(0.5, 1)
