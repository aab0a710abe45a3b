"""Every form of a report gives the decision's figures, and says what the others count."""

import csv
import re
from random import Random

import pytest
from msgspec.structs import replace

from evenhand.analysis.phrases import p_value
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.protocol import Secondary, Task
from evenhand.core.records.report import Holdout, LabelMetrics
from evenhand.core.records.samples import Sample
from evenhand.report.files import table_csv
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.summary import summary
from evenhand.report.formats.tex import table_tex
from support import showcase
from support.analysed import JUDGE, analysed, macros_of, paired, rows

OLD, NEW = paired(40, 25, 5, 30)
FLATTERED = {"old": [0] * 8 + [1] * 32, "new": [1] * 34 + [None] * 6}
"""Better by 8 to 0 where it answered, but it fails on 6 that the baseline gets right."""


def table_of(report):
    return list(csv.DictReader(table_csv(report).splitlines()))


def test_a_paper_claims_no_win_that_the_decision_denies():
    report = analysed(FLATTERED)
    macros, [row] = macros_of(report), table_of(report)
    assert (report.decision.choose, macros["new", "intersection/verdict"]) == ("old", "better")
    keys = ("verdict", "difference", "score", "n")
    assert [macros["new", key] for key in keys] == ["inconclusive", "+5.0", "85.0", "40"]
    assert macros["new", "p/statement"] == rf"\ensuremath{{p = {macros['new', 'full/p']}}}"
    assert (row["n"], row["new"], row["new shown"]) == ("40", "0.85", "")
    assert r"\,\ensuremath{\uparrow}" not in table_tex(report)
    assert "a failure gets the worst score" in table_tex(report)


def test_a_task_is_marked_as_the_decision_counts_and_never_worse_by_outages(tmp_path):
    tasks = {"a": FLATTERED, "b": {"old": [1] * 40, "new": [1] * 20 + [None] * 20}}
    samples = [Sample(f"{task}/{i}", f"{task} {i}") for task in tasks for i in range(40)]
    arms = {
        arm: [showcase.reply(0, right) for task in tasks.values() for right in task[arm]]
        for arm in FLATTERED
    }
    named = tuple(Task(name=task, n_samples=40, judge=JUDGE) for task in tasks)
    report = showcase.shown(tmp_path, samples, arms, tasks=named).report
    assert report.tasks["a"].comparisons[0].verdict == "better"
    assert [(row["n"], row["new"], row["new shown"]) for row in table_of(report)] == [
        ("40", "0.85", ""),
        ("40", "0.5", ""),
        ("80", "0.675", ""),
    ]
    assert macros_of(report)["new", "task/a/verdict"] == "inconclusive"


def test_a_table_says_what_its_n_leaves_out():
    report = analysed({"old": [None] * 3 + OLD[3:], "new": NEW})
    assert "N leaves out 3 of 100 samples, on which the baseline had" in table_tex(report)
    assert [(row["n"], row["left out"]) for row in table_of(report)] == [("97", "3")]


def test_a_p_value_just_under_the_level_does_not_read_as_the_level():
    assert [p_value(p) for p in (0.04996, 0.0496, 0.05)] == ["0.0499", "0.0496", "0.050"]


def test_a_grid_is_a_two_way_table_with_a_short_conclusion(tmp_path):
    report = showcase.grid(tmp_path).report
    small, large = table_of(report)
    assert (small["model"], large["model"], large["prompt=steps shown"]) == (
        "small",
        "large",
        "better",
    )
    assert float(large["prompt=direct"]) == report.arms["large-direct"].score
    assert "model & $N$ & prompt=direct & prompt=steps" in table_tex(report)
    assert "The baseline is model=small, prompt=direct." in table_tex(report)
    assert report.conclusion.count(". ") < 6


