"""Lays a report out for the terminal. It opens with the decision, and ends on the conclusion."""

from collections.abc import Iterable, Iterator

from evenhand.analysis.decision.requirements import corrected_view, decides_apart, leading
from evenhand.analysis.phrases import listed, units_of
from evenhand.core.records.findings import Finding
from evenhand.core.records.report import Report, ReportLevel
from evenhand.core.text import visible
from evenhand.report.sections import (
    changes,
    conduct,
    grid,
    kept,
    measures,
    names,
    parts,
    readings,
    replicates,
    tasks,
    wins,
)
from evenhand.report.sections.blocks import Block, Bullets, Table, clipped, short
from evenhand.report.sections.outline import opening

_RULE = "=" * 72
MOST_PADDING = 48
MOST_COLUMNS = 3
"""With more arms than this, the table of tasks would be wider than a terminal."""
MOST_PARTS = 10


def summary(report: Report, is_new: bool = True) -> str:
    """Return a report as text for the terminal.

    Nothing is wrapped, so that the text can be searched and pasted.
    """
    first, *conclusion = opening(report)
    narrow = len(report.arms) <= MOST_COLUMNS
    paragraphs = (
        [_RULE, first, _RULE],
        map(finding_line, report.findings),
        _lines(changes.section(report)),
        _lines(measures.corrected(report)),
        _arms(report),
        _lines(replicates.spread(report)),
        _lines(conduct.conversations(report)),
        _lines(grid.figures(report)),
        _lines(wins.length_rates(report)),
        _lines(wins.votes(report)),
        _lines(tasks.section(report) if narrow else ()),
        _lines(parts.rates(report, MOST_PARTS) if narrow else ()),
        _lines(measures.glance(report)),
        conduct.early_stop(report),
        kept.sentence(report, all_kept=not is_new),
        conclusion,
    )
    return "\n\n".join(filter(None, ("\n".join(map(one_line, part)) for part in paragraphs)))


def exit_code(level: ReportLevel) -> int:
    """Return the exit code for a report of this level."""
    return {"ok": 0, "warning": 1, "critical": 2}[level]


def finding_line(finding: Finding) -> str:
    """Word a finding as one line."""
    return one_line(f"{finding.level.upper()} {finding.code}: {finding.text}")


def one_line(text: str) -> str:
    """Put a text on one line, so that a name or an id cannot pass for a line of ours."""
    return visible(clipped(text)).replace("\n", "\\n")


def _arms(report: Report) -> Iterator[str]:
    units, width = units_of(report), min(max(map(len, report.arms)), MOST_PADDING)
    apart = decides_apart(report)
    if corrected_view(report):
        yield f"By the judge alone{readings.on_answered(report)}:"
    elif apart or (report.comparisons and report.n_common < report.n_manifest and report.scale):
        yield readings.failure_rule(report)
    for name, arm in (leading(report) if apart else report).arms.items():
        n, counts = arm.n if apart else report.n_common, report.arms[name].status_counts
        line = f"{short(name):<{width}}  N = {n:,} of {report.n_manifest:,}"
        if arm.score is not None:
            line += f"  score {units.score(arm.score)}"
        if arm.interval:
            line += f" ({units.score_interval(arm.interval)})"
        if set(counts) != {"ok"}:
            statuses = (f"{n:,} {short(status)}" for status, n in counts.items())
            line += f"  [{', '.join(statuses)}]"
        yield line
    if apart and report.n_common and len(report.arms) <= MOST_COLUMNS:
        scores = (f"{short(name)} {units.score(arm.score)}" for name, arm in report.arms.items())
        yield f"Counting only {readings.answered(report)} (does not decide): {listed(scores)}."
    if report.protocol.replicated:
        yield from (*readings.replicates_fail(report), *readings.pairing(report))
    yield from names.signature(report)
    yield from readings.repeats(report)


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    after_table = False
    for block in blocks:
        if isinstance(block, Table):
            yield from [""] * after_table
            yield from _columns(block)
        else:
            yield from block.items if isinstance(block, Bullets) else [block]
        after_table = isinstance(block, Table)


def _columns(table: Table) -> Iterator[str]:
    """Align a table. A very long first cell gets a line of its own, above the rest of its row."""
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[0] = max((len(row[0]) for row in rows if len(row[0]) <= MOST_PADDING), default=0)
    for first, *rest in rows:
        if len(first) > MOST_PADDING:
            yield first
        cells = [first if len(first) <= MOST_PADDING else "", *rest]
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()
