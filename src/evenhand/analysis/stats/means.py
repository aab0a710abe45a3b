"""The estimator for a mean. In a suite it is the mean of the tasks' means."""

from dataclasses import dataclass, replace
from functools import cached_property

from evenhand.analysis.stats.estimator import TIE, Estimator, minus
from evenhand.analysis.stats.inference import (
    Inference,
    clipped,
    floored,
    mean_difference,
    mean_interval,
    stretched,
    within,
)
from evenhand.analysis.stats.strata import Strata
from evenhand.core.records.judging import Scale
from evenhand.core.records.report import Estimate


@dataclass(frozen=True)
class Mean(Estimator):
    """Also serves a win rate and pass@k, which are means of one value for each sample."""

    @cached_property
    def strata(self) -> Strata | None:
        """The tasks, where the samples are of more than one."""
        several = self.tasks is not None and self.tasks.any()
        return Strata(self.tasks, self.groups) if self.tasks is not None and several else None

    def score(self, arm: str) -> float:
        values = self.values[arm]
        return float((self.strata.means(values) if self.strata else values).mean())

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        values, low, high = self.values[arm], self.scale.low, self.scale.high
        if self.against_baseline:
            ends = None if arm == self.baseline else self.compare(arm, self.baseline).interval
            interval = ends and (TIE + ends[0], TIE + ends[1])
        elif self.strata:
            found = self.strata.infer(values, self.span(arm), self.right_wrong, False, self.rules)
            interval = clipped(found.interval, low, high)
        else:
            interval = mean_interval(values, self.groups, self.right_wrong, low, high, self.rules)
        return Estimate(n=self.n, score=self.score(arm), interval=interval)

    def compare(self, arm: str, other: str) -> Inference:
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
