"""Guardrails, labels and an early stop, in the terminal, Markdown, the metrics and the gate."""

import json
import re

import pytest
from msgspec.structs import replace

from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.metrics import metrics
from evenhand.report.formats.summary import summary
from evenhand.report.gate import gate
from evenhand.report.sections.measures import judge_meaning
from support import showcase


@pytest.fixture(scope="module")
def migration(tmp_path_factory):
    return showcase.migration(tmp_path_factory.mktemp("migration"))


def test_the_decision_opens_the_summary_and_the_markdown(migration):
    why = migration.report.decision.why
    assert why.startswith("Choose small")
    assert summary(migration.report).splitlines()[1] == why
    assert markdown(migration.report).split("\n\n")[2] == f"**{why}**"


def test_each_measure_is_shown_with_what_it_means(migration):
    for text in (summary(migration.report), markdown(migration.report)):
        assert "90% (breached)" in text
        assert "price: The mean cost of a reply. To be chosen, an arm must stay under 0.8" in text
        assert "broken: The share of replies that failed. To be chosen, an arm must lose" in text


def test_a_column_of_scores_does_not_borrow_the_meaning_of_a_built_in_judge():
    built_in, column = JudgeInfo("contains", "0" * 64), JudgeInfo("contains", operands="a column")
    assert judge_meaning(column) == "The score is based on a column."
    assert not judge_meaning(built_in).startswith("It rests on")


def test_the_metrics_hold_each_measure_and_guardrail(migration):
    held = json.loads((migration.folder / "metrics.json").read_bytes())["secondary"]
    assert held["format"]["score"]["tiny"] == round(359 / 399, 6)  # less the baseline's timeout
    assert held["format"]["guardrail"] == {"small": "met", "tiny": "breached"}
    assert held["price"]["ratio"]["small"] == pytest.approx(0.2, abs=0.01)


def test_the_gate_needs_every_guardrail_met(migration):
    report = migration.report
    passed, text = gate(report, "not-worse")
    assert not passed
    assert "It breaks the format guardrail." in text
    assert text.count("Any loss is shown") == 2
    others = {name: one for name, one in report.secondary.items() if name != "format"}
    assert gate(replace(report, secondary=others), "not-worse").passed


def test_a_critical_finding_withholds_the_guardrails_too(migration):
    report = replace(migration.report, level="critical")
    assert "(met)" not in markdown(report)
    assert set(metrics(report)["secondary"]["format"]["guardrail"].values()) == {"withheld"}


def test_the_controls_of_other_judges_are_listed(migration):
    outcomes = (ControlOutcome("empty", "reject", 5, 4),)
    controls = ControlsReport(JudgeInfo("json_keys"), outcomes, secondary="format")
    text = markdown(replace(migration.report, other_controls=(controls,)))
    assert "| format | empty | reject | 4 of 5 |" in text


def test_the_corrected_verdict_stands_first_and_drives_the_gate(tmp_path):
    report = showcase.labelled(tmp_path).report
    for text in (summary(report), markdown(report)):
        readings = re.findall(
            r"wordy\W+(Corrected|The judge alone).*(better|worse|does not decide)", text
        )
        assert readings == [("Corrected", "better"), ("The judge alone", "does not decide")]
        assert "Judged too low" in text
        assert "which was not checked" in text
    assert metrics(report)["corrected"]["difference"]["wordy"] > 0
    assert gate(report, "better").passed
    assert not gate(replace(report, corrected=None, qualifying=None), "better").passed


def test_too_few_labels_show_the_agreement_alone(tmp_path):
    report = showcase.labelled(tmp_path, n_labelled=10).report
    for text in (summary(report), markdown(report)):
        assert report.corrected.withheld[:30] in text
        assert "The judge agrees with" in text
        assert "Corrected score" not in text
    assert not gate(report, "better").passed


def test_an_early_stop_says_what_it_saved(tmp_path):
    report = showcase.stopped_early(tmp_path).report
    for text in (summary(report), markdown(report).replace("\\", "")):
        assert "250 of 2,000 samples, which saved 87.5% of the calls, or about $7.00" in text
        assert "tends to be too large" in text
