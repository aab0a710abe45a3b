import copy

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.model import Decoding
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message, Tool, ToolCall
from evenhand.core.store import File
from evenhand.models.wire import provider_for
from support.wire import (
    CHAT,
    HELLO,
    MODELS,
    anthropic,
    build,
    gemini,
    model_of,
    ollama,
    openai,
    parse,
)

SCHEMA = {"type": "object", "properties": {}}
ADD = Tool("add", "Adds.", SCHEMA)
VALUES = {
    "temperature": [0, 0.7],
    "top_p": [0.1],
    "top_k": [40],
    "min_p": [0.05],
    "presence_penalty": [0.5],
    "frequency_penalty": [0],
    "repeat_penalty": [1.1],
    "seed": [0, 3],
    "stop": [["\n", "END"]],
    "think": [False, True, "minimal", "low", "medium", "high", "xhigh", "max"],
    "json_schema": [SCHEMA, {}],
    "size": ["1024x1024", "2752x1536", "64x64"],
    "quality": ["low"],
    "format": ["png"],
}
DECODINGS = st.fixed_dictionaries(
    {"max_tokens": st.just(9)}, optional={key: st.sampled_from(v) for key, v in VALUES.items()}
)


def image(name):
    return File(name, sha256(name.encode()), "image/png", len(name))


def sent(model, request=HELLO, **decoding):
    body = msgspec.json.encode(build(model, request, **decoding).body)
    return provider_for(model).sent(model, msgspec.json.decode(body))


def unsupported(model, **decoding):
    return provider_for(model).unsupported(model, Decoding(**decoding))


@given(DECODINGS)
def test_each_key_is_read_back_as_given_or_is_named_as_unsupported(decoding):
    for model in MODELS.values():
        lacking = unsupported(model, **decoding, repeats=3)
        assert lacking.keys() <= decoding.keys()
        expected = {key: value for key, value in decoding.items() if key not in lacking}
        assert sent(model, **decoding, repeats=3).params == expected


@pytest.mark.parametrize(
    ("model", "think", "lacking"),
    [
        (MODELS["ollama"], None, ""),
        (MODELS["embedded"], True, ""),
        (MODELS["vllm"], False, ""),
        (MODELS["openai"], False, "top_k"),
        (MODELS["generic"], True, "top_k think"),
        (MODELS["deepseek"], None, "temperature top_k seed"),
        (MODELS["deepseek"], False, "top_k seed"),
        (MODELS["anthropic"], "high", "seed"),
        (model_of("anthropic", api_version=None), None, "temperature top_k seed"),
        (model_of("anthropic", id="claude-opus-4-7"), None, "temperature top_k seed"),
        (model_of("anthropic", id="claude-sonnet-4-20250514"), None, "seed"),
        (model_of("anthropic", id="claude-3-5-haiku-20241022"), None, "seed"),
        (model_of("openrouter", id="anthropic/claude-opus-4.7"), None, "temperature top_k"),
        (model_of("gemini", id="gemini-3.5-flash"), "low", ""),
        (model_of("gemini", id="gemini-3.6-flash"), "max", "temperature top_k think"),
        (model_of("ollama", ignores=("seed",)), None, "seed"),
        (model_of("ollama", extra_body={"options": {"seed": 5}}), None, "seed"),
        (MODELS["images"], None, "temperature top_k seed"),
    ],
)
def test_what_a_model_lacks_or_ignores_is_named(model, think, lacking):
    found = unsupported(model, temperature=0, top_k=1, seed=0, think=think)
    assert set(found) == set(lacking.split())
    assert all(key in why for key, why in found.items())


def test_ollama_is_never_allowed_to_cut_a_prompt():
    assert build(MODELS["ollama"], temperature=0, stop=["x"], think=False).body == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hello"}],
        "stream": False,
        "truncate": False,
        "shift": False,
        "think": False,
        "options": {"num_ctx": 4096, "temperature": 0, "num_predict": 9, "stop": ["x"]},
    }
    assert build(model_of("ollama", context=256)).body["options"]["num_ctx"] == 256


