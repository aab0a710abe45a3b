"""Turns scores into comparisons, verdicts, the ranking and the breakdown."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from math import ceil, log2

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from evenhand.analysis.align import Aligned, tally
from evenhand.analysis.phrases import LOST_TO_LENGTH, OTHER, OVER_REPLICATES
from evenhand.analysis.stats.estimator import Estimator
from evenhand.analysis.stats.inference import Inference, holm
from evenhand.analysis.stats.intervals import ALPHA, error_of
from evenhand.analysis.stats.power import (
    detectable_from,
    rounded_up,
    samples_needed,
    samples_to_clear,
)
from evenhand.core.records.report import (
    Comparison,
    Interval,
    Rank,
    Slice,
    TaskReport,
    Verdict,
    View,
)

MOST_REGRESSED = 1_000
MOST_SLICES = 30


def view_of(scores: Estimator, margin: float | None) -> View:
    """Estimate each arm's score, and compare each arm with the baseline."""
    return views_of([scores], margin)[0]


def views_of(parts: Sequence[Estimator], margin: float | None) -> list[View]:
    """Make a view of each set of samples, with verdicts that allow for all their comparisons."""
    inferences = [{arm: one.compare(arm, one.baseline) for arm in one.challengers} for one in parts]
    p_values = [found.p_value for of_part in inferences for found in of_part.values()]
    earlier = sum(one.rules.earlier_tries for one in parts)
    adjusted = iter(adjust(p_values, parts[0], earlier) if parts else ())
    return [
        View(
            arms={arm: scores.estimate(arm) for arm in scores.values},
            comparisons=tuple(
                _comparison(scores, arm, found, next(adjusted), margin, len(p_values) + earlier)
                for arm, found in of_part.items()
            ),
        )
        for scores, of_part in zip(parts, inferences, strict=True)
    ]


def adjust(p_values: list[float], scores: Estimator, earlier: int = 0) -> list[float]:
    """Adjust p-values by Holm's method for the number of comparisons, these and `earlier` ones.

    At a look, each comparison has an equal share of the look's level instead.
    """
    if not scores.rules.sequential:
        return holm(p_values, earlier)
    return [min(p * len(p_values) * scores.price_of_looks, 1.0) for p in p_values]


def against_baseline(
    arms: Mapping[str, Estimator], study: Estimator, margin: float | None
) -> dict[str, Comparison]:
    """Compare each arm with the baseline on its own samples, and allow for all of them together."""
    found = {arm: scores.compare(arm, scores.baseline) for arm, scores in arms.items()}
    earlier = study.rules.earlier_tries
    adjusted = adjust([one.p_value for one in found.values()], study, earlier)
    return {
        arm: _comparison(arms[arm], arm, one, p_value, margin, len(arms) + earlier)
        for (arm, one), p_value in zip(found.items(), adjusted, strict=True)
    }


def tied_with(best: str, others: Mapping[str, Estimator], study: Estimator) -> list[str]:
    """Give the arms that cannot be told from the best, each by its own scores."""
    p_values = adjust([scores.compare(arm, best).p_value for arm, scores in others.items()], study)
    return [arm for arm, p_value in zip(others, p_values, strict=True) if p_value >= ALPHA]


def by_task(study: Aligned, scores: Estimator) -> dict[str, TaskReport]:
    """Estimate and compare the arms within each task, on those samples that `scores` has."""
    places = np.full(len(study.samples), -1)
    places[scores.in_manifest(np.arange(scores.n))] = np.arange(scores.n)
    parts = [scores.where(places[task][places[task] >= 0]) for task in study.tasks.values()]
    views = views_of(parts, study.protocol.metric.margin)
    return {
        name: TaskReport(
            n=part.n, n_manifest=len(task), arms=view.arms, comparisons=view.comparisons
        )
        for (name, task), part, view in zip(study.tasks.items(), parts, views, strict=True)
    }


def verdict_of(
    gain: float, inference: Inference, p_adjusted: float, margin: float | None
) -> Verdict:
    """Return whether an arm is better, worse, equivalent or inconclusive."""
    ends = inference.interval_90
    if margin is not None and ends is not None and -margin < ends[0] and ends[1] < margin:
        return "equivalent"
    if p_adjusted < ALPHA and gain:
        return "better" if gain > 0 else "worse"
    return "inconclusive"


