"""Makes the section on a grid: the table of its cells, and the effect of each of its keys."""

from collections.abc import Iterator

from evenhand.analysis import phrases
from evenhand.analysis.decision.beside import interactions
from evenhand.analysis.decision.requirements import (
    corrected_view,
    decides_apart,
    is_held_to_length,
    leading,
)
from evenhand.analysis.phrases import ABSENT, units_of
from evenhand.core.records.report import Effect, Report
from evenhand.report.sections import cells, readings
from evenhand.report.sections.blocks import Block, Table, short


def places(report: Report) -> tuple[list[str], dict[tuple[str, ...], str]]:
    """Return a grid's keys, and its arms by their levels. Both are empty with under two keys."""
    levels = report.protocol.grid or {}
    arms = {tuple(levels[arm].values()): arm for arm in report.arms if arm in levels}
    keys = list(next(iter(levels.values()), ()))
    return ([], {}) if len(keys) < 2 or len(arms) < len(levels) else (keys, arms)


def two_way(report: Report) -> Iterator[Block]:
    """Yield the scores with the last key's levels as columns, and the other keys' as rows."""
    keys, arms = places(report)
    if not keys or report.scale is None:
        return
    units, scores = units_of(report), leading(report).arms

    def cell(place: tuple[str, ...]) -> str:
        return cells.score(scores[arms[place]], units) if place in arms else ABSENT

    columns = list(dict.fromkeys(place[-1] for place in arms))
    yield Table(
        [*map(short, keys[:-1]), *(short(f"{keys[-1]}: {level}") for level in columns)],
        [
            [*map(short, row), *(cell((*row, level)) for level in columns)]
            for row in dict.fromkeys(place[:-1] for place in arms)
        ],
    )


def figures(report: Report) -> Iterator[Block]:
    """Yield the table of cells, and then that of the effects."""
    yield from filter(None, [interactions(report)])
    yield from two_way(report)
    yield from _effects(report)


def section(report: Report) -> Iterator[Block]:
    """Yield the section on a grid."""
    if not (blocks := list(figures(report))):
        return
    yield from blocks
    text = f"A cell is an arm's score with its {units_of(report).wide}."
    if report.effects:
        text += (
            " A main effect is the change from a key's first level, averaged over the other keys. "
            "An interaction is the extra effect of changing two keys together, beyond the sum of "
            "changing each alone. The verdicts are corrected for the number of levels"
            f"{' and of earlier tries' * bool(report.earlier_tries)}."
        )
        if is_held_to_length(report):
            text += " They are also corrected for the replies' lengths."
    yield text


def _effects(report: Report) -> Iterator[Block]:
    units = units_of(report)
    rows = [
        [
            _named(one),
            one.kind,
            cells.outcome(report, "shown" if one.shown else "inconclusive"),
            units.difference(one.difference),
            units.gap_interval(one.interval),
            phrases.p_value(one.p_adjusted),
        ]
        for one in report.effects
    ]
    if rows:
        interval = units.wide
        yield Table(["Effect", "Kind", "Verdict", "Difference", interval, "p (Holm)"], rows)
        if decides_apart(report):
            yield f"The effects count only {readings.answered(report)}, and do not decide."
        elif corrected_view(report):
            yield "The effects are by the judge alone, and do not decide."


def _named(effect: Effect) -> str:
    if effect.by_key:
        both = f"{effect.key}={effect.level} with {effect.by_key}={effect.by_level}"
        return short(f"extra effect of {both}")
    return short(f"{effect.key}: {effect.first_level} → {effect.level}")
