"""Defines the parts of a section. All their text is plain: whoever lays it out escapes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from evenhand.analysis.phrases import ABSENT, kind_of

MOST_CHARS = 10_000
"""Of one text. A longer one loses its middle, since an answer often stands last."""
MOST_NAME_CHARS = 200
"""Of a name, which a report repeats many times."""


class Cell(str):
    """`main (aside)` as text. A page sets the two apart, gives them a tone, and links them."""

    main: str
    aside: str
    tone: str
    view: Mapping[str, str]
    """The samples that it counts, by the keys of the page's address."""

    def __new__(
        cls, main: str, aside: str = "", tone: str = "", view: Mapping[str, str] | None = None
    ) -> Self:
        cell = super().__new__(cls, f"{main} ({aside})" if aside else main)
        cell.main, cell.aside, cell.tone, cell.view = main, aside, tone, view or {}
        return cell


class Quoting(str):
    """Words of an application, a server or a judge, which may go on to quote a sample."""

    @property
    def kind(self) -> str:
        """Its first words, such as `HTTP 400`, for a format that holds no outputs."""
        return kind_of(self)


class Edited(str):
    """A text with its changes, as `kept [-taken out-]{+put in+}`. A page strikes and underlines."""

    pieces: Sequence[tuple[str, str]]
    """Each one's kind, which is `del`, `ins` or blank, and its text."""

    def __new__(cls, pieces: Sequence[tuple[str, str]]) -> Self:
        marks = {"": "{}", "del": "[-{}-]", "ins": "{{+{}+}}"}
        made = super().__new__(cls, "".join(marks[kind].format(text) for kind, text in pieces))
        made.pieces = pieces
        return made


class Heading(str):
    """Of a part of a section."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    terms: bool = False
    """Each item is `term: what it is`."""


Block = str | Table | Bullets


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Make a table, less the columns in which nothing was recorded."""
    cells = list(rows)
    kept = [
        i for i in range(len(header)) if not i or any(row[i] not in (ABSENT, "") for row in cells)
    ]
    return Table([header[i] for i in kept], [[row[i] for i in kept] for row in cells])


def counted(n: int, view: Mapping[str, str]) -> Cell:
    """Make a cell with a count that links to its samples."""
    return Cell(f"{n:,}", view=view if n else None)


def clipped(text: str | None) -> str:
    """Cut the middle out of a very long text, and make it safe to encode."""
    if not text:
        return ""
    if (over := len(text) - MOST_CHARS) > 0:
        half = MOST_CHARS // 2
        text = f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}"
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def short(name: str, most: int = MOST_NAME_CHARS) -> str:
    """Cut the middle out of a long name, since the names of one family differ at either end."""
    return clipped(name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}")
