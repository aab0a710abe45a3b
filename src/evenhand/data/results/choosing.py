"""Picks one arm's rows out of a table that holds several arms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evenhand.config.samples import Source
from evenhand.core.errors import InputError, suggest
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.base import loosely
from evenhand.data.tables.columns import MISSING, follow

Groups = dict[tuple[str, ...], list[TableRow]]
_MOST_NAMED = 20


class SharedRows:
    """Holds the rows of a file that several arms share, so that it is parsed once for all."""

    def __init__(self) -> None:
        self._groups: dict[tuple[object, ...], Groups] = {}

    def groups(self, source: Source, rows: Iterator[TableRow], columns: Sequence[str]) -> Groups:
        """Group a table's rows by their values in `columns`. `rows` is read only the first time."""
        key = (source.path, source.rows, source.sheet, source.encoding)
        if (*key, *columns) not in self._groups:
            held = self.groups(source, rows, ()).get((), []) if columns else rows
            self._groups[*key, *columns] = grouped(held, columns)
        return self._groups[*key, *columns]

    def rows(
        self,
        source: Source,
        rows: Iterator[TableRow],
        where: Mapping[str, str],
        without: str | None = None,
    ) -> Iterator[TableRow]:
        """Yield the rows that have the values of `where`, as copies that the caller may change.

        They lack the column `without`, unless `source.columns` reads it.
        """
        groups = self.groups(source, rows, tuple(where))
        if where and tuple(where.values()) not in groups:
            raise _no_rows(source, where, groups)
        if without in source.columns.values():
            without = None
        for row in groups.get(tuple(where.values()), ()):
            values = dict(row.values)
            if without and values.pop(without, MISSING) is MISSING:
                values = {
                    key: one for key, one in values.items() if loosely(key) != loosely(without)
                }
            yield TableRow(row.table, row.position, values)


def grouped(rows: Iterable[TableRow], columns: Sequence[str]) -> Groups:
    """Group rows by their values in `columns`."""
    groups: Groups = {}
    for row in rows:
        groups.setdefault(tuple(cell(row.values, name) for name in columns), []).append(row)
    return groups


def cell(values: Mapping[str, Any], column: str) -> str:
    """Return a cell's text, by its name in any spelling or by a dotted path. Blank if absent."""
    if (found := follow(values, column)) is MISSING:
        wanted = loosely(column)
        found = next((value for name, value in values.items() if loosely(name) == wanted), None)
    return as_text(found)


def _no_rows(source: Source, where: Mapping[str, str], groups: Groups) -> InputError:
    for at, (column, value) in enumerate(where.items()):
        seen = [name for name in dict.fromkeys(key[at] for key in groups) if name]
        if groups and not seen:
            names = next(iter(groups.values()))[0].values
            return InputError(
                f'--where: {source.path} has no column "{column}". {suggest(column, names)}'
            )
        if value not in seen:
            advice = suggest(value, seen[:_MOST_NAMED])
            return InputError(f'--where: no row of {source.path} has {column} "{value}". {advice}')
    return InputError(f"--where: no row of {source.path} has all these values. Leave one out.")
