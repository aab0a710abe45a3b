"""One study is never taken for another, and carries none of the example's notes."""

import json

import pytest

from evenhand.config.yaml import read_yaml
from support.studies import SAMPLES

QUESTION = "Do worked examples help"


def protocol(here, study, *overrides):
    here("compose", *overrides).exits(0)
    here("stage", "freeze").exits(0)
    return json.loads(study.read("out/protocol.json"))


@pytest.mark.parametrize(
    "keys", ["name: mine", "samples: {path: data/mine.jsonl}", "grid: {prompt: [plain, few-shot]}"]
)
def test_only_the_example_is_headed_by_the_example_s_question(here, study, keys):
    study.write_rows("data/mine.jsonl", SAMPLES[:9])
    study.write("conf/study/mine.yaml", f"# @package _global_\n{keys}")
    assert QUESTION in protocol(here, study)["question"]
    assert not protocol(here, study, "+study=mine")["question"]
    assert QUESTION not in here("plan", "+study=mine").exits(0, 1).text
    assert protocol(here, study, "+study=mine", "question=Why?")["question"] == "Why?"


def test_a_suite_s_protocol_has_each_task_s_note_on_leakage(here, study):
    tasks = [f"tasks.{name}={{samples:{{path:data/samples.jsonl}}}}" for name in "abc"]
    notes = ["tasks.a.samples.leakage=Public", "tasks.c.samples.leakage=Public"]
    assert protocol(here, study, *tasks, *notes)["leakage"] == "a, c: Public"


def test_a_dvc_experiment_does_not_leave_the_composed_study_in_silence(here, study, server):
    study.write("conf/study/mine.yaml", "# @package _global_\nname: mine")
    here("compose", "+study=mine", "samples.limit=4").exits(0)
    study.commit()
    ran = study.call("dvc", "exp", "run", "freeze")
    assert ran.code != 0
    assert "-S +study=mine" in ran.text
    assert read_yaml(study.root / "params.yaml")["name"] == "mine"

    ran = study.call("dvc", "exp", "run", "freeze", "-S", "+study=mine").exits(0)
    assert "other values for samples" in ran.text
    assert read_yaml(study.root / "params.yaml")["effective"]["study"] == "mine"
    here("compose").exits(0)
    assert "study" not in read_yaml(study.root / "params.yaml")["effective"]
