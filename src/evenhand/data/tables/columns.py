"""Maps a file's column names to ours."""

from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from evenhand.core.errors import InputError, suggest
from evenhand.data.tables.base import TableFile, TableRow, loosely

MISSING: Any = object()
_ROWS_SEARCHED = 1000


def follow(value: Any, path: str) -> Any:
    """Return what stands at a dotted path, or MISSING.

    A name may hold dots, a number indexes, and the path goes on into JSON that stands in a cell.
    """
    value = parsed(value)
    if isinstance(value, dict) and path in value:
        return value[path]
    if isinstance(value, list):
        step, _, rest = path.partition(".")
        if step.removeprefix("-").isdecimal() and -len(value) <= int(step) < len(value):
            return follow(value[int(step)], rest) if rest else value[int(step)]
    elif isinstance(value, dict):
        for name, child in value.items():
            if path.startswith(f"{name}."):
                found = follow(child, path[len(name) + 1 :])
                if found is not MISSING:
                    return found
    return MISSING


def parsed(cell: Any) -> Any:
    """Return the list or object that a cell holds as JSON text, and any other cell as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    try:
        return msgspec.json.decode(cell)
    except (ValueError, RecursionError):
        return cell


def with_our_names(rows: Iterator[TableRow], table: TableFile) -> Iterator[TableRow]:
    """Rename each row's columns to ours, by their spelling and by `columns`."""
    rows = map(respeller(table.known_names()), rows)
    return _mapped(rows, table) if table.source.columns else rows


def respeller(exact: Collection[str]) -> Callable[[TableRow], TableRow]:
    """Make a function that gives a row's columns these spellings, in place.

    `Sample ID` becomes `sample_id`, unless the row has that too.
    """
    spelling = {loosely(name): name for name in sorted(exact)}
    settled = set(exact)

    def respelled(row: TableRow) -> TableRow:
        if settled.issuperset(row.values):
            return row
        given = set(row.values)
        for name in [name for name in row.values if name not in settled]:
            ours = spelling.get(loosely(name))
            if ours is None:
                settled.add(name)
            elif ours not in row.values:
                row.values[ours] = row.values.pop(name)
            elif ours not in given:
                raise InputError(
                    f'{row.where}: "{name}" and another column could both be {ours}. '
                    "Rename one of them."
                )
        return row

    return respelled


def _mapped(rows: Iterator[TableRow], table: TableFile) -> Iterator[TableRow]:
    columns = table.source.columns
    for row in chain(_rows_until_all_found(rows, table), rows):
        values = row.values
        found = {ours: follow(values, path) for ours, path in columns.items()}
        for name in chain(columns, columns.values()):
            values.pop(name, None)
        values.update({ours: value for ours, value in found.items() if value is not MISSING})
        yield row


def _rows_until_all_found(rows: Iterator[TableRow], table: TableFile) -> list[TableRow]:
    """Read rows until each path of `columns` has been seen, and stop on one that none has."""
    unseen = list(table.source.columns.values())
    first = []
    for row in islice(rows, _ROWS_SEARCHED):
        first.append(row)
        unseen = [path for path in unseen if follow(row.values, path) is MISSING]
        if not unseen:
            break
    if unseen and first:
        raise InputError(
            f'{table.option("columns")}: {table.name} has no column "{unseen[0]}". '
            f"{suggest(unseen[0], _paths(first[0].values))}"
        )
    return first


def _paths(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        yield name
        if isinstance(value := parsed(value), dict):
            yield from (f"{name}.{path}" for path in _paths(value))
