"""Limits the time of work that cannot be asked to stop: a regex, template, judge or tool.

Only a signal gets into a running regex, and Python handles signals in the main thread alone, so
in any other thread `within` sets no limit. SIGALRM is left alone, since judges use it themselves.
Work that runs beside other work gets a thread of its own, from `in_thread_within`.
"""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import inf
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Given = TypeVarTuple("Given")

_TICK_S = 0.25
_MAIN = threading.main_thread().ident if hasattr(signal, "SIGVTALRM") else None
_due, _ticking, _gave_up = inf, False, False


class OutOfTime(BaseException):
    """No Exception, so that `except Exception` in the user's code lets it through."""


def within(seconds: float, work: Callable[[*Given], T], *given: *Given) -> T:
    """Call `work`, and raise OutOfTime in it after `seconds`. Only the main thread is limited."""
    global _due
    if threading.get_ident() != _MAIN:
        return work(*given)
    outer = _due
    try:
        _due = time.monotonic() + seconds
        if not _ticking:
            _install()
            _tick(_TICK_S)
        return work(*given)
    finally:
        _due = outer


def in_thread_within(seconds: float, work: Callable[[], T]) -> T:
    """Run the work in a new thread, and give up on it after that long. Any thread may call this."""
    global _gave_up
    due = time.monotonic() + seconds
    returned: list[T] = []
    raised: list[BaseException] = []

    def run() -> None:
        with suppress(OutOfTime):
            try:
                value = work()
                if time.monotonic() < due:
                    returned.append(value)
            except BaseException as error:
                if time.monotonic() < due:
                    raised.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if returned:
        return returned[0]
    if raised:
        raise raised[0]
    _gave_up = True
    _interrupt(thread)
    raise OutOfTime


def _interrupt(thread: threading.Thread) -> None:
    """Raise OutOfTime at the thread's next line of Python, so that it changes nothing later."""
    import ctypes

    if thread.ident and thread.is_alive():
        set_exception = ctypes.pythonapi.PyThreadState_SetAsyncExc
        set_exception(ctypes.c_ulong(thread.ident), ctypes.py_object(OutOfTime))


def exit_if_work_was_left(code: int) -> None:
    """End the process at once where work was given up on, with the programs that it started.

    A normal exit would wait for that work's pools, and a pipe's reader for those programs.
    """
    if not _gave_up:
        return
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)


def _tick(every_s: float) -> None:
    """On the CPU's clock, for work that lets no other thread run."""
    global _ticking
    _ticking = bool(every_s)
    signal.setitimer(signal.ITIMER_VIRTUAL, every_s, every_s)


def _on_signal(*_: object) -> None:
    if _due == inf:
        _tick(0)
    elif time.monotonic() > _due:
        raise OutOfTime


def _wake_when_due(thread: int) -> None:
    """For work that waits, and so uses no CPU."""
    while True:
        time.sleep(2 * _TICK_S)
        if time.monotonic() > _due:
            signal.pthread_kill(thread, signal.SIGVTALRM)


@cache
def _install() -> None:
    signal.signal(signal.SIGVTALRM, _on_signal)
    atexit.register(_tick, 0)
    threading.Thread(target=_wake_when_due, args=(_MAIN,), daemon=True).start()
