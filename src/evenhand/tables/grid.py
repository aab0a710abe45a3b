"""Rows of cells under a header, as CSV files and worksheets have them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from evenhand.errors import InputError
from evenhand.tables.base import Table, TableRow
from evenhand.terminal import excerpt

HEADER_WITHIN = 50


def filled(cells: Sequence[Any]) -> list[str]:
    return [text for cell in cells if (text := str(cell).strip())]


def find_header(top: Sequence[Sequence[Any]], table: Table) -> int | None:
    """The index of the header among the first rows. What stands above it is a title."""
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


def read_grid(grid: Iterator[Sequence[Any]], table: Table, *, ragged: bool) -> Iterator[TableRow]:
    """A blank cell is "". Unless `ragged`, a cell beyond the header is an error."""
    top = list(islice(grid, HEADER_WITHIN))
    at = find_header(top, table)
    if at is None:
        return
    header = top[at]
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
                f"{table.name}, row {number} has {len(cells)} cells, and the header in row "
                f"{at + 1} has {width}. Put double quotes around a cell that holds the separator."
            )
        values = dict(zip(names, chain(cells, [""] * (width - len(cells))), strict=False))
        values.pop("", None)
        # The header comes again where files were joined end to end.
        if cells != header and any(str(cell).strip() for cell in values.values()):
            yield TableRow(table.name, number, values)
