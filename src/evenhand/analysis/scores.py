"""One score for each sample in each arm, and the estimates and differences that follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.analysis.align import Aligned, AlignedArm, Mask
from evenhand.analysis.inference import (
    Groups,
    Inference,
    Values,
    clipped,
    floored,
    mean_difference,
    mean_interval,
    stretched,
    within,
)
from evenhand.analysis.intervals import ALPHA
from evenhand.analysis.medians import median_difference, median_interval, median_ties
from evenhand.analysis.phrases import count, short
from evenhand.analysis.rules import USUAL, Rules
from evenhand.analysis.strata import Strata
from evenhand.errors import InputError
from evenhand.records.judging import Scale
from evenhand.records.protocol import OVER_REPEATS
from evenhand.records.report import Estimate, Interval

TIE = 0.5


@dataclass(frozen=True)
class Scores:
    """Repeats are averaged within a sample. The first arm is the baseline."""

    values: dict[str, Values]
    scale: Scale
    right_wrong: bool = False
    """Every row scored 0 or 1."""
    against_baseline: bool = False
    """A score is a win (1), tie or loss (0) against the baseline, which always ties."""
    median: bool = False
    groups: Groups = None
    unranked: tuple[str, ...] = ()
    """Arms that are there for scale, and would win by doing nothing."""
    tasks: Groups = None
    """Numbers each sample's task from 0. A score is then the mean of the tasks' means."""
    rules: Rules = USUAL
    ends: Interval | None = None
    """The range for a margin, where it is not the scale's own: see `margin_range`."""
    at_ends: bool = False
    """Every row scored one of the `ends`, as right and wrong do on a scale from 0 to 100."""
    positions: NDArray[np.intp] | None = None
    """Each sample's place in the manifest. None where the scores cover all of it."""

    @property
    def baseline(self) -> str:
        return next(iter(self.values))

    @property
    def n(self) -> int:
        return len(self.values[self.baseline])

    @property
    def sign(self) -> int:
        """Turns a difference into a gain."""
        return 1 if self.scale.better == "higher" else -1

    @property
    def ranked(self) -> list[str]:
        return [arm for arm in self.values if arm not in self.unranked]

    @property
    def challengers(self) -> list[str]:
        """The arms that are compared with the baseline."""
        others = list(self.values)[1:]
        return [arm for arm in others if arm not in self.unranked] or others

    @property
    def closed(self) -> bool:
        return self.scale.low is not None and self.scale.high is not None

    @cached_property
    def price_of_looks(self) -> float:
        """What a p-value is multiplied by, beyond the number of comparisons."""
        shares = max(len(self.challengers), 1) * (1 - self.rules.level)
        return ALPHA / shares if self.rules.sequential else 1.0

    @cached_property
    def strata(self) -> Strata | None:
        several = self.tasks is not None and self.tasks.any()
        return Strata(self.tasks, self.groups) if self.tasks is not None and several else None

    @cached_property
    def tied(self) -> list[str]:
        """The arms whose median can show no equivalence."""
        checked = self.median and self.rules.method > 1
        return [arm for arm, values in self.values.items() if checked and median_ties(values)]

    def where(self, samples: Mask | NDArray[np.intp]) -> "Scores":
        values = {arm: scores[samples] for arm, scores in self.values.items()}
        groups, tasks = (
            None if codes is None else pd.factorize(codes[samples])[0]
            for codes in (self.groups, self.tasks)
        )
        positions = self.in_manifest(np.arange(self.n))[samples]
        return replace(self, values=values, groups=groups, tasks=tasks, positions=positions)

    def in_manifest(self, samples: NDArray[np.intp]) -> NDArray[np.intp]:
        """Give the places in the manifest of these of the scores' samples."""
        return samples if self.positions is None else self.positions[samples]

    def for_choice(self) -> "Scores":
        """The same scores, with an interval for a margin that allows for the number of arms."""
        return replace(self, rules=replace(self.rules, level_90=self.rules.level_for_choice))

    def score(self, arm: str) -> float:
        values = self.values[arm]
        if self.strata:
            return float(self.strata.means(values).mean())
        return float(np.median(values) if self.median else values.mean())

    def difference(self, arm: str, other: str) -> float:
        return self.score(arm) - self.score(other)

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        values, low, high = self.values[arm], self.scale.low, self.scale.high
        if self.against_baseline:
            ends = None if arm == self.baseline else self.infer(arm, self.baseline).interval
            interval = ends and (TIE + ends[0], TIE + ends[1])
        elif self.strata:
            found = self.strata.infer(values, self.span(arm), self.right_wrong, False, self.rules)
            interval = clipped(found.interval, low, high)
        elif self.median:
            interval = median_interval(values, self.groups)
        else:
            interval = mean_interval(values, self.groups, self.right_wrong, low, high, self.rules)
        return Estimate(n=self.n, score=self.score(arm), interval=interval)

    def infer(self, arm: str, other: str) -> Inference:
        """About `arm` minus `other`."""
        found = self._infer(arm, other)
        if self.ends is None or self.median:
            return found
        low, high = self.ends
        if self.at_ends:
            shares = {name: (self.values[name] - low) / (high - low) for name in (arm, other)}
            alike = replace(self, values=shares, scale=Scale(), right_wrong=True)
            bounded = stretched(alike._infer(arm, other), high - low)
        else:
            bounded = replace(self, scale=Scale(low, high))._infer(arm, other)
        return replace(found, interval_90=bounded.interval_90) if found.interval else bounded

    def _infer(self, arm: str, other: str) -> Inference:
        differences = minus(self.values[arm], self.values[other])
        if self.median:
            found = median_difference(self.values[arm], self.values[other], self.groups, self.rules)
            if arm in self.tied or other in self.tied:
                found = replace(found, interval_90=None)
            return floored(found, differences, self.groups) if self.rules.method > 1 else found
        win = 1.0 if self.right_wrong or self.against_baseline else None
        if self.against_baseline and self.baseline in (arm, other):
            win = TIE
        span = win or self.span(arm)
        if not self.strata:
            return mean_difference(
                differences, self.groups, win, span, closed=self.closed, rules=self.rules
            )
        found = self.strata.infer(differences, span, bool(win), self.closed, self.rules)
        found = floored(found, differences, self.groups)
        return within(found, span) if win or self.closed else found

    def gains(self, arm: str) -> Values:
        """For each sample, how much better than the baseline the arm did."""
        return self.sign * minus(self.values[arm], self.values[self.baseline])

    def as_wins(self) -> "Scores":
        wins = {arm: TIE + TIE * np.sign(self.gains(arm)) for arm in self.values}
        return replace(
            self, values=wins, scale=Scale(), right_wrong=False, against_baseline=True, ends=None
        )

    def span(self, arm: str | None = None) -> float:
        """The most by which two scores could differ: on an open range, as far as the arm's do."""
        if self.scale.low is not None and self.scale.high is not None:
            return self.scale.high - self.scale.low
        return float(np.ptp(self.values[arm or self.baseline])) if self.n else 0.0


