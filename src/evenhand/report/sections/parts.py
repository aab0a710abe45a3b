"""Makes the section on the parts of a ruling: how often each arm met each check or criterion."""

from collections.abc import Iterator

from evenhand.analysis.phrases import ABSENT, count, percent
from evenhand.core.records.report import PartReport, Report
from evenhand.report.sections import cells
from evenhand.report.sections.blocks import Block, Cell, Table, short

MOST_PARTS = 40
"""Of one judge. A rubric for each sample can have thousands."""


def rates(report: Report, most: int = MOST_PARTS) -> Iterator[Block]:
    """Yield a table of parts and arms for each judge that has parts."""
    for measure in dict.fromkeys(part.measure for part in report.parts):
        parts = [part for part in report.parts if part.measure == measure]
        if len(parts) > most:
            parts.sort(key=lambda part: -max((one.n for one in part.arms.values()), default=0))
        yield Table(
            [
                f"Part of {short(measure)}" if measure else "Part",
                *(cells.arm(report, arm) for arm in report.arms),
            ],
            [
                [short(part.name), *(_rate(part, arm) for arm in report.arms)]
                for part in parts[:most]
            ],
        )
        if rest := len(parts[most:]):
            yield f"These are the commonest. report.json has {count(rest, 'more part')}."


def section(report: Report) -> Iterator[Block]:
    """Yield the section on checks and criteria."""
    if report.parts:
        yield (
            "How often each arm met each check or criterion, among the samples judged on it. "
            "The rates explain the score, and do not decide."
        )
        yield from rates(report)


def _rate(part: PartReport, arm: str) -> str:
    """Make the cell of an arm's rate, which links to the samples on which it missed the part."""
    if (one := part.arms.get(arm)) is None or one.score is None:
        return ABSENT
    view = {"part": part.name, "in": arm} | ({"of": part.measure} if part.measure else {})
    return Cell(percent(one.score), f"of {one.n:,}", view=view if one.score < 1 else None)
