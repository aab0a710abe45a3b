"""Reads a rubric, from the config or from a sample's cell."""

import math
from collections import Counter
from typing import Any, NamedTuple

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.reading.text import column, structure_in

MOST_CRITERIA = 100

_TEXT, _WEIGHT = ("criteria", "criterion", "text", "description"), ("weight", "points")
_LIKE = 'Write it like {"tone": "It is polite.", "facts": {"criteria": "...", "weight": 2}}'


class Criterion(NamedTuple):
    """One thing that a good reply does."""

    name: str
    text: str
    weight: float = 1.0


Rubric = str | tuple[Criterion, ...]
"""The criteria of every sample, or the column that holds each one's."""


def as_rubric(given: Any) -> Rubric | None:
    """Check the option `rubric`, and raise ValueError where it is wrong."""
    if given is None:
        return None
    given = structure_in(given)
    return given if isinstance(given, str) else _criteria(given, strict=True)


def criteria_of(sample: Sample, rubric: Rubric) -> tuple[Criterion, ...]:
    """Return a sample's criteria, or raise ValueError. A cell of plain text has one a line."""
    if not isinstance(rubric, str):
        return rubric
    cell = structure_in(column(sample, rubric))
    if isinstance(cell, str) and not cell.lstrip().startswith(("[", "{")):
        cell = [line for line in cell.splitlines() if line.strip()]
    try:
        # A data set's criteria often carry tags and ids of their own.
        return _criteria(cell, strict=False)
    except ValueError as error:
        raise ValueError(f'in its column "{rubric}", {error}.') from None


def _criteria(given: Any, strict: bool) -> tuple[Criterion, ...]:
    if isinstance(given, dict):
        # A table of several samples' rubrics has null for the criteria that this one lacks.
        given = [_named(str(name), one) for name, one in given.items() if one is not None]
    if not isinstance(given, list | tuple) or not given:
        raise ValueError(f"the rubric is no list of criteria. {_LIKE}")
    if len(given) > MOST_CRITERIA:
        raise ValueError(f"the rubric has over {MOST_CRITERIA} criteria. Give fewer")
    criteria = tuple(_criterion(one, strict) for one in given)
    name, times = Counter(one.name for one in criteria).most_common(1)[0]
    if times > 1:
        raise ValueError(f"two criteria are named {excerpt(name)}. Give each its own name")
    return criteria


def _named(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, dict):
        return given | {"name": name}
    return {"name": name, "criteria" if isinstance(given, str) else "weight": given}


def _criterion(given: Any, strict: bool) -> Criterion:
    if isinstance(given, Criterion):
        return given
    keys = given if isinstance(given, dict) else {"criteria": given}
    keys = {key: value for key, value in keys.items() if value is not None}
    texts = [keys[key] for key in _TEXT if key in keys]
    unknown = [key for key in keys if key not in ("name", *_TEXT, *_WEIGHT)]
    if unknown and (strict or not texts):
        raise ValueError(f"a criterion has no key {excerpt(str(unknown[0]))}. {_LIKE}")
    text = texts[0] if texts else keys.get("name")
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"the criterion {excerpt(str(given))} says nothing. {_LIKE}")
    name = str(keys.get("name", "")).strip() or text.strip()
    written = next((keys[key] for key in _WEIGHT if key in keys), 1)
    try:
        weight = math.nan if isinstance(written, bool) else float(written)
    except (TypeError, ValueError, OverflowError):
        weight = math.nan
    if not 0 < weight < 1e9:
        raise ValueError(
            f"the weight of {excerpt(name)} is {excerpt(str(written))}. Give a number above 0, "
            "and word a fault as what a good reply does not do"
        )
    return Criterion(name, text.strip(), weight)
