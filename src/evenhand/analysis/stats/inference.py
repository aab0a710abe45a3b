"""Works out intervals and p-values from one value for each sample. See docs/method.md.

`groups` numbers each sample's group from 0, and is None where samples are independent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from math import copysign, exp, inf, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.analysis.rules import USUAL, Rules
from evenhand.analysis.stats.intervals import edge, tango, tango_p, wilson, z_of
from evenhand.core.records.report import Difference, Interval

Values = NDArray[np.float64]
Groups = NDArray[np.intp] | None


@dataclass(frozen=True)
class Inference:
    """What the samples say about a difference. Too few give no interval."""

    method: str
    interval: Interval | None = None
    interval_90: Interval | None = None
    p_value: float = 1.0
    at_equal_length: Difference | None = None
    """What the p-value is of, where that is not the judge's own difference."""


TOO_FEW = Inference("too few samples")


def mean_difference(
    differences: Values,
    groups: Groups = None,
    win: float | None = None,
    span: float = 0.0,
    *,
    closed: bool = False,
    always_padded: bool = False,
    rules: Rules = USUAL,
) -> Inference:
    """Return the interval and p-value of the mean of paired differences.

    `win` is the worth of one win: 1 for right/wrong scores, and a half for a win rate.

    `span` is the most by which two scores could differ, and `closed` says that none can pass it.
    `always_padded` is for differences that are not those of one pair of outputs.
    """
    if not len(differences):
        return TOO_FEW
    if win is None:
        found = _continuous(differences, span, rules)
    elif win == 1 and not always_padded and (differences == np.sign(differences)).all():
        found = _tango(differences, win, rules)
    else:
        # Also for win rates: they may have no ties, and Tango then covers 92% at n = 10.
        found = _padded(differences, win, rules)
    bound = (win or (span if closed else 0.0)) if rules.method > 1 else 0.0
    n, mean, any_differ = len(differences), float(differences.mean()), differences.any()
    counted = win and found.method == "Tango"
    # A rare total loss is seldom among a few samples, and a margin must not pass for that.
    if bound and found.interval and any_differ and not counted:
        padded = _padded(differences, bound, rules)
        found = for_margin(found, padded, mean, (differences - mean) / n, rules)
    if groups is not None:
        clustered = _clustered(differences, groups, rules)
        if bound and clustered.interval:
            padded = _clustered(differences, groups, rules, bound)
            shifts = np.bincount(groups, differences - mean) / n
            clustered = for_margin(clustered, padded, mean, shifts, rules)
        found = wider(found, clustered)
    # For independent samples, Tango's own allowance is enough once any of them differs.
    if bound and not (counted and any_differ and groups is None):
        found = with_unseen(found, mean, bound, units_in(n, groups), rules)
    if rules.method > 1:
        found = floored(found, differences, groups)
    return found if win is None else within(found, max(win, float(np.abs(differences).max())))


def units_in(n: int, groups: Groups) -> float:
    """Count the independent samples that `n` in these groups are worth, if each group agrees."""
    return n if groups is None else n * n / float(np.square(np.bincount(groups)).sum())


def for_margin(
    found: Inference, padded: Inference, mean: float, shifts: Values, rules: Rules
) -> Inference:
    """Take the padded 90% interval, and lengthen it where a few large differences skew it.

    A study that saw too few of those also underrates its error, and with padding alone passes up
    to 10% of the time. As in Wilson's interval, the error is therefore taken at the interval's end.
    `shifts` has what each sample or group adds to the mean.
    """
    variance, ends = float(shifts @ shifts), padded.interval_90
    if variance:
        z = z_of(rules.level_90)
        lean = z * z * float((shifts**3).sum()) / variance / 2
        end = mean + lean + copysign(sqrt(lean**2 + z * z * variance), lean)
        ends = hull(ends, (end, end))
    return replace(found, interval_90=ends)


def with_unseen(
    found: Inference, mean: float, span: float, units: float, rules: Rules
) -> Inference:
    """Lengthen the 90% interval by the share of total losses or gains that `units` could miss.

    That is about 3 / `units`. Padding allows for 2.3 / `units`, which is missed one time in ten.
    """
    share = 1 - ((1 - rules.level_90) / 2) ** (1 / float(units))
    ends = (mean - share * (span + mean), mean + share * (span - mean))
    return replace(found, interval_90=hull(found.interval_90, ends))


def floored(found: Inference, differences: Values, groups: Groups) -> Inference:
    """Raise a p-value to the least that a sign test could give: four to nothing is no winner."""
    moved = differences != 0
    differing = np.count_nonzero(moved if groups is None else np.bincount(groups, moved))
    return replace(found, p_value=max(found.p_value, float(least_p(differing))))


def least_p(differing: Any) -> Any:
    """Return the least p-value that a sign test gives on so many samples or groups."""
    return np.minimum(0.5 ** np.minimum(differing - 1.0, 1_000), 1.0)


def within(found: Inference, limit: float) -> Inference:
    """Clip a difference's intervals to what the scale allows."""
    wide, narrow = (clipped(ends, -limit, limit) for ends in (found.interval, found.interval_90))
    return Inference(found.method, wide, narrow, found.p_value)


def stretched(found: Inference, factor: float) -> Inference:
    """Give the same inference for scores that are `factor` times as large."""
    wide, narrow = (
        ends and (ends[0] * factor, ends[1] * factor)
        for ends in (found.interval, found.interval_90)
    )
    return replace(found, interval=wide, interval_90=narrow)


