"""Votes, raters, length control and parts. The votes made up here stand for people's."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from evenhand.analysis.conclude import conclude
from evenhand.analysis.votes import alpha
from evenhand.core.errors import InputError
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.results import Part
from evenhand.report.formats.markdown import markdown
from evenhand.report.gate import gate
from support.analysed import JUDGE, codes, macros_of, rows, run_of
from support.measured import measured, noise, replicated, said

PAIRWISE = JudgeInfo("llm", pairwise=True)
I = np.arange(60)  # noqa: E741


def voted(*raters, drawn=None):
    each = {
        f"r{k}": {"new": {f"q{i}": float(vote) for i, vote in enumerate(one)}}
        for k, one in enumerate(raters)
    }
    means = {f"q{i}": vote for i, vote in enumerate(np.mean(raters, axis=0))}
    drawn = tuple(f"q{i}" for i in range(drawn or len(means)))
    return Labels(
        scores={}, drawn=(), votes=Labels(scores={"new": means}, drawn=drawn, raters=each)
    )


def arm_of(wins, logs):
    return rows(list(wins), length=lambda i: round(1e6 * np.exp(logs[i])))


def pairwise(wins, logs, **study):
    baseline = arm_of([0.5] * len(wins), np.zeros(len(wins)))
    return measured({"old": baseline, "new": arm_of(wins, logs)}, judge=PAIRWISE, **study)


def liking_length(n=300, gain=0.0, shift=0.7, seed=0):
    logs = np.random.default_rng(seed).normal(shift, 0.5, n)
    return 1.0 * (noise(n, seed + 100) < 1 / (1 + np.exp(-gain - 2 * logs))), logs


@pytest.mark.parametrize("judge", [JUDGE, None])
def test_the_known_answer_of_votes(judge):
    labels = voted(*(np.minimum((I % 4 + (I + k) % 3 + (k == 2)) // 2, 2) / 2 for k in range(3)))
    report = measured({"old": [1] * 60, "new": [1] * 60}, labels=labels, judge=judge)
    votes = report.votes
    assert (votes.arms["new"].score, votes.raters.alpha) == approx((0.5694, 0.0764), abs=5e-5)
    assert (votes.raters.n_shared, report.corrected) == (60, None)
    assert (
        "the view of 3 raters, whose agreement (Krippendorff's alpha) is 0.08" in report.conclusion
    )


@pytest.mark.parametrize("seed", range(5))
def test_alpha_is_one_for_raters_who_agree_and_near_zero_for_guessers(seed):
    guesses = np.random.default_rng(seed).integers(0, 3, (600, 3)).tolist()
    assert alpha([[one[0]] * (1 + one[1]) for one in guesses]) == 1
    assert alpha(guesses) == approx(0, abs=0.06)
    assert alpha([[1, 1], [0]]) is None


def test_votes_with_many_skipped_give_no_win_rate():
    report = measured({"old": [1] * 60, "new": [1] * 60}, labels=voted([1] * 40, drawn=60))
    assert (report.votes.arms, "could favour an arm" in report.conclusion) == ({}, True)


def test_votes_correct_a_pairwise_judge():
    people = 1.0 * (noise(300) < 0.25)
    judged = np.where(noise(300, 1) < 0.6, 1, people)
    assert pairwise(judged, np.zeros(300)).decision.choose == "new"
    report = pairwise(judged, np.zeros(300), labels=voted(people[:100]))
    [found] = report.corrected.comparisons
    assert (found.verdict, report.decision.choose) == ("worse", "old")
    assert found.interval[0] < people.mean() - 0.5 < found.interval[1]
    assert report.corrected.arms["new"].score == approx(0.5 + found.difference)
    assert report.conclusion.startswith("Corrected by people's votes on 100 of 300")
    assert "judge_biased" in codes(report)


def test_a_pair_with_a_failure_needs_no_vote_and_the_baselines_outage_wins_nothing():
    arms = {"old": [0.5] * 50 + [None] * 50, "new": [0.5] * 100}
    report = measured(arms, judge=PAIRWISE, labels=voted([0.5] * 50, drawn=100))
    assert (report.corrected.n_labelled, report.corrected.arms["new"].score) == (100, 0.75)
    assert (report.qualifying.comparisons[0].difference, report.decision.choose) == (0, "old")


def test_the_judge_is_held_against_each_raters_label():
    ids = [f"q{i}" for i in range(20)]
    raters = {name: {"a": dict.fromkeys(ids, score)} for name, score in (("x", 1.0), ("y", 0.0))}
    labels = Labels(scores={"a": dict.fromkeys(ids, 0.5)}, drawn=tuple(ids), raters=raters)
    report = measured({"a": [1] * 20}, labels=labels)
    assert (report.corrected.agreement, report.corrected.arms["a"].score) == (0.5, 0.5)
    assert report.raters.alpha < 0


def test_the_known_answer_of_length_control():
    wins = np.minimum((I % 10 + 2 * (I % 7)) // 7, 2) / 2
    found = pairwise(wins, (I % 10 - 2) / 5).length_control["new"]
    assert (found.raw.score, found.controlled.score) == approx((0.5167, 0.3404), abs=5e-5)
    assert found.controlled.interval == approx((0.2340, 0.4657), abs=5e-5)


@pytest.mark.parametrize("shift", [0.7, -0.7])
def test_a_taste_for_length_names_no_winner_either_way(shift):
    report = pairwise(*liking_length(shift=shift))
    assert {one.verdict for one in (*report.comparisons, *report.qualifying.comparisons)} == {
        "inconclusive"
    }
    assert (codes(report), report.decision.choose) == (["length_decides_verdict"], "old")
    assert "after correcting for the replies' lengths" in report.conclusion
    [found], held = report.comparisons, report.length_control["new"].controlled
    assert found.at_equal_length.difference == approx(held.score - 0.5)
    size, raw = (f"{100 * one.difference:+.1f}" for one in (found.at_equal_length, found))
    assert f"(at equal length {size} points" in report.conclusion
    assert f"| inconclusive | {size} points (at equal length) |" in markdown(report)
    macros = macros_of(report)
    assert (macros["new", "difference"], macros["new", "any-length/difference"]) == (size, raw)
    assert not gate(report, "better").passed


@pytest.mark.parametrize(
    ("gain", "counts", "shown"), [(0, False, False), (0, True, True), (1.5, False, True)]
)
def test_a_grids_effect_must_hold_at_equal_length(gain, counts, shown):
    arms = {
        "a-short": arm_of([0.5] * 300, np.zeros(300)),
        "a-long": arm_of(*liking_length(gain=gain)),
        "b-short": arm_of(*liking_length(shift=0, seed=3)),
        "b-long": arm_of(*liking_length(gain=gain, seed=6)),
    }
    grid = {arm: dict(zip(("model", "prompt"), arm.split("-"), strict=True)) for arm in arms}
    report = measured(arms, judge=PAIRWISE, grid=grid, metric={"length_counts": counts})
    effect = report.effects[1]
    assert (effect.key, effect.interval[0] > 0, effect.shown) == ("prompt", True, shown)
    assert ("They are also corrected for the" in markdown(report)) != counts


def test_length_counts_where_the_study_says_so():
    report = pairwise(*liking_length(), metric={"length_counts": True})
    assert (report.decision.choose, codes(report)) == ("new", [])
    assert report.length_control["new"].controlled.score < 0.6
    with pytest.raises(InputError, match="is for a pairwise judge"):
        measured({"a": [1], "b": [1]}, metric={"length_counts": True})


def test_a_real_gain_survives_and_a_loss_that_length_hides_passes_no_margin():
    assert pairwise(*liking_length(gain=1.5)).decision.choose == "new"
    hidden = liking_length(gain=-0.9)
    assert gate(
        pairwise(*hidden, metric={"margin": 0.05, "length_counts": True}), "not-worse"
    ).passed
    assert not gate(pairwise(*hidden, metric={"margin": 0.05}), "not-worse").passed


def test_the_baselines_failures_do_not_pass_for_wins_at_equal_length():
    wins, logs = liking_length(shift=1.5)
    baseline = arm_of([0.5] * 300, np.zeros(300))
    for row in baseline[:15]:
        row.status = "refused"
    report = measured({"old": baseline, "new": arm_of(wins, logs)}, judge=PAIRWISE)
    assert report.decision.choose == "old"


def test_of_two_winners_the_longer_is_not_chosen_for_its_length():
    arms = {
        "old": arm_of([0.5] * 600, np.zeros(600)),
        "long": arm_of(*liking_length(600, gain=0.8)),
        "good": arm_of(*liking_length(600, gain=1.6, shift=0, seed=1)),
    }
    report = measured(arms, judge=PAIRWISE)
    assert report.arms["long"].score > report.arms["good"].score
    assert (report.decision.qualifies, report.decision.choose) == (("long", "good"), "good")


@pytest.mark.parametrize(
    "layout", [{"task_of": "xyy" * 100}, {"group_of": list("abcdefghij" * 30)}]
)
def test_length_is_held_in_suites_and_groups_and_over_replicates(layout):
    old = [arm_of([0.5] * 300, np.zeros(300))] * 3
    new = [arm_of(*liking_length(seed=seed)) for seed in range(3)]
    report = replicated({"old": old, "new": new}, judge=PAIRWISE, **layout)
    assert (report.comparisons[0].interval[0] > 0, report.decision.choose) == (True, "old")


@pytest.mark.parametrize("seed", range(6))
def test_swapping_the_arms_mirrors_the_controlled_rate_even_where_length_is_all(seed):
    wins, logs = liking_length(40, seed=seed, shift=seed / 3)
    wins = 1.0 * (logs > 0) if seed % 2 else wins
    ours, theirs = (
        pairwise(*one).length_control["new"].controlled for one in ((wins, logs), (1 - wins, -logs))
    )
    assert (ours.score, *ours.interval) == approx(
        1 - np.array([theirs.score, *theirs.interval[::-1]]), abs=1e-3
    )


def test_each_part_has_its_rate_by_arm():
    def parts(i):
        twice = [Part("contains", 1), Part("contains", i % 2)]
        return (*twice, Part("regex", 1.0 * (i < 5) if i < 10 else None), Part(f"own {i}", 1))

    old = rows([0] * 100, parts=parts, secondary_parts={"tone": (Part("polite", 1),)})
    secondary = (Secondary(name="tone", judge=JUDGE),)
    found = measured({"old": old, "new": [0] * 100}, secondary=secondary).parts
    rates = [(one.measure, one.name, one.arms["old"].n, one.arms["old"].score) for one in found]
    assert rates[:2] == [(None, "contains", 100, 0.75), (None, "regex", 10, 0.5)]
    assert (len(rates), rates[-1], found[0].arms["new"].n) == (51, ("tone", "polite", 100, 1), 0)


@pytest.mark.parametrize("struck", ["old", "new"])
def test_the_simulated_users_failure_is_never_the_arms(struck):
    arms = {arm: rows([1] * 200, secondary={"tone": 1}) for arm in ("old", "new")}
    arms[struck][:20] = rows([None] * 20, user_failed=True)
    guardrails = (
        Secondary(name="fails", measure="failures", margin=0.05),
        Secondary(name="tone", judge=JUDGE, margin=0.05),
    )
    report = measured(arms, metric={"margin": 0.05}, secondary=guardrails)
    for view in (report.full_set, report.qualifying, *report.secondary.values()):
        assert (view.comparisons[0].n, view.comparisons[0].difference) == (180, 0)
    assert gate(report, "not-worse").passed and "uneven_failures" not in codes(report)
    assert "The simulated user failed on 20 samples" in report.conclusion


def test_the_simulated_user_is_audited_like_a_judge():
    arms = {arm: rows([1, 0], user_served=f"{arm}-user") for arm in ("old", "new")}
    user = JudgeInfo("customer", family="qwen")
    report = measured(arms, specs={"old": {"user": user, "family": "Qwen"}, "new": {"user": user}})
    for code in ("served_model_changed", "judge_same_family"):
        assert "The simulated user" in said(report, code).message


def test_votes_that_correct_the_judge_are_said_once_and_ties_unasked_are_no_agreement():
    ids = tuple(f"q{i}" for i in range(40))
    cast = {arm: dict.fromkeys(ids[:30], 1.0) for arm in ("new", "other")}
    scores = {arm: dict.fromkeys(ids, 0.5) | own for arm, own in cast.items()}
    votes = Labels(scores=scores, drawn=ids, raters={"r": cast})
    judged = [0.0] * 30 + [0.5] * 10 + [0.0] * 20
    arms = {"old": [0.5] * 60, "new": judged, "other": judged}
    run = replace(run_of(arms, judge=PAIRWISE), labels=Labels(scores={}, drawn=(), votes=votes))
    report = conclude(run)
    assert (report.corrected.agreement, report.corrected.errors["new"].n) == (0, 30)
    assert (report.conclusion.count("people's votes"), "wins" in report.conclusion) == (1, False)
    text = markdown(report)
    assert "These ranks are by the judge alone." in text
    assert ("is 0% in new." in text, "n/a in" in text, "labels" in report.decision.why) == (
        True,
        False,
        False,
    )
