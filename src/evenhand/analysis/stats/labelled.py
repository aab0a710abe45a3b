"""The estimator for a judge's scores as people's labels on a random draw of samples correct them.

This is prediction-powered inference with a tuned weight (Angelopoulos et al. 2023). It makes one
value for each sample, so tasks, groups and repeats are allowed for as in any mean.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.analysis.align import Mask
from evenhand.analysis.stats.estimator import TIE, minus
from evenhand.analysis.stats.inference import (
    TOO_FEW,
    Groups,
    Inference,
    Values,
    clipped,
    floored,
    from_errors,
    units_in,
    wider,
    with_unseen,
    within,
)
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.strata import Strata, satterthwaite
from evenhand.core.records.report import Estimate

_METHOD = "prediction-powered t"


class Powered(NamedTuple):
    estimate: float
    weight: float
    spread: float
    """The variance of people's values."""
    residual: float
    """The variance of what the judge leaves unexplained."""
    values: Values
    """One for each sample, whose mean is the estimate."""


def powered(
    people: Values,
    judged: Values,
    at: NDArray[np.intp],
    span: float,
    beside: Values | None = None,
    strata: Strata | None = None,
) -> Powered:
    """Estimate a mean from people's scores of some samples and the judge's of all.

    `people` has the values of the samples `at`, and `judged` those of all. With repeats, `beside`
    has the judge's values of the very outputs that people saw.
    """
    beside = judged[at] if beside is None else beside
    strata = strata or Strata(np.zeros(len(judged), dtype=np.intp))
    drawn = Strata(strata.tasks[at])
    theirs, ours = (one - drawn.means(one)[drawn.tasks] for one in (people, beside))
    varies = np.abs(ours).max() > 1e-12 * np.abs(beside).max()
    weight = float(np.clip(theirs @ ours / (ours @ ours), 0, 1)) if varies else 0.0
    rest = people - weight * beside
    spread, residual = (float(np.append(one, (span, -span)).var(ddof=1)) for one in (people, rest))
    values = weight * judged + drawn.means(rest)[strata.tasks]
    values[at] += (strata.sizes / drawn.sizes)[drawn.tasks] * (theirs - weight * ours)
    estimate = float((drawn.means(rest) + weight * strata.means(judged)).mean())
    return Powered(estimate, weight, spread, residual, values)


