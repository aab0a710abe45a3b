"""Keeps the user's code off the loop that makes the calls, in threads that hold up no exit."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

_STUCK_AFTER_S = 0.5

_Inbox = SimpleQueue[tuple[Future[Any], Callable[[], Any]]]


class _Daemons(ThreadPoolExecutor):
    """Starts a thread where none is idle: slow work fills no pool, and stuck work is left."""

    def __init__(self) -> None:
        super().__init__()
        self._idle: list[_Inbox] = []

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            Thread(target=self._serve, args=(inbox,), daemon=True).start()
        done: Future[T] = Future()
        inbox.put((done, partial(work, *args, **kwargs)))
        return done

    def _serve(self, inbox: _Inbox) -> None:
        while True:
            _settle(*inbox.get())
            self._idle.append(inbox)


def _settle(done: Future[T], work: Callable[[], T]) -> None:
    if done.set_running_or_notify_cancel():
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)


_DAEMONS = _Daemons()


async def in_thread(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a plain function in a thread that holds up no exit, and wait for its result."""
    return await asyncio.wrap_future(
        _DAEMONS.submit(copy_context().run, partial(work, *args, **kwargs))
    )


class SideLoop:
    """An event loop in a thread. It outlasts a stage, as the clients that are made on it do."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on this loop, and wait for its result."""
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._loop.set_default_executor(_DAEMONS)
            Thread(target=self._loop.run_forever, daemon=True).start()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def leave_if_stuck(self) -> None:
        """Give up this loop if it no longer answers.

        A coroutine that blocks holds up all others, so later ones get a new loop.
        """
        if loop := self._loop:
            heard = Event()
            loop.call_soon_threadsafe(heard.set)
            if not await in_thread(heard.wait, _STUCK_AFTER_S) and self._loop is loop:
                self._loop = None
