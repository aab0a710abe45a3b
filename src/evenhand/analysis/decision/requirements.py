"""Says which of a Report's figures decide, and whether an arm qualifies by them.

The decision, the gate and a claim all ask here.
"""

from typing import NamedTuple

from msgspec.structs import asdict, replace

from evenhand.analysis.phrases import LOST_TO_LENGTH, count, enough, listed, short, units_of
from evenhand.core.records.report import (
    Comparison,
    Corrected,
    Guardrail,
    Interval,
    QualifyingComparison,
    Report,
    Requirement,
    SecondaryComparison,
    View,
)

MOST_REASONS = 5
"""With more arms than this, the reasons against them are kept short."""


class Shortfall(NamedTuple):
    """What stands against an arm, in words that follow its name. With nothing, it qualifies."""

    score: str | None
    guardrails: list[str]

    @property
    def reasons(self) -> list[str]:
        return [*filter(None, [self.score]), *self.guardrails]

    @property
    def qualifies(self) -> bool:
        return not self.reasons


def shortfall_of(
    report: Report,
    comparison: Comparison,
    require: Requirement = "not-worse",
    *,
    choosing: bool = False,
) -> Shortfall:
    """Say whether an arm qualifies, given its one of `qualifying(report).comparisons`.

    `choosing` allows for the number of arms and earlier tries, any of which could pass by chance.
    """
    met = meets(report, comparison, require, choosing=choosing)
    return Shortfall(
        None if met else _short_by_score(report, comparison, require),
        _short_by_guardrails(report, comparison.arm),
    )


def barred(report: Report) -> str | None:
    """Say why no arm can be chosen or pass the gate, whatever its score, if that is so."""
    if codes := critical_codes(report):
        return f"the study has a critical finding ({listed(codes)})."
    if report.scale is None:
        return "nothing was scored."
    if report.exploring:
        return "this run only explores, and the held-out part decides."
    baseline = short(report.protocol.arms[0].name)
    if report.qualifying and report.qualifying.lost_tasks and report.comparisons:
        tasks = report.qualifying.lost_tasks
        return (
            f"{baseline} had an error or no result on every sample of the "
            f"task{'s' * (len(tasks) > 1)} {listed(tasks)}. Make its failed calls again."
        )
    if flipped := reversed_by_failures(report):
        return (
            f"whether {listed(flipped)} or {baseline} is better depends on how failures are "
            "counted. Remove their cause."
        )
    return None


def critical_codes(report: Report) -> list[str]:
    """Return the codes of the report's critical findings, each once."""
    return list(dict.fromkeys(one.code for one in report.findings if one.level == "critical"))


def opposite(common: Comparison, full: Comparison) -> bool:
    """Return whether one of two comparisons says better and the other worse."""
    return {common.verdict, full.verdict} == {"better", "worse"}


def reversed_by_failures(report: Report) -> list[str]:
    """Return the arms whose verdict turns round once failures are counted.

    There are none where people's labels correct the scores, since neither verdict then decides.
    """
    pairs = zip(report.comparisons, report.full_set.comparisons, strict=True)
    return [one.arm for one, full in pairs if opposite(one, full) and not corrected_view(report)]


def corrected_view(report: Report) -> Corrected | None:
    """Return the scores as people's labels correct them, or None where there are none."""
    return report.corrected if report.corrected and report.corrected.arms else None


def deciding(report: Report) -> View:
    """Return the scores as people's labels correct them, or else those of the full set."""
    return corrected_view(report) or report.full_set


def is_held_to_length(report: Report) -> bool:
    """Return whether a pairwise judge's verdict must also hold for replies of equal length."""
    return bool(report.length_control) and not report.protocol.metric.length_counts


def as_tested(comparison: Comparison) -> Comparison:
    """Return a comparison with the difference and the interval that gave its verdict."""
    held = comparison.at_equal_length
    return replace(comparison, **asdict(held)) if held else comparison


def qualifying(report: Report) -> View:
    """Return the scores by which an arm qualifies: those that decide, less the baseline's outages.

    A report from an earlier release left no outages out.
    """
    return report.qualifying or deciding(report)


def intersection(report: Report) -> View:
    """Return the scores and comparisons on the samples that every arm answered."""
    return View(arms=dict(report.arms), comparisons=report.comparisons)


def leading(report: Report) -> View:
    """Return the scores to show first: the decision's, unless it compares nothing."""
    view = qualifying(report)
    if any(one.n for one in view.comparisons):
        return view
    return corrected_view(report) or intersection(report)