def mean_interval(
    values: Values,
    groups: Groups,
    right_wrong: bool,
    low: float | None,
    high: float | None,
    rules: Rules = USUAL,
) -> Interval | None:
    """Return the interval of one arm's mean, on a scale from `low` to `high`."""
    n, mean = len(values), float(values.mean())
    interval: Interval | None
    if right_wrong:
        interval = wilson(float(values.sum()), n, rules.level)
    elif not _constant(values):
        interval = _t(values, "t", rules).interval
    elif low is None or high is None:
        interval = None
    else:
        # Equal scores are no proof that all are equal: this share of samples could lie anywhere.
        unseen = wilson(0, n, rules.level)[1]
        interval = (mean - unseen * (mean - low), mean + unseen * (high - mean))
    if groups is not None:
        interval = hull(interval, _clustered(values, groups, rules).interval)
    return clipped(interval, low, high)


def clipped(interval: Interval | None, low: float | None, high: float | None) -> Interval | None:
    """Clip an interval to the bounds that are given."""
    if interval is None:
        return None
    return (
        float(max(interval[0], -inf if low is None else low)),
        float(min(interval[1], inf if high is None else high)),
    )


def from_errors(
    method: str, centre: float, below: float, above: float, freedom: float, rules: Rules = USUAL
) -> Inference:
    """Make a t interval and its test, from a standard error on each side of `centre`."""
    from scipy.special import stdtr

    def at(level: float) -> Interval:
        reach = t_of(level, freedom)
        return centre - reach * below, centre + reach * above

    error = below if centre > 0 else above
    p_value = 2 * float(stdtr(freedom, -abs(centre) / error)) if error else float(centre == 0)
    return Inference(method, at(rules.level), at(rules.level_90), p_value)


@lru_cache(maxsize=256)
def t_of(level: float, freedom: float) -> float:
    """Return how many standard errors a two-sided t interval at this level reaches."""
    return t_at(1 - level, freedom)


def t_at(alpha: float, freedom: float) -> float:
    """Do as `t_of` does, given the chance of a miss, which may be very small."""
    # Imported late, since a study of right and wrong answers never needs it.
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, alpha / 2))


def p_where(excludes_zero: Callable[[float], bool]) -> float:
    """Return the p-value of an interval: the least chance of a miss at which it excludes 0."""
    return exp(edge(lambda log_p: excludes_zero(exp(log_p)), 0.0, -60.0))


def holm(p_values: list[float], unseen: int = 0) -> list[float]:
    """Adjust p-values by Holm's method, as if `unseen` more comparisons had shown nothing."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) + unseen - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


def _tango(differences: Values, win: float, rules: Rules) -> Inference:
    gained, lost = int((differences > 0).sum()), int((differences < 0).sum())

    def at(level: float) -> Interval:
        low, high = tango(gained, lost, len(differences), level)
        return low * win, high * win

    return Inference("Tango", at(rules.level), at(rules.level_90), tango_p(gained, lost))


def _continuous(differences: Values, span: float, rules: Rules) -> Inference:
    if len(differences) < 2:
        return TOO_FEW
    if not _constant(differences):
        return _t(differences, "paired t", rules)
    # The t interval would have no width, so count wins and losses instead.
    size = abs(float(differences.mean())) or span
    return _tango(differences, size, rules) if size else Inference("no variation")


def _constant(values: Values) -> bool:
    """But for rounding."""
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def _t(values: Values, method: str, rules: Rules) -> Inference:
    error = float(values.std(ddof=1)) / sqrt(len(values))
    return from_errors(method, float(values.mean()), error, error, len(values) - 1, rules)


def _padded(differences: Values, span: float, rules: Rules) -> Inference:
    return _t(np.append(differences, (span, -span)), "paired t with two extra differences", rules)


def _clustered(
    values: Values, groups: NDArray[np.intp], rules: Rules, pad: float = 0.0
) -> Inference:
    """The jackknife over groups: the usual cluster-robust error, and safer on uneven groups.

    With `pad`, two more groups differ by that much, one each way. They have the size of the group
    that the average sample is in.
    """
    sizes, sums = np.bincount(groups).astype(np.float64), np.bincount(groups, values)
    if len(sizes) < 2:
        return Inference("too few groups")
    if pad:
        size = sizes @ sizes / len(values)
        sizes, sums = np.append(sizes, (size, size)), np.append(sums, (size * pad, -size * pad))
    n = float(sizes.sum())
    mean = float(values.sum()) / n
    shifts = (sums - sizes * mean) / (n - sizes)
    error = sqrt(float(shifts @ shifts) * (len(sizes) - 1) / len(sizes))
    return from_errors("cluster-robust t", mean, error, error, len(sizes) - 1, rules)


def wider(plain: Inference, clustered: Inference) -> Inference:
    """Join the plain and the clustered inference, taking the more cautious of each part.

    A few groups can agree by chance, so grouping may widen an interval but never narrow it.
    """
    return Inference(
        clustered.method,
        hull(plain.interval, clustered.interval),
        hull(plain.interval_90, clustered.interval_90),
        max(plain.p_value, clustered.p_value),
    )


def hull(one: Interval | None, other: Interval | None) -> Interval | None:
    """Return the shortest interval that holds both."""
    if one is None or other is None:
        return None
    return min(one[0], other[0]), max(one[1], other[1])
