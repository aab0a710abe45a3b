"""Estimates latency, cost and tokens, as a mean or a quantile, by a seeded paired bootstrap."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray

from evenhand.analysis.rules import LEVEL_90
from evenhand.analysis.stats.estimator import Estimator, minus
from evenhand.analysis.stats.inference import (
    TOO_FEW,
    Inference,
    Values,
    clipped,
    floored,
    from_errors,
)
from evenhand.analysis.stats.intervals import ALPHA, z_of
from evenhand.analysis.stats.replicates import widened_by_scores
from evenhand.core.records.report import Estimate, Interval

DRAWS = 2_000
FEWEST = 10
"""Of samples or groups, and of samples beyond a quantile."""
_MOST_UNITS = 1_000
_MOST_CANDIDATES = 300


@dataclass(frozen=True)
class Amounts(Estimator):
    """Estimates an amount. `values` has each sample's mean, but a quantile is of single calls."""

    calls: dict[str, tuple[NDArray[np.intp], Values]] = field(default_factory=dict)
    """For each arm: each call's sample, and its amount."""
    quantile: float | None = None

    @property
    def fewest(self) -> int:
        """The samples that an interval needs."""
        if self.quantile is None:
            return FEWEST
        return ceil(round(FEWEST / min(self.quantile, 1 - self.quantile), 6))

    @property
    def enough(self) -> bool:
        return self.n >= self.fewest and self._units.max() + 1 >= FEWEST

    def score(self, arm: str) -> float:
        if self.quantile is None:
            return float(self.values[arm].mean())
        return float(np.quantile(self.calls[arm][1], self.quantile))

    def estimate(self, arm: str) -> Estimate:
        if not self.enough:
            return Estimate(n=self.n, score=self.score(arm) if self.n else None)
        found = self._about(self.score(arm), self._draws[arm])
        interval = widened_by_scores(found, self.score(arm), self, {arm: 1}).interval
        return Estimate(n=self.n, score=self.score(arm), interval=clipped(interval, 0, None))

    def compare(self, arm: str, other: str) -> Inference:
        if not self.enough:
            return TOO_FEW
        found = self._about(self.difference(arm, other), self._draws[arm] - self._draws[other])
        found = widened_by_scores(found, self.difference(arm, other), self, {arm: 1, other: -1})
        return floored(found, minus(self.values[arm], self.values[other]), self.groups)

    def ratio(self, arm: str) -> tuple[float | None, Interval | None]:
        """Return an arm's ratio to the baseline, with its 90% interval.

        A baseline that is 0 gives no ratio, and one that may be 0 gives no interval.
        """
        if not self.n or not self.score(self.baseline) > 0:
            return None, None
        ratio = self.score(arm) / self.score(self.baseline)
        if not self.enough:
            return ratio, None
        ours, theirs = self._draws[arm], self._draws[self.baseline]
        if (theirs <= 0).mean() >= ALPHA / 2:
            return ratio, None
        draws = np.divide(ours, theirs, out=np.full(DRAWS, np.inf), where=theirs > 0)
        slopes = {
            arm: 1 / self.score(self.baseline),
            self.baseline: -ratio / self.score(self.baseline),
        }
        found = widened_by_scores(self._about(ratio, draws), ratio, self, slopes)
        return ratio, clipped(found.interval_90, 0, None)

    def replicate_scores(self, arm: str) -> list[float]:
        columns = (column[~np.isnan(column)] for column in self.table(arm).T)
        return [
            float(one.mean() if self.quantile is None else np.quantile(one, self.quantile))
            if len(one)
            else self.score(arm)
            for one in columns
        ]

    def _about(self, centre: float, draws: Values) -> Inference:
        """Make the percentile interval, widened for few samples as t widens a normal one."""
        low, high = np.quantile(draws, (ALPHA, 1 - ALPHA), method="nearest")
        units = int(self._units.max()) + 1
        # With the usual units - 1, ten heavy-tailed samples meet a limit 8% of the time.
        step = sqrt(units / (units - 3)) / z_of(LEVEL_90)
        below, above = (max(float(reach), 0.0) * step for reach in (centre - low, high - centre))
        return from_errors("paired bootstrap", centre, below, above, units - 1, self.rules)

    @cached_property
    def _units(self) -> NDArray[np.intp]:
        """Each sample's unit, which is drawn whole.

        Very many units are pooled at random, which keeps the spread of their mean.
        """
        units = np.arange(self.n) if self.groups is None else self.groups
        pools = np.random.default_rng(0).permutation(units.max() + 1) % _MOST_UNITS
        return np.asarray(pools[units])

    @cached_property
    def _draws(self) -> dict[str, Values]:
        weights = _weights(int(self._units.max()) + 1)
        if self.quantile is not None:
            return {arm: self._quantiles(arm, weights, self.quantile) for arm in self.values}
        sizes = weights @ np.bincount(self._units)
        return {
            arm: weights @ np.bincount(self._units, values) / sizes
            for arm, values in self.values.items()
        }

    def _quantiles(self, arm: str, weights: Values, quantile: float) -> Values:
        """Return each draw's quantile. Only amounts near the whole set's quantile are tried."""
        samples, amounts = self.calls[arm]
        units, count = self._units[samples], weights.shape[1]
        together = len(amounts) / (self.n if self.groups is None else self.groups.max() + 1)
        reach = 5 + 6 * sqrt(len(amounts) * quantile * (1 - quantile) * together)
        ranks = len(amounts) * quantile + np.linspace(-reach, reach, _MOST_CANDIDATES)
        tried = np.unique(np.sort(amounts)[ranks.clip(0, len(amounts) - 1).astype(np.intp)])
        cells = units * (len(tried) + 1) + np.searchsorted(tried, amounts)
        counts = np.bincount(cells, minlength=count * (len(tried) + 1)).reshape(count, -1)
        up_to = weights @ counts.cumsum(axis=1)
        found: Values = tried[(up_to[:, :-2] <= quantile * up_to[:, -1:]).sum(axis=1)]
        return found


@lru_cache(maxsize=1)
def _weights(units: int) -> Values:
    """How often each draw takes each unit. Every arm has the same draws, which pairs them."""
    taken = np.random.default_rng(0).integers(units, size=(DRAWS, units))
    taken += units * np.arange(DRAWS)[:, None]
    counts = np.bincount(taken.ravel(), minlength=DRAWS * units)
    return counts.reshape(DRAWS, units).astype(np.float64)
