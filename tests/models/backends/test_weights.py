"""Finding, converting and loading weights, on a Llama of a few kilobytes."""

import json

import gguf
import numpy as np
import pytest

from evenhand.config.model import Model
from evenhand.core.errors import InputError, Outage
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.models.backends.weights import gguf_identity, gguf_path, weights_digest
from support.calling import question, real_run
from support.servers import small_gguf

CONFIG = {
    "model_type": "llama",
    "vocab_size": 4,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e4,
}
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    "added_tokens": [],
}
QUERY = "model.layers.0.self_attn.q_proj.weight"


def safetensors(name=QUERY, columns=32, dtype="F32"):
    """One matrix, in which each row holds its own number."""
    data = np.repeat(np.arange(32, dtype="<f4"), columns).tobytes()
    entry = {"dtype": dtype, "shape": [32, columns], "data_offsets": [0, len(data)]}
    head = json.dumps({name: entry}).encode()
    return len(head).to_bytes(8, "little") + head + data


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
    (tmp_path / "tiny").mkdir()

    def converted(changes=(), quantisation=None):
        files = {"config.json": CONFIG, "tokenizer.json": TOKENIZER, "a.safetensors": safetensors()}
        for name, value in (files | dict(changes)).items():
            if value is not None:
                data = value if isinstance(value, bytes) else json.dumps(value).encode()
                (tmp_path / "tiny" / name).write_bytes(data)
        return gguf_path(Model(provider="embedded", id="tiny", quantisation=quantisation), tmp_path)

    return converted


def embedded(path, **keys):
    return {"model": {"provider": "embedded", "id": str(path), "base_url": None, **keys}}


def test_a_head_s_two_halves_are_interleaved_as_llama_cpp_expects(convert):
    [tensor] = gguf.GGUFReader(convert()).tensors
    assert tensor.name == "blk.0.attn_q.weight"
    assert list(tensor.data[:4, 0]) + list(tensor.data[16:18, 0]) == [0, 8, 1, 9, 16, 24]


def test_each_quantisation_and_each_change_of_weights_has_its_own_file(convert, capsys):
    full, small = convert(), convert(quantisation="Q4_0")
    assert [gguf_identity(path).quantisation for path in (full, small)] == ["F16", "Q4_0"]
    assert convert() == full
    assert capsys.readouterr().err.count("Converting") == 2
    changed = convert({"a.safetensors": safetensors()[:-1] + b"\x40"})
    assert weights_digest(changed) != weights_digest(full)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"config.json": CONFIG | {"model_type": "qwen3"}}, "not a plain Llama"),
        ({"config.json": CONFIG | {"rope_scaling": {"factor": 8}}}, "not a plain Llama"),
        ({"config.json": None}, "config.json"),
        ({"config.json": b"{"}, "cannot be converted"),
        ({"config.json": []}, "cannot be converted"),
        ({"config.json": {"model_type": "llama"}}, "max_position_embeddings"),
        ({"tokenizer.json": TOKENIZER | {"pre_tokenizer": None}}, "SmolLM's tokenizer"),
        ({"tokenizer.json": None}, "tokenizer.json"),
        ({"a.safetensors": None}, "no safetensors"),
        ({"a.safetensors": b""}, "cannot be converted"),
        ({"a.safetensors": b"version https://git-lfs"}, "cannot be converted"),
        ({"a.safetensors": safetensors()[:-8]}, "cannot be converted"),
        ({"a.safetensors": safetensors("base.lora_A.weight")}, "lora_A"),
        ({"a.safetensors": safetensors(dtype="I8")}, "I8"),
        ({"a.safetensors": safetensors(columns=30)}, "cannot be converted"),
    ],
)
def test_what_cannot_be_converted_is_named_and_leaves_no_file(convert, tmp_path, changes, said):
    with pytest.raises(InputError, match=said):
        convert(changes, "Q8_0")
    assert not list((tmp_path / "cache/models").iterdir())


@pytest.mark.parametrize("name", ["absent.gguf", "./runs/absent", "smollm2", "a/b/c"])
def test_a_path_that_is_not_there_is_not_taken_for_a_hub_repo(tmp_path, name):
    with pytest.raises(InputError, match=r"model\.id: there is no"):
        gguf_path(Model(provider="embedded", id=name), tmp_path)


def test_a_hub_that_fails_or_lacks_the_file_is_explained(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route\nand a long story")

    model = Model(provider="embedded", id="some/repo", file="a.gguf")
    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(Outage, match="could not be fetched from Hugging Face: no route Check"):
        gguf_path(model, tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: tmp_path)
    with pytest.raises(InputError, match=r"has no a\.gguf"):
        gguf_path(model, tmp_path)


@pytest.mark.parametrize("kept", [0, 3, 200, -100])
def test_a_gguf_file_that_was_cut_short_is_named(convert, tmp_path, kept):
    (cut := tmp_path / "cut.gguf").write_bytes(convert().read_bytes()[:kept])
    with pytest.raises(InputError, match=r"cut\.gguf is no whole GGUF file"):
        real_run(tmp_path, 1, embedded(cut))


def test_the_embedded_engine_checks_a_pinned_digest(convert, tmp_path):
    with pytest.raises(InputError, match=f"serves {weights_digest(convert())}"):
        real_run(tmp_path, 1, embedded(convert(), digest="0123456789ab"))


def test_weights_that_the_engine_cannot_load_are_named(convert, tmp_path):
    with pytest.raises(InputError, match="embedded engine cannot load"):
        real_run(tmp_path, 1, embedded(convert()))


@pytest.mark.model
def test_the_embedded_engine_answers_and_never_cuts_a_long_prompt(tmp_path):
    arm = embedded(small_gguf(), context=256) | {"decoding": {"max_tokens": 2}}
    long = Request("long", (Message("user", "word " * 400),))
    answered, too_long = real_run(tmp_path, [question(0), long], arm)
    assert (answered.status, answered.identity.quantisation) == ("ok", "F16")
    assert too_long.status == "error"
    assert "context window" in too_long.reason
