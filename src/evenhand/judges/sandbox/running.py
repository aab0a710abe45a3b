"""Runs code in the sandbox, and watches its time, memory, processes and output from outside."""

import json
import math
import os
import secrets
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import psutil

from evenhand.core.errors import InputError, Outage
from evenhand.judges.sandbox.bubblewrap import FOLDER, in_bubblewrap, packages, python_running

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
"""How many programs run at once."""

_MB = 2**20
_DISK_BYTES, _MOST_OUTPUT, _KEPT_OUTPUT = 64 * _MB, 4 * _MB, 16_000
_MOST_THREADS, _MOST_OPEN_FILES = 32, 64
_LOOK_EVERY_S, _START_WITHIN_S = 0.1, 60
_STARTED = b"started\n"
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "MALLOC_ARENA_MAX")
_free_core = threading.BoundedSemaphore(CORES)


@dataclass(frozen=True)
class Limits:
    """What one program may use."""

    timeout_s: float = 10
    """Time that it spends waiting for a core does not count."""
    memory_mb: int = 1024
    processes: int = 1
    sandboxed: bool = True
    """If not, it has the user's own rights, files and network."""


class Source(NamedTuple):
    """A piece of a program. The pieces run in order, and share their names."""

    name: str
    """What it is called where it fails."""
    text: str
    module: str = "__main__"


class Ran(NamedTuple):
    """How a program ended."""

    failure: str | None
    """Why it did not run to its end, or None where it did."""
    output: str
    """The start and the end of what it printed."""


_DEFAULT = Limits()


def run_python(code: str | Sequence[Source], limits: Limits = _DEFAULT) -> Ran:
    """Run a program, and return how it ended. No process of it is left. Any thread may call this.

    Raises InputError where there is no sandbox, and Outage where it cannot start.
    """
    if os.name != "posix":
        raise InputError("Running a model's code needs Linux or macOS. On Windows, use WSL.")
    sources = [Source("code", code)] if isinstance(code, str) else code
    with _free_core, ExitStack() as stack:
        command, folder, libraries = python_running("inside.py"), FOLDER, packages()
        if limits.sandboxed:
            command, libraries = in_bubblewrap(command, _DISK_BYTES)
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        reading, writing = os.pipe()
        stack.callback(os.close, reading)
        try:
            process = _start(command, "/" if limits.sandboxed else folder, folder, writing)
        finally:
            os.close(writing)
        stack.enter_context(process)
        stack.callback(_end, process, limits.sandboxed)
        token = secrets.token_hex(16)
        job = {"sources": sources, "pipe": writing, "token": token, "packages": libraries}
        job |= {"limits": _kernel_limits(limits), "may_fork": limits.processes > 1}
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(job).encode())
        stopped, said, printed = _watch(process, reading, limits)
    output = _shortened(printed.decode(errors="replace"))
    if not said.startswith(_STARTED):
        raise _cannot_start(output.strip()[-300:] or "it gave no reason")
    ending = said.removeprefix(_STARTED).decode(errors="replace")
    if not stopped and ending == token:
        return Ran(None, output)
    exited = f"it exited before its end, with status {process.returncode}"
    return Ran(stopped or ending.replace(token, "")[:600] or exited, output)


@cache
def check_sandbox(limits: Limits = _DEFAULT) -> None:
    """Stop unless a program that does no harm runs to its end under these limits."""
    if failure := run_python("import decimal, json, random", limits).failure:
        raise _cannot_start(f"a program that only imports from the standard library: {failure}")


def _cannot_start(why: str) -> Outage:
    return Outage(
        f"The sandbox for a model's code cannot start: {why.rstrip('.')}. No code was judged by "
        "it. It needs bubblewrap 0.8 or later, and a system that lets it make user namespaces, "
        "which many containers do not. Correct that, and run again."
    )


