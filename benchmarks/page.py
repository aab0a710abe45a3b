"""How long a report takes to write, and its page to open and search in Chromium.

    python benchmarks/page.py [--samples 10000] [--chars 600] [--arms 2]

`--chars` is the length of an output. The exit status is 1 where the page
takes 2 s or more to open. It needs `chromium` on PATH.
"""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.messages import Message
from evenhand.core.records.protocol import ArmProtocol, Protocol
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.report.files import write_report
from evenhand.report.html.selection import Selection

MOST_SECONDS = 2
TRIES = 5

# It ends with the frame after the one in which the cards were drawn.
PAINTED = """async (words) => {
    const start = words ? performance.now() : 0;
    if (words) {
        const search = document.getElementById("search");
        search.value = words;
        search.dispatchEvent(new Event("input", {bubbles: true}));
    }
    if (!document.querySelector("article")) throw new Error("No sample is listed.");
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    return (performance.now() - start) / 1000;
}"""


def prompt(i: int) -> str:
    return f"A shop sells {i} pens on Monday and ten times as many on Tuesday. How many in all?"


def rows(arm: str, n: int, chars: int) -> Iterator[Row]:
    draw, working = random.Random(arm).random, ("Add the two days together. " * chars)[:chars]
    for i in range(n):
        right = draw() < 0.65
        output = f"{working} {11 * i + (not right)}"
        yield Row(sample_id=f"q{i}", status="ok", score=float(right), output=output)


def run_of(n: int, arms: list[str]) -> RunData:
    protocol = Protocol(
        run_id="page",
        name="page",
        manifest_digest="0" * 64,
        n_samples=n,
        arms=tuple(ArmProtocol(name=arm) for arm in arms),
        judge=JudgeInfo("exact"),
    )
    samples = sample_table(SampleRow(f"q{i}") for i in range(n))
    return RunData(protocol, samples, {arm: arm_table(rows(arm, n, 0)) for arm in arms})


def write(path: Path, n: int, chars: int, arms: list[str]) -> None:
    """The time includes making up the rows, which a real run has read anyway."""
    run, store = run_of(n, arms), Store(path.parent)
    report = conclude(run)
    start, selection = time.process_time(), Selection(n)
    for i in range(n):
        selection.add_sample(i, Sample(f"q{i}", prompt(i), str(11 * i)), store)
    for arm in arms:
        for i, row in enumerate(rows(arm, n, chars)):
            selection.add_output(arm, row, store, sent=[Message("user", prompt(i))])
    write_report(report, run, path.parent, selection)
    seconds, megabytes = time.process_time() - start, path.stat().st_size / 1e6
    print(
        f"{len(selection):,} of {n:,} samples, {megabytes:.1f} MB: {seconds:.2f} s of CPU to write"
    )


def browse(path: Path, chromium: str) -> float:
    opened, worked, searched = [], [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for _ in range(TRIES):
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(path.as_uri())
            opened.append(page.evaluate(PAINTED, ""))
            metrics = session.send("Performance.getMetrics")["metrics"]
            worked.append(next(one["value"] for one in metrics if one["name"] == "ProcessTime"))
            searched.append(page.evaluate(PAINTED, "7 pens"))
            page.close()
    seconds, cpu, first = map(statistics.median, (opened, worked, searched))
    print(f"{seconds:.2f} s to open ({cpu:.2f} s of the tab's CPU), {first:.2f} s for a search")
    return float(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--chars", type=int, default=600)
    parser.add_argument("--arms", type=int, default=2)
    arguments = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        sys.exit("There is no chromium on PATH. Install it.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        write(path, arguments.samples, arguments.chars, [f"arm-{i}" for i in range(arguments.arms)])
        met = browse(path, chromium) < MOST_SECONDS
    print("The target is met." if met else "The target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
