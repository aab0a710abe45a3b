"""Makes the cells that many tables share, so that an arm or a verdict reads alike in all."""

from evenhand.analysis.decision.requirements import as_tested
from evenhand.analysis.phrases import Units
from evenhand.core.records.report import Comparison, Estimate, Report
from evenhand.report.sections.blocks import Cell, short

_WORDS = {"not_shown": "not proven", "shown": "significant"}
NOT_DECIDING = "does not decide"


def arm(report: Report, name: str) -> Cell:
    """Make the cell for an arm's name, which marks the baseline."""
    baseline = len(report.arms) > 1 and name == report.protocol.arms[0].name
    return Cell(short(name), "baseline" if baseline else "")


def estimate(one: Estimate, units: Units) -> list[str]:
    """Make the cells for a score and its interval."""
    return [units.score(one.score), units.score_interval(one.interval)]


def score(one: Estimate, units: Units) -> Cell:
    """Make one cell for a score, with its interval as the aside."""
    return Cell(units.score(one.score), units.score_interval(one.interval) if one.interval else "")


def difference(one: Comparison, units: Units) -> list[str]:
    """Make the cells for the difference and the interval that gave a verdict."""
    one, aside = as_tested(one), "at equal length" if one.at_equal_length else ""
    size = units.difference(one.difference)
    return [Cell(size, aside) if aside else size, units.gap_interval(one.interval)]


def outcome(report: Report, word: str) -> Cell:
    """Make the cell for a verdict or a guardrail's state. A critical finding withholds them all."""
    word = "withheld" if report.level == "critical" else word
    return Cell(_WORDS.get(word, word), tone=word)
