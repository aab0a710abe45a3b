import copy
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.records.calls import Completion, Identity, Usage
from evenhand.models.wire import provider_for
from evenhand.models.wire.base import Answer, Fault
from support import vendors
from support.wire import MODELS, anthropic, error, gemini, ollama, openai, outcome, parse, reply

THOUGHT = {"type": "thinking", "thinking": "maybe 7"}
IMAGE = {"inlineData": {"mimeType": "image/png", "data": "aGk="}}
CALL = {"id": "c1", "function": {"name": "add", "arguments": '{"a": 1}'}}
USE = {"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 1}}
FULL = {
    "openai": openai(reasoning="maybe 7", tool_calls=[CALL])
    | {
        "model": "served",
        "usage": {
            "prompt_tokens": 6,
            "completion_tokens": 5,
            "completion_tokens_details": {"reasoning_tokens": 3},
        },
    },
    "ollama": ollama(thinking="maybe 7", tool_calls=[CALL])
    | {"model": "served", "prompt_eval_count": 6, "eval_count": 5},
    "anthropic": anthropic("tool_use", THOUGHT, {"type": "text", "text": "9"}, USE)
    | {
        "model": "served",
        "usage": {
            "input_tokens": 1,
            "cache_creation_input_tokens": 2,
            "cache_read_input_tokens": 3,
            "output_tokens": 5,
            "output_tokens_details": {"thinking_tokens": 3},
        },
    },
    "gemini": gemini(
        "STOP",
        {"text": "maybe 7", "thought": True},
        {"text": "9"},
        {"functionCall": {"name": "add", "args": {"a": 1}}},
        IMAGE,
    )
    | {
        "modelVersion": "served",
        "usageMetadata": {
            "promptTokenCount": 6,
            "candidatesTokenCount": 2,
            "thoughtsTokenCount": 3,
        },
    },
}


@pytest.mark.parametrize("name", FULL)
def test_every_format_gives_the_same_completion(name):
    done = parse(name, FULL[name]).completion
    assert (done.status, done.output, done.thinking) == ("ok", "9", "maybe 7")
    assert [(call.name, call.arguments) for call in done.tool_calls] == [("add", {"a": 1})]
    assert done.served_model == "served"
    assert msgspec.structs.astuple(done.usage)[:3] == (6, 5, None if name == "ollama" else 3)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("deepseek", openai(reasoning_content="maybe 7")),
        ("vllm", openai(reasoning="maybe 7", reasoning_content="maybe 7")),
        ("openrouter", openai(reasoning_details=[{"text": "maybe 7"}])),
        ("generic", openai(content="<think>maybe 7</think>9")),
        ("generic", openai(content="\n<think>\nmaybe 7\n</think>\n\n9")),
        ("generic", openai(content="maybe 7\n</think>\n\n9")),
        ("generic", openai(content=[{"type": "text", "text": "<think>maybe 7</think>9"}])),
        ("ollama", ollama(content="<think>maybe 7</think>9")),
        ("anthropic", anthropic("end_turn", {"type": "text", "text": "<think>maybe 7</think>9"})),
        ("gemini", gemini("STOP", {"text": "<think>maybe 7</think>9"})),
    ],
)
def test_thinking_is_kept_apart_from_the_answer(name, body):
    done = parse(name, body).completion
    assert (done.output, done.thinking, done.native) == ("9", "maybe 7", None)


@pytest.mark.parametrize("text", ["Use <think>a</think>.", "End it with `</think>`.", " 9\n"])
def test_an_answer_with_no_thinking_is_untouched(text):
    assert parse("generic", openai(content=text)).completion.output == text


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("vllm", openai("length", None, reasoning="maybe 7")),
        ("generic", openai("length", "<think>maybe 7")),
        ("ollama", ollama("length", "", thinking="maybe 7")),
        ("anthropic", anthropic("max_tokens", THOUGHT)),
        ("gemini", gemini("MAX_TOKENS", {"text": "maybe 7", "thought": True})),
    ],
)
def test_thinking_that_uses_up_the_limit_is_invalid_and_kept(name, body):
    done = parse(name, body).completion
    assert (done.status, done.truncated, done.thinking) == ("invalid_output", True, "maybe 7")
    assert done.reason.startswith("thinking_only")
    assert "thinking off" in done.reason
    assert "decoding.max_tokens" in done.reason


def test_hidden_thinking_that_uses_up_the_limit_is_named():
    body = openai("length", "") | {"usage": FULL["openai"]["usage"]}
    assert parse("openai", body).completion.reason.startswith("thinking_only")


def test_a_normal_finish_with_only_thinking_is_invalid_but_not_truncated():
    done = parse("ollama", ollama(content="", thinking="9")).completion
    assert (done.status, done.truncated) == ("invalid_output", False)
    assert done.reason.startswith("thinking_only")


