"""Simulates the intervals of one run: kinds of score, margins, labels, suites and early stops."""

import csv
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from evenhand.analysis.decision.requirements import against_limit
from evenhand.analysis.decision.stopping import looks, rules_at
from evenhand.analysis.decision.verdicts import views_of
from evenhand.analysis.scores import pass_rate
from evenhand.analysis.stats.amounts import Amounts
from evenhand.analysis.stats.inference import mean_difference
from evenhand.analysis.stats.labelled import Labelled
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.medians import Median
from evenhand.analysis.stats.pairs import rank_intervals
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import ArmProtocol, Metric, Protocol
from simulated.tables import (
    LEAST_COVERAGE,
    MOST_FALSE_IF_STOPPING,
    SIZES,
    Case,
    errors,
    grid,
    holds,
    passes,
    table,
    verdicts,
)

OPEN = Scale(None, None)


def right_wrong(rng, n, gain, loss):
    """`gain` of the samples are right only in the arm, and `loss` only in the baseline."""
    luck = rng.random(n)
    values = {"base": (gain <= luck) & (luck < gain + loss), "arm": luck < gain}
    return Mean({arm: v.astype(float) for arm, v in values.items()}, Scale(), right_wrong=True)


def repeated(rng, n, rate, gain, repeats):
    """Samples differ in difficulty, and the arm closes a share of each one's gap to 1."""
    base = rng.beta(2 * rate, 2 * (1 - rate), n)
    rates = {"base": base, "arm": base + (1 - base) * gain / (1 - rate)}
    values = {arm: rng.binomial(repeats, p) / repeats for arm, p in rates.items()}
    return Mean(values, Scale(), right_wrong=True)


NOISE = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "heavy-tailed": lambda rng, n: rng.standard_t(3, n),
}


def continuous(rng, n, noise, shift, shared=1.0, median=False):
    difficulty = shared * rng.normal(size=n)
    base, arm = (difficulty + NOISE[noise](rng, n) for _ in range(2))
    return (Median if median else Mean)({"base": base, "arm": arm + shift}, OPEN)


def ratings(rng, n, up, down):
    """From 1 to 5. The arm moves some samples by one."""
    base = rng.integers(2, 5, n).astype(float)
    moves = rng.choice((1, -1, 0), n, p=(up, down, 1 - up - down))
    return Mean({"base": base, "arm": base + moves}, Scale(1, 5))


def wins(rng, n, shift):
    return continuous(rng, n, "normal", shift).as_wins()


def grouped(rng, n, binary, shift, uneven):
    """Five samples to a group on average. A group favours one arm or the other."""
    count = n // 5
    weights = np.arange(1, count + 1) if uneven else np.ones(count)
    rest = rng.choice(count, n - count, p=weights / weights.sum())
    groups = np.append(np.arange(count), rest) if uneven else np.arange(n) % count
    if binary:
        lean = rng.uniform(-0.3, 0.3, count)[groups]
        rates = {"base": 0.5 - lean, "arm": 0.5 + lean + shift}
        values = {arm: (rng.random(n) < p).astype(float) for arm, p in rates.items()}
        return Mean(values, Scale(), right_wrong=True, groups=groups)
    arm = rng.normal(size=n) + rng.normal(size=count)[groups] + shift
    return Mean({"base": rng.normal(size=n), "arm": arm}, OPEN, groups=groups)


def equal_arms(rng, n):
    rates = rng.beta(1, 1, n)
    values = {arm: (rng.random(n) < rates).astype(float) for arm in "abcde"}
    return Mean(values, Scale(), right_wrong=True)


