"""Reads the scores that came with the results, and works out their scale."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, islice

import pandas as pd

from evenhand.core.errors import InputError
from evenhand.core.records.judging import Direction, JudgeInfo, Scale
from evenhand.core.records.results import Result
from evenhand.core.text import excerpt
from evenhand.data.results.recording import Recording, Wanted
from evenhand.engine.compare.options import Options, SecondaryOption
from evenhand.engine.compare.suite import Suite
from evenhand.models.backends.logs import read_results

ROWS_SEARCHED = 1000
_OPERANDS = "the scores that came with the results"
_AMOUNT = re.compile(
    r"latenc|durat|elapsed|second|runtime|dollar|price|[$€£¥秒元]"
    r"|(?<![a-z])(?:time|secs?|ms|ttft|costs?|spend|usd|eur)(?![a-z])|[_(]s\)?$",
    re.IGNORECASE,
)
_SHARE = re.compile(r"(?<![a-z])(?:[wc]er|errors?|rate|share)(?![a-z])", re.IGNORECASE)


def have_scores(recordings: Mapping[str, Recording], options: Options) -> bool:
    """Return whether the results hold scores. An arm whose every call failed has no say."""
    scored: list[str] = []
    unscored: list[str] = []
    for recording in recordings.values():
        answered = (
            row
            for row in recording.rows()
            if (row.status or "ok").lower() == "ok" and (row.output or row.score is not None)
        )
        some = islice(answered, ROWS_SEARCHED)
        if first := next(some, None):
            has_one = any(row.score is not None for row in chain([first], some))
            (scored if has_one else unscored).append(recording.source)
    if unscored and (scored or options.range or options.better):
        raise InputError(
            f"{unscored[0]} holds no scores{f', though {scored[0]} does' if scored else ''}. "
            "Name their column with --score, or judge every arm's outputs with --judge."
        )
    return not unscored


def given_scores(
    first: Recording, tables: Mapping[str, pd.DataFrame], options: Options, suite: Suite
) -> JudgeInfo:
    """Describe the scores that came with the results, and their scale.

    With no --range, it is 0 to 1 where the scores look like shares, and otherwise open.
    """
    name, better = first.scorer or options.score or "score", _direction(first, options.better)
    scores = pd.concat([table["score"] for table in tables.values()], ignore_index=True).dropna()
    shares = _look_like_shares(scores, name, better)
    if suite.tasks and not options.range and better == "higher":
        ids = pd.concat([table["sample_id"] for table in tables.values()], ignore_index=True)
        _check_alike(shares.groupby(ids.map(suite.tasks)).all())
    return _info(name, options.range, shares, better)


class GivenColumn:
    """`--secondary NAME={score: COLUMN}`: the results, read once more for that score."""

    def __init__(
        self, name: str, option: SecondaryOption, wanted: Mapping[str, Wanted], suite: Suite
    ) -> None:
        self._option = option
        self._scores: dict[str, dict[tuple[str, int], float | None]] = {}
        try:
            recordings = {arm: read_results(self._for(one)) for arm, one in wanted.items()}
            for arm, recording in recordings.items():
                self._scores[arm] = {
                    (suite.id_of(row.sample_id, recording.source), row.repeat): row.score
                    for row in recording.rows()
                }
        except InputError as error:
            message = str(error).removeprefix("--columns: ").removeprefix("--score: ")
            raise InputError(f"--secondary {name}: {message}") from None
        first = next(iter(recordings.values()))
        scores = pd.Series(
            [score for own in self._scores.values() for score in own.values()], dtype=float
        ).dropna()
        low, high = option.range or (None, None)
        if (low is not None and scores.min() < low) or (high is not None and scores.max() > high):
            raise InputError(
                f"--secondary {name}: the scores run from {scores.min():g} to {scores.max():g}, "
                "outside its range. Correct the scores or the range."
            )
        column, better = first.scorer or option.score or "", _direction(first, option.better)
        self.info = _info(column, option.range, _look_like_shares(scores, column, better), better)

    def score_of(self, arm: str, result: Result) -> float | None:
        """Look up a result's score. A tool may give all the draws of a sample one."""
        own = self._scores[arm]
        return own.get((result.sample_id, result.repeat), own.get((result.sample_id, 0)))

    def _for(self, wanted: Wanted) -> Wanted:
        name, columns = self._option.score or "", wanted.source.columns
        source = wanted.source.model_copy(
            update={"columns": columns | {"score": columns.get(name, name)}}
        )
        return replace(wanted, source=source, score=name, with_scores=True, with_extras=False)


def _direction(recording: Recording, said: Direction | None) -> Direction:
    return recording.better if recording.is_converted else said or recording.better


def _info(
    name: str,
    ends: tuple[float | None, float | None] | None,
    shares: "pd.Series[bool]",
    better: Direction,
) -> JudgeInfo:
    low, high = ends or ((0.0, 1.0) if shares.all() else (None, None))
    return JudgeInfo(name=name, scale=Scale(low, high, better), operands=_OPERANDS)


def _look_like_shares(
    scores: "pd.Series[float]", name: str, better: Direction
) -> "pd.Series[bool]":
    # Where less is better, a fraction is more often a time, a price or a loss than a share.
    amount = _AMOUNT.search(name) or (better == "lower" and not _SHARE.search(name))
    return scores.isin((0, 1)) if amount else scores.between(0, 1)


def _check_alike(by_task: "pd.Series[bool]") -> None:
    if by_task.any() and not by_task.all():
        raise InputError(
            f"The scores of task {excerpt(str(by_task.idxmax()))} look like shares, from 0 to 1, "
            f"and those of {excerpt(str(by_task.idxmin()))} do not, so their mean would say "
            "little. Put them on one scale or, if they are on one, give it with --range."
        )
