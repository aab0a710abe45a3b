"""The estimator for a median, and for the difference of two medians over the same samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, inf, sqrt

import numpy as np

from evenhand.analysis.rules import LEVEL, USUAL, Rules
from evenhand.analysis.stats.estimator import Estimator, minus
from evenhand.analysis.stats.inference import (
    TOO_FEW,
    Groups,
    Inference,
    Values,
    floored,
    from_errors,
    t_of,
)
from evenhand.core.records.report import Estimate, Interval

FEW_VALUES = 12


@dataclass(frozen=True)
class Median(Estimator):
    """Estimates a median. It assumes no distribution, and so needs six samples."""

    allows_for_unseen_losses = False

    @cached_property
    def tied(self) -> list[str]:
        checked = self.rules.method > 1
        return [arm for arm, values in self.values.items() if checked and median_ties(values)]

    def score(self, arm: str) -> float:
        return float(np.median(self.values[arm]))

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        interval = median_interval(self.values[arm], self.groups, self.rules.level)
        return Estimate(n=self.n, score=self.score(arm), interval=interval)

    def compare(self, arm: str, other: str) -> Inference:
        ours, theirs = self.values[arm], self.values[other]
        found = median_difference(ours, theirs, self.groups, self.rules)
        if arm in self.tied or other in self.tied:
            found = replace(found, interval_90=None)
        return floored(found, minus(ours, theirs), self.groups) if self.rules.method > 1 else found


def median_interval(values: Values, groups: Groups = None, level: float = LEVEL) -> Interval | None:
    """Return the interval of a median.

    Its ends are two of the values themselves, so it assumes nothing about their distribution.
    """
    n, spread = len(values), 1.0
    if groups is not None:
        signs = sides(values, groups)
        if len(signs) < 2:
            return None
        spread = max(float(signs @ signs) / n * len(signs) / (len(signs) - 1), 1.0)
    rank = floor((n + 1 - t_of(level, freedom_of(groups)) * sqrt(n * spread)) / 2)
    if rank < 1:
        return None
    ordered = np.sort(values)
    return float(ordered[rank - 1]), float(ordered[n - rank])


def median_difference(
    arm: Values, baseline: Values, groups: Groups = None, rules: Rules = USUAL
) -> Inference:
    """Compare two medians by joining their intervals, allowing for how the arms move together.

    The method is known as MOVER.
    """
    if not len(arm):
        return TOO_FEW
    ours, theirs = median_interval(arm, groups), median_interval(baseline, groups)
    if ours is None or theirs is None:
        return TOO_FEW
    a, b = float(np.median(arm)), float(np.median(baseline))
    x, y = sides(arm, groups), sides(baseline, groups)
    # The 2s keep a few samples that happen to agree from passing for a perfect correlation.
    correlation = float(x @ y) / sqrt((float(x @ x) + 2) * (float(y @ y) + 2))
    freedom = freedom_of(groups)

    def error(one: float, other: float) -> float:
        return sqrt(one**2 + other**2 - 2 * correlation * one * other) / t_of(LEVEL, freedom)

    below, above = error(a - ours[0], theirs[1] - b), error(ours[1] - a, b - theirs[0])
    found = from_errors("difference of medians", a - b, below, above, freedom, rules)
    # Tied scores can leave no error at all; n pairs can show no more than a sign test would.
    return replace(found, p_value=max(found.p_value, 0.5 ** (len(arm) - 1)))


def median_ties(values: Values) -> bool:
    """Return whether so many scores share the median that it could stay put as others move."""
    distinct, counts = np.unique(values, return_counts=True)
    if not len(values) or (len(distinct) <= FEW_VALUES and len(values) >= 2 * len(distinct)):
        return bool(len(values))
    middle = np.searchsorted(counts.cumsum(), ((len(values) + 1) // 2, len(values) // 2 + 1))
    return bool(counts[middle].max() >= max(3, len(values) / 10))


def sides(values: Values, groups: Groups) -> Values:
    """Mark values +1 above the median and -1 below it, and sum the marks within each group."""
    signs: Values = np.sign(values - np.median(values))
    return signs if groups is None else np.bincount(groups, signs).astype(np.float64)


def freedom_of(groups: Groups) -> float:
    """Return the degrees of freedom that these groups leave."""
    return inf if groups is None else float(groups.max())
