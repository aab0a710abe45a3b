"""Compares every arm with every other, for the intervals of their ranks.

200 arms have 19,900 pairs, so the p-values of a plain mean or median are worked out as matrices.
"""

from itertools import combinations
from math import erfc

import numpy as np

from evenhand.analysis.rules import LEVEL
from evenhand.analysis.stats.estimator import TIE, Estimator
from evenhand.analysis.stats.inference import Groups, Values, holm, least_p, t_of
from evenhand.analysis.stats.intervals import ALPHA
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.medians import Median, freedom_of, median_interval, sides
from evenhand.analysis.stats.strata import Strata


def rank_intervals(scores: Estimator) -> dict[str, tuple[int, int]]:
    """Return the best and the worst rank that each arm could have.

    The best is 1 plus the arms shown to be better, and the worst is all arms less those shown to be
    worse.
    """
    arms = scores.ranked
    if len(arms) < 3 or not scores.n:
        return {}
    pairs = np.triu_indices(len(arms), 1)
    shown = np.zeros((len(arms), len(arms)), dtype=bool)
    adjusted = np.array(holm(p_values(scores, arms)[pairs].tolist()))
    shown[pairs] = adjusted * scores.price_of_looks < ALPHA
    merit = np.array([scores.sign * scores.score(arm) for arm in arms])
    beats = (shown | shown.T) & (merit[:, None] > merit)
    best, worst = 1 + beats.sum(axis=0), len(arms) - beats.sum(axis=1)
    return {arm: (int(low), int(high)) for arm, low, high in zip(arms, best, worst, strict=True)}


def p_values(scores: Estimator, arms: list[str]) -> Values:
    """Return the p-value of every pair of arms, as a matrix."""
    if scores.replicates or type(scores) not in (Mean, Median):
        each = np.ones((len(arms), len(arms)))
        for i, j in combinations(range(len(arms)), 2):
            each[i, j] = each[j, i] = scores.compare(arms[j], arms[i]).p_value
        return each
    values = np.array([scores.values[arm] for arm in arms])
    differing = _differing(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        if not isinstance(scores, Mean):
            found = _of_medians(scores, values)
        else:
            # Arms that move together would otherwise lose their difference to rounding.
            found = _of_means(scores, arms, values - values[0], differing)
    if scores.groups is not None:
        differing = _differing(values, scores.groups)
    floored: Values = np.maximum(np.nan_to_num(found, nan=1.0), least_p(differing))
    return floored


def _of_means(scores: Mean, arms: list[str], values: Values, differing: Values) -> Values:
    n, counted = scores.n, scores.against_baseline or scores.right_wrong
    strata = scores.layout
    centres = np.array([strata.means(row).mean() for row in values])
    gaps, win = centres[:, None] - centres, np.ones((len(arms), len(arms)))
    if scores.against_baseline and arms[0] == scores.baseline:
        win[0] = win[:, 0] = TIE

    def by_t(units: Strata) -> Values:
        variance = _squares(np.array([units.shifts(row) for row in values]))
        if scores.strata:
            span = win if counted else scores.span()
            variance += span**2 * np.where(variance > 0, units.unseen(counted), units.unseen(True))
        elif len(units.shifts(values[0])) < 2:
            return np.ones(gaps.shape)
        return _p(gaps / np.sqrt(variance), units.freedom)

    if counted and not scores.strata:
        squares, sums = _squares(values), gaps * n
        spread = (squares + 2 * win**2 - sums**2 / (n + 2)) / (n + 1)
        whole = (win == 1) & (np.abs(squares - differing) < 1e-6)
        plain = _p(sums / np.sqrt(differing), np.inf)
        if not whole.all():
            plain = np.where(whole, plain, _p(sums / np.sqrt(spread * (n + 2)), n + 1))
    else:
        plain = by_t(strata.ungrouped)
    return np.asarray(plain if scores.groups is None else np.maximum(plain, by_t(strata)))


def _of_medians(scores: Estimator, values: Values) -> Values:
    ends = np.array([median_interval(row, scores.groups) or (np.nan, np.nan) for row in values])
    centres, freedom = np.median(values, axis=1), freedom_of(scores.groups)
    signs = np.array([sides(row, scores.groups) for row in values])
    lengths = np.sqrt((signs**2).sum(axis=1) + 2)
    correlation = signs @ signs.T / np.outer(lengths, lengths)
    down, up = (centres - ends[:, 0])[:, None], ends[:, 1] - centres
    below = np.sqrt(down**2 + up**2 - 2 * correlation * down * up) / t_of(LEVEL, freedom)
    gaps = centres[:, None] - centres
    return _p(gaps / np.where(gaps > 0, below, below.T), freedom)


def _p(statistics: Values, freedom: float) -> Values:
    if freedom == np.inf:
        # Spares a study of right and wrong answers the import of SciPy.
        return np.asarray(np.vectorize(erfc)(np.abs(statistics) / np.sqrt(2)))
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(statistics)))


def _squares(rows: Values) -> Values:
    """Return, for each two rows, the sum of their squared differences."""
    products = rows @ rows.T
    own = np.diag(products)
    squares: Values = np.maximum(own[:, None] + own - 2 * products, 0)
    return squares


def _differing(values: Values, groups: Groups = None) -> Values:
    """Count, for each two rows, the samples or groups in which they differ beyond rounding."""
    order = np.arange(values.shape[1]) if groups is None else np.argsort(groups, kind="stable")
    rows = (values / (np.abs(values).max() or 1)).astype(np.float32)[:, order]
    starts = None if groups is None else np.flatnonzero(np.diff(groups[order], prepend=-1))
    counts = np.zeros((len(rows), len(rows)))
    for i, row in enumerate(rows[:-1]):
        differs = rows[i + 1 :] != row
        if starts is not None:
            differs = np.logical_or.reduceat(differs, starts, axis=1)
        counts[i, i + 1 :] = np.count_nonzero(differs, axis=1)
    return counts + counts.T
