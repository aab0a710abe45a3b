"""Simulates labels in every design, a judge that likes length, and metrics over the corpus."""

from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pandas as pd
from msgspec import structs

from evenhand.analysis.conclude import RunData
from evenhand.analysis.decision.requirements import against_limit, loss_interval
from evenhand.analysis.decision.stopping import rules_at
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.analysis.scores import both_sets
from evenhand.analysis.stats.labelled import Labelled
from evenhand.analysis.stats.length import HeldToLength
from evenhand.analysis.stats.means import Mean
from evenhand.config.judge import Judge
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply
from evenhand.judges.loading import load_judge
from simulated.decisions import MARGIN
from simulated.series import BOTH, protocol_of
from simulated.tables import errors, holds, passes, rates, verdicts


def erred(equal, worse, margin=MARGIN):
    """Of a study of equal arms, and of one whose arm loses the margin."""
    [verdict], lost = verdicts(equal)[0], worse.compare("arm", "base")
    ends = loss_interval(lost.interval_90, False)
    return (
        not holds(lost.interval, -margin),
        verdict != "inconclusive",
        against_limit(ends, margin) == "met",
    )


def labelled(rng, labels, loss, suite, grouped, repeats, stops, n=600):
    """The judge errs on 5% of outputs, and also passes 15% of the arm's wrong ones."""
    units = np.arange(n) // (4 if grouped else 1)
    tasks = np.minimum(units % 6, 2) if suite else None
    lean, chance = rng.uniform(-0.2, 0.2, n)[units], rng.uniform(0.3, 0.7, n)
    chances = {"base": chance - lean, "arm": chance + lean - loss}
    true = {arm: rng.random((n, repeats)) < one[:, None] for arm, one in chances.items()}
    judged = {arm: one ^ (rng.random(one.shape) < 0.05) for arm, one in true.items()}
    judged["arm"] |= rng.random((n, repeats)) < 0.15
    values = {arm: one.mean(axis=1) for arm, one in judged.items()}
    scores = Mean(values, Scale(), right_wrong=True, tasks=tasks, groups=units if grouped else None)
    protocol = protocol_of(n, looks=(72, 144, 288, 456, n) if stops else ())
    for look in protocol.metric.looks or [n]:
        part = replace(scores.where(np.arange(look)), rules=rules_at(protocol, look))
        if look == n or verdicts(part)[0] != ["inconclusive"]:
            break
    # As the ledger draws them: the tasks in turn.
    turns = pd.Series(rng.random(part.n)).groupby(part.layout.tasks).rank()
    at = np.argsort(turns.to_numpy(), kind="stable")[:labels]
    people, beside = ({arm: 1.0 * one[at, 0] for arm, one in of.items()} for of in (true, judged))
    return part.recast(Labelled, people=people, beside=beside, at=at, plain=False)


def labels_with_all(trials):
    def trial(*design):
        return lambda rng, n: erred(*(labelled(rng, n, loss, *design) for loss in (0, MARGIN)))

    cases = {
        "A suite": trial(True, False, 1, False),
        "Groups of 4": trial(False, True, 1, False),
        "3 repeats": trial(False, False, 3, False),
        "All three": trial(True, True, 3, False),
        "All three, and an early stop": trial(True, True, 3, True),
    }
    return rates(
        f"{BOTH}, with 600 samples", cases, {f"{n} labels": n for n in (30, 150)}, trials // 2
    )


TASTES = {
    "A steady taste": lambda x: 2 * x,
    "A taste that levels off": lambda x: 1.5 * np.tanh(2 * x),
    "Any extra length wins": lambda x: 1.5 * np.sign(x),
    "No taste": lambda x: 0 * x,
}
"""What the log of the ratio of two lengths adds to the logit of a win."""


def by_length(rng, n, taste, loss=0.0):
    """The arm writes about twice as much."""
    x = rng.normal(np.log(2), 0.5, n)
    logits = np.log((0.5 - loss) / (0.5 + loss)) + TASTES[taste](x)
    values = {"base": np.full(n, 0.5), "arm": 1.0 * (rng.random(n) < 1 / (1 + np.exp(-logits)))}
    return HeldToLength(values, Scale(), against_baseline=True, lengths={"base": 0 * x, "arm": x})


