"""The cells that many tables share, so that an arm or a verdict reads alike in all of them."""

from evenhand.analysis.phrases import Units
from evenhand.core.records.report import Comparison, Estimate, Report
from evenhand.report.sections.blocks import Cell, short


def arm(report: Report, name: str) -> Cell:
    baseline = len(report.arms) > 1 and name == report.protocol.arms[0].name
    return Cell(short(name), "baseline" if baseline else "")


def estimate(one: Estimate, units: Units) -> list[str]:
    return [units.score(one.score), units.score_interval(one.interval)]


def difference(one: Comparison, units: Units) -> list[str]:
    return [units.difference(one.difference), units.gap_interval(one.interval)]


def outcome(report: Report, word: str) -> Cell:
    """A verdict, or the state of a guardrail. A critical finding withholds them all."""
    word = "withheld" if report.level == "critical" else word
    return Cell(word.replace("_", " "), tone=word)
