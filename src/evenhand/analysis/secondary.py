"""Analyses the measures beside the judge that decides, and their guardrails.

An arm's failures get the worst value, and the samples on which the baseline could not be measured
are left out, so that no arm gains by the baseline's outages.
"""

import dataclasses

import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace

from evenhand.analysis.align import Aligned, AlignedArm, Mask
from evenhand.analysis.decision.requirements import against_limit, loss_interval
from evenhand.analysis.decision.verdicts import to_clear, view_of, with_regressed
from evenhand.analysis.frames import SECONDARY
from evenhand.analysis.phrases import count, listed
from evenhand.analysis.scores import margin_range, of_range, of_study, worst_of
from evenhand.analysis.stats.amounts import FEWEST, Amounts
from evenhand.analysis.stats.estimator import TIE, Estimator
from evenhand.analysis.stats.inference import Values
from evenhand.analysis.stats.power import rounded_up
from evenhand.core.records.calls import UNANSWERED
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import (
    Comparison,
    Estimate,
    SecondaryComparison,
    SecondaryReport,
    View,
)

COLUMNS = {"latency": "latency_s", "cost": "cost_usd", "output_tokens": "output_tokens"}
FAILURES, AMOUNT = Scale(0.0, 1.0, "lower"), Scale(0.0, None, "lower")

DAY_S = 86_400
MOST_APART = 0.05
"""The share of samples whose calls may lie over a day apart, as after a run that was resumed."""

_JUDGED_BEFORE_VERSION_3 = ("ok", "invalid_output", "unscored")


def secondary_report(study: Aligned, measure: Secondary) -> SecondaryReport:
    """Measure every arm, compare it with the baseline, and say whether it meets the guardrail."""
    scores, note = estimator_of(study, measure)
    view = view_of(scores, measure.margin) if scores.values else View()
    if not isinstance(scores, Amounts):
        view = with_regressed(view, scores, study)
    baseline, *others = study.arms
    compared = {one.arm: one for one in view.comparisons if one.baseline == baseline.name}
    comparisons = []
    for arm in [arm for arm in others if arm.name not in scores.unranked] or others:
        if arm.name not in compared:
            comparisons.append(_unmeasured(arm.name, baseline.name, measure))
            continue
        found = _guarded(compared[arm.name], scores, measure)
        if study.rules.method > 2:
            found = _checked(found, dataclasses.replace(study, arms=(baseline, arm)), measure)
        comparisons.append(found)
    return SecondaryReport(
        arms={arm.name: view.arms.get(arm.name, Estimate()) for arm in study.arms},
        comparisons=tuple(comparisons),
        scale=scores.scale,
        note=note,
    )


def estimator_of(study: Aligned, measure: Secondary) -> tuple[Estimator, str | None]:
    """Choose a secondary measure's estimator, and give it with a note on what it leaves out."""
    if measure.judge:
        return _judged(study, measure)
    if measure.measure in COLUMNS:
        return _amounts(study, measure)
    failed = {arm.name: arm.failures for arm in study.arms}
    return of_study(study, failed, FAILURES, right_wrong=True).where(~study.user_failed), None


def _checked(found: SecondaryComparison, pair: Aligned, measure: Secondary) -> SecondaryComparison:
    """Withdraw a verdict or a guardrail's state that rests on outages, or on calls days apart.

    `pair` is the study with only the baseline and this arm.
    """
    baseline, arm = pair.arms

    def again(scores: Estimator) -> SecondaryComparison:
        return _guarded(view_of(scores, measure.margin).comparisons[0], scores, measure)

    def not_shown(caveat: str) -> SecondaryComparison:
        return replace(found, guardrail="not_shown", caveat=caveat, samples_needed=None)

    if found.guardrail and measure.measure == "latency" and _called_apart(arm, baseline):
        return not_shown("the arms were called over a day apart")
    if found.guardrail == "met" and measure.judge:
        scores = _with_baseline_at_its_best(pair, measure)
        if scores and again(scores).guardrail != "met":
            return not_shown("that depends on samples where the baseline has no ruling")
    if measure.measure == "failures":
        # Here an arm's own outages are what is measured, but the baseline's may not excuse them.
        doubted = found.guardrail == "met" and baseline.had_outage.any()
        if doubted and again(_failures_where_baseline_answered(pair)).guardrail != "met":
            return not_shown("it is met only because the baseline had errors or timeouts too")
    elif (found.guardrail == "breached" or found.verdict == "worse") and arm.had_outage.any():
        answered = again(
            (_judged if measure.judge else _amounts)(pair, measure, ~arm.had_outage)[0]
        )
        if found.verdict == "worse" and answered.verdict != "worse":
            found = replace(found, verdict="inconclusive")
        if found.guardrail == "breached" and answered.guardrail != "breached":
            found = replace(found, caveat="only because its own errors and timeouts count as worst")
    return found


