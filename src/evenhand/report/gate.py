"""A gate for CI: it passes only on what the full set shows, so a failure can hide no loss."""

from typing import NamedTuple

from evenhand.analysis.conclusion import statement
from evenhand.analysis.phrases import count, listed, units_of
from evenhand.analysis.standing import deciding, guardrails, meets, shortfalls
from evenhand.errors import InputError
from evenhand.records.report import Comparison, Report, Requirement
from evenhand.report.blocks import short
from evenhand.report.measures import corrected_view
from evenhand.report.summary import one_line

MOST_LISTED = 50


class Gate(NamedTuple):
    passed: bool
    text: str


def gate(report: Report, require: Requirement) -> Gate:
    """Every arm must meet the requirement against the baseline, and every guardrail."""
    margin = report.protocol.metric.margin
    if require == "not-worse" and margin is None:
        raise InputError(
            "--require not-worse needs metric.margin: the largest loss that you accept, such as "
            "0.02 for 2 points."
        )
    if not report.full_set.comparisons:
        raise InputError(f"--require {require} needs scores, a baseline and another arm.")
    if report.level == "critical":
        return Gate(False, f"Gate failed (--require {require}). {one_line(report.conclusion)}")
    lines, passed, rails = [], True, guardrails(report)
    judged = {one.arm: one for one in report.full_set.comparisons}
    for comparison in deciding(report).comparisons:
        met = meets(report, comparison, require)
        text = f"{statement(comparison, units_of(report), margin)}."
        if require == "not-worse":
            shown = "is" if met else "is not"
            text += f" Any loss {shown} shown to be under {units_of(report).gap(margin)}."
        if unmet := shortfalls(rails.get(comparison.arm, {})):
            text += f" It {listed(unmet, most=len(unmet))}."
        elif rails.get(comparison.arm):
            text += " It meets every guardrail."
        passed &= met and not unmet
        lines += [text, *_regressed(judged[comparison.arm])]
    head = (
        f"Gate {'passed' if passed else 'failed'} (--require {require}), on all "
        f"{count(report.n_manifest, 'sample')} with failures given the worst score"
        f"{', as corrected by labels' if corrected_view(report) else ''}."
    )
    return Gate(passed, "\n".join(map(one_line, [head, *lines])))


def _regressed(comparison: Comparison) -> list[str]:
    if not comparison.n_regressed:
        return []
    ids = list(map(short, comparison.regressed[:MOST_LISTED]))
    if more := comparison.n_regressed - len(ids):
        ids.append(f"{more:,} more (see report.json)")
    samples = count(comparison.n_regressed, "sample")
    return [f"{short(comparison.arm)} regressed on {samples}: {listed(ids, most=len(ids))}"]
