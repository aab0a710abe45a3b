"""A report for the terminal. It opens with the decision, and ends on the conclusion."""

from collections.abc import Iterator

from evenhand.analysis.phrases import percent, units_of
from evenhand.records.findings import Finding
from evenhand.records.report import Report, ReportLevel
from evenhand.report import conduct, measures
from evenhand.report.blocks import Bullets, Table, clipped, short
from evenhand.report.sections import opening
from evenhand.report.tasks import lines
from evenhand.terminal import visible

_RULE = "=" * 72
MOST_PADDING = 40


def summary(report: Report) -> str:
    """Nothing is wrapped, so that the text can be searched and pasted."""
    first, *conclusion = opening(report)
    parts = (
        [_RULE, first, _RULE],
        map(finding_line, report.findings),
        _corrected(report),
        _arms(report),
        _tasks(report),
        _measures(report),
        conduct.early_stop(report),
        conclusion,
    )
    return "\n\n".join(filter(None, ("\n".join(map(one_line, part)) for part in parts)))


def exit_code(level: ReportLevel) -> int:
    return {"ok": 0, "warning": 1, "critical": 2}[level]


def finding_line(finding: Finding) -> str:
    return one_line(f"{finding.level.upper()} {finding.code}: {finding.text}")


def one_line(text: str) -> str:
    """So that a name or an id cannot pass for a line of ours."""
    return visible(clipped(text)).replace("\n", "\\n")


def _arms(report: Report) -> Iterator[str]:
    units, width = units_of(report), min(max(map(len, report.arms)), MOST_PADDING)
    for name, arm in report.arms.items():
        line = f"{short(name):<{width}}  N = {report.n_common:,} of {report.n_manifest:,}"
        if arm.score is not None:
            line += f"  score {units.score(arm.score)}"
        if arm.interval:
            line += f" ({units.score_interval(arm.interval)})"
        if set(arm.status_counts) != {"ok"}:
            statuses = (f"{n:,} {short(status)}" for status, n in arm.status_counts.items())
            line += f"  [{', '.join(statuses)}]"
        yield line


def _corrected(report: Report) -> Iterator[str]:
    if report.corrected is None:
        return
    if report.corrected.withheld:
        yield f"The labels correct nothing. {report.corrected.withheld}"
        yield f"The judge agrees with {percent(report.corrected.agreement)} of them."
        return
    for block in measures.corrected(report):
        yield from _columns(block) if isinstance(block, Table) else [str(block)]
    yield ""
    yield "By the judge alone:"


def _tasks(report: Report) -> Iterator[str]:
    if report.level == "critical" or not report.tasks:
        return
    each = [line for line in lines(report) if not line.is_mean]
    for one in report.comparisons:
        shown = [line.shown.get(one.arm) for line in each]
        yield (
            f"{short(one.arm)} is better on {shown.count('better'):,} of {len(each):,} tasks, "
            f"worse on {shown.count('worse'):,}, and neither on {shown.count(None):,}."
        )


def _measures(report: Report) -> Iterator[str]:
    for block in measures.glance(report):
        if isinstance(block, Table):
            yield from _columns(block)
        elif isinstance(block, Bullets):
            yield from block.items


def _columns(table: Table) -> Iterator[str]:
    rows = [table.header, *table.rows]
    widths = [min(max(map(len, column)), MOST_PADDING) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
