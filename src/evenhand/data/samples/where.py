"""Chooses rows by the values in their columns, for `samples.where` and `samples.holdout`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evenhand.core.errors import InputError, suggest
from evenhand.data.tables import TableRow, as_text


class Wanted:
    """Tests rows against some columns' values. 1, 1.0 and " 1" agree, as do true and "TRUE"."""

    def __init__(self, values: Mapping[str, Any], key: str) -> None:
        self._key = key
        self._wanted = {
            column: {_text(one) for one in (value if isinstance(value, list) else [value])}
            for column, value in values.items()
        }
        self._columns: set[str] = set()
        self._unmet = {column: set(texts) for column, texts in self._wanted.items()}
        self._any = False

    def matches(self, cells: Mapping[str, Any]) -> bool:
        """Return whether a row has one of the wanted values in every named column."""
        self._columns.update(cells)
        found = True
        for column, texts in self._wanted.items():
            text = _text(cells.get(column))
            self._unmet[column].discard(text)
            found &= text in texts
        self._any |= found
        return found

    def check_all_were_met(self) -> None:
        """Stop on a column or a value that none of the rows had, which is likely to be a slip."""
        for column, unmet in self._unmet.items():
            if column not in self._columns:
                raise InputError(
                    f'{self._key}: no row has the column "{column}". '
                    f"{suggest(column, self._columns)}"
                )
            if unmet:
                raise InputError(
                    f'{self._key}: no row has "{min(unmet)}" in {column}. Write the value as the '
                    "table does."
                )
        if not self._any:
            raise InputError(f"{self._key}: no row has all these values at once. Ask for fewer.")


def rows_where(
    rows: Iterable[TableRow], values: Mapping[str, Any] | None, key: str
) -> Iterator[TableRow]:
    """Yield the rows that have these values. With none given, that is all of them."""
    if not values:
        yield from rows
        return
    wanted = Wanted(values, key)
    yield from (row for row in rows if wanted.matches(row.values))
    wanted.check_all_were_met()


def _text(value: Any) -> str:
    text = as_text(value)
    if text.lower() in ("true", "false"):
        return text.lower()
    whole, point, rest = text.partition(".")
    return whole if point and rest == "0" and whole.lstrip("-").isdigit() else text
