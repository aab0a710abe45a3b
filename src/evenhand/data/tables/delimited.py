"""Reads CSV and TSV. Every cell is text: `NA` and `007` stay as they are."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from evenhand.core.errors import InputError
from evenhand.data.tables.base import MAX_ROW_CHARACTERS, TableFile, TableRow
from evenhand.data.tables.grid import HEADER_WITHIN, by_position, filled, find_header, read_grid
from evenhand.data.tables.text import lines

_FLOATED = re.compile(r"\d+\.0")
_FENCE = re.compile(r"(?:`{3,}|~{3,}) ?\w*")


def read_delimited(table: TableFile) -> Iterator[TableRow]:
    """Yield the rows of a CSV or TSV file."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    return read_grid(_records(table, _dialect(table)), table, ragged=False)


def with_whole_ids(rows: Iterator[TableRow]) -> Iterator[TableRow]:
    """Drop the `.0` from ids that were saved as floats.

    pandas writes the ids 1, 2 as 1.0, 2.0. Beside 1.1, though, 1.0 is an id of its own.
    """
    first = list(islice(rows, 1000))
    if not all(_FLOATED.fullmatch(row.values.get("sample_id", "")) for row in first):
        yield from chain(first, rows)
        return
    for row in chain(first, rows):
        row.values["sample_id"] = row.values["sample_id"].removesuffix(".0")
        yield row


def _records(table: TableFile, dialect: dict[str, Any]) -> Iterator[list[str]]:
    """Yield each row's cells. A Markdown fence is blank, unless it is data in a single column."""
    number, drops_fences = 0, None
    try:
        for cells in csv.reader(lines(table), strict=True, **dialect):
            number += 1
            if drops_fences is None and filled(cells):
                drops_fences = _is_fence(cells)
            if len(cells) > 1:
                drops_fences = True
            yield [] if drops_fences and _is_fence(cells) else cells
    except csv.Error as error:
        raise InputError(
            f"{table.name}, row {number + 1}: a cell's quotes do not pair up ({error}). "
            'Put the whole cell in double quotes, and write each one inside it as "".'
        ) from None


def _is_fence(cells: list[str]) -> bool:
    return len(cells) == 1 and bool(_FENCE.fullmatch(cells[0].strip()))


def _dialect(table: TableFile) -> dict[str, Any]:
    top = list(islice(lines(table), 20 * HEADER_WITHIN))
    if top and "\0" in top[0]:
        raise InputError(
            f"{table.name} is not a table. Give JSON Lines, JSON, CSV, TSV, xlsx, Parquet or a "
            f"folder; for UTF-16 text, set {table.option('encoding')}."
        )
    if top and (declared := re.fullmatch(r'"?sep=([^\w"\n])"?\s*', top[0])):
        top[0], separators = "\n", declared[1]
    else:
        separators = "\t,;|" if table.suffix == ".tsv" else ",\t;|"
    grids = {separator: _top_rows(top, separator) for separator in separators}
    separator = max(grids, key=lambda separator: _fit(grids[separator], separator, table))
    header = _header(grids[separator], table)
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    dialect = {"delimiter": separator, "skipinitialspace": spaced}
    if separator == "\t" and _is_unquoted(table, dialect, len(header)):
        return {**dialect, "quoting": csv.QUOTE_NONE}
    return dialect


def _top_rows(top: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(csv.reader(top, delimiter=separator), HEADER_WITHIN))
    return rows


def _header(rows: list[list[str]], table: TableFile) -> list[str]:
    if names := by_position(rows, table):
        return names
    at = find_header(rows, table)
    return [] if at is None else rows[at]


def _fit(rows: list[list[str]], separator: str, table: TableFile) -> tuple[int, int, int]:
    """Rank a separator: by our column names that it shows, then by rows of the header's width."""
    header = _header(rows, table)
    widths = Counter(len(cells) for cells in rows if filled(cells))
    even = widths[len(header)] if len(header) > 1 else 0
    if by_position(rows, table):
        # With no header to go by, commas in the text are likelier than any other separator.
        return table.count_known(header), even, separator != ","
    return table.count_known(header), even, len(header)


def _is_unquoted(table: TableFile, dialect: dict[str, Any], width: int) -> bool:
    """Return whether a TSV's quotation marks are plain text, as many writers leave them."""
    with suppress(csv.Error):
        for _ in csv.reader(lines(table), strict=True, **dialect):
            pass
        return False
    return all(line.count("\t") == width - 1 for line in lines(table) if line.strip())