@dataclass(frozen=True)
class Labelled(Mean):
    """Estimates corrected scores. `values` are the judge's, and `people` label the samples `at`."""

    people: dict[str, Values] = field(default_factory=dict)
    at: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    beside: dict[str, Values] = field(default_factory=dict)
    """With repeats: the judge's scores of the outputs that were labelled."""
    outages: dict[str, Mask] = field(default_factory=dict)
    """With repeats: where the one that was drawn for a label is an outage."""
    plain: bool = True
    """The study has no tasks, `cluster` or repeats, so its variance has an exact form."""

    def where(self, samples: Mask | NDArray[np.intp]) -> Self:
        kept = super().where(samples)
        places = np.full(self.n, -1)
        places[samples] = np.arange(kept.n)
        kept = replace(kept, at=places[self.at])._with_labels(places[self.at] >= 0)
        if kept.n and kept.layout.ungrouped.units_among(kept.at).min() < 2:
            # So few labels can correct nothing, which leaves no sample with a corrected score.
            return self.where(np.zeros(0, dtype=np.intp))
        return kept

    def without_outages(self, tables: Mapping[str, Values]) -> Self:
        struck = [self.outages[arm] for arm in tables if arm in self.outages]
        scores = self.with_tables(tables)
        return scores._with_labels(~np.logical_or.reduce(struck)) if struck else scores

    def _with_labels(self, kept: Mask) -> Self:
        return replace(
            self,
            at=self.at[kept],
            people={arm: one[kept] for arm, one in self.people.items()},
            beside={arm: one[kept] for arm, one in self.beside.items()},
            outages={arm: one[kept] for arm, one in self.outages.items()},
        )

    def score(self, arm: str) -> float:
        return self.estimate(arm).score or 0.0

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        if self.against_baseline and arm == self.baseline:
            return Estimate(n=self.n, score=TIE)
        low, high, reach = self.scale.low, self.scale.high, self._reach(arm)
        # The two extra values stand on either side of the scores, wherever those lie.
        middle = float(self.people[arm].mean())
        beside = self.beside[arm] - middle if self.beside else None
        people, judged = self.people[arm] - middle, self.values[arm] - middle
        fit = powered(people, judged, self.at, reach, beside, self.layout)
        score = float(np.clip(middle + fit.estimate, low, high))
        interval = self._about(fit._replace(estimate=score), reach).interval
        return Estimate(n=self.n, score=score, interval=clipped(interval, low, high))

    def fit(self, arm: str, other: str) -> Powered:
        """Fit the corrected estimate of one arm's difference from another."""
        people, judged = (minus(one[arm], one[other]) for one in (self.people, self.values))
        beside = minus(self.beside[arm], self.beside[other]) if self.beside else None
        return powered(people, judged, self.at, self._reach(arm, other), beside, self.layout)

    def difference(self, arm: str, other: str) -> float:
        limit = self._reach(arm, other) if self.closed else np.inf
        return float(np.clip(self.fit(arm, other).estimate, -limit, limit))

    def _on_its_scale(self, arm: str, other: str) -> Inference:
        if not self.n:
            return TOO_FEW
        difference, reach = self.difference(arm, other), self._reach(arm, other)
        found = self._about(self.fit(arm, other)._replace(estimate=difference), reach)
        if self.rules.method > 2:
            found = floored(found, minus(self.people[arm], self.people[other]), self._groups_at)
        if not self.closed:
            return found
        if self.strata:
            units = float(self.strata.units_among(self.at).min() * len(self.strata.sizes))
        else:
            units = units_in(len(self.at), self._groups_at)
        return within(with_unseen(found, difference, reach, units, self.rules), reach)

    def gains(self, arm: str) -> Values:
        """Return each sample's gain over the baseline by people's labels, or 0 with no label."""
        gains = np.zeros(self.n)
        gains[self.at] = self.sign * minus(self.people[arm], self.people[self.baseline])
        return gains

    def _about(self, fit: Powered, reach: float) -> Inference:
        layout, units = self.layout, self.layout.units_among(self.at)
        if units.min() < 2:
            return Inference("too few groups")
        if self.plain:
            return self._about_plain(fit, reach, int(units[0]))
        by_task = np.maximum(layout.variances(fit.values), layout.ungrouped.variances(fit.values))
        shifts = layout.shifts(fit.values)  # These also allow for a group that lies in two tasks.
        fewest = layout.ungrouped.units_among(self.at).min()
        unseen = 2 * (reach / fewest / len(units)) ** 2
        error = sqrt(max(by_task.sum(), shifts @ shifts) + unseen)
        return from_errors(_METHOD, fit.estimate, error, error, satterthwaite(units), self.rules)

    def _about_plain(self, fit: Powered, reach: float, units: int) -> Inference:
        """Make the inference of a study whose only groups are samples with one input."""
        n = len(self.at)
        error = sqrt(fit.spread / self.n + (1 / n - 1 / self.n) * fit.residual)
        found = from_errors(_METHOD, fit.estimate, error, error, n - 1, self.rules)
        if self.groups is None:
            return found
        shares = np.bincount(self.groups, fit.values - fit.values.mean()) / self.n
        error = sqrt(float(shares @ shares) * units / (units - 1) + 2 * (reach / n) ** 2)
        return wider(found, from_errors(_METHOD, fit.estimate, error, error, units - 1, self.rules))

    @property
    def _groups_at(self) -> Groups:
        return None if self.groups is None else self.groups[self.at]

    def _reach(self, *arms: str) -> float:
        """Return the most by which one arm's score can stray, or by which two arms' can differ."""
        if self.against_baseline and (len(arms) == 1 or self.baseline in arms):
            return TIE
        if self.closed:
            return self.span()
        return float(np.ptp(np.concatenate([self.people[arm] for arm in arms]))) or self.span()
