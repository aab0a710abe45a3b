"""Reads any table that a user has, as rows under our column names."""

import json
import math
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.data.tables.base import TableFile, TableRow
from evenhand.data.tables.columns import with_our_names
from evenhand.data.tables.delimited import read_delimited, with_whole_ids
from evenhand.data.tables.fetch import local_path, source_name
from evenhand.data.tables.folder import read_folder
from evenhand.data.tables.json_rows import LINES_SUFFIXES, has_a_row_a_line, read_json
from evenhand.data.tables.text import UNREADABLE, encoding_of, first_bytes

__all__ = ["Prepare", "TableRow", "as_text", "id_in_task", "options_read", "read_table"]

_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected workbook. Save it as plain xlsx or CSV.",
    b"version https://git-lfs": "is a Git LFS pointer. Fetch the data with `git lfs pull`.",
    b"<!doctype html": "is a web page. Download the raw file.",
    b"<html": "is a web page. Download the raw file.",
}


Prepare = Callable[[Iterator[TableRow]], Iterator[TableRow]]
"""Chooses or reshapes rows while they still have the file's own names."""


def read_table(
    source: Source,
    root: Path,
    expected: Collection[str] = (),
    *,
    key: str = "samples",
    prepare: Prepare = iter,
    task_column: str | None = None,
) -> Iterator[TableRow]:
    """Yield the rows of a table in any format, one at a time.

    `expected` are our own column names, which match whatever their case and spacing. `key` is
    where the user set the source, for errors: a config key, or a flag such as `--arm`. A row that
    has `task_column` gets the id TASK/ID.
    """
    path = local_path(source, root, key=key)
    names = frozenset({*expected, *filter(None, [task_column])})
    table = TableFile(path, source_name(source), source, key, names)
    try:
        read = _reader(table)
        rows = with_our_names(prepare(_when_asked(read, table)), table)
        rows = with_whole_ids(rows) if read is read_delimited else rows
        yield from _in_tasks(rows, task_column) if task_column else rows
    except UNREADABLE as error:
        raise InputError(
            f"{table.name} cannot be read: {error}. Check that it is whole and readable."
        ) from None


def options_read(source: Source, root: Path, key: str) -> set[str]:
    """Return which of `rows`, `sheet` and `encoding` apply to a table of this one's format."""
    table = TableFile(
        local_path(source, root, key=key), source_name(source), source, key, frozenset()
    )
    read = _reader(table)
    if read is read_json and not has_a_row_a_line(table):
        return {"encoding", "rows"}
    if read in (read_json, read_delimited, read_folder):
        return {"encoding"}
    from evenhand.data.tables.workbook import read_workbook

    return {"sheet"} if read is read_workbook else set()


def as_text(value: Any) -> str:
    """Return a cell as an id or a reference: 1, 1.0 and " 1" agree, and a blank is ""."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return format(Decimal(str(value)), "f").removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _when_asked(
    read: Callable[[TableFile], Iterator[TableRow]], table: TableFile
) -> Iterator[TableRow]:
    """Open the file only when a row is asked for, since `prepare` may have the rows already."""
    return chain.from_iterable(map(read, [table]))


def id_in_task(task: str, sample_id: str) -> str:
    """Return a sample's id in a suite, as TASK/ID."""
    return sample_id if sample_id.startswith(f"{task}/") else f"{task}/{sample_id}"


def _in_tasks(rows: Iterator[TableRow], column: str) -> Iterator[TableRow]:
    for row in rows:
        task, sample_id = as_text(row.values.get(column)), as_text(row.values.get("sample_id"))
        if column in row.values and not task:
            raise InputError(f'{row.where}: "{column}" is blank, and names the task. Fill it in.')
        if task and sample_id:
            row.values["sample_id"] = id_in_task(task, sample_id)
        yield row


def _reader(table: TableFile) -> Callable[[TableFile], Iterator[TableRow]]:
    if table.path.is_dir():
        return read_folder
    start = first_bytes(table.path)
    for magic, fault in _NOT_TABLES.items():
        if start.lstrip()[: len(magic)].lower() == magic:
            raise InputError(f"{table.name} {fault}")
    if start.startswith(b"PK\x03\x04") or table.suffix == ".xlsx":
        from evenhand.data.tables.workbook import read_workbook

        return read_workbook
    if start.startswith(b"PAR1\x15") or table.suffix == ".parquet":
        from evenhand.data.tables.parquet import read_parquet

        return read_parquet
    text = start.decode(encoding_of(start), "replace").lstrip()
    if table.suffix in (".json", *LINES_SUFFIXES) or (
        text.startswith(("{", "[")) and table.suffix not in (".csv", ".tsv")
    ):
        return read_json
    return read_delimited
