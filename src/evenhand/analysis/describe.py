"""Describes one arm by itself: statuses, cost, what served it, labels and steps."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, AlignedArm, tally
from evenhand.analysis.params import Params
from evenhand.analysis.phrases import OTHER_REASONS, kind_of, setting, short
from evenhand.analysis.scores import all_right_or_wrong
from evenhand.analysis.stats.estimator import Estimator
from evenhand.core.records.calls import Usage
from evenhand.core.records.protocol import OVER_CORPUS
from evenhand.core.records.report import ArmReport, Cost, Estimate, LabelMetrics, Replicates, Served
from evenhand.core.records.rows import NO_CLASS

NO_LABEL = "(no label)"
MOST_REASONS = 5
MOST_UNKNOWN_IDS = 1_000
MOST_PARAMS, LONGEST_PARAM = 100, 2_000


def describe(study: Aligned, arm: AlignedArm) -> ArmReport:
    """Describe one arm: everything in its part of the report but the scores."""
    uses, errors = _total(arm.rows["tool_uses"]), _total(arm.rows["tool_errors"])
    is_agent = arm.spec.strategy == "agent" or uses or arm.rows["cap_hit"].any()
    return ArmReport(
        n=int(study.common.sum()),
        status_counts=tally(arm.statuses),
        n_ok=int(arm.ok.sum()),
        n_retried=_retried(arm),
        unknown_sample_ids=tuple(map(short, arm.unknown_ids[:MOST_UNKNOWN_IDS])),
        n_unknown_sample_ids=len(arm.unknown_ids),
        n_distinct_params=len(arm.params),
        params=_shown(arm.params[0]) if arm.params else None,
        row_counts=tally(arm.rows["status"]),
        reasons=dict(list(tally(arm.rows["reason"]).items())[:MOST_REASONS]),
        failure_kinds=_failure_kinds(arm),
        repeats=int(np.bincount(arm.cells).max(initial=1)),
        cost=cost_of(arm.found),
        served=Served(models=arm.served_models, identities=arm.identities, hardware=arm.hardware),
        labels=_labels(study, arm),
        endings=_endings(arm),
        cap_hit_rate=float(arm.rows["cap_hit"].mean()) if is_agent and len(arm.rows) else None,
        tool_error_rate=(errors or 0) / uses if uses else None,
        replicates=replicates_of(arm),
    )


def step_estimates(
    study: Aligned, arm: AlignedArm, scores: Estimator, worst: float | None
) -> tuple[Estimate, ...]:
    """Estimate an arm's score after each step of its strategy, on the intersection.

    Every step is over the same samples: a row that stopped early keeps its last score, and a step
    that could not be judged gets the worst.
    """
    metric = study.protocol.metric
    if worst is None or scores.against_baseline or metric.k or metric.aggregate in OVER_CORPUS:
        return ()
    rows = arm.ok_rows & study.common[arm.positions]
    chains = arm.rows["step_scores"].to_numpy()[rows]
    estimates = []
    for step in range(max(map(len, chains), default=0)):
        values = arm.rows["score"].to_numpy(copy=True)
        values[rows] = [
            chain[min(step, len(chain) - 1)] if chain else final
            for chain, final in zip(chains, values[rows], strict=True)
        ]
        values = np.nan_to_num(values, nan=worst)
        at_step = replace(
            scores.with_tables({arm.name: arm.table(values, rows)[study.common]}),
            right_wrong=scores.right_wrong and all_right_or_wrong(values[rows]),
        )
        estimates.append(at_step.estimate(arm.name))
    return tuple(estimates)


def replicates_of(arm: AlignedArm, scores: Estimator | None = None) -> Replicates | None:
    """Describe an arm's replicates, with their scores if there are any."""
    names = tuple(run.replicate.label for run in arm.spec.runs if run.replicate)
    if not names:
        return None
    each = scores.replicate_scores(arm.name) if scores and scores.n else []
    each = each if len(each) == len(names) else []
    sd = float(np.std(each, ddof=1)) if each[1:] else None
    return Replicates(n=len(names), names=names, scores=tuple(each), sd=sd)