def _called_apart(arm: AlignedArm, baseline: AlignedArm) -> bool:
    gaps = np.abs(arm.mean(arm.rows["called_at"]) - baseline.mean(baseline.rows["called_at"]))
    return bool((gaps > DAY_S).sum() > MOST_APART * np.isfinite(gaps).sum())


def _with_baseline_at_its_best(pair: Aligned, measure: Secondary) -> Estimator | None:
    """Return a judge's scores with the best score wherever the baseline has no ruling.

    It is None where the baseline has every ruling.
    """
    baseline, arm = pair.arms
    rulings = _rulings(pair, baseline, measure)
    if np.isfinite(rulings).all() and not baseline.had_outage.any():
        return None
    scores, _ = _filled(pair, measure)
    seen = np.append(rulings[np.isfinite(rulings)], scores.values[arm.name])
    best = (scores.ends or margin_range(seen, scores.scale))[scores.sign > 0]
    theirs = np.nan_to_num(baseline.table(np.nan_to_num(rulings, nan=best)), nan=best)
    at_best = scores.with_tables({baseline.name: theirs}).where(~pair.user_failed)
    return _as_wins_if_pairwise(at_best, measure)


def _as_wins_if_pairwise(scores: Estimator, measure: Secondary) -> Estimator:
    """Turn a pairwise judge's scores into wins against the baseline.

    The baseline always ties, so what it gets for a failure is moved to the other arms.
    """
    if not (measure.judge and measure.judge.pairwise):
        return scores
    shift = TIE - scores.table(scores.baseline)
    wins = scores.with_tables(
        {arm: np.clip(scores.table(arm) + shift, 0, 1) for arm in scores.values}
    )
    return dataclasses.replace(wins, right_wrong=False, against_baseline=True)


def _failures_where_baseline_answered(pair: Aligned) -> Estimator:
    baseline, arm = pair.arms
    theirs = baseline.table(~baseline.ok_rows, ~baseline.outage_rows)
    scores = of_study(
        pair, {baseline.name: theirs, arm.name: arm.failures}, FAILURES, right_wrong=True
    )
    return scores.where(~np.isnan(scores.values[baseline.name]) & ~pair.user_failed)


def _rulings(study: Aligned, arm: AlignedArm, measure: Secondary) -> Values:
    """Return the judge's score of each row, or NaN. A call that failed left nothing to rule on."""
    statuses = arm.rows["status"]
    if study.rules.method > 2:
        ruled = ~statuses.isin((*UNANSWERED, "input_mismatch"))
    else:
        ruled = statuses.isin(_JUDGED_BEFORE_VERSION_3)
    scores = np.where(ruled, arm.rows.get(SECONDARY + measure.name, np.nan), np.nan)
    return np.where(np.isfinite(scores), scores, np.nan)


def _filled(study: Aligned, measure: Secondary) -> tuple[Estimator, float | None]:
    """Return a judge's scores on every sample, and the worst, which a row with no ruling gets."""
    assert measure.judge
    scale, column = measure.judge.scale, SECONDARY + measure.name
    arms = [arm for arm in study.arms if column in arm.rows or not arm.ok.any()]
    rows = {arm.name: _rulings(study, arm, measure) for arm in arms}
    seen = np.concatenate([np.zeros(0), *rows.values()])
    seen = seen[np.isfinite(seen)]
    if (worst := worst_of(study, seen, scale, measure.margin)) is None:
        return of_study(study, {}, scale), None
    values = {
        arm.name: np.nan_to_num(arm.table(np.nan_to_num(rows[arm.name], nan=worst)), nan=worst)
        for arm in arms
    }
    scores = of_study(study, values, scale, **of_range(study, np.append(seen, worst), scale))
    return scores, worst


def _judged(
    study: Aligned, measure: Secondary, among: Mask | bool = True
) -> tuple[Estimator, str | None]:
    """Return a judge's scores on the samples `among` these where the baseline was measured.

    For a guardrail, that takes a ruling. A measure that is only shown leaves out outages alone.
    """
    (scores, worst), baseline = _filled(study, measure), study.arms[0]
    if worst is None:
        return scores, "No output has a score."
    note = _lacking(study, scores.values, "score")
    if study.rules.method < 3 or baseline.name not in scores.values:
        return scores, note
    rulings = _rulings(study, baseline, measure)
    if measure.margin is None:
        rulings = np.where(np.isnan(rulings) & ~baseline.outage_rows, worst, rulings)
    scores = scores.with_tables({baseline.name: baseline.table(rulings)})
    ruled, among = scores.values[baseline.name], among & ~study.user_failed
    if left_out := int(np.isnan(ruled).sum()):
        said = f"This leaves out {count(left_out, 'sample')} with no ruling for the baseline."
        note = f"{note} {said}" if note else said
    return _as_wins_if_pairwise(scores.where(among & ~np.isnan(ruled)), measure), note


