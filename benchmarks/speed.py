"""Holds evenhand against every target for its speed, as ratios in one run.

    python benchmarks/speed.py [ROW ...] [--peers lm-eval] [--repeats 3] [--tools DIR]

The peers and the last release are each installed once, in an environment of their own. Every tool
runs from compiled bytecode, after a small job that warms the disk cache. The exit status is 1
where a target is missed.
"""

import argparse
import compileall
import sys
from pathlib import Path

import compare
import growth
import likelihood
import peers
from harnesses import ROOT

ROWS = {
    row.__name__: row
    for row in (
        *(peers.small, peers.again, peers.large, compare.compare),
        *(growth.samples, growth.arms, growth.replicates, growth.studies, growth.tasks),
        *(compare.compare_growth, likelihood.likelihood, peers.embedded),
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    names = list(peers.PEERS)
    parser.add_argument("--peers", nargs="+", choices=names, default=names, help="for `small`")
    parser.add_argument("--repeats", type=int, default=3, help="of each short job, for a median")
    parser.add_argument("--tools", type=Path, default=ROOT / ".tools", help="for the other tools")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    options.tools = options.tools.resolve()
    compileall.compile_dir(ROOT / "src", quiet=1)
    ratios = [ratio for name in options.rows or ROWS for ratio in ROWS[name](options)]
    print()
    for measure, value, most in ratios:
        outcome = "met" if value <= most else "MISSED"
        print(f"{measure:<52}{value:6.2f}  at most {most:<6.3g}{outcome}")
    return int(any(ratio.value > ratio.most for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
