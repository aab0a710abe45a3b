"""The judge `derived`: the answer is what a pure function makes of the input, cell by cell."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Annotated, Any

import msgspec
from pydantic import BeforeValidator

from evenhand.config.targets import load_target
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.reading.text import unfenced
from evenhand.judges.reading.text_tables import (
    cells,
    delimiter_of,
    has_pipe,
    is_separator,
    lines_of,
)

Rows = list[list[str]]
MOST_NAMED = 20


def _loaded(function: Any) -> Any:
    return load_target(function, "judge.function") if isinstance(function, str) else function


def _read(text: str, split: bool = True) -> Rows:
    """The rows of a text. Prose round a fenced block or a Markdown table is left out."""
    lines = lines_of(unfenced(text))
    if any(map(is_separator, lines)):
        return [cells(line, "|") for line in lines if has_pipe(line) and not is_separator(line)]
    delimiter = delimiter_of(lines[:1]) if split else None
    return [cells(line, delimiter) for line in lines]


def _due(sample: Sample, function: Callable[[Sample], Any]) -> Rows:
    made = function(msgspec.structs.replace(sample, reference=None))
    if made is None or isinstance(made, dict):
        raise ValueError("judge.function must return text, a list of values or a list of rows.")
    if isinstance(made, str | int | float):
        lines = lines_of(str(made))
        rows = _read(str(made), split=delimiter_of(lines) is not None)
    else:
        listed = (row if isinstance(row, list | tuple) else [row] for row in made)
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in listed]
    if not rows:
        raise ValueError("judge.function gives no rows for it. Correct one or the other.")
    return rows


def _first_filled(sample: Sample) -> Rows:
    return [[key, a or b] for key, a, b in _read(sample.prompt or "")]


_INPUT = "1,red,\n2,,blue\n3,red,"


@judge(
    operands="the answer and a function of the input",
    check=lambda sample, options: _due(sample, options["function"]),
    control_options={"function": _first_filled},
    controls=[
        accept("1,red\n2,blue\n3,red", prompt=_INPUT),
        accept("```\n1\tred\n2\tblue\n3\tred\n```", prompt=_INPUT),
        reject("1,red\n2,blue\n3,blue", prompt=_INPUT),
        reject("1,red\n2,blue", prompt=_INPUT),
        reject("1,red\n3,red\n2,blue", prompt=_INPUT),
        reject("1,red\n2,blue\n3,red\n3,red", prompt=_INPUT),
    ],
)
def derived(
    sample: Sample,
    reply: Reply,
    *,
    function: Annotated[Callable[[Sample], Any], BeforeValidator(_loaded)],
) -> bool | tuple[bool, str]:
    """The answer is what a function makes of the input, cell by cell."""
    due = _due(sample, function)
    given = _read(reply.text, split=max(map(len, due)) > 1)
    wrong = [(n, a, b) for n, (a, b) in enumerate(zip_longest(given, due), 1) if a != b]
    if not wrong:
        return True
    named = ", ".join(str(number) for number, _, _ in wrong[:MOST_NAMED])
    if len(wrong) > MOST_NAMED:
        named += f" and {len(wrong) - MOST_NAMED} more"
    number, found, wanted = wrong[0]
    first = f"row {number} has {_shown(found)} where the input gives {_shown(wanted)}"
    return False, first if len(wrong) == 1 else f"rows {named} differ: {first}"


def _shown(row: list[str] | None) -> str:
    return "nothing" if row is None else excerpt(", ".join(row))
