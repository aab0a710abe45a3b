"""Makes the section on each arm's replicates: their mean, their spread and their own scores."""

from collections.abc import Iterator

from evenhand.analysis.decision.requirements import decides_apart, leading
from evenhand.analysis.phrases import units_of
from evenhand.core.records.report import Replicates, Report
from evenhand.report.sections import cells, readings
from evenhand.report.sections.blocks import Block, Table, short, table

MOST_COLUMNS = 6
"""With more arms than this, each replicate's score gets a row of its own."""


def replicates_of(report: Report) -> dict[str, Replicates]:
    """Return the replicates of each arm that has scores for some."""
    found = {name: arm.replicates for name, arm in report.arms.items()}
    return {name: one for name, one in found.items() if one and one.scores}


def spread(report: Report) -> Iterator[Block]:
    """Yield the table of each arm's mean and standard deviation."""
    units, scores = units_of(report), leading(report).arms
    # Single replicates are scored on the intersection alone, so the decision's mean has no range.
    sd = report.qualifying.sd if report.qualifying and decides_apart(report) else {}
    rows = [
        [
            cells.arm(report, name),
            f"{one.n:,}",
            units.score(scores[name].score),
            units.gap(sd.get(name, one.sd)),
            "" if sd else units.score_interval((min(one.scores), max(one.scores))),
        ]
        for name, one in replicates_of(report).items()
    ]
    if rows:
        yield table(["Arm", "Replicates", "Mean", "SD", "Range"], rows)


def section(report: Report) -> Iterator[Block]:
    """Yield the section on replicates."""
    if not (found := replicates_of(report)):
        return
    yield (
        "An arm's score is the mean over its replicates. SD is their standard deviation. "
        "The interval of a difference includes that spread, as well as the spread over samples."
    )
    yield from spread(report)
    if decides_apart(report):
        yield f"Each replicate's own score counts only {readings.answered(report)}."
    units = units_of(report)
    scores = {
        arm: [
            (short(name), units.score(score))
            for name, score in zip(one.names, one.scores, strict=True)
        ]
        for arm, one in found.items()
    }
    if len({one.names for one in found.values()}) == 1 and len(found) <= MOST_COLUMNS:
        rows = [
            [same[0][0], *(score for _, score in same)]
            for same in zip(*scores.values(), strict=True)
        ]
        yield Table(["Replicate", *(cells.arm(report, arm) for arm in found)], rows)
    else:
        rows = [[cells.arm(report, arm), *pair] for arm, pairs in scores.items() for pair in pairs]
        yield Table(["Arm", "Replicate", "Score"], rows)
