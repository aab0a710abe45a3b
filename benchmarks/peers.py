"""evenhand beside Inspect and lm-evaluation-harness, against one loopback server, as ratios.

    python benchmarks/peers.py [ROW ...] [--peers lm-eval] [--repeats 3] [--tools DIR]

The job is one-line sums with an exact-match judge. Each peer is installed once, in an environment
of its own. Every tool runs from compiled bytecode, after a small job that warms the disk cache.
The exit status is 1 where a target is missed. It runs on Linux and macOS.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import harnesses
from harnesses import BIN, ROOT, Command, Job
from server import serving, stats

DELAY_S, AT_ONCE = 0.2, 256
TOOLS = {"evenhand": harnesses.evenhand, "lm-eval": harnesses.lm_eval, "inspect": harnesses.inspect}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    calls_seconds: float = 0.0
    """From the first call to the last reply, as the server saw them."""


class Ratio(NamedTuple):
    measure: str
    value: float
    most: float


def timed(command: Command, folder: Path) -> Cost:
    env = {name: value for name, value in os.environ.items() if name != "EVENHAND_JOURNAL"}
    env |= {"PATH": f"{BIN}{os.pathsep}{env['PATH']}", "NO_PROXY": "127.0.0.1", **command.env}
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command.words, cwd=folder, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        # evenhand exits 1 on a warning, and two arms with a perfect score earn one.
        if process.returncode not in ((0, 1) if command.words[0] == BIN / "evenhand" else (0,)):
            log.seek(0)
            sys.exit(f"{command.words[0]} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


@contextmanager
def new_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def run_job(tool: str, job: Job, tools: Path) -> Cost:
    with new_folder() as folder:
        cost = timed(TOOLS[tool](folder, job, tools), folder)
    seen = stats(job.url)
    if seen["calls"] != job.calls:
        sys.exit(f"{tool} made {seen['calls']} calls, where the job has {job.calls}.")
    return cost._replace(calls_seconds=seen["seconds"])


def middle(name: str, costs: list[Cost]) -> Cost:
    cost = sorted(costs)[len(costs) // 2]
    calls = f"  {cost.calls_seconds:6.1f} s first call to last reply" * bool(cost.calls_seconds)
    figures = f"{cost.seconds:7.2f} s  {cost.cpu_seconds:7.2f} s of CPU  {cost.megabytes:5,.0f} MB"
    print(f"  {name:<10}{figures}{calls}", flush=True)
    return cost


def race(calls: int, peers: list[str], options: argparse.Namespace) -> tuple[Cost, Cost]:
    """Our cost and the faster peer's. The tools take turns, so that noise hits them alike."""
    print(f"{calls:,} calls of {DELAY_S * 1000:.0f} ms, {AT_ONCE} at once", flush=True)
    names = ["evenhand", *peers]
    with serving(DELAY_S) as url:
        for name in names:
            run_job(name, Job(url, 8, AT_ONCE), options.tools)
        job = Job(url, calls, AT_ONCE)
        rounds = [[run_job(n, job, options.tools) for n in names] for _ in range(options.repeats)]
    ours, *theirs = map(middle, names, map(list, zip(*rounds, strict=True)))
    return ours, min(theirs)


def small(options: argparse.Namespace) -> list[Ratio]:
    ours, peer = race(5000, options.peers, options)
    least = 5000 / AT_ONCE * DELAY_S
    return [
        Ratio("5,000 calls: whole job / faster peer", ours.seconds / peer.seconds, 0.25),
        Ratio("5,000 calls: first to last / server's limit", ours.calls_seconds / least, 1.15),
    ]


def large(options: argparse.Namespace) -> list[Ratio]:
    """Without Inspect, which would take many minutes and is not the faster peer."""
    ours, peer = race(50_000, ["lm-eval"], options)
    return [
        Ratio("50,000 calls: whole job / faster peer", ours.seconds / peer.seconds, 1 / 3),
        Ratio("50,000 calls: memory / that peer's", ours.megabytes / peer.megabytes, 1 / 3),
    ]


