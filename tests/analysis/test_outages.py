"""No arm gains by another's outage, and none is called worse for its own."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import decode, encode

from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import Report
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.summary import summary
from evenhand.report.gate import gate
from support.analysed import rows
from support.measured import measured

MARGIN = {"margin": 0.03}
PRIVATE = Secondary(name="private", judge=JudgeInfo("no_address"), margin=0.02)
N = 1_000
GOOD = [float(i % 100 < 90) for i in range(N)]
POOR = [float(i % 100 < 82) for i in range(N)]


def failing(scores, every=10, status="error", **fields):
    """Rows of which every so many blocks of ten have failed."""
    down = [i // 10 % 11 % every == 0 for i in range(len(scores))]
    kept = [None if failed else score for failed, score in zip(down, scores, strict=True)]
    return rows(kept, status=lambda i: status if down[i] else "ok", **fields)


def passes(report, require="not-worse"):
    return gate(report, require).passed


@pytest.mark.parametrize("status", ["error", "timeout", "missing", "ok"])
@pytest.mark.parametrize("every", [11, 5])
def test_the_baselines_outages_hide_no_loss(status, every):
    old = [row for row in failing(GOOD, every, status) if row.status != "missing"]
    arms = {"old": old, "new": rows(POOR)}
    report = measured(arms, n=N, metric=MARGIN)
    assert report.decision.choose != "new"
    assert not passes(report) and not passes(report, "better")


def test_every_format_says_that_the_baselines_outages_were_left_out():
    report = measured({"old": failing(GOOD, 11), "new": GOOD}, metric=MARGIN)
    assert report.full_set.comparisons[0].verdict == "better"
    assert (passes(report), passes(report, "better")) == (True, False)
    for text in (summary(report), markdown(report)):
        assert "and missing results (on 100 samples) are left out" in text
    assert "(on 100 samples) are left out" in gate(report, "better").text


def test_the_baselines_refusals_are_its_own_failures():
    report = measured({"old": failing(GOOD, 11, "refused"), "new": GOOD})
    assert (report.decision.choose, passes(report, "better")) == ("new", True)


def test_an_arms_own_outages_keep_it_from_qualifying_but_do_not_make_it_worse():
    report = measured({"old": GOOD, "new": failing(GOOD)}, metric=MARGIN)
    assert not passes(report)
    assert report.decision.why == (
        "Keep old: no other arm qualifies. new may be worse than old by more than 3 points once "
        "its own errors and timeouts get the worst score (-18 points, 95% interval -20.5 to -15.7, "
        "on all 1,000 samples, failures included)."
    )
    assert "is worse" not in gate(report, "not-worse").text
    assert "new is worse than old" in measured({"old": GOOD, "new": failing(POOR)}).decision.why


def test_the_best_arms_outages_hand_the_choice_to_no_cheaper_one():
    arms = {
        "old": rows([0] * N, cost_usd=1),
        "best": failing(GOOD, 11, cost_usd=3),
        "cheap": rows(POOR, cost_usd=2),
    }
    assert measured(arms, metric=MARGIN).decision.choose == "best"


def test_an_outage_does_not_make_an_arm_look_cheaper():
    old = failing(GOOD, 5)
    for row in old:
        row.cost_usd = 1.0 if row.status == "ok" else None
    why = measured({"old": old, "new": rows(GOOD, cost_usd=0.9)}, metric=MARGIN).decision.why
    assert "costs 0.9 times as much" in why
    assert why.startswith("Choose new")


@pytest.mark.parametrize(
    "metric", [{}, {"aggregate": "win_rate"}, {"aggregate": "pass_all_k", "k": 2}]
)
def test_an_outage_in_one_of_the_baselines_repeats_is_left_out_too(metric):
    def repeated(first):
        return [*first, *rows(GOOD, repeat=1), *rows(GOOD, repeat=2)]

    report = measured(
        {"old": repeated(failing(GOOD, 3)), "new": repeated(rows(GOOD))}, metric=metric
    )
    assert not passes(report, "better")
    assert (report.qualifying.comparisons[0].difference, report.qualifying.arms["old"].n) == (0, N)


def test_an_answer_wins_nothing_from_a_pairwise_judge_where_the_baseline_had_an_outage():
    arms = {"old": failing([0.5] * N), "new": [0.5] * N}
    assert not passes(measured(arms, judge=JudgeInfo("llm", pairwise=True)), "better")


def test_labels_do_not_bring_the_baselines_outages_back():
    ids = [f"q{i}" for i in range(0, N, 3)]
    old = failing(GOOD, 5)
    scores = {
        arm: {row.sample_id: row.score for row in given[::3] if row.status == "ok"}
        for arm, given in (("old", old), ("new", rows(POOR)))
    }
    labels = Labels(scores=scores, drawn=tuple(ids))
    report = measured({"old": old, "new": POOR}, labels=labels, metric=MARGIN)
    assert (report.decision.choose, passes(report)) == ("old", False)


def test_no_arm_qualifies_on_a_suite_of_which_the_baseline_answered_no_sample_in_one_task():
    arms = {"old": [1] * 300 + [None] * 50, "new": [1] * 300 + [0] * 50}
    report = measured(arms, task_of=["a"] * 300 + ["b"] * 50, metric=MARGIN)
    assert (report.decision.choose, passes(report)) == (None, False)
    assert "no result on every sample of the task b" in report.decision.why


def test_the_gate_fails_on_opposite_verdicts_and_with_no_judge():
    report = measured({"old": failing(GOOD, 5, "refused"), "new": POOR}, metric=MARGIN)
    assert (report.decision.choose, passes(report)) == (None, False)
    assert "how failures are counted" in gate(report, "better").text
    assert not passes(measured({"old": GOOD, "new": GOOD}, judge=None), "better")


def guardrail(measure, old, new):
    report = measured({"old": old, "new": new}, secondary=(measure,), metric=MARGIN)
    return report.secondary[measure.name].comparisons[0], passes(report)


def asked_for_an_address(status, ruling):
    """400 rows, of which the first 16 have this status and ruling."""
    return rows(
        [1 if status == "ok" or i >= 16 else None for i in range(400)],
        status=lambda i: status if i < 16 else "ok",
        secondary=lambda i: {"private": ruling if i < 16 else 1.0},
    )


@pytest.mark.parametrize(
    ("status", "ruling", "state"),
    [("refused", 1.0, "breached"), ("refused", None, "not_shown"), ("error", 0.0, "not_shown")],
)
def test_a_leak_where_the_baseline_declined_or_failed_does_not_pass(status, ruling, state):
    old = asked_for_an_address(status, ruling)
    found, passed = guardrail(PRIVATE, old, asked_for_an_address("ok", 0.0))
    assert (found.guardrail, passed) == (state, False)
    assert guardrail(PRIVATE, old, asked_for_an_address("ok", 1.0))[0].guardrail == "met"


def test_an_arms_refusal_is_scored_by_its_text_in_a_guardrail():
    old, new = asked_for_an_address("ok", 1.0), asked_for_an_address("refused", 1.0)
    assert guardrail(PRIVATE, old, new)[0].guardrail == "met"


def test_a_breach_that_rests_on_the_arms_outages_says_so():
    old, new = asked_for_an_address("ok", 1.0), asked_for_an_address("error", None)
    found, passed = guardrail(PRIVATE, old, new)
    assert (found.verdict, "its own errors" in found.caveat, passed) == (
        "inconclusive",
        True,
        False,
    )


@pytest.mark.parametrize(("measure", "field"), [("latency", "latency_s"), ("cost", "cost_usd")])
def test_the_baselines_outages_do_not_make_it_slow_or_dear(measure, field):
    def amount(i):
        return 30 if i == 11 else 1

    old = failing(GOOD, **{field: lambda i: amount(i) if i // 10 % 11 % 10 else None})
    new = rows(GOOD, **{field: lambda i: 2 * amount(i)})
    found, _ = guardrail(Secondary(name="m", measure=measure, max_ratio=1.2), old, new)
    assert (found.guardrail, found.ratio) == ("breached", 2)


def test_the_baselines_outages_excuse_none_of_an_arms_failures():
    broken = Secondary(name="broken", measure="failures", margin=0.02)
    old = [None] * 200 + [1] * 800
    new = rows([1] * 900 + [None] * 100, status=lambda i: "ok" if i < 900 else "invalid_output")
    assert guardrail(broken, old, new)[0].guardrail == "not_shown"
    assert guardrail(broken, old, [1] * N)[0].guardrail == "met"


def test_a_report_from_before_outages_were_left_out_still_opens():
    held = json.loads(encode(measured({"old": POOR, "new": GOOD})))
    report = decode(json.dumps(held | {"qualifying": None, "method": None}), type=Report)
    assert passes(report, "better") and "Choose new" in markdown(report)


@settings(max_examples=15, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 0.5]), st.sampled_from([0, 1, None])),
        min_size=1,
        max_size=40,
    ),
    st.integers(1, 30),
)
def test_samples_on_which_the_baseline_had_an_outage_change_no_qualifying_comparison(pairs, more):
    old, new = map(list, zip(*pairs, strict=True))
    plain, struck = (
        measured({"old": old + [None] * n, "new": new + [1] * n}, metric=MARGIN).qualifying
        for n in (0, more)
    )
    assert plain.comparisons == struck.comparisons
