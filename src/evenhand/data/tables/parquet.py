"""Reads Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pyarrow
import pyarrow.parquet

from evenhand.core.errors import InputError
from evenhand.data.tables.base import TableFile, TableRow


def read_parquet(table: TableFile) -> Iterator[TableRow]:
    """Yield the rows of a Parquet file."""
    rows = (row for batch in _batches(table.path, table.name) for row in batch)
    for number, row in enumerate(rows, 1):
        yield TableRow(table.name, number, row)


def texts_in(path: Path) -> Iterator[str]:
    """Yield a Parquet file's content as pieces of JSON text, to search in."""
    for batch in _batches(path, str(path)):
        yield msgspec.json.encode(batch).decode()


def _batches(path: Path, name: str) -> Iterator[list[dict[str, Any]]]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(1024):
                # Dates and decimals become text, as they would stand in JSON.
                yield msgspec.to_builtins(batch.to_pylist(), builtin_types=(bytes,), enc_hook=str)
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(
            f"{name} cannot be read as Parquet ({error}). Export or download it again."
        ) from None
