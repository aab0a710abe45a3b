"""Reads a sample's own fields out of the cells of one row."""

import re
from typing import Any

from evenhand.config.extract import Extract
from evenhand.core.errors import InputError
from evenhand.core.text import excerpt
from evenhand.data.samples.logs import logged_reply
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.columns import parsed

_NO_TEXT = (list, dict, bytes)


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
    if row.values.get("messages"):
        value = logged_reply(value, row.where)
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


def file_names_in(row: TableRow) -> tuple[str, ...]:
    """Return the paths in a row's `file` and `files`."""
    names: list[Any] = []
    for column in ("file", "files"):
        value = row.values.get(column)
        if value is None or is_blank(value):
            continue
        if isinstance(listed := parsed(value), list):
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