def length(trials):
    def trial(taste, rng, n):
        equal = by_length(rng, n, taste)
        worse = partial(by_length, taste=taste, loss=MARGIN)
        return verdicts(equal)[0] != ["inconclusive"], passes(worse, MARGIN, rng, n)

    def uncontrolled(rng, n):
        return verdicts(by_length(rng, n, "A steady taste").recast(Mean))[0] == ["better"]

    cases, sizes = {taste: partial(trial, taste) for taste in TASTES}, (30, 100, 1_000)
    title = "False winners / passes where the true loss is the margin"
    return rates(title, cases, {f"n = {n:,}": n for n in sizes}, trials // 2) + errors(
        "False winners with no control",
        {"A steady taste": uncontrolled},
        sizes,
        trials // 4,
        most=1,
    )


def translations(metric, size=1_500):
    """Rows of a baseline and a worse arm, which garble sentences that differ in difficulty."""
    draw, words = Random(0), [f"w{i}{'aeiou'[i % 5] * (i % 4)}" for i in range(300)]
    references = [
        draw.choices(words, k=round(draw.lognormvariate(2.6, 0.5)) + 1) for _ in range(size)
    ]
    samples = [Sample(reference=" ".join(one)) for one in references]
    judge, arms = load_judge(Judge(name=metric)).for_samples(samples), {"base": [], "arm": []}
    for at, (sample, reference) in enumerate(zip(samples, references, strict=True)):
        hard = draw.betavariate(2, 6)
        for rows, factor in zip(arms.values(), (1, 1.15), strict=True):
            said = (
                one if draw.random() > hard * factor else draw.choice(["", *words[:3]])
                for one in reference
            )
            ruling = judge.rule(sample, Reply(" ".join(said)))
            rows.append(
                Row(sample_id=str(at), status="ok", score=ruling.score, counts=ruling.counts)
            )
    return judge.info, arms


def classifications(weights, size=5_000):
    draw, classes = Random(0), [str(i) for i in range(len(weights))]
    arms = {"base": [], "arm": []}
    for at, true in enumerate(draw.choices(classes, weights, k=size)):
        hard = draw.betavariate(1, 2)
        for rows, factor in zip(arms.values(), (1, 1.2), strict=True):
            said = true if draw.random() > hard * factor else draw.choices(classes, weights)[0]
            rows.append(
                Row(
                    sample_id=str(at),
                    status="ok",
                    score=1.0 * (said == true),
                    label=said,
                    true_label=true,
                )
            )
    return JudgeInfo("label"), arms


def population(metric, judge, arms):
    """The estimator of a large corpus, from which studies draw. Its difference is the truth."""
    n = len(arms["base"])
    protocol = structs.replace(protocol_of(n, aggregate=metric), judge=judge)
    samples = sample_table(SampleRow(str(at)) for at in range(n))
    run = RunData(protocol, samples, {arm: arm_table(rows) for arm, rows in arms.items()})
    return both_sets(run.aligned, judge.scale)[1]


def corpus(trials):
    def trial(metric, judge, arms):
        worse, size = population(metric, judge, arms), len(arms["base"])
        # With each pair in both orders, the arms are equal.
        swapped = {
            arm: [
                structs.replace(row, sample_id=str(size + at)) for at, row in enumerate(arms[other])
            ]
            for arm, other in (("base", "arm"), ("arm", "base"))
        }
        equal = population(metric, judge, {arm: arms[arm] + swapped[arm] for arm in arms})
        margin = -worse.difference("arm", "base")
        return lambda rng, n: erred(
            *(one.where(rng.integers(one.n, size=n)) for one in (equal, worse)), margin
        )

    cases = {
        "BLEU": trial("bleu", *translations("bleu")),
        "chrF": trial("chrf", *translations("chrf")),
        "Macro-F1, 3 even classes": trial("macro_f1", *classifications((1, 1, 1))),
        "Macro-F1, 5 classes from 50% down to 5%": trial(
            "macro_f1", *classifications((10, 5, 2, 2, 1))
        ),
    }
    return rates(BOTH, cases, {f"n = {n}": n for n in (30, 100, 300)}, trials // 2)
