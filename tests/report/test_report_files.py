import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from evenhand.core.errors import InputError
from evenhand.core.files import read_json
from evenhand.core.records.protocol import Unaligned
from evenhand.core.records.report import Decision, Report
from evenhand.report.formats.markdown import escape, markdown
from evenhand.report.formats.metrics import metrics
from evenhand.report.formats.summary import exit_code, summary
from evenhand.report.sections.outline import opening
from support.analysed import analysed, paired, rows, written

OLD, NEW = paired(40, 25, 5, 30)
RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_the_files_hold_the_report(tmp_path):
    report = analysed({"old": OLD, "new": NEW}, specs={"new": {"step": 7}})
    written(report, tmp_path)
    assert read_json(tmp_path / "report.json", Report) == report
    assert (tmp_path / "common_ids.txt").read_bytes() == "".join(
        f"q{n}\n" for n in range(100)
    ).encode()
    low, high = (pytest.approx(end, abs=1e-6) for end in report.comparisons[0].interval)
    assert json.loads((tmp_path / "metrics.json").read_bytes()) == {
        "n": 100,
        "score": {"old": 0.45, "new": 0.65},
        "difference": {"new": 0.2},
        "interval": {"new": {"low": low, "high": high}},
        "verdict": {"new": "better"},
        "choose": "new",
    }
    header, _, new = (tmp_path / "plots" / "scores.csv").read_text(encoding="utf-8").splitlines()
    assert header == "arm,score,low,high,step"
    assert new.startswith("new,0.65,0.55") and new.endswith(",7")


def test_the_metrics_give_the_verdict_that_decides_and_its_figure_where_that_is_another():
    report = analysed({"old": OLD, "new": [None] * 40 + NEW[40:]})
    made = metrics(report)
    assert (report.comparisons[0].verdict, made["difference"]["new"] > 0) == ("better", True)
    assert made["verdict"]["new"] != "better"
    assert made["deciding"]["difference"] == {"new": -0.2}
    assert metrics(replace(report, level="critical"))["verdict"] == {"new": "withheld"}


def test_an_arm_named_like_a_formula_stays_text_in_the_csv(tmp_path):
    written(analysed({'=SUM(1,"2")': OLD}), tmp_path)
    with (tmp_path / "plots" / "scores.csv").open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["arm"] == '\'=SUM(1,"2")'


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="taken"):
        written(analysed({"a": OLD}), tmp_path / "taken")


def test_the_markdown_leads_with_the_decision_and_shows_the_protocols_caveats():
    report = analysed(
        {"old": OLD, "new": rows([None, *NEW[1:]], reason="HTTP 500")},
        unaligned=(Unaligned("new", "decoding.seed", "The API has no seed."),),
        metric={"blind_spots": ("Style is not judged.",)},
    )
    text = markdown(report)
    assert text.split("\n\n")[1] == f"**{opening(report)[0]}**"
    assert "| new | 100 | 99 | 1 | 0 | 99 |" in text
    for part in (
        "## Other ways to count",
        "HTTP 500",
        "The API has no seed.",
        "- Style is not judged.",
    ):
        assert part in text


@given(
    st.lists(st.sampled_from([*"\\`*_[]()<>|~&#+-=!.:1a é\n", "&amp;", "<b>", "://"]), min_size=1)
)
def test_any_text_renders_as_itself(pieces):
    text = "".join(pieces)
    line = " ".join(text.split())
    for layout in ("{}", "# {}", "- {}", "| {} |\n| --- |"):
        tokens = RENDERER.parse(layout.format(escape(text)))
        shown = [child for token in tokens for child in token.children or ()]
        assert {child.type for child in shown} <= {"text"}
        assert "".join(child.content for child in shown) == line


def test_names_cannot_add_markup_to_the_report_or_escapes_to_the_terminal():
    name = "<img src=x>|\n# [a](b) \x1b[2J"
    report = analysed({"old": OLD, name: rows([None, *NEW[1:]], reason=name)}, question=name)
    html = RENDERER.render(markdown(report))
    assert ("<img" in html, "<a " in html, html.count("<h1>")) == (False, False, 1)
    assert "\x1b" not in summary(report)
    assert "\n#" not in summary(report)


def test_the_summary_gives_the_decision_then_findings_arms_and_the_conclusion():
    report = analysed({"old": OLD, "new": NEW}, specs={"new": {"access": "relay"}})
    report = replace(report, decision=Decision(choose="new", why="Choose new."))
    decision, findings, arms, conclusion = summary(report).split("\n\n")
    assert decision.splitlines()[1] == "Choose new."
    assert findings.startswith("WARNING mixed_access: ")
    assert "new  N = 100 of 100  score 65% (55.3% to 73.6%)" in arms
    assert report.conclusion in conclusion


def test_the_exit_code_follows_the_gravest_finding():
    flaws = [{}, {"truncated": True}, {"input_sha256": "other"}]
    reports = [analysed({"old": OLD, "new": rows(NEW, **flaw)}) for flaw in flaws]
    assert [exit_code(report.level) for report in reports] == [0, 1, 2]


@pytest.mark.parametrize("place", ["arm", "name", "question"])
def test_one_huge_name_leaves_the_page_the_markdown_and_the_summary_small(tmp_path, place):
    huge = "_*" * 500_000
    arms = {"old": OLD, huge if place == "arm" else "new": [None, *NEW[1:]], "third": NEW}
    report = analysed(arms, **({} if place == "arm" else {place: huge}))
    written(report, tmp_path)
    assert len(summary(report)) < 50_000
    for name in ("report.html", "report.md", "table.csv", "table.tex", "numbers.tex"):
        assert (tmp_path / name).stat().st_size < 200_000, name
