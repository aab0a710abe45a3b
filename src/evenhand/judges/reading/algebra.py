"""Finds out whether two formulas are equal, by math-verify in a process of its own.

Its own time limit works only on the main thread, and turns a timeout into "not equal". A process
can be stopped from any thread, even inside a multiplication that would fill the memory.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path


class GaveUp(Exception):
    """The comparison ran out of time or broke down, which says nothing about the answer."""


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, *question: object) -> object:
        with self._lock:
            self._process = process = self._process or self._start()
            assert process.stdin and process.stdout
            line = ""
            try:
                with suppress(BrokenPipeError):
                    print(json.dumps(question), file=process.stdin, flush=True)
                line = process.stdout.readline()
            finally:
                # Also when interrupted, or its late answer would be taken for the next question's.
                if not line:
                    self.stop()
            if not line:
                raise GaveUp
            return json.loads(line)

    def _start(self) -> "subprocess.Popen[str]":
        # -P keeps this folder's numbers.py from standing in for Python's.
        command = [sys.executable, "-P", str(Path(__file__).with_name("algebra_worker.py"))]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, text=True)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


_worker = _Worker()
atexit.register(_worker.stop)
os.register_at_fork(after_in_child=_worker.__init__)  # type: ignore[misc]


def equal(right: str, given: str, timeout_s: float) -> bool:
    """Return whether two formulas are equal.

    `timeout_s` is processor time, so that a busy machine changes no score.
    """
    return bool(_worker.ask(right, given, timeout_s))
