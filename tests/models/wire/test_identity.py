import pytest

from evenhand.core.hashing import sha256
from evenhand.core.records.calls import Identity
from evenhand.models.wire import provider_for
from support.wire import MODELS, error, reply


def identity(name, pages, otherwise=404):
    model = MODELS[name]
    provider = provider_for(model)
    replies = tuple(
        reply(pages[probe.path]) if probe.path in pages else reply(error(), otherwise)
        for probe in provider.probes(model)
    )
    return provider.identity(model, replies)


def test_ollama_gives_the_digest_of_the_tag_that_was_asked_for():
    tags = [{"name": "m:4b", "digest": "bad"}, {"name": "m:latest", "digest": "abc"}]
    pages = {
        "/api/tags": {"models": tags},
        "/api/version": {"version": "0.24.0"},
        "/api/show": {"template": "T", "details": {"quantization_level": "F16"}},
    }
    assert identity("ollama", pages) == Identity("abc", "F16", "Ollama 0.24.0", sha256(b"T"))


def test_a_model_that_is_not_pulled_stops_with_the_command():
    fault = identity("ollama", {"/api/tags": {"models": []}})
    assert fault.then == "stop"
    assert "`ollama pull m`" in fault.reason


def test_llama_server_gives_its_build_and_template():
    found = identity("llama.cpp", {"/../props": {"build_info": "b1", "chat_template": "T"}})
    assert found == Identity(server="llama.cpp b1", template_sha256=sha256(b"T"))


def test_vllm_gives_its_version_and_stops_on_a_model_that_it_lacks():
    pages = {"/../version": {"version": "0.9"}, "/models": {"data": [{"id": "m"}]}}
    assert identity("vllm", pages) == Identity(server="vLLM 0.9")
    fault = identity("vllm", pages | {"/models": {"data": [{"id": "other"}]}})
    assert fault.then == "stop"
    assert "other" in fault.reason


@pytest.mark.parametrize("name", MODELS)
def test_a_server_that_does_not_say_who_it_is_may_still_be_called(name):
    assert identity(name, {}) == Identity()


@pytest.mark.parametrize("name", ["ollama", "llama.cpp", "vllm"])
def test_a_bad_key_stops_and_a_loading_server_is_asked_again(name):
    assert identity(name, {}, otherwise=401).then == "stop"
    assert identity(name, {}, otherwise=503).then == "retry"
