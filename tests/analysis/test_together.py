"""Seeded studies that mix the methods, with failures and absent rows among them."""

from random import Random

import msgspec
import pytest

from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import Holdout, Report
from evenhand.core.records.results import Part
from evenhand.core.records.rows import Row
from support.analysed import JUDGE
from support.measured import replicated

KINDS = {
    "mean": JUDGE,
    "win_rate": JUDGE,
    "pass_at_k": JUDGE,
    "macro_f1": JudgeInfo("label"),
    "chrf": JudgeInfo("chrf", scale=Scale(0, 100)),
    "pairwise": JudgeInfo("llm", pairwise=True),
}
SECONDARY = (
    Secondary(name="tone", judge=JUDGE, margin=0.1),
    Secondary(name="fails", measure="failures", margin=0.1),
    Secondary(name="tokens", measure="output_tokens", max_ratio=2),
)


def run_of(draw, n, repeats, ties):
    failing = draw.choice([0, 0, 0, 0.05, 0.05, 0.6, 1])
    for i, repeat in ((i, repeat) for i in range(n) for repeat in range(repeats)):
        row = Row(sample_id=f"q{i}", repeat=repeat, status="ok", length=draw.randrange(90))
        if draw.random() < failing:
            row.status = draw.choice(["error", "refused", "absent"])
            row.user_failed = row.status == "error" and draw.random() < 0.3
        else:
            right = draw.random() < 0.6
            row.score, row.counts = 0.5 if ties else float(right), (9, 8, 7 * right)
            row.true_label, row.label = "abc"[i % 3], "abc"[i % 3 * right]
            row.secondary, row.output_tokens = {"tone": draw.randrange(2)}, draw.randrange(1, 90)
            row.parts = (Part("check", float(right)),)
        if row.status != "absent" or not i:
            yield row


def labels_of(draw, arms, n, repeats, voted):
    ids = [f"q{i}" for i in draw.sample(range(n), n // 2 + 1)]
    drawn = {arm: {name: draw.randrange(repeats) for name in ids} for arm in arms}
    scores = {
        arm: {
            row.sample_id: float(draw.randrange(2))
            for row in runs[0]
            if row.status == "ok" and drawn[arm].get(row.sample_id) == row.repeat
        }
        for arm, runs in list(arms.items())[voted:]
    }
    labels = Labels(scores=scores, drawn=tuple(ids), repeats=drawn, raters={"x": scores})
    return Labels(scores={}, drawn=(), votes=labels) if voted else labels


@pytest.mark.parametrize("seed", range(24))
def test_any_mix_gives_finite_figures_and_chooses_only_an_arm_that_qualifies(seed):
    draw, kind = Random(seed), list(KINDS)[seed % len(KINDS)]
    n, repeats, k = draw.choice([1, 2, 7, 48, 48, 48]), draw.choice([1, 2]), draw.choice([1, 1, 2])
    pairwise = kind == "pairwise"
    arms = {
        arm: [list(run_of(draw, n, repeats, pairwise and arm == "a")) for _ in range(k)]
        for arm in "abcd"[: draw.choice([2, 2, 4])]
    }
    metric = {"aggregate": "mean" if pairwise else kind, "margin": draw.choice([None, 0.3])}
    features = {
        "task_of": ("xyy" * n)[:n],
        "group_of": [str(i // 3) for i in range(n)],
        "tries": 9,
        "holdout": Holdout.at(2),
        "secondary": SECONDARY,
        "grid": {arm: {"m": str(i // 2), "q": str(i % 2)} for i, arm in enumerate(arms)},
    }
    study = {key: one for key, one in features.items() if draw.random() < 0.5}
    if k == 1 and draw.random() < 0.8:
        study["labels"] = labels_of(draw, arms, n, repeats, voted=kind != "mean")
    metric |= {"k": 1} if kind == "pass_at_k" else {}
    report = replicated(arms, seed % 2 == 0, n=n, judge=KINDS[kind], metric=metric, **study)
    # A NaN would be written as null, and so not come back.
    assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report
    assert report.decision.choose in (None, "a", *report.decision.qualifies)
    for one in (*report.comparisons, *report.qualifying.comparisons):
        assert one.p_value <= one.p_adjusted + 1e-12 <= 1 + 1e-9
        assert one.interval is None or one.interval[0] <= one.interval[1]
