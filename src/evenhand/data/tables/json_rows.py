"""Reads JSON Lines, and JSON that holds a list of rows. The content tells them apart."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from evenhand.core.errors import InputError, suggest
from evenhand.core.text import excerpt
from evenhand.data.tables.base import TableFile, TableRow, loosely
from evenhand.data.tables.columns import MISSING, follow
from evenhand.data.tables.text import lines, open_text

MAX_DEPTH = 100
MAX_DOCUMENT_CHARACTERS = 500_000_000
LINES_SUFFIXES = (".jsonl", ".ndjson")

_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it."
_OF_A_ROW = ("sample_id", "output", "reference")
_SPACE = re.compile(r"\s*")
_decode = msgspec.json.Decoder().decode
# Python and pandas write NaN for a blank, though JSON has no such word.
_lenient = json.JSONDecoder(
    parse_constant=lambda word: None if word == "NaN" else float(word), strict=False
)


def read_json(table: TableFile) -> Iterator[TableRow]:
    """Yield the rows of a JSON or JSON Lines file."""
    return _read_lines(table) if has_a_row_a_line(table) else _read_document(table)


def has_a_row_a_line(table: TableFile) -> bool:
    """Tell JSON Lines from one JSON document, whatever the file is called."""
    if table.suffix in LINES_SUFFIXES:
        first = next((line.strip() for line in lines(table) if not line.isspace()), "")
        return first != "{" and not first.startswith("[")
    with open_text(table) as file:
        start = list(islice(filter(str.strip, file.read(1 << 22).split("\n")), 2))
    return len(start) == 2 and all(line.startswith("{") for line in start)


def _read_lines(table: TableFile) -> Iterator[TableRow]:
    name = table.name
    for number, line in enumerate(lines(table), 1):
        try:
            values = _decode(line)
        except (ValueError, RecursionError):
            # Files that were joined end to end have a byte-order mark inside.
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            values = _parse_leniently(line, name, number)
        # A level takes two characters as a list, and five as an object: {"":}
        if type(values) is not dict or (
            len(line) > (2 if "[" in line else 5) * MAX_DEPTH
            and line.count("{") + line.count("[") > MAX_DEPTH
        ):
            _check_row(values, name, number)
        yield TableRow(name, number, values)


def _read_document(table: TableFile) -> Iterator[TableRow]:
    with open_text(table) as file:
        text = file.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(
            f"{table.name} has over {MAX_DOCUMENT_CHARACTERS:,} characters, which is the limit "
            "for JSON. Save it as JSON Lines, which has none."
        )
    try:
        document = _decode(text)
    except (ValueError, RecursionError):
        document = _parse_leniently(text, table.name)
    for number, values in enumerate(_rows_in(document, table), 1):
        _check_row(values, table.name, number)
        yield TableRow(table.name, number, values)


def _parse_leniently(text: str, name: str, row: int | None = None) -> Any:
    """Reads what other tools write beyond the standard. Several values in a row make a list."""
    where = name if row is None else f"{name}, row {row}"
    values, end = [], 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = _lenient.raw_decode(text, space.end())
            values.append(value)
        # Half of an emoji, left by cutting a text short, could not be hashed or written.
        whole = json.dumps(values, ensure_ascii=False).encode("utf-16", "surrogatepass")
        values = json.loads(whole.decode("utf-16", "replace"))
    except json.JSONDecodeError as error:
        line = f"{name}, line {error.lineno}" if row is None else where
        raise InputError(
            f"{line} is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}, "
            f"near {excerpt(text[max(error.pos - 20, 0) :], 40)}. Correct it there."
        ) from None
    except RecursionError:
        raise InputError(f"{where} {_TOO_DEEP}") from None
    except ValueError:
        raise InputError(f"{where} holds a number too long to read. Put it in quotes.") from None
    return values[0] if len(values) == 1 else values


def _rows_in(document: Any, table: TableFile) -> list[Any]:
    option = table.option("rows")
    lists = list(_lists_of_rows(document))
    if path := table.source.rows:
        rows = follow(document, path)
        if isinstance(rows, dict):
            rows = _keyed(rows, table) or rows
        if not isinstance(rows, list):
            fault = "has no" if rows is MISSING else "has no list at"
            raise InputError(f'{option}: {table.name} {fault} "{path}". {suggest(path, lists)}')
        return rows
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    plain = [name for name, value in document.items() if not isinstance(value, dict | list)]
    if table.count_known(plain) and (beside := _beside_settings(document, plain, lists, table)):
        if len(beside) > 1:
            raise InputError(f"{table.name} has several lists. Set {option}: {', '.join(beside)}.")
        return list(follow(document, beside[0]))
    if table.count_known(plain) or (lists == ["messages"] and "messages" in table.expected):
        return [document]
    first = next(iter(document.values()), None)
    is_row = isinstance(first, dict) and table.count_known(first)
    if (is_row or not lists) and (rows := _keyed(document, table)):
        return rows
    if len(lists) == 1:
        return list(follow(document, lists[0]))
    if lists:
        raise InputError(f"{table.name} has several lists. Set {option}: {', '.join(lists)}.")
    raise InputError(
        f'{table.name} has no list of rows. Write it like [{{"sample_id": "q1", ...}}, ...], or '
        f'set {option} to where the rows are; from pandas, use to_json(orient="records").'
    )


def _beside_settings(
    document: dict[str, Any], plain: list[str], lists: list[str], table: TableFile
) -> list[str]:
    """The lists that hold rows, where keys such as `prompt` are a run's settings and not a row."""

    def marks_of_a_row(names: Iterable[str]) -> int:
        paths = (table.source.columns.get(name, name) for name in _OF_A_ROW)
        return len({loosely(path.partition(".")[0]) for path in paths} & set(map(loosely, names)))

    own = marks_of_a_row(plain)
    return [
        path
        for path in lists
        if isinstance(first := follow(document, path)[0], dict)
        and "role" not in first
        and (marks_of_a_row(first) > own or (not own and table.count_known(first)))
    ]


