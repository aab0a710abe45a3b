"""Makes wrong outputs from the references, and tells where one is still right.

Each kind of mutation is a function that gives one output, or None.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Options
from evenhand.judges.reading.numbers import amounts_in, numbers_in
from evenhand.judges.reading.text import UNSPACED, answers, as_text, is_structure, plain, qa_tokens
from evenhand.judges.reading.text_tables import cells, delimiter_of, is_separator, lines_of

Mutation = Callable[[Sample, Sequence[Sample], Random], str | None]

# Lines with longer cells are prose, such as a worked solution, which may be right without one.
_MOST_WORDS_IN_CELL = 4
_WORD = re.compile(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+")


def right_answer(sample: Sample) -> str | None:
    """Return a sample's first right answer, or None where it has none."""
    return next(iter(answers(sample.reference)), None)


def _other_answer(sample: Sample, pool: Sequence[Sample], random: Random) -> str | None:
    return right_answer(random.choice(pool))


def _prompt_echoed(sample: Sample, pool: Sequence[Sample], random: Random) -> str | None:
    return sample.prompt or (sample.messages[-1].content if sample.messages else None)


def _digit_changed(sample: Sample, pool: Sequence[Sample], random: Random) -> str | None:
    """Change the first digit of the last number, where a worked solution has its result."""
    text = right_answer(sample) or ""
    if not (found := list(re.finditer(r"\d(?:[.,]?\d)*", text))):
        return None
    at = found[-1].start()
    digit = random.choice([n for n in range(1, 10) if abs(n - int(text[at])) > 1])
    return f"{text[:at]}{digit}{text[at + 1 :]}"


@dataclass(frozen=True)
class _Table:
    """A row maps each column to its value; `write` makes text of rows as the reference has them."""

    rows: list[dict[Any, Any]]
    write: Callable[[list[dict[Any, Any]]], str]


def _json_table(reference: Any) -> _Table | None:
    if all(isinstance(row, dict) for row in reference):
        return _Table(list(reference), as_text)
    if all(isinstance(row, list) for row in reference):
        rows = [dict(enumerate(row)) for row in reference]
        return _Table(rows, lambda rows: as_text([list(row.values()) for row in rows]))
    return None


def _text_table(text: str) -> _Table | None:
    lines = lines_of(text)
    if len(lines) < 2:
        return None
    mark = delimiter_of(lines)
    head = 2 if is_separator(lines[1]) else 0
    split = [cells(line, mark) for line in lines]
    if not head and mark not in ("|", "\t"):
        wordy = any(len(cell.split()) > _MOST_WORDS_IN_CELL for row in split for cell in row)
        if wordy or any(line[0].isspace() or line[-1] in ".。" for line in lines):
            return None
    if len(set(map(len, split))) > 1:
        return None
    # The first line may be a header, without which the table could still be right.
    head = head or int(mark is not None and len(lines) > 2)
    glue = mark or "\n"
    rows = [dict(enumerate(line.split(glue))) for line in lines[head:]]
    return _Table(
        rows, lambda rows: "\n".join(lines[:head] + [glue.join(r.values()) for r in rows])
    )


def _on_rows(change: Callable[[list[dict[Any, Any]], Random], object]) -> Mutation:
    def mutate(sample: Sample, pool: Sequence[Sample], random: Random) -> str | None:
        reference = sample.reference
        if isinstance(reference, list) and is_structure(reference):
            if all(isinstance(row, dict) and "arguments" in row for row in reference):
                return None  # Tool calls, which may be right in another order.
            table = _json_table(reference)
        else:
            table = _text_table(reference) if isinstance(reference, str) else None
        if table is None or len(table.rows) < 2:
            return None
        rows = list(table.rows)
        change(rows, random)
        return table.write(rows)

    return mutate


def _drop(rows: list[dict[Any, Any]], random: Random) -> None:
    del rows[random.randrange(len(rows))]


def _repeat(rows: list[dict[Any, Any]], random: Random) -> None:
    at = random.randrange(len(rows))
    rows.insert(at, rows[at])


def _swap(rows: list[dict[Any, Any]], random: Random) -> None:
    a, b = random.sample(range(len(rows)), 2)
    rows[a], rows[b] = rows[b], rows[a]


def _exchange(rows: list[dict[Any, Any]], random: Random) -> None:
    """One cell gets another row's value, in a column whose values recur."""
    at = random.randrange(len(rows))
    choices = []
    for name, own in rows[at].items():
        values = [row[name] for row in rows if name in row]
        if len({as_text(value).strip() for value in values}) < len(values):
            choices += [(name, value) for value in values if value != own]
    if choices:
        name, value = random.choice(choices)
        rows[at] = rows[at] | {name: value}


MUTATIONS: dict[str, Mutation] = {
    "other_answer": _other_answer,
    "prompt_echoed": _prompt_echoed,
    "digit_changed": _digit_changed,
    "row_dropped": _on_rows(_drop),
    "row_repeated": _on_rows(_repeat),
    "rows_swapped": _on_rows(_swap),
    "value_exchanged": _on_rows(_exchange),
}


def still_right(mutant: str, sample: Sample, options: Options) -> bool:
    """Return whether an altered answer is still a right one.

    `options` are the judge's, for the aliases and tolerances that the config declares.
    """
    rights = answers(sample.reference)
    if options.keys() >= {"labels", "whole_set"}:
        # Imported late, since its reader is slow to compile.
        from evenhand.judges.builtin.label import labels_of

        labels, right_ones = labels_of(sample, options)
        rights += [name for label in right_ones for name in labels.names_of(label)]
    return any(_holds(mutant, right) or _near(mutant, right, options) for right in rights)


def _holds(text: str, right: str) -> bool:
    """Return whether a text holds the right answer. Punctuation and order count only in a table."""
    is_table = "\n" in right.strip()
    text, right = plain(text).casefold(), plain(right).casefold()
    given, words = _WORD.findall(text), _WORD.findall(right)
    if is_table or not words:
        return right in text
    if sorted(qa_tokens(text)) == sorted(qa_tokens(right)):
        return True
    return f" {' '.join(words)} " in f" {' '.join(given)} " or sorted(given) == sorted(words)


def _near(text: str, right: str, options: Options) -> bool:
    targets = amounts_in(right)
    targets = [each for each in targets if not each.weak] or targets
    if len(targets) != 1:
        return False
    absolute, relative = (
        value if isinstance(value := options.get(name), int | float) else 0
        for name in ("tolerance", "relative_tolerance")
    )
    return any(
        each.value.is_near(targets[0].value, absolute, relative) for each in numbers_in(text)
    )
