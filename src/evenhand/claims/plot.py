"""Draws history.svg: what each of a claim's rules found in each run, with its interval."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from evenhand.analysis.phrases import Units, judge_units
from evenhand.claims.evidence import Evidence, Run
from evenhand.claims.folder import PLOT, ClaimFolder
from evenhand.claims.history import HistoryLine, RuleResult
from evenhand.claims.schema import Rule
from evenhand.core.files import write_text
from evenhand.core.text import visible
from evenhand.report.html.plots import axis

MOST_RUNS = 30
_WIDTH, _LEFT, _RIGHT, _ROW = 860, 370, 750, 22
_COLOURS = {"holds": "#0b6e4f", "contradicted": "#b3400f"}
_INK, _FAINT = "#444c56", "#dfe3e8"


class _Panel(NamedTuple):
    title: str
    reference: float
    """The value that an interval must clear."""
    units: Units
    found: list[tuple[HistoryLine, RuleResult]]
    level: str = "95%"


def write_plot(folder: ClaimFolder) -> None:
    """Draw history.svg, of the latest runs that were under today's rule."""
    lines = [line for line in folder.history() if line.evidence][-MOST_RUNS:]
    runs = [(line, Evidence.of(folder, line).run) for line in lines]
    if not runs or not (panels := [one for one in _panels(runs) if one.found]):
        return
    parts, top = list[str](), 0
    for panel in panels:
        parts += _drawn(panel, top)
        top += _ROW * (len(panel.found) + 3)
    write_text(
        folder.path / PLOT,
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" height="{top}" '
        f'viewBox="0 0 {_WIDTH} {top}" font-family="sans-serif" font-size="12" fill="{_INK}">\n'
        f"<title>The runs of {escape(folder.name)}, the oldest first</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n",
    )


def _panels(runs: Sequence[tuple[HistoryLine, Run]]) -> Iterator[_Panel]:
    latest = runs[-1][1]
    for index, rule in enumerate(map(Rule.model_validate, latest.rule)):
        found = [
            (line, line.measures[index])
            for line, run in runs
            if run.rule == latest.rule and line.measures[index].interval
        ]
        judged = next(one for one in latest.judged if one.judge == rule.judge)
        protocol, level = judged.protocol, "the look's" if judged.holdout else "95%"
        by = f", judged by {rule.judge}" if rule.judge else ""
        if rule.rate:
            bound = rule.rate.below or rule.rate.above or 0
            yield _Panel(f"How often {rule.rate.event}{by}", bound, Units(shares=True), found)
        elif rule.verdict:
            units = judge_units(protocol.judge.scale if protocol.judge else None)
            title = f"{rule.verdict.arm} minus {protocol.arms[0].reported_as}{by}"
            view = rule.verdict.view.replace("_", " ")
            yield _Panel(f"{title}, {view}", 0, units, found, level)


def _drawn(panel: _Panel, top: int) -> Iterator[str]:
    ends = [end for _, measure in panel.found for end in measure.interval or ()]
    is_rate = panel.found[0][1].count is not None
    label = panel.units.score if is_rate else panel.units.difference
    scale = axis("", [*ends, panel.reference], lambda value: label(round(value, 12)))
    first, last = top + _ROW + 8, top + _ROW * (len(panel.found) + 1) + 8

    def x(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * scale.at(value) / 100, 1)

    yield _text(8, top + 18, f"{panel.title} ({panel.level} intervals)", 'font-weight="bold"', 120)
    for place, said in scale.ticks:
        at = round(_LEFT + (_RIGHT - _LEFT) * place / 100, 1)
        yield f'<path d="M{at} {first}V{last}" stroke="{_FAINT}"/>'
        yield _text(at, last + 14, said, 'text-anchor="middle" font-size="11"')
    yield f'<path d="M{x(panel.reference)} {first}V{last}" stroke="{_INK}" stroke-dasharray="4 3"/>'
    for number, (line, measure) in enumerate(panel.found):
        y, colour = first + _ROW * number + _ROW // 2, _COLOURS.get(measure.outcome, _INK)
        low, high = measure.interval or (0, 0)
        value = (measure.count or 0) / (measure.n or 1) if is_rate else measure.difference or 0
        yield _text(8, y + 4, f"{(line.date or '')[:10]}  {line.kind}, {line.on}", "", 56)
        yield f'<path d="M{x(low)} {y}H{x(high)}" stroke="{colour}" stroke-width="2"/>'
        yield f'<circle cx="{x(value)}" cy="{y}" r="4" fill="{colour}"/>'
        yield _text(_RIGHT + 22, y + 4, measure.outcome, f'fill="{colour}"')


def _text(x: float, y: float, text: str, style: str, limit: int = 30) -> str:
    shown = visible(text if len(text) <= limit else f"{text[: limit - 1]}…")
    return f'<text x="{x}" y="{y}" {style}>{escape(shown)}</text>'
