"""A failed control names a remedy that works."""

import pytest

from evenhand.analysis.preflight import failed_controls
from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo


def advice(kind, **whose):
    failed = ControlOutcome(kind, "reject", total=2, passed=0)
    (found,) = failed_controls(ControlsReport(JudgeInfo("regex"), (failed,), **whose))
    return found.message


@pytest.mark.parametrize(
    ("whose", "key"),
    [
        ({}, "controls.waive.empty"),
        ({"secondary": "safe"}, "secondary.safe.waive.empty"),
    ],
)
def test_a_failed_control_names_the_waiver_of_its_own_judge(whose, key):
    assert f"under {key}" in advice("empty", **whose)


@pytest.mark.parametrize("kind", ["declared", "built_in"])
def test_no_waiver_is_offered_for_a_kind_that_takes_none(kind):
    assert "waive" not in advice(kind)


def test_a_judge_that_cannot_be_shown_to_fail_is_told_where_to_declare_a_control():
    (found,) = failed_controls(ControlsReport(JudgeInfo("llm"), (), can_fail=False))
    assert "controls: [{must: reject" in found.message


@pytest.mark.parametrize(("other", "is_enough"), [("padded", False), ("declared", True)])
def test_a_waiver_that_would_leave_no_low_score_comes_with_the_rest_of_the_remedy(other, is_enough):
    outcomes = (ControlOutcome("empty", "reject", 5, 3), ControlOutcome(other, "reject", 1, 1))
    (found,) = failed_controls(ControlsReport(JudgeInfo("llm"), outcomes))
    assert ("also declare one" not in found.message) == is_enough
