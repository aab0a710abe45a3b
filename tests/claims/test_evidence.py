"""A claim keeps all that its verdict rests on, and copies every file that its study reads."""

import json
import shutil

import pytest

from evenhand.claims.analysing import table_of
from evenhand.claims.evidence import EvidenceRow, _numbered, _without_text
from evenhand.config.yaml import read_yaml
from evenhand.core.files import json_line
from evenhand.core.records.messages import Message, ToolCall
from support.scripted import chat_reply
from support.studies import SAMPLES, reader

HISTORY = "reproductions/mine/history.jsonl"
ROW = EvidenceRow(
    arm="a",
    sample_id="secret-id",
    status="ok",
    output="secret",
    input_sha256="secret-hash",
    cluster="secret-group",
    tool_calls=(ToolCall("1", "secret", {}),),
    transcript=(Message("user", "secret"),),
    more={
        "counts": (1, 2),
        "user_failed": True,
        "label": "secret",
        "true_label": "(other)",
        "secondary_reasons": {"j": "secret"},
    },
)


def test_a_row_without_text_keeps_its_numbers_and_a_sealed_one_loses_its_id():
    private = _without_text(ROW, (), "salt")
    (sealed,) = _numbered([private])
    assert json_line(private).count(b"secret") == 3 and b"secret" not in json_line(sealed)
    assert private.output_sha256.encode() not in json_line(sealed)
    assert sealed.more == {
        "counts": (1, 2),
        "user_failed": True,
        "label": "#1",
        "true_label": "(other)",
    }
    assert table_of([sealed])["true_label"][0] == "(other)"


def files_and_runs_alone(here, study, *gone, words=()):
    """Files the claim, deletes what it must have copied, and runs it as a reproduction."""
    here("claim", "new", "mine", *words).exits(0)
    for name in ("conf/prompts", *gone):
        shutil.rmtree(study.root / name)
    here("claim", "rerun", "mine", "--require-no-drift").exits(0)
    here("claim", "audit").exits(0)
    first, second = study.rows(HISTORY)
    assert (second["differs"], second["measures"]) == ([], first["measures"])
    return first


def agrees(line, report):
    return line["interval"] == [round(end, 6) for end in report["comparisons"][0]["interval"]]


def test_a_study_with_a_home_replicates_examples_and_tools(here, study, server):
    study.write_rows("data/samples.jsonl", SAMPLES[:12])
    study.write_rows("more/train.jsonl", [{"prompt": f"{n}?", "reference": n} for n in range(9)])
    study.write(
        "more/tools.json", json.dumps([{"name": "look", "input_schema": {"type": "object"}}])
    )
    study.write("conf/prompts/asks.j2", "Ask: {{ prompt }}")

    def counting_tools(call):
        reply = chat_reply(call, reader(call))
        reply["usage"]["prompt_tokens"] += 30 * len(call.body.get("tools", ()))
        return reply

    server.script = counting_tools
    keys = {
        "name": "own",
        "home": "studies/own",
        "own_keys": ["train"],
        "train": {"lr": 1},
        "replicates": {"prompt": ["plain", "asks"]},
        "shots": {"path": "more/train.jsonl", "k": 0},
        "grid": {"shots.k": [0, 2]},
        "varies": ["shots.k"],
        "strategy": {"tools": ["more/tools.json"]},
    }
    study.write("conf/study/own.yaml", f"# @package _global_\n{json.dumps(keys)}")
    here("run", "+study=own").exits(0, 1)
    report = json.loads(study.read("studies/own/out/report/report.json"))
    here("run", "--smoke-only").exits(0)
    assert agrees(files_and_runs_alone(here, study, "more", words=["+study=own"]), report)


@pytest.mark.slow
def test_a_count_of_tries_is_kept_and_a_rerun_adds_none(here, study, server):
    here("run").exits(0, 1)
    study.edit("conf/prompts/few-shot.j2", "shed", "porch")
    server.script = lambda call: reader(call) + "!" * (SAMPLES[1]["prompt"] in call.text)
    here("run").exits(0, 1)
    assert study.report["tries"] == 2
    ledger = {path: path.read_bytes() for path in study.root.glob("ledger/**/*.json*")}
    assert "2 tries" in files_and_runs_alone(here, study)["summary"]
    assert ledger == {path: path.read_bytes() for path in study.root.glob("ledger/**/*.json*")}


def test_a_look_is_filed_with_no_text_or_id_and_exploring_is_not_filed(here, study):
    here("run", "++samples.holdout=0.5").exits(0, 1)
    assert "--confirm" in here("claim", "new", "mine").exits(3).text
    here("run", "++samples.holdout=0.5", "--confirm").exits(0, 1)
    assert "held-out samples in git" in here("claim", "new", "mine", "--public").exits(3).text
    line = files_and_runs_alone(here, study)
    assert "at look 1" in line["summary"] and agrees(line, study.report)
    home = study.root / "reproductions"
    paths = [*home.glob("mine/evidence/*/*"), *home.glob("mine/[!.]*.*"), home / "README.md"]
    kept = b"".join(path.read_bytes() for path in paths if path.suffix != ".zip").decode()
    assert not [one for one in SAMPLES if one["sample_id"] in kept or one["prompt"] in kept]


@pytest.mark.slow
@pytest.mark.parametrize("aggregate", ["chrf", "macro_f1"])
def test_a_corpus_metric_is_worked_out_again_with_no_text(here, study, server, aggregate):
    rows = [one | {"reference": "yes" if n % 2 else "no"} for n, one in enumerate(SAMPLES[:30])]
    study.commit()
    study.write_rows("data/private.jsonl", rows)

    def answer(call):
        right = next((one["reference"] for one in rows if one["prompt"] in call.text), "no")
        return "yes" if reader(call).startswith("It is") else right

    server.script = answer
    private = ("++samples.store=dvc", "samples.path=data/private.jsonl")
    here("run", *private, f"metric.aggregate={aggregate}").exits(0, 1)
    assert agrees(files_and_runs_alone(here, study), study.report)
    assert read_yaml(study.root / "reproductions/mine/claim.yaml")["evidence"] == "private"


@pytest.mark.slow
def test_a_judge_that_checks_name_and_a_simulated_user_go_along(here, study, server):
    rows = [one | {"checks": [{"name": "same-words"}]} for one in SAMPLES[:12]]
    study.write_rows("data/samples.jsonl", rows)
    study.write("conf/prompts/caller.j2", "You ask about a story.")
    user = "++strategy={name:conversation,n:2,user:{model:scripted,prompt:caller}}"
    here("run", "judge=checks", user).exits(0, 1)
    line = files_and_runs_alone(here, study, "conf/judge", "src/study")
    assert "the simulated user caller" in [one["name"] for one in line["judges"]]
