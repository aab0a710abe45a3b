"""A key that is set has an effect, or is refused before any call."""

import json

import pytest

from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.params import compose_study, write_params
from support.data import ROOT

OWN = "{samples:{path:data/samples.jsonl,limit:4},judge:contains,decoding:{max_tokens:9}}"
SUITE = (f"tasks.a={OWN}", f"tasks.b={OWN}")


@pytest.fixture
def compose(project, monkeypatch):
    monkeypatch.syspath_prepend(project.root)
    (project.root / "own.gguf").touch()
    return lambda *overrides: compose_study(Workspace(project.root), overrides)[1]


@pytest.mark.parametrize(
    "overrides",
    [
        ("samples.split=test",),
        ("samples.subset=main",),
        ("samples.revision=v2",),
        ("samples.reference_is=letter",),
        ("samples.seed=3",),
        ("extract_match=first",),
        ("arms.few-shot.extract_match=first",),
        ("executor.workers=4",),
        ("executor.address=auto",),
        ("model.base_url=http://127.0.0.1:1",),
        ("model.api_key_env=MY_KEY",),
        ("model.outputs={path:data/samples.jsonl}",),
        ("model.id=own.gguf", "model.quantisation=Q4_0"),
        ("model.id=own.gguf", "model.revision=main"),
        ("model.id=own.gguf", "model.file=other.gguf"),
        ("model=ollama", "model.quantisation=F16"),
        ("model=ollama", "model.revision=main"),
        ("model=ollama", "model.dialect=vllm"),
        ("model=vllm", "model.context=8192"),
        ("model=vllm", "model.api_version=v1"),
        ("model=gemini", "model.max_tokens_field=limit"),
        ("judge=llm", "judge.model={provider:gemini,id:g}", "judge.model.context=9"),
        ("tasks.a={samples:{path:data/samples.jsonl}}", "tasks.a.samples.split=test"),
        (*SUITE, "samples.split=test"),
        (*SUITE, "samples.limit=2"),
        (*SUITE, "samples.path=data/agent/samples.jsonl"),
        (*SUITE, "judge=number"),
        (*SUITE, "decoding.max_tokens=5"),
    ],
    ids=" ".join,
)
def test_a_key_that_nothing_would_read_is_refused_by_name(compose, overrides):
    key = overrides[-1].partition("=")[0].rpartition(".")[2]
    with pytest.raises(InputError, match=rf"{key} would change nothing"):
        compose(*overrides)


@pytest.mark.parametrize(
    "override", ["model.digest=abc", "model.extra_body={a:1}", "decoding.temperature=1"]
)
def test_recorded_outputs_take_no_setting_of_a_call(project, compose, override):
    model = {"provider": "recorded", "id": "old", "outputs": {"path": "data/samples.jsonl"}}
    project.write("conf/model/old.yaml", json.dumps(model))
    compose("model=old", "decoding.repeats=2")
    with pytest.raises(InputError, match="would change nothing"):
        compose("model=old", override)


@pytest.mark.parametrize(
    "overrides",
    [
        ("model.id=own.gguf",),
        ("checkpoints=[own.gguf]",),
        ("model.provider=openai", "model.id=mine", "model.base_url=http://127.0.0.1:1"),
        ("model=azure", "model.api_version=preview"),
        ("samples.seed=3", "metric.stop_early=true"),
        ("extract_match=first", "arms.few-shot.extract=(.)"),
        ("executor=ray", "executor.name=local"),
        (*SUITE, "samples.seed=3", "samples.path=null"),
        (*SUITE, "tasks.c={samples:{path:data/samples.jsonl}}", "samples.limit=2", "judge=number"),
    ],
    ids=" ".join,
)
def test_a_key_that_something_reads_or_that_came_with_a_model_s_file_is_taken(compose, overrides):
    compose(*overrides)


def test_a_path_may_be_written_into_a_shipped_model_s_file(project, compose):
    project.edit(
        "conf/model/smollm2.yaml", "id: HuggingFaceTB/SmolLM2-135M-Instruct", "id: own.gguf"
    )
    assert compose().arms[0].model.id == "own.gguf"


def test_a_split_that_no_task_inherits_is_refused_in_a_file_too(project, compose):
    project.edit("conf/config.yaml", "  limit: null", "  split: test\n  limit: null")
    with pytest.raises(InputError, match=r"samples\.split .* does not inherit"):
        compose(*SUITE)


def test_every_shipped_model_and_study_composes(compose):
    models = (path.stem for path in (ROOT / "conf/model").glob("*.yaml"))
    compose(f"grid.model=[{','.join(models)}]")
    for path in (ROOT / "conf/study").glob("*.yaml"):
        compose(f"+study={path.stem}")


@pytest.mark.parametrize(
    "override",
    [
        "samples.sheet=test",
        "samples.rows=test",
        "samples.base_dir=data",
        "samples.preprocess.max_side=64",
    ],
)
def test_a_key_that_this_table_has_no_use_for_is_refused(here, override):
    key = override.partition("=")[0].removesuffix(".max_side")
    assert f"{key} would change nothing" in here("plan", override).exits(3).text


def test_a_workbook_takes_a_sheet_and_no_encoding(here, study):
    from openpyxl import Workbook

    book = Workbook()
    for row in (("prompt", "reference"), ("One?", "1"), ("Two?", "2")):
        book.active.append(row)
    book.save(study.root / "data/book.xlsx")
    ran = here(
        "plan", "samples.path=data/book.xlsx", "samples.sheet=Sheet", "samples.encoding=big5"
    )
    assert "samples.encoding would change nothing" in ran.exits(3).text


def test_params_that_were_edited_by_hand_are_refused_at_freeze(here, study):
    here("compose").exits(0)
    study.edit("params.yaml", "  limit: null", "  split: test\n  limit: null")
    assert "samples.split would change nothing" in here("stage", "freeze").exits(3).text


def test_a_claim_that_was_filed_with_such_a_key_runs_again_but_takes_no_new_one(here, study):
    here("run", "samples.limit=6").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    claim = Workspace(study.root / "reproductions/mine")
    params = read_yaml(claim.params)
    params["samples"]["split"] = "test"
    write_params(claim, params, study.root / "conf")
    here("claim", "rerun", "mine").exits(0, 1)
    ran = here("claim", "rerun", "mine", "samples.subset=hard").exits(3)
    assert "samples.subset would change nothing" in ran.text