def decides_apart(report: Report) -> bool:
    """Return whether failures give the decision other figures than the intersection has."""

    def figures(view: View) -> list[object]:
        scores = [(one.n, one.score) for one in view.arms.values()]
        return [*scores, *(one.verdict for one in view.comparisons)]

    return not corrected_view(report) and figures(leading(report)) != figures(intersection(report))


def meets(
    report: Report, comparison: Comparison, require: Requirement, *, choosing: bool = False
) -> bool:
    """Say whether an arm's score is shown to be as required. A better arm is not worse."""
    if comparison.verdict == "better" or require == "better":
        return comparison.verdict == "better"
    ends = comparison.interval_90
    if isinstance(comparison, QualifyingComparison):
        if choosing:
            ends = comparison.interval_for_choice
        elif comparison.better_but_for_tries:
            return True
    return loss_against_margin(report, ends) == "met"


def without_outages(comparison: Comparison) -> Comparison:
    """Return a comparison with the arm's own outages left out too. Only this can show a loss."""
    even = comparison.without_outages if isinstance(comparison, QualifyingComparison) else None
    return even or comparison


def loss_against_margin(report: Report, difference: Interval | None) -> Guardrail:
    """Hold the interval of a difference in the report's scores against `metric.margin`."""
    if (margin := report.protocol.metric.margin) is None:
        return "not_shown"
    return against_limit(loss_interval(difference, units_of(report).lower_is_better), margin)


def loss_interval(interval: Interval | None, lower_is_better: bool) -> Interval | None:
    """Return a difference's interval with its sign set so that a loss is positive."""
    return interval if lower_is_better or interval is None else (-interval[1], -interval[0])


def against_limit(interval: Interval | None, limit: float) -> Guardrail:
    """Return whether a 90% interval meets a limit, breaches it, or leaves that open.

    Each end of a 90% interval is a one-sided test at 5%.
    """
    if interval is None or interval[0] <= limit <= interval[1]:
        return "not_shown"
    return "met" if interval[1] < limit else "breached"


def guardrails(report: Report) -> dict[str, dict[str, SecondaryComparison]]:
    """Return the comparisons that have a guardrail, by arm and then by measure.

    An arm that has none is absent.
    """
    found: dict[str, dict[str, SecondaryComparison]] = {}
    for name, measure in report.secondary.items():
        for comparison in measure.comparisons:
            if comparison.guardrail:
                found.setdefault(comparison.arm, {})[name] = comparison
    return found


def unmet_guardrails(state: str | None, names: list[str], most: int = 6) -> str:
    """Say that an arm breaks these guardrails, or may break them, to follow its name."""
    does = "breaks" if state == "breached" else "may break"
    return f"{does} the {listed(names, most)} guardrail{'s' * (len(names) > 1)}"


def _short_by_score(report: Report, comparison: Comparison, require: Requirement) -> str:
    baseline, margin = short(comparison.baseline), report.protocol.metric.margin
    if comparison.verdict == "worse":
        return f"is worse than {baseline}"
    if margin is None or require == "better":
        said = f"is not shown to be better than {baseline}"
    else:
        said = f"may be worse than {baseline} by more than {units_of(report).gap(margin)}"
    if meets(report, comparison, require):
        arms = f"{report.tries:,} tries" if report.earlier_tries else count(report.tries, "arm")
        return f"{said}, after correcting for a choice among {arms}"
    if comparison.method == LOST_TO_LENGTH:
        return f"{said} after correcting for the replies' lengths"
    if meets(report, without_outages(comparison), require):
        return f"{said} once its own errors and timeouts get the worst score"
    return said


def _short_by_guardrails(report: Report, arm: str) -> list[str]:
    """Word the guardrails that an arm does not meet.

    Arms that fall short alike get the same words, so that many can share a sentence.
    """
    of_arm = guardrails(report).get(arm, {})
    unmet: dict[tuple[Guardrail | None, str | None], list[str]] = {}
    for name, one in sorted(of_arm.items(), key=lambda pair: pair[1].guardrail != "breached"):
        if one.guardrail != "met":
            unmet.setdefault((one.guardrail, one.caveat), []).append(name)
    said, few = [], len(report.comparisons) <= MOST_REASONS
    for (state, caveat), names in unmet.items():
        needed = [of_arm[name].samples_needed or 0 for name in names]
        if not caveat and state == "not_shown" and all(needed) and few:
            caveat = f"{enough(report, max(needed))} would settle it"
        said.append(unmet_guardrails(state, names) + (f" ({caveat})" if caveat else ""))
    return said
