"""Reads a sample's own fields out of the cells of one row."""

import re
from typing import Any

import msgspec

from evenhand.config.extract import Extract
from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message
from evenhand.core.text import excerpt
from evenhand.data.samples.turns import ROLES
from evenhand.data.tables import TableRow, as_text

_NO_TEXT = (list, dict, bytes)
_TURN = 'Write each turn like {"role": "user", "content": "..."}.'


def is_blank(value: Any) -> bool:
    """Return whether a cell holds nothing."""
    if type(value) is str:
        return not value.strip()
    return not isinstance(value, list | dict) and not as_text(value)


def id_in(row: TableRow) -> str:
    """Return a row's sample id, as text."""
    value = row.values.get("sample_id")
    if isinstance(value, _NO_TEXT):
        raise InputError(f"{row.where}: sample_id is not text or a number. Make it one of them.")
    return as_text(value)


def prompt_in(row: TableRow, columns_option: str) -> str | None:
    """Return a row's prompt, or None where it has none."""
    value = row.values.get("prompt")
    if isinstance(value, _NO_TEXT):
        raise InputError(
            f"{row.where}: prompt is not text. In {columns_option}, give the dotted path of the "
            "text as prompt, or name the column as messages if it is a conversation."
        )
    return value if isinstance(value, str) else as_text(value) or None


def reference_in(row: TableRow, extract: Extract | None, extract_option: str) -> Any:
    """Return a row's reference, after `samples.extract`."""
    value = row.values.get("reference")
    if is_blank(value):
        return None
    if not isinstance(value, (str, list, dict)):
        value = as_text(value)
    if extract is None:
        return value
    if isinstance(value, str) and (found := as_text(extract(value))):
        return found
    raise InputError(
        f"{row.where}: {extract_option} finds nothing in the reference, which ends "
        f"{excerpt(as_text(value)[-60:])}. Correct the pattern or the row."
    )


def messages_in(row: TableRow) -> tuple[Message, ...]:
    """Return the conversation in a row's `messages`."""
    value = row.values.get("messages")
    if value is None or is_blank(value):
        return ()
    turns = _list_in(value)
    if turns is None:
        raise InputError(f"{row.where}: messages is not a JSON list of turns. {_TURN}")
    return tuple(_message(turn, f"{row.where}, turn {n}") for n, turn in enumerate(turns, 1))


def file_names_in(row: TableRow) -> tuple[str, ...]:
    """Return the paths in a row's `file` and `files`."""
    names: list[Any] = []
    for column in ("file", "files"):
        value = row.values.get(column)
        if value is None or is_blank(value):
            continue
        if (listed := _list_in(value)) is not None:
            names += listed
        elif column == "files" and isinstance(value, str):
            names += filter(str.strip, re.split("[;\n]", value))
        else:
            names.append(value)
    if not names:
        return ()
    if any(isinstance(name, _NO_TEXT) or is_blank(name) for name in names):
        raise InputError(f"{row.where}: a file is not given as a path. Save it, and give its path.")
    return tuple(map(as_text, names))


def _list_in(value: Any) -> list[Any] | None:
    """A list, which a spreadsheet's cell holds as JSON text."""
    if isinstance(value, str):
        try:
            value = msgspec.json.decode(value)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, list) else None


def _message(turn: Any, where: str) -> Message:
    if not isinstance(turn, dict) or str(turn.get("role")).lower() not in ROLES:
        raise InputError(f"{where}: the role is none of {', '.join(ROLES)}. {_TURN}")
    content = turn.get("content")
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else None for part in content]
        if all(isinstance(text, str) for text in texts):
            content = "".join(map(str, texts))
    if not isinstance(content, str) or turn.get("tool_calls"):
        raise InputError(f"{where} is not text alone. {_TURN} Images go in the files column.")
    return Message(ROLES[turn["role"].lower()], content)
