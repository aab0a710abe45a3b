"""The rows of speed.py that show how the time of a run grows, against a server with no delay."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import harnesses
from harnesses import Job
from server import serving
from timing import Command, Ratio, middle, new_folder, timed

MOST_GROWTH = 12
"""For ten times as much."""

Grow = Callable[[Path, Command, int], Command]
"""Makes a study of a size from the plain one, and returns its command."""


def growth(what: str, sizes: tuple[int, int], calls: int, grow: Grow, most: float) -> list[Ratio]:
    print(f"{sizes[0]:,} {what} and {sizes[1]:,}", flush=True)
    seconds = []
    for size in sizes:
        with serving(0) as url, new_folder() as folder:
            run = grow(folder, harnesses.evenhand(folder, Job(url, calls), Path()), size)
            seconds.append(middle(f"{size:,}", [timed(run, folder)]).seconds)
    return [Ratio(f"{sizes[1]:,} {what} / {sizes[0]:,}", seconds[1] / seconds[0], most)]


def samples(_: argparse.Namespace) -> list[Ratio]:
    def grow(folder: Path, run: Command, size: int) -> Command:
        harnesses.write_sums(folder / "data/samples.jsonl", size)
        return run

    return growth("samples", (2500, 25_000), 0, grow, MOST_GROWTH)


def arms(_: argparse.Namespace) -> list[Ratio]:
    def grow(_: Path, run: Command, size: int) -> Command:
        words = [word for word in run.words if not str(word).startswith("arms=")]
        return Command([*words, "-m", f"decoding.seed=range(0,{size})"])

    return growth("arms", (20, 200), 100, grow, MOST_GROWTH)


def replicates(_: argparse.Namespace) -> list[Ratio]:
    def grow(folder: Path, run: Command, size: int) -> Command:
        names = [f"wording-{n}" for n in range(size)]
        for name in names:
            (folder / f"conf/prompts/{name}.j2").write_text(f"Answer, by {name}.", encoding="utf-8")
        return run.plus(f"replicates.system=[{','.join(names)}]")

    return growth("replicates", (5, 50), 100, grow, MOST_GROWTH)


def studies(_: argparse.Namespace) -> list[Ratio]:
    """A new study is run in a repo that has so many finished ones, each in its home."""

    def grow(folder: Path, run: Command, size: int) -> Command:
        runs = [run.plus(f"name=study-{n}", "home=studies/${name}") for n in range(size + 1)]
        for earlier in runs[:-1]:
            timed(earlier, folder)
        return runs[-1]

    return growth("studies", (3, 30), 100, grow, MOST_GROWTH)


def tasks(_: argparse.Namespace) -> list[Ratio]:
    """The same 6,000 samples, as one task and as many."""

    def grow(folder: Path, run: Command, size: int) -> Command:
        rows = (folder / "data/samples.jsonl").read_bytes().splitlines(keepends=True)
        for n in range(size):
            (folder / f"data/t{n}.jsonl").write_bytes(b"".join(rows[n::size]))
        suite = {f"t{n}": {"samples": {"path": f"data/t{n}.jsonl"}} for n in range(size)}
        (folder / "conf/tasks/all.yaml").write_text(json.dumps(suite), encoding="utf-8")
        return run.plus("tasks=all")

    return growth("tasks", (1, 60), 12_000, grow, 1.5)
