"""Makes the table of tasks as rows and arms as columns. A plain study is a suite of one.

It holds the figures that decide, so that a paper cannot claim what the decision denies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from evenhand.analysis.decision.requirements import (
    corrected_view,
    is_held_to_length,
    qualifying,
    reversed_by_failures,
)
from evenhand.analysis.phrases import count, ratings, units_of
from evenhand.core.records.report import Estimate, Report, TaskReport, View
from evenhand.report.sections import cells, grid, readings
from evenhand.report.sections.blocks import Block, Cell, Table, counted, short

MEAN = "Mean over tasks"
MARKS = {"better": "▲", "worse": "▼"}


@dataclass(frozen=True)
class TaskLine:
    name: str
    n: int
    left_out: int
    estimates: dict[str, Estimate]
    shown: dict[str, str]
    """`better` or `worse`, for the arms that are shown to differ from the baseline."""
    is_mean: bool = False
    sd: dict[str, float] = field(default_factory=dict)
    """Over the replicates of each arm that has some. A single task has none."""
    levels: tuple[str, ...] = ()
    """In a two-way table, the row's level of each key but the last."""


@dataclass(frozen=True)
class Layout:
    """A paper's table. Its lines' figures are by column, which but for a grid is by arm."""

    keys: list[str]
    """Those of a grid whose levels name a line."""
    columns: list[str]
    lines: list[TaskLine]


def tabled_tasks(report: Report) -> dict[str, TaskReport]:
    """Return the tasks as the decision counts them, or else by the judge on the intersection."""
    return (report.qualifying and report.qualifying.tasks) or report.tasks


def lines(report: Report) -> list[TaskLine]:
    """Return the table's lines: one for each task, and their mean."""

    def line(name: str, n: int, view: View, is_mean: bool = False) -> TaskLine:
        estimates = {arm: view.arms.get(arm, Estimate()) for arm in report.arms}
        shown = {one.arm: str(one.verdict) for one in view.comparisons if one.verdict in MARKS}
        size = report.tasks[name].n_manifest if report.tasks and not is_mean else report.n_manifest
        shown = {} if report.level == "critical" else shown
        return TaskLine(short(name), n, size - n, estimates, shown, is_mean)

    whole, unsteady = qualifying(report), reversed_by_failures(report)
    steady = tuple(one for one in whole.comparisons if one.arm not in unsteady)
    whole = View(arms=whole.arms, comparisons=steady)
    n = _n_deciding(report)
    sd = report.qualifying.sd if report.qualifying else {}
    if not report.tasks:
        return [replace(line(report.protocol.name, n, whole), sd=sd)]
    each = [
        line(name, task.n, task if _tasks_decide(report) else View(arms=task.arms))
        for name, task in tabled_tasks(report).items()
    ]
    return [*each, replace(line(MEAN, n, whole, is_mean=True), sd=sd)]


def _n_deciding(report: Report) -> int:
    return next(iter(qualifying(report).arms.values()), Estimate(n=report.n_common)).n


def _tasks_decide(report: Report) -> bool:
    return bool(report.qualifying and report.qualifying.tasks)


def layout(report: Report) -> Layout:
    """Lay the lines out by arm, or for a grid with the last key's levels as the columns."""
    keys, arms = grid.places(report)
    if len(arms) < len(report.arms):
        return Layout([], list(report.arms), lines(report))
    columns = {place[-1]: f"{keys[-1]}={place[-1]}" for place in arms}

    def row(line: TaskLine, levels: tuple[str, ...]) -> TaskLine:
        at = {column: arms.get((*levels, level), "") for level, column in columns.items()}
        return replace(
            line,
            levels=levels,
            estimates={column: line.estimates.get(arm, Estimate()) for column, arm in at.items()},
            shown={column: line.shown[arm] for column, arm in at.items() if arm in line.shown},
            sd={column: line.sd[arm] for column, arm in at.items() if arm in line.sd},
        )

    rows = dict.fromkeys(place[:-1] for place in arms)
    made = [row(line, levels) for line in lines(report) for levels in rows]
    return Layout(keys[:-1], list(columns.values()), made)


def legend(report: Report, better: str, worse: str) -> str:
    """Say what the table's marks mean, and what it counts."""
    said = list(_counts(report))
    if report.level == "critical":
        said.append("The study has a critical finding, so no difference is marked.")
    elif report.comparisons:
        held = is_held_to_length(report) and not corrected_view(report)
        length = " and for the replies' lengths" if held else ""
        said.append(
            f"{better} is significantly better than the baseline and {worse} worse, corrected for "
            f"the number of {'tries' if report.earlier_tries else 'comparisons'}{length}."
        )
    if report.exploring:
        said.append("This is provisional: these samples were explored, and a part is held out.")
    if report.tasks:
        said.append(
            "In the mean each task weighs the same, and other tasks may give other results."
        )
    return " ".join(said)


def _counts(report: Report) -> Iterator[str]:
    n = _n_deciding(report)
    if report.qualifying and report.qualifying.lost_tasks:
        yield "There is no mean, since the baseline had an error or no result throughout a task."
    elif left_out := report.n_manifest - n:
        whose = "the baseline or the simulated user" if report.n_user_failed else "the baseline"
        why = f", on which {whose} had an error or no result" if n else ""
        yield f"N leaves out {left_out:,} of {count(report.n_manifest, 'sample')}{why}."
    else:
        yield "N counts all the samples."
    if readings.anything_failed(report) and report.scale:
        outages = report.qualifying and report.qualifying.n_baseline_outages
        but = ", except for the baseline's errors and missing results" if outages else ""
        yield f"As in the decision, a failure gets the worst score{but}."
    yield from readings.repeats(report)
    if corrected_view(report):
        yield f"The {'mean is' if report.tasks else 'scores are'} corrected by {ratings(report)}."
    if report.tasks and not _tasks_decide(report):
        yield "A task's scores are the judge's own, on what every arm answered, and have no mark."


def section(report: Report) -> Iterator[Block]:
    """Yield the section with the table of tasks and arms."""
    if not report.tasks or report.scale is None:
        return
    units = units_of(report)

    def cell(line: TaskLine, arm: str) -> str:
        score, tone = cells.score(line.estimates[arm], units), line.shown.get(arm)
        return Cell(f"{MARKS[tone]} {score.main}", score.aside, tone) if tone else score

    def size(line: TaskLine) -> str:
        task = {} if line.is_mean else {"task": line.name}
        return counted(line.n, {} if line.left_out else {"show": "all", **task})

    said = f"Each score has its {units.wide}. {legend(report, *MARKS.values())}"
    yield f"{count(len(report.tasks), 'task')}. {said}"
    yield Table(
        ["Task", "N", *(cells.arm(report, arm) for arm in report.arms)],
        [
            [
                Cell(line.name, tone="total" if line.is_mean else ""),
                size(line),
                *(cell(line, arm) for arm in report.arms),
            ]
            for line in lines(report)
        ],
    )
