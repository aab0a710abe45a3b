"""What each plot shows. plots.html.j2 draws them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import ClassVar

from evenhand.analysis import phrases
from evenhand.analysis.phrases import units_of
from evenhand.records.report import Comparison, Estimate, Interval, Report

MOST_NAMED = 4
"""With more points than this, names would cover each other, so the points are numbered."""
MOST_GAPS = 5


@dataclass(frozen=True)
class Axis:
    title: str
    values: tuple[float, ...]
    """Of the ticks. The first and the last are its ends."""
    label: Callable[[float], str]

    def at(self, value: float) -> float:
        low, high = self.values[0], self.values[-1]
        return round(100 * (value - low) / (high - low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(value), self.label(value)) for value in self.values]


def axis(title: str, values: Iterable[float], label: Callable[[float], str]) -> Axis:
    """It covers `values`, and has its ticks on round numbers."""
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
    text: str
    value: float
    interval: Interval | None
    inner: Interval | None = None
    tone: str = "plain"


@dataclass(frozen=True)
class Intervals:
    kind: ClassVar[str] = "intervals"
    title: str
    caption: str
    x: Axis
    bars: Sequence[Bar]
    zero: bool = False
    margin: float | None = None


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    interval: Interval | None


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
        return len(places) > MOST_NAMED or any(
            abs(x - other_x) < 50 and abs(y - other_y) < 8
            for i, (x, y) in enumerate(places)
            for other_x, other_y in places[:i]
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
    """By the title of the section that they open."""
    return {
        "Scores": [*_differences(report), *_scores(report)],
        "Samples": [*_statuses(report)],
        "Checkpoints": [*_curve(report)],
        "Cost": [*_cost(report)],
    }


def _differences(report: Report) -> Iterator[Plot]:
    units, margin = units_of(report), report.protocol.metric.margin

    def bar(name: str, one: Comparison) -> Iterator[Bar]:
        if one.difference is not None:
            verdict = "withheld" if report.level == "critical" else one.verdict
            text = f"{units.difference(one.difference)}, {verdict}"
            inner = one.interval_90 if margin else None
            yield Bar(name, text, one.difference, one.interval, inner, verdict)

    bars: list[Bar] = []
    for common, full in zip(report.comparisons, report.full_set.comparisons, strict=True):
        bars += bar(common.arm, common)
        if (full.n, full.difference) != (common.n, common.difference):
            bars += bar(f"{full.arm}, full set", full)
    if not bars:
        return
    side = "Left" if phrases.lower_is_better(report) else "Right"
    caption = f"{side} of zero is better. A line is the 95% interval"
    if margin:
        caption += f", its thick part the 90%, and the band the margin of {units.gap(margin)}"
    values = [0, *(value for one in bars for value in (one.value, *(one.interval or ())))]
    x = axis(
        "points" if units.shares else "",
        [*values, *((-margin, margin) if margin else ())],
        lambda value: units.difference(value).partition(" ")[0],
    )
    title = f"Difference from {report.comparisons[0].baseline}"
    yield Intervals(title, f"{caption}.", x, bars, zero=True, margin=margin)


def _scores(report: Report) -> Iterator[Plot]:
    bars = [
        Bar(name, units_of(report).score(arm.score), arm.score, arm.interval)
        for name, arm in report.arms.items()
        if arm.score is not None
    ]
    if bars:
        x = _score_axis(report, "", list(report.arms.values()))
        yield Intervals("Each arm's score", "A line is the 95% interval.", x, bars)


def _statuses(report: Report) -> Iterator[Plot]:
    counts = {name: arm.status_counts for name, arm in report.arms.items()}
    if failures := sorted({word for arm in counts.values() for word in arm} - {"ok"}):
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
    """In dollars where every arm has a price, since an arm with none is not free."""
    usd = {name: arm.cost.usd for name, arm in report.arms.items()}
    tokens = {
        name: (arm.cost.usage.input_tokens or 0) + (arm.cost.usage.output_tokens or 0) or None
        for name, arm in report.arms.items()
    }
    priced = None not in usd.values() and any(usd.values())
    points = [
        Point(name, cost, arm.score, arm.interval)
        for name, arm in report.arms.items()
        if (cost := usd[name] if priced else tokens[name]) is not None and arm.score is not None
    ]
    if len(points) > 1:
        title = "Cost of all calls" if priced else "Input and output tokens of all calls"
        label = phrases.dollars if priced else _compact
        x = axis(title, [0, *(point.x for point in points)], label)
        y = _score_axis(report, "Score", list(report.arms.values()))
        yield Points(f"Score against {'cost' if priced else 'tokens'}", x, y, points)


def _score_axis(report: Report, title: str, estimates: Sequence[Estimate]) -> Axis:
    values = (value for one in estimates for value in (one.score, *(one.interval or ())))
    return axis(title, (value for value in values if value is not None), units_of(report).score)


def _compact(value: float) -> str:
    size, letter = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return phrases.number(value / size) + letter
