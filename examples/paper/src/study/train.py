"""Counts, for each language, the runs of up to LENGTH letters: train.py LENGTH OUT.json."""

import csv
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path


def runs_in(word: str, longest: int) -> list[str]:
    marked = f"^{word}$"
    lengths = range(1, longest + 1)
    return [marked[at : at + n] for n in lengths for at in range(len(marked) - n + 1)]


if __name__ == "__main__":
    length, out = int(sys.argv[1]), Path(sys.argv[2])
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with Path("data/prepared/train.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            counts[row["reference"]].update(runs_in(row["prompt"], length))
    out.parent.mkdir(exist_ok=True)
    out.write_text(json.dumps({"length": length, "counts": counts}), encoding="utf-8")
