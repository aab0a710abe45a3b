"""BLEU, chrF and macro-F1 over the corpus."""

import re
import sys
from random import Random

import numpy as np
import pytest
from pytest import approx

from evenhand.config.judge import Judge
from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply
from evenhand.judges.loading import load_judge
from evenhand.judges.reading.ngrams import metric_of
from evenhand.report.gate import gate
from support.analysed import JUDGE, rows
from support.measured import measured, replicated

sacrebleu = pytest.importorskip("sacrebleu")

WORDS = [
    "the",
    "a",
    "ferry",
    "train",
    "leaves",
    "arrives",
    "at",
    "noon",
    "night",
    "late",
    "again",
    ",",
    ".",
    "Monday",
]
F1 = {"metric": {"aggregate": "macro_f1"}}


def texts(n, seed=0):
    draw = Random(seed)
    return [" ".join(draw.choices(WORDS, k=draw.randint(1, 14))) for _ in range(n)]


def garbled(references, share, seed=0):
    draw = Random(seed)

    def word(right):
        return right if draw.random() > share else draw.choice(["", "x y", *WORDS])

    return [" ".join(map(word, text.split())) for text in references]


def judged(metric, references, *outputs, **options):
    """The judge's record, and the rows of each list of outputs. None is an error."""
    samples = [Sample(reference=one) for one in references]
    judge = load_judge(Judge(name=metric, **options)).for_samples(samples)
    arms = []
    for given in outputs:
        rulings = [
            judge.rule(one, Reply(text or "")) for one, text in zip(samples, given, strict=True)
        ]
        arms.append(
            rows(
                [
                    None if text is None else one.score
                    for one, text in zip(rulings, given, strict=True)
                ]
            )
        )
        for row, ruling in zip(arms[-1], rulings, strict=True):
            row.counts = ruling.counts if row.status == "ok" else None
    return judge.info, arms


def compared(metric, references, old, new, margin=None, **study):
    judge, arms = judged(metric, references, old, new)
    arms = dict(zip(("old", "new"), arms, strict=True))
    return measured(arms, judge=judge, metric={"aggregate": metric, "margin": margin}, **study)


def theirs(metric, outputs, *references):
    return getattr(sacrebleu, f"corpus_{metric}")(outputs, references).score


