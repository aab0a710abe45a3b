import pytest

from evenhand.core.errors import InputError
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.report.formats.markdown import markdown
from evenhand.report.gate import gate
from support.analysed import analysed, paired, rows

MARGIN = {"margin": 0.05}


def report_of(*counts, **options):
    return analysed(dict(zip(("old", "new"), paired(*counts), strict=True)), **options)


def test_better_passes_only_on_a_shown_gain_and_lists_what_regressed():
    passed, text = gate(report_of(40, 25, 2, 30), "better")
    assert passed
    assert "new regressed on 2 samples: q65 and q66" in text
    assert not gate(report_of(40, 6, 2, 30), "better").passed


def test_failures_count_against_the_arm():
    old, new = paired(40, 15, 0, 45)
    report = analysed({"old": old, "new": [None] * 20 + new[20:]})
    assert report.comparisons[0].verdict == "better"
    assert not gate(report, "better").passed


@pytest.mark.parametrize(
    ("counts", "passed"),
    [((500, 10, 20, 470), True), ((40, 8, 2, 50), True), ((10, 0, 0, 10), False)],
)
def test_not_worse_needs_the_loss_shown_to_be_under_the_margin(counts, passed):
    assert gate(report_of(*counts, metric=MARGIN), "not-worse").passed == passed


def test_not_worse_follows_the_judges_direction():
    low = [i % 5 for i in range(40)]
    high = [score + 1 + i % 2 for i, score in enumerate(low)]
    options = {"judge": JudgeInfo("loss", scale=Scale(0, None, "lower")), "metric": MARGIN}
    assert gate(analysed({"old": high, "new": low}, **options), "not-worse").passed
    assert not gate(analysed({"old": low, "new": high}, **options), "not-worse").passed


def test_every_arm_must_pass():
    old, new = paired(40, 25, 2, 30)
    assert not gate(analysed({"old": old, "same": old, "new": new}), "better").passed


def test_a_critical_finding_fails_the_gate():
    old, new = paired(40, 25, 2, 30)
    passed, text = gate(analysed({"old": old, "new": rows(new, params={"seed": 1})}), "better")
    assert not passed
    assert "undeclared_difference" in text


def test_a_long_list_of_regressions_is_cut_short():
    assert "and 30 more (see report.json)" in gate(report_of(10, 0, 80, 10), "better").text


def test_not_worse_without_a_margin_is_refused():
    with pytest.raises(InputError, match=r"metric\.margin"):
        gate(report_of(40, 25, 2, 30), "not-worse")


def test_a_gate_on_one_arm_is_refused():
    with pytest.raises(InputError, match="another arm"):
        gate(analysed({"a": [1, 0]}), "better")


def test_samples_on_which_the_simulated_user_failed_are_not_said_to_count():
    old, new = map(rows, paired(40, 25, 2, 33))
    new[:10] = rows([None] * 10, user_failed=True)
    report = analysed({"old": old, "new": new})
    assert "on 90 samples with failures given" in gate(report, "better").text
    assert "Samples on which the simulated user failed (10) are left out" in markdown(report)
