"""Secondary measures, guardrails and the decision."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json
from pytest import approx

from evenhand.analysis.soundness import check_protocol
from evenhand.analysis.stats.intervals import tango
from evenhand.core.errors import InputError
from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo, Scale
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import Report
from evenhand.report.gate import gate
from support.analysed import paired, protocol_of, rows
from support.measured import measured, noise, said

FORMAT = Secondary(name="format", judge=JudgeInfo("json_keys"), margin=0.02)
BROKEN = Secondary(name="broken", measure="failures", margin=0.02)
SLOW = Secondary(name="slow", measure="latency", quantile=0.95, max_ratio=1.2)
PRICE = Secondary(name="price", measure="cost", max_ratio=0.8)
MARGIN = {"margin": 0.03}


def guarded(measure, old, new, n=300, scores=None, **options):
    arms = {"old": rows([1] * n, **old), "new": rows(scores or [1] * n, **new)}
    report = measured(arms, secondary=(measure,), **options).secondary[measure.name]
    return report, report.comparisons[0]


def well_formed(share):
    return {"secondary": lambda i: {"format": float(i % 100 < 100 * share)}}


def right(k, cost=None, n=200):
    return rows([1] * k + [0] * (n - k), cost_usd=cost)


def test_a_migration_chooses_the_cheaper_arm_and_says_why_not_the_cheapest():
    large, small = paired(780, 24, 28, 168)
    arms = {
        "large": rows(large, cost_usd=0.01, **well_formed(1)),
        "small": rows(small, cost_usd=0.0021, **well_formed(1)),
        "tiny": rows(small, cost_usd=0.001, **well_formed(0.9)),
    }
    decision = measured(arms, secondary=(FORMAT,), metric=MARGIN).decision
    assert (decision.choose, decision.qualifies) == ("small", ("small",))
    assert decision.why == (
        "Choose small: it is not worse than large (-0.4 points, 90% interval -1.6 to 0.8), and "
        "costs 0.21 times as much. tiny breaks the format guardrail."
    )


def test_the_cheapest_that_is_not_worse_than_the_best_is_chosen():
    arms = {"a": right(80, 1), "b": right(160, 3), "c": right(159, 2), "d": right(120, 0.1)}
    decision = measured(arms, metric={"margin": 0.05}).decision
    assert (decision.choose, decision.qualifies) == ("c", ("b", "c", "d"))
    assert "b qualifies too, but costs more" in decision.why
    assert "d qualifies too, but is behind b." in decision.why
    assert measured({"a": right(80), "b": right(159), "c": right(160)}).decision.choose == "c"


def test_a_cheaper_arm_that_may_be_worse_than_the_best_does_not_displace_it():
    best, cheap = paired(120, 23, 37, 20)
    arms = {"a": right(40, 1), "best": rows(best, cost_usd=3), "cheap": rows(cheap, cost_usd=1)}
    decision = measured(arms, metric={"margin": 0.02}).decision
    assert (decision.choose, decision.qualifies) == ("best", ("best", "cheap"))
    assert "cheap costs less, but may be worse than best by more than 2 points." in decision.why


def test_with_no_margin_the_best_is_chosen_and_cheaper_arms_near_it_are_named():
    decision = measured({"a": right(80, 1), "b": right(160, 3), "c": right(159, 2)}).decision
    assert decision.choose == "b"
    assert "c costs less and may be as good as b" in decision.why
    tied = measured({"a": right(80, 1), "b": right(160, 3), "c": right(160, 2)}).decision
    assert tied.choose == "c"


@pytest.mark.parametrize(
    ("old", "new", "choice", "words"),
    [
        (1, 10, "old", "interval -3.7 to -1.4), but costs 10 times as much."),
        (0, 1, "old", "but is not free."),
        (1, 1.01, "old", "but costs a little more."),
        (0.1, 0.1, "new", "costs about as much"),
        (None, 10, "new", "not worse"),
    ],
)
def test_an_arm_that_is_only_not_worse_replaces_no_cheaper_baseline(old, new, choice, words):
    ours, theirs = paired(800, 10, 35, 155)
    arms = {"old": rows(ours, cost_usd=old), "new": rows(theirs, cost_usd=new)}
    report = measured(arms, metric={"margin": 0.05})
    assert (report.decision.choose, report.decision.qualifies) == (choice, ("new",))
    assert words in report.decision.why
    assert gate(report, "not-worse").passed


def test_a_choice_among_many_arms_is_stricter_than_the_gate():
    old, new = paired(800, 40, 50, 110)
    assert measured({"old": old, "new": new}, metric=MARGIN).decision.choose == "new"
    report = measured({"old": old} | {f"new{i}": new for i in range(20)}, metric=MARGIN)
    assert (report.decision.choose, report.decision.qualifies) == ("old", ())
    assert "a choice among 20 arms" in report.decision.why
    assert report.qualifying.comparisons[0].interval_for_choice == approx(
        tango(40, 50, 1000, 1 - 0.1 / 20)
    )
    assert gate(report, "not-worse").passed


def test_the_baseline_stays_where_no_arm_qualifies():
    decision = measured({"a": right(100), "b": right(102), "c": right(50)}).decision
    assert (decision.choose, decision.qualifies) == ("a", ())
    assert decision.why == (
        "Keep a: no other arm qualifies. b is not shown to be better than a. c is worse than a."
    )


def test_lower_scores_win_where_lower_is_better():
    arms = {"a": right(150), "b": right(100), "c": right(50)}
    assert measured(arms, judge=JudgeInfo("j", scale=Scale(0, 1, "lower"))).decision.choose == "c"


def test_nothing_is_chosen_under_a_critical_finding_opposite_verdicts_or_no_judge():
    old, new = paired(60, 10, 0, 30)
    for arms, options, why in [
        ({"old": old, "new": rows(new, params={"seed": 1})}, {}, "undeclared_difference"),
        ({"old": old, "new": [None] * 40 + new[40:]}, {}, "how failures are counted"),
        ({"old": old, "new": new}, {"judge": None}, "nothing was scored"),
    ]:
        decision = measured(arms, **options).decision
        assert (decision.choose, why in decision.why) == (None, True)


def test_one_arm_or_many_get_a_short_decision():
    assert measured({"a": [1, 0]}).decision.choose == "a"
    many = measured(
        {f"arm{k}": right(k, k + 1, 60) for k in (30, *range(0, 30, 5), *range(49, 61))}
    )
    assert many.decision.choose == "arm60"
    assert len(many.decision.why) < 700


@pytest.mark.parametrize(
    ("share", "n", "state"), [(1, 300, "met"), (1, 50, "not_shown"), (0.9, 300, "breached")]
)
def test_a_judges_guardrail_needs_the_whole_interval_on_one_side(share, n, state):
    assert guarded(FORMAT, well_formed(1), well_formed(share), n)[1].guardrail == state


def test_the_samples_that_would_settle_a_guardrail_do_settle_it():
    report = measured({"old": right(0, n=40), "new": right(30, n=40)}, secondary=(BROKEN,))
    needed = report.secondary["broken"].comparisons[0].samples_needed
    assert f"broken guardrail (about {needed} samples would settle it)" in report.decision.why
    assert [guarded(BROKEN, {}, {}, n)[1].guardrail for n in (needed - 15, needed)] == [
        "not_shown",
        "met",
    ]


def test_a_failure_is_the_worst_score_for_a_secondary_judge_but_an_unread_output_is_judged():
    scores = [None] * 30 + [1] * 270
    assert guarded(BROKEN, {}, {}, scores=scores)[1].guardrail == "breached"
    for status, score in (("error", 0.9), ("invalid_output", 1)):
        new = {**well_formed(1), "status": ([status] * 30 + ["ok"] * 270).__getitem__}
        assert guarded(FORMAT, well_formed(1), new, scores=scores)[0].arms["new"].score == score


def test_a_measure_with_no_limit_is_shown_and_decides_nothing():
    shown = Secondary(name="format", judge=JudgeInfo("contains"))
    _, comparison = guarded(shown, well_formed(1), well_formed(0.5))
    assert (comparison.verdict, comparison.guardrail) == ("worse", None)


@pytest.mark.parametrize(("factor", "state"), [(1, "met"), (1.2, "not_shown"), (1.5, "breached")])
def test_a_quantiles_ratio_is_held_against_its_limit(factor, state):
    old, new = 1 + noise(300), factor * (1 + noise(300, 1))
    report, found = guarded(SLOW, {"latency_s": old.__getitem__}, {"latency_s": new.__getitem__})
    assert found.guardrail == state
    assert report.arms["new"].score == approx(np.quantile(new, 0.95), rel=1e-5)


def test_a_quantile_needs_ten_samples_beyond_it():
    quick = {"latency_s": lambda i: 1 + i % 50 / 100}
    report, few = guarded(SLOW, quick, quick, 199)
    assert (few.guardrail, few.samples_needed) == ("not_shown", 200)
    assert "needs 200 samples" in report.note
    assert guarded(SLOW, quick, quick, 200)[1].guardrail == "met"


def test_failing_fast_does_not_lower_latency_or_cost():
    scores = [None, 1] * 150
    for measure, field, failed in (("latency", "latency_s", 0.01), ("cost", "cost_usd", None)):
        mean = Secondary(name="mean", measure=measure, max_ratio=0.8)
        new = {field: [failed, 2, *[failed, 2] * 149].__getitem__}
        assert guarded(mean, {field: 2}, new, scores=scores)[1].ratio == 1


def test_a_margin_on_latency_is_in_seconds():
    within = Secondary(name="slow", measure="latency", margin=0.5)
    old = {"latency_s": (1 + noise(300)).__getitem__}
    new = [{"latency_s": (extra + noise(300, 1)).__getitem__} for extra in (1.3, 1.7)]
    assert [guarded(within, old, one)[1].guardrail for one in new] == ["met", "breached"]


def test_groups_are_drawn_whole():
    groups, price = [i // 20 for i in range(300)], 0.2 + noise(15)
    sides = {"cost_usd": 1}, {"cost_usd": lambda i: price[i // 20]}
    plain, grouped = (
        guarded(PRICE, *sides, group_of=one)[1].ratio_interval_90 for one in (None, groups)
    )
    assert np.ptp(grouped) > 3 * np.ptp(plain)


@pytest.mark.parametrize(
    ("measure", "old", "new", "note"),
    [
        (PRICE, {}, {"cost_usd": 1}, "no cost for old"),
        (PRICE, {"cost_usd": 1}, {}, "no cost for new"),
        (PRICE, {"cost_usd": 0}, {"cost_usd": 0}, "no ratio"),
        (FORMAT, {}, well_formed(1), "no score for old"),
        (FORMAT, {}, {}, "no score for old and new"),
    ],
)
def test_what_was_not_recorded_meets_no_guardrail(measure, old, new, note):
    report, comparison = guarded(measure, old, new)
    assert (comparison.guardrail, note in report.note) == ("not_shown", True)


def test_a_secondary_judge_that_fails_its_controls_is_named():
    outcomes = (ControlOutcome("empty", "reject", 3, 0),)
    other = [ControlsReport(FORMAT.judge, outcomes, secondary="format")]
    report = measured({"a": [1, 0]}, other_controls=other)
    assert "json_keys of secondary.format" in said(report, "judge_failed_control").message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "either a judge or a measure"),
        ({"measure": "cost", "margin": 1, "max_ratio": 1}, "both margin and max_ratio"),
        ({"measure": "cost", "max_ratio": 0}, "above 0"),
        ({"measure": "failures", "max_ratio": 2}, "max_ratio is for latency"),
        ({"measure": "latency", "quantile": 95}, "between 0 and 1"),
    ],
)
def test_a_measure_that_cannot_be_sound_is_refused(keys, message):
    with pytest.raises(InputError, match=f"secondary.m.*{message}"):
        check_protocol(protocol_of("ab", 9, secondary=(Secondary(name="m", **keys),)))


@settings(max_examples=5)
@given(st.integers(0, 99), st.floats(0.1, 10), st.sampled_from([None, 0.5]))
def test_a_ratio_scales_with_the_arm_and_lies_in_its_interval(seed, factor, quantile):
    measure = Secondary(name="m", measure="cost", quantile=quantile)
    old, new = 0.1 + noise(40, seed), 0.1 + noise(40, seed + 1)
    plain, scaled = (
        guarded(measure, {"cost_usd": old.__getitem__}, {"cost_usd": costs.__getitem__}, 40)[1]
        for costs in (new, factor * new)
    )
    assert plain.ratio_interval_90[0] <= plain.ratio <= plain.ratio_interval_90[1]
    assert scaled.ratio_interval_90 == approx(factor * np.array(plain.ratio_interval_90))


@pytest.mark.filterwarnings("error")
@settings(max_examples=12)
@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 0.3, None]), min_size=12, max_size=12),
        min_size=1,
        max_size=3,
    ),
    st.lists(st.sampled_from([0, 1.5, None, float("inf")]), min_size=1, max_size=3),
    st.sampled_from([None, "aab" * 4, "abbbbbbbbbbc"]),
    st.sampled_from([None, [0, 1] * 6, list(range(12))]),
)
def test_any_measures_give_a_report_that_reads_back(arms, amounts, tasks, groups):
    def amount(i):
        return amounts[i % len(amounts)]

    fields = {
        "output_tokens": lambda i: amount(i) and 3,
        "secondary": lambda i: {"format": amount(i)},
    }
    report = measured(
        {f"arm{i}": rows(scores, **fields) for i, scores in enumerate(arms)},
        secondary=(FORMAT, BROKEN, SLOW, Secondary(name="t", measure="output_tokens", max_ratio=1)),
        task_of=tasks,
        group_of=groups,
        metric=MARGIN,
    )
    assert json.decode(json.encode(report), type=Report) == report
