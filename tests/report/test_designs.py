"""Tries, looks, replicates, grids, parts, votes and diffs, outside the page."""

import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Labels
from evenhand.core.records.report import Change, Estimate, Holdout, PartReport, Raters
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.numbers import numbers_tex
from evenhand.report.formats.summary import summary
from evenhand.report.formats.tex import table_tex
from evenhand.report.gate import gate
from evenhand.report.html.plots import plots
from evenhand.report.sections.changes import edited
from evenhand.report.sections.outline import sections
from evenhand.report.sections.wins import agreement
from support import showcase
from support.analysed import analysed, paired, rows
from support.reported import sums

OLD, NEW = paired(40, 25, 5, 30)


@pytest.fixture(scope="module")
def plain():
    return analysed({"old": OLD, "new": NEW})


def texts(shown):
    files = [path for path in shown.folder.rglob("*") if path.is_file()]
    return {path.name: path.read_text(encoding="utf-8") for path in files}


def test_a_plain_study_has_none_of_these_sections(plain):
    titles = ["Findings", "Scores", "Samples", "Full set", "Protocol"]
    assert [section.title for section in sections(plain)] == titles


def test_the_tenth_try_is_named_wherever_a_verdict_stands(tmp_path):
    written = texts(showcase.drafts(tmp_path, tries=10))
    assert json.loads(written["metrics.json"])["tries"] == 10
    assert "came after 9 earlier tries on these samples" in written["report.md"]
    assert "Try 10: corrected for 9 earlier tries" in written["report.html"]
    assert "corrected for the number of tries" in written["table.tex"]


@pytest.mark.parametrize("shown", [False, True])
def test_a_look_names_its_own_level_and_shows_samples_only_when_asked(tmp_path, shown):
    look = showcase.drafts(tmp_path, holdout=Holdout.at(1, shown))
    written = texts(look) | {"terminal": summary(look.report) + gate(look.report, "better").text}
    leaking = {name for name, text in written.items() if re.search(r"\bq\d+\b|I believe", text)}
    assert {"report.html", "common_ids.txt"} <= leaking if shown else not leaking
    for name in ("report.html", "report.md", "terminal"):
        assert ("97% interval" in written[name], "95% interval" in written[name]) == (True, False)


def test_a_run_that_explores_says_how_to_confirm(tmp_path):
    written = texts(showcase.drafts(tmp_path, exploring=True))
    assert "Exploring: a part is held out" in written["report.html"]
    assert 'same command with <span class="flag">--confirm</span>' in written["report.html"]
    assert "a part is held out" in written["table.tex"]
    assert "choose" not in json.loads(written["metrics.json"])


def test_replicates_give_a_mean_and_sd_in_every_table(tmp_path):
    shown = showcase.seeds(tmp_path, n=40)
    written, lora = texts(shown), shown.report.arms["lora"]
    decides = shown.report.qualifying
    assert decides.sd["lora"] != lora.replicates.sd, "one of its rows failed"
    mean, sd = (f"{100 * value:.1f}" for value in (decides.arms["lora"].score, decides.sd["lora"]))
    assert rf"{mean}\,\ensuremath{{\pm}}\,{sd}" in written["table.tex"]
    assert "SD is over 5 replicates" in written["table.tex"]
    assert rf"{{lora}}{{sd}}{{{sd}}}" in written["numbers.tex"]
    [row] = csv.DictReader(written["table.csv"].splitlines())
    assert float(row["lora sd"]) == decides.sd["lora"]
    assert "| Replicate | full (baseline) | lora |" in written["report.md"]
    assert re.search(rf"\nlora +5 +[\d.]+% +{sd} points", summary(shown.report))


def test_a_grid_leads_with_its_cells_and_its_effects_line_up(tmp_path):
    shown = showcase.grid(tmp_path, together=0)
    text, page = summary(shown.report), shown.page.read_text(encoding="utf-8")
    assert text.index("prompt: direct  ") < text.index("Effect")
    assert page.index('id="cells"') < page.index("<nav")
    assert "{}{effect/model=large/prompt=steps/difference/low}" in numbers_tex(shown.report)
    long = tuple(replace(one, by_level="x" * 60) for one in shown.report.effects)
    for text in map(summary, (shown.report, replace(shown.report, effects=long))):
        starts = re.findall(r"^(.*  )(?:Kind|main|interaction)  ", text, re.M)
        assert (len(starts), len(set(map(len, starts)))) == (4, 1)


