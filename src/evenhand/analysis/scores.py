"""Works out one score for each sample in each arm, and chooses the estimator that sums them up."""

from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.phrases import count, short
from evenhand.analysis.rules import Rules
from evenhand.analysis.stats.estimator import TIE, Estimator
from evenhand.analysis.stats.inference import Values
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.medians import Median
from evenhand.core.errors import InputError
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import OVER_REPEATS
from evenhand.core.records.report import Interval


def both_sets(study: Aligned, scale: Scale) -> tuple[Estimator, Estimator]:
    """Return the scores on the intersection and on the full set, before any become wins."""
    scores = judged(study, scale)
    if study.protocol.metric.aggregate in OVER_REPEATS:
        full = replace(scores, values={arm.name: passes(study, arm) for arm in study.arms})
        return full.where(study.common), full
    return scores.where(study.common), with_failures(study, scores, worst_score(study, scale))


def as_aggregated(study: Aligned, scores: Estimator) -> Estimator:
    """Turn scores into wins over the baseline, where the protocol asks for a win rate."""
    asked = study.protocol.metric.aggregate == "win_rate" and len(study.arms) > 1
    return scores.as_wins() if asked and not scores.against_baseline else scores


def between_runs(study: Aligned, scale: Scale) -> tuple[Estimator, float | None]:
    """Give the full set of arms that are one arm's runs, and the score that a failure gets there.

    The study's margin, early looks and baseline have no part in that comparison.
    """
    scores = replace(judged(study, scale), against_baseline=False, unranked=(), rules=Rules())
    worst = worst_of(study, _row_scores(study), scale, None)
    if study.protocol.metric.aggregate in OVER_REPEATS:
        return replace(scores, values={arm.name: passes(study, arm) for arm in study.arms}), worst
    return with_failures(study, scores, worst), worst


def of_study(
    study: Aligned,
    values: dict[str, Values],
    scale: Scale,
    estimator: type[Estimator] = Mean,
    **kind: Any,
) -> Estimator:
    """Make the estimator of any measure, over all of a study's samples."""
    return estimator(
        values,
        scale,
        groups=study.groups,
        unranked=study.protocol.resize_only,
        tasks=study.task_codes,
        rules=study.rules,
        **kind,
    )


def pass_rate(right: int, repeats: int, k: int, every: bool = False) -> float:
    """Return the chance that any, or `every` one, of k repeats drawn from these is right."""
    if every:
        return comb(right, k) / comb(repeats, k)
    return 1 - comb(repeats - right, k) / comb(repeats, k)


