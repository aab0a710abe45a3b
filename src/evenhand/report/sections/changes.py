"""Makes the section of `evenhand diff` that shows what changed between two runs of an arm."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from os.path import commonprefix

from evenhand.core.records.report import Report
from evenhand.report.sections.blocks import Block, Edited, Heading, short

MOST_KEPT_CHARS = 160
"""Of an unchanged stretch. A longer one loses its middle."""
MOST_EDITED_CHARS = 2_000
MOST_WORDS = 1_500
"""Matching takes the square of this. A longer stretch is shown as replaced whole."""

_WORDS = re.compile(r"\w+|\W")


def section(report: Report) -> Iterator[Block]:
    """Yield each changed text, with what was taken out and what was put in."""
    for change in report.changes:
        yield Heading(f"The {short(change.what)}")
        yield edited(change.before, change.after)


def edited(before: str, after: str) -> Edited:
    """Mark the words by which two texts differ."""
    pieces = [
        (kind, short(text, MOST_EDITED_CHARS if kind else MOST_KEPT_CHARS))
        for kind, words in _stretches(_WORDS.findall(before), _WORDS.findall(after))
        if (text := "".join(words))
    ]
    # A line break that was added or removed would be invisible.
    return Edited([(kind, text.replace("\n", "↵\n") if kind else text) for kind, text in pieces])


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[str, list[str]]]:
    start = _alike(old, new)
    end = _alike(old[start:][::-1], new[start:][::-1])
    out, put = old[start : len(old) - end], new[start : len(new) - end]
    yield "", old[:start]
    # With spaces as junk, a rewritten phrase is one change, and not one for each word.
    matcher = SequenceMatcher(str.isspace, out, put, autojunk=False)
    whole = [("replace", 0, len(out), 0, len(put))]
    for tag, i, j, k, m in whole if max(len(out), len(put)) > MOST_WORDS else matcher.get_opcodes():
        yield from [("", out[i:j])] if tag == "equal" else [("del", out[i:j]), ("ins", put[k:m])]
    yield "", old[len(old) - end :]


def _alike(old: list[str], new: list[str]) -> int:
    """Count the words that both start with."""
    return len(commonprefix([old, new]))  # noqa: RUF071 (no paths)
