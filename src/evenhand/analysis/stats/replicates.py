"""Widens an interval for the spread between replicates, such as training seeds or wordings.

A table has a row for each sample and a column for each replicate. See docs/method.md.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from evenhand.analysis.phrases import OVER_REPLICATES
from evenhand.analysis.rules import Rules
from evenhand.analysis.stats.estimator import Estimator
from evenhand.analysis.stats.inference import Inference, Values, hull, p_where, t_at
from evenhand.analysis.stats.intervals import error_of
from evenhand.analysis.stats.strata import Strata


@dataclass(frozen=True)
class Spread:
    """The variances in an estimate over samples and replicates, with their degrees of freedom."""

    of_replicates: float
    replicates_freedom: float
    of_samples: float = 0.0
    samples_freedom: float = inf
    of_both: float = 0.0
    """The noise of single cells, which each of the other two counts."""

    def squares(self, alpha: float) -> tuple[float, float]:
        """Return the square of the samples' own reach at this level, and what replicates add."""
        by_samples = t_at(alpha, self.samples_freedom) ** 2
        by_replicates = t_at(alpha, self.replicates_freedom) ** 2
        twice = by_samples * min(self.of_both, self.of_samples)
        return by_samples * self.of_samples, max(by_replicates * self.of_replicates - twice, 0.0)


def between(scores: Sequence[Values], shared: bool) -> Spread:
    """Give the spread of a sum of arms' means, from the score of each arm's every replicate."""
    parts = _independent(scores, shared)
    variances = np.array([part.var(ddof=1) / len(part) for part in parts])
    freedoms = np.array([len(part) - 1 for part in parts])
    if not (total := float(variances.sum())):
        return Spread(0.0, float(freedoms.min()))
    return Spread(total, 1 / float(((variances / total) ** 2 / freedoms).sum()))


def spread_of(values: Values, tables: Sequence[Values], shared: bool, strata: Strata) -> Spread:
    """Give the spread of the mean of `values`, to which each of the tables adds its rows' means."""
    n, of_both, scores = len(values), 0.0, []
    for table in _independent(tables, shared):
        k, apart = table.shape[1], table - table.mean(axis=1, keepdims=True)
        by_task = np.column_stack([strata.means(column) for column in apart.T])
        noise = ((apart - by_task[strata.tasks]) ** 2).sum(axis=1)
        of_both += float(strata.weights**2 @ noise) * n / max(n - 1, 1) / (k * (k - 1))
        scores.append(by_task.mean(axis=0))
    shifts = (one.shifts(values) for one in (strata, strata.ungrouped))
    return replace(
        between(scores, shared),
        of_samples=max(float(one @ one) for one in shifts),
        samples_freedom=strata.freedom,
        of_both=of_both,
    )


def widened(found: Inference, centre: float, spread: Spread, rules: Rules) -> Inference:
    """Allow for replicates in an inference that allows for the samples alone."""
    if found.interval is None:
        return found

    def reach(alpha: float) -> float:
        return sqrt(sum(spread.squares(alpha)))

    wide, narrow = reach(1 - rules.level), None
    if found.interval_90:
        # What a margin's interval allows for unseen losses stays, on top of the rest.
        own, added = spread.squares(1 - rules.level_90)
        below, above = (sqrt(max((end - centre) ** 2, own) + added) for end in found.interval_90)
        narrow = hull(found.interval_90, (centre - below, centre + above))
    p_value = p_where(lambda alpha: reach(alpha) < abs(centre))
    return Inference(
        found.method + OVER_REPLICATES,
        hull(found.interval, (centre - wide, centre + wide)),
        narrow,
        max(found.p_value, p_value),
    )


def widened_by_scores(
    found: Inference, centre: float, scores: Estimator, slopes: Mapping[str, float]
) -> Inference:
    """Allow for replicates where only each one's whole score is known.

    `slopes` says how much each arm's score moves the `centre`. The noise of single cells counts
    twice here, so the interval errs on the wide side.
    """
    arms = [arm for arm in slopes if arm in scores.replicates]
    if not arms or found.interval is None:
        return found
    each = [slopes[arm] * np.array(scores.replicate_scores(arm)) for arm in arms]
    of_samples = error_of(found.interval, scores.rules.level) ** 2
    spread = replace(between(each, scores.shared), of_samples=of_samples)
    return widened(found, centre, spread, scores.rules)


def _independent(parts: Iterable[Values], shared: bool) -> list[Values]:
    """Return parts that vary independently. Shared replicates move together, and are summed."""
    return [np.sum(list(parts), axis=0)] if shared else list(parts)
