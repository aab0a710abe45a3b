"""The arm: names a word's language by naive Bayes, with the counts that train.py wrote."""

import json
from math import log
from pathlib import Path
from typing import Any

from study.train import runs_in


def answer(request: Any, weights: str) -> str:
    model = json.loads(Path(weights).read_text(encoding="utf-8"))
    counts, runs = model["counts"], runs_in(request.prompt, model["length"])
    known = len(set().union(*counts.values()))

    def likelihood(language: str) -> float:
        total = sum(counts[language].values()) + known
        return sum(log((counts[language].get(run, 0) + 1) / total) for run in runs)

    return max(sorted(counts), key=likelihood)