def _keyed(document: dict[str, Any], table: TableFile) -> list[Any] | None:
    """The rows of an object whose keys are their ids, or that pandas wrote a column at a time."""
    entries = list(document.values())
    if not any(isinstance(entry, dict | list) for entry in entries):
        texts = all(isinstance(entry, str | None) for entry in entries)
        name = "output" if texts and "output" in table.expected else "value"
        return [{"sample_id": key, name: entry} for key, entry in document.items()]
    if not all(isinstance(entry, dict) for entry in entries):
        return None
    first = entries[0].keys()
    if table.count_known(document) or (first and all(map(str.isdecimal, first))):
        if any(entry.keys() != first for entry in entries):
            return None
        document = {key: {name: document[name][key] for name in document} for key in first}
    elif all(first.isdisjoint(entry) for entry in entries[1:]) and entries[1:]:
        return None
    has_id = "sampleid" in map(loosely, next(iter(document.values()), ()))
    return [row if has_id else {"sample_id": key} | row for key, row in document.items()]


def _lists_of_rows(value: Any, depth: int = 3) -> Iterator[str]:
    if isinstance(value, dict) and depth:
        for name, child in value.items():
            if isinstance(child, list) and child and isinstance(child[0], dict):
                yield name
            yield from (f"{name}.{path}" for path in _lists_of_rows(child, depth - 1))


def _check_row(values: Any, name: str, number: int) -> None:
    if not isinstance(values, dict):
        raise InputError(
            f"{name}, row {number} is not one JSON object. "
            'Write each row like {"sample_id": "q1", ...}.'
        )
    level: list[Any] = [values]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise InputError(f"{name}, row {number} {_TOO_DEEP}")
