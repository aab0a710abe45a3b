"""Simulates the decision and the gate."""

from functools import cache, partial

import numpy as np
import pandas as pd
from msgspec import structs

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.assemble import compared
from evenhand.analysis.decision.choice import decide
from evenhand.analysis.decision.stopping import rules_at
from evenhand.analysis.frames import SampleRow, sample_table
from evenhand.analysis.scores import both_sets
from evenhand.analysis.secondary import secondary_report
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import ArmProtocol, Metric, Protocol, Secondary
from evenhand.core.records.report import ArmReport, Cost, Report
from evenhand.report.gate import gate
from simulated.estimators import OPEN
from simulated.tables import MOST_FALSE, errors, table

MARGIN = 0.05


@cache
def samples_of(n, copies):
    """Each input stands `copies` times in a row."""
    return sample_table(SampleRow(f"q{i}", f"input {i // copies}") for i in range(n))


STATUSES = pd.CategoricalDtype(["ok", "error"])


def reported(
    arms, top=1, margin=MARGIN, costs=None, copies=1, labels=None, guarded=False, **history
):
    """A report with its decision, on scores from 0 to 1, of which NaN is an error.

    With another `top` they are scaled to it, and the range is open, as `compare` would have it.
    `guarded` makes a guardrail of the same scores, and `history` holds `tries` or `holdout`.
    The audit is left out for speed. All that it could do is to stop a choice.
    """
    n, scale = len(arms["base"]), Scale() if top == 1 else OPEN
    protocol = Protocol(
        run_id="",
        name="",
        manifest_digest="",
        n_samples=n,
        arms=tuple(ArmProtocol(name=arm) for arm in arms),
        judge=JudgeInfo("given", scale=scale),
        metric=Metric(margin=margin and top * margin),
    )
    aligned, described = [], {}
    for spec, scores in zip(protocol.arms, arms.values(), strict=True):
        status = pd.Categorical.from_codes(np.isnan(scores).astype(int), dtype=STATUSES)
        columns = {"position": np.arange(n), "repeat": 0, "status": status, "user_failed": False}
        rows = pd.DataFrame(columns | dict.fromkeys(("score", "secondary:guard"), top * scores))
        aligned.append(AlignedArm(spec, n, rows, rows, rows))
        ok = int(np.isfinite(scores).sum())
        counts, cost = {"ok": ok, "error": n - ok}, Cost(usd=costs and ok * costs[spec.name])
        described[spec.name] = ArmReport(
            status_counts=counts, row_counts=counts, n_ok=ok, cost=cost
        )
    study = Aligned(
        protocol, samples_of(n, copies), tuple(aligned), rules_at(protocol, n, **history)
    )
    guardrail = Secondary(name="guard", judge=protocol.judge, margin=protocol.metric.margin)
    blank = Report(
        conclusion="",
        level="ok",
        manifest="",
        n_manifest=n,
        n_common=int(study.common.sum()),
        arms=described,
        secondary={"guard": secondary_report(study, guardrail)} if guarded else {},
        protocol=protocol,
    )
    report, outages = compared(blank, study, *both_sets(study, scale), labels)
    return structs.replace(report, decision=decide(report, outages))


def redrawn(rng, scores, rate, loss):
    """Right/wrong scores that differ from these, which are right at `rate`, on 15% of samples."""
    flips = np.where(scores == 1, (0.15 + loss) / 2 / rate, (0.15 - loss) / 2 / (1 - rate))
    return np.abs(scores - (rng.random(len(scores)) < flips))


def right_wrong_arms(rng, n, count, loss=MARGIN):
    base = 1.0 * (rng.random(n) < 0.7)
    return {"base": base} | {f"arm{i}": redrawn(rng, base, 0.7, loss) for i in range(count)}


def rare_loss_arms(rng, n, count):
    """Mean near 0.9, of which each arm loses so many whole that its loss is the margin."""
    arms = {
        f"arm{i}": np.where(rng.random(n) < MARGIN / 0.9, 0, rng.normal(0.9, 0.01, n))
        for i in range(count)
    }
    return {"base": rng.normal(0.9, 0.01, n)} | arms


def with_errors(rng, scores, share):
    return np.where(rng.random(len(scores)) < share, np.nan, scores)


