"""The time and memory of `evenhand compare` on four arms, and how they grow.

    python benchmarks/compare.py [--samples 100000] [--scale] [--beside PATH/TO/evenhand]
    python benchmarks/compare.py --arms [--samples 1000] [--one-file]

Each arm's outputs are extracted and judged by `exact`, and each row's input hash and parameters
are audited. The exit status is 1 where a target is missed. It runs on Linux and macOS.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

ACCURACY = (0.60, 0.62, 0.65, 0.70)
FAILURE_RATE = 0.04
"""Of all arms together, so that many arms still share most samples."""
MOST_SECONDS, MOST_MB = 10, 1000
"""For 100,000 samples, where no other evenhand stands beside this one."""
MOST_GROWTH = 12
"""For ten times the samples, or ten times the arms."""
FEW_ARMS = 20
OURS = (sys.executable, "-m", "evenhand")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def over(self, other: "Cost", what: str) -> "Cost":
        ratio = Cost(*(ours / theirs for ours, theirs in zip(self, other, strict=True)))
        print("{}: {:.2f}x the time, {:.2f}x the CPU, {:.2f}x the memory".format(what, *ratio))
        return ratio


def write_study(folder: Path, n: int, n_arms: int, one_file: bool) -> list[str]:
    """Gives the flags that name the arms."""

    def prompt(i: int) -> str:
        return f"What is {i} + {10 * i}?"

    with (folder / "samples.jsonl").open("w", encoding="utf-8") as file:
        for i in range(n):
            row = {"sample_id": f"q{i}", "prompt": prompt(i), "reference": str(11 * i)}
            print(json.dumps(row), file=file)
    flags = []
    for number in range(n_arms):
        arm, accuracy = f"arm{number}", ACCURACY[number % len(ACCURACY)]
        name, draw = "all.jsonl" if one_file else f"{arm}.jsonl", random.Random(arm).random
        flags.append(f"--arm={arm}={name}")
        with (folder / name).open("a", encoding="utf-8") as file:
            for i in range(n):
                result = {
                    "sample_id": f"q{i}",
                    "status": "timeout" if draw() < FAILURE_RATE / n_arms else "ok",
                    "output": f"Adding the two gives the sum. A: {11 * i + (draw() > accuracy)}",
                    "input_sha256": hashlib.sha256(prompt(i).encode()).hexdigest(),
                    "params": {"temperature": 0, "max_tokens": 64},
                }
                print(json.dumps(result | {"arm": arm} if one_file else result), file=file)
    return flags


def run(program: Sequence[str], flags: list[str], folder: Path) -> Cost:
    command = [*program, "compare", "--samples=samples.jsonl", *flags]
    command += ["--judge=exact", r"--extract=A: (\d+)", f"--out-dir=report-{program is OURS}"]
    # Another evenhand must not import this one's code.
    env = {
        key: value for key, value in os.environ.items() if key != "PYTHONPATH" or program is OURS
    }
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    # Among hundreds of arms, chance alone can raise a warning.
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 1):
        sys.exit(f"{program[0]} exited with {code} on a clean study.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def measure(n: int, n_arms: int, arguments: argparse.Namespace) -> list[Cost]:
    """Ours and then the other's, each the median of runs that take turns on the same files."""
    programs: dict[str, Sequence[str]] = {"ours": OURS}
    if arguments.beside:
        programs["the other"] = (str(arguments.beside.absolute()),)
    with tempfile.TemporaryDirectory() as name:
        flags = write_study(Path(name), n, n_arms, arguments.one_file)
        rounds = [
            [run(program, flags, Path(name)) for program in programs.values()]
            for _ in range(arguments.runs)
        ]
    costs = [Cost(*map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
    for whose, cost in zip(programs, costs, strict=True):
        figures = "{:.1f} s, {:.1f} s of CPU, {:,.0f} MB".format(*cost)
        print(f"{n:>9,} samples, {n_arms:>3} arms, {whose}: {figures}", flush=True)
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, help="100,000, or 1,000 with --arms")
    parser.add_argument("--scale", action="store_true", help="also run ten times the samples")
    parser.add_argument("--arms", action="store_true", help="run 20 arms and then 200")
    parser.add_argument("--one-file", action="store_true", help="put all arms' rows in one file")
    parser.add_argument("--beside", type=Path, help="another evenhand, to be no slower than")
    parser.add_argument("--runs", type=int, default=1, help="how many runs to take the median of")
    arguments = parser.parse_args()
    n = arguments.samples or (1000 if arguments.arms else 100_000)
    n_arms = FEW_ARMS if arguments.arms else len(ACCURACY)
    small, *other = measure(n, n_arms, arguments)
    met = small.megabytes < MOST_MB
    if other:
        met &= small.over(other[0], "beside the other").seconds <= 1
    elif not arguments.arms:
        met &= small.seconds < MOST_SECONDS
    for asked, what, size in (
        (arguments.scale, "samples", (10 * n, n_arms)),
        (arguments.arms, "arms", (n, 10 * n_arms)),
    ):
        if asked:
            growth = measure(*size, arguments)[0].over(small, f"ten times the {what}")
            met &= max(growth.seconds, growth.megabytes) <= MOST_GROWTH
    print("The targets are met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
