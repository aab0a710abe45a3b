"""Holds a pairwise judge's win rate to what it would be were the two replies equally long.

The wins are fitted by a logistic curve of the replies' lengths, which is read at equal length.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp, hypot, sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.analysis.align import Mask
from evenhand.analysis.phrases import LOST_TO_LENGTH
from evenhand.analysis.stats.estimator import TIE
from evenhand.analysis.stats.inference import (
    TOO_FEW,
    Inference,
    Values,
    clipped,
    from_errors,
    hull,
    p_where,
    t_at,
)
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.replicates import widened_by_scores
from evenhand.core.records.report import Difference, Estimate, Interval, LengthControl

RIDGE = 0.01
FEWEST_PAIRS = 5


class Fit(NamedTuple):
    """An arm's controlled win rate. A pair with a failure was never judged, and keeps its score."""

    logit: float
    error: float
    freedom: float
    share: float
    """The weight of the pairs that were judged."""
    rest: float
    """What the other pairs add to the rate."""
    rest_error: float

    @property
    def rate(self) -> float:
        return self._rate_at(self.logit)

    def interval(self, alpha: float) -> Interval:
        """Give the two-sided interval that misses with the chance `alpha`."""
        t = t_at(alpha, self.freedom)
        below, above = (
            hypot(
                self._rate_at(self.logit + side * t * self.error) - self.rate, t * self.rest_error
            )
            for side in (-1, 1)
        )
        return self.rate - below, self.rate + above

    def _rate_at(self, logit: float) -> float:
        return self.share * float(_expit(np.array(logit))) + self.rest


def at_equal_length(wins: Values, lengths: Values, weights: Values) -> tuple[float, Values]:
    """Fit the logit of a win at equal length, and give what each pair adds to its HC3 error.

    `lengths` are logs of the arm's over the baseline's. A win and a loss at equal length are added,
    and their two terms come last.
    """
    x, y = np.append(lengths, (0, 0)), np.append(wins, (1, 0))
    weights, ridge = np.append(weights, (1, 1)), np.array([0, RIDGE, RIDGE])
    terms = np.column_stack([np.ones(len(x)), x, np.tanh(3 * x)])

    def loss(slopes: Values) -> float:
        logits = terms @ slopes
        return float(weights @ (np.logaddexp(0, logits) - y * logits) + ridge @ slopes**2 / 2)

    slopes = np.zeros(3)
    for _ in range(100):
        fitted = _expit(terms @ slopes)
        curve = weights * fitted * (1 - fitted)
        inverse = np.linalg.inv((terms.T * curve) @ terms + np.diag(ridge))
        step = inverse @ (terms.T @ (weights * (y - fitted)) - ridge * slopes)
        if np.abs(step).max() < 1e-7:
            break
        while loss(slopes + step) > loss(slopes) + 1e-9:
            step /= 2
        slopes = slopes + step
    leverage = curve * ((terms @ inverse) * terms).sum(axis=1)
    return float(slopes[0]), terms @ inverse[0] * weights * (y - fitted) / (1 - leverage)


