"""The rows of speed.py for `evenhand compare`: beside the last release, and as the files grow.

Each arm's outputs are extracted and judged by `exact`, and each row's input hash and parameters
are audited.
"""

import argparse
import hashlib
import json
import random
from pathlib import Path

from growth import MOST_GROWTH
from harnesses import BIN, installed_release
from timing import Command, Cost, Ratio, medians, new_folder, timed

ACCURACY = (0.60, 0.62, 0.65, 0.70)
FAILURE_RATE = 0.04
"""Of all arms together, so that many arms still share most samples."""


def write_study(folder: Path, n: int, n_arms: int) -> list[str]:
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
        name, draw = f"{arm}.jsonl", random.Random(arm).random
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
                print(json.dumps(result), file=file)
    return flags


def measure(n: int, n_arms: int, bins: dict[str, Path], repeats: int = 1) -> dict[str, Cost]:
    """Time the evenhand in each of these folders, by turns on the same files."""
    print(f"compare: {n:,} samples on {n_arms} arms", flush=True)
    with new_folder() as folder:
        flags = ["--samples=samples.jsonl", *write_study(folder, n, n_arms)]
        flags += ["--judge=exact", r"--extract=A: (\d+)"]
        commands = {
            name: Command([one / "evenhand", "compare", *flags, f"--out-dir={name}"])
            for name, one in bins.items()
        }
        return medians(
            [{name: timed(one, folder) for name, one in commands.items()} for _ in range(repeats)]
        )


def compare(options: argparse.Namespace) -> list[Ratio]:
    bins = {"evenhand": BIN, "release": installed_release(options.tools) / ".venv/bin"}
    ours, before = measure(100_000, len(ACCURACY), bins, options.repeats).values()
    return [
        Ratio("compare, 100,000 samples: time / release", ours.seconds / before.seconds, 1),
        Ratio("compare, 100,000 samples: memory / release", ours.megabytes / before.megabytes, 1),
    ]


def compare_growth(_: argparse.Namespace) -> list[Ratio]:
    def seconds(n: int, n_arms: int) -> float:
        return measure(n, n_arms, {"evenhand": BIN})["evenhand"].seconds

    samples, arms = seconds(300_000, 4) / seconds(30_000, 4), seconds(1000, 200) / seconds(1000, 20)
    return [
        Ratio("compare: 300,000 samples / 30,000", samples, MOST_GROWTH),
        Ratio("compare: 200 arms / 20", arms, MOST_GROWTH),
    ]