@pytest.mark.parametrize("aggregate", ["mean", "bleu"])
def test_a_mean_over_sentences_never_passes_for_a_corpus_figure(aggregate):
    bleu, chrf = (
        JudgeInfo(name, scale=Scale(0, 100), signature=f"{name}:1") for name in ("bleu", "chrf")
    )
    scores = {"old": [2, 14] * 10, "new": [9, 46] * 10}
    arms = {
        name: rows(own, secondary=lambda i, own=own: {"chrf": own[i]})
        for name, own in scores.items()
    }
    report = analysed(arms, judge=bleu, secondary=(Secondary(name="chrf", judge=chrf),))
    report = replace(report, aggregate=aggregate)
    macros, text = macros_of(report), markdown(report)
    name = "BLEU of the whole corpus" if aggregate == "bleu" else "level BLEU"
    assert all(name in one for one in (macros["", "metric"], table_tex(report), text))
    assert macros["", "measure/chrf/metric"].endswith("level chrF")
    assert ("chrf, sentence-level" in text, "chrf:1" in text) == (True, True)
    assert "metric.aggregate:" not in text
    assert re.fullmatch(r"\d\.\d\d\\mbox{ to }{\d\d\.\d\d}", macros["old", "score/interval"])


def test_ranks_and_the_words_on_them_agree():
    for seed in range(25):
        draw = Random(seed).random
        shares = {"a": 0.5, "b": 0.65, "c": 0.8}
        report = analysed({a: [int(draw() < p) for _ in range(90)] for a, p in shares.items()})
        ranks = [report.arms[one.arm].rank_interval for one in report.ranking]
        assert [one.tied_with_best for one in report.ranking] == [low == 1 for low, _ in ranks]
        assert ("is ahead of every other" in report.conclusion) == (ranks[0] == (1, 1))
        assert "is behind" not in report.decision.why or ranks[1][0] > 1


def test_failures_are_counted_by_kind_and_add_up():
    reasons = [*(f"HTTP 400: q{i}" for i in range(6)), *"abcdef", None]
    failing = rows([None] * 13 + NEW[13:], reason=lambda i: reasons[i] if i < 13 else None)
    report = analysed({"old": OLD, "new": failing})
    found = re.findall(r"^\| new \| ([^|]+) \| (\d+) \|$", markdown(report), re.M)
    assert (found[0], found[-1]) == (("HTTP 400", "6"), ("All other reasons", "3"))
    assert sum(int(n) for _, n in found) == 13


@pytest.mark.parametrize(("groups", "said"), [(3, "for lack of groups"), (30, r"in \d+ groups")])
def test_what_would_settle_it_is_said_in_groups(groups, said):
    old, new = paired(40, 12, 8, 30)
    columns = {"kind": lambda i: str(i % groups)}
    report = analysed({"old": old, "new": new}, columns=columns, metric={"cluster": "kind"})
    assert re.search(said, report.conclusion)
    assert ("Add groups" in markdown(report)) == (groups == 3)


def test_a_run_that_explores_is_provisional_and_names_no_command_that_may_fail(tmp_path):
    report = showcase.drafts(tmp_path, exploring=True).report
    assert report.conclusion.startswith("Provisional, as this run only explores: ")
    assert "--confirm" not in summary(report)
    assert "If it has one, the same command with --confirm decides" in markdown(report)


def test_a_sealed_look_has_no_empty_table_and_no_count_that_later_looks_change():
    report = analysed({"a": OLD})
    labels = LabelMetrics(macro_f1=0.5, recall={}, confusion={})
    arms = {"a": replace(report.arms["a"], labels=labels)}
    text = markdown(replace(report, arms=arms, holdout=Holdout.at(1)))
    assert ("| a | 0.500 |" in text, "True label" in text, "left:" in text) == (True, False, False)


def test_repeats_are_counted_and_explain_failed_rows_in_samples_that_are_ok():
    arm = [*rows(OLD), *rows([None, *NEW[1:]], repeat=1)]
    report = analysed({"a": arm})
    for lay_out in (markdown, summary, table_tex):
        assert "A sample has 2 repeats" in lay_out(report)
    assert "It is ok if any of them is" in markdown(report)


def test_each_arms_conversations_are_counted_by_how_they_ended():
    endings = [None, "turn_limit", "turn_limit", "tool_call", *["done"] * 6]
    arms = {
        "a": rows([1] * 10, ended="done"),
        "b": rows([None] + [1] * 9, ended=endings.__getitem__),
    }
    text = markdown(analysed(arms))
    assert "| a (baseline) | 10 | 0 | 0 | 0 |\n| b | 6 | 2 | 1 | 1 |" in text
    assert "raise strategy.n" in text


def test_replies_that_break_a_schema_have_their_remedy():
    broken = rows(OLD, status=lambda i: "ok" if i else "invalid_output", reason="breaks_schema: x")
    assert "failures.unparsable=wrong" in markdown(analysed({"a": broken}))
