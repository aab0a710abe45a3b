"""What a call to a `python` arm costs, beside one to a loopback server that answers at once.

    python benchmarks/applications.py [--calls 20000] [--repeats 3] [--concurrency 8]

Each way makes the same calls through the journal, retries and limits, as `generate` does, and the
ways take turns. The server is a process of its own, so its CPU time is not counted. The exit
status is 1 where a function takes longer than the server.
"""

import argparse
import asyncio
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from server import serving

from evenhand.config.study import Job, Study
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.core.workspace import Workspace
from evenhand.models.calls import Caller
from evenhand.models.calls.pool import in_order


def plain(request: Any) -> str:
    return str(sum(map(int, re.findall(r"\d+", request.prompt))))


async def awaited(request: Any) -> str:
    return plain(request)


async def per_call(model: dict[str, str], calls: int, concurrency: int) -> tuple[float, float]:
    """Microseconds on the clock, and of this process's CPU."""
    study = Study.model_validate(
        {
            "name": "sums",
            "samples": {"path": "unused"},
            "judge": {"name": "exact"},
            "arms": [{"name": "sums", "model": {"id": "sums", **model}}],
            "calls": {"concurrency": concurrency},
        }
    )
    requests = [Request(f"q{n}", (Message("user", f"{n} + 1"),)) for n in range(calls + 1)]
    with tempfile.TemporaryDirectory() as folder:
        async with Caller(Workspace(Path(folder)), study) as caller:
            ask = caller.connect(Job(arm=study.arms[0]))
            await ask(requests.pop())  # which opens the server, or imports the function
            wall, cpu = time.perf_counter(), time.process_time()
            outputs = [one.output async for one in in_order(requests, ask, concurrency + 16)]
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if outputs != [str(n + 1) for n in range(calls)]:
        sys.exit(f"{model} gave wrong answers.")
    return wall / calls * 1e6, cpu / calls * 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--concurrency", type=int, default=8)
    options = parser.parse_args()
    with serving(0) as url:
        ways = {
            "server": {"provider": "openai", "base_url": url},
            "plain function": {"provider": "python", "_target_": "applications.plain"},
            "async function": {"provider": "python", "_target_": "applications.awaited"},
        }
        rounds = [
            [
                asyncio.run(per_call(one, options.calls, options.concurrency))
                for one in ways.values()
            ]
            for _ in range(options.repeats)
        ]
    print(f"{options.calls:,} calls, {options.concurrency} at once, median of {options.repeats}")
    walls = []
    for name, costs in zip(ways, zip(*rounds, strict=True), strict=True):
        wall, cpu = map(statistics.median, zip(*costs, strict=True))
        walls.append(wall)
        ratio = f"{wall / walls[0]:.2f} of the server's time"
        print(f"  {name:<16}{wall:6.0f} µs a call  {cpu:6.0f} µs of CPU  {ratio}")
    return int(max(walls) > walls[0])


if __name__ == "__main__":
    sys.exit(main())