def _amounts(
    study: Aligned, measure: Secondary, among: Mask | bool = True
) -> tuple[Estimator, str | None]:
    what, baseline = str(measure.measure).replace("_", " "), study.arms[0]
    recorded = {arm.name: (arm, _spent(arm, measure)) for arm in study.arms}
    if study.rules.method > 2:
        unanswered = baseline.rows["status"].isin(UNANSWERED)
        recorded[baseline.name] = baseline, np.where(unanswered, np.nan, _spent(baseline, measure))
    recorded = {name: pair for name, pair in recorded.items() if np.isfinite(pair[1]).any()}
    if not recorded:
        return of_study(study, {}, AMOUNT), _lacking(study, {}, what)
    means = {name: arm.mean(spent) for name, (arm, spent) in recorded.items()}
    kept = among & np.logical_and.reduce([~np.isnan(values) for values in means.values()])
    kept &= ~study.user_failed
    places, calls = np.cumsum(kept) - 1, {}
    for name, (arm, spent) in recorded.items():
        rows = kept[arm.positions] & ~np.isnan(spent)
        calls[name] = places[arm.positions[rows]], spent[rows]
    amounts = Amounts(
        {name: values[kept] for name, values in means.items()},
        AMOUNT,
        groups=None if study.groups is None else pd.factorize(study.groups[kept])[0],
        unranked=study.protocol.resize_only,
        rules=study.rules,
        replicates={
            name: arm.table(spent)[kept] for name, (arm, spent) in recorded.items() if arm.k > 1
        },
        shared=study.protocol.shares_replicates,
        calls=calls,
        quantile=measure.quantile,
    )
    notes = [_lacking(study, means, what)]
    if left_out := int((~kept).sum()):
        outage = ", or an error or timeout in the baseline" if baseline.had_outage.any() else ""
        notes.append(
            f"This leaves out {count(left_out, 'sample')} with no {what} in some arm{outage}."
        )
    if not amounts.enough:
        groups = "" if study.groups is None else f" in {FEWEST} groups"
        notes.append(f"An interval needs {amounts.fewest:,} samples{groups}.")
    elif baseline.name in means and not amounts.score(amounts.baseline):
        notes.append(f"The baseline's {what} is 0, so there is no ratio. Use a margin.")
    return amounts, " ".join(filter(None, notes)) or None


def _spent(arm: AlignedArm, measure: Secondary) -> Values:
    """Return each row's latency, cost or tokens.

    A call with no answer gets the arm's worst, so that failing does not look fast or cheap.
    """
    spent = arm.rows[COLUMNS[str(measure.measure)]].to_numpy(np.float64)
    spent = np.where(np.isfinite(spent), spent, np.nan)
    unanswered = arm.rows["status"].isin(UNANSWERED).to_numpy()
    if measure.measure == "latency":
        spent = spent.round(6)
    else:
        unanswered = unanswered & ~(spent > 0)
    return np.where(unanswered, np.fmax.reduce(spent, initial=np.nan), spent)


def _lacking(study: Aligned, values: dict[str, Values], what: str) -> str | None:
    arms = [arm.name for arm in study.arms if arm.name not in values]
    return f"The results record no {what} for {listed(arms)}." if arms else None


def _guarded(comparison: Comparison, scores: Estimator, measure: Secondary) -> SecondaryComparison:
    found = SecondaryComparison(**asdict(comparison))
    if isinstance(scores, Amounts):
        ratio, ends = scores.ratio(found.arm)
        found = replace(found, ratio=ratio, ratio_interval_90=ends)
    if measure.max_ratio is not None:
        limit, seen, ends = measure.max_ratio, found.ratio, found.ratio_interval_90
    elif measure.margin is not None:
        limit, ends = measure.margin, loss_interval(found.interval_90, scores.sign < 0)
        seen = None if found.difference is None else -scores.sign * found.difference
    else:
        return found
    guardrail, needed = against_limit(ends, limit), None
    if guardrail == "not_shown" and seen is not None and not scores.replicates:
        if ends and abs(limit - seen) > 1e-6 * limit:
            needed = to_clear(ends, abs(limit - seen), scores)
        elif isinstance(scores, Amounts) and scores.n < scores.fewest:
            needed = rounded_up(scores.fewest)
    return replace(found, guardrail=guardrail, samples_needed=needed)


def _unmeasured(arm: str, baseline: str, measure: Secondary) -> SecondaryComparison:
    guarded = measure.margin is not None or measure.max_ratio is not None
    return SecondaryComparison(
        arm=arm,
        baseline=baseline,
        n=0,
        difference=None,
        interval=None,
        p_value=1.0,
        verdict="inconclusive",
        p_adjusted=1.0,
        interval_90=None,
        method="not recorded",
        guardrail="not_shown" if guarded else None,
    )
