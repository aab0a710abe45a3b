"""Verdicts that allow for earlier tries, and looks at a held-out part."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from pytest import approx

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.decision.stopping import rules_at
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.analysis.preflight import duplicate_samples
from evenhand.analysis.stats.intervals import z_of
from evenhand.core.records.judging import ControlOutcome, ControlsReport
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import Holdout
from evenhand.core.records.results import Part
from evenhand.report.gate import gate
from support.analysed import JUDGE, codes, paired, protocol_of, rows
from support.measured import measured

ARMS = dict(zip(("old", "new"), paired(100, 30, 14, 56), strict=True))


def test_each_earlier_try_counts_as_one_more_arm():
    first, third, fourth = (measured(ARMS, tries=tries) for tries in (1, 3, 4))
    [own] = first.comparisons
    assert fourth.comparisons[0].p_adjusted == approx(4 * own.p_value)
    assert fourth.comparisons[0].interval == own.interval
    assert [one.decision.choose for one in (first, third, fourth)] == ["new", "new", "old"]
    assert (first.tries, fourth.tries, "tries" in first.conclusion) == (1, 4, False)
    assert "corrected for 3 earlier tries against old on these samples" in fourth.conclusion
    assert "a choice among 4 tries" in fourth.decision.why


def test_a_runs_own_arms_are_tries_and_count_once():
    arms = ARMS | {"third": ARMS["old"]}
    assert measured(arms).tries == 2
    assert measured(arms, tries=2) == measured(arms)


def test_from_the_fifth_try_new_samples_are_advised():
    assert ["held-out" in measured(ARMS, tries=n).conclusion for n in (4, 5)] == [False, True]


@pytest.mark.parametrize("looks", [{}, {"looks": (100, 200)}])
@pytest.mark.parametrize("seed", range(6))
def test_tries_can_fail_the_gate_for_better_and_never_move_that_for_not_worse(seed, looks):
    gained, lost = np.random.default_rng(seed).integers(0, 25, 2)
    arms = dict(zip("ab", paired(100, gained, lost, 100 - gained - lost), strict=True))
    first, later = (measured(arms, tries=n, metric={"margin": 0.03, **looks}) for n in (1, 50))
    assert gate(first, "not-worse").passed == gate(later, "not-worse").passed
    assert gate(first, "better").passed >= gate(later, "better").passed
    assert later.comparisons[0].p_adjusted >= min(40 * first.comparisons[0].p_adjusted, 1)


def test_an_arm_that_is_not_worse_only_for_being_better_still_passes_after_many_tries():
    arms = {"old": [0] * 7 + [0.5] * 13, "new": [0.1] * 7 + [0.5] * 13}
    report = measured(arms, tries=20, metric={"margin": 0.01})
    assert report.qualifying.comparisons[0].interval_90[0] < -0.01
    assert (gate(report, "not-worse").passed, gate(report, "better").passed) == (True, False)


def test_the_choice_of_an_arm_that_is_not_worse_allows_for_tries():
    arms = dict(zip("ab", paired(200, 15, 15, 170), strict=True))
    first, later = (measured(arms, tries=n, metric={"margin": 0.03}) for n in (1, 20))
    assert (first.decision.choose, later.decision.choose) == ("b", "a")


def test_tries_hide_no_harm_to_a_secondary_measure():
    arms = {"old": [1] * 200, "new": [None] * 7 + [1] * 193}
    report = measured(arms, tries=20, secondary=(Secondary(name="fails", measure="failures"),))
    assert report.secondary["fails"].comparisons[0].verdict == "worse"


@pytest.mark.parametrize(
    ("look", "bound", "interval", "choice"),
    [
        (1, 2.1701, (0.0084, 0.1540), "new"),
        (2, 2.4324, (-0.0007, 0.1635), "old"),
        (3, 2.8070, (-0.0140, 0.1774), "old"),
    ],
)
def test_the_known_answer_of_each_look(look, bound, interval, choice):
    report = measured(ARMS, holdout=Holdout.at(look), tries=40)
    rules = rules_at(report.protocol, 200, holdout=report.holdout)
    assert z_of(rules.level) == approx(bound, abs=5e-5)
    assert report.comparisons[0].interval == approx(interval, abs=5e-5)
    assert (report.decision.choose, report.tries) == (choice, 1)
    assert f"look {look} of 3" in report.conclusion
    assert f"{100 * report.confidence:g}% interval" in report.conclusion


def test_arms_in_one_look_share_its_level():
    report = measured(ARMS | {"too": ARMS["new"]}, holdout=Holdout.at(1))
    assert {one.verdict for one in report.comparisons} == {"inconclusive"}
    assert report.comparisons[0].interval == approx((-0.0007, 0.1635), abs=5e-5)


def test_a_margin_is_harder_to_pass_at_each_look():
    arms = dict(zip("ab", paired(200, 15, 15, 170), strict=True))
    reports = (measured(arms, holdout=Holdout.at(n), metric={"margin": 0.03}) for n in (1, 3))
    assert [gate(report, "not-worse").passed for report in reports] == [True, False]


def test_a_run_that_explores_shows_its_verdict_and_chooses_nothing():
    report = measured(ARMS, exploring=True)
    assert (report.comparisons[0].verdict, report.decision.choose) == ("better", None)
    assert "the held-out part decides" in report.decision.why
    assert not gate(report, "better").passed


def test_a_sealed_report_holds_no_samples_id_or_text():
    marked = {
        "sample_id": "MARK{}".format,
        "output": "MARK",
        "reference": "MARK",
        "reason": "MARK",
        "label": "MARK",
        "true_label": "MARK",
        "parts": (Part("MARK", 1),),
        "secondary": lambda i: {"tone": i % 2},
    }
    scores = {"old": [1] * 40 + [0], "new": [0] * 30 + [None] * 10}
    samples = (SampleRow(f"MARK{i}", None, {"topic": "MARK"}) for i in range(40))
    secondary = (Secondary(name="tone", judge=JUDGE),)
    run = RunData(
        protocol_of(scores, 40, metric={"breakdown": ("topic",)}, secondary=secondary),
        sample_table(samples, ["topic"]),
        {arm: arm_table(rows(given, **marked)) for arm, given in scores.items()},
        duplicate_samples([("MARK1", "x", 1), ("MARK2", "x", 2)]),
        [ControlsReport(JUDGE, (ControlOutcome("empty", "reject", 2, 1, ("MARK",)),))],
    )
    sealed, shown = (conclude(replace(run, holdout=Holdout.at(1, show))) for show in (False, True))
    assert b"MARK" not in msgspec.json.encode(sealed)
    assert msgspec.json.encode(shown).count(b"MARK") > 50
    assert (codes(sealed), sealed.comparisons) == (codes(shown), shown.comparisons)


def test_a_medians_interval_is_as_wide_as_a_look_says():
    arms = {"old": [i / 400 for i in range(400)], "new": [i / 800 for i in range(400)]}
    usual, last = (
        measured(arms, metric={"aggregate": "median"}, holdout=look).arms["old"].interval
        for look in (None, Holdout.at(3))
    )
    # The ranks are (n + 1) / 2 less z times half the root of n, with z at 1.96 and 2.807.
    assert (usual, last) == ((179 / 400, 220 / 400), (171 / 400, 228 / 400))
