"""Reads `--labels`: people's scores or votes for a random draw of samples, from a table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from msgspec.structs import replace

from evenhand.analysis.soundness import check_protocol
from evenhand.core.errors import InputError, suggest
from evenhand.core.records.judging import Scale
from evenhand.core.records.labels import Labels, Scores, has_pairwise_judge
from evenhand.core.records.protocol import Protocol
from evenhand.core.text import excerpt
from evenhand.data.results.recording import as_score
from evenhand.data.tables import TableRow, as_text, read_table
from evenhand.data.tables.base import loosely
from evenhand.data.tables.numbers import as_number, decimal_mark
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.sources import labels_source
from evenhand.engine.ledger.label_lines import rater_spelled

_COLUMNS = ("sample_id", "arm", "score", "vote", "rater", "repeat")
_VOTES = {
    **dict.fromkeys(("win", "wins", "won", "better"), 1.0),
    **dict.fromkeys(("tie", "draw", "equal", "same", "=", "½", "1/2"), 0.5),
    **dict.fromkeys(("loss", "lose", "loses", "lost", "worse"), 0.0),
}


class _Cell(NamedTuple):
    """One rater's score for one output, or vote on it, as the table has it."""

    row: TableRow
    arm: str
    sample_id: str
    value: Any
    is_vote: bool


class LabelsFile:
    """The table of `--labels`, which is read before any judge is paid.

    A blank score or vote is an output that was skipped.
    """

    def __init__(
        self,
        path: Path,
        arms: Collection[str],
        ids: Collection[str],
        options: Options,
        id_of: Callable[[str, str], str] = lambda given, where: given,
    ) -> None:
        """The first arm is the baseline. `id_of` gives the full id for one that lacks its task."""
        self._path, self._arms, self._ids, self._id_of = path, tuple(arms), ids, id_of
        wanted = labels_source(path, options)
        rows = read_table(
            wanted.source,
            Path(),
            (*_COLUMNS, *arms),
            key="--labels",
            prepare=wanted.chosen,
            task_column=options.tasks,
        )
        spelled = {loosely(arm): arm for arm in arms}
        self._cells: list[_Cell] = []
        self._others: dict[str, list[TableRow]] = {}
        for row in rows:
            for name, value, is_vote in _entries(row, self._arms):
                if (arm := name if name in arms else spelled.get(loosely(name))) is None:
                    self._others.setdefault(name, []).append(row)
                else:
                    self._cells.append(_Cell(row, arm, self._sample_id(row), value, is_vote))
        self._mark = decimal_mark(cell.value for cell in self._cells)
        self._has_raters = any(as_text(self._beside(one.row, "rater")) for one in self._cells)
        left_out = f"The labels of {', '.join(self._others)} are left out, as no arm has that name."
        self.remarks = (left_out,) if self._others else ()

    def check(self, protocol: Protocol) -> None:
        """Refuse what can be seen to be wrong before the judge's scale is known."""
        self._read(protocol, Scale(None, None))

    def under(self, protocol: Protocol) -> Labels:
        """Return the labels, once they are shown to fit the study and its judge's scale."""
        return self._read(protocol, protocol.judge.scale if protocol.judge else Scale(None, None))

    def _read(self, protocol: Protocol, scale: Scale) -> Labels:
        # A pairwise judge's score is a vote, and its baseline's is always a tie.
        all_votes = has_pairwise_judge(protocol)
        scores = [one for one in self._cells if not (one.is_vote or all_votes)]
        votes = [
            one._replace(is_vote=True)
            for one in self._cells
            if (one.is_vote or all_votes) and not self._is_baselines(one)
        ]
        voted = all_votes or any(as_text(one.value) for one in votes)
        labels = Labels(scores={}, drawn=())
        if not voted or any(as_text(one.value) for one in scores):
            labels = self._gathered(scores, self._arms, scale)
        if voted:
            labels = replace(labels, votes=self._gathered(votes, self._arms[1:], Scale()))
        check_protocol(protocol, labels.corrects(protocol))
        return labels

    def _gathered(self, cells: Sequence[_Cell], arms: Sequence[str], scale: Scale) -> Labels:
        given: dict[tuple[str, str], dict[str, tuple[float, TableRow]]] = {}
        for cell in cells:
            score = self._vote(cell) if cell.is_vote else self._score(cell, scale)
            if score is None:
                continue
            own = given.setdefault((cell.arm, cell.sample_id), {})
            first, earlier = own.setdefault(self._rater(cell.row), (score, cell.row))
            if first != score:
                raise InputError(
                    f"{cell.row.where} gives {cell.arm} {score:g} on sample "
                    f"{excerpt(cell.sample_id)}, and {earlier.place} gives it {first:g}. Keep one "
                    "row, with the score agreed on, or tell two people apart in a column `rater`."
                )
        scores: Scores = {arm: {} for arm in arms}
        raters: dict[str, Scores] = {}
        for (arm, sample_id), own in given.items():
            scores[arm][sample_id] = mean(score for score, _ in own.values())
            for rater, (score, _) in own.items():
                raters.setdefault(rater, {}).setdefault(arm, {})[sample_id] = score
        self._check_arms(cells, scores)
        return Labels(
            scores=scores,
            drawn=tuple(dict.fromkeys(cell.sample_id for cell in cells)),
            vouched=True,
            raters=dict(sorted(raters.items())),
            repeats=self._repeats(cells),
        )

    def _check_arms(self, cells: Sequence[_Cell], scores: Scores) -> None:
        for arm in (arm for arm, own in scores.items() if not own):
            others = ", ".join(list(self._others)[:10])
            advice = f" Its other arms are {others}." if others else ""
            if arm == self._arms[0]:
                advice += " Votes against the baseline go in a column `vote`."
            raise InputError(
                f'--labels: {self._path} has no score for "{arm}". Label every arm\'s output of '
                f"each sample that was drawn.{advice}"
            )
        present = {(cell.arm, cell.sample_id) for cell in cells}
        n_drawn = len({cell.sample_id for cell in cells})
        for name, (row, *more) in self._others.items():
            # Another arm has many rows. A slip of the pen stands where an arm's row is absent.
            if len(more) + 1 < n_drawn / 2:
                sample_id = self._sample_id(row)
                if absent := [arm for arm in scores if (arm, sample_id) not in present]:
                    advice = suggest(name, absent)
                    raise InputError(f"{row.where}: there is no arm {excerpt(name)}. {advice}")

    def _repeats(self, cells: Sequence[_Cell]) -> dict[str, dict[str, int]]:
        repeats: dict[str, dict[str, int]] = {}
        for row, arm, sample_id, *_ in cells:
            if not (written := as_text(self._beside(row, "repeat"))):
                continue
            if not (written.isdecimal() and len(written) < 10):
                raise InputError(
                    f"{row.where}: the repeat {excerpt(written)} is no whole number. Write it as "
                    "the results do."
                )
            first = repeats.setdefault(arm, {}).setdefault(sample_id, int(written))
            if first != int(written):
                raise InputError(
                    f"{row.where} is of repeat {written} of {arm} on sample {excerpt(sample_id)}, "
                    f"and an earlier row of repeat {first}. Keep one repeat, drawn at random."
                )
        return repeats

    def _score(self, cell: _Cell, scale: Scale) -> float | None:
        advice = "Write it like 1, 0, yes, no or 0.5, or leave it blank."
        if (score := as_score(cell.value, cell.row.where, self._mark, advice)) is None:
            return None
        below = scale.low is not None and score < scale.low
        if below or (scale.high is not None and score > scale.high):
            raise InputError(
                f"{cell.row.where}: the score {score:g} is outside the judge's range, "
                f"{scale.low} to {scale.high}. Give labels on the judge's own scale."
            )
        return score

    def _vote(self, cell: _Cell) -> float | None:
        written, baseline = as_text(cell.value), self._arms[0]
        if not written:
            return None
        with suppress(TypeError, ValueError, OverflowError):
            if (vote := as_number(cell.value, self._mark)) in (0, 0.5, 1):
                return vote
        words = _VOTES | {cell.arm.casefold(): 1.0, baseline.casefold(): 0.0}
        if written.casefold() in words:
            return words[written.casefold()]
        raise InputError(
            f"{cell.row.where}: the vote {excerpt(written)} cannot be read. Write 1 or {cell.arm} "
            f"where that is better, 0 or {baseline} where that is, 0.5 or tie, or leave it blank."
        )

    def _is_baselines(self, cell: _Cell) -> bool:
        """Return whether a vote stands in the baseline's own row, where it can only be a tie."""
        if cell.arm != self._arms[0]:
            return False
        if self._vote(cell) in (None, 0.5):
            return True
        raise InputError(
            f"{cell.row.where}: {cell.arm} is the baseline, which a vote is against. Put the vote "
            "in the other arm's row."
        )

    def _rater(self, row: TableRow) -> str:
        name = rater_spelled(as_text(self._beside(row, "rater")))
        if self._has_raters and not name:
            raise InputError(f"{row.where}: the rater is blank. Fill it in on every row.")
        return name

    def _beside(self, row: TableRow, column: str) -> Any:
        """Return a row's rater or repeat, unless that column has the scores of an arm so named."""
        return None if column in self._arms and "arm" not in row.values else row.values.get(column)

    def _sample_id(self, row: TableRow) -> str:
        if not (given := as_text(row.values.get("sample_id"))):
            raise _no_column(row, "sample_id")
        if (sample_id := self._id_of(given, row.where)) not in self._ids:
            raise InputError(
                f"{row.where}: there is no sample {excerpt(given)}. Write the ids as the results "
                f"do, such as {excerpt(next(iter(self._ids)))}, or remove the row."
            )
        return sample_id


