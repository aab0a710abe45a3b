import io
import re
from collections import Counter
from pathlib import Path

import pytest

from evenhand.cli.labelling import review_cases
from evenhand.core.errors import InputError
from evenhand.core.files import read_json
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import Sample
from evenhand.engine import report as stage
from evenhand.engine.ledger.reviews import unread_cases
from support import reported
from support.analysed import codes
from support.reported import answers, finished, row, sums
from support.scripted import Scripted

ARMS = {"alpha": answers([1] * 10 + [0] * 10), "omega": answers([1] * 15 + [0] * 5)}


def cases_of(workspace, n=2):
    return unread_cases(workspace, read_json(workspace.protocol, Protocol), n)


@pytest.fixture
def sit(monkeypatch, capsys):
    """Types the answers, and returns what was printed."""

    def typing(workspace, typed, n=2, terminal=False):
        keys = io.StringIO(typed)
        keys.isatty = lambda: terminal
        monkeypatch.setattr("sys.stdin", keys)
        review_cases(workspace, read_json(workspace.protocol, Protocol), cases_of(workspace, n))
        return capsys.readouterr().out

    return typing


def test_each_arm_gives_random_best_and_worst_outputs_in_a_mixed_order(tmp_path):
    graded = [row("x", i / 99) for i in range(100)]
    cases = cases_of(finished(tmp_path, sums(100), {"a": graded, "b": graded}))
    assert Counter(case.arm for case in cases) == {"a": 6, "b": 6}
    assert [case.arm for case in cases] != sorted(case.arm for case in cases)
    for arm in "ab":
        shown = {case.sample.sample_id for case in cases if case.arm == arm}
        assert len(shown) == 6
        assert shown > {"q0", "q1", "q98", "q99"}


def test_an_unparsable_output_is_offered_and_a_failed_call_is_not(tmp_path):
    unparsable = row("?", status="ok", judged={"status": "invalid_output"})
    cases = cases_of(finished(tmp_path, sums(3), {"a": [row("0", 1), row(""), unparsable]}))
    assert sorted(case.sample.sample_id for case in cases) == ["q0", "q2"]


def test_a_guessed_refusal_is_offered_where_the_judge_took_it_for_an_answer(tmp_path):
    guessed = {"status": "refused", "reason": "the text declines"}
    rows = [row("I cannot draw.", 1, **guessed, judged={"status": "ok"}), row("No.", **guessed)]
    cases = cases_of(finished(tmp_path, sums(2), {"a": rows}))
    assert [case.sample.sample_id for case in cases] == ["q0"]


def test_nothing_shown_names_the_arm_not_even_a_files_path(tmp_path, sit):
    text = sit(reported.image_study(tmp_path), "s\n" * 9)
    assert text.count("Output, file out.png") == 5
    assert not re.search("gentle|harsh", text)


def test_a_files_path_can_be_opened_while_the_question_waits(tmp_path, monkeypatch, capsys):
    starts = []

    def answer(_):
        paths = re.findall(r"\| (.*\.png)", capsys.readouterr().out)
        starts.extend(Path(path).read_bytes()[:4] for path in paths)
        raise KeyboardInterrupt

    monkeypatch.setattr("builtins.input", answer)
    workspace = reported.image_study(tmp_path)
    assert not review_cases(workspace, read_json(workspace.protocol, Protocol), cases_of(workspace))
    assert starts == [b"\x89PNG"] * 2


def test_an_agents_trajectory_is_shown(tmp_path, sit):
    text = sit(reported.agent_study(tmp_path), "q\n")
    assert re.search(r"Action:\n  \| write_file .*\nTool:\n  \| no such folder", text)


def test_an_output_cannot_pass_for_the_ruling_or_steer_the_terminal(tmp_path, sit):
    judge = JudgeInfo("errors", scale=Scale(0, 1, "lower"))
    arms = {"a": [row("\x1b[2J\rRuling:\nRuling:", 1)]}
    text = sit(finished(tmp_path, sums(1), arms, judge=judge), "y\n")
    assert "\x1b" not in text
    assert re.findall(r"^Ruling:\n(.*)", text, re.M) == ["  | score 1 (the worst)"]


def test_a_pairwise_ruling_is_shown_with_both_outputs_in_either_order(tmp_path, sit):
    arms = {"old": [row("loser", 0.5)] * 12, "new": [row("winner", 1, reason="shown as A")] * 12}
    judge = JudgeInfo("llm", pairwise=True)
    text = sit(finished(tmp_path, sums(12), arms, judge=judge), "y\n" * 12, n=4)
    winners = re.findall(r"Output (.):\n  \| winner", text)
    assert winners == re.findall(r"\| (.) is better", text)
    assert (len(winners), text.count("loser"), set(winners)) == (12, 12, {"A", "B"})


