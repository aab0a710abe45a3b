"""Times a command, and holds a ratio of two costs against its target. For Linux and macOS."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil


@dataclass(frozen=True)
class Command:
    words: list[str | Path]
    env: dict[str, str] = field(default_factory=dict)

    def plus(self, *words: str) -> "Command":
        return Command([*self.words, *words], self.env)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak, over all of the command's processes together."""
    calls_seconds: float = 0.0
    """From the first call to the last reply, as the server saw them."""


class Ratio(NamedTuple):
    measure: str
    value: float
    most: float


def timed(command: Command, folder: Path) -> Cost:
    program = Path(command.words[0])
    env = {k: v for k, v in os.environ.items() if k not in ("EVENHAND_JOURNAL", "PYTHONPATH")}
    env |= {"PATH": f"{program.parent}{os.pathsep}{env['PATH']}", "NO_PROXY": "127.0.0.1"}
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command.words, cwd=folder, env=env | command.env, stdout=log, stderr=log
        )
        with memory_of(process.pid) as sizes:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        # evenhand exits 1 on a warning, and two arms with a perfect score earn one.
        if process.returncode not in ((0, 1) if program.name == "evenhand" else (0,)):
            log.seek(0)
            sys.exit(f"{program} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    sizes.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return Cost(seconds, usage.ru_utime + usage.ru_stime, max(sizes) / 1e6)


@contextmanager
def memory_of(pid: int) -> Iterator[list[int]]:
    """Yield a list that gets the bytes held by a process and its children, five times a second."""
    sizes, done, process = [], threading.Event(), psutil.Process(pid)

    def watch() -> None:
        while not done.wait(0.2):
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                sizes.append(sum(one.memory_info().rss for one in family))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield sizes
    finally:
        done.set()
        thread.join()


@contextmanager
def new_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def middle(name: str, costs: Sequence[Cost]) -> Cost:
    """Print and return the median of each figure."""
    cost = Cost(*map(median, zip(*costs, strict=True)))
    calls = f"  {cost.calls_seconds:6.2f} s first call to last reply" * bool(cost.calls_seconds)
    figures = f"{cost.seconds:7.2f} s  {cost.cpu_seconds:7.2f} s of CPU  {cost.megabytes:5,.0f} MB"
    print(f"  {name:<16}{figures}{calls}", flush=True)
    return cost


def medians(rounds: Sequence[dict[str, Cost]]) -> dict[str, Cost]:
    """Print and return each command's median. They took turns, so that noise hit them alike."""
    return {name: middle(name, [one[name] for one in rounds]) for name in rounds[0]}