@pytest.mark.parametrize(
    ("model", "decoding", "fields"),
    [
        (MODELS["openai"], {}, {"max_completion_tokens": 9}),
        (MODELS["openai"], {"think": False}, {"reasoning_effort": "none"}),
        (model_of("generic", max_tokens_field="max_new_tokens"), {}, {"max_new_tokens": 9}),
        (MODELS["vllm"], {"repeat_penalty": 2}, {"repetition_penalty": 2, "max_tokens": 9}),
        (MODELS["embedded"], {"repeat_penalty": 2}, {"repeat_penalty": 2}),
        (
            MODELS["embedded"],
            {"think": False},
            {"chat_template_kwargs": {"enable_thinking": False}},
        ),
        (MODELS["deepseek"], {"think": False}, {"thinking": {"type": "disabled"}}),
        (MODELS["openrouter"], {}, {"provider": {"require_parameters": True}}),
        (MODELS["anthropic"], {"stop": ["x"]}, {"stop_sequences": ["x"], "max_tokens": 9}),
        (MODELS["anthropic"], {"think": "low"}, {"output_config": {"effort": "low"}}),
        (MODELS["images"], {"format": "png"}, {"output_format": "png", "prompt": "Hello"}),
        (
            MODELS["gemini"],
            {"size": "2752x1536"},
            {
                "generationConfig": {
                    "maxOutputTokens": 9,
                    "responseModalities": ["TEXT", "IMAGE"],
                    "imageConfig": {"aspectRatio": "16:9", "imageSize": "2K"},
                }
            },
        ),
    ],
)
def test_each_api_gets_its_own_spelling(model, decoding, fields):
    body = build(model, **decoding).body
    assert {key: body[key] for key in fields} == fields


@pytest.mark.parametrize(
    ("name", "path", "header"),
    [
        ("openai", "/chat/completions", "Authorization"),
        ("azure", "/openai/deployments/a%2Fb%3F/chat/completions?api-version=1", "api-key"),
        ("ollama", "/api/chat", "Authorization"),
        ("anthropic", "/messages", "x-api-key"),
        ("gemini", "/models/a%2Fb%3F:generateContent", "x-goog-api-key"),
        ("images", "/images/generations", "Authorization"),
    ],
)
def test_each_api_has_its_path_and_key_header(name, path, header):
    model = model_of(name, id="a/b?")
    assert build(model).path == path
    assert provider_for(model).auth(model, "KEY")[header].endswith("KEY")


def test_anthropic_is_told_the_version():
    assert build(MODELS["anthropic"]).headers == {"anthropic-version": "2023-06-01"}


def test_extra_body_is_merged_and_read_back_under_its_own_names():
    extra = {"provider": {"order": ["a"]}, "typical_p": 0.5}
    model = model_of("openrouter", extra_body=copy.deepcopy(extra))
    assert build(model).body["provider"] == {"require_parameters": True, "order": ["a"]}
    assert sent(model).params == {"max_tokens": 9, **extra}
    assert model.extra_body == extra


def test_a_parameter_in_the_wrong_place_does_not_pass_for_the_real_one():
    params = sent(model_of("ollama", extra_body={"temperature": 1}), temperature=0).params
    assert params == {"max_tokens": 9, "temperature": 0, "extra_body.temperature": 1}


def test_a_requests_schema_replaces_the_decodings_and_is_never_dropped():
    request = msgspec.structs.replace(HELLO, json_schema=SCHEMA)
    assert sent(MODELS["ollama"], request, json_schema={}).params["json_schema"] == SCHEMA
    with pytest.raises(InputError, match="DeepSeek has no json_schema"):
        build(MODELS["deepseek"], request)


