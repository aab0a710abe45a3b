"""Reads references and replies, for the judges that share a way of doing so."""

import ast
import re
import string
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

import msgspec

from evenhand.core.errors import suggest
from evenhand.core.records.samples import Sample
from evenhand.data.tables.base import loosely
from evenhand.data.tables.columns import parsed

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where no space marks the end of a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(f"[{UNSPACED}]|[^\\s{UNSPACED}]+")
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}¡«»¿،؛؟।\u2010-\u2027\u3001-\u3011]")
_FENCE = re.compile(r"^ {0,3}```[^\n`]*\n(.*?)(?:^ {0,3}(```)|\Z)", re.DOTALL | re.MULTILINE)


def as_text(value: Any) -> str:
    """Return a text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def is_structure(value: Any) -> bool:
    """Return whether a value is an object, or a list that holds objects or lists."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, dict | list | tuple) for item in value)
    return isinstance(value, dict)


def structure_in(cell: Any) -> Any:
    """Return the list or object that a cell holds as JSON, or as pandas writes one.

    Any other cell comes back as it is.
    """
    if not isinstance(cell := parsed(cell), str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    faults = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
    with suppress(*faults), warnings.catch_warnings(action="ignore"):
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(cell.strip())))
    return cell


def is_same_json(given: Any, right: Any) -> bool:
    """Return whether two JSON values are equal. 1 is 1.0, but is not true."""
    return bool(given == right) and _same_kinds(given, right)


def _same_kinds(given: Any, right: Any) -> bool:
    if isinstance(right, dict):
        return all(_same_kinds(given[key], value) for key, value in right.items())
    if isinstance(right, list):
        return all(map(_same_kinds, given, right))
    return isinstance(given, bool) == isinstance(right, bool)


def answers(reference: Any) -> list[str]:
    """Return the right answers that a reference gives.

    A flat list gives several, and any will do.
    """
    if isinstance(reference, str):
        return [reference] if reference.strip() else []
    if isinstance(reference, list | tuple) and not is_structure(reference):
        return [answer for item in reference for answer in answers(item)]
    return [] if reference is None else [as_text(reference)]


def plain(text: str) -> str:
    """Make full-width forms ordinary, and each run of white space one space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def qa_tokens(text: str) -> list[str]:
    """Split a text into words without case, punctuation or articles, unless it has only those."""
    folded = plain(text).casefold()
    tokens: list[str] = _TOKEN.findall(_PUNCTUATION.sub("", folded))
    return [each for each in tokens if each not in ("a", "an", "the")] or tokens or folded.split()


def fenced(text: str) -> list[str]:
    """Return what each closed code block holds."""
    return [block for block, closed in _FENCE.findall(text) if closed]


def unfenced(text: str) -> str:
    """Return the last fenced code block, or the whole text where there is none."""
    return (fenced(text) or [text])[-1]


def without_fences(text: str) -> str:
    """Remove a text's fenced code blocks."""
    return _FENCE.sub("", text)


def column_named(sample: Sample, name: str) -> str | None:
    """Return a sample's own spelling of a column, in any case and spacing, if it has the column."""
    if name in sample.columns:
        return name
    return next((own for own in sample.columns if loosely(own) == loosely(name)), None)


def column(sample: Sample, name: str) -> Any:
    """Return a sample's cell, or raise ValueError where it is blank."""
    own = column_named(sample, name)
    if own is None or (value := sample[own]) is None or value == "":
        nearest = "" if own else suggest(name, sample.columns)
        raise ValueError(f'it has nothing in the column "{name}". Fill that in. {nearest}'.strip())
    return value
