"""A time limit on work that cannot be asked to stop: a regex, a template or a user's judge.

Only a signal gets into a running regex, and Python handles signals in the main thread alone, so
in any other thread there is no limit. SIGALRM is left alone, since judges use it themselves.
"""

import atexit
import signal
import threading
import time
from collections.abc import Callable
from functools import cache
from math import inf
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Given = TypeVarTuple("Given")

_TICK_S = 0.25
_MAIN = threading.main_thread().ident if hasattr(signal, "SIGVTALRM") else None
_due, _ticking = inf, False


class OutOfTime(BaseException):
    """No Exception, so that `except Exception` in the user's code lets it through."""


def within(seconds: float, work: Callable[[*Given], T], *given: *Given) -> T:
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