def passes(study: Aligned, arm: AlignedArm, without_outages: bool = False) -> Values:
    """Give each sample's pass@k or pass-all-k. A failed repeat is a wrong one.

    `without_outages` leaves those repeats out, and gives NaN where fewer than k remain.
    """
    metric, scores = study.protocol.metric, arm.rows["score"].to_numpy()
    k = metric.k or 1
    if not all_right_or_wrong(scores[arm.ok_rows]):
        raise InputError(
            f"{metric.aggregate} needs scores that are right (1) or wrong (0), and {arm.name} has "
            "others. Use the mean, or a judge that gives only those two."
        )
    repeats = np.bincount(arm.positions, minlength=arm.n)
    right = np.bincount(arm.positions[arm.ok_rows & (scores == 1)], minlength=arm.n)
    if (few := arm.ok & (repeats < k)).any():
        raise InputError(
            f"k is {k}, but {arm.name} has {count(repeats[few][0], 'repeat')} of the sample "
            f'"{short(study.first_ids(few)[0])}". Give every sample {k} or more rows, numbered in '
            "`repeat`, or lower k."
        )
    if without_outages:
        repeats = np.bincount(arm.positions[~arm.outage_rows], minlength=arm.n)
    most = repeats.max(initial=0) + 1
    codes, seen = pd.factorize(np.maximum(repeats, k) * most + right)
    every = metric.aggregate == "pass_all_k"
    rates = [pass_rate(int(key % most), int(key // most), k, every) for key in seen]
    return np.where(without_outages & (repeats < k), np.nan, np.take(rates, codes))


def worst_score(study: Aligned, scale: Scale) -> float | None:
    """Return the score that a failed sample gets in the full set."""
    return worst_of(study, _row_scores(study), scale, study.protocol.metric.margin)


def margin_range(seen: Values, scale: Scale) -> Interval:
    """Give the range that a margin allows for. An open end is the furthest score seen, or 0."""
    low = min(float(seen.min()), 0.0) if scale.low is None else scale.low
    return low, float(seen.max()) if scale.high is None else scale.high


def of_range(study: Aligned, seen: Values, scale: Scale) -> dict[str, Any]:
    """Give the fields of Scores that follow from the scale, and from all rows' scores on it."""
    kind: dict[str, Any] = {"right_wrong": is_right_or_wrong(seen, scale)}
    if study.rules.method < 3 or not len(seen):
        return kind
    low, high = ends = margin_range(seen, scale)
    at_ends, closed = bool(np.isin(seen, ends).all()), ends == (scale.low, scale.high)
    if low < high and not kind["right_wrong"] and (at_ends or not closed):
        kind |= {"ends": ends, "at_ends": at_ends}
    return kind


def worst_of(study: Aligned, seen: Values, scale: Scale, margin: float | None) -> float | None:
    """Return the worst score on a scale.

    The bad end of the judge's range. Where it is open: the margin's, or else the worst seen.
    """
    if margin is not None and study.rules.method > 2 and len(seen):
        return margin_range(seen, scale)[scale.better == "lower"]
    end, worst = (scale.low, np.min) if scale.better == "higher" else (scale.high, np.max)
    if end is not None:
        return end
    return float(worst(seen)) if len(seen) else None


def judged(study: Aligned, scale: Scale) -> Estimator:
    """Return the judge's scores, averaged over each sample's ok repeats. NaN marks none."""
    values = {arm.name: arm.scores for arm in study.arms}
    pairwise = study.protocol.judge is not None and study.protocol.judge.pairwise
    return of_study(
        study,
        values,
        scale,
        Median if study.protocol.metric.aggregate == "median" and not pairwise else Mean,
        **of_range(study, _row_scores(study), scale),
        against_baseline=pairwise,
    )


def with_failures(study: Aligned, scores: Estimator, worst: float | None) -> Estimator:
    """Return the full set, in which a failed repeat or a missing row gets the worst score."""
    if worst is None:
        return scores.where(np.zeros(scores.n, dtype=bool))
    values = {
        arm.name: np.nan_to_num(
            arm.mean(np.where(arm.ok_rows, arm.rows["score"], worst)), nan=worst
        )
        for arm in study.arms
    }
    if scores.against_baseline:
        # With no baseline output to judge against, an answer wins and a failure ties.
        answered = study.arms[0].ok
        for arm in study.arms[1:]:
            values[arm.name] = np.where(answered, values[arm.name], np.where(arm.ok, 1.0, TIE))
        values[scores.baseline] = np.full(scores.n, TIE)
    return replace(scores, values=values, right_wrong=scores.right_wrong and worst in (0, 1))


def all_right_or_wrong(scores: Values) -> bool:
    """Return whether every score is 0 or 1."""
    return bool(((scores == 0) | (scores == 1)).all())


def is_right_or_wrong(scores: Values, scale: Scale) -> bool:
    """Return whether scores mean right or wrong.

    On a wider scale, such as drift's, a run of zeros is no run of wrong answers.
    """
    return (scale.high or 1) <= 1 and all_right_or_wrong(scores)


def _row_scores(study: Aligned) -> Values:
    return np.concatenate([arm.rows["score"].to_numpy()[arm.ok_rows] for arm in study.arms])