def classified(true, said):
    scores = [
        None if one is None else float(one == right) for one, right in zip(said, true, strict=True)
    ]
    return rows(scores, label=said.__getitem__, true_label=lambda i: said[i] and true[i])


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
@pytest.mark.parametrize(("n", "share"), [(1, 0.2), (3, 0.9), (6, 1.0), (12, 0.6), (40, 0.2)])
def test_scores_equal_sacrebleus(metric, n, share):
    first, second = texts(n, n), texts(n, n + 1)
    old, new = garbled(first, share), [text[: len(text) // 2] for text in first]
    report = compared(metric, list(map(list, zip(first, second, strict=True))), old, new)
    for arm, outputs in (("old", old), ("new", new)):
        assert report.arms[arm].score == approx(theirs(metric, outputs, first, second), abs=1e-6)
    scorer = {"bleu": sacrebleu.BLEU, "chrf": sacrebleu.CHRF}[metric]()
    scorer.corpus_score(old, [first, second])
    assert report.protocol.judge.signature == str(scorer.get_signature())


def test_chinese_is_split_by_character_and_chrf_takes_words_too():
    references, outputs = (
        ["渡轮中午从码头出发", "火车又晚点了"],
        ["渡轮中午从港口出发", "火车又晚点"],
    )
    judge, [arm] = judged("bleu", references, outputs)
    score = measured({"a": arm}, judge=judge, metric={"aggregate": "bleu"}).arms["a"].score
    assert score == approx(sacrebleu.corpus_bleu(outputs, [references], tokenize="zh").score)
    references, outputs = texts(9), garbled(texts(9), 0.3)
    judge, [arm] = judged("chrf", references, outputs, word_order=2)
    score = measured({"a": arm}, judge=judge, metric={"aggregate": "chrf"}).arms["a"].score
    assert score == approx(sacrebleu.corpus_chrf(outputs, [references], word_order=2).score)


def test_the_known_answer_of_macro_f1():
    true = [str(i % 3) for i in range(60)]
    old, new = (["0" if i % step == 0 else one for i, one in enumerate(true)] for step in (2, 5))
    report = measured({"old": classified(true, old), "new": classified(true, new)}, **F1)
    [found] = report.comparisons
    assert [arm.score for arm in report.arms.values()] == approx([0.6667, 0.8704], abs=5e-5)
    assert (found.difference, *found.interval) == approx((0.2037, 0.0558, 0.3516), abs=5e-5)
    assert (report.decision.choose, "A score is macro-F1." in report.conclusion) == ("new", True)


@pytest.mark.parametrize("seed", range(4))
def test_the_interval_is_the_jackknifes_even_with_rare_classes_and_answers_outside_them(seed):
    draw = Random(seed)
    true = ["rare", *draw.choices("abc", k=11)]
    said = [draw.choice([one, one, "(other)", "a", "never"]) for one in true]

    def f1(pairs):
        classes = {name for pair in pairs for name in pair} - {"(other)"}
        return np.mean(
            [2 * pairs.count((c, c)) / sum(one.count(c) for one in pairs) for c in classes]
        )

    pairs = list(zip(true, said, strict=True))
    error = np.std([f1(pairs[:i] + pairs[i + 1 :]) for i in range(12)]) * np.sqrt(11)
    arm = measured({"a": classified(true, said)}, **F1).arms["a"]
    assert (arm.score, arm.labels.macro_f1) == approx((f1(pairs), f1(pairs)))
    assert arm.interval[1] == approx(min(arm.score + 2.200985 * error, 1))


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
def test_an_arm_gains_nothing_by_failing_where_it_would_do_badly(metric):
    references = texts(60)
    old = [f"{text} x" if i % 3 else re.sub(r"\S", "x", text) for i, text in enumerate(references)]
    report = compared(
        metric, references, old, [one if i % 3 else None for i, one in enumerate(old)]
    )
    assert report.comparisons[0].difference == 0
    assert report.full_set.comparisons[0].difference == approx(0)
    assert report.full_set.arms["new"].score < 0.75 * report.arms["new"].score


def test_a_failure_costs_macro_f1_as_much_as_a_wrong_class():
    true = list("ab" * 20)
    wrong, failed = [*true[:36], *"baba"], [*true[:36], *[None] * 4]
    report = measured({"old": classified(true, wrong), "new": classified(true, failed)}, **F1)
    assert [arm.score for arm in report.full_set.arms.values()] == approx([0.9, 0.9])
    alone = measured({"new": classified(true, failed)}, **F1)
    assert alone.full_set.arms["new"].score == approx(0.9, abs=0.01)


def test_the_baselines_outages_are_left_out_of_both_corpora():
    references = texts(90)
    outputs = garbled(references, 0.2)
    report = compared("bleu", references, [None] * 30 + outputs[30:], outputs, margin=6)
    assert report.full_set.comparisons[0].verdict == "better"
    assert report.qualifying.arms["old"].score == approx(
        theirs("bleu", outputs[30:], references[30:])
    )
    assert (report.qualifying.comparisons[0].verdict, gate(report, "better").passed) == (
        "equivalent",
        False,
    )


def test_the_sign_tests_floor_counts_the_outputs_that_differ():
    references = texts(40)
    old = ["x"] * 5 + garbled(references[5:], 0.2)
    [found] = compared("chrf", references, old, references[:5] + old[5:]).comparisons
    assert (found.p_value >= 2**-4, found.n_improved, found.verdict) == (True, 5, "inconclusive")


def test_each_task_and_each_replicate_is_a_corpus_of_its_own():
    references = texts(30)
    outputs = [garbled(references, share) for share in (0.1, 0.5)]
    judge, arms = judged("bleu", references, *outputs)
    study = {"judge": judge, "metric": {"aggregate": "bleu"}, "task_of": "x" * 10 + "y" * 20}
    parts = (slice(10), slice(10, 30))
    scores = [
        np.mean([theirs("bleu", one[part], references[part]) for part in parts]) for one in outputs
    ]
    assert replicated({"a": arms}, **study).arms["a"].replicates.scores == approx(scores)


def test_repeats_pool_their_counts():
    references = texts(30)
    outputs = [garbled(references, share) for share in (0.1, 0.5)]
    judge, (first, second) = judged("bleu", references, *outputs)
    for row in second:
        row.repeat = 1
    report = measured({"a": first + second}, judge=judge, metric={"aggregate": "bleu"})
    assert report.arms["a"].score == approx(theirs("bleu", outputs[0] + outputs[1], references * 2))


@pytest.mark.parametrize(("metric", "reason"), [("bleu", "judge exact"), ("macro_f1", "class")])
def test_a_judge_that_gives_no_counts_is_refused(metric, reason):
    with pytest.raises(InputError, match=reason):
        measured({"a": [1, 0]}, judge=JUDGE, metric={"aggregate": metric})


def test_an_arm_or_a_study_with_no_answer_at_all_scores_nothing():
    for old, scores in ((texts(9), [100, 0]), ([None] * 9, [0, 0])):
        report = compared("bleu", texts(9), old, [None] * 9)
        assert [arm.score for arm in report.full_set.arms.values()] == approx(scores)


def test_another_signature_and_a_missing_sacrebleu_are_said_before_any_output(monkeypatch):
    with pytest.raises(InputError, match="these options and samples give nrefs:1"):
        judged("chrf", ["a"], signature="nrefs:2")
    metric_of.cache_clear()
    monkeypatch.setitem(sys.modules, "sacrebleu", None)
    with pytest.raises(InputError, match=r"evenhand\[bleu\]"):
        judged("bleu", ["a"])