GRID = {
    "Right/wrong": [
        Case(partial(right_wrong, gain=gain, loss=loss), gain - loss)
        for gain, loss in ((0.02, 0.02), (0.15, 0.15), (0.3, 0.3), (0.1, 0.01), (0.3, 0.1))
    ],
    "Right/wrong, 3 repeats": [
        Case(partial(repeated, rate=rate, gain=gain, repeats=3), gain)
        for rate, gain in ((0.5, 0), (0.9, 0), (0.5, 0.2))
    ],
    "Continuous": [Case(partial(continuous, noise=noise, shift=0), 0) for noise in NOISE],
    "Ratings from 1 to 5": [
        Case(partial(ratings, up=up, down=down), up - down)
        for up, down in ((0.3, 0.3), (0.05, 0.05), (0.15, 0.02))
    ],
    "Median": [
        Case(partial(continuous, noise=noise, shift=0, shared=shared, median=True), 0)
        for noise, shared in (("normal", 1), ("normal", 5), ("skewed", 0))
    ],
    # A normal difference with this mean and variance 2 is positive 70% of the time.
    "Win rate": [Case(partial(wins, shift=0), 0), Case(partial(wins, shift=0.741614), 0.2)],
    "In groups": [
        Case(partial(grouped, binary=binary, shift=shift, uneven=uneven), shift)
        for binary, shift, uneven in ((True, 0, False), (True, 0.1, True), (False, 0, True))
    ],
    "Five equal arms": [Case(equal_arms, 0)],
}


def intervals(trials):
    return grid(GRID, SIZES, trials)


def rare_loss(rng, n, tasks=None):
    """2% of samples lose everything, and the rest differ by noise of 0.01."""
    lost = rng.random(n) < 0.02
    arm = np.where(lost, 0, 0.9 + rng.normal(0, 0.01, n))
    values = {"base": np.where(lost, 1, 0.9), "arm": arm}
    return Mean(values, Scale(), tasks=tasks and np.arange(n) % tasks)


def failing_groups(rng, n, count, uneven=False):
    """5% of the groups fail whole."""
    weights = np.arange(1, count + 1) if uneven else np.ones(count)
    groups = np.append(np.arange(count), rng.choice(count, n - count, p=weights / weights.sum()))
    values = {"base": np.ones(n), "arm": 1.0 * (rng.random(count) >= 0.05)[groups]}
    return Mean(values, Scale(), right_wrong=True, groups=groups)


def tied(rng, n):
    """Both medians are 1, though the arm loses 35 points."""
    values = {"base": np.ones(n), "arm": 1.0 * (rng.random(n) < 0.65)}
    return Median(values, Scale(), right_wrong=True)


