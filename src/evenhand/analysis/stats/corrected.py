"""Corrects the judge's scores by people's labels on a random draw of the samples.

This is prediction-powered inference with a tuned weight (Angelopoulos et al. 2023), on the full
set: an output that failed has the worst score for people as for the judge.
"""

import dataclasses
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from evenhand.analysis.align import Aligned, Mask
from evenhand.analysis.decision.verdicts import view_of, with_regressed
from evenhand.analysis.phrases import count
from evenhand.analysis.scores import margin_range
from evenhand.analysis.stats import power
from evenhand.analysis.stats.estimator import Estimator, minus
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
from evenhand.analysis.stats.support import REPEATED, no_labels_with
from evenhand.core.errors import InputError
from evenhand.core.records.labels import Labels
from evenhand.core.records.report import Agreement, Comparison, Corrected, Estimate

MOST_SKIPPED = 0.05
LOPSIDED = 6
"""So many more skips in one arm than in another are no accident."""


class Powered(NamedTuple):
    estimate: float
    weight: float
    spread: float
    """The variance of people's values."""
    residual: float
    """The variance of what the judge leaves unexplained."""
    shares: Values
    """What each sample adds to the estimate's error."""


def powered(people: Values, judged: Values, at: NDArray[np.intp], span: float) -> Powered:
    """Estimate a mean from people's scores of some samples and the judge's of all.

    `people` has the values of the samples `at`, and `judged` those of all.
    """
    ours = judged[at]
    slope = np.cov(people, ours)[0, 1] / ours.var(ddof=1) if np.ptp(ours) else 0.0
    weight = float(np.clip(slope, 0, 1))
    rest = people - weight * ours
    spread, residual = (float(np.append(one, (span, -span)).var(ddof=1)) for one in (people, rest))
    shares = weight * (judged - judged.mean()) / len(judged)
    shares[at] += (rest - rest.mean()) / len(at)
    return Powered(float(rest.mean() + weight * judged.mean()), weight, spread, residual, shares)


@dataclass(frozen=True)
class Labelled(Mean):
    """`values` are the judge's, and `people` the labels of the samples `at`."""

    people: dict[str, Values] = field(default_factory=dict)
    at: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    def where(self, samples: Mask | NDArray[np.intp]) -> Self:
        kept = super().where(samples)
        places = np.full(self.n, -1)
        places[samples] = np.arange(kept.n)
        at = places[self.at]
        people = {arm: labels[at >= 0] for arm, labels in self.people.items()}
        if (at >= 0).sum() < 2 and kept.n:
            # So few labels can correct nothing, which leaves no sample with a corrected score.
            return self.where(np.zeros(0, dtype=np.intp))
        return dataclasses.replace(kept, people=people, at=at[at >= 0])

    def score(self, arm: str) -> float:
        return self.estimate(arm).score or 0.0

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        low, high = self.scale.low, self.scale.high
        # The two extra values stand on either side of the scores, wherever those lie.
        middle = float(self.people[arm].mean())
        fit = powered(
            self.people[arm] - middle, self.values[arm] - middle, self.at, self._reach(arm)
        )
        score = float(np.clip(middle + fit.estimate, low, high))
        interval = self._about(fit._replace(estimate=score), self._reach(arm)).interval
        return Estimate(n=self.n, score=score, interval=clipped(interval, low, high))

    def fit(self, arm: str, other: str) -> Powered:
        """Fit the corrected estimate of one arm's difference from another."""
        people, judged = (minus(one[arm], one[other]) for one in (self.people, self.values))
        return powered(people, judged, self.at, self._reach(arm, other))

    def difference(self, arm: str, other: str) -> float:
        limit = self.span() if self.closed else np.inf
        return float(np.clip(self.fit(arm, other).estimate, -limit, limit))

    def _on_its_scale(self, arm: str, other: str) -> Inference:
        if not self.n:
            return TOO_FEW
        difference, span = self.difference(arm, other), self.span()
        fit = self.fit(arm, other)._replace(estimate=difference)
        found = self._about(fit, self._reach(arm, other))
        if self.rules.method > 2:
            found = floored(found, minus(self.people[arm], self.people[other]), self._groups_at)
        if not self.closed:
            return found
        units = units_in(len(self.at), self._groups_at)
        return within(with_unseen(found, difference, span, units, self.rules), span)

    def gains(self, arm: str) -> Values:
        """Return each sample's gain over the baseline by people's labels, or 0 where it has
        none.
        """
        gains = np.zeros(self.n)
        gains[self.at] = self.sign * minus(self.people[arm], self.people[self.baseline])
        return gains

    def _about(self, fit: Powered, reach: float) -> Inference:
        n, method = len(self.at), "prediction-powered t"
        error = sqrt(fit.spread / self.n + (1 / n - 1 / self.n) * fit.residual)
        found = from_errors(method, fit.estimate, error, error, n - 1, self.rules)
        if self.groups is None:
            return found
        if (labelled := len(np.unique(self.groups[self.at]))) < 2:
            return Inference("too few groups")
        shares = np.bincount(self.groups, fit.shares)
        error = sqrt(float(shares @ shares) * labelled / (labelled - 1) + 2 * (reach / n) ** 2)
        grouped = from_errors(method, fit.estimate, error, error, labelled - 1, self.rules)
        return wider(found, grouped)

    @property
    def _groups_at(self) -> Groups:
        return None if self.groups is None else self.groups[self.at]

    def _reach(self, *arms: str) -> float:
        if self.closed:
            return self.span()
        return float(np.ptp(np.concatenate([self.people[arm] for arm in arms]))) or self.span()


