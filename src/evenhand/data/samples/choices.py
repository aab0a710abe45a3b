"""Reads multiple choice: a row's options under their letters, and its reference as a letter."""

import ast
import re
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

import msgspec

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError, suggest
from evenhand.core.text import excerpt
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.columns import MISSING, follow, parsed

LETTERS = ascii_uppercase
CHOICES = "choices"
"""The sample's column that holds each option's text by its letter."""

_QUOTED = re.compile("|".join(rf"{mark}(?:[^{mark}\\]|\\.)*{mark}" for mark in "'\""))

Options = dict[str, str]
Reading = Callable[[str, Options], str | None]


class Lettered:
    """What a template is given: `A. Paris` and so on, a line each, or one by one in a loop."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def __iter__(self) -> Iterator[str]:
        return (f"{letter}. {text}" for letter, text in self.items())

    def __len__(self) -> int:
        return len(self._options)

    def __getitem__(self, letter: str) -> str:
        return self._options[letter]

    def __str__(self) -> str:
        return "\n".join(self)

    def items(self) -> ItemsView[str, str]:
        """Return each option with its letter."""
        return self._options.items()


def option_columns(config: Samples) -> list[str]:
    """Return the columns that `samples.choices` names: one with a list, or one for each option."""
    return [config.choices] if isinstance(config.choices, str) else list(config.choices or ())


def options_in(row: TableRow, config: Samples, key: str) -> Options:
    """Return a row's options, by letter. Blanks after the last are dropped, as rows may differ."""
    names = option_columns(config)
    cells = [follow(row.values, name) for name in names]
    if cells[0] is MISSING:
        raise InputError(
            f'{key}.choices: {row.where} has no "{names[0]}". {suggest(names[0], row.values)}'
        )
    listed = _listed(cells[0]) if len(names) == 1 else cells
    texts = ["" if cell is MISSING else as_text(cell) for cell in listed]
    while texts and not texts[-1]:
        texts.pop()
    if not 2 <= len(texts) <= len(LETTERS) or not all(texts):
        raise InputError(
            f"{row.where}: {', '.join(names)} must give 2 to {len(LETTERS)} options with no blank "
            'among them. Write a list like ["Paris", "Lyon"], or name a column for each.'
        )
    return dict(zip(LETTERS, texts, strict=False))


def by_own_label(reference: Any, row: TableRow, config: Samples) -> Any:
    """Rewrite a reference as a letter where its row labels the options, as `choices.label` does.

    One row's labels may be A to D, and the next one's 1 to 4.
    """
    if not isinstance(config.choices, str) or config.reference_is not in (None, "letter"):
        return reference
    cell = parsed(follow(row.values, config.choices.removesuffix(".text")))
    labels = cell.get("label") if isinstance(cell, dict) and "text" in cell else None
    if not isinstance(labels, list):
        return reference
    letters = dict(zip(map(as_text, labels), LETTERS, strict=False))
    named = references_in(reference)
    if len(letters) < len(labels) or not named or not all(one in letters for one in named):
        return reference
    return [letters[one] for one in named] if isinstance(reference, list) else letters[named[0]]


def reader_of(rows: Iterable[tuple[Any, Options, str]], config: Samples, key: str) -> Reading:
    """Work out how a table's references name an option, given each with its options and place.

    A reading must fit every row. Where two do and disagree, only the user can say which is meant.
    """
    if config.reference_is:
        return _READINGS[config.reference_is]
    fitting, disagreements, numbered = dict(_READINGS), dict[tuple[str, str], str](), None
    for reference, options, where in rows:
        for one in references_in(reference):
            letters = {name: read(one, options) for name, read in fitting.items()}
            fitting = {name: read for name, read in fitting.items() if letters[name]}
            if one.isdecimal() and not _by_text(one, options):
                numbered = numbered or f"{where}, whose reference is {one},"
            for first, second in ((a, b) for a in fitting for b in fitting if a < b):
                if letters[first] != letters[second]:
                    said = f"{where}: the reference {excerpt(one)} is {letters[first]} as {first}"
                    disagreements.setdefault(
                        (first, second), f"{said}, and {letters[second]} as {second}"
                    )
    for pair, said in disagreements.items():
        if set(pair) <= fitting.keys():
            raise InputError(f"{said}. Say which is meant, as in {key}.reference_is={pair[0]}.")
    if not fitting and numbered:
        raise InputError(
            f"{numbered} seems to give an index, but no one way of counting fits every row. Set "
            f"{key}.reference_is to index_from_0 or index_from_1 to find the row that is wrong."
        )
    return next(
        iter(fitting.values()), lambda one, all_: _by_letter(one, all_) or _by_text(one, all_)
    )


def lettered_reference(reference: Any, options: Options, read: Reading, where: str) -> Any:
    """Rewrite a reference as the letter, or the letters, of the options that it names."""
    letters = []
    for one in references_in(reference):
        if (letter := read(one, options)) is None:
            raise InputError(
                f"{where}: the reference {excerpt(one)} names no one of its {len(options)} "
                "options. Give its letter, its index or its text."
            )
        letters.append(letter)
    return letters if isinstance(reference, list) else next(iter(letters), None)


def references_in(reference: Any) -> list[str]:
    """Return a reference as a list of texts, whether it holds one or several."""
    listed = reference if isinstance(reference, list) else [reference]
    return [as_text(one) for one in listed if one is not None]


def _listed(cell: Any) -> list[Any]:
    """Return the options in a cell, which may hold them as JSON or as Python or NumPy prints."""
    if isinstance(cell, str) and len(cell) < 1_000_000:
        try:
            cell = msgspec.json.decode(cell)
        except (ValueError, RecursionError):
            quoted = _QUOTED.findall(cell)
            with suppress(ValueError, SyntaxError):
                cell = [ast.literal_eval(one) for one in quoted] if cell.startswith("[") else cell
    if isinstance(cell, dict):
        cell = cell["text"] if "text" in cell else [cell[name] for name in sorted(cell)]
    return cell if isinstance(cell, list) else []


def _by_letter(reference: str, options: Options) -> str | None:
    letter = reference.strip("()[].: ").upper()
    return letter if letter in options else None


def _by_text(reference: str, options: Mapping[str, str]) -> str | None:
    for form in (str, lambda text: " ".join(text.casefold().split())):
        if found := [letter for letter, text in options.items() if form(text) == form(reference)]:
            return found[0]
    return None


def _by_index(first: int) -> Reading:
    def read(reference: str, options: Options) -> str | None:
        digits = reference.removesuffix(".0")
        place = int(digits) - first if digits.isdecimal() and len(digits) < 4 else -1
        return LETTERS[place] if 0 <= place < len(options) else None

    return read


_READINGS: dict[str, Reading] = {
    "letter": _by_letter,
    "text": _by_text,
    "index_from_0": _by_index(0),
    "index_from_1": _by_index(1),
}