def margins(trials):
    cases = {
        "Rare total losses": (rare_loss, 0.02),
        "The same, in 5 tasks": (partial(rare_loss, tasks=5), 0.02),
        "Right/wrong, 2% lost": (partial(right_wrong, gain=0, loss=0.02), 0.02),
        "Right/wrong, 10% gained and 15% lost": (partial(right_wrong, gain=0.1, loss=0.15), 0.05),
        "10 groups, of which 5% fail whole": (partial(failing_groups, count=10), 0.05),
        "30 uneven groups, likewise": (partial(failing_groups, count=30, uneven=True), 0.05),
        "Groups of 5, likewise": (lambda rng, n: failing_groups(rng, n, n // 5), 0.05),
        "Tied medians": (tied, 0.02),
    }
    gates = {name: partial(passes, *case) for name, case in cases.items()}
    return errors(
        "Passes where the true loss is the margin",
        gates,
        (30, 100, 120, 150, 200, 300, 1_000),
        trials,
    )


def amounts(rng, n, factor=1.0, extra=0.0, sigma=0.5, quantile=None):
    """Log-normal. A long question is slow in both arms."""
    shared = rng.normal(0, 0.5, n)
    base, arm = (np.exp(shared + rng.normal(0, sigma, n)) for _ in range(2))
    values = {"base": base, "arm": factor * arm + extra}
    calls = {name: (np.arange(n), spent) for name, spent in values.items()}
    return Amounts(values, Scale(0, None, "lower"), calls=calls, quantile=quantile)


def ratio_met(rng, n, **kind):
    return against_limit(amounts(rng, n, factor=1.2, **kind).ratio("arm")[1], 1.2) == "met"


def guardrails(trials):
    title = "Guardrails met where the truth is on the limit"
    of_means = {
        "Margin, failures": partial(passes, partial(right_wrong, gain=0.01, loss=0.03), 0.02),
        "Margin, mean latency": partial(passes, partial(amounts, extra=0.5), 0.5),
        "Ratio of means": ratio_met,
        "Ratio of means, heavy tails": partial(ratio_met, sigma=1),
    }
    of_quantiles = {"Ratio of 0.95 quantiles": partial(ratio_met, quantile=0.95)}
    return errors(title, of_means, SIZES[:4], trials) + errors(
        title, of_quantiles, (200, 500, 1_000), trials // 2
    )


JUDGES = {
    "Fair (3% wrong)": ((0.03, 0.03), (0.03, 0.03)),
    "Noisy (20% wrong)": ((0.2, 0.2), (0.2, 0.2)),
    "Biased (fails 30% of the arm's right answers)": ((0.03, 0.03), (0.3, 0.03)),
    "Useless (a coin)": ((0.5, 0.5), (0.5, 0.5)),
}
"""For the baseline and the arm: how often it fails a right answer, and passes a wrong one."""


def labels(trials, samples=1_000):
    def cell(row, faults, n):
        rng, held, widths = np.random.default_rng((row, n)), 0, np.zeros(2)
        for _ in range(trials):
            true = right_wrong(rng, samples, 0.17, 0.12).values
            both = rng.random(samples) < 0.7
            true = {arm: np.where(true["base"] == true["arm"], both, v) for arm, v in true.items()}
            judged = {
                arm: np.abs(values - (rng.random(samples) < np.where(values, *fault)))
                for (arm, values), fault in zip(true.items(), faults, strict=True)
            }
            people = {arm: values[:n] for arm, values in true.items()}
            found = Labelled(judged, Scale(), people=people, at=np.arange(n)).compare("arm", "base")
            alone = mean_difference(people["arm"] - people["base"], win=1)
            held += holds(found.interval, 0.05)
            widths += np.ptp([found.interval, alone.interval], axis=1)
        text = f"{100 * held / trials:.1f} / {widths[0] / widths[1]:.2f}"
        return text, held / trials < LEAST_COVERAGE

    sizes = (30, 100, 300)
    return table(
        f"Coverage in % / width against the labels alone, in {trials:,} studies of {samples:,}.",
        [f"{n} labels" for n in sizes],
        (
            (name, [cell(row, faults, n) for n in sizes])
            for row, (name, faults) in enumerate(JUDGES.items())
        ),
    )


def suite(rng, n, draws):
    """The first task has n samples, the second 2n, and so on."""
    parts = [draw(rng, n * (1 + task)) for task, draw in enumerate(draws)]
    values = {arm: np.concatenate([part.values[arm] for part in parts]) for arm in parts[0].values}
    tasks = np.repeat(np.arange(len(parts)), [part.n for part in parts])
    return replace(parts[0], values=values, tasks=tasks)


def over_repeats(rng, n, gain, every):
    """2 of 5 repeats. A sample's chance is uniform, and the arm makes `gain` of them certain."""
    base = rng.random(n)
    rates = np.array([pass_rate(right, 5, 2, every) for right in range(6)])
    chances = {"base": base, "arm": np.where(rng.random(n) < gain, 1, base)}
    values = {arm: rates[rng.binomial(5, chance)] for arm, chance in chances.items()}
    return Mean(values, Scale(), right_wrong=True)


def any_task_won(rng, n):
    views = views_of([right_wrong(rng, n, 0.15, 0.15) for _ in range(10)], None)
    return any(view.comparisons[0].verdict != "inconclusive" for view in views)


def any_rank_missed(rng, n, step):
    """Six arms, each `step` better than the last. Equal arms may each have any rank."""
    chance = rng.uniform(0.1, 0.6, n)
    values = {str(i): 1.0 * (rng.random(n) < chance + i * step) for i in range(6)}
    found = rank_intervals(Mean(values, Scale(), right_wrong=True))
    if not step:
        return set(found.values()) != {(1, 6)}
    return not all(holds(ends, 6 - int(arm)) for arm, ends in found.items())


def suites(trials):
    def of(*shares):
        draws = [partial(right_wrong, gain=gain, loss=loss) for gain, loss in shares]
        return Case(partial(suite, draws=draws), float(np.mean([g - lost for g, lost in shares])))

    skewed = [partial(continuous, noise="skewed", shift=shift) for shift in (1, -1, 0)]
    means = {
        "Mean over tasks": [
            of((0.3, 0.1), (0.1, 0.3), (0.15, 0.15)),
            of((0.1, 0.01), (0.02, 0.02), (0.4, 0.05), (0.05, 0.1), (0.2, 0.2)),
            Case(partial(suite, draws=skewed), 0),
        ],
        "pass@2 and pass-all-2": [
            Case(partial(over_repeats, gain=gain, every=every), gain * (1 + every) / 3)
            for gain, every in ((0, False), (0.3, False), (0.3, True))
        ],
    }
    together = {
        "A winner in any of 10 tasks, of equal arms": any_task_won,
        "Any rank ruled out, of 6 equal arms": partial(any_rank_missed, step=0),
        "Any true rank missed, of 6 arms 2 points apart": partial(any_rank_missed, step=0.02),
    }
    return grid(means, SIZES[:4], trials) + errors("Errors", together, SIZES[1:4], trials // 2)


def at_looks(scores):
    """The scores up to each look, under that look's rules."""
    arms, metric = [ArmProtocol(name=arm) for arm in scores.values], Metric(looks=looks(scores.n))
    protocol = Protocol(
        run_id="", name="", manifest_digest="", n_samples=scores.n, arms=arms, metric=metric
    )
    for look in metric.looks:
        yield replace(scores.where(np.arange(look)), rules=rules_at(protocol, look))


def stopped(scores):
    """The samples that it took, and the verdicts there."""
    for part in at_looks(scores):
        named, _ = verdicts(part)
        if "inconclusive" not in named:
            break
    return part.n, named


def play_back(orders):
    path = Path(os.environ.get("EVENHAND_DATA_MIRROR", "")) / "bbh" / "scores.csv"
    if not path.exists():
        print("\nBIG-Bench Hard is not played back: name its folder in EVENHAND_DATA_MIRROR.")
        return 0
    tasks = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            tasks.setdefault(row["task"], []).append((float(row["direct"]), float(row["cot"])))
    rng, runs = np.random.default_rng(0), []
    for pairs in tasks.values():
        values = dict(zip(("direct", "cot"), np.array(pairs).T, strict=True))
        scores = Mean(values, Scale(), right_wrong=True)
        whole, _ = verdicts(scores)
        for _ in range(orders):
            n, named = stopped(scores.where(rng.permutation(scores.n)))
            runs.append((n, scores.n, whole != ["inconclusive"], named == whole))
    taken, of, won, agreed = np.array(runs).T
    with_winner = (taken @ won) / (of @ won)
    cells = [
        (f"{100 * with_winner:.1f}", with_winner > 0.55),
        (f"{100 * taken.sum() / of.sum():.1f}", False),
        (f"{100 * agreed.mean():.1f}", agreed.mean() < 0.99),
    ]
    return table(
        f"Each task as a study, in {orders:,} random orders, in %.",
        ["Calls where there is a winner", "Calls over all", "Same verdict as the full run"],
        [("BIG-Bench Hard", cells)],
    )


def stopping(trials):
    def winner(draw, rng, n):
        return set(stopped(draw(rng, n))[1]) != {"inconclusive"}

    def three(rng, n):
        scores = equal_arms(rng, n)
        return replace(scores, values={arm: scores.values[arm] for arm in "abc"})

    def passes_at_a_look(rng, n):
        parts = at_looks(right_wrong(rng, n, 0.1, 0.15))
        return any(passes(lambda *_, part=part: part, 0.05, rng, n) for part in parts)

    equal = {
        "Right/wrong": partial(winner, partial(right_wrong, gain=0.15, loss=0.15)),
        "Continuous": partial(winner, partial(continuous, noise="skewed", shift=0)),
        "Three arms": partial(winner, three),
    }
    gates = {"Right/wrong": passes_at_a_look}
    sizes = (250, 2_000)
    return (
        errors("False winners of equal arms", equal, sizes, 2 * trials, MOST_FALSE_IF_STOPPING)
        + errors("Passes at any look where the true loss is the margin", gates, sizes, trials)
        + play_back(max(trials // 10, 1))
    )
