"""What every reader makes of one arm's results, whichever tool wrote them."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from evenhand.errors import InputError, suggest
from evenhand.records.files import sha256
from evenhand.records.judging import Direction
from evenhand.records.rows import Row
from evenhand.records.samples import Sample
from evenhand.tables.numbers import Ambiguous, as_number
from evenhand.terminal import excerpt

T = TypeVar("T")

TRUNCATED = frozenset({"length", "max_tokens", "model_length", "max_output_tokens"})
"""The finish reasons that mean the token limit, in lower case."""

NO_MATCH = "the filter found no answer"
"""A row's reason where the tool that scored it could not take an answer out of the output."""

_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "correct", "c"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "incorrect", "wrong", "i"), 0.0),
}


@dataclass(frozen=True, kw_only=True)
class Recording:
    """Each call of `rows` or `samples` starts again. A row's status is None unless recorded."""

    source: str
    rows: Callable[[], Iterator[Row]]
    samples: Callable[[], Iterator[Sample]]
    """The samples as far as the results hold them, perhaps more than once each."""
    holds_inputs: bool = False
    """Whether those are the inputs themselves, before any prompt was built around them."""
    model: str | None = None
    strategy: str = "single"
    scorer: str | None = None
    """The name of the recorded score that is read, where the tool gives it one."""
    scorer_options: str = ""
    other_scorers: tuple[str, ...] = ()
    better: Direction = "higher"


def as_score(value: object, where: str, mark: str | None = None) -> float | None:
    """None where the value is blank or NaN. `mark` is the table's decimal mark."""
    if value is None:
        return None
    if isinstance(value, str):
        word = value.strip().lower()
        if word in ("", "na", "n/a", "null", "none"):
            return None
        value = _WORDS.get(word, value)
    try:
        number = as_number(value, mark)
    except Ambiguous:
        raise ambiguous(where, "the score", value) from None
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isinf(number):
        raise InputError(
            f"{where}: the score {excerpt(str(value))} is not one finite number. Write it like "
            "0.75, 1 or true, choose another with --score, or judge the outputs with --judge."
        )
    return None if math.isnan(number) else number


def ambiguous(where: str, what: str, value: object) -> InputError:
    return InputError(
        f"{where}: in {what} {excerpt(str(value))}, the comma may mark decimals or thousands, and "
        "no other number shows which. Write it with a decimal point and no grouping."
    )


def choose_scorer(recorded: Sequence[str], wanted: str | None, source: str) -> str | None:
    """The first by default. `wanted` may be a whole name, or either side of its comma."""
    if wanted is None:
        return next(iter(recorded), None)
    for name in recorded:
        if wanted == name or wanted in name.split(","):
            return name
    raise InputError(f'--score: {source} records no score "{wanted}". {suggest(wanted, recorded)}')


def request_hash(route: object, row: Row) -> str:
    """Equal where the same prompt and parameters went to the same place."""
    return sha256(json.dumps([route, row.prompt_sha256, row.params], sort_keys=True).encode())


def parse(data: bytes, kind: type[T], where: str, what: str) -> T:
    """With the standard library's parser, since both tools write NaN, which is not JSON."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _unreadable(where, what, error) from None
    return convert(value, kind, where, what)


def convert(value: object, kind: type[T], where: str, what: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _unreadable(where, what, error) from None


def _unreadable(where: str, what: str, error: Exception) -> InputError:
    return InputError(
        f"{where} cannot be read as {what}: {error}. Give the file as the tool wrote it."
    )