@pytest.mark.parametrize("name", CHAT)
@given(texts=st.lists(st.text(max_size=5), min_size=8, max_size=8))
def test_texts_and_images_are_read_back_in_order(name, texts):
    first, second = ToolCall("c1", "add", {"a": 1}), ToolCall("c2", "add", {})
    messages = (
        Message("system", texts[0]),
        Message("system", texts[1]),
        Message("user", texts[2], (image("a"), image("b"))),
        Message("assistant", texts[3], tool_calls=(first, second)),
        Message("tool", texts[4], answers=first),
        Message("tool", texts[5], answers=second, is_error=True),
        Message("user", texts[6], (image("c"),)),
        Message("user", texts[7]),
    )
    found = sent(MODELS[name], Request("s1", messages, tools=(ADD,)))
    assert found.texts == tuple(filter(None, texts))
    assert found.images == tuple(image(each).sha256 for each in "abc")
    assert found.params == {"max_tokens": 9}


def next_step(name, body):
    """The body that follows a reply with tool calls, each of which gave 3."""
    done = parse(name, body).completion
    turn = Message("assistant", done.output, tool_calls=done.tool_calls, native=done.native)
    results = (Message("tool", "3", answers=call) for call in done.tool_calls)
    request = Request("s1", (*HELLO.messages, turn, *results), tools=(ADD,))
    assert sent(MODELS[name], request).texts == tuple(
        m.content for m in request.messages if m.content
    )
    return build(MODELS[name], request).body


def test_deepseek_gets_its_thinking_back_in_a_tool_loop():
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a":1}'}}
    body = next_step(
        "deepseek", openai("tool_calls", None, reasoning_content="hm", tool_calls=[call])
    )
    assert body["messages"][1:] == [
        {"role": "assistant", "content": "", "tool_calls": [call], "reasoning_content": "hm"},
        {"role": "tool", "content": "3", "tool_call_id": "c1"},
    ]
    assert body["tools"][0]["function"]["parameters"] == SCHEMA


def test_ollama_gets_arguments_as_an_object_and_results_by_name():
    function = {"name": "add", "arguments": {"a": 1}}
    _, turn, result = next_step("ollama", ollama(tool_calls=[{"function": function}]))["messages"]
    assert (turn["tool_calls"][0]["function"], result["tool_name"]) == (function, "add")


def test_anthropic_gets_its_turn_back_untouched_and_all_results_in_one():
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": "s"},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "text", "text": "<think>a</think>"},
        {"type": "tool_use", "id": "c1", "name": "add", "input": {}},
        {"type": "text", "text": "b"},
        {"type": "tool_use", "id": "c2", "name": "add", "input": {}},
    ]
    _, turn, results = next_step("anthropic", anthropic("tool_use", *blocks))["messages"]
    assert turn == {"role": "assistant", "content": blocks}
    assert [block["tool_use_id"] for block in results["content"]] == ["c1", "c2"]


def test_gemini_gets_its_signature_back_and_no_id_that_it_did_not_give():
    parts = [
        {"text": "hm", "thought": True},
        {"functionCall": {"name": "add"}, "thoughtSignature": "s"},
    ]
    _, turn, result = next_step("gemini", gemini("STOP", *parts))["contents"]
    assert turn == {"role": "model", "parts": parts}
    assert result["parts"] == [{"functionResponse": {"name": "add", "response": {"output": "3"}}}]


def test_an_image_in_the_request_makes_it_an_edit():
    request = Request("s1", (Message("user", "Redder", (image("a"),)),))
    assert build(MODELS["images"], request).path == "/images/edits"
    found = sent(MODELS["images"], request)
    assert (found.texts, found.images) == (("Redder",), (image("a").sha256,))


@pytest.mark.parametrize("name", ["anthropic", "gemini", "images"])
def test_a_message_that_an_api_has_no_place_for_is_refused(name):
    with pytest.raises(InputError, match=r'Sample "s1".*system'):
        build(MODELS[name], Request("s1", (*HELLO.messages, Message("system", "Be brief."))))


def test_anthropic_needs_a_token_limit():
    with pytest.raises(InputError, match=r"decoding\.max_tokens"):
        build(MODELS["anthropic"], max_tokens=None)
