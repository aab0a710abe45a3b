"""The measures beside the judge that decides, and their guardrails. All are on the full set."""

import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.amounts import FEWEST, Amounts
from evenhand.analysis.frames import SECONDARY
from evenhand.analysis.inference import Values
from evenhand.analysis.phrases import count, listed
from evenhand.analysis.power import rounded_up
from evenhand.analysis.scores import Scores, is_right_or_wrong, of_study, worst_of
from evenhand.analysis.standing import against_limit, loss_interval
from evenhand.analysis.verdicts import to_clear, view_of, with_regressed
from evenhand.records.calls import UNANSWERED
from evenhand.records.judging import Scale
from evenhand.records.protocol import Secondary
from evenhand.records.report import Comparison, Estimate, SecondaryComparison, SecondaryReport, View

COLUMNS = {"latency": "latency_s", "cost": "cost_usd", "output_tokens": "output_tokens"}
FAILURES, AMOUNT = Scale(0.0, 1.0, "lower"), Scale(0.0, None, "lower")

_WITH_AN_OUTPUT = ("ok", "invalid_output", "unscored")
"""What the judge that decides could not read, another may."""


def secondary_report(study: Aligned, measure: Secondary) -> SecondaryReport:
    scale = measure.judge.scale if measure.judge else AMOUNT
    if measure.judge:
        scores, note = _judged(study, measure.name, scale)
    elif measure.measure in COLUMNS:
        scores, note = _amounts(study, measure)
    else:
        failed = {arm.name: arm.failed for arm in study.arms}
        scores, note = of_study(study, failed, scale := FAILURES, right_wrong=True), None
    names = [arm.name for arm in study.arms]
    view = view_of(scores, measure.margin) if scores.values else View()
    if not isinstance(scores, Amounts):
        view = with_regressed(view, scores, study)
    compared = {one.arm: one for one in view.comparisons if one.baseline == names[0]}
    challengers = [arm for arm in names[1:] if arm not in scores.unranked] or names[1:]
    return SecondaryReport(
        arms={arm: view.arms.get(arm, Estimate()) for arm in names},
        comparisons=tuple(
            _guarded(compared[arm], scores, measure)
            if arm in compared
            else _unmeasured(arm, names[0], measure)
            for arm in challengers
        ),
        scale=scale,
        note=note,
    )


def _judged(study: Aligned, name: str, scale: Scale) -> tuple[Scores, str | None]:
    column = SECONDARY + name
    arms = [arm for arm in study.arms if column in arm.rows or not arm.ok.any()]
    rows = {
        arm.name: np.where(
            arm.rows["status"].isin(_WITH_AN_OUTPUT), arm.rows.get(column, np.nan), np.nan
        )
        for arm in arms
    }
    seen = np.concatenate([np.zeros(0), *rows.values()])
    seen = seen[np.isfinite(seen)]
    if (worst := worst_of(seen, scale)) is None:
        return of_study(study, {}, scale), "No output has a score."
    values = {
        arm.name: np.nan_to_num(
            arm.mean(np.where(np.isfinite(rows[arm.name]), rows[arm.name], worst)), nan=worst
        )
        for arm in arms
    }
    right_wrong = is_right_or_wrong(np.append(seen, worst), scale)
    return of_study(study, values, scale, right_wrong=right_wrong), _lacking(study, values, "score")


def _amounts(study: Aligned, measure: Secondary) -> tuple[Scores, str | None]:
    what = str(measure.measure).replace("_", " ")
    recorded = {arm.name: (arm, _spent(arm, measure)) for arm in study.arms}
    recorded = {name: pair for name, pair in recorded.items() if np.isfinite(pair[1]).any()}
    if not recorded:
        return of_study(study, {}, AMOUNT), _lacking(study, {}, what)
    means = {name: arm.mean(spent) for name, (arm, spent) in recorded.items()}
    kept = np.logical_and.reduce([~np.isnan(values) for values in means.values()])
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
        calls=calls,
        quantile=measure.quantile,
    )
    notes = [_lacking(study, means, what)]
    if left_out := int((~kept).sum()):
        notes.append(f"This leaves out {count(left_out, 'sample')} with no {what} in some arm.")
    if not amounts.enough:
        groups = "" if study.groups is None else f" in {FEWEST} groups"
        notes.append(f"An interval needs {amounts.fewest:,} samples{groups}.")
    elif study.arms[0].name in means and not amounts.score(amounts.baseline):
        notes.append(f"The baseline's {what} is 0, so there is no ratio. Use a margin.")
    return amounts, " ".join(filter(None, notes)) or None


def _spent(arm: AlignedArm, measure: Secondary) -> Values:
    """For each row. A call with no answer gets the arm's worst, lest failing look fast or cheap."""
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


def _guarded(comparison: Comparison, scores: Scores, measure: Secondary) -> SecondaryComparison:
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
    if guardrail == "not_shown" and seen is not None:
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
