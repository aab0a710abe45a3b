"""Defines what every reader makes of one arm's results, whichever tool wrote them."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import msgspec

from evenhand.config.samples import Source
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256
from evenhand.core.records.judging import Direction
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.results.choosing import SharedRows
from evenhand.data.tables import TableRow, read_table
from evenhand.data.tables.numbers import Ambiguous, as_number, as_right_or_wrong
from evenhand.data.tables.text import UNREADABLE, encoding_of, open_bytes

T = TypeVar("T")

TRUNCATED = frozenset(
    {"length", "max_tokens", "model_length", "max_output_tokens", "model_context_window_exceeded"}
)
"""The finish reasons that mean the token limit, in lower case."""

NO_MATCH = "the filter found no answer"
"""A row's reason where the tool that scored it could not take an answer out of the output."""


_ADVICE = (
    "Write it like 0.75, 1 or true, choose another with --score, or judge the outputs with --judge."
)
_START_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What is to be read of one arm's results."""

    source: Source
    arm: str = ""
    score: str | None = None
    """One of the scores that a tool's log holds. A table's is in `source.columns`."""
    with_scores: bool = False
    with_extras: bool = False
    with_samples: bool = False
    """The samples have a file of their own."""
    aggregate: str | None = None
    """Where the user chose one."""
    task_column: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)
    """Only the rows of a table that have these values."""
    without: str | None = None
    """The column of replicates. It is left out of the rows, whatever else its name may mean."""
    sharing: tuple[str, ...] = ()
    """The arms that read this file in the same way, this one among them."""
    shelf: SharedRows | None = None
    """For a file that other arms read too."""
    ids: Mapping[str, str | None] = field(default_factory=dict)
    """For rows with no id: the sample that has each input, or None where several have it."""

    @property
    def path(self) -> Path:
        return Path(self.source.path or "")

    def chosen(self, rows: Iterator[TableRow]) -> Iterator[TableRow]:
        """Yield those of a table's rows that belong to this arm."""
        shelf = self.shelf or (SharedRows() if self.where else None)
        return shelf.rows(self.source, rows, self.where, self.without) if shelf else rows


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One arm's results. Each call of `rows` or `samples` reads them again from the start.

    A row's status is None unless the file records one.
    """

    source: str
    rows: Callable[[], Iterator[Row]]
    samples: Callable[[], Iterator[Sample]]
    """The samples as far as the results hold them, perhaps more than once each."""
    cells: Callable[[], Iterator[TableRow]] | None = None
    """For a plain table: each of its draws with all its columns, under our names."""
    holds_inputs: bool = False
    """Whether those are the inputs themselves, before any prompt was built around them."""
    lacks_ids: bool = False
    """The rows have no ids of their own, and are matched by their input."""
    model: str | None = None
    strategy: str = "single"
    scorer: str | None = None
    """The name of the recorded score that is read, where the tool gives it one."""
    scorer_options: str = ""
    other_scorers: tuple[str, ...] = ()
    better: Direction = "higher"
    is_converted: bool = False
    """The reader worked the scores out, so their direction is not the user's to say."""
    remarks: tuple[str, ...] = ()
    """What the reader chose where no option said."""


def start_of(path: Path) -> str:
    """Return the start of a file: enough for a reader to know whether it is its own."""
    if not path.is_file():
        return ""
    try:
        with open_bytes(path) as file:
            data = file.read(_START_BYTES)
    except UNREADABLE as error:
        raise InputError(f"{path} cannot be read: {error}. Check that it is whole.") from None
    return data.decode(encoding_of(data[:512]), "replace")


def raw_rows(wanted: Wanted) -> Iterator[TableRow]:
    """Yield a table's chosen rows, under the file's own column names."""
    source = wanted.source.model_copy(update={"columns": {}})
    return read_table(source, Path(), key="--arm", prepare=wanted.chosen)


def first_row(wanted: Wanted) -> dict[str, Any]:
    """Return a table's first row, or nothing where it has none or cannot be read.

    The reader of tables says later what is wrong with it.
    """
    try:
        return next(raw_rows(replace(wanted, where={}))).values
    except (InputError, StopIteration):
        return {}


def check_is_mean(
    wanted: Wanted, name: str, how: str, figures: Iterable[object], scores: Iterable[float | None]
) -> None:
    """Stop where a tool sums up by `how`, and none of its figures is the mean of the scores."""
    logged = [figure for figure in figures if isinstance(figure, int | float)]
    known = [score for score in scores if score is not None] if logged else []
    if wanted.aggregate or not known:
        return
    if not any(math.isclose(figure, fmean(known), rel_tol=1e-6) for figure in logged):
        raise InputError(
            f"{wanted.path} sums up {name} by {excerpt(how)}, which gives {logged[0]:.4g}, and the "
            f"mean of its samples' scores is {fmean(known):.4g}. Give --aggregate mean or "
            "--aggregate median to compare that instead, or choose another with --score."
        )


def as_score(
    value: object, where: str, mark: str | None = None, advice: str = _ADVICE
) -> float | None:
    """Read a cell as a score, or None where it is blank or NaN. `mark` is the decimal mark."""
    if value is None:
        return None
    if isinstance(value, str):
        word = value.strip().lower()
        if word in ("", "na", "n/a", "null", "none"):
            return None
        if (meant := as_right_or_wrong(word)) is not None:
            return meant
    try:
        number = as_number(value, mark)
    except Ambiguous:
        raise ambiguous(where, "the score", value) from None
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isinf(number):
        raise InputError(
            f"{where}: the score {excerpt(str(value))} is not one finite number. {advice}"
        )
    return None if math.isnan(number) else number


def ambiguous(where: str, what: str, value: object) -> InputError:
    """Make the error for a number whose comma may mark decimals or thousands."""
    return InputError(
        f"{where}: in {what} {excerpt(str(value))}, the comma may mark decimals or thousands, and "
        "no other number shows which. Write it with a decimal point and no grouping."
    )


def choose_scorer(recorded: Sequence[str], wanted: str | None, source: str) -> str | None:
    """Choose one of the scores that a log holds, by default the first.

    `wanted` may be a whole name, or either side of its comma.
    """
    if wanted is None:
        return next(iter(recorded), None)
    for name in recorded:
        if wanted == name or wanted in name.split(","):
            return name
    raise InputError(f'--score: {source} records no score "{wanted}". {suggest(wanted, recorded)}')


def request_hash(route: object, row: Row) -> str:
    """Hash a request, equal where the same prompt and parameters went to the same place."""
    return sha256(json.dumps([route, row.prompt_sha256, row.params], sort_keys=True).encode())


def parse(data: bytes, kind: type[T], where: str, what: str) -> T:
    """Parse JSON as a record. The standard library does it, since it takes the tools' NaN."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _unreadable(where, what, error) from None
    return convert(value, kind, where, what)


def convert(value: object, kind: type[T], where: str, what: str) -> T:
    """Convert plain data to a record, with an error that names the place in the file."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _unreadable(where, what, error) from None


def _unreadable(where: str, what: str, error: Exception) -> InputError:
    return InputError(
        f"{where} cannot be read as {what}: {error}. Give the file as the tool wrote it."
    )
