"""Works out the rate of each check or criterion of the judges' rulings, arm by arm."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.phrases import short
from evenhand.analysis.scores import all_right_or_wrong, of_study
from evenhand.core.records.judging import Scale
from evenhand.core.records.report import Estimate, PartReport

MOST_PARTS = 50
"""Of each measure, the commonest. Where each sample has its own rubric there can be thousands."""

Rulings = list[tuple[int, float]]
"""Each time that a part was ruled on: the row's place in its arm, and the score."""


def part_reports(study: Aligned) -> Iterator[PartReport]:
    """Yield the parts of the judge that decides, and then those of each secondary judge."""
    for measure in (None, *(one.name for one in study.protocol.secondary or () if one.judge)):
        of_arms = {arm.name: _rulings(arm, measure) for arm in study.arms}
        seen = Counter[str]()
        for rulings in of_arms.values():
            seen.update({name: len(own) for name, own in rulings.items()})
        commonest = dict(seen.most_common(MOST_PARTS))
        for name in filter(commonest.get, seen):
            arms = {arm.name: _rate(study, arm, of_arms[arm.name][name]) for arm in study.arms}
            yield PartReport(name=short(name), measure=measure, arms=arms)


def _rulings(arm: AlignedArm, measure: str | None) -> defaultdict[str, Rulings]:
    found, column = defaultdict[str, Rulings](list), "secondary_parts" if measure else "parts"
    for place, cell in enumerate(arm.rows.get(column, ())):
        for name, score in (cell.get(measure, ()) if measure else cell) if cell else ():
            found[name].append((place, score))
    return found


def _rate(study: Aligned, arm: AlignedArm, rulings: Rulings) -> Estimate:
    """Estimate an arm's rate on one part. A row that was ruled on it twice has the mean of both."""
    if not rulings:
        return Estimate()
    places, scores = map(np.array, zip(*rulings, strict=True))
    times = np.bincount(places, minlength=len(arm.rows))
    table = arm.table(np.bincount(places, scores, len(arm.rows)) / times.clip(1), times > 0)
    rates = of_study(study, {arm.name: table}, Scale(), right_wrong=all_right_or_wrong(scores))
    return replace(rates, tasks=None).where(~np.isnan(rates.values[arm.name])).estimate(arm.name)
