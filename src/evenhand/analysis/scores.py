"""Works out one score for each sample in each arm, and chooses the estimator that sums them up."""

from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.phrases import count, short
from evenhand.analysis.rules import Rules
from evenhand.analysis.stats.corpus import Corpus
from evenhand.analysis.stats.estimator import TIE, Estimator, minus
from evenhand.analysis.stats.inference import Values
from evenhand.analysis.stats.length import HeldToLength
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.medians import Median
from evenhand.core.errors import InputError
from evenhand.core.records.judging import Scale
from evenhand.core.records.labels import has_pairwise_judge
from evenhand.core.records.protocol import OVER_CORPUS, OVER_REPEATS
from evenhand.core.records.report import Interval


def both_sets(study: Aligned, scale: Scale) -> tuple[Estimator, Estimator]:
    """Return the scores on the intersection and on the full set, before any become wins."""
    scores = judged(study, scale)
    if study.protocol.metric.aggregate in OVER_REPEATS:
        full = scores.with_tables({arm.name: passes(study, arm) for arm in study.arms})
        return full.where(study.common), full
    if not study.protocol.metric.length_counts:
        scores = with_lengths(study, scores)
    full = with_failures(study, scores, worst_score(study, scale))
    if study.protocol.metric.aggregate in OVER_CORPUS and len(_row_scores(study)):
        scores, full = _over_corpus(study, scores, full)
    return scores.where(study.common), full


def _over_corpus(study: Aligned, scores: Estimator, full: Estimator) -> tuple[Corpus, Corpus]:
    # Imported late, since nothing else needs SciPy's sparse arrays.
    from evenhand.analysis.counts import counted

    counts, metric = counted(study), study.protocol.metric.aggregate
    of_ok = {arm.name: counts.averaged(arm, arm.ok_rows) for arm in study.arms}
    of_all = {arm.name: counts.averaged(arm, np.ones_like(arm.ok_rows)) for arm in study.arms}
    struck = (arm for arm in study.arms if arm.had_outage.any())
    answered = {arm.name: counts.averaged(arm, ~arm.outage_rows) for arm in struck}
    return (
        scores.recast(Corpus, metric=metric, counts=of_ok),
        full.recast(Corpus, metric=metric, counts=of_all, answered=answered),
    )


def with_lengths(study: Aligned, scores: Estimator) -> Estimator:
    """Hold a pairwise judge's wins to equal length, where the replies' lengths are known."""
    if not scores.against_baseline:
        return scores

    def logs(arm: AlignedArm) -> Values:
        chars = arm.rows["output_chars"]
        chars = arm.rows["length"].fillna(chars) if "length" in arm.rows else chars
        return arm.mean(np.log(chars.to_numpy(np.float64).clip(1)), arm.ok_rows)

    theirs = logs(study.arms[0])
    lengths = {arm.name: minus(logs(arm), theirs) for arm in study.arms}
    return scores if np.isnan(theirs).all() else scores.recast(HeldToLength, lengths=lengths)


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
        return scores.with_tables({arm.name: passes(study, arm) for arm in study.arms}), worst
    return with_failures(study, scores, worst), worst


def of_study(
    study: Aligned,
    tables: dict[str, Values],
    scale: Scale,
    estimator: type[Estimator] = Mean,
    **kind: Any,
) -> Estimator:
    """Make the estimator of any measure, from each arm's `table` of all the samples."""
    return estimator(
        {},
        scale,
        groups=study.groups,
        unranked=study.protocol.resize_only,
        tasks=study.task_codes,
        rules=study.rules,
        shared=study.protocol.shares_replicates,
        **kind,
    ).with_tables(tables)


def pass_rate(right: int, repeats: int, k: int, every: bool = False) -> float:
    """Return the chance that any, or `every` one, of k repeats drawn from these is right."""
    if every:
        return comb(right, k) / comb(repeats, k)
    return 1 - comb(repeats - right, k) / comb(repeats, k)