def _failure_kinds(arm: AlignedArm) -> dict[str, int]:
    """Count the failed rows by the first words of their reasons, or else by their status.

    The rarest kinds share one count.
    """
    failed, kinds = arm.rows[["status", "reason"]][~arm.ok_rows], Counter[str]()
    for status in tally(failed["status"]):
        reasons = failed["reason"][failed["status"] == status]
        kinds[status] += int(reasons.isna().sum())
        for reason, rows in tally(reasons).items():
            kinds[kind_of(reason) or status] += rows
    commonest = Counter(dict((+kinds).most_common(MOST_REASONS)))
    return dict(commonest + Counter({OTHER_REASONS: kinds.total() - commonest.total()}))


def _endings(arm: AlignedArm) -> dict[str, int]:
    """Count the conversations by how they ended. One that a failure cut short is `failed`."""
    if "ended" not in arm.rows:
        return {}
    ended = arm.rows["ended"]
    return dict(Counter(ended.dropna()) + Counter(failed=int((ended.isna() & ~arm.ok_rows).sum())))


def _shown(params: Params) -> Params:
    """Bound parameters for the report. A value that is too long becomes the start of its JSON."""
    return {
        short(key): value if len(text := setting(value, LONGEST_PARAM)) <= LONGEST_PARAM else text
        for key, value in islice(params.items(), MOST_PARAMS)
    }


def _retried(arm: AlignedArm) -> int:
    again = arm.having((arm.rows["attempts"] > arm.rows["calls"].fillna(1)).to_numpy())
    again[arm.replaced["position"].to_numpy()] = True
    return int(again.sum())


def _total(counts: "pd.Series[Any]") -> int | None:
    # Counts are stored as float32, whose own sum would be rounded past 16 million.
    return int(counts.astype(np.float64).sum()) if counts.notna().any() else None


def cost_of(rows: pd.DataFrame) -> Cost:
    """Add up the calls, tokens and cost of these rows, and give their latency."""
    latency = rows["latency_s"].dropna().to_numpy()
    median, p95 = (
        [round(float(value), 6) for value in np.quantile(latency, (0.5, 0.95))]
        if len(latency)
        else (None, None)
    )
    return Cost(
        calls=_total(rows["calls"]),
        usage=Usage(*(_total(rows[f"{kind}_tokens"]) for kind in ("input", "output", "thinking"))),
        usd=float(rows["cost_usd"].sum()) if rows["cost_usd"].notna().any() else None,
        latency_median_s=median,
        latency_p95_s=p95,
    )


def _labels(study: Aligned, arm: AlignedArm) -> LabelMetrics | None:
    """Work out macro-F1, recall and confusion over the intersection's ok rows.

    An answer outside the set of labels lowers recall, and is no class of its own.
    """
    counted = arm.ok_rows & study.common[arm.positions] & arm.rows["true_label"].notna().to_numpy()
    if not counted.any():
        return None
    rows = arm.rows[["true_label", "label"]][counted]
    confusion = {
        str(true): _with_unlabelled(given)
        for true, given in rows.groupby("true_label", observed=True)["label"]
    }
    truly, given = tally(rows["true_label"]), tally(rows["label"])
    classes = sorted(truly.keys() | given.keys() - {NO_CLASS})
    right = {name: confusion.get(name, {}).get(name, 0) for name in classes}
    f1 = [2 * right[name] / (truly.get(name, 0) + given.get(name, 0)) for name in classes]
    return LabelMetrics(
        macro_f1=sum(f1) / len(f1),
        recall={name: right[name] / truly[name] for name in sorted(truly)},
        confusion=dict(sorted(confusion.items())),
    )


def _with_unlabelled(given: "pd.Series[Any]") -> dict[str, int]:
    unlabelled = int(given.isna().sum())
    return dict(sorted(tally(given).items())) | ({NO_LABEL: unlabelled} if unlabelled else {})
