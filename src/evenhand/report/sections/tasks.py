"""Makes the table of tasks as rows and arms as columns. A plain study is a suite of one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from evenhand.analysis.decision.conclusion import opposite
from evenhand.analysis.phrases import ABSENT, count, units_of
from evenhand.core.records.report import Estimate, Report, View
from evenhand.report.sections import cells
from evenhand.report.sections.blocks import Block, Cell, Table, counted, short
from evenhand.report.sections.readings import corrected_view
from evenhand.report.sections.replicates import replicates_of

MEAN = "Mean over tasks"
MARKS = {"better": "▲", "worse": "▼"}


@dataclass(frozen=True)
class TaskLine:
    name: str
    n: int
    estimates: dict[str, Estimate]
    shown: dict[str, str]
    """`better` or `worse`, for the arms that are shown to differ from the baseline."""
    is_mean: bool = False
    sd: dict[str, float] = field(default_factory=dict)
    """Over the replicates of each arm that has some. A single task has none."""


def tabled(report: Report) -> View:
    """Return the scores of a paper's table: as labels correct them, or else the intersection's."""
    return corrected_view(report) or View(arms=dict(report.arms), comparisons=report.comparisons)


def reversed_by_failures(report: Report) -> set[str]:
    """Return the arms whose verdict in that table is the opposite once failures are counted."""
    pairs = zip(report.comparisons, report.full_set.comparisons, strict=True)
    return {one.arm for one, full in pairs if opposite(one, full) and not corrected_view(report)}


def lines(report: Report) -> list[TaskLine]:
    """Return the table's lines: one for each task, and their mean."""

    def line(name: str, n: int, view: View, is_mean: bool = False) -> TaskLine:
        estimates = {arm: view.arms.get(arm, Estimate()) for arm in report.arms}
        shown = {one.arm: str(one.verdict) for one in view.comparisons if one.verdict in MARKS}
        return TaskLine(
            short(name), n, estimates, {} if report.level == "critical" else shown, is_mean
        )

    whole, unsteady = tabled(report), reversed_by_failures(report)
    steady = tuple(one for one in whole.comparisons if one.arm not in unsteady)
    whole = View(arms=whole.arms, comparisons=steady)
    n = next(iter(whole.arms.values())).n or report.n_common
    sd = {arm: one.sd for arm, one in replicates_of(report).items() if one.sd is not None}
    if not report.tasks:
        return [replace(line(report.protocol.name, n, whole), sd=sd)]
    each = (line(name, task.n, task) for name, task in report.tasks.items())
    return [*each, replace(line(MEAN, n, whole, is_mean=True), sd=sd)]


def legend(report: Report, better: str, worse: str) -> str:
    """Say what the table's marks mean, and what it counts."""
    text = "N counts the samples"
    text += "." if corrected_view(report) else " that every arm answered."
    if corrected_view(report):
        text += " The scores are corrected by labels."
    if report.level == "critical":
        text += " The study has a critical finding, so no difference is marked."
    elif report.comparisons:
        text += (
            f" {better} is shown to be better than the baseline and {worse} worse, allowing for "
            f"the number of {'tries' if report.earlier_tries else 'comparisons'}."
        )
    if report.exploring:
        text += " These samples were explored, and a part is held out."
    if report.tasks:
        text += " In the mean each task weighs the same, and it speaks of these tasks alone."
    return text


def section(report: Report) -> Iterator[Block]:
    """Yield the section with the table of tasks and arms."""
    if not report.tasks or report.scale is None:
        return
    units = units_of(report)

    def cell(line: TaskLine, arm: str) -> str:
        score, interval = cells.estimate(line.estimates[arm], units)
        tone = line.shown.get(arm, "")
        marked = f"{MARKS[tone]} {score}" if tone else score
        return Cell(marked, "" if interval == ABSENT else interval, tone)

    said = f"Each score has its {units_of(report).wide}. {legend(report, *MARKS.values())}"
    yield f"{count(len(report.tasks), 'task')}. {said}"
    yield Table(
        ["Task", "N", *(cells.arm(report, arm) for arm in report.arms)],
        [
            [
                Cell(line.name, tone="total" if line.is_mean else ""),
                counted(line.n, {"show": "common"} | ({} if line.is_mean else {"task": line.name})),
                *(cell(line, arm) for arm in report.arms),
            ]
            for line in lines(report)
        ],
    )
