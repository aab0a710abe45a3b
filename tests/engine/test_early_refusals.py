"""What a later stage would refuse, `plan` and `freeze` refuse before any call."""

import json

import pytest

from support.graded import graded_study

LABEL = {"sample_id": "q", "seen_sha256": "0" * 64, "score": 1, "criteria_sha256": None}
RECORDED = {"provider": "recorded", "id": "old", "outputs": {"path": "data/old.jsonl"}}
PASS_AT_2 = ["metric.aggregate=pass_at_k", "metric.k=2"]


@pytest.fixture
def refusal(here, study, server):
    study.write("conf/model/old.yaml", json.dumps(RECORDED))
    study.write_rows("data/old.jsonl", [{"sample_id": "q", "output": "Lima"}])

    def refused(*overrides):
        here("compose", *overrides).exits(0)
        said = here("stage", "freeze").exits(3).text
        assert here("plan", *overrides).exits(3).text == said
        assert not server.calls
        return said

    return refused


@pytest.mark.parametrize(
    ("overrides", "word"),
    [
        (["metric.aggregate=median"], "median"),
        ([*PASS_AT_2, "decoding.repeats=2"], "pass_at_k"),
        (
            ["arms=[plain]", "+arms.plain.replicates=[{prompt:zero-shot},{prompt:few-shot}]"],
            "replicates",
        ),
    ],
)
def test_labels_that_could_correct_nothing_are_refused(refusal, study, overrides, word):
    study.write_rows("ledger/one-word-answers.labels.jsonl", [LABEL])
    said = refusal(*overrides)
    assert word in said
    assert "ledger/one-word-answers.labels.jsonl" in said


@pytest.mark.parametrize("kind", ["protocol", "labels", "reviews"])
def test_a_ledger_with_a_merge_conflict_is_refused(refusal, study, kind):
    study.write(f"ledger/one-word-answers.{kind}.jsonl", "<<<<<<< HEAD\n")
    assert "merge conflict" in refusal()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ([*PASS_AT_2, "model=old"], "has 1 repeat"),
        ([*PASS_AT_2, "decoding.repeats=2", "judge=qa_f1"], "right (1) or wrong (0)"),
        (["extract=(a"], "no regular expression"),
        (["controls.waive.emty=fine"], "no kind of generated control"),
        (["secondary.sum={judge:number}"], "secondary.sum=null"),
        (["model=old", "model.outputs.path=data/samples.jsonl"], "needs `output`"),
        (["model=old", "model.outputs.sheet=old"], "outputs.sheet would change nothing"),
        (["arms.few-shot.model.access=relay", "calls.budget_usd=1"], "has no price"),
    ],
)
def test_rules_that_a_later_stage_could_not_follow_are_refused(refusal, overrides, words):
    assert words in refusal(*overrides)


def test_a_pairwise_judge_with_one_arm_is_refused(refusal, study, server):
    graded_study(study, server)
    assert "needs a baseline" in refusal("judge.pairwise=true", "arms=[plain]")


def test_a_gate_with_one_arm_is_refused_before_any_call(here, server):
    assert "another arm" in here("run", "arms=[plain]", "--require=better").exits(3).text
    assert not server.calls
