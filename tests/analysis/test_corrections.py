"""No verdict goes beyond the evidence, and version 1 of the method stays as it was."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode
from pytest import approx
from scipy import stats

from evenhand.analysis.decision.requirements import meets
from evenhand.analysis.rules import Rules
from evenhand.analysis.stats.inference import mean_difference
from evenhand.analysis.stats.medians import median_ties
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.protocol import Secondary, Unaligned
from support.analysed import codes, paired, rows
from support.measured import measured, noise, said

MARGIN = {"margin": 0.02}
APPLICATIONS = {name: {"route": f"python app.{name}", "model_id": "bot"} for name in ("old", "new")}


def two(*counts, **options):
    return measured(dict(zip(("old", "new"), paired(*counts), strict=True)), **options)


def verdicts(arms, **options):
    """Under each version of the method."""
    return [measured(arms, method=method, **options).comparisons[0].verdict for method in (1, 2)]


@pytest.mark.parametrize(
    ("gained", "now"), [(4, "inconclusive"), (5, "inconclusive"), (6, "better")]
)
def test_a_winner_needs_six_to_nothing(gained, now):
    old, new = paired(50, gained, 0, 40)
    assert verdicts({"old": old, "new": new}) == ["better", now]


def test_four_to_nothing_says_why_its_interval_names_no_winner():
    report = two(50, 4, 0, 46)
    assert report.comparisons[0].p_value == 0.125
    assert "differ on too few samples to rule out chance" in report.conclusion
    assert report.comparisons[0].samples_needed >= 175


def test_five_scores_or_five_groups_are_no_winner_however_large_the_gain():
    old = 0.1 * noise(50)
    new = old + 0.5 + 0.01 * noise(50, 1)
    assert verdicts({"old": list(old[:5]), "new": list(new[:5])}) == ["better", "inconclusive"]
    groups = [i % 5 for i in range(50)]
    assert verdicts({"old": list(old), "new": list(new)}, group_of=groups) == [
        "better",
        "inconclusive",
    ]


@given(st.lists(st.sampled_from([0, 0, 1, -1, 0.5, 0.51]), min_size=1, max_size=30), st.booleans())
@settings(max_examples=60)
def test_no_p_value_is_under_the_sign_tests_and_only_the_margins_interval_moves(values, counted):
    differences, win = np.array(values, dtype=float), 1 if counted else None
    now, before = (
        mean_difference(differences, None, win, 1, closed=True, rules=Rules(method))
        for method in (2, 1)
    )
    floor = min(2.0 ** (1 - np.count_nonzero(differences)), 1)
    assert (now.p_value, now.interval) == (max(before.p_value, floor), before.interval)


def test_a_margin_allows_for_total_losses_that_were_not_seen():
    old = 0.9 + 0.01 * noise(30)
    new = old + 0.01 * (noise(30, 1) - 0.5)
    arms = {"old": list(old), "new": list(new)}
    assert verdicts(arms, metric=MARGIN) == ["equivalent", "inconclusive"]
    report = measured(arms, metric=MARGIN)
    unseen = stats.binomtest(0, 30).proportion_ci(0.9).high
    assert report.comparisons[0].interval_90 == approx((-unseen, unseen), abs=1e-3)
    assert not meets(report, report.full_set.comparisons[0], "not-worse")
    endless = JudgeInfo("j", scale=Scale(0, None))
    assert verdicts(arms, metric=MARGIN, judge=endless) == ["equivalent"] * 2


def test_a_margin_is_held_against_the_padded_interval():
    differences = np.tile([-0.5, 0.5], 15)
    padded = stats.ttest_1samp([*differences, 1, -1], 0).confidence_interval(0.9)
    assert mean_difference(differences, span=1, closed=True).interval_90 == approx(tuple(padded))


@pytest.mark.parametrize(("margin", "enough"), [(0.02, 149), (0.05, 59), (0.1, 29)])
@pytest.mark.parametrize("win", [None, 1])
def test_no_loss_seen_passes_only_where_a_loss_of_the_margin_is_seldom_missed(margin, enough, win):
    def passes(n):
        return mean_difference(np.zeros(n), None, win, 1, closed=True).interval_90[0] > -margin

    assert (1 - margin) ** enough < 0.05 < (1 - margin) ** (enough - 1)
    assert [passes(enough - 1), passes(enough)] == [False, True]


@pytest.mark.parametrize("n", [150, 192, 200, 260, 330, 1030])
def test_rare_total_losses_on_the_margin_pass_at_most_seven_times_in_a_hundred(n):
    def passes(lost):
        differences = np.append(np.full(lost, -1.0), 0.02 * (noise(n - lost) - 0.5))
        return mean_difference(differences, span=1, closed=True).interval_90[0] > -0.02

    assert 0 < sum(stats.binom.pmf(lost, n, 0.02) for lost in range(25) if passes(lost)) < 0.07


def test_one_small_difference_in_every_sample_is_padded_too():
    arms = {"old": [0.5] * 30, "new": [0.499] * 30}
    assert verdicts(arms, metric=MARGIN) == ["equivalent", "worse"]


def test_groups_are_padded_with_two_groups():
    arms, groups = {"old": [1, 0] * 100, "new": [1, 0] * 100}, [i // 20 for i in range(200)]
    assert verdicts(arms, group_of=groups, metric={"margin": 0.05}) == [
        "equivalent",
        "inconclusive",
    ]
    unseen = stats.binomtest(0, 10).proportion_ci(0.9).high
    assert measured(arms, group_of=groups).comparisons[0].interval_90 == approx((-unseen, unseen))
    shifts = np.tile([-0.5, 0.5], 5)
    padded = stats.ttest_1samp([*shifts, 1, -1], 0).confidence_interval(0.9)
    found = mean_difference(np.repeat(shifts, 20), np.array(groups), span=1, closed=True)
    assert found.interval_90 == approx(tuple(padded))


def test_medians_that_tie_show_no_equivalence():
    arms, metric = {"old": [1] * 100, "new": [1] * 65 + [0] * 35}, {"aggregate": "median", **MARGIN}
    assert verdicts(arms, metric=metric) == ["equivalent", "inconclusive"]
    report = measured(arms, metric=metric)
    assert "mean or win_rate" in said(report, "tied_medians").message
    assert not meets(report, report.full_set.comparisons[0], "not-worse")


@pytest.mark.parametrize(
    ("values", "ties"),
    [
        (np.arange(100) % 10, True),
        (np.minimum(noise(100) * 2.5, 1), True),
        (noise(10), False),
        (np.arange(1000) % 100, False),
        (np.maximum(noise(100), 0.3), False),
    ],
)
def test_a_median_ties_where_many_scores_share_it(values, ties):
    assert median_ties(values) == ties


@pytest.mark.parametrize(("better", "word"), [("higher", "better"), ("lower", "worse")])
def test_a_real_difference_inside_the_margin_is_said_both_ways(better, word):
    report = two(
        500, 25, 5, 470, metric={"margin": 0.05}, judge=JudgeInfo("j", scale=Scale(0, 1, better))
    )
    assert report.comparisons[0].verdict == "equivalent"
    assert f"equivalent to old: {word}, but by less than the margin of 5" in report.conclusion


@pytest.mark.parametrize(
    ("favours", "counts", "told"),
    [
        ("new", (25, 2), True),
        ("old", (25, 2), False),
        ("old", (2, 25), True),
        ("new", (5, 4), False),
    ],
)
def test_the_conclusion_says_where_an_unaligned_item_favours_the_winner(favours, counts, told):
    report = two(40, *counts, 30, unaligned=(Unaligned("new", "system", "why", favours),))
    assert (f"in system, which favours {favours}" in report.conclusion) == told


def wordy(held=True, **options):
    old = rows(
        [0] * 30,
        output="It is Paris.",
        reference="Paris",
        holds_reference=lambda i: held and i < 24,
    )
    return measured({"old": old, "new": [1] * 24 + [0] * 6}, **options)


def test_a_verdict_that_rests_on_the_format_is_a_warning_until_both_readings_are_shown():
    found = said(wordy(), "format_decides_verdict")
    assert (found.level, found.arm) == ("warning", "old")
    assert "in 24 samples" in found.message
    assert "from better to inconclusive" in found.message
    lenient = (Secondary(name="lenient", judge=JudgeInfo("contains")),)
    assert said(wordy(secondary=lenient), "format_decides_verdict").level == "note"
    assert "format_decides_verdict" not in codes(wordy(held=False))


def test_a_format_that_changes_no_verdict_is_no_finding():
    old, new = paired(20, 30, 0, 10)
    report = measured({"old": rows(old, holds_reference=lambda i: i == 25), "new": new})
    assert report.findings == ()


def test_an_arm_at_the_floor_is_shown_beside_the_reference():
    found = said(wordy(), "arm_at_floor")
    assert 'It wrote "It is Paris." where the reference is "Paris".' in found.message
    assert (found.arm, found.sample_ids) == ("old", ("q0",))


@pytest.mark.parametrize(
    ("old", "new"), [([0] * 19, [1] * 19), ([0] * 30, [0] * 30), ([0] * 29 + [1], [1] * 30)]
)
def test_few_samples_a_shared_floor_or_one_right_answer_is_no_arm_at_the_floor(old, new):
    assert "arm_at_floor" not in codes(measured({"old": old, "new": new}))


def test_the_floor_follows_the_judges_direction():
    report = measured(
        {"old": [1] * 20, "new": [0] * 20}, judge=JudgeInfo("j", scale=Scale(0, 1, "lower"))
    )
    assert said(report, "arm_at_floor").arm == "old"


def test_a_huge_id_or_parameter_leaves_the_report_small():
    huge, (old, new) = "x" * 1_000_000, paired(10, 20, 0, 0)
    odd = rows([1], sample_id=huge) + rows([1], params={huge: huge, "stop": huge})
    report = measured({"old": rows(old, params={"stop": huge}), "new": rows(new) + odd})
    assert {"unknown_ids", "params_vary_within_arm"} <= set(codes(report))
    assert len(encode(report)) < 20_000


def test_an_application_is_a_blind_spot_and_escapes_the_checks_that_cannot_see_into_it():
    old, new = paired(40, 25, 5, 30)
    fields = {"params": None, "prompt_chars": 6_000, "prompt_tokens": 9, "output": "x" * 100}
    arms = {"old": rows(old, **fields), "new": rows(new, **fields | {"prompt_tokens": 90})}
    report = measured(arms, specs=APPLICATIONS)
    assert report.findings == ()
    assert "inside old and new is unaudited" in report.blind_spots[0]
    assert {"params_missing", "prompt_truncated", "identical_arms"} <= set(codes(measured(arms)))