def idle(options: argparse.Namespace) -> list[Ratio]:
    print("A run with nothing to do", flush=True)
    with serving(0) as url, new_folder() as folder:
        run = harnesses.evenhand(folder, Job(url, 5000, AT_ONCE), options.tools)
        timed(run, folder)
        commands = {"evenhand": run, "dvc repro": Command([BIN / "dvc", "repro"])}
        timed(commands["dvc repro"], folder)
        rounds = [[timed(one, folder) for one in commands.values()] for _ in range(5)]
    ours, dvc = map(middle, commands, map(list, zip(*rounds, strict=True)))
    return [Ratio("Nothing to do: run / dvc repro", ours.seconds / dvc.seconds, 1.2)]


def arms(options: argparse.Namespace) -> list[Ratio]:
    print("A sweep of 20 arms and one of 200, on 50 samples", flush=True)
    costs = []
    for count in (20, 200):
        with serving(0) as url, new_folder() as folder:
            run = harnesses.evenhand(folder, Job(url, 100, AT_ONCE), options.tools)
            words = [word for word in run.words if not str(word).startswith("arms=")]
            sweep = Command([*words, "-m", f"decoding.seed=range(0,{count})"])
            costs.append(middle(f"{count} arms", [timed(sweep, folder)]))
    return [Ratio("200 arms / 20 arms", costs[1].seconds / costs[0].seconds, 12)]


def tasks(options: argparse.Namespace) -> list[Ratio]:
    print("6,000 samples on two arms, as one task and as 60", flush=True)
    costs = []
    for count in (1, 60):
        with serving(0) as url, new_folder() as folder:
            run = harnesses.evenhand(folder, Job(url, 12_000, AT_ONCE), options.tools)
            rows = (folder / "data/samples.jsonl").read_bytes().splitlines(keepends=True)
            for n in range(count):
                (folder / f"data/t{n}.jsonl").write_bytes(b"".join(rows[n::count]))
            suite = {f"t{n}": {"samples": {"path": f"data/t{n}.jsonl"}} for n in range(count)}
            (folder / "conf/tasks/all.yaml").write_text(json.dumps(suite), encoding="utf-8")
            costs.append(middle(f"{count}", [timed(Command([*run.words, "tasks=all"]), folder)]))
    return [Ratio("60 tasks / one task", costs[1].seconds / costs[0].seconds, 1.5)]


def embedded(options: argparse.Namespace) -> list[Ratio]:
    print("The shipped study on the embedded engine: first call to last reply", flush=True)
    bare = [sys.executable, Path(__file__).with_name("bare_engine.py")]
    pairs = []
    for _ in range(options.repeats):
        with new_folder() as folder:
            harnesses.copy_template(folder)
            timed(Command([BIN / "evenhand", "run"]), folder)
            theirs = float(subprocess.check_output(bare, cwd=folder))
            pairs.append((generation_seconds(folder), theirs))
    ours, theirs = sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]
    print(f"  evenhand  {ours:7.2f} s\n  bare loop {theirs:7.2f} s", flush=True)
    return [Ratio("Embedded engine: generation / bare loop", ours / theirs, 1.1)]


def generation_seconds(folder: Path) -> float:
    """From the first smoke call, so that it holds the pause before the arms scale up."""
    paths = folder.glob("out/arms/*/results.jsonl")
    rows = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    starts = [datetime.fromisoformat(row["called_at"]).timestamp() for row in rows]
    return max(at + row["latency_s"] for at, row in zip(starts, rows, strict=True)) - min(starts)


ROWS = {row.__name__: row for row in (small, large, idle, arms, tasks, embedded)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    peers = list(TOOLS)[1:]
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers, help="for `small`")
    parser.add_argument("--repeats", type=int, default=1, help="report the median of so many")
    parser.add_argument("--tools", type=Path, default=ROOT / ".tools", help="for the peers")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    options.tools = options.tools.resolve()
    compileall.compile_dir(ROOT / "src", quiet=1)
    ratios = [ratio for name in options.rows or ROWS for ratio in ROWS[name](options)]
    print()
    for measure, value, most in ratios:
        print(
            f"{measure:<46}{value:5.2f}  at most {most:<5.3g}{'met' if value <= most else 'MISSED'}"
        )
    return int(any(ratio.value > ratio.most for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
