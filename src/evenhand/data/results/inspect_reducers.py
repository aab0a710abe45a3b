"""Applies Inspect's reducers, which make one score of a sample's epochs."""

import re
from collections.abc import Callable, Mapping, Sequence
from math import comb
from statistics import median, mode

from msgspec.structs import replace

from evenhand.core.records.rows import Row

Reduce = Callable[[str, Sequence[float]], float | None]
"""From a sample's id and its epochs' scores."""

_PLAIN: dict[str, Callable[[Sequence[float]], float]] = {"max": max, "median": median, "mode": mode}
_COUNTED = re.compile(r"(at_least|pass_at|pass_k)_(\d+)")
_SUMMED = ("input_tokens", "output_tokens", "thinking_tokens", "cost_usd", "latency_s")


def reducer(name: str, logged: Mapping[str, float | None]) -> Reduce | None:
    """Return the function that makes one score of a sample's epochs, or None where none is known.

    The log's own results serve any reducer. Only a log that was closed has them.
    """
    if logged:
        return lambda sample_id, _: logged.get(sample_id)
    if name in _PLAIN:
        return lambda _, scores: _PLAIN[name](scores)
    if counted := _COUNTED.fullmatch(name):
        return lambda _, scores: _counted(counted[1], int(counted[2]), scores)
    return None


def _counted(kind: str, k: int, scores: Sequence[float]) -> float | None:
    n, right = len(scores), sum(score >= 1 for score in scores)
    if kind == "at_least":
        return float(right >= k)
    if n < k:
        return None
    return 1 - comb(n - right, k) / comb(n, k) if kind == "pass_at" else comb(right, k) / comb(n, k)


def reduced(epochs: Sequence[Row], reduce: Reduce) -> Row:
    """Reduce a sample's epochs to one row, with the cost of them all.

    Its output is that of a finished epoch with the reduced score, if there is one.
    """
    scores = [row.score for row in sorted(epochs, key=lambda row: row.repeat)]
    known = [score for score in scores if score is not None]
    score = reduce(epochs[0].sample_id, known) if known else None
    shown = min(
        epochs,
        key=lambda row: (bool(row.status or row.truncated or not row.output), row.score != score),
    )
    sums = {
        name: sum(values)
        for name in _SUMMED
        if (values := [value for row in epochs if (value := getattr(row, name)) is not None])
    }
    return replace(shown, repeat=0, score=score, calls=len(epochs), **sums)
