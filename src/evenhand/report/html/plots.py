"""Works out what each plot shows. plots.html.j2 draws them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from typing import ClassVar

from evenhand.analysis import phrases
from evenhand.analysis.decision.requirements import (
    corrected_view,
    decides_apart,
    guardrails,
    intersection,
    leading,
    qualifying,
    unmet_guardrails,
)
from evenhand.analysis.phrases import units_of
from evenhand.core.records.report import Comparison, Estimate, Interval, Report, View
from evenhand.report.sections import cells, readings
from evenhand.report.sections.blocks import Cell, short
from evenhand.report.sections.replicates import replicates_of
from evenhand.report.sections.tasks import MEAN, lines, tabled_tasks

MOST_NAMED = 4
"""With more points than this, names would cover each other, so the points are numbered."""
MOST_NAME_CHARS = 14
MOST_GAPS = 5
MOST_ARMS = 12
"""In one picture. The tables have them all."""
MOST_TWICE = 3
"""With more arms than this against the baseline, each gets the deciding reading alone."""
MOST_FORESTS = 4


@dataclass(frozen=True)
class Axis:
    title: str
    values: tuple[float, ...]
    """Of the ticks. The first and the last are its ends."""
    label: Callable[[float], str]

    def at(self, value: float) -> float:
        """Return where a value lies on the axis, in percent of its length."""
        low, high = self.values[0], self.values[-1]
        return round(100 * (value - low) / (high - low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(value), self.label(value)) for value in self.values]


def axis(title: str, values: Iterable[float], label: Callable[[float], str]) -> Axis:
    """Make an axis that covers `values`, with its ticks on round numbers."""
    known = list(values)
    low, high = min(known), max(known)
    if high - low <= max(1e-9 * abs(high), 1e-300):
        high = low + (abs(low) or 1)
    least = high / MOST_GAPS - low / MOST_GAPS
    unit = 10.0 ** floor(log10(least))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least * (1 - 1e-9))
    first, last = floor(round(low / step, 9)), ceil(round(high / step, 9))
    return Axis(title, tuple(i * step for i in range(first, last + 1)), label)


@dataclass(frozen=True)
class Bar:
    name: str
    text: Cell
    value: float
    interval: Interval | None
    inner: Interval | None = None
    tone: str = "plain"
    reading: str = ""
    """Which of an arm's several bars it is."""
    role: str = ""
    """`minor` where it does not decide, `choice` for the chosen arm, `total` for a mean."""
    flaw: str = ""
    """What stands against the arm, whatever its score."""
    dots: Sequence[tuple[str, float]] = ()
    """Its replicates, each with its name."""

    @property
    def sticks_out(self) -> bool:
        """Whether the interval for the margin, which is made more cautiously, passes the other."""
        if not (self.inner and self.interval):
            return False
        return self.inner[0] < self.interval[0] or self.inner[1] > self.interval[1]


@dataclass(frozen=True)
class Intervals:
    kind: ClassVar[str] = "intervals"
    title: str
    caption: str
    x: Axis
    bars: Sequence[Bar]
    zero: bool = False
    margin: float | None = None
    sides: tuple[str, str] | None = None
    """What left and right of zero mean."""
    inner_apart: bool = False
    """The interval for the margin is a line of its own, and not the thick part of the other."""


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    interval: Interval | None
    role: str = ""
    """`baseline` or `chosen`."""


@dataclass(frozen=True)
class Points:
    kind: ClassVar[str] = "points"
    title: str
    x: Axis
    y: Axis
    points: Sequence[Point]
    joined: bool = False

    @property
    def numbered(self) -> bool:
        places = [(self.x.at(point.x), self.y.at(point.y)) for point in self.points]
        long = any(len(point.name) > MOST_NAME_CHARS for point in self.points)
        return (
            long
            or len(places) > MOST_NAMED
            or any(
                abs(x - other_x) < 50 and abs(y - other_y) < 8
                for i, (x, y) in enumerate(places)
                for other_x, other_y in places[:i]
            )
        )


@dataclass(frozen=True)
class Statuses:
    kind: ClassVar[str] = "statuses"
    total: int
    counts: dict[str, dict[str, int]]
    """By arm and then status."""
    words: Sequence[str]


