"""Runs coroutines from plain code, even in a notebook, whose thread already runs a loop."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, and return its result."""
    with event_loop() as run:
        result: T = run(work)
        return result


@contextmanager
def event_loop() -> Iterator[Callable[[Coroutine[Any, Any, Any]], Any]]:
    """Yield a function that runs a coroutine to its end, always on the same new loop."""
    runner = asyncio.Runner()
    if not _loop_is_running():
        with runner:
            yield runner.run
        return
    # One thread cannot run two loops.
    with ThreadPoolExecutor(1) as thread:
        loop = thread.submit(copy_context().run, runner.get_loop).result()

        def run(work: Coroutine[Any, Any, Any]) -> Any:
            try:
                return thread.submit(runner.run, work).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(_cancel_tasks)
                raise

        try:
            yield run
        finally:
            thread.submit(runner.close).result()


def _cancel_tasks() -> None:
    for task in asyncio.all_tasks():
        task.cancel()


def _loop_is_running() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
