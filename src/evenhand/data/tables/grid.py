"""Reads rows of cells under a header, as CSV files and worksheets have them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.text import excerpt
from evenhand.data.tables.base import TableFile, TableRow, loosely

HEADER_WITHIN = 50
_POSITION = re.compile(r"column[1-9]\d*")
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d%?")
_WORDS_IN_A_SENTENCE = 4


def filled(cells: Sequence[Any]) -> list[str]:
    """Return the texts of the cells that are not blank."""
    return [text for cell in cells if (text := str(cell).strip())]


def find_header(top: Sequence[Sequence[Any]], table: TableFile) -> int | None:
    """Return the index of the header among the first rows. What stands above it is a title."""
    rows = [filled(cells) for cells in top]
    known = [table.count_known(cells) for cells in rows]
    if any(known):
        best = max(range(len(rows)), key=lambda at: (known[at], len(rows[at]) > 1))
        width = len(rows[best])
        # One cell that says "file" may be data, unless all above it is narrow enough for a title.
        if known[best] >= min(width, 2) or all(len(cells) < width for cells in rows[:best]):
            return best
    wide = (at for at, cells in enumerate(rows) if len(cells) > 1)
    return next(chain(wide, (at for at, cells in enumerate(rows) if cells)), None)


def by_position(top: Sequence[Sequence[Any]], table: TableFile) -> list[str]:
    """Name columns column_1, column_2 and so on, where `columns` says that there is no header."""
    named = {loosely(name) for name in table.source.columns.values()}
    named = set(filter(_POSITION.fullmatch, named))
    if not named or any(loosely(cell) in named for cells in top for cell in filled(cells)):
        return []
    widths = Counter(len(cells) for cells in top if filled(cells))
    width = max(widths, key=lambda width: (widths[width], -width), default=0)
    return [f"column_{number}" for number in range(1, width + 1)]


def _check_header(top: Sequence[Sequence[Any]], at: int, table: TableFile) -> None:
    """Stops where the row taken for the header is like the rows below, and would be lost."""
    names = [str(cell).strip() for cell in top[at]]
    # pandas numbers the columns that have no name.
    if table.count_known(names) or filled(names) == list(map(str, range(len(filled(names))))):
        return
    below = [cells for cells in top[at + 1 :] if cells != top[at]]
    for position, name in enumerate(names):
        column = filled([cells[position] for cells in below if position < len(cells)])
        if name and column and _is_one_of(name, column):
            first, second = (
                ("sample_id", "output") if "output" in table.expected else ("prompt", "reference")
            )
            sign = "=" if table.key.startswith("--") else ": "
            raise InputError(
                f"{table.name} seems to have no header: {excerpt(name)} in row {at + 1} is like "
                f"the cells below it. Add a header row, or name the columns by position in "
                f"{table.option('columns')}: {first}{sign}column_1, {second}{sign}column_2. "
                "If that row is the header, name one of its columns there."
            )


def _is_one_of(name: str, column: list[str]) -> bool:
    if _NUMBER.fullmatch(name):
        return all(map(_NUMBER.fullmatch, column))
    is_sentence = len(name.split()) >= _WORDS_IN_A_SENTENCE or name.endswith(("。", "？"))
    lengths = list(map(len, column))
    return name in column or (is_sentence and min(lengths) / 2 <= len(name) <= 2 * max(lengths))


def read_grid(
    grid: Iterator[Sequence[Any]], table: TableFile, *, ragged: bool
) -> Iterator[TableRow]:
    """Yield the rows under a grid's header.

    A blank cell is "". Unless `ragged`, a cell beyond the header is an error.
    """
    top = list(islice(grid, HEADER_WITHIN))
    header: Sequence[Any]
    if header := by_position(top, table):
        at = -1
    elif (found := find_header(top, table)) is None:
        return
    else:
        at, header = found, top[found]
        _check_header(top, at, table)
    names = [str(cell).strip() for cell in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(
                f"{table.name}, row {at + 1}: {count} columns are named {excerpt(name)}. "
                "Give each column its own name in a header row."
            )
    width = len(names)
    for number, cells in enumerate(chain(top[at + 1 :], grid), at + 2):
        if len(cells) > width and not ragged and filled(cells[width:]):
            raise InputError(
                f"{table.name}, row {number} has {len(cells)} cells, and the table has {width} "
                "columns. Put double quotes around a cell that holds the separator."
            )
        if at < 0 and len(cells) < width and not ragged and filled(cells):
            raise InputError(
                f"{table.name}, row {number} has only {len(cells)} of {width} cells. With no "
                "header, every row is data: remove a title or a note, or add a header row."
            )
        values = dict(zip(names, chain(cells, [""] * (width - len(cells))), strict=False))
        values.pop("", None)
        # The header comes again where files were joined end to end.
        if cells != header and any(str(cell).strip() for cell in values.values()):
            yield TableRow(table.name, number, values)