Plot = Intervals | Points | Statuses


def plots(report: Report) -> dict[str, list[Plot]]:
    """Return a report's plots, by the title of the section that they stand in."""
    return {
        "Decision": [*_differences(report)] or [*_scores(report)],
        "Scores": [*_scores(report)] if report.comparisons else [],
        "Replicates": [*_replicates(report)],
        "Tasks": [*_forests(report)],
        "Samples": [*_statuses(report)],
        "Checkpoints": [*_curve(report)],
        "Cost": [*_cost(report), *_latency(report)],
    }


def foremost(report: Report, most: int = MOST_ARMS) -> list[str]:
    """Return the baseline, the chosen arm and the best of the rest, in the study's order."""
    sign = 1 if units_of(report).lower_is_better else -1
    scores = {name: one.score or 0 for name, one in qualifying(report).arms.items()}
    best = sorted(
        report.arms, key=lambda name: (not _role(report, name), sign * scores.get(name, 0))
    )
    kept = set(best[:most])
    return [name for name in report.arms if name in kept]


def _role(report: Report, arm: str) -> str:
    if arm == report.protocol.arms[0].name:
        return "baseline"
    return "chosen" if report.decision and arm == report.decision.choose else ""


def _bar(
    report: Report, name: str, one: Comparison, reading: str = "", role: str = ""
) -> Iterator[Bar]:
    if one.difference is not None:
        said = cells.outcome(report, one.verdict)
        held = " at equal length" if one.at_equal_length else ""
        inner = one.interval_90 if report.protocol.metric.margin else None
        if role == "minor":
            said, inner = Cell(cells.NOT_DECIDING, tone="note"), None
        text = Cell(units_of(report).difference(one.difference), said + held)
        yield Bar(name, text, one.difference, one.interval, inner, said.tone, reading, role)


def _differences(report: Report) -> Iterator[Plot]:
    """Yield the plot of the differences that decide, with the other reading if that adds to it."""
    arms, corrected = set(foremost(report)), corrected_view(report)
    first = [one for one in qualifying(report).comparisons if one.arm in arms]
    others = {one.arm: one for one in (report.full_set if corrected else report).comparisons}
    names = ("corrected", "judge alone") if corrected else ("decides", "without failures")
    pairs = [(one, others[one.arm]) for one in first]
    flips = any(one.verdict != other.verdict for one, other in pairs)
    twice = len(pairs) <= MOST_TWICE and bool(corrected or flips)
    bars: list[Bar] = []
    for one, other in pairs:
        chosen = len(pairs) > 1 and _role(report, one.arm) == "chosen"
        reading = names[0] if twice else "chosen" * chosen
        bars += (
            _marked(report, bar) for bar in _bar(report, one.arm, one, reading, "choice" * chosen)
        )
        if twice:
            bars += _bar(report, one.arm, other, names[1], "minor")
        if len(pairs) <= MOST_TWICE:
            bars += _at_equal_length(report, one.arm)
    if not bars:
        return
    notes = []
    if corrected:
        given = phrases.ratings(report)
        notes.append(f"The decision uses the judge's scores, corrected by people's {given}.")
    if readings.anything_failed(report):
        notes.append(readings.decided_on(report))
    if twice and not corrected:
        notes.append(f"“Without failures” counts only {readings.answered(report)}.")
    if report.tasks:
        notes.append(f"A difference is the mean over {phrases.count(len(report.tasks), 'task')}.")
        notes += _losses(report, [one.arm for one in first])
    if report.protocol.replicated:
        notes.append("The line includes the spread between replicates.")
    if report.earlier_tries and not report.holdout:
        notes.append(f"The verdict is corrected for {phrases.earlier_tries(report)}.")
    elif len(report.comparisons) > 1:
        notes.append("The verdicts are corrected for the number of arms.")
    unsettled = (one.interval for one in first if one.verdict == "inconclusive" and one.interval)
    if any(low > 0 or high < 0 for low, high in unsettled):
        notes.append("A verdict needs more evidence than a line that stays clear of zero.")
    if len(arms) < len(report.arms):
        notes.append(f"These are the best of {len(report.arms):,} arms; Scores has them all.")
    title = f"Difference from the baseline, {short(first[0].baseline)}"
    interval = units_of(report).wide
    caption = f"A line is the {interval}: the differences that the samples leave plausible."
    yield _about_zero(report, title, caption, bars, notes)


