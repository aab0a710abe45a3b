import os
import subprocess
import sys

import pytest

from evenhand.analysis.findings import finding
from evenhand.core.errors import InputError
from evenhand.core.files import write_json, write_lines
from evenhand.core.hashing import sha256
from evenhand.core.records.judging import ControlsReport, JudgeInfo
from evenhand.core.records.messages import Message
from evenhand.core.records.protocol import FailurePolicy
from evenhand.core.records.results import Result, Score
from evenhand.core.records.samples import Inputs, ManifestRow, Prompt, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine import report as stage
from evenhand.engine.ledger.amendments import RecordedRules, changes
from support.analysed import JUDGE, codes, paired, protocol_of

OLD, NEW = paired(10, 12, 1, 7)
ARMS = {"old": OLD, "new": NEW}


def prepared(root, arms=ARMS, n=30, word="Add", sent="Add", findings=(), **protocol):
    """A workspace as the earlier stages leave it."""
    workspace = Workspace(root)
    ids = [f"q{i}" for i in range(n)]

    def hashed(text, name):
        return sha256(f"{text} {name}".encode())

    write_json(workspace.protocol, protocol_of(arms, n, varies=("prompt",), **protocol))
    write_json(workspace.frozen_findings, findings)
    write_json(workspace.controls, ControlsReport(JUDGE, ()))
    write_lines(workspace.manifest, [ManifestRow(i, prompt_sha256=hashed(word, i)) for i in ids])
    write_lines(
        workspace.samples, [Sample(i, f"{word} {i}", columns={"size": len(i)}) for i in ids]
    )
    for arm, scores in arms.items():
        prompts = [Prompt(i, (Message("user", f"{arm} {i}"),), Inputs()) for i in ids]
        write_lines(workspace.prompts(arm), prompts)
        results = [
            Result(sample_id=i, status="ok", input_sha256=hashed(sent, i), params={"seed": 0})
            for i in ids
        ]
        write_lines(workspace.results(arm), results)
        judged = [
            Score(sample_id=i, repeat=0, status="ok", score=score)
            for i, score in zip(ids, scores, strict=False)
        ]
        write_lines(workspace.scores(arm), judged)
    return workspace


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_stage_writes_the_report_and_prints_nothing(tmp_path, capsys):
    workspace = prepared(tmp_path, metric={"breakdown": ("size",)})
    report = stage.run(workspace).report
    assert (report.level, report.comparisons[0].verdict) == ("ok", "better")
    assert [part.arms["new"].n for part in report.breakdown] == [10, 20]
    assert len(files(workspace.report)) == 9
    assert capsys.readouterr() == ("", "")


def test_findings_from_freeze_reach_the_report(tmp_path):
    report = stage.run(prepared(tmp_path, findings=[finding("leakage", None, "Seen.")])).report
    assert codes(report) == ["leakage"]


def test_results_of_another_input_are_critical_and_the_stage_still_succeeds(tmp_path):
    report = stage.run(prepared(tmp_path, sent="Subtract")).report
    assert codes(report)[0] == "input_mismatch"


def test_another_process_in_another_folder_writes_the_same_bytes(tmp_path):
    here, there = prepared(tmp_path / "here"), prepared(tmp_path / "there")
    stage.run(here)
    code = "from evenhand.engine import report; report.run(report.Workspace())"
    env = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", code], cwd=there.root, env=env, check=True)
    assert files(here.root) == files(there.root)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metric": {"margin": 0.05}}, "metric.margin: none to 0.05"),
        ({"metric": {"aggregate": "win_rate"}}, 'metric.aggregate: "mean" to "win_rate"'),
        ({"judge": JudgeInfo("contains")}, 'judge: "exact" to "contains"'),
        ({"judge": JudgeInfo("exact", "abc")}, "judge: other options or code"),
        ({"specs": {"new": {"extract": "(.)"}}}, 'extract of new: none to "(.)"'),
        ({"failure_policy": FailurePolicy(max_retries=5)}, "failures.max_retries: none to 5"),
        ({"n": 20}, "samples: 30 to 20"),
        ({"word": "Sum", "sent": "Sum"}, "samples: as many, but not the same"),
        ({"references_digest": "abc"}, "references: changed"),
    ],
)
def test_a_changed_rule_is_an_amendment_with_the_verdict_before_it(tmp_path, change, words):
    before = stage.run(prepared(tmp_path)).report
    report = stage.run(prepared(tmp_path, **change)).report
    [amendment] = report.amendments
    assert amendment.changes == (words,)
    assert amendment.verdicts_before == {"new": "better"}
    assert amendment.conclusion_before == before.conclusion
    assert "protocol_amended" in codes(report)


def test_running_again_changes_no_file(tmp_path):
    stage.run(prepared(tmp_path))
    workspace = prepared(tmp_path, metric={"margin": 0.05})
    stage.run(workspace)
    first = files(tmp_path)
    stage.run(workspace)
    assert files(tmp_path) == first


def test_changing_a_rule_back_keeps_both_amendments(tmp_path):
    for margin in (None, 0.05, None):
        report = stage.run(prepared(tmp_path, metric={"margin": margin})).report
    assert len(report.amendments) == 2


def test_an_added_arm_is_no_amendment_but_its_verdict_is_recorded(tmp_path):
    stage.run(prepared(tmp_path))
    more = {"arms": ARMS | {"third": OLD}, "manifest_digest": "reads another column"}
    assert stage.run(prepared(tmp_path, **more)).report.amendments == ()
    [amendment] = stage.run(prepared(tmp_path, **more, metric={"margin": 0.5})).report.amendments
    assert amendment.verdicts_before == {"new": "better", "third": "inconclusive"}


def test_a_new_name_starts_a_new_protocol(tmp_path):
    stage.run(prepared(tmp_path))
    assert (
        stage.run(prepared(tmp_path, name="other", metric={"margin": 0.05})).report.amendments == ()
    )


@pytest.mark.parametrize(
    "name", ["scores/new.jsonl", "frozen/samples.jsonl", "frozen/arms/new/prompts.jsonl"]
)
def test_a_file_that_lost_a_row_stops_the_stage(tmp_path, name):
    workspace = prepared(tmp_path)
    path = workspace.out / name
    path.write_bytes(path.read_bytes().partition(b"\n")[2])
    with pytest.raises(InputError, match=path.name):
        stage.run(workspace)


@pytest.mark.parametrize(
    ("was", "now", "words"),
    [
        (None, {"judge": "llm 1a", "margin": 0.05}, "secondary.safe: added as a guardrail"),
        ({"measure": "cost"}, None, "secondary.safe: removed"),
        ({"margin": 0.05}, {"margin": 0.1}, "secondary.safe.margin: 0.05 to 0.1"),
        ({"judge": "llm 1a"}, {"judge": "llm 2b"}, "secondary.safe.judge: other options or code"),
        ({"judge": "llm 1a"}, {"judge": "regex 2b"}, 'secondary.safe.judge: "llm" to "regex"'),
    ],
)
def test_a_changed_secondary_measure_reads_as_words(was, now, words):
    old, new = (
        RecordedRules(n_samples=1, samples="", settings={"judge": None, "secondary.safe": one})
        for one in (was, now)
    )
    assert changes(old, new) == (words,)
