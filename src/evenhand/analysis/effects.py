"""Works out what each key of a grid does, and where the effect of one depends on another."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from math import prod

from evenhand.analysis.decision.verdicts import adjust
from evenhand.analysis.stats.estimator import Estimator
from evenhand.analysis.stats.intervals import ALPHA
from evenhand.analysis.stats.means import Mean
from evenhand.core.records.report import Effect

Grid = Mapping[str, Mapping[str, str]]
"""For each arm, the level that it takes of each key."""


def effects(grid: Grid, scores: Estimator) -> Iterator[Effect]:
    """Yield the main effects and then the interactions, where two or more keys vary."""
    keys = next(iter(grid.values()), {})
    levels = {key: list(dict.fromkeys(cell[key] for cell in grid.values())) for key in keys}
    levels = {key: own for key, own in levels.items() if len(own) > 1}
    whole = len(grid) == prod(map(len, levels.values()))
    if len(levels) < 2 or not whole or not isinstance(scores, Mean) or not scores.n:
        return
    for family in (*combinations(levels, 1), *combinations(levels, 2)):
        firsts = {key: levels[key][0] for key in family}
        cases = [
            dict(zip(family, one, strict=True))
            for one in product(*(levels[key][1:] for key in family))
        ]
        found = [scores.contrast(_weights(grid, case, firsts)) for case in cases]
        p_values = [inference.p_value for _, inference in found]
        adjusted = adjust(p_values, scores, scores.rules.earlier_tries)
        key, by_key = family[0], family[1] if family[1:] else None
        for case, (difference, inference), p_adjusted in zip(cases, found, adjusted, strict=True):
            yield Effect(
                kind="main" if by_key is None else "interaction",
                key=key,
                level=case[key],
                first_level=firsts[key],
                by_key=by_key,
                by_level=None if by_key is None else case[by_key],
                difference=difference,
                interval=inference.interval,
                p_value=inference.p_value,
                p_adjusted=p_adjusted,
                shown=p_adjusted < ALPHA,
            )


def _weights(grid: Grid, levels: Mapping[str, str], firsts: Mapping[str, str]) -> dict[str, float]:
    """Weigh the arms so that their sum is each key's level less its first level.

    That is averaged over the keys that are not named.
    """
    signs = {
        arm: prod(
            (cell[key] == level) - (cell[key] == firsts[key]) for key, level in levels.items()
        )
        for arm, cell in grid.items()
    }
    others = sum(map(abs, signs.values())) / 2 ** len(levels)
    return {arm: sign / others for arm, sign in signs.items() if sign}