def _marked(report: Report, bar: Bar) -> Bar:
    """Mark the bar of an arm that misses a guardrail, so that it does not look like the best."""
    states = {name: one.guardrail for name, one in guardrails(report).get(bar.name, {}).items()}
    for state in ("breached", "not_shown"):
        names = [short(name, 40) for name in states if states[name] == state]
        if names and report.level != "critical":
            joined = "but" if bar.tone in ("better", "equivalent") else "and"
            flaw = f"{joined} {unmet_guardrails(state, names, 3)}"
            return replace(bar, tone="worse" if bar.tone == "worse" else state, flaw=flaw)
    return bar


def _at_equal_length(report: Report, arm: str) -> Iterator[Bar]:
    """Yield the bar of an arm's win rate at equal length, less the baseline's half."""
    control = report.length_control.get(arm)
    if control and (rate := control.controlled).score is not None:
        ends = rate.interval and (rate.interval[0] - 0.5, rate.interval[1] - 0.5)
        text = Cell(units_of(report).difference(rate.score - 0.5))
        yield Bar(arm, text, rate.score - 0.5, ends, None, "note", "at equal length", "minor")


def _losses(report: Report, arms: Sequence[str]) -> Iterator[str]:
    """Say on how many tasks each arm is worse, which a mean can hide."""
    lost = [line.shown for line in lines(report) if not line.is_mean]
    for arm in arms if len(arms) <= MOST_TWICE else ():
        if n := sum(shown.get(arm) == "worse" for shown in lost):
            yield f"{short(arm)} is worse on {n:,} of them."


def _about_zero(
    report: Report, title: str, caption: str, bars: Sequence[Bar], notes: Sequence[str] = ()
) -> Intervals:
    units, margin = units_of(report), report.protocol.metric.margin
    apart = any(bar.sticks_out for bar in bars)
    if margin:
        caption += (
            f" The shaded band is the margin: a difference under {units.gap(margin)} is too small "
            "to matter. "
        )
        caption += (
            "The dashed line is the range that is tested against the margin. It is a "
            f"{units.narrow} that also allows for rare large losses or gains, so it can reach past "
            "the solid line."
            if apart
            else f"The thick part is the {units.narrow}, which is tested against the margin."
        )
    ends = (end for one in bars for end in (*(one.interval or ()), *(one.inner or ())))
    values = [0, *(one.value for one in bars), *ends]
    x = axis(
        "points" if units.shares else "",
        [*values, *((-margin, margin) if margin else ())],
        lambda value: units.difference(value).partition(" ")[0],
    )
    sides = ("better", "worse") if units.lower_is_better else ("worse", "better")
    return Intervals(title, " ".join([caption, *notes]), x, bars, True, margin, sides, apart)


def _forests(report: Report) -> Iterator[Plot]:
    arms = foremost(report, MOST_FORESTS + 1) if report.tasks else ()
    caption = (
        f"A line is the task's own {units_of(report).wide}. Verdicts are corrected for the number "
        "of comparisons, so one can be inconclusive though its line does not cross zero."
    )
    if corrected_view(report):
        caption += " These are by the judge alone, and do not decide."
    for mean in (one for one in _judged(report).comparisons if one.arm in arms):
        bars = [
            bar
            for name, task in tabled_tasks(report).items()
            for one in task.comparisons
            if one.arm == mean.arm
            for bar in _bar(report, name, one)
        ]
        bars.sort(key=lambda bar: bar.value, reverse=not units_of(report).lower_is_better)
        if bars := [*bars, *_bar(report, MEAN, mean, role="total")]:
            title = f"{short(mean.arm)} against {short(mean.baseline)}, task by task"
            yield _about_zero(report, title, caption, bars)


def _judged(report: Report) -> View:
    """Return the judge's scores as the section Scores has them."""
    return leading(report) if decides_apart(report) else intersection(report)


