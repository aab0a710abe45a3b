"""Reads a folder as a table, with a row for each file."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.data.tables.base import MAX_ROW_CHARACTERS, TableFile, TableRow
from evenhand.data.tables.text import open_text

_TEXT = (".txt", ".md")


def files_under(folder: Path) -> Iterator[Path]:
    """Yield a folder's files, sorted, and then its subfolders'. Hidden and linked ones are left."""
    try:
        children = sorted(folder.iterdir(), key=lambda child: child.name)
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its path.") from None
    children = [c for c in children if not c.name.startswith(".") and c.name != "Thumbs.db"]
    yield from (child for child in children if not child.is_dir())
    for child in children:
        if child.is_dir() and not child.is_symlink():
            yield from files_under(child)


def names_under(folder: Path) -> Iterator[str]:
    """Yield the names of a folder's files, relative to it."""
    for path in files_under(folder):
        name = path.relative_to(folder).as_posix()
        if name != name.encode(errors="replace").decode():
            raise InputError(f"The name of {path} is not UTF-8. Rename the file.")
        yield name


def id_of(name: str) -> str:
    """Return the sample id for a file, which is its name without the suffix."""
    return posixpath.splitext(name)[0]


def read_folder(table: TableFile) -> Iterator[TableRow]:
    """Yield a row for each file in a folder.

    A text file is a result's output or a sample's prompt. Any other is the row's file.
    """
    text_column = "output" if "output" in table.expected else "prompt"
    for name in names_under(table.path):
        values = {"sample_id": id_of(name), "path": name, "folder": posixpath.dirname(name)}
        if name.lower().endswith(_TEXT):
            file = replace(table, path=table.path / name, name=posixpath.join(table.name, name))
            values[text_column] = _text(file)
        else:
            values["file"] = name
        yield TableRow(table.name, name, values)


def _text(table: TableFile) -> str:
    with open_text(table) as file:
        text = file.read(MAX_ROW_CHARACTERS + 1)
    if len(text) > MAX_ROW_CHARACTERS:
        raise InputError(
            f"{table.name} has over {MAX_ROW_CHARACTERS:,} characters, which is the limit. "
            "Move it out of the folder."
        )
    return text
