"""What users wrote and stored with format version 1 goes on working. No value here may change."""

import json
import shutil
import sys

import pytest

from evenhand.claims.folder import ClaimFolder
from evenhand.claims.studies import claim_study, parameters_digest
from evenhand.config.study import Job
from evenhand.config.targets import use_code_in
from evenhand.core.hashing import sha256_file, sha256_json
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.models.backends import backend_for
from evenhand.strategies import load_strategy
from support.data import ROOT
from support.judging import builtin
from support.released import GRADED, its_server, unpacked
from support.studies import new_calls

PINNED = json.loads((ROOT / "tests/release/version-1.json").read_bytes())
MODEL = {"provider": "openai", "id": "m"}


@pytest.fixture
def old(tmp_path):
    return unpacked(tmp_path / "study")


def frozen_bytes(study):
    return {path: sha256_file(path) for path in study.root.glob("out/frozen/**/*.json*")}


def test_its_journal_replays_and_nothing_is_amended(old):
    frozen, before = frozen_bytes(old), old.report
    shutil.rmtree(old.root / "out")
    shutil.rmtree(old.root / ".dvc/cache")
    with its_server() as server:
        old.evenhand("run").exits(0)
        assert frozen.items() <= frozen_bytes(old).items()
        for key in ("comparisons", "reviews", "amendments", "manifest"):
            assert old.report[key] == before[key]
        assert old.report["conclusion"].startswith(before["conclusion"])
        assert len(old.report["reviews"]["current"]) == 2
        assert old.report["protocol"]["run_id"] == before["protocol"]["run_id"]
        assert old.report["protocol"]["judge"]["sha256"] == before["protocol"]["judge"]["sha256"]

        old.evenhand("run", *GRADED).exits(0)
        assert old.report["amendments"] == []
        assert old.report["protocol"]["run_id"] == PINNED["graded_run_id"]
        assert server.calls == []


def test_its_own_params_and_lock_serve_plain_dvc(old):
    old.commit()
    with its_server() as server:
        assert "up to date" in old.call("dvc", "repro").exits(0).text
        old.call("dvc", "repro", "-f", "-s", "freeze", "controls", "score", "report").exits(0)
        assert (old.report["level"], server.calls) == ("ok", [])


def test_its_claim_audits_and_runs_again(old):
    old.evenhand("claim", "audit").exits(0)
    with its_server() as server:
        old.evenhand("claim", "rerun", "sums", "--yes").exits(0)
        assert len(new_calls(server)) == 48
    first, second = old.rows("reproductions/sums/history.jsonl")
    assert (second["kind"], second["outcome"], second["change"]) == ("replication", "holds", None)
    assert (second["parameters"], second["inputs"]) == (first["parameters"], first["inputs"])
    old.evenhand("claim", "audit").exits(0)


def journal_keys():
    url = {"base_url": "http://127.0.0.1:1/v1"}
    models = {
        **{name: {"provider": name, **url} for name in ("openai", "anthropic", "gemini", "ollama")},
        "openai_images": {"provider": "openai_images", **url},
        "azure": {"provider": "openai", "dialect": "azure", "api_version": "1", **url},
        **{
            name: {"provider": "openai", "dialect": name, **url}
            for name in ("openrouter", "deepseek", "vllm", "llama.cpp")
        },
        "embedded": {"provider": "embedded", "revision": "r", "quantisation": "F16", "context": 99},
    }
    request = Request("q", (Message("system", "Be brief."), Message("user", "2 + 2?")), 1, 2)
    keys = {}
    for name, model in models.items():
        text = {"temperature": 0, "max_tokens": 8, "seed": 3}
        decoding = {"size": "1024x1024"} if name == "openai_images" else text
        asked = Request("q", request.messages[1:]) if name == "openai_images" else request
        job = Job(arm={"name": "a", "model": {"id": "m", **model}, "decoding": decoding})
        keys[name] = backend_for(job.arm).call(asked).key.hex()
    return keys


def tools_digest():
    arm = {"name": "a", "model": MODEL, "strategy": {"name": "agent"}}
    return sha256_json(load_strategy(Job(arm=arm), None).digests())


def judge_hashes():
    options = {"derived": {"function": "study.tools.count_words"}, "llm": {"model": MODEL}}
    use_code_in(ROOT / "src")
    return {name: builtin(name, **options.get(name, {})).info.sha256 for name in PINNED["judges"]}


def claims_parameters():
    return {
        name: parameters_digest(claim_study(ClaimFolder(ROOT / "reproductions" / name)))
        for name in ("self-critique", "external-checker-helps", "latin-arabic-boundary")
    }


@pytest.mark.parametrize("values", [journal_keys, tools_digest, judge_hashes, claims_parameters])
def test_hashes_that_users_files_hold(values, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    assert values() == PINNED[values.__name__]


@pytest.mark.parametrize("name", PINNED["strategies"])
def test_every_strategy_keeps_its_name(name):
    images = name in ("edit_chain", "resize_only")
    arm = {
        "name": "a",
        "model": {"provider": "openai_images" if images else "openai", "id": "m"},
        "decoding": {"size": "8x8"} if images else {},
        "strategy": {"name": name},
    }
    if name in ("best_of_n", "reask"):
        arm["strategy"]["checker"] = {"name": "regex", "pattern": "a"}
    assert load_strategy(Job(arm=arm), None).config.name == name
