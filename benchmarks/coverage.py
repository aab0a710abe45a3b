"""How often the report's intervals hold the truth, and how often it names a false winner.

    python benchmarks/coverage.py [SECTION ...] [--trials N]

Each cell simulates studies whose truth is known, and gives them to the code that makes a report's
comparisons, and some also to the decision and the gate. The cases are in simulated/. Seeds are
fixed, so every run prints the same figures. The play-back of BIG-Bench Hard needs its scores in the
folder that EVENHAND_DATA_MIRROR names.
"""

import argparse

from simulated.decisions import choices, on_the_margin
from simulated.estimators import guardrails, intervals, labels, margins, stopping, suites
from simulated.methods import corpus, labels_with_all, length
from simulated.series import grids, held_out, replicates, tries

SECTIONS = {
    one.__name__: one
    for one in (
        *(intervals, margins, guardrails, labels, suites, stopping, on_the_margin, choices),
        *(tries, held_out, replicates, grids, labels_with_all, length, corpus),
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Simulates the report's intervals and verdicts.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--trials", type=int, default=2_000, help="studies in each cell")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(SECTIONS)}")
    missed = sum(SECTIONS[name](arguments.trials) for name in arguments.sections or SECTIONS)
    print(f"\nCells that missed their target: {missed}.")
    return int(missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
