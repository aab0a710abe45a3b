"""Reads numbers in a table's text cells, as a spreadsheet in any language saves them."""

import re
from collections.abc import Iterable

_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3})")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BY_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


class Ambiguous(ValueError):
    """`1,234` in a table that nowhere shows which its decimal mark is."""


def decimal_mark(cells: Iterable[object]) -> str | None:
    """Return the decimal mark of the first cell that can be read in one way alone."""
    for cell in cells:
        if isinstance(cell, str) and len(marks := _marks(_plain(cell))) == 1:
            return marks[0]
    return None


def as_number(cell: object, mark: str | None = None) -> float:
    """Read a cell as a number.

    `mark` is the table's decimal mark, where that is known. Raises ValueError for no number.
    """
    if not isinstance(cell, str):
        return float(cell)  # type: ignore[arg-type]
    text = _plain(cell)
    if text.endswith("%"):
        return as_number(text[:-1], mark) / 100
    if "," not in text and mark != ",":
        return float(text)
    if _EITHER.fullmatch(text) and mark is None:
        raise Ambiguous
    marks = _marks(text)
    if (marks[0] if len(marks) == 1 else mark) == "," and marks:
        return float(text.replace(".", "").replace(",", "."))
    return float(text.replace(",", "") if marks else text)


def _plain(cell: str) -> str:
    return _SPACES.sub("", cell.strip().replace("−", "-"))


def _marks(text: str) -> list[str]:
    return [mark for mark, pattern in _BY_MARK.items() if pattern.fullmatch(text)]


def as_right_or_wrong(text: str) -> float | None:
    """Return 1 or 0 for a word or mark that means right or wrong, and None for any other text."""
    return _RIGHT_OR_WRONG.get(text.strip().casefold().rstrip(".!\ufe0f"))


# "c" and "i" are Inspect's letters for correct and incorrect.
_RIGHT_OR_WRONG = {
    **dict.fromkeys(["yes", "y", "true", "right", "correct", "c", "pass", "passed", "✓", "✔"], 1.0),
    **dict.fromkeys(
        ["no", "n", "false", "wrong", "incorrect", "i", "fail", "failed", "✗", "✘"], 0.0
    ),
}
