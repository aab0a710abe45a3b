"""Gives ids to rows that have none, by the input that each holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.base import loosely

# The bare question comes first, since each arm may build another prompt around it.
_INPUTS = ("question", "problem", "query", "prompt", "instruction", "input", "messages")
_PARTS = ("input", "context", "passage", "choices", "options", "image")

Ids = Mapping[str, str | None]
"""The sample that has each input. None where several have it."""


def input_columns(values: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the columns that identify a row with no id: its question, and any further parts."""
    names = {loosely(name): name for name in values}
    asked = next((name for name in _INPUTS if name in names), None)
    if "sample_id" in values or asked is None:
        return ()
    return tuple(names[name] for name in dict.fromkeys((asked, *_PARTS)) if name in names)


def ids_by_input(samples: Iterable[Sample]) -> Ids:
    """Index samples by their input, under any of the names that it may have."""
    ids: dict[str, str | None] = {}
    for sample in samples:
        others = (value for name, value in sample.columns.items() if loosely(name) in _INPUTS)
        for text in set(filter(None, map(_words, (sample.prompt, *others)))):
            ids[text] = None if text in ids else sample.sample_id
    return ids


def with_ids(rows: Iterator[TableRow], columns: tuple[str, ...], ids: Ids) -> Iterator[TableRow]:
    """Give each row its sample's id, or else one made of its input. Equal inputs are draws."""
    seen: Counter[str] = Counter()
    for row in rows:
        parts = [_words(row.values.get(name)) for name in columns]
        if not parts[0]:
            raise InputError(f"{row.where} has no sample_id and no {columns[0]}. Fill one in.")
        name = ids.get(parts[0], "input-" + sha256("\n".join(parts).rstrip().encode())[:16])
        if name is None:
            raise InputError(
                f"{row.where} has no sample_id, and several samples ask {excerpt(parts[0])}. "
                "Name the column of ids: --columns results:sample_id=NAME."
            )
        row.values["sample_id"] = name
        row.values.setdefault("repeat", seen[name])
        seen[name] += 1
        yield row


def _words(value: Any) -> str:
    return " ".join(as_text(value).split())