def both_sets(study: Aligned, scale: Scale) -> tuple[Scores, Scores]:
    """The intersection and the full set, before `as_aggregated` turns scores into wins."""
    scores = judged(study, scale)
    if study.protocol.metric.aggregate in OVER_REPEATS:
        full = replace(scores, values={arm.name: passes(study, arm) for arm in study.arms})
        return full.where(study.common), full
    return scores.where(study.common), with_failures(study, scores, worst_score(study, scale))


def as_aggregated(study: Aligned, scores: Scores) -> Scores:
    """Turn scores into wins over the baseline, where the protocol asks for a win rate."""
    asked = study.protocol.metric.aggregate == "win_rate" and len(study.arms) > 1
    return scores.as_wins() if asked and not scores.against_baseline else scores


def of_study(study: Aligned, values: dict[str, Values], scale: Scale, **kind: Any) -> Scores:
    """Any measure, over all of a study's samples."""
    return Scores(
        values,
        scale,
        groups=study.groups,
        unranked=study.protocol.resize_only,
        tasks=study.task_codes,
        rules=study.rules,
        **kind,
    )


def pass_rate(right: int, repeats: int, k: int, every: bool = False) -> float:
    """The chance that any, or `every` one, of k repeats drawn from these is right."""
    if every:
        return comb(right, k) / comb(repeats, k)
    return 1 - comb(repeats - right, k) / comb(repeats, k)


