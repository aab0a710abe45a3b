"""The parts of a section. All their text is plain: whoever lays it out escapes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evenhand.analysis.phrases import ABSENT

MOST_CHARS = 10_000
"""Of one text. A longer one loses its middle, since an answer often stands last."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block = str | Table | Bullets


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Less the columns in which nothing was recorded."""
    cells = list(rows)
    kept = [i for i in range(len(header)) if not i or any(row[i] != ABSENT for row in cells)]
    return Table([header[i] for i in kept], [[row[i] for i in kept] for row in cells])


def clipped(text: str | None) -> str:
    if not text:
        return ""
    if (over := len(text) - MOST_CHARS) > 0:
        half = MOST_CHARS // 2
        text = f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}"
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