def _entries(row: TableRow, arms: Sequence[str]) -> Iterator[tuple[str, Any, bool]]:
    """Yield a row's entries: an arm's name, its score or vote, and whether that is a vote.

    A sheet may have a column for each arm's score. With two arms, a vote needs no arm.
    """
    values = row.values
    if "arm" in values:
        if not (arm := as_text(values["arm"])):
            raise InputError(f"{row.where}: the arm is blank. Fill it in on every row.")
        if not (kinds := [kind for kind in ("score", "vote") if kind in values]):
            raise _no_column(row, "score")
        # A row may be there for one of the two alone.
        filled = [kind for kind in kinds if as_text(values[kind])]
        yield from ((arm, values[kind], kind == "vote") for kind in filled or kinds)
        return
    has_scores = any(arm in values for arm in arms)
    has_vote = "vote" in values and "vote" not in arms
    if not (has_scores or has_vote) or (has_vote and len(arms) != 2):
        raise _no_column(row, "arm")
    if has_scores:
        yield from ((arm, values.get(arm), False) for arm in arms)
    if has_vote:
        yield arms[1], values["vote"], True


def _no_column(row: TableRow, name: str) -> InputError:
    return InputError(
        f"{row.where} has no {name}. Fill it in, or name its column: --columns labels:{name}=NAME. "
        f"{suggest('', row.values)}"
    )
