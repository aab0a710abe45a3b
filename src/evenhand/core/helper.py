"""Gives a command a second process, so that slow imports and their work use another core.

Where no helper has been started, as in a notebook or a stage of `dvc repro`, the work is done in
the caller's process. So it is if the helper fails at it, and the error is then raised as ever.
"""

import atexit
import os
import pickle
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any, NoReturn, TypeVar

T = TypeVar("T")


class _Helper:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self._pid = os.fork()
        if not self._pid:
            ours.close()
            _serve(theirs.makefile("rb"), theirs.makefile("wb"))
        theirs.close()
        self._socket, self._answers = ours, ours.makefile("rb")
        self._given, self._results = 0, list[Any]()

    def give(self, work: Callable[[], T]) -> Callable[[], T]:
        with suppress(OSError):
            self._socket.sendall(pickle.dumps(pickle.dumps(work)))
        self._given += 1
        return partial(self._result, self._given, work)

    def _result(self, number: int, work: Callable[[], T]) -> T:
        try:
            while len(self._results) < number:
                self._results.append(pickle.load(self._answers))
        except (EOFError, OSError, pickle.UnpicklingError):
            return work()
        except BaseException:
            self.stop()  # After Ctrl-C, it must write nothing more.
            raise
        result: T = self._results[number - 1]
        return result

    def stop(self) -> None:
        if self._pid:
            with suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            self._answers.close()
            self._socket.close()
        self._pid = 0


_helper: _Helper | None = None


def start_helper() -> None:
    """Fork the helper. This process must have no other thread yet."""
    global _helper
    with suppress(AttributeError, OSError):  # Windows cannot fork.
        _helper = _Helper()
        atexit.register(_helper.stop)


def meanwhile(work: Callable[[], T]) -> Callable[[], T]:
    """Give work to the helper, and return a function that waits for its result.

    The work and its result must pickle, and the work must be safe to do again after a failure.
    """
    return _helper.give(work) if _helper else work


def preload(module: str) -> None:
    """Have the helper, if there is one, import a module that its later work needs."""
    meanwhile(partial(_load, module))


def _load(module: str) -> None:
    import_module(module)


def _serve(asked: IO[bytes], answers: IO[bytes]) -> NoReturn:
    """Do each piece of work in turn. End at the first failure, or as soon as the command does."""
    # Still pickled, since to unpickle may import, and two threads that import can deadlock.
    waiting: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(asked))
        finally:
            os._exit(0)

    # numpy's further threads would spin as it loads, on the core that the command is using.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        Thread(target=listen).start()
        while True:
            pickle.dump(pickle.loads(waiting.get())(), answers)
            answers.flush()
    finally:
        os._exit(1)