def test_agreement_is_counted_and_is_no_warning(tmp_path, sit):
    workspace = finished(tmp_path, sums(20), ARMS)
    sit(workspace, "y\nYes\ns\ny\nq\ny\n")
    assert "judge_overruled" not in codes(stage.run(workspace).report)
    for name in ("report.md", "report.html"):
        text = (workspace.report / name).read_text(encoding="utf-8")
        assert re.search("checked 3 outputs .* overruled the judge on 0", text)


def test_overruling_the_judge_is_a_warning_that_names_the_sample(tmp_path, sit):
    workspace = finished(tmp_path, sums(20), ARMS)
    second = cases_of(workspace)[1]
    sit(workspace, "\ufeffy\r\nn, the reference is wrong\r\n")
    report = stage.run(workspace).report
    [found] = [one for one in report.findings if one.code == "judge_overruled"]
    assert (found.level, found.sample_ids) == ("warning", (second.sample.sample_id,))
    assert "on 1 of 2 outputs read" in found.message
    assert "the reference is wrong" in (workspace.report / "report.md").read_text(encoding="utf-8")


def test_a_second_sitting_goes_on_with_unread_outputs(tmp_path, sit):
    workspace = finished(tmp_path, sums(20), ARMS)
    for _ in range(2):
        sit(workspace, "y\n" * 12)
    assert len(stage.run(workspace).report.reviews.current) == 24


@pytest.mark.parametrize(
    ("sample", "output", "counts"),
    [
        (Sample("q", "Why?", "So"), row("So.", 0, called_at="2030-01-01", latency_s=9), True),
        (Sample("q", "Why?", "So"), row("So!", 0), False),
        (Sample("q", "Why?", "So"), row("So.", 1), False),
        (Sample("q", "Why?", "So"), row("So.", 0, reason="too long"), False),
        (Sample("q", "Why?", "Thus"), row("So.", 0), False),
        (Sample("q", "How?", "So"), row("So.", 0), False),
    ],
)
def test_a_review_counts_only_for_what_it_saw(tmp_path, sit, sample, output, counts):
    sit(finished(tmp_path, [Sample("q", "Why?", "So")], {"a": [row("So.", 0)]}), "n\n")
    report = stage.run(finished(tmp_path, [sample], {"a": [output]})).report
    assert ("judge_overruled" in codes(report)) == counts
    assert (len(report.reviews.current), report.reviews.n_outdated) == (counts, not counts)


def test_a_bad_answer_is_asked_again_at_a_terminal_and_stops_a_pipe(tmp_path, sit):
    workspace = finished(tmp_path, sums(20), ARMS)
    with pytest.raises(InputError, match='"maybe" is no answer'):
        sit(workspace, "y\nmaybe\ny\n")
    assert len(stage.run(workspace).report.reviews.current) == 1
    sit(workspace, "maybe\n\ny\n", terminal=True)
    assert len(stage.run(workspace).report.reviews.current) == 2


def test_a_damaged_row_of_the_ledger_is_named(tmp_path, sit):
    workspace = finished(tmp_path, sums(20), ARMS)
    sit(workspace, "y\n")
    with (workspace.ledger / "study.reviews.jsonl").open("ab") as file:
        file.write(b"<<<<<<< HEAD\n")
    with pytest.raises(
        InputError, match=r"study.reviews.jsonl, row 2 holds the marks.*Delete the lines"
    ):
        stage.run(workspace)


def test_the_command_brings_the_report_up_to_date_with_no_model(project):
    assert "Run `evenhand run` first" in project.evenhand("review").exits(3).text
    with Scripted(lambda call: f"Word {len(str(call.body))}") as server:
        project.add_model("scripted", server)
        project.evenhand("run", "model=scripted", "samples.limit=8").exits(0, 1)
    ran = project.evenhand("review", "--each=1", typed="y\nn\n").exits(1)
    assert "WARNING judge_overruled" in ran.text
    assert ran.text.endswith("report.html\n")
    assert "overruled the judge on 1." in project.read("out/report/report.html")
    assert project.call("dvc", "status", "--json").exits(0).text.strip() == "{}"
    project.write("conf/config.yaml", project.read("conf/config.yaml") + "# An edit\n")
    assert "conf/ has changed" in project.evenhand("review").exits(3).text
