"""Sums up what several people said: their agreement, and their votes between two replies."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from evenhand.analysis.align import Aligned
from evenhand.analysis.corrected import drawn_samples, left_out
from evenhand.analysis.decision.verdicts import view_of
from evenhand.analysis.scores import of_study
from evenhand.analysis.stats.estimator import TIE
from evenhand.core.records.judging import Scale
from evenhand.core.records.labels import Labels
from evenhand.core.records.report import Raters, Votes


def alpha(units: Iterable[list[float]]) -> float | None:
    """Return Krippendorff's nominal alpha, given the ratings that each thing got."""
    totals, disagreeing = Counter[float](), 0.0
    for ratings in (ratings for ratings in units if len(ratings) > 1):
        totals.update(counts := Counter(ratings))
        disagreeing += _unlike_pairs(counts) / (len(ratings) - 1)
    by_chance = _unlike_pairs(totals)
    return 1 - disagreeing * (totals.total() - 1) / by_chance if by_chance else None


def _unlike_pairs(counts: Counter[float]) -> int:
    return counts.total() ** 2 - sum(n * n for n in counts.values())


def raters_of(labels: Labels) -> Raters:
    """Say who gave these labels or votes, and how far they agree."""
    units, copies = defaultdict[tuple[str, str], list[float]](list), set(labels.copies)
    for of_rater in labels.raters.values():
        for arm, scores in of_rater.items():
            for sample_id, score in scores.items():
                if (arm, sample_id) not in copies:
                    units[arm, sample_id].append(score)
    shared = [units[unit] for unit in sorted(units) if len(units[unit]) > 1]
    return Raters(names=tuple(sorted(labels.raters)), n_shared=len(shared), alpha=alpha(shared))


def votes_report(study: Aligned, votes: Labels) -> Votes:
    """Give each arm's win rate by people's votes, on the samples where every arm has one."""
    (baseline, *others), (ids, drawn) = study.arms, drawn_samples(study, votes)
    tables, skipped = {baseline.name: np.full((baseline.n, 1), TIE)}, {}
    for arm in others:
        given = np.array([votes.scores.get(arm.name, {}).get(name) for name in ids], dtype=float)
        tables[arm.name] = np.full((arm.n, 1), np.nan)
        tables[arm.name][drawn, 0] = given
        # Which of several repeats was drawn is not known here, so any failed one excuses the vote.
        skipped[arm.name] = np.isnan(given) & ((arm.failed + baseline.failed)[drawn] == 0)
    voted, raters = ~np.isnan(np.hstack([*tables.values()])).any(axis=1), raters_of(votes)
    reason = left_out(skipped, votes.n_outdated) if others else None
    if reason or not (others and voted.any()):
        return Votes(raters=raters, withheld=reason or "No sample has a vote for every arm.")
    view = view_of(of_study(study, tables, Scale(), against_baseline=True).where(voted), None)
    comparisons = tuple(replace(one, samples_needed=None) for one in view.comparisons)
    return Votes(arms=view.arms, comparisons=comparisons, raters=raters)
