"""Decides a gate for CI. It passes only if every arm qualifies, so a failure can hide no loss."""

from typing import NamedTuple

from evenhand.analysis.decision.conclusion import statement
from evenhand.analysis.decision.requirements import (
    Shortfall,
    barred,
    corrected_view,
    guardrails,
    qualifying,
    shortfall_of,
    without_outages,
)
from evenhand.analysis.phrases import count, listed, units_of
from evenhand.core.errors import InputError
from evenhand.core.records.report import Comparison, Report, Requirement
from evenhand.report.formats.summary import one_line
from evenhand.report.sections.blocks import short
from evenhand.report.sections.readings import failure_rule

MOST_LISTED = 50


class Gate(NamedTuple):
    passed: bool
    text: str


def gate(report: Report, require: Requirement) -> Gate:
    """Decide whether a report passes the gate.

    Every arm must meet the requirement against the baseline, and every guardrail.
    """
    margin = report.protocol.metric.margin
    if require == "not-worse" and margin is None:
        raise InputError(
            "--require not-worse needs metric.margin: the largest loss that you accept, such as "
            "0.02 for 2 points."
        )
    if len(report.arms) < 2:
        raise InputError(f"--require {require} needs a baseline and another arm.")
    why = barred(report)
    lines, passed = [f"No arm can pass: {why}"] if why else [], not why
    if report.level == "critical" or report.scale is None:
        return Gate(False, one_line(f"Gate failed (--require {require}). {lines[0]}"))
    judged = {one.arm: one for one in report.full_set.comparisons}
    for comparison in qualifying(report).comparisons:
        found = shortfall_of(report, comparison, require)
        passed &= found.qualifies
        lines += [_said(report, comparison, require, found), *_regressed(judged[comparison.arm])]
    outages = report.qualifying.n_baseline_outages if report.qualifying else 0
    n = report.n_manifest - report.n_user_failed
    samples = f"on {'' if report.n_user_failed else 'all '}{count(n, 'sample')}"
    labels = ", as corrected by labels" if corrected_view(report) else ""
    head = f"Gate {'passed' if passed else 'failed'} (--require {require})"
    if outages:
        head += f"{labels}. {failure_rule(report)}"
    else:
        head += f", {samples} with failures given the worst score{labels}."
    return Gate(passed, "\n".join(map(one_line, [head, *lines])))


def _said(report: Report, comparison: Comparison, require: Requirement, found: Shortfall) -> str:
    units, margin = units_of(report), report.protocol.metric.margin
    answered = without_outages(comparison)
    text = f"{statement(comparison, units, margin)}."
    if answered is not comparison:
        text += (
            " Without its own errors and timeouts, the difference would be "
            f"{units.difference(answered.difference)} "
            f"({units.wide} {units.gap_interval(answered.interval)})."
        )
    if require == "not-worse" and comparison.verdict != "better":
        shown = "is not" if found.score else "is"
        text += f" Any loss {shown} shown to be under {units.gap(margin)}."
    elif found.score and answered is not comparison:
        text += f" It {found.score}."
    if found.guardrails:
        text += f" It {listed(found.guardrails, most=len(found.guardrails))}."
    elif comparison.arm in guardrails(report):
        text += " It meets every guardrail."
    return text


def _regressed(comparison: Comparison) -> list[str]:
    if not comparison.n_regressed:
        return []
    samples = count(comparison.n_regressed, "sample")
    if not (ids := list(map(short, comparison.regressed[:MOST_LISTED]))):
        return [f"{short(comparison.arm)} regressed on {samples}."]
    if more := comparison.n_regressed - len(ids):
        ids.append(f"{more:,} more (see report.json)")
    return [f"{short(comparison.arm)} regressed on {samples}: {listed(ids, most=len(ids))}"]
