"""Runs simulated studies many times, and prints how often the report erred."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.analysis.decision.requirements import against_limit, loss_interval
from evenhand.analysis.decision.verdicts import adjust, verdict_of
from evenhand.analysis.stats.means import Mean

SIZES = (10, 30, 100, 300, 1_000)
LEAST_COVERAGE, MOST_FALSE, MOST_FALSE_IF_STOPPING = 0.93, 0.07, 0.06

Draw = Callable[[np.random.Generator, int], Mean]


@dataclass(frozen=True)
class Case:
    draw: Draw
    difference: float


def verdicts(scores):
    """Each arm's against the baseline, and the inferences behind them."""
    found = [scores.compare(arm, scores.baseline) for arm in scores.challengers]
    adjusted = adjust([one.p_value for one in found], scores)
    return [
        verdict_of(scores.difference(arm, scores.baseline), one, p_value, None)
        for arm, one, p_value in zip(scores.challengers, found, adjusted, strict=True)
    ], found


def holds(interval, truth):
    return interval is None or interval[0] <= truth <= interval[1]


def simulate(case, n, trials, seed):
    """The share of intervals that hold the truth, and of studies with a false winner."""
    rng = np.random.default_rng(seed)
    held, false = [], 0
    for _ in range(trials):
        named, found = verdicts(case.draw(rng, n))
        false += "worse" in named or ("better" in named and not case.difference)
        held += [holds(one.interval, case.difference) for one in found]
    return float(np.mean(held)), false / trials


def table(title, heads, rows):
    """`rows` gives a name, and for each head a text and whether it missed. Counts the misses."""
    print(f"\n{title}\n\n| | {' | '.join(heads)} |\n" + "| --- " * (len(heads) + 1) + "|")
    missed = 0
    for name, cells in rows:
        texts = (text + " (missed)" * bool(miss) for text, miss in cells)
        print(f"| {name} | {' | '.join(texts)} |", flush=True)
        missed += sum(miss for _, miss in cells)
    return missed


def grid(cases_by_name, sizes, trials):
    def cell(row, cases, n):
        rates = [simulate(case, n, trials, (row, i, n)) for i, case in enumerate(cases)]
        coverage, false = min(rate[0] for rate in rates), max(rate[1] for rate in rates)
        missed = coverage < LEAST_COVERAGE or false > MOST_FALSE
        return f"{100 * coverage:.1f} / {100 * false:.1f}", missed

    return table(
        f"Lowest coverage / highest false-winner rate, in %, at {trials:,} studies a case.",
        [f"n = {n:,}" for n in sizes],
        (
            (name, [cell(row, cases, n) for n in sizes])
            for row, (name, cases) in enumerate(cases_by_name.items())
        ),
    )


def errors(title, trials_by_name, sizes, trials, most=MOST_FALSE):
    """Each trial takes a generator and a size, and says whether the report erred."""

    def cell(row, trial, n):
        rng = np.random.default_rng((row, n))
        rate = sum(trial(rng, n) for _ in range(trials)) / trials
        return f"{100 * rate:.1f}", rate > most

    return table(
        f"{title}, in % of {trials:,} studies.",
        [f"n = {n:,}" for n in sizes],
        (
            (name, [cell(row, trial, n) for n in sizes])
            for row, (name, trial) in enumerate(trials_by_name.items())
        ),
    )


def rates(title, trials_by_name, heads, trials):
    """As `errors`, but a trial takes a column's value, and says which of several things erred."""

    def cell(row, trial, column, value):
        rng = np.random.default_rng((row, column))
        found = np.mean([trial(rng, value) for _ in range(trials)], axis=0)
        return " / ".join(f"{100 * rate:.1f}" for rate in found), found.max() > MOST_FALSE

    return table(
        f"{title}, in % of {trials:,} studies.",
        list(heads),
        (
            (name, [cell(row, trial, *column) for column in enumerate(heads.values())])
            for row, (name, trial) in enumerate(trials_by_name.items())
        ),
    )


def passes(draw, margin, rng, n):
    scores = draw(rng, n)
    ends = loss_interval(scores.compare("arm", "base").interval_90, scores.sign < 0)
    return against_limit(ends, margin) == "met"