def _scores(report: Report) -> Iterator[Plot]:
    units, arms = units_of(report), _judged(report).arms
    bars = [
        Bar(
            name,
            Cell(units.score(arm.score)),
            arm.score,
            arm.interval,
            reading=cells.arm(report, name).aside,
        )
        for name, arm in arms.items()
        if arm.score is not None
    ]
    if 0 < len(bars) <= 2 * MOST_ARMS:
        x = _score_axis(report, "", list(arms.values()))
        title = "Each arm's score" + ", by the judge alone" * bool(corrected_view(report))
        yield Intervals(title, f"A line is the {units.wide}.", x, bars)


def _replicates(report: Report) -> Iterator[Plot]:
    units, arms = units_of(report), foremost(report, 2 * MOST_ARMS)
    bars = [
        Bar(
            name,
            Cell("")
            if decides_apart(report)
            else Cell(units.score(mean), f"SD {units.gap(one.sd)}"),
            mean,
            None,
            reading=cells.arm(report, name).aside,
            dots=list(zip(one.names, one.scores, strict=True)),
        )
        for name, one in replicates_of(report).items()
        if name in arms and (mean := report.arms[name].score) is not None
    ]
    if bars:
        x = axis("", (score for bar in bars for _, score in bar.dots), units.score)
        caption = "A ring is one replicate's score, and the upright mark is their mean."
        caption = " ".join([caption, *readings.not_deciding(report)])
        yield Intervals("Each arm's replicates", caption, x, bars)


def _statuses(report: Report) -> Iterator[Plot]:
    counts = {name: arm.status_counts for name, arm in report.arms.items()}
    failures = sorted({word for arm in counts.values() for word in arm} - {"ok"})
    if failures and len(counts) <= MOST_ARMS // 2:
        yield Statuses(report.n_manifest, counts, ["ok", *failures])


def _curve(report: Report) -> Iterator[Plot]:
    points = [
        Point(at.arm, at.step, at.score, at.interval) for at in report.curve if at.score is not None
    ]
    if len(points) > 1:
        x = axis("Training step", (point.x for point in points), phrases.number)
        y = _score_axis(report, "Score", report.curve)
        yield Points("Score over training", x, y, points, joined=True)


def _cost(report: Report) -> Iterator[Plot]:
    """Plot the scores against dollars, or against tokens where an arm has no price."""
    usd = {name: arm.cost.usd for name, arm in report.arms.items()}
    if None not in usd.values() and any(usd.values()):
        return _against(report, "cost", "Cost of all calls", usd, phrases.dollars)
    tokens = {
        name: (arm.cost.usage.input_tokens or 0) + (arm.cost.usage.output_tokens or 0) or None
        for name, arm in report.arms.items()
    }
    return _against(report, "tokens", "Input and output tokens of all calls", tokens, _compact)


def _latency(report: Report) -> Iterator[Plot]:
    seconds = {name: arm.cost.latency_median_s or None for name, arm in report.arms.items()}
    return _against(report, "latency", "Median seconds for a reply", seconds, phrases.number)


def _against(
    report: Report,
    what: str,
    title: str,
    amounts: Mapping[str, float | None],
    label: Callable[[float], str],
) -> Iterator[Plot]:
    arms, view = set(foremost(report, 2 * MOST_ARMS)), leading(report)
    scores = {name: one for name, one in view.arms.items() if name in arms}
    points = [
        Point(name, amount, one.score, one.interval, _role(report, name))
        for name, one in scores.items()
        if (amount := amounts[name]) is not None and one.score is not None
    ]
    if len({point.x for point in points}) > 1:
        x = axis(title, [0, *(point.x for point in points)], label)
        y = _score_axis(report, "Score", list(scores.values()))
        some = f", for the best {len(arms)} arms" if len(arms) < len(report.arms) else ""
        yield Points(f"Score against {what}{some}", x, y, points)


def _score_axis(report: Report, title: str, estimates: Sequence[Estimate]) -> Axis:
    values = (value for one in estimates for value in (one.score, *(one.interval or ())))
    return axis(title, (value for value in values if value is not None), units_of(report).score)


def _compact(value: float) -> str:
    size, letter = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return phrases.number(value / size) + letter
