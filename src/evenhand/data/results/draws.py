"""Splits a row that lists several outputs or scores into one row for each draw."""

from collections.abc import Collection, Iterator
from typing import Any

from evenhand.core.errors import InputError
from evenhand.data.tables import TableRow, as_text

_TOTALS = ("cost_usd", "output_tokens", "thinking_tokens", "completion_tokens")


def one_row_a_draw(
    rows: Iterator[TableRow], per_draw: Collection[str], with_scores: bool
) -> Iterator[TableRow]:
    """Yield a row for each draw. The columns in `per_draw` may list a value for each."""
    for row in rows:
        values = row.values
        if type(values.get("output")) is list or type(values.get("score")) is list:
            yield from _draws(row, per_draw, with_scores)
        else:
            yield row


def _draws(row: TableRow, per_draw: Collection[str], with_scores: bool) -> Iterator[TableRow]:
    values = row.values
    if not with_scores:
        values.pop("score", None)
    lists = {
        name: value or [None]
        for name, value in values.items()
        if name in per_draw and type(value) is list and (name != "output" or _are_outputs(value))
    }
    if "output" not in lists and "score" not in lists:
        yield row
        return
    lead = "output" if "output" in lists else "score"
    count = len(lists[lead])
    for name, listed in lists.items():
        if len(listed) != count and any(one is not None for one in listed):
            raise InputError(
                f"{row.where}: {lead} lists {count} and {name} lists {len(listed)}. A list is "
                "read as the sample's draws, so give each list one entry for each draw."
            )
    if "score" not in lists and values.get("score") not in (None, ""):
        count = 1  # One score for all the draws is one observation.
    for draw in range(count):
        own = {name: listed[draw % len(listed)] for name, listed in lists.items()}
        if count > 1:
            own = _share(values, count) | _repeat(values, draw, count) | own
        yield TableRow(row.table, row.position, values | own)


def _are_outputs(listed: list[Any]) -> bool:
    """Return whether a list holds several outputs. One of objects or lists is a single output."""
    return not any(isinstance(one, dict | list) for one in listed)


def _repeat(values: dict[str, Any], draw: int, count: int) -> dict[str, int]:
    """Number a draw as a repeat. A `repeat` that is no number is left for the reader to refuse."""
    given = as_text(values.get("repeat")) or "0"
    return {"repeat": int(given) * count + draw} if given.isdecimal() and len(given) < 16 else {}


def _share(values: dict[str, Any], count: int) -> dict[str, Any]:
    """Divide the row's cost and tokens evenly among its draws."""
    shares = {
        name: total / count if name == "cost_usd" else total // count
        for name in _TOTALS
        if isinstance(total := values.get(name), int | float)
    }
    if isinstance(usage := values.get("usage"), dict):
        return shares | {"usage": usage | _share({**usage, "usage": None}, count)}
    return shares
