"""Reads `--labels`: people's scores for a random draw of samples, from a table."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError, suggest
from evenhand.core.records.judging import Scale
from evenhand.core.records.labels import Labels
from evenhand.core.text import excerpt
from evenhand.data.results.recording import as_score
from evenhand.data.tables import TableRow, as_text, read_table
from evenhand.data.tables.base import loosely
from evenhand.data.tables.numbers import decimal_mark
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.sources import labels_source

_COLUMNS = ("sample_id", "arm", "score")


class LabelsFile:
    """Read before any judge is paid. A blank score is an output that was skipped."""

    def __init__(
        self,
        path: Path,
        arms: Collection[str],
        ids: Collection[str],
        options: Options,
        id_of: Callable[[str, str], str] = lambda given, where: given,
    ) -> None:
        """`id_of` gives the full id for one as a row has it, which may lack its task."""
        self._ids, self._id_of = ids, id_of
        wanted = labels_source(path, options)
        rows = list(
            read_table(
                wanted.source,
                Path(),
                (*_COLUMNS, *arms),
                key="--labels",
                prepare=wanted.chosen,
                task_column=options.tasks,
            )
        )
        entries = [(row, *entry) for row in rows for entry in _entries(row, arms)]
        mark = decimal_mark(cell for _, _, cell in entries)
        spelled = {loosely(arm): arm for arm in arms}
        self._scores: dict[tuple[str, str], tuple[float, TableRow]] = {}
        self._drawn: dict[str, None] = {}
        others: dict[str, list[TableRow]] = {}
        given: set[tuple[str, str]] = set()
        for row, name, cell in entries:
            if (arm := name if name in arms else spelled.get(loosely(name))) is None:
                others.setdefault(name, []).append(row)
                continue
            self._drawn[sample_id := self._sample_id(row)] = None
            given.add((arm, sample_id))
            if (score := _score(cell, row, mark)) is not None:
                self._add(arm, sample_id, score, row)
        self._arms = tuple(arms)
        labelled = {arm for arm, _ in self._scores}
        for arm in (arm for arm in arms if arm not in labelled):
            advice = f" Its other arms are {', '.join(list(others)[:10])}." if others else ""
            raise InputError(
                f'--labels: {path} has no score for "{arm}". Label every arm\'s output of each '
                f"sample that was drawn.{advice}"
            )
        for name, (row, *more) in others.items():
            # Another arm has many rows. A slip of the pen stands where an arm's row is absent.
            if len(more) + 1 < len(self._drawn) / 2:
                sample_id = self._sample_id(row)
                if absent := [arm for arm in arms if (arm, sample_id) not in given]:
                    advice = suggest(name, absent)
                    raise InputError(f"{row.where}: there is no arm {excerpt(name)}. {advice}")
        left_out = f"The labels of {', '.join(others)} are left out, as no arm has that name."
        self.remarks = (left_out,) if others else ()

    def on(self, scale: Scale) -> Labels:
        """Return the labels, once they are shown to lie on the judge's scale."""
        scores: dict[str, dict[str, float]] = {arm: {} for arm in self._arms}
        for (arm, sample_id), (score, row) in self._scores.items():
            below = scale.low is not None and score < scale.low
            if below or (scale.high is not None and score > scale.high):
                raise InputError(
                    f"{row.where}: the score {score:g} is outside the judge's range, "
                    f"{scale.low} to {scale.high}. Give labels on the judge's own scale."
                )
            scores[arm][sample_id] = score
        return Labels(scores=scores, drawn=tuple(self._drawn), vouched=True)

    def _sample_id(self, row: TableRow) -> str:
        if not (given := as_text(row.values.get("sample_id"))):
            raise _no_column(row, "sample_id")
        if (sample_id := self._id_of(given, row.where)) not in self._ids:
            raise InputError(
                f"{row.where}: there is no sample {excerpt(given)}. Write the ids as the results "
                f"do, such as {excerpt(next(iter(self._ids)))}, or remove the row."
            )
        return sample_id

    def _add(self, arm: str, sample_id: str, score: float, row: TableRow) -> None:
        first, earlier = self._scores.setdefault((arm, sample_id), (score, row))
        if first != score:
            raise InputError(
                f"{row.where} gives {arm} {score:g} on sample {excerpt(sample_id)}, and "
                f"{earlier.place} gives it {first:g}. Keep one row, with the score agreed on."
            )


def _entries(row: TableRow, arms: Collection[str]) -> Iterator[tuple[str, Any]]:
    """An arm's name and its score. A sheet may have a column for each arm instead."""
    values = row.values
    if "arm" not in values and any(arm in values for arm in arms):
        yield from ((arm, values.get(arm)) for arm in arms)
    elif "arm" in values and "score" in values:
        if not (arm := as_text(values["arm"])):
            raise InputError(f"{row.where}: the arm is blank. Fill it in on every row.")
        yield arm, values["score"]
    else:
        raise _no_column(row, "score" if "arm" in values else "arm")


def _no_column(row: TableRow, name: str) -> InputError:
    return InputError(
        f"{row.where} has no {name}. Fill it in, or name its column: --columns labels:{name}=NAME. "
        f"{suggest('', row.values)}"
    )


def _score(cell: Any, row: TableRow, mark: str | None) -> float | None:
    advice = "Write it like 1, 0, yes, no or 0.5, or leave it blank."
    return as_score(cell, row.where, mark, advice)