@dataclass(frozen=True)
class HeldToLength(Mean):
    """Gives a pairwise judge's own win rates, with verdicts that must hold at equal length too."""

    lengths: dict[str, Values] = field(default_factory=dict)
    """The log of each arm's length over the baseline's. NaN where either has no reply."""

    def where(self, samples: Mask | NDArray[np.intp]) -> Self:
        lengths = {arm: self.lengths[arm][samples] for arm in self.values}
        return replace(super().where(samples), lengths=lengths)

    def compare(self, arm: str, other: str) -> Inference:
        raw = super().compare(arm, other)
        if raw.interval is None or not (self.differs(arm) or self.differs(other)):
            return raw
        difference, held = self._controlled({arm: 1, other: -1})
        p_value = held.p_value if difference * self.difference(arm, other) > 0 else 1.0
        lost = p_value > raw.p_value and not raw.interval[0] <= 0 <= raw.interval[1]
        return Inference(
            LOST_TO_LENGTH if lost else raw.method,
            raw.interval,
            hull(raw.interval_90, held.interval_90),
            max(raw.p_value, p_value),
            Difference(difference=held.interval and difference, interval=held.interval)
            if lost
            else None,
        )

    def contrast(self, weights: Mapping[str, float]) -> tuple[float, Inference]:
        difference, raw = super().contrast(weights)
        if not any(map(self.differs, weights)):
            return difference, raw
        gain, held = self._controlled(weights)
        p_value = held.p_value if gain * difference > 0 else 1.0
        return difference, replace(raw, p_value=max(raw.p_value, p_value))

    def differs(self, arm: str) -> bool:
        """Return whether any of the arm's replies is longer or shorter than the baseline's."""
        return bool(np.nan_to_num(self.lengths[arm]).any())

    def control(self, arm: str) -> LengthControl:
        """Give an arm's win rate as the judge has it, and at equal length."""
        raw = controlled = self.estimate(arm)
        if self.differs(arm):
            gain, found = self._controlled({arm: 1, self.baseline: -1})
            ends = found.interval and (TIE + found.interval[0], TIE + found.interval[1])
            controlled = Estimate(n=self.n, score=ends and TIE + gain, interval=clipped(ends, 0, 1))
        ratio = exp(np.nanmean(self.lengths[arm]))
        return LengthControl(ratio=ratio, raw=raw, controlled=controlled)

    def _controlled(self, weights: Mapping[str, float]) -> tuple[float, Inference]:
        """Estimate a sum of the arms' rates at equal length, by weights that add up to 0."""
        arms = [arm for arm in weights if arm != self.baseline]
        fits = [(weights[arm], fit) for arm in arms if (fit := self._fit(arm))]
        if not fits or len(fits) < len(arms):
            return 0.0, TOO_FEW
        gain = sum(weight * (fit.rate - TIE) for weight, fit in fits)
        if [weight for weight, _ in fits] == [1]:
            ours = fits[0][1]

            def at(alpha: float) -> Interval:
                low, high = ours.interval(alpha)
                return low - TIE, high - TIE

            p_value = p_where(lambda alpha: not at(alpha)[0] <= 0 <= at(alpha)[1])
            found = Inference("", at(1 - self.rules.level), at(1 - self.rules.level_90), p_value)
        else:
            # That all met one baseline makes them move together, so this errs on the wide side.
            freedom = min(fit.freedom for _, fit in fits)
            widths = (weight * np.ptp(fit.interval(0.05)) for weight, fit in fits)
            error = hypot(*widths) / (2 * t_at(0.05, freedom))
            found = from_errors("", gain, error, error, freedom, self.rules)
        return gain, widened_by_scores(found, gain, self, weights)

    def _fit(self, arm: str) -> Fit | None:
        if arm not in self._fits:
            self._fits[arm] = self._fitted(arm)
        return self._fits[arm]

    @cached_property
    def _fits(self) -> dict[str, Fit | None]:
        return {}

    def _fitted(self, arm: str) -> Fit | None:
        wins, judged = self.values[arm], ~np.isnan(self.lengths[arm])
        if (n := int(judged.sum())) < FEWEST_PAIRS:
            return None
        weights, freedom = self.layout.weights, n - 3.0
        own = weights[judged] / weights[judged].mean()
        logit, shifts = at_equal_length(wins[judged], self.lengths[arm][judged], own)
        variance = float(shifts @ shifts)
        if self.groups is not None:
            if (units := len(np.unique(self.groups[judged]))) < 2:
                return None
            sums = np.append(np.bincount(self.groups[judged], shifts[:-2]), shifts[-2:])
            variance = max(variance, float(sums @ sums) * units / (units - 1))
            freedom = min(freedom, units - 1)
        apart = self.layout.shifts(np.where(judged, _expit(np.array(logit)), wins))
        rest = float(weights[~judged] @ wins[~judged])
        share = float(weights[judged].sum())
        return Fit(logit, sqrt(variance), freedom, share, rest, sqrt(apart @ apart))


def _expit(logits: Values) -> Values:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
