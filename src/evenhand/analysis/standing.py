"""How an arm stands against the baseline, by a Report alone. The decision and the gate share it."""

from evenhand.analysis.phrases import listed, lower_is_better
from evenhand.records.report import (
    Comparison,
    Guardrail,
    Interval,
    Report,
    Requirement,
    SecondaryComparison,
    View,
)


def deciding(report: Report) -> View:
    """The scores as people's labels correct them, or else the full set. Both hold every sample."""
    if report.corrected and not report.corrected.withheld:
        return report.corrected
    return report.full_set


def meets(report: Report, comparison: Comparison, require: Requirement) -> bool:
    """For one of `deciding(report).comparisons`, guardrails aside."""
    if require == "better":
        return comparison.verdict == "better"
    margin = report.protocol.metric.margin
    losses = loss_interval(comparison.interval_90, lower_is_better(report))
    return margin is not None and against_limit(losses, margin) == "met"


def loss_interval(interval: Interval | None, lower_is_better: bool) -> Interval | None:
    return interval if lower_is_better or interval is None else (-interval[1], -interval[0])


def against_limit(interval: Interval | None, limit: float) -> Guardrail:
    """Each end of a 90% interval is a one-sided test at 5%."""
    if interval is None or interval[0] <= limit <= interval[1]:
        return "not_shown"
    return "met" if interval[1] < limit else "breached"


def guardrails(report: Report) -> dict[str, dict[str, SecondaryComparison]]:
    """By arm, and then by the name of the measure. An arm is absent where there are none."""
    found: dict[str, dict[str, SecondaryComparison]] = {}
    for name, measure in report.secondary.items():
        for comparison in measure.comparisons:
            if comparison.guardrail:
                found.setdefault(comparison.arm, {})[name] = comparison
    return found


def shortfalls(of_arm: dict[str, SecondaryComparison], settle: bool = True) -> list[str]:
    """Each way in which an arm's guardrails are not met, as words that follow its name."""
    breached = [name for name, one in of_arm.items() if one.guardrail == "breached"]
    unshown = {name: one for name, one in of_arm.items() if one.guardrail == "not_shown"}
    said = [f"breaks {_named(breached)}"] if breached else []
    if unshown:
        needed = [one.samples_needed or 0 for one in unshown.values()]
        hint = f" (about {max(needed):,} samples would settle it)" if settle and all(needed) else ""
        said.append(f"is not shown to meet {_named(list(unshown))}{hint}")
    return said


def _named(names: list[str]) -> str:
    return f"the {listed(names)} guardrail{'s' if len(names) > 1 else ''}"
