"""The rows of speed.py that set a run beside Inspect, lm-evaluation-harness and the last release.

The job is one-line sums with an exact-match judge, against a loopback server.
"""

import argparse
import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import harnesses
from harnesses import AT_ONCE, BIN, Job
from server import serving, stats
from timing import Command, Cost, Ratio, medians, new_folder, timed

DELAY_S = 0.2
OURS = {"evenhand": harnesses.evenhand, "release": harnesses.release}
PEERS = {"lm-eval": harnesses.lm_eval, "inspect": harnesses.inspect}
SMOKE_CALLS = 6
"""They end before the calls scale up, so their round trip is counted in the rest of the job."""


def run_job(tool: str, job: Job, tools: Path) -> Cost:
    with new_folder() as folder:
        cost = timed((OURS | PEERS)[tool](folder, job, tools), folder)
    seen = stats(job.url, SMOKE_CALLS if tool in OURS else 0)
    if seen["calls"] != job.calls:
        sys.exit(f"{tool} made {seen['calls']} calls, where the job has {job.calls}.")
    return cost._replace(calls_seconds=seen["seconds"])


def race(calls: int, names: list[str], repeats: int, tools: Path) -> dict[str, Cost]:
    print(f"{calls:,} calls of {DELAY_S * 1000:.0f} ms, {AT_ONCE} at once", flush=True)
    with serving(DELAY_S) as url:
        for name in names:
            run_job(name, Job(url, 8), tools)
        job = Job(url, calls)
        return medians([{one: run_job(one, job, tools) for one in names} for _ in range(repeats)])


def small(options: argparse.Namespace) -> list[Ratio]:
    costs = race(5000, [*OURS, *options.peers], options.repeats, options.tools)
    ours, peer = costs["evenhand"], min(costs[name] for name in options.peers)
    rest, rest_before = (costs[name].seconds - costs[name].calls_seconds for name in OURS)
    least = 5000 / AT_ONCE * DELAY_S
    return [
        Ratio("5,000 calls: whole job / faster peer", ours.seconds / peer.seconds, 1 / 3),
        Ratio("5,000 calls: first to last / server's limit", ours.calls_seconds / least, 1.1),
        Ratio("5,000 calls: the rest of the job / release", rest / rest_before, 0.5),
    ]


def again(options: argparse.Namespace) -> list[Ratio]:
    """A bare `dvc repro` is timed too: a run in which DVC decides cannot be much quicker."""
    print("After those 5,000 calls: nothing to do, and then a new judge", flush=True)
    rounds = []
    for _ in range(3 * options.repeats):  # Runs this short are noisier than the others.
        rounds.append(costs := {})
        for name, set_up in OURS.items():
            with serving(0) as url, new_folder() as folder:
                timed(run := set_up(folder, Job(url, 5000), options.tools), folder)
                costs[name] = timed(run, folder)
                if name == "evenhand":
                    costs["dvc repro"] = timed(Command([BIN / "dvc", "repro"]), folder)
                costs[f"{name}, judge"] = timed(run.plus("judge=number"), folder)
    seconds = {name: cost.seconds for name, cost in medians(rounds).items()}
    judged = seconds["evenhand, judge"] / seconds["release, judge"]
    return [
        Ratio("Nothing to do / release", seconds["evenhand"] / seconds["release"], 0.5),
        Ratio("A new judge / release", judged, 0.5),
    ]


def large(options: argparse.Namespace) -> list[Ratio]:
    """Without Inspect, which would take many minutes and is not the faster peer."""
    ours, peer = race(50_000, ["evenhand", "lm-eval"], 1, options.tools).values()
    return [
        Ratio("50,000 calls: whole job / faster peer", ours.seconds / peer.seconds, 1 / 3),
        Ratio("50,000 calls: memory / that peer's", ours.megabytes / peer.megabytes, 1 / 3),
    ]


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