def correct(study: Aligned, full: Estimator, labels: Labels) -> tuple[Corrected, Labelled | None]:
    """Correct the judge's scores by people's labels.

    The report's part, and the scores behind it unless they are withheld.
    """
    if any((np.diff(arm.positions) == 0).any() for arm in study.arms):
        raise InputError(no_labels_with(REPEATED))
    ids = list(dict.fromkeys(labels.drawn))
    drawn = pd.Index(study.samples["sample_id"]).get_indexer(pd.Index(ids, dtype="str"))
    known = [name for name, position in zip(ids, drawn, strict=True) if position >= 0]
    drawn = drawn[drawn >= 0] if full.n else drawn[:0]
    people, skipped, errors = {}, {}, {}
    for arm in study.arms:
        scores, judged = labels.scores.get(arm.name, {}), full.values[arm.name][drawn]
        given = np.array([scores.get(name, np.nan) for name in known[: len(drawn)]], dtype=float)
        read = np.isfinite(given)
        errors[arm.name] = _agreement(judged[read], given[read])
        people[arm.name] = np.where(read, given, judged)
        skipped[arm.name] = ~read & arm.ok[drawn]
    whole = ~np.logical_or.reduce([*skipped.values()])
    outputs = sum(one.n for one in errors.values())
    wrong = sum(one.too_high + one.too_low for one in errors.values())
    corrected = Corrected(
        n_labelled=int(whole.sum()) if outputs else 0,
        agreement=1 - wrong / outputs if outputs else None,
        errors=errors,
        vouched=labels.vouched,
        n_outdated=labels.n_outdated,
    )
    if reason := _unsound(corrected, skipped, whole):
        return replace(corrected, withheld=reason), None
    seen = np.concatenate([*people.values(), *full.values.values()])
    labelled = Labelled(
        full.values,
        full.scale,
        groups=full.groups,
        unranked=full.unranked,
        rules=full.rules,
        ends=None if full.closed or full.rules.method < 3 else margin_range(seen, full.scale),
        people={arm: values[whole] for arm, values in people.items()},
        at=drawn[whole],
    )
    margin = study.protocol.metric.margin
    view = with_regressed(view_of(labelled, margin), labelled, study)
    needed = [_needed(labelled, one, margin) for one in view.comparisons]
    return replace(
        corrected,
        arms=view.arms,
        comparisons=tuple(replace(one, samples_needed=None) for one in view.comparisons),
        labels_needed=min(filter(None, needed), default=None),
    ), labelled


def _agreement(judged: Values, given: Values) -> Agreement:
    gaps = minus(judged, given)
    return Agreement(
        n=len(gaps),
        agreement=float((gaps == 0).mean()) if len(gaps) else None,
        too_high=int((gaps > 0).sum()),
        too_low=int((gaps < 0).sum()),
    )


def _unsound(corrected: Corrected, skipped: dict[str, Mask], whole: Mask) -> str | None:
    """What a labeller leaves out is no random draw, and could be where one arm is weak."""
    skips = {arm: int(samples.sum()) for arm, samples in skipped.items()}
    most = max(skips, key=skips.__getitem__)
    changed = f", and {count(corrected.n_outdated, 'label')} no longer count"
    changed = changed if corrected.n_outdated > 1 else ""
    lopsided = skips[most] - min(skips.values()) >= LOPSIDED
    if skips[most] and (lopsided or (~whole).mean() > MOST_SKIPPED):
        return (
            f"{(~whole).sum():,} of the {count(len(whole), 'sample')} drawn lack a label for some "
            f"output ({skips[most]:,} in {most}){changed}. What is left out could favour an arm. "
            "Label those outputs too."
        )
    if corrected.n_labelled < power.FEWEST_LABELS:
        return (
            f"Every arm is labelled in {count(corrected.n_labelled, 'sample')}{changed}. A "
            f"correction needs {power.FEWEST_LABELS}."
        )
    return None


def _needed(labelled: Labelled, comparison: Comparison, margin: float | None) -> int | None:
    if comparison.verdict != "inconclusive":
        return None
    fit, done = labelled.fit(comparison.arm, comparison.baseline), len(labelled.at)
    total = power.labels_needed(
        labelled.n, fit.estimate, len(labelled.challengers), margin, fit.spread, fit.residual
    )
    return None if total is None or done == labelled.n else max(total - done, 1)
