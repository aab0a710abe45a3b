"""How work spreads over a Ray cluster on this machine, and what it costs the driver.

    python benchmarks/cluster.py judge [--samples 1500]      one worker against two
    python benchmarks/cluster.py engine [--samples 200]      the driver's CPU for a call to a worker
    python benchmarks/cluster.py memory [--samples 1000000]  `evenhand run` on a loopback server

Each study has two arms. Further arguments are overrides, such as executor=local. The exit status
is 1 where a target is missed. It needs evenhand[ray] and two idle cores, on Linux or macOS.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import psutil
from server import serving

from evenhand.config.study import Study
from evenhand.core.workspace import Workspace
from evenhand.engine.ray.connection import connect
from evenhand.repo.dvc.stage import run_stage
from evenhand.repo.params import compose_study

ROOT = Path(__file__).resolve().parent.parent
LEAST_SPEED_UP, MOST_MB = 1.7, 2000

COSTLY_JUDGE = '''
from evenhand import judge


@judge(needs_reference=True)
def costly(sample, reply):
    """A fixed amount of arithmetic in Python, and then an exact match."""
    sum(n * n for n in range(500_000))
    return reply.text == sample.reference
'''


@contextmanager
def study_folder(samples: int) -> Iterator[None]:
    """Works in a copy of the template, whose model `sums` is a server in another process."""
    with tempfile.TemporaryDirectory() as name, serving(0) as url:
        for folder in ("conf", "ledger", "src/study"):
            shutil.copytree(ROOT / folder, Path(name, folder))
        files = {
            **{file: (ROOT / file).read_text("utf-8") for file in ("dvc.yaml", ".dvc/config")},
            "conf/model/sums.yaml": f"{{provider: openai, id: sums, base_url: '{url}'}}",
            # The server never errs, so this arm asks it the wrong sum in one sample of ten.
            "conf/prompts/zero-shot.j2": "{{ prompt | replace('7 +', '8 +') }}",
            "conf/prompts/few-shot.j2": "Be exact. {{ prompt }}",
            "conf/judge/costly.yaml": "_target_: study.costly.costly",
            "src/study/costly.py": COSTLY_JUDGE,
            "data/samples.jsonl": "",
        }
        for file, text in files.items():
            Path(name, file).parent.mkdir(exist_ok=True)
            Path(name, file).write_text(text, encoding="utf-8")
        with Path(name, "data/samples.jsonl").open("w", encoding="utf-8") as rows:
            for n in range(samples):
                row = {"sample_id": f"q{n}", "prompt": f"What is {n} + {10 * n}?"}
                print(json.dumps(row | {"reference": str(11 * n)}), file=rows)
        with chdir(name):
            yield


def timed(study: Study, *stages: str) -> tuple[float, float]:
    """Seconds, and the driver's seconds of CPU. Starting the workers counts."""
    start, cpu = time.perf_counter(), time.process_time()
    for stage in stages:
        run_stage(Workspace(), study, *stage.split())
    return time.perf_counter() - start, time.process_time() - cpu


def composed(*overrides: str) -> Study:
    study = compose_study(Workspace(), ["executor=ray", *overrides])[1]
    connect(study.executor)
    return study


def judge(samples: int, overrides: list[str]) -> bool:
    rows, seconds = 2 * samples, []
    base = ["model=sums", "judge=costly", *overrides]
    timed(composed(*base), "freeze", "generate zero-shot", "generate few-shot")
    for workers in (1, 2):
        took, cpu = timed(composed(*base, f"executor.workers={workers}"), "score")
        seconds.append(took)
        print(f"=> {workers} worker(s): {rows / took:.1f} rows a second, in {took:.1f} s;", end=" ")
        print(f"the driver used {cpu:.1f} s of CPU")
    print(f"=> Two workers score at {seconds[0] / seconds[1]:.2f} times the rate of one.")
    return seconds[0] / seconds[1] >= LEAST_SPEED_UP


def engine(samples: int, overrides: list[str]) -> bool:
    study = composed("decoding.max_tokens=1", "failures.truncated=score", *overrides)
    timed(study, "freeze", "smoke")
    _, cpu = timed(study, "generate zero-shot", "generate few-shot")
    calls = 2 * (samples - 3)
    print(f"=> The driver used {1000 * cpu / calls:.1f} ms of CPU a call,", end=" ")
    print(f"so one core drives about {calls / cpu:,.0f} calls a second.")
    return True


def memory(samples: int, overrides: list[str]) -> bool:
    command = [sys.executable, "-m", "evenhand", "run", "executor=ray", "model=sums"]
    command += ["calls.concurrency=64", *overrides]
    start, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        driver = psutil.Process(process.pid)
        for line in process.stdout:
            now = f"{time.perf_counter() - start:.0f} s, {sum(driver.cpu_times()[:2]):.0f} s of CPU"
            print(f"[{now}, {driver.memory_info().rss / 1e6:,.0f} MB] {line}", end="", flush=True)
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 1):
        sys.exit(f"evenhand run exited with {code}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(f"=> {samples:,} samples: the driver peaked at {peak:,.0f} MB.")
    return peak < MOST_MB


def main() -> int:
    measures = {"judge": (judge, 1500), "engine": (engine, 200), "memory": (memory, 1_000_000)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--samples", type=int)
    arguments, overrides = parser.parse_known_args()
    measure, samples = measures[arguments.measure]
    with study_folder(samples := arguments.samples or samples):
        met = measure(samples, overrides)
    if not met:
        print("A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
