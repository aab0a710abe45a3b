"""Makes the content of metrics.json, in which each value is a column of `dvc exp show`."""

from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.analysis.decision.requirements import as_tested, corrected_view, qualifying
from evenhand.core.records.report import Comparison, Estimate, Report
from evenhand.report.sections.cells import outcome
from evenhand.report.sections.replicates import replicates_of


def metrics(report: Report) -> dict[str, Any]:
    """Return the scores, differences and intervals, the verdicts that decide, and the choice.

    Where the verdicts rest on other figures than the intersection's, `deciding` holds those.
    """
    decides, corrected = qualifying(report).comparisons, corrected_view(report)
    deciding = _differences([as_tested(one) for one in decides])
    made = {
        "n": report.n_common,
        **_scored(report.arms, report.comparisons),
        "verdict": {one.arm: outcome(report, one.verdict).tone for one in decides},
    }
    if report.decision and report.decision.choose:
        made["choose"] = report.decision.choose
    if report.earlier_tries:
        made["tries"] = report.tries
    if spreads := _rounded({arm: one.sd for arm, one in replicates_of(report).items()}):
        made["sd"] = spreads
    if corrected:
        made["corrected"] = _scored(corrected.arms, corrected.comparisons)
    if deciding != _differences((corrected or report).comparisons):
        made["deciding"] = deciding
    for name, measured in report.secondary.items():
        against = measured.comparisons
        parts = _scored(measured.arms, against) | {
            "ratio": _rounded({one.arm: one.ratio for one in against}),
            "guardrail": {
                one.arm: outcome(report, one.guardrail).tone for one in against if one.guardrail
            },
        }
        made.setdefault("secondary", {})[name] = {key: part for key, part in parts.items() if part}
    return made


def _scored(arms: Mapping[str, Estimate], comparisons: Sequence[Comparison]) -> dict[str, Any]:
    scores = _rounded({name: arm.score for name, arm in arms.items()})
    return {"score": scores, **_differences(comparisons)}


def _differences(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """Return the differences and their intervals, with named ends since DVC shows no list."""
    return {
        "difference": _rounded({one.arm: one.difference for one in comparisons}),
        "interval": {
            one.arm: _rounded({"low": one.interval[0], "high": one.interval[1]})
            for one in comparisons
            if one.interval
        },
    }


def _rounded(values: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float(f"{value:.6g}") for name, value in values.items() if value is not None}
