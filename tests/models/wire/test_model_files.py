import re

import pytest
from omegaconf import OmegaConf
from pydantic import ValidationError

from evenhand.config.model import Model
from evenhand.models.backends import backend_for
from evenhand.models.wire import FORMATS, provider_for
from support import vendors
from support.calling import question, real_run, study_of
from support.data import ROOT
from support.scripted import Scripted
from support.wire import ollama

CONF = ROOT / "conf"
HOSTED = ("openai", "azure")


def loaded(path):
    return OmegaConf.to_container(OmegaConf.load(path))


def text_of(name):
    return (CONF / f"model/{name}.yaml").read_text(encoding="utf-8")


SERVED = [
    path.stem
    for path in sorted(CONF.glob("model/*.yaml"))
    if loaded(path).get("provider") in FORMATS.keys() - {"embedded"}
]


def reply_of(model):
    if model.sizes:
        return vendors.gemini_image() if model.provider == "gemini" else vendors.gpt_image()
    return {**vendors.TEXT, "ollama": ollama}[model.provider]()


@pytest.mark.parametrize("name", SERVED)
def test_each_model_file_works_with_the_decoding_that_it_names(name, tmp_path, monkeypatch):
    keys, comments = loaded(CONF / f"model/{name}.yaml"), text_of(name)
    if suggested := re.search(r"# (price: \{[^}]*\d\})", comments):
        keys |= OmegaConf.to_container(OmegaConf.create(suggested[1]))
    model = Model(**keys)
    assert model.base_url or provider_for(model).base_url(model)
    monkeypatch.setenv(model.api_key_env or "UNUSED", "a-key-for-the-test")
    decodings = re.findall(r"with decoding=([\w-]+)", comments)
    assert decodings
    tags = {"/api/tags": {"models": [{"name": model.id, "digest": model.digest}]}}
    with Scripted(lambda call: reply_of(model), tags | {"/api/show": {}}) as server:
        for decoding in decodings:
            arm = {
                "model": keys | {"base_url": server.url},
                "decoding": loaded(CONF / f"decoding/{decoding}.yaml"),
            }
            assert backend_for(study_of(arm).arms[0]).unsupported() == {}
            calls = {"budget_usd": 5} if model.price else {}
            [done] = real_run(tmp_path, [question(0)], arm, calls=calls)
            assert (done.status, bool(done.files)) == ("ok", bool(model.sizes))
            assert bool(done.cost_usd) == bool(model.price)
    if model.dialect in HOSTED or model.provider in ("anthropic", "gemini"):
        for call in server.calls:
            assert vendors.request_faults(model.provider, call.body) == []


def test_the_embedded_model_takes_the_decoding_that_it_names():
    [decoding] = re.findall(r"with decoding=(\w+)", text_of("smollm2"))
    model = loaded(CONF / "model/smollm2.yaml") | {"base_url": None}
    arm = {"model": model, "decoding": loaded(CONF / f"decoding/{decoding}.yaml")}
    assert backend_for(study_of(arm).arms[0]).unsupported() == {}


def test_the_files_follow_their_vendors_pages():
    router = loaded(CONF / "model/openrouter.yaml")
    assert re.search(r"-\d{8}$", router["id"])
    assert router["ignores"] == ["temperature", "top_p"]
    assert "full slug" in text_of("openrouter")
    assert loaded(CONF / "model/deepseek.yaml")["id"] == "deepseek-flash"
    assert loaded(CONF / "model/azure.yaml")["api_version"] is None
    assert "--reasoning-parser qwen3" in text_of("vllm")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ignores": ["temprature"]}, 'Did you mean "temperature"'),
        ({"extra_body": {"stream": True}}, "evenhand decides stream"),
    ],
)
def test_a_model_file_that_would_mislead_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Model(provider="openai", id="m", **keys)