def with_regressed(view: View, scores: Estimator, study: Aligned) -> View:
    """Add to each comparison the samples on which the arm did worse."""
    comparisons = []
    for comparison in view.comparisons:
        gains = scores.gains(comparison.arm)
        losses = np.flatnonzero(gains < 0)
        largest = losses[np.argsort(gains[losses], kind="stable")[:MOST_REGRESSED]]
        ids = study.ids(scores.in_manifest(largest))
        comparisons.append(replace(comparison, regressed=tuple(ids)))
    return replace(view, comparisons=tuple(comparisons))


def ranking(scores: Estimator, intervals: Mapping[str, tuple[int, int]]) -> tuple[Rank, ...]:
    """Rank the arms that have `intervals` of ranks, and mark those that could be the best."""
    merit = {arm: scores.sign * scores.score(arm) for arm in intervals}
    ordered = sorted(merit, key=lambda arm: -merit[arm])
    rising = sorted(merit.values())
    return tuple(
        Rank(
            arm=arm,
            rank=1 + len(rising) - bisect_right(rising, merit[arm]),
            tied_with_best=intervals[arm][0] == 1,
        )
        for arm in ordered
    )


def breakdown(study: Aligned, scores: Estimator) -> Iterator[Slice]:
    """Split the scores by each column of `metric.breakdown`.

    `scores` is on the intersection. A column's rarest values share one slice.
    """
    for name in dict.fromkeys(study.protocol.metric.breakdown):
        column = study.samples[f"column:{name}"][study.common]
        values = sorted(list(tally(column))[:MOST_SLICES])
        slices = [(value, column == value) for value in values]
        for value, chosen in [*slices, (OTHER, ~column.isin(values))]:
            if chosen.any():
                view = view_of(scores.where(chosen.to_numpy()), study.protocol.metric.margin)
                yield Slice(column=name, value=value, arms=view.arms, comparisons=view.comparisons)


def _comparison(
    scores: Estimator,
    arm: str,
    inference: Inference,
    p_adjusted: float,
    margin: float | None,
    comparisons: int,
) -> Comparison:
    difference = scores.difference(arm, scores.baseline) if scores.n else None
    gains = scores.gains(arm)
    comparison = Comparison(
        arm=arm,
        baseline=scores.baseline,
        n=scores.n,
        difference=difference,
        interval=inference.interval,
        p_value=inference.p_value,
        verdict=verdict_of(scores.sign * (difference or 0), inference, p_adjusted, margin),
        p_adjusted=p_adjusted,
        interval_90=inference.interval_90,
        method=inference.method,
        n_improved=int((gains > 0).sum()),
        n_regressed=int((gains < 0).sum()),
    )
    if comparison.verdict != "inconclusive":
        return comparison
    if comparison.method == LOST_TO_LENGTH:
        return replace(comparison, at_equal_length=inference.at_equal_length or UNSET)
    return _with_power(comparison, scores, comparisons, margin)


def _with_power(
    comparison: Comparison, scores: Estimator, comparisons: int, margin: float | None
) -> Comparison:
    """Add what an inconclusive comparison could detect, and how many samples would settle it.

    It is settled either by showing the difference, or by showing that it is within the margin.
    """
    if comparison.interval is None or comparison.interval[0] == comparison.interval[1]:
        return comparison
    error = error_of(comparison.interval, scores.rules.level)
    detectable, size = detectable_from(error, comparisons), abs(comparison.difference or 0)
    if comparison.method.endswith(OVER_REPLICATES):
        # More samples leave the replicates' spread as it is.
        return replace(comparison, detectable=detectable)
    needed = []
    if size > error * 1e-6:
        # However large the difference, enough samples must differ for a sign test to show it.
        share = max(comparison.n_improved + comparison.n_regressed, 1) / comparison.n
        fewest = rounded_up(ceil(1 + log2(comparisons / ALPHA)) / share)
        needed.append(max(samples_needed(comparison.n, detectable, size), fewest))
    if margin is not None and size < margin and comparison.interval_90:
        needed.append(to_clear(comparison.interval_90, margin - size, scores))
    return replace(comparison, detectable=detectable, samples_needed=min(needed, default=None))


def to_clear(interval_90: Interval, gap: float, scores: Estimator) -> int:
    """Return about how many samples would bring this interval clear of a limit `gap` away."""
    error = error_of(interval_90, scores.rules.level_90)
    units = scores.n if scores.groups is None else int(scores.groups.max()) + 1
    span = scores.ends[1] - scores.ends[0] if scores.ends else scores.span() * scores.closed
    unseen = span * scores.n / units if scores.allows_for_unseen_losses else 0.0
    return samples_to_clear(scores.n, error, gap, unseen)