def test_text_at_the_limit_is_ok_and_marked():
    done = parse("openai", openai("length")).completion
    assert (done.status, done.truncated, done.output) == ("ok", True, "9")


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("openai", openai(tool_calls=[{"function": {"arguments": "{}"}}])),
        ("anthropic", anthropic("schema_enforcement_failed", USE)),
        ("anthropic", anthropic("max_tokens", USE)),
    ],
)
def test_a_broken_tool_call_is_invalid_and_is_not_offered_to_run(name, body):
    done = parse(name, body).completion
    assert (done.status, done.tool_calls) == ("invalid_output", ())


@pytest.mark.parametrize("arguments", ['{"a":', "[]"])
def test_arguments_that_are_no_json_object_are_kept_as_they_were_written(arguments):
    body = openai(content=None, tool_calls=[{"function": {"name": "add", "arguments": arguments}}])
    done = parse("openai", body).completion
    assert (done.status, done.tool_calls[0].arguments) == ("ok", {})
    assert done.tool_calls[0].malformed == arguments


def test_a_filter_keeps_its_category_and_a_refusal_its_text():
    body = anthropic("refusal") | {"stop_details": {"category": "cyber"}}
    assert "cyber" in parse("anthropic", body).completion.reason
    assert parse("openai", openai(content=None, refusal="No.")).completion.output == "No."


def test_an_image_comes_back_as_its_bytes_with_the_rewritten_prompt():
    answer = parse("images", {"data": [{"b64_json": "aGk=", "revised_prompt": "a red cat"}]})
    assert (answer.images, answer.completion.revised_prompt) == ((b"hi",), "a red cat")


def test_gemini_owes_an_image_once_a_size_is_set_and_a_draft_is_none():
    draft = IMAGE | {"thought": True}
    assert parse("gemini", gemini("STOP", draft, IMAGE), size="1024x1024").images == (b"hi",)
    assert outcome(parse("gemini", gemini("STOP", draft), size="1024x1024")) == "invalid_output"
    declines = gemini("STOP", {"text": "抱歉，我无法生成这张图片。"})
    assert outcome(parse("gemini", declines, size="1024x1024")) == "refused"


def test_half_a_character_or_nan_does_not_lose_the_answer():
    body = openai(content="9 \ud83d") | {"usage": {"prompt_tokens": float("nan")}}
    done = parse("openai", body).completion
    assert (done.status, done.output, done.usage) == ("ok", "9 \ufffd", Usage())
    cut = json.dumps(openai(content="9 ?")).encode().replace(b"?", b"\xe4\xbd")
    assert parse("openai", cut).completion.output == "9 \ufffd"


ODD = [None, True, -1, 10**30, 1e300, float("nan"), "", "\ud800", [], [None], [[]], {}, {"a": 1}]
SHAPES = [
    *FULL.items(),
    ("responses", vendors.response("9", [("c1", "add", {})])),
    ("openai", openai(tool_calls=[CALL | {"extra_content": {"google": {}}}])),
    ("gemini", vendors.gemini(finishReason="CONTINUATION", continuationToken="YQ==")),
    ("images", {"data": [{"b64_json": "aGk=", "revised_prompt": "a"}], "usage": {}}),
    ("gemini", error(code=429, details=[{"retryDelay": "1s"}], metadata={"reasons": []})),
]


def damaged(value):
    """Each copy of a JSON value in which one part is replaced by something odd."""
    yield from ODD
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in damaged(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


def assert_can_be_kept(parsed):
    if isinstance(parsed, Answer):
        line = msgspec.json.encode(parsed.completion)
        assert msgspec.json.decode(line, type=Completion) == parsed.completion
        assert parsed.completion.status not in ("error", "timeout")
    else:
        assert parsed.reason.encode()


@pytest.mark.parametrize(("name", "body"), SHAPES)
def test_no_field_of_the_wrong_type_raises(name, body):
    for each in damaged(body):
        assert_can_be_kept(parse(name, each))


@pytest.mark.parametrize("depth", [150, 900, 100_000])
def test_deep_nesting_does_not_raise(depth):
    nest = '{"a":' * depth + "1" + "}" * depth
    call = {"function": {"name": "add", "arguments": nest}}
    for body in (nest.encode(), f'{{"error": {nest}}}'.encode(), openai(tool_calls=[call])):
        assert_can_be_kept(parse("openai", body))


JSON = st.recursive(
    st.sampled_from(ODD) | st.text(max_size=8) | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["error", "choices", "message", "models", "data"]), inner)
    ),
    max_leaves=8,
)
HEADERS = st.dictionaries(st.sampled_from(["retry-after", "retry-after-ms", "date"]), st.text())


@given(st.binary() | JSON, st.just(200) | st.integers(100, 599), HEADERS)
def test_nothing_that_a_server_writes_raises(body, status, headers):
    for name, model in MODELS.items():
        assert_can_be_kept(parse(name, body, status, headers))
        provider = provider_for(model)
        replies = tuple(reply(body, status, headers) for _ in provider.probes(model))
        assert isinstance(provider.identity(model, replies), Identity | Fault)
        assert isinstance(provider.honoured(replies), dict)
