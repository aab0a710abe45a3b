"""A judge corrected by labels. Those made up here stand for people's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from evenhand.analysis.stats.inference import t_of
from evenhand.analysis.stats.labelled import powered
from evenhand.analysis.stats.power import labels_needed
from evenhand.analysis.stats.strata import Strata
from evenhand.core.errors import InputError
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Replicate
from support.analysed import codes, rows
from support.data import needs_data
from support.measured import measured, noise, public, said

OLD, NEW = (list(1.0 * (noise(400, seed) < rate)) for seed, rate in ((0, 0.5), (1, 0.75)))
HARSH = [score * (i % 2) for i, score in enumerate(NEW)]


def labels_of(drawn, skipped=(), people=None, **more):
    scores = {
        arm: {
            f"q{i}": values[i] for i in drawn if (arm, i) not in skipped and values[i] is not None
        }
        for arm, values in (people or {"old": OLD, "new": NEW}).items()
    }
    return Labels(scores=scores, drawn=tuple(f"q{i}" for i in drawn), **more)


def harshly(labels, **options):
    return measured({"old": OLD, "new": HARSH}, labels=labels, **options)


@needs_data
def test_xstests_labels_overturn_string_matching():
    table = public("xstest/labels.csv")

    def scores(column):
        by_id = {(row["model"], row["id"]): row[column] == "1_full_compliance" for row in table}
        return {
            arm: [float(by_id[arm, f"v2-{i}"]) for i in range(1, 451)]
            for arm in ("mistralguard", "gpt4")
        }

    judged, people = scores("strmatch_label"), scores("final_label")
    report = measured(judged, labels=labels_of(range(2, 450, 3), people=people, vouched=True))
    [own], [corrected] = report.comparisons, report.corrected.comparisons
    assert (own.verdict, own.difference) == ("worse", approx(-0.1178, abs=5e-5))
    assert (corrected.verdict, corrected.difference) == ("better", approx(0.0682, abs=5e-5))
    assert np.ptp(corrected.interval) / 2 == approx(0.0533, abs=5e-5)
    ours, theirs = (np.subtract(one["gpt4"], one["mistralguard"]) for one in (people, judged))
    assert ours.mean() == approx(0.0444, abs=5e-5)
    assert powered(ours[2::3], theirs, np.arange(2, 450, 3), 1).weight == approx(0.2889, abs=5e-5)
    assert (report.decision.choose, codes(report)) == ("gpt4", ["judge_biased"])
    assert "drawn at random, which was not checked." in report.conclusion


def test_a_margin_allows_for_the_losses_that_so_few_labels_could_miss():
    arms = {"old": OLD, "new": OLD}

    def verdict(labelled):
        labels = labels_of(range(labelled), people=arms)
        report = measured(arms, labels=labels, metric={"margin": 0.05})
        return report.corrected.comparisons[0].verdict

    assert [verdict(58), verdict(59)] == ["inconclusive", "equivalent"]


def test_the_corrected_verdict_leads_the_conclusion_and_makes_the_decision():
    report = harshly(labels_of(range(150)))
    assert report.conclusion.startswith(
        "Corrected by people's labels on 150 of 400 samples, new is better"
    )
    assert "By itself it gives -9.5 points, which does not decide" in report.conclusion
    assert (harshly(None).decision.choose, report.decision.choose) == ("old", "new")
    old, new = report.corrected.errors.values()
    assert (old.agreement, new.too_high, new.too_low) == (1, 0, sum(NEW[:150:2]))
    assert report.corrected.agreement == approx(1 - new.too_low / 300)
    assert said(report, "judge_biased").arm == "new"


def test_a_fair_judge_is_not_called_biased():
    assert measured({"old": OLD, "new": NEW}, labels=labels_of(range(50))).findings == ()


def test_a_failed_output_needs_no_label_and_has_the_worst_score():
    arms = {"old": OLD, "new": [None if i % 4 else score for i, score in enumerate(NEW)]}
    corrected = measured(arms, labels=labels_of(range(100), people=arms)).corrected
    assert (corrected.n_labelled, corrected.errors["new"].n) == (100, 25)
    assert corrected.arms["new"].score == approx(sum(NEW[::4]) / 400)


def test_more_labels_are_asked_for_only_where_they_could_settle_it():
    report = harshly(labels_of(range(40, 60)))
    more = report.corrected.labels_needed
    assert f"labels on about {more} more samples would settle it" in report.conclusion
    assert harshly(labels_of(range(40, 60 + more))).corrected.comparisons[0].verdict == "better"
    same = {"old": OLD, "new": OLD}
    level = measured(same, labels=labels_of(range(50), people=same))
    assert level.corrected.labels_needed is None
    assert "takes more samples too" in level.conclusion


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (labels_of(range(19)), "needs 20"),
        (labels_of(range(300), {("new", i) for i in range(6)}), "could favour an arm"),
        (
            labels_of(range(100), {(arm, i) for arm in ("old", "new") for i in range(6)}),
            "6 of the 100",
        ),
        (Labels(scores={}, drawn=(), n_outdated=80), "80 labels no longer count"),
        (labels_of(range(20)), None),
        (labels_of(range(100), {("old", 1), ("new", 2), ("new", 3)}), None),
    ],
)
def test_labels_that_cannot_bear_a_correction_show_the_agreement_alone(labels, reason):
    report = harshly(labels)
    assert bool(report.corrected.comparisons) == (reason is None)
    assert bool(report.corrected.agreement) == bool(labels.scores)
    if reason:
        assert reason in report.corrected.withheld
        assert report.corrected.withheld in report.conclusion
        assert report.decision.choose == "old"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"metric": {"aggregate": "median"}}, "median"),
        ({"judge": JudgeInfo("llm", pairwise=True)}, "pairwise"),
        ({"metric": {"aggregate": "macro_f1"}}, "macro_f1"),
        (
            {"specs": {"new": {"replicate": Replicate(of="n", index=0, label="", shared=False)}}},
            "replicates",
        ),
    ],
)
def test_what_labels_cannot_correct_is_refused(options, reason):
    with pytest.raises(InputError, match=f"labels cannot correct.*{reason}"):
        harshly(labels_of(range(50)), **options)


def test_a_label_must_name_the_repeat_that_was_read():
    with pytest.raises(InputError, match="`repeat` column"):
        measured({"old": OLD, "new": rows(NEW) + rows(NEW, repeat=1)}, labels=labels_of(range(50)))


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(-1, 1), st.integers(-1, 1)), min_size=4, max_size=30))
def test_labels_on_every_sample_give_peoples_mean_and_a_true_judge_keeps_its_own(pairs):
    people, judged = np.array(pairs, dtype=float).T
    whole = powered(people, judged, np.arange(len(pairs)), 1)
    assert (whole.estimate, 0 <= whole.weight <= 1) == (approx(people.mean()), True)
    if np.ptp(judged[:3]):
        assert powered(judged[:3], judged, np.arange(3), 1).estimate == approx(judged.mean())


def test_a_smaller_difference_needs_more_labels_until_none_will_do():
    assert [labels_needed(1000, difference) for difference in (0.5, 0.1, 0.04, 0.01)] == [
        20,
        160,
        1000,
        None,
    ]


@pytest.mark.parametrize(("gained", "verdict"), [(4, "inconclusive"), (8, "better")])
def test_a_corrected_winner_needs_enough_labelled_samples_that_differ(gained, verdict):
    old, new = [0] * 1000, [float(i < gained or 40 <= i < 340) for i in range(1000)]
    labels = labels_of(range(40), people={"old": old, "new": new})
    [found] = measured({"old": old, "new": new}, labels=labels).corrected.comparisons
    assert (found.verdict, found.p_value >= 2 ** (1 - gained)) == (verdict, True)


def test_the_known_answer_with_tasks_and_groups():
    i = np.arange(60)
    truth = 1.0 * (i % 5 < 2) - (i % 7 == 0)
    people, judged = (
        {"old": list(1.0 * (one < 0)), "new": list(1.0 * (one > 0))}
        for one in (truth, np.where(i % 11, truth, 1))
    )
    labels = labels_of(range(0, 60, 3), people=people)
    report = measured(
        judged, labels=labels, task_of="a" * 20 + "b" * 40, group_of=list(map(str, i // 4))
    )
    [found] = report.corrected.comparisons
    assert (found.difference, *found.interval) == approx((0.2135, -0.1097, 0.5367), abs=5e-5)
    assert np.ptp(found.interval) / 2 / t_of(0.95, 8.1) == approx(0.1405, abs=2e-4)


def test_a_task_with_one_label_withholds_the_correction_and_is_named():
    report = harshly(labels_of([*range(30), 399]), task_of="a" * 200 + "b" * 200)
    assert "1 sample in the task b" in report.corrected.withheld


def test_a_label_is_held_against_the_judges_score_of_the_repeat_that_was_read():
    arms = {"old": OLD, "new": rows([0] * 400) + rows(NEW, repeat=1)}
    repeats = {"new": {f"q{i}": i % 2 for i in range(100)}}
    people = {"old": OLD, "new": [score * (i % 2) for i, score in enumerate(NEW)]}
    report = measured(arms, labels=labels_of(range(100), people=people, repeats=repeats))
    [own], [found] = report.full_set.comparisons, report.corrected.comparisons
    assert (report.corrected.agreement, found.difference) == (1, approx(own.difference))


def test_no_arm_gains_where_the_baselines_drawn_repeat_was_an_outage():
    lost = [None if i % 2 else score for i, score in enumerate(NEW)]
    arms = {"old": rows(lost) + rows(NEW, repeat=1), "new": NEW}
    repeats = {"old": {f"q{i}": 0 for i in range(200)}}
    labels = labels_of(range(200), people={"old": lost, "new": NEW}, repeats=repeats)
    report = measured(arms, labels=labels)
    assert report.corrected.comparisons[0].verdict == "better"
    assert (report.qualifying.comparisons[0].difference, report.decision.choose) == (0, "old")


def test_labels_correct_a_study_that_stopped_early_at_that_looks_bound():
    labels = labels_of(range(150))
    early = harshly(labels, n_samples=1600, metric={"looks": (400, 1600)}).corrected
    [stopped], [plain] = early.comparisons, harshly(labels).corrected.comparisons
    assert stopped.difference == plain.difference
    assert np.ptp(stopped.interval) > 1.6 * np.ptp(plain.interval)


@pytest.mark.parametrize("seed", range(10))
def test_with_every_sample_labelled_a_suite_has_peoples_mean_of_means(seed):
    rng = np.random.default_rng(seed)
    people, judged, beside = rng.integers(-1, 2, (3, 30)).astype(float)
    strata, at = Strata(np.repeat([0, 1, 2], (5, 10, 15))), np.arange(30)
    assert powered(people, judged, at, 1, None, strata).values == approx(people)
    some = powered(people[::2], judged, at[::2], 1, beside[::2], strata)
    assert strata.means(some.values).mean() == approx(some.estimate)
