"""Reads xlsx workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from evenhand.core.errors import InputError, suggest
from evenhand.data.tables.base import TableFile, TableRow
from evenhand.data.tables.grid import filled, read_grid

MAX_UNPACKED_BYTES = 2_000_000_000

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")


def read_workbook(table: TableFile) -> Iterator[TableRow]:
    """Yield the rows of one sheet of a workbook."""
    # Not by its path, since openpyxl would then judge the file by its name.
    with table.path.open("rb") as file:
        try:
            _check_size(zipfile.ZipFile(file), table)
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                sheet = _choose(book.worksheets, table)
                if len(book.worksheets) > 1:
                    table = replace(table, name=f"{table.name}, sheet {sheet.title}")
                yield from read_grid(_with_merged_cells(sheet), table, ragged=True)
        except InputError:
            raise
        except Exception as error:  # openpyxl lets zip, XML, key and value errors through
            raise InputError(
                f"{table.name} cannot be read as an xlsx workbook ({error}). "
                "Save it again as xlsx or as CSV UTF-8."
            ) from None


def _check_size(archive: zipfile.ZipFile, table: TableFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{table.name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, which is the limit. "
            "Save it as CSV UTF-8."
        )


def _choose(sheets: list[Any], table: TableFile) -> Any:
    option = table.option("sheet")
    if (wanted := table.source.sheet) is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == wanted.strip().casefold():
                return sheet
        titles = [sheet.title for sheet in sheets]
        raise InputError(f'{option}: {table.name} has no sheet "{wanted}". {suggest("", titles)}')
    used = [s for s in sheets if s.sheet_state == "visible" and any(map(filled, _cells(s)))]
    if len(used) > 1:
        titles = [sheet.title for sheet in used]
        raise InputError(f"{table.name} has several sheets, so set {option}. {suggest('', titles)}")
    return (used or sheets)[0]


def _with_merged_cells(sheet: Any) -> Iterator[list[Any]]:
    """Yield the rows, with a cell that is merged down a column in each row that is not blank."""
    merged = _merged_down(sheet)
    running: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(_cells(sheet), 1):
        for column, (last, value) in running.items() if running and filled(cells) else ():
            if number <= last:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        for column, last in merged.get(number, ()):
            running[column] = last, cells[column] if column < len(cells) else ""
        yield cells


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By its first row, each merged cell's column (from 0) and last row.

    openpyxl gives these only when it holds the whole workbook in memory.
    """
    found, text = set[bytes](), b""
    with sheet._get_source() as source:
        while chunk := source.read(1 << 20):
            text = text[-100:] + chunk
            if b"mergeCell" in text:
                found.update(_MERGED.findall(text))
    merged: dict[int, list[tuple[int, int]]] = {}
    for cells in found:
        column, first, _, last = (one or 0 for one in range_boundaries(cells.decode()))
        merged.setdefault(first, []).append((column - 1, last))
    return merged


def _cells(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some writers declare a smaller range than they fill.
    for row in sheet.iter_rows():
        yield [_value(cell) for cell in row]


def _value(cell: Any) -> Any:
    """The value that a person sees, as far as JSON can hold it."""
    match cell.value:
        case None:
            return ""
        case str() if cell.data_type == "e":  # #N/A or #REF! is a formula's failure, not a value.
            return ""
        case str(text):
            return unescape(text).replace("\r\n", "\n")
        case bool(flag):
            return flag
        case int(number) if re.fullmatch("00+", cell.number_format):
            return f"{number:0{len(cell.number_format)}}"
        case int(number):
            return number
        case float(number):
            return float(f"{number:.15g}")  # Excel's precision: 0.1 + 0.2 shows as 0.3.
        case datetime.datetime() as moment:
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        case other:
            return str(other)