def passes(study: Aligned, arm: AlignedArm, without_outages: bool = False) -> Values:
    """Give each sample's pass@k or pass-all-k. A failed repeat is a wrong one.

    `without_outages` leaves those repeats out, and gives NaN where fewer than k remain.
    """
    metric, scores = study.protocol.metric, arm.rows["score"].to_numpy()
    k = metric.k or 1
    if not all_right_or_wrong(scores[arm.ok_rows]):
        raise InputError(
            f"{metric.aggregate} needs scores that are right (1) or wrong (0), and {arm.name} has "
            "others. Use the mean, or a judge that gives only those two."
        )
    repeats = np.bincount(arm.positions, minlength=arm.n)
    right = np.bincount(arm.positions[arm.ok_rows & (scores == 1)], minlength=arm.n)
    if (few := arm.ok & (repeats < k)).any():
        raise InputError(
            f"k is {k}, but {arm.name} has {count(repeats[few][0], 'repeat')} of the sample "
            f'"{short(study.first_ids(few)[0])}". Give every sample {k} or more rows, numbered in '
            "`repeat`, or lower k."
        )
    if without_outages:
        repeats = np.bincount(arm.positions[~arm.outage_rows], minlength=arm.n)
    most = repeats.max(initial=0) + 1
    codes, seen = pd.factorize(np.maximum(repeats, k) * most + right)
    every = metric.aggregate == "pass_all_k"
    rates = [pass_rate(int(key % most), int(key // most), k, every) for key in seen]
    return np.where(without_outages & (repeats < k), np.nan, np.take(rates, codes))


def worst_score(study: Aligned, scale: Scale) -> float | None:
    return worst_of(study, _row_scores(study), scale, study.protocol.metric.margin)


def margin_range(seen: Values, scale: Scale) -> Interval:
    """Give the range that a margin allows for. An open end is the furthest score seen, or 0."""
    low = min(float(seen.min()), 0.0) if scale.low is None else scale.low
    return low, float(seen.max()) if scale.high is None else scale.high


def of_range(study: Aligned, seen: Values, scale: Scale) -> dict[str, Any]:
    """Give the fields of Scores that follow from the scale, and from all rows' scores on it."""
    kind: dict[str, Any] = {"right_wrong": is_right_or_wrong(seen, scale)}
    if study.rules.method < 3 or not len(seen):
        return kind
    low, high = ends = margin_range(seen, scale)
    at_ends, closed = bool(np.isin(seen, ends).all()), ends == (scale.low, scale.high)
    if low < high and not kind["right_wrong"] and (at_ends or not closed):
        kind |= {"ends": ends, "at_ends": at_ends}
    return kind


def worst_of(study: Aligned, seen: Values, scale: Scale, margin: float | None) -> float | None:
    """The bad end of the judge's range. Where it is open: the margin's, or else the worst seen."""
    if margin is not None and study.rules.method > 2 and len(seen):
        return margin_range(seen, scale)[scale.better == "lower"]
    end, worst = (scale.low, np.min) if scale.better == "higher" else (scale.high, np.max)
    if end is not None:
        return end
    return float(worst(seen)) if len(seen) else None


def judged(study: Aligned, scale: Scale) -> Scores:
    """The judge's own scores over each sample's ok repeats; NaN where it has none."""
    values = {arm.name: arm.scores for arm in study.arms}
    pairwise = study.protocol.judge is not None and study.protocol.judge.pairwise
    return of_study(
        study,
        values,
        scale,
        **of_range(study, _row_scores(study), scale),
        against_baseline=pairwise,
        median=study.protocol.metric.aggregate == "median" and not pairwise,
    )


def with_failures(study: Aligned, scores: Scores, worst: float | None) -> Scores:
    """The full set: each failed repeat, and each sample with no row, gets the worst score."""
    if worst is None:
        return scores.where(np.zeros(scores.n, dtype=bool))
    values = {
        arm.name: np.nan_to_num(
            arm.mean(np.where(arm.ok_rows, arm.rows["score"], worst)), nan=worst
        )
        for arm in study.arms
    }
    if scores.against_baseline:
        # With no baseline output to judge against, an answer wins and a failure ties.
        answered = study.arms[0].ok
        for arm in study.arms[1:]:
            values[arm.name] = np.where(answered, values[arm.name], np.where(arm.ok, 1.0, TIE))
        values[scores.baseline] = np.full(scores.n, TIE)
    return replace(scores, values=values, right_wrong=scores.right_wrong and worst in (0, 1))


def all_right_or_wrong(scores: Values) -> bool:
    return bool(((scores == 0) | (scores == 1)).all())


def is_right_or_wrong(scores: Values, scale: Scale) -> bool:
    """On a wider scale, such as drift's, a run of zeros is no run of wrong answers."""
    return (scale.high or 1) <= 1 and all_right_or_wrong(scores)


def _row_scores(study: Aligned) -> Values:
    return np.concatenate([arm.rows["score"].to_numpy()[arm.ok_rows] for arm in study.arms])


def minus(one: Values, other: Values) -> Values:
    """Means of the same repeats in another order can differ by rounding, and are a tie."""
    return np.where(np.isclose(one, other, rtol=1e-12, atol=0), 0.0, one - other)
