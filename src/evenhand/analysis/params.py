"""Reads the parameters that an arm really sent."""

import json
from collections import Counter
from typing import Any

import pandas as pd

Params = dict[str, Any]


def distinct_params(rows: pd.DataFrame) -> list[Params]:
    """Return each set of parameters that these rows sent, the commonest first.

    Sets that differ only in a per-repeat seed are one set, shown with the first repeat's seed.
    """
    sizes = rows.groupby(["repeat", "params"], observed=True).size()
    sent = [(repeat, parse_params(text)) for repeat, text in sizes.index.tolist()]
    seeds = {(repeat, repr(params.get("seed"))) for repeat, params in sent}
    per_repeat = len(seeds) == len({repeat for repeat, _ in sent})
    counts: Counter[str] = Counter()
    shown: dict[str, Params] = {}
    for (_, params), size in zip(sent, sizes.tolist(), strict=True):
        kept = params | {"seed": None} if per_repeat else params
        key = json.dumps({name: value for name, value in kept.items() if value is not None})
        shown.setdefault(key, params)
        counts[key] += size
    return [shown[key] for key, _ in counts.most_common()]


def differing_keys(sets: list[Params]) -> list[str]:
    """Return the keys whose values differ between these sets. An absent key counts as null."""
    keys = sorted({key for params in sets for key in params})
    return [key for key in keys if any(params.get(key) != sets[0].get(key) for params in sets)]


def parse_params(text: str) -> Params:
    """Parse a row's parameters from JSON, so that 1.0 and 1 are equal."""
    params: Params = json.loads(text, parse_float=_number)
    return params


def _number(text: str) -> float:
    """Read a float as an int where it is whole, so that 0.0 and 0 are one value."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
