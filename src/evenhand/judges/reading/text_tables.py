"""Reads tables in text: Markdown, tab-separated or CSV."""

import csv
import re

_PIPE = re.compile(r"(?<!\\)\|")
_DASHES = re.compile(r":?-+:?")


def cells(line: str, delimiter: str | None) -> list[str]:
    """Split a line into cells. With no delimiter, the line is one cell."""
    if delimiter == "|":
        parts = _PIPE.split(line.strip())
        parts = parts[parts[0] == "" : len(parts) - (parts[-1] == "")]
    elif delimiter is None:
        parts = [line]
    else:
        try:
            parts = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            parts = [line]
    return [part.strip() for part in parts]


def has_pipe(line: str) -> bool:
    """Return whether a line holds a `|` that is not escaped."""
    return bool(_PIPE.search(line))


def is_separator(line: str) -> bool:
    """Return whether it is the row of dashes under a Markdown table's header."""
    row = cells(line, "|")
    return has_pipe(line) and bool(row) and all(map(_DASHES.fullmatch, row))


def lines_of(text: str) -> list[str]:
    """Return a text's lines that are not blank."""
    return [line for line in text.splitlines() if line.strip()]


def delimiter_of(lines: list[str]) -> str | None:
    """Return the first of the usual delimiters that every line holds."""
    return next((mark for mark in "|\t,;" if all(mark in line for line in lines)), None)