def passes(study: Aligned, arm: AlignedArm, without_outages: bool = False) -> Values:
    """Give each sample's pass@k or pass-all-k, as a table. A failed repeat is a wrong one.

    `without_outages` leaves those repeats out, and gives NaN where fewer than k remain.
    """
    metric, scores = study.protocol.metric, arm.rows["score"].to_numpy()
    k = metric.k or 1
    if not all_right_or_wrong(scores[arm.ok_rows]):
        raise InputError(
            f"{metric.aggregate} needs scores that are right (1) or wrong (0), and {arm.name} has "
            "others. Use the mean, or a judge that gives only those two."
        )
    repeats = arm.counted(np.ones_like(arm.ok_rows))
    right = arm.counted(arm.ok_rows & (scores == 1))
    if (few := arm.ok & (repeats < k).any(axis=1)).any():
        raise InputError(
            f"k is {k}, but {arm.name} has {count(repeats[few][0].min(), 'repeat')} of the sample "
            f'"{short(study.first_ids(few)[0])}". Give every sample {k} or more rows, numbered in '
            "`repeat`, or lower k."
        )
    if without_outages:
        repeats = arm.counted(~arm.outage_rows)
    most = repeats.max(initial=0) + 1
    codes, seen = pd.factorize((np.maximum(repeats, k) * most + right).ravel())
    every = metric.aggregate == "pass_all_k"
    rates = [pass_rate(int(key % most), int(key // most), k, every) for key in seen]
    table = np.take(rates, codes).reshape(repeats.shape)
    return np.where(without_outages & (repeats < k), np.nan, table)


def worst_score(study: Aligned, scale: Scale) -> float | None:
    """Return the score that a failed sample gets in the full set."""
    return worst_of(study, _row_scores(study), scale, study.protocol.metric.margin)


def margin_range(seen: Values, scale: Scale) -> Interval:
    """Give the range that a margin allows for. An open end is the furthest score seen, or 0."""
    low = min(float(seen.min()), 0.0) if scale.low is None else scale.low
    return low, float(seen.max()) if scale.high is None else scale.high


def of_range(study: Aligned, seen: Values, scale: Scale) -> dict[str, Any]:
    """Give an Estimator's fields that follow from the scale, and from all rows' scores on it."""
    kind: dict[str, Any] = {"right_wrong": is_right_or_wrong(seen, scale)}
    if study.rules.method < 3 or not len(seen):
        return kind
    low, high = ends = margin_range(seen, scale)
    at_ends, closed = bool(np.isin(seen, ends).all()), ends == (scale.low, scale.high)
    if low < high and not kind["right_wrong"] and (at_ends or not closed):
        kind |= {"ends": ends, "at_ends": at_ends}
    return kind


def worst_of(study: Aligned, seen: Values, scale: Scale, margin: float | None) -> float | None:
    """Return the worst score, which is the bad end of the judge's range.

    Where that end is open, it is that of `margin_range` if there is a margin, and else the worst
    score seen.
    """
    if margin is not None and study.rules.method > 2 and len(seen):
        return margin_range(seen, scale)[scale.better == "lower"]
    end, worst = (scale.low, np.min) if scale.better == "higher" else (scale.high, np.max)
    if end is not None:
        return end
    return float(worst(seen)) if len(seen) else None


def judged(study: Aligned, scale: Scale) -> Estimator:
    """Return the judge's scores, averaged over each sample's ok repeats. NaN marks none."""
    values = {arm.name: arm.table(arm.rows["score"], arm.ok_rows) for arm in study.arms}
    pairwise = has_pairwise_judge(study.protocol)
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
            arm.table(np.where(arm.ok_rows, arm.rows["score"], worst)), nan=worst
        )
        for arm in study.arms
    }
    if scores.against_baseline:
        # With no baseline output to judge against, an answer wins and a failure ties.
        answered, *others = (arm.counted(arm.ok_rows) > 0 for arm in study.arms)
        for arm, ok in zip(study.arms[1:], others, strict=True):
            values[arm.name] = np.where(answered, values[arm.name], np.where(ok, 1.0, TIE))
        values[scores.baseline] = np.full(answered.shape, TIE)
    return replace(scores.with_tables(values), right_wrong=scores.right_wrong and worst in (0, 1))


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
