"""Simulates what goes beyond one run: tries, looks at a held-out part, replicates and grids."""

from functools import partial
from itertools import product

import numpy as np

from evenhand.analysis.decision.requirements import against_limit
from evenhand.analysis.decision.stopping import rules_at
from evenhand.analysis.decision.verdicts import view_of
from evenhand.analysis.effects import effects
from evenhand.analysis.stats.amounts import Amounts
from evenhand.analysis.stats.means import Mean
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import ArmProtocol, Metric, Protocol
from evenhand.core.records.report import Holdout
from evenhand.report.gate import gate
from simulated.decisions import MARGIN, reported, right_wrong_arms
from simulated.tables import errors, holds, passes, rates, verdicts

BOTH = "Intervals that miss / false winners / passes where the true loss is the margin"


def protocol_of(n, **metric):
    arms = (ArmProtocol(name="base"), ArmProtocol(name="arm"))
    return Protocol(
        run_id="", name="", manifest_digest="", n_samples=n, arms=arms, metric=Metric(**metric)
    )


def drafts(rng, n, count, loss=0.0):
    """A baseline and each of some drafts. Samples differ in difficulty, alike for all of them."""
    chance = rng.beta(1, 1, n)
    base = 1.0 * (rng.random(n) < chance)
    for _ in range(count):
        yield {"base": base, "arm": 1.0 * (rng.random(n) < chance * (1 - 2 * loss))}


def compared_under(rules, arms):
    return view_of(Mean(arms, Scale(), right_wrong=True, rules=rules), None).comparisons[0]


def any_draft_wins(rng, n, count=20, counted=True):
    protocol = protocol_of(n)
    return any(
        compared_under(rules_at(protocol, n, tries=tries if counted else 1), arms).verdict
        == "better"
        for tries, arms in enumerate(drafts(rng, n, count), 1)
    )


def any_draft_is_chosen(rng, n):
    protocol = protocol_of(n)

    def chosen(tries, arms):
        scores = Mean(arms, Scale(), right_wrong=True, rules=rules_at(protocol, n, tries=tries))
        return passes(lambda *_: scores.for_choice(), MARGIN, rng, n)

    return any(chosen(*one) for one in enumerate(drafts(rng, n, 20, MARGIN), 1))


def passed(arms, **history):
    """Whether the gate passes, an arm is chosen, and a guardrail on the same scores is met."""
    report = reported(arms, guarded=True, **history)
    met = [one.guardrail == "met" for one in report.secondary["guard"].comparisons]
    return gate(report, "not-worse").passed, report.decision.choose != "base", met[0]


def tries(trials):
    sizes = (200, 1_000)
    winners = {
        "Any of 5 drafts": partial(any_draft_wins, count=5),
        "Any of 20 drafts": any_draft_wins,
    }
    untargeted = {
        "Any of 20 equal drafts is better, were tries not counted": partial(
            any_draft_wins, counted=False
        ),
        "Any of 20 drafts on the margin is chosen": any_draft_is_chosen,
    }
    last = {"The 20th draft": lambda rng, n: passed(next(drafts(rng, n, 1, MARGIN)), tries=20)}
    return (
        errors("False winners of equal drafts", winners, sizes, trials)
        + errors("With no target", untargeted, sizes, trials // 4, most=1)
        + rates(
            "On the margin: passes / chosen / guardrail met",
            last,
            {f"n = {n:,}": n for n in sizes},
            trials // 2,
        )
    )


def held_out(trials):
    def any_look_wins(rng, n):
        return any(
            compared_under(rules_at(protocol_of(n), n, holdout=Holdout.at(look)), arms).verdict
            == "better"
            for look, arms in enumerate(drafts(rng, n, 3), 1)
        )

    def at_any_look(rng, n):
        each = enumerate(drafts(rng, n, 3, MARGIN), 1)
        return np.any([passed(arms, holdout=Holdout.at(look)) for look, arms in each], axis=0)

    name = "Any of three looks, each with a new draft"
    return errors("False winners", {name: any_look_wins}, (200, 1_000), trials) + rates(
        "On the margin: passes / chosen / guardrail met",
        {name: at_any_look},
        {"n = 500": 500},
        trials // 2,
    )


def replicated(rng, n, k, spread, shared, gains):
    """A replicate moves the chance of every sample. A shared one moves the arms partly alike."""
    chance, common = rng.uniform(0.25, 0.75, (n, 1)), rng.normal(0, spread, k) * shared
    tables = {
        arm: 1.0 * (rng.random((n, k)) < chance + common + rng.normal(0, spread, k) + gain)
        for arm, gain in gains.items()
    }
    return Mean({}, Scale(), right_wrong=True, shared=shared).with_tables(tables)


def over_replicates(rng, k, spread, shared, n=1_000):
    equal = replicated(rng, n, k, spread, shared, {"base": 0, "arm": 0})
    [verdict], [found] = verdicts(equal)
    worse = partial(
        replicated, k=k, spread=spread, shared=shared, gains={"base": 0, "arm": -MARGIN}
    )
    return not holds(found.interval, 0), verdict != "inconclusive", passes(worse, MARGIN, rng, n)


def tokens_met(rng, k, spread, n=100):
    """The arm writes 1.2 times as much, which is the limit. Each replicate has its own habit."""
    size = rng.normal(0, 0.5, (n, 1))
    tables = {
        arm: factor * np.exp(size + rng.normal(0, 0.3, (n, k)) + rng.normal(0, spread, k))
        for arm, factor in (("base", 1), ("arm", 1.2))
    }
    calls = {arm: (np.arange(n).repeat(k), one.ravel()) for arm, one in tables.items()}
    scores = Amounts({}, Scale(0, None, "lower"), calls=calls).with_tables(tables)
    return [against_limit(scores.ratio("arm")[1], 1.2) == "met"]


def replicates(trials):
    heads = {f"{k} replicates": k for k in (2, 3, 5, 10)}
    cases = {
        f"{'Shared' if shared else 'Own'}, a spread of {points} points": partial(
            over_replicates, spread=points / 100, shared=shared
        )
        for shared, points in product((False, True), (0, 2, 5))
    }
    tokens = {
        f"Tokens, a spread of {share:.0%}": partial(tokens_met, spread=share) for share in (0, 0.1)
    }
    return rates(f"{BOTH}, with 1,000 samples", cases, heads, trials // 2) + rates(
        "Guardrails met where the truth is on the limit", tokens, heads, trials // 2
    )


GRID = {f"{m}{q}": {"m": m, "q": q} for m, q in product("ab", "xyz")}


def in_a_grid(rng, n, k=1, spread=0.0):
    """The key m adds 10 points. The key q does nothing, alone or with m."""
    gains = {arm: 0.1 * (cell["m"] == "b") for arm, cell in GRID.items()}
    m, *idle = effects(GRID, replicated(rng, n, k, spread, False, gains))
    shown = (any(one.shown for one in idle if one.kind == kind) for kind in ("main", "interaction"))
    return not holds(m.interval, 0.1), *shown


def grids(trials):
    cases = {
        "Two by three": in_a_grid,
        "With 3 replicates, a spread of 2 points": partial(in_a_grid, k=3, spread=0.02),
    }
    cells = {"Five cells on the margin": lambda rng, n: passed(right_wrong_arms(rng, n, 5))}
    return rates(
        "A true effect missed / a false main effect / a false interaction",
        cases,
        {f"n = {n}": n for n in (30, 300)},
        trials // 2,
    ) + rates(
        "The gate passes / a cell is chosen / one's guardrail is met",
        cells,
        {"n = 300": 300},
        trials // 2,
    )
