"""Says whether an arm qualifies, from a Report alone, for the decision, the gate and a claim."""

from typing import NamedTuple

from evenhand.analysis.decision.conclusion import critical_codes, opposite
from evenhand.analysis.phrases import (
    LOST_TO_LENGTH,
    count,
    enough,
    listed,
    lower_is_better,
    short,
    units_of,
)
from evenhand.core.records.report import (
    Comparison,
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
        return "this run only explores. `evenhand run --confirm` decides, on the held-out part."
    baseline = short(report.protocol.arms[0].name)
    if report.qualifying and report.qualifying.lost_tasks and report.comparisons:
        tasks = report.qualifying.lost_tasks
        return (
            f"{baseline} had an outage on every sample of the task{'s' * (len(tasks) > 1)} "
            f"{listed(tasks)}. Make its failed calls again."
        )
    pairs = zip(report.comparisons, report.full_set.comparisons, strict=True)
    flipped = [full.arm for common, full in pairs if opposite(common, full)]
    if flipped and deciding(report) is report.full_set:
        return (
            f"whether {listed(flipped)} or {baseline} is better depends on how failures are "
            "counted. Remove their cause."
        )
    return None


def deciding(report: Report) -> View:
    """Return the scores that decide.

    The scores as people's labels correct them, or else the full set. Both hold every sample.
    """
    if report.corrected and not report.corrected.withheld:
        return report.corrected
    return report.full_set


def qualifying(report: Report) -> View:
    """Return the scores by which an arm qualifies.

    The deciding scores without the baseline's outages. An earlier release left none out.
    """
    return report.qualifying or deciding(report)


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
    """Return a comparison without the outages of either arm.

    The same comparison with the arm's own outages left out too. Only this can show a loss.
    """
    even = comparison.without_outages if isinstance(comparison, QualifyingComparison) else None
    return even or comparison


def loss_against_margin(report: Report, difference: Interval | None) -> Guardrail:
    """Hold the interval of a difference in the report's scores against `metric.margin`."""
    if (margin := report.protocol.metric.margin) is None:
        return "not_shown"
    return against_limit(loss_interval(difference, lower_is_better(report)), margin)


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
    """Return the guardrails' comparisons.

    By arm, and then by the name of the measure. An arm is absent where there are none.
    """
    found: dict[str, dict[str, SecondaryComparison]] = {}
    for name, measure in report.secondary.items():
        for comparison in measure.comparisons:
            if comparison.guardrail:
                found.setdefault(comparison.arm, {})[name] = comparison
    return found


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
        return f"{said}, allowing for the luck of a choice among {arms}"
    if comparison.method == LOST_TO_LENGTH:
        return f"{said} once the replies' lengths are allowed for"
    if meets(report, without_outages(comparison), require):
        return f"{said} once its own outages get the worst score"
    return said


def _short_by_guardrails(report: Report, arm: str) -> list[str]:
    """Arms that fall short alike get the same words, so that many can share a sentence."""
    of_arm = guardrails(report).get(arm, {})
    unmet: dict[tuple[Guardrail | None, str | None], list[str]] = {}
    for name, one in sorted(of_arm.items(), key=lambda pair: pair[1].guardrail != "breached"):
        if one.guardrail != "met":
            unmet.setdefault((one.guardrail, one.caveat), []).append(name)
    said, few = [], len(report.comparisons) <= MOST_REASONS
    for (state, caveat), names in unmet.items():
        does = "breaks" if state == "breached" else "is not shown to meet"
        needed = [of_arm[name].samples_needed or 0 for name in names]
        if not caveat and state == "not_shown" and all(needed) and few:
            caveat = f"{enough(report, max(needed))} would settle it"
        which = f"the {listed(names)} guardrail{'s' * (len(names) > 1)}"
        said.append(f"{does} {which} ({caveat})" if caveat else f"{does} {which}")
    return said
