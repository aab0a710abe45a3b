"""The user's code, kept off the loop that makes the calls, in threads that hold up no exit."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event, Thread
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

_STUCK_AFTER_S = 0.5


class _Daemons(ThreadPoolExecutor):
    """A thread for each piece of work: slow ones fill no pool, and a stuck one is left behind."""

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        done: Future[T] = Future()

        def run() -> None:
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(work(*args, **kwargs))
                except BaseException as error:
                    done.set_exception(error)

        Thread(target=run, daemon=True).start()
        return done


_DAEMONS = _Daemons()


async def in_thread(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(_DAEMONS.submit(work, *args, **kwargs))


class SideLoop:
    """An event loop in a thread. It outlasts a stage, as the clients that are made on it do."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._loop.set_default_executor(_DAEMONS)
            Thread(target=self._loop.run_forever, daemon=True).start()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def leave_if_stuck(self) -> None:
        """A coroutine that blocks holds up all others, so later ones get a new loop."""
        if loop := self._loop:
            heard = Event()
            loop.call_soon_threadsafe(heard.set)
            if not await in_thread(heard.wait, _STUCK_AFTER_S) and self._loop is loop:
                self._loop = None
