"""The estimator for a mean. In a suite it is the mean of the tasks' means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.analysis.stats.estimator import TIE, Estimator, minus
from evenhand.analysis.stats.inference import (
    Inference,
    Values,
    clipped,
    floored,
    mean_difference,
    mean_interval,
    stretched,
    within,
)
from evenhand.analysis.stats.replicates import spread_of, widened
from evenhand.analysis.stats.strata import Strata
from evenhand.core.records.judging import Scale
from evenhand.core.records.report import Estimate


@dataclass(frozen=True)
class Mean(Estimator):
    """Estimates a mean. A win rate and pass@k are also means of one value for each sample."""

    @cached_property
    def strata(self) -> Strata | None:
        """The tasks, where the samples are of more than one."""
        several = self.tasks is not None and self.tasks.any()
        return Strata(self.tasks, self.groups) if self.tasks is not None and several else None

    @cached_property
    def layout(self) -> Strata:
        """The tasks and groups, even where all samples are of one task."""
        return self.strata or Strata(np.zeros(self.n, dtype=np.intp), self.groups)

    def score(self, arm: str) -> float:
        return self._mean(self.values[arm])

    def _mean(self, values: Values) -> float:
        return float((self.strata.means(values) if self.strata else values).mean())

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        values, low, high = self.values[arm], self.scale.low, self.scale.high
        if self.against_baseline:
            ends = None if arm == self.baseline else Mean.compare(self, arm, self.baseline).interval
            interval = ends and (TIE + ends[0], TIE + ends[1])
            return Estimate(n=self.n, score=self.score(arm), interval=interval)
        if self.strata:
            found = self.strata.infer(values, self.span(arm), self.right_wrong, False, self.rules)
            interval = found.interval
        else:
            interval = mean_interval(values, self.groups, self.right_wrong, low, high, self.rules)
        interval = self._over_replicates(Inference("", interval), {arm: 1}).interval
        return Estimate(n=self.n, score=self.score(arm), interval=clipped(interval, low, high))

    def compare(self, arm: str, other: str) -> Inference:
        found = self._over_samples(arm, other)
        if not self.replicates:
            return found
        found = self._over_replicates(found, {arm: 1, other: -1})
        wins = self.against_baseline and self.baseline in (arm, other)
        return within(found, TIE if wins else self.span()) if self.closed else found

    def contrast(self, weights: Mapping[str, float]) -> tuple[float, Inference]:
        """Estimate a weighted sum of the arms' scores, such as an effect in a grid."""
        values, span = self._summed(weights), self.span()
        win = 1.0 if self.right_wrong or self.against_baseline else None
        if self.strata:
            found = self.strata.infer(values, span, bool(win), False, self.rules)
            found = floored(found, values, self.groups)
        else:
            found = mean_difference(
                values, self.groups, win, span, always_padded=True, rules=self.rules
            )
        return self._mean(values), self._over_replicates(found, weights)

    def _summed(self, weights: Mapping[str, float]) -> Values:
        def side(sign: int) -> Values:
            terms = (max(sign * weight, 0) * self.values[arm] for arm, weight in weights.items())
            return sum(terms, np.zeros(self.n))

        return minus(side(1), side(-1))

    def _over_replicates(self, found: Inference, weights: Mapping[str, float]) -> Inference:
        tables = [weights[arm] * self.replicates[arm] for arm in weights if arm in self.replicates]
        if not tables or found.interval is None:
            return found
        values = self._summed(weights)
        spread = spread_of(values, tables, self.shared, self.layout)
        return widened(found, self._mean(values), spread, self.rules)

    def _over_samples(self, arm: str, other: str) -> Inference:
        found = self._on_its_scale(arm, other)
        if self.ends is None:
            return found
        low, high = self.ends
        if self.at_ends:
            shares = {name: (self.values[name] - low) / (high - low) for name in (arm, other)}
            alike = replace(self, values=shares, scale=Scale(), right_wrong=True)
            bounded = stretched(alike._on_its_scale(arm, other), high - low)
        else:
            bounded = replace(self, scale=Scale(low, high))._on_its_scale(arm, other)
        return replace(found, interval_90=bounded.interval_90) if found.interval else bounded

    def _on_its_scale(self, arm: str, other: str) -> Inference:
        differences = minus(self.values[arm], self.values[other])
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