def test_of_very_many_parts_the_commonest_are_listed(plain):
    parts = tuple(
        PartReport(name=f"part {n}", arms={"old": Estimate(n=n, score=0.5)}) for n in range(1, 100)
    )
    text = markdown(replace(plain, parts=parts))
    assert "| part 99 | 50% (of 99) | n/a |" in text
    assert ("part 1 " in text, "59 more parts" in text) == (False, True)


def test_both_win_rates_are_given_and_drawn():
    wins = [float(i % 10 > 2) for i in range(100)]
    arms = {
        "old": rows([0.5] * 100, length=100),
        "new": rows(wins, length=lambda i: 80 + 10 * (i % 10)),
    }
    report = analysed(arms, judge=JudgeInfo("llm", pairwise=True, model="judge"))
    for text in (summary(report), markdown(report)):
        assert re.search(r"Raw win rate.*At equal length", text)
    raw, controlled = plots(report)["Decision"][0].bars
    assert (raw.value, controlled.reading) == (pytest.approx(0.2), "at equal length")
    assert controlled.value == pytest.approx(report.length_control["new"].controlled.score - 0.5)


def test_peoples_votes_stand_in_a_table_and_by_their_outputs(tmp_path):
    voted = {"b": {f"q{i}": float(i % 4 > 0) for i in range(40)}}
    votes = Labels(scores=voted, drawn=tuple(voted["b"]), raters={"one": voted, "two": voted})
    arms = {name: [showcase.reply(i, i % 2) for i in range(60)] for name in "ab"}
    shown = showcase.shown(tmp_path, sums(60), arms, Labels(scores={}, drawn=(), votes=votes))
    written = texts(shown)
    assert "| b | 40 | better | 75% |" in written["report.md"]
    assert "their agreement is 1.00" in written["report.md"]
    assert '"votes":[[],[["q0",[0.0,0]]' in written["report.html"]


@pytest.mark.parametrize(
    ("shared", "alpha", "said"), [(0, None, "is not known"), (3, None, "is the same")]
)
def test_raters_with_no_alpha_are_told_why(shared, alpha, said):
    [text] = agreement(Raters(names=("", "b"), n_shared=shared, alpha=alpha), "output")
    assert (said in text, "one with no name and b" in text) == (True, True)


def test_a_corpus_metric_has_its_signature_beside_it(plain):
    judge = JudgeInfo("bleu", signature="nrefs:1|tok:13a")
    report = replace(plain, aggregate="bleu", protocol=replace(plain.protocol, judge=judge))
    assert all("tok:13a" in lay_out(report) for lay_out in (summary, markdown, table_tex))
    assert "BLEU" in markdown(report)


def test_a_diff_marks_the_changed_phrase_and_leaves_out_a_long_unchanged_stretch(plain):
    start = "You are a careful clerk. " * 50
    change = Change("system", f"{start}Be very brief.", f"{start}Be kind to all.\nThanks.")
    text = summary(replace(plain, changes=(change,)))
    assert "Be [-very brief-]{+kind to all" in text
    assert text.count("careful") < 10


@given(*[st.text("ab \n.", max_size=30)] * 2)
def test_a_diff_holds_both_texts(before, after):
    pieces = edited(before, after).pieces
    for whole, other in ((before, "ins"), (after, "del")):
        assert "".join(text for kind, text in pieces if kind != other).replace("↵", "") == whole


def test_a_diff_of_two_long_texts_is_one_short_replacement():
    pieces = edited("a b " * 100_000, "b c " * 100_000).pieces
    assert [kind for kind, _ in pieces] == ["del", "ins", ""]
    assert sum(len(text) for _, text in pieces) < 5_000
