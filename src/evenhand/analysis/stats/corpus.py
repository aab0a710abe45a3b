"""The estimator for a metric over the whole corpus: BLEU, chrF or macro-F1.

Such a metric is a function of the sum of the samples' counts. The jackknife turns it into one value
for each sample, whose mean is the metric, and those are compared as any mean is.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.analysis.align import Mask
from evenhand.analysis.stats.estimator import minus
from evenhand.analysis.stats.inference import Inference, Values, floored
from evenhand.analysis.stats.means import Mean
from evenhand.core.records.report import Estimate

Counts = Any
"""A SciPy sparse array by rows, with one for each sample."""
Jackknife = Callable[[Counts], tuple[float, Values]]
"""Gives a metric on all the samples, and without each one of them."""

BLEU_ORDERS = 4
_NOTHING = 1e-9


def bleu(counts: Values) -> Values:
    """Work out each row's BLEU, smoothed as sacrebleu does by default.

    A row holds the lengths of the output and of the reference, each order's matches, and each
    order's n-grams.
    """
    length, wanted = counts[:, 0], counts[:, 1]
    matches, totals = counts[:, 2 : 2 + BLEU_ORDERS], counts[:, 2 + BLEU_ORDERS :]
    unmatched = matches < _NOTHING
    smoothed = np.where(unmatched, 0.5 ** unmatched.cumsum(axis=1), matches)
    precision = np.log(smoothed / np.maximum(totals, _NOTHING)).mean(axis=1)
    brevity = np.minimum(1 - wanted / np.maximum(length, _NOTHING), 0)
    defined = ~unmatched.all(axis=1) & (totals > _NOTHING).all(axis=1)
    return np.where(defined, 100 * np.exp(precision + brevity), 0.0)


def chrf(counts: Values) -> Values:
    """Work out each row's chrF, in which recall counts twice.

    For each order, a row holds the n-grams of the output, those of the reference, and the matches.
    """
    given, wanted, matches = counts[:, 0::3], counts[:, 1::3], counts[:, 2::3]
    used = (given > _NOTHING) & (wanted > _NOTHING)
    precision, recall = (
        (used * matches / np.maximum(whole, _NOTHING)).sum(axis=1) / used.sum(axis=1).clip(1)
        for whole in (given, wanted)
    )
    return np.asarray(500 * precision * recall / np.maximum(4 * precision + recall, _NOTHING))


def _by_rows(metric: Callable[[Values], Values]) -> Jackknife:
    def jackknife(counts: Counts) -> tuple[float, Values]:
        rows = counts.toarray()
        total = rows.sum(axis=0, keepdims=True)
        return float(metric(total)[0]), metric(total - rows)

    return jackknife


def macro_f1(counts: Counts) -> tuple[float, Values]:
    """Work out the mean F1 of the classes that occur, on all the samples and without each.

    A row holds each class's hits, and then each one's predictions plus truths.
    """
    n, classes = counts.shape[0], counts.shape[1] // 2
    hits, sizes = np.split(counts.sum(axis=0), 2)
    scores, occur = 2 * hits / np.maximum(sizes, _NOTHING), np.count_nonzero(sizes)
    # A sample touches few classes, and only those change when it is left out.
    own = counts[:, classes:].tocoo()
    rest = sizes[own.col] - own.data
    own_hits = np.asarray(counts[own.row, own.col]).ravel() if own.nnz else own.data
    without = np.where(rest > _NOTHING, 2 * (hits[own.col] - own_hits) / rest.clip(_NOTHING), 0)
    sums = scores.sum() + np.bincount(own.row, without - scores[own.col], n)
    left = occur - np.bincount(own.row, rest <= _NOTHING, n)
    return float(scores.sum() / max(occur, 1)), sums / left.clip(1)


METRICS: dict[str, Jackknife] = {
    "bleu": _by_rows(bleu),
    "chrf": _by_rows(chrf),
    "macro_f1": macro_f1,
}


@dataclass(frozen=True)
class Corpus(Mean):
    """Estimates a metric over the corpus from `counts`.

    `values` are the judge's scores of single samples, which only say where an arm regressed.
    """

    metric: str = "bleu"
    counts: dict[str, list[Counts]] = field(default_factory=dict)
    """For each arm, those of each replicate. Repeats are averaged within their sample."""
    answered: dict[str, list[Counts]] = field(default_factory=dict)
    """For each arm that had outages, its counts without them."""

    def score(self, arm: str) -> float:
        return self._as_mean.score(arm)

    def estimate(self, arm: str) -> Estimate:
        return self._as_mean.estimate(arm)

    def replicate_scores(self, arm: str) -> list[float]:
        return self._as_mean.replicate_scores(arm)

    def compare(self, arm: str, other: str) -> Inference:
        found = self._as_mean.compare(arm, other)
        found = replace(found, method=f"jackknife, {found.method}")
        # One changed sample moves every jackknife value, so the sign test goes by the counts.
        return floored(found, minus(self._prints[arm], self._prints[other]), self.groups)

    def contrast(self, weights: Mapping[str, float]) -> tuple[float, Inference]:
        difference, found = self._as_mean.contrast(weights)
        changed = Mean(self._prints, self.scale)._summed(weights)
        return difference, floored(found, changed, self.groups)

    def without_outages(self, tables: Mapping[str, Values]) -> Self:
        counts = self.counts | {arm: self.answered[arm] for arm in tables}
        return replace(self.with_tables(tables), counts=counts)

    def where(self, samples: Mask | NDArray[np.intp]) -> Self:
        rows = np.arange(self.n)[samples]
        counts, answered = (
            {arm: [one[rows] for one in of_arms[arm]] for arm in self.values if arm in of_arms}
            for of_arms in (self.counts, self.answered)
        )
        return replace(super().where(samples), counts=counts, answered=answered)

    @cached_property
    def _as_mean(self) -> Mean:
        tables = {
            arm: np.column_stack([self._jackknifed(one) for one in self.counts[arm]])
            for arm in self.values
        }
        layout = Mean({}, self.scale, groups=self.groups, tasks=self.tasks, rules=self.rules)
        return replace(layout, shared=self.shared).with_tables(tables)

    def _jackknifed(self, counts: Counts) -> Values:
        """Return each sample's jackknife value. In a suite, each task is a corpus of its own."""
        values = np.zeros(self.n)
        for task in range(len(self.layout.sizes)):
            rows = np.flatnonzero(self.layout.tasks == task)
            whole, without = METRICS[self.metric](counts[rows])
            values[rows] = whole + (len(rows) - 1) * (without.mean() - without)
        return values

    @cached_property
    def _prints(self) -> dict[str, Values]:
        """A number for each sample, which is equal in two arms just where their counts are."""
        weights = np.random.default_rng(0).random(self.counts[self.baseline][0].shape[1])
        return {
            arm: np.mean([one @ weights for one in self.counts[arm]], axis=0) for arm in self.values
        }
