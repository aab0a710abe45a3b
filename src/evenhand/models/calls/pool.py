"""Runs work concurrently and gives the results back in order, in bounded memory."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from itertools import islice
from typing import TypeVar

from evenhand.core.loops import event_loop

T = TypeVar("T")
R = TypeVar("R")

# How many finished results may wait behind a slow one before new work waits too.
_AHEAD = 10_000


def blocking(stream: AsyncGenerator[T]) -> Generator[T]:
    """Let plain code read an async stream. Its loop runs while the reader waits."""

    async def take() -> list[T]:
        return [item] if (item := await anext(stream, None)) is not None else []

    async def close() -> None:
        await stream.aclose()

    with event_loop() as run:
        try:
            while taken := run(take()):
                yield taken[0]
        finally:
            run(close())


async def in_order(
    items: Iterable[T], work: Callable[[T], Awaitable[R]], limit: int | Callable[[], int]
) -> AsyncGenerator[R]:
    """Run up to `limit` items at once, and yield the results in order.

    The first failure is raised at once, and cancels the rest.
    """
    rest = iter(items)
    pending: deque[asyncio.Future[R]] = deque()
    failures: list[BaseException] = []
    changed = asyncio.Event()
    running = 0

    def finished(task: asyncio.Future[R]) -> None:
        nonlocal running
        running -= 1
        if not task.cancelled() and (error := task.exception()):
            failures.append(error)
        changed.set()

    try:
        while True:
            changed.clear()
            if failures:
                raise failures[0]
            while pending and pending[0].done():
                yield pending.popleft().result()
            most = limit() if callable(limit) else limit
            room = min(most - running, most + _AHEAD - len(pending))
            for item in islice(rest, max(room, 0)):
                pending.append(asyncio.ensure_future(work(item)))
                pending[-1].add_done_callback(finished)
                running += 1
            if not pending and not running:
                return
            await changed.wait()
    finally:
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
