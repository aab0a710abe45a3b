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