def on_the_margin(trials):
    kinds = {"right/wrong": (right_wrong_arms, 300), "rare total losses": (rare_loss_arms, 100)}
    shares = (0, 0.1, 0.2)

    def cell(row, draw, n, count, top, share):
        rng, passed, chosen = np.random.default_rng((row, count, top, int(100 * share))), 0, 0
        studies = trials // (1 if count == 1 else 2)
        for _ in range(studies):
            arms = draw(rng, n, count)
            report = reported(arms | {"base": with_errors(rng, arms["base"], share)}, top)
            passed += gate(report, "not-worse").passed
            chosen += report.decision.choose not in ("base", None)
        text = f"{100 * passed / studies:.1f} / {100 * chosen / studies:.1f}"
        return text, max(passed, chosen) / studies > MOST_FALSE

    return table(
        f"The gate passes / an arm is chosen, where every arm's true loss is the margin, in % of "
        f"{trials:,} studies of one arm, or {trials // 2:,} of more.",
        [f"{share:.0%} baseline errors" for share in shares],
        (
            (
                f"{count} against the baseline, {kind}, 0 to {top}",
                [cell(row, draw, n, count, top, share) for share in shares],
            )
            for count in (1, 5, 20)
            for row, (kind, (draw, n)) in enumerate(kinds.items())
            for top in (1, 100)
        ),
    )


def passes_beside_good_arms(rng, n):
    arms = right_wrong_arms(rng, n, 1)
    return gate(reported(arms | {"good": np.ones(n), "too": np.ones(n)}), "not-worse").passed


def dearer_chosen(rng, n):
    report = reported(right_wrong_arms(rng, n, 1, MARGIN / 2), costs={"base": 1, "arm0": 10})
    return report.decision.choose == "arm0"


def cheaper_chosen(rng, n, count, errors=0.0):
    """All are far better than the baseline, and the cheap ones trail the best by the margin."""
    cheap = right_wrong_arms(rng, n, count)
    best = with_errors(rng, cheap.pop("base"), errors)
    arms = {"base": 1.0 * (rng.random(n) < 0.2), "best": best} | cheap
    report = reported(arms, costs=dict.fromkeys(arms, 1) | {"best": 10})
    return report.decision.choose in cheap


def called_worse(rng, n):
    arms = right_wrong_arms(rng, n, 1, 0)
    report = reported(arms | {"arm0": with_errors(rng, arms["arm0"], 0.2)})
    return report.qualifying.comparisons[0].verdict == "worse"


def winner_among_copies(rng, n, labelled=0):
    """Equal arms, on samples that each stand three times. Labels agree with the judge."""
    arms = {arm: one.repeat(3) for arm, one in right_wrong_arms(rng, n // 3, 1, 0).items()}
    return has_winner(rng, arms, labelled, copies=3)


def has_winner(rng, arms, labelled, copies=1):
    drawn = rng.permutation(len(arms["base"]))[:labelled]
    scores = {arm: {f"q{i}": values[i] for i in drawn} for arm, values in arms.items()}
    labels = Labels(scores=scores, drawn=tuple(scores["base"])) if labelled else None
    report = reported(arms, margin=None, copies=copies, labels=labels)
    return report.qualifying.comparisons[0].verdict != "inconclusive"


def choices(trials):
    cases = {
        "An arm on the margin passes the gate beside two good ones": passes_beside_good_arms,
        "An arm that loses half the margin and costs more is chosen": dearer_chosen,
        "A cheap arm that trails the best by the margin is chosen": partial(
            cheaper_chosen, count=1
        ),
        "The same, where the best has 10% errors": partial(cheaper_chosen, count=1, errors=0.1),
        "One of five such arms is chosen": partial(cheaper_chosen, count=5),
        "An equal arm with 20% errors is called worse": called_worse,
        "Equal arms have a winner, by 40 labels": lambda rng, n: has_winner(
            rng, right_wrong_arms(rng, n, 1, 0), 40
        ),
        "Equal arms have a winner, with each sample three times": winner_among_copies,
        "The same, by 150 labels": partial(winner_among_copies, labelled=150),
    }
    return errors("Wrong decisions", cases, (300, 1_200), trials // 2)
