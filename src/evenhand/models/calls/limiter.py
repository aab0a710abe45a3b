"""Limits how many calls one endpoint gets at once, and how often."""

import asyncio
from collections import deque

# Calls that start together come back together, and the server idles while we read them all.
_SPREAD_S, _UNSPREAD = 0.0008, 16


class Limiter:
    """`async with limiter`: a first-come queue whose width shrinks under 429 and grows back."""

    def __init__(self, concurrency: int, requests_per_minute: float | None) -> None:
        self.width = float(concurrency)
        self._widest = concurrency
        self._gap = 60 / requests_per_minute if requests_per_minute else 0.0
        self._next_start = 0.0
        self._narrowed_at = float("-inf")
        self._active = self._started = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> None:
        if self._waiting or self._active >= int(self.width):
            await self._wait_for_turn()
        else:
            self._active += 1
        self._started += 1
        is_early = _UNSPREAD < self._started <= self._widest
        if gap := max(self._gap, _SPREAD_S if is_early else 0):
            now = asyncio.get_running_loop().time()
            start = max(now, self._next_start)
            self._next_start = start + gap
            try:
                await asyncio.sleep(start - now)
            except asyncio.CancelledError:
                self._release()
                raise

    async def __aexit__(self, *_: object) -> None:
        self._release()

    def throttled(self, sent_at: float) -> None:
        """Allow fewer calls at once, since the server refused one as too many."""
        # The calls that were already in flight at the last narrowing say nothing new.
        if sent_at > self._narrowed_at:
            self.width = max(1.0, min(self.width, self._active) * 0.7)
            self._narrowed_at = asyncio.get_running_loop().time()

    def answered(self) -> None:
        """Allow a little more at once, since a call went through."""
        self.width = min(self._widest, self.width + 0.25)

    async def _wait_for_turn(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._release()
            raise

    def _release(self) -> None:
        self._active -= 1
        while self._waiting and self._active < int(self.width):
            if not (turn := self._waiting.popleft()).done():
                self._active += 1
                turn.set_result(None)