def _start(command: list[str], cwd: str, home: str, pipe: int) -> subprocess.Popen[bytes]:
    variables = {"PATH": "/usr/bin:/bin", "HOME": home, "TMPDIR": home, "PYTHONHASHSEED": "0"}
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[pipe],
            cwd=cwd,
            env=variables | dict.fromkeys(_ONE_THREAD, "1"),
            start_new_session=True,
        )
    except OSError as error:
        raise _cannot_start(str(error)) from None


def _kernel_limits(limits: Limits) -> dict[str, int]:
    most = {
        "RLIMIT_CPU": math.ceil(limits.timeout_s) + 2,
        "RLIMIT_AS": limits.memory_mb * _MB,
        "RLIMIT_FSIZE": _DISK_BYTES,
        "RLIMIT_NOFILE": _MOST_OPEN_FILES,
        "RLIMIT_CORE": 0,
    }
    # Outside a sandbox, the kernel would count all of the user's processes.
    return most | {"RLIMIT_NPROC": limits.processes + _MOST_THREADS} if limits.sandboxed else most


def _watch(
    process: subprocess.Popen[bytes], pipe: int, limits: Limits
) -> tuple[str | None, bytearray, bytearray]:
    """Returns the limit that the program broke, what came on the pipe, and what it printed."""
    assert process.stdout
    said, printed = bytearray(), bytearray()
    began = looked = time.monotonic()
    meter = _Meter(process.pid, limits)
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ, said)
        selector.register(process.stdout, selectors.EVENT_READ, printed)
        while selector.get_map():
            has_ended = process.poll() is not None
            ready = selector.select(0 if has_ended else _LOOK_EVERY_S)
            if has_ended and not ready:
                break
            for key, _ in ready:
                if data := os.read(key.fd, 1 << 16):
                    key.data.extend(data)
                else:
                    selector.unregister(key.fd)
            if len(said) + len(printed) > _MOST_OUTPUT:
                return f"it printed over {_MOST_OUTPUT // _MB} MB", said, printed
            if (now := time.monotonic()) - looked < _LOOK_EVERY_S:
                continue
            if not said and now - began > _START_WITHIN_S:
                return None, said, printed
            if said and (broken := meter.limit_broken(now - looked)):
                return broken, said, printed
            looked = now
    with suppress(subprocess.TimeoutExpired):
        process.wait(_START_WITHIN_S)
    return None, said, printed


class _Meter:
    """Counts the time in which a program computes or sleeps, so that a busy machine fails none."""

    def __init__(self, pid: int, limits: Limits) -> None:
        self._pid, self._limits = pid, limits
        self._asleep_s = 0.0
        self._computed_s: dict[int, float] = {}

    def limit_broken(self, since_s: float) -> str | None:
        """Look at the program's processes, and word any limit that they are over."""
        limits, memory, is_running = self._limits, 0, False
        # In a sandbox, the first of them only waits for the others.
        processes = _descendants(self._pid)[limits.sandboxed :]
        for one in processes:
            with suppress(psutil.Error), one.oneshot():
                memory += one.memory_info().rss
                is_running |= one.status() == psutil.STATUS_RUNNING
                self._computed_s[one.pid] = sum(one.cpu_times()[:2])
        self._asleep_s += 0 if is_running else min(since_s, 5 * _LOOK_EVERY_S)
        if len(processes) > limits.processes:
            return "it started too many processes"
        if memory > limits.memory_mb * _MB:
            return "it ran out of memory"
        if max(self._asleep_s, sum(self._computed_s.values())) > limits.timeout_s:
            return f"it ran for over {limits.timeout_s:g} seconds"
        return None


def _descendants(pid: int) -> list[psutil.Process]:
    """List a process's descendants, each after its parent."""
    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return []


def _end(process: subprocess.Popen[bytes], sandboxed: bool) -> None:
    """Kill what is left of a program. bubblewrap then ends by itself, and the kernel the rest."""
    if process.poll() is None:
        for one in _descendants(process.pid):
            with suppress(psutil.Error):
                one.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
    if not sandboxed or process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _shortened(text: str) -> str:
    half = _KEPT_OUTPUT // 2
    return text if len(text) <= _KEPT_OUTPUT else f"{text[:half]}\n[...]\n{text[-half:]}"
