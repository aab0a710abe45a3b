"""One figure leads in the terminal and on the page, and any other says what it counts."""

import re

import pytest

from evenhand.analysis.conclude import RunData, conclude
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import Amendment, Holdout
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.summary import summary
from evenhand.report.gate import gate
from evenhand.report.html.plots import plots
from evenhand.report.sections import names
from support import showcase
from support.analysed import analysed, paired, rows, run_of, written

OLD, NEW = paired(40, 25, 5, 30)
VERDICT = re.compile(r"is (?:better than|worse than|equivalent to|not distinguishable)")


def concluded(arms, specs=None, **run):
    data = run_of(arms, specs=specs)
    return conclude(RunData(data.protocol, data.samples, data.rows, **run))


def test_the_first_scores_subtract_to_the_headline():
    report = analysed({"old": [*OLD[:80], *[None] * 20], "new": [*[None] * 4, *NEW[4:]]})
    text, page = summary(report), markdown(report)
    assert "(+20 points, " in report.decision.why and "on 80 of 100 samples" in report.decision.why
    assert re.findall(r"N = 80 of 100  score ([\d.]+)%", text) == ["56.2", "76.2"]
    assert "76 samples that every arm answered (does not decide): old 53.9% and new 80.3%" in text
    assert text.count("are left out") == 1
    first = page.partition("## Scores")[2].partition("\n## ")[0]
    assert re.findall(r"\| 80 \| ([\d.]+)% ", first) == ["56.2", "76.2"]
    assert [bar.text for bar in plots(report)["Scores"][0].bars] == ["56.2%", "76.2%"]
    assert ("80.3%" in first, page.count("80.3%"), "| 61% |" in page) == (False, 1, False)


def test_a_study_with_no_failure_says_nothing_of_ways_to_count():
    report = analysed({"old": OLD, "new": NEW})
    assert not re.search("not decide|worst score", summary(report) + markdown(report))


def test_a_grid_with_failures_has_the_decisions_scores_in_its_cells():
    grid = {m + p: {"model": m, "prompt": p} for m in "ab" for p in "xy"}
    report = analysed({"ax": OLD, "ay": NEW, "bx": OLD, "by": [None] * 9 + NEW[9:]}, grid=grid)
    assert re.search(r"\nb +45% \(.*\) +56% ", summary(report))
    assert "The effects count only the 91 samples" in summary(report)


def test_the_tables_are_saved_from_under_their_own_figures(tmp_path):
    page = showcase.labelled(tmp_path).page.read_text(encoding="utf-8")
    assert page.index('id="corrected-by') < page.index("Save table.csv") < page.index('id="scores"')
    alone = analysed({"a": rows([1, 0, 1], status=lambda i: "ok" if i else "refused")})
    written(alone, tmp_path / "alone")
    assert "They count failures." in (tmp_path / "alone/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "other"),
    [
        ([0] * 8 + [1] * 32, [1] * 34 + [None] * 6, "Counting only the 34 of 40 samples that both"),
        ([1] * 40, [1] * 30 + [None] * 10, "Giving every failure the worst score gives -25 points"),
    ],
)
def test_only_the_deciding_view_is_worded_as_a_verdict(old, new, other):
    report = analysed({"old": old, "new": new})
    for text in (summary(report), markdown(report), gate(report, "better").text):
        assert VERDICT.findall(text) == ["is not distinguishable"]
    assert re.search(f"{other}.*, which does not decide", report.conclusion)
    assert not re.search(r"\| (better|worse) \|", markdown(report))


def test_an_interval_for_the_margin_that_sticks_out_is_drawn_and_named_apart(tmp_path):
    arms = {"old": [0.5] * 40, "new": [0.8, 0.9] * 20}
    judge = JudgeInfo("llm")
    report = analysed(arms, judge=judge, metric={"margin": 0.05})
    [one] = report.comparisons
    assert one.interval_90[0] < one.interval[0]
    written(report, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ('class="cautious"' in page, 'class="inner"' in page) == (True, False)
    assert "so it can reach past the solid line" in page
    [plain] = plots(analysed({"old": OLD, "new": NEW}, metric={"margin": 0.05}))["Decision"]
    assert not plain.inner_apart


def test_an_arm_held_back_by_a_guardrail_has_its_figure_in_the_headline():
    scores = {"old": [0] * 20 + [1] * 20, "new": [1] * 40}
    arms = {arm: rows(own, secondary={"safe": 1.0}) for arm, own in scores.items()}
    report = analysed(arms, secondary=(Secondary(name="safe", judge=JudgeInfo("x"), margin=0.05),))
    assert re.search(r"better than old \(\+50 points, .*\), but may break", report.decision.why)
    assert plots(report)["Decision"][0].bars[0].flaw == "but may break the safe guardrail"
    assert "100% (not proven)" in summary(report)


def test_replicates_say_what_their_failures_count_and_why_intervals_may_overlap(tmp_path):
    text = markdown(showcase.seeds(tmp_path, n=40).report)
    assert "a sample fails if any of its replicates does" in text
    assert "The next table counts calls" in text
    assert "own intervals overlap, but their difference is more certain" in text
    assert "overlap" not in markdown(analysed({"old": [0] * 40, "new": [1] * 40}))


def test_a_weight_stands_inside_its_own_criterion():
    judge = JudgeInfo("llm", criteria="It is kind.\nIt is right. (weight 2)\nIt is short.")
    assert names.criteria(judge) == "It is kind. It is right (weight 2). It is short."


def test_a_method_is_described_and_not_only_named():
    said = names.method("paired t with two extra differences, over replicates")
    assert re.fullmatch("a paired t-test, with one win .*, widened for the spread .*", said)


def test_a_sealed_look_names_the_prompts_and_where_the_tries_are():
    specs = {"old": {"prompt": "live"}, "new": {"prompt": "draft"}}
    text = markdown(concluded({"old": OLD, "new": NEW}, specs, holdout=Holdout.at(1)))
    assert ("new uses the prompt draft" in text, "evenhand runs" in text) == (True, True)


@pytest.mark.parametrize("exploring", [False, True])
def test_a_changed_rule_needs_a_new_name_only_with_no_held_out_part(exploring):
    changed = [Amendment(changes=("judge",), conclusion_before="")]
    report = concluded({"old": OLD, "new": NEW}, amendments=changed, exploring=exploring)
    [said] = (one.message for one in report.findings if one.code == "protocol_amended")
    assert ("held-out part" in said, "new `name`" in said) == (exploring, not exploring)
