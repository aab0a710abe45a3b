"""What each vendor's docs say that its models refuse, ignore or need."""

import asyncio
import json
from typing import Literal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from evenhand.config.model import Decoding, Model
from evenhand.core.errors import InputError, Outage
from evenhand.core.records.calls import Request, Usage
from evenhand.core.records.messages import Message
from evenhand.core.store import File
from evenhand.models.backends.routes import url_of
from evenhand.models.backends.transport import Transport
from evenhand.models.wire import provider_for
from evenhand.models.wire.status import is_empty
from support import vendors
from support.agents import Agents, copier, results_in
from support.calling import Pretend, http, pretend_run, real_run
from support.scripted import Scripted
from support.wire import MODELS, build, error, model_of, ollama, openai, outcome, parse


def lacking(model, **decoding):
    """The keys that are named as unsupported, which are then not sent."""
    keys = provider_for(model).unsupported(model, Decoding(**{"max_tokens": 9, **decoding}))
    assert not keys.keys() & provider_for(model).sent(model, build(model, **decoding).body).params
    return " ".join(sorted(keys))


@pytest.mark.parametrize("name", ["openai", "azure", "responses"])
@pytest.mark.parametrize(
    ("id", "think", "expected"),
    [
        ("gpt-5.4-mini-2026-03-17", None, ""),
        ("gpt-5.4", False, ""),
        ("gpt-5.4", "low", "temperature top_p"),
        ("gpt-5.5", None, "temperature top_p"),
        ("gpt-5.6-luna", False, ""),
        ("gpt-6-sol", False, ""),
        ("gpt-6.1-sol", False, "temperature think top_p"),
        ("gpt-6-astra", False, "temperature think top_p"),
        ("gpt-5-mini", None, "temperature top_p"),
        ("o4-mini", None, "temperature top_p"),
        ("gpt-5-chat-latest", None, ""),
        ("gpt-4o", None, ""),
        ("gpt-35-turbo", None, ""),
        ("gpt-oss-120b", "low", ""),
    ],
)
def test_a_gpt_that_reasons_takes_no_sampling(name, id, think, expected):
    assert lacking(model_of(name, id=id), temperature=0, top_p=0.9, think=think) == expected


def test_sampling_that_openai_lets_through_is_still_sent():
    assert lacking(model_of("openai", id="gpt-5.5"), temperature=1) == ""
    assert lacking(model_of("openai", id="gpt-6-sol"), temperature=1) == "temperature"
    off = {"reasoning_effort": "none"}
    assert lacking(model_of("openai", id="gpt-5.5", extra_body=off), temperature=0) == ""
    assert lacking(model_of("azure", id="ours"), temperature=0, think="low") == ""
    assert lacking(model_of("azure", family="gpt"), temperature=0, think="low") == "temperature"


@pytest.mark.parametrize(
    ("id", "think", "thinking"),
    [
        ("claude-opus-5-5", False, None),
        ("claude-sonnet-5-6", False, None),
        ("claude-fable-5-1", False, None),
        ("claude-sonnet-5-5", False, {"type": "between_tools"}),
        ("claude-haiku-5-5", False, {"type": "disabled"}),
        ("claude-opus-5", False, {"type": "disabled"}),
        ("claude-opus-5-5", "low", {"type": "adaptive"}),
        ("claude-opus-4-6", True, {"type": "adaptive"}),
        ("claude-haiku-4-5-20251001", True, {"type": "enabled", "budget_tokens": 2000}),
        ("claude-3-7-sonnet-20250219", True, {"type": "enabled", "budget_tokens": 2000}),
        ("claude-haiku-4-5", "low", None),
    ],
)
def test_each_claude_gets_the_kind_of_thinking_that_it_has(id, think, thinking):
    model = model_of("anthropic", id=id)
    body = build(model, think=think, max_tokens=4000).body
    assert body.get("thinking") == thinking
    assert lacking(model, think=think, max_tokens=4000) == ("" if thinking else "think")
    assert provider_for(model).sent(model, body).params.get("think") == (thinking and think)


def test_an_older_claude_needs_room_to_think_and_then_takes_no_sampling():
    model = model_of("anthropic", id="claude-opus-4-5")
    assert lacking(model, think=True, max_tokens=1024) == "think"
    assert lacking(model, think=True, max_tokens=1025, temperature=0, top_p=0.95) == "temperature"


def test_the_advice_on_thinking_suits_a_model_that_always_thinks():
    done = parse("openai", openai("length", None, reasoning="Hm.")).completion
    assert "low for a model that always thinks" in done.reason


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("deepseek-flash", "frequency_penalty presence_penalty top_p"),
        ("deepseek-v4-pro", "frequency_penalty presence_penalty"),
    ],
)
def test_deepseek_ignores_some_settings_even_without_thinking(id, expected):
    settings = dict.fromkeys(("temperature", "top_p", "presence_penalty", "frequency_penalty"), 0.5)
    assert lacking(model_of("deepseek", id=id), think=False, **settings) == expected


@pytest.mark.parametrize(
    ("id", "think", "keys"),
    [
        ("ibm-granite/granite-3.2-8b-instruct", True, "enable_thinking thinking"),
        ("deepseek-ai/DeepSeek-V3.1", True, "enable_thinking thinking"),
        ("deepseek-ai/DeepSeek-V3.1", False, "enable_thinking"),
        ("Hcompany/Holo2-8B", False, "enable_thinking thinking"),
        ("Qwen/Qwen3.5-4B", True, "enable_thinking"),
    ],
)
def test_vllm_gets_the_switch_that_the_models_template_reads(id, think, keys):
    body = build(model := model_of("vllm", id=id), think=think).body
    assert body["chat_template_kwargs"] == dict.fromkeys(keys.split(), think)
    assert provider_for(model).sent(model, body).params == {"max_tokens": 9, "think": think}


def ask_ollama(root, values, think):
    pages = {"/api/show": {"thinking": {"values": values}}}
    with Scripted(lambda call: ollama(), pages) as server:
        model = {"provider": "ollama", "base_url": server.url}
        try:
            return real_run(root, 1, {"model": model, "decoding": {"think": think}})[0].status
        except Outage as stop:
            assert server.calls == []
            return str(stop)


def test_a_think_that_ollama_would_replace_stops_before_any_call(tmp_path):
    levels, switch = ["low", "medium", "high"], [True, False]
    assert "think=max. Set decoding.think to one of: low," in ask_ollama(tmp_path, levels, "max")
    assert "ignore think=false" in ask_ollama(tmp_path, levels, False)
    assert "ignore think=low" in ask_ollama(tmp_path, switch, "low")
    assert "ignore think=true" in ask_ollama(tmp_path, [False], True)
    for values, think in ((levels, "low"), (levels, True), (switch, False), (None, "max")):
        assert ask_ollama(tmp_path, values, think) == "ok"


@pytest.mark.parametrize(
    ("provider", "base", "version", "path"),
    [
        ("openai", "", None, "/openai/v1/chat/completions"),
        ("openai", "/openai/v1/", None, "/openai/v1/chat/completions"),
        ("openai_responses", "/openai", None, "/openai/v1/responses"),
        ("openai_responses", "", "2025-04", "/openai/responses?api-version=2025-04"),
        ("openai_images", "", "preview", "/openai/v1/images/generations?api-version=preview"),
    ],
)
def test_azure_is_called_at_v1_unless_a_date_is_given(provider, base, version, path):
    url = f"http://127.0.0.1:1{base}"
    model = Model(provider=provider, id="m", dialect="azure", base_url=url, api_version=version)
    assert url_of(url, build(model).path) == f"http://127.0.0.1:1{path}"


def test_azure_gets_an_edit_as_a_form():
    request = Request("s1", (Message("user", "Röter", (File("pixels", "", "image/png", 6),)),))
    wire = build(model_of("images", dialect="azure"), request, size="8x8")

    async def echo(http):
        form = dict(await http.post())
        image = form.pop("image")
        with image.file as file:
            return web.json_response(form | {image.content_type: file.read().decode()})

    async def exchange():
        app = web.Application()
        app.router.add_post("/openai/v1/images/edits", echo)
        async with TestServer(app, host="127.0.0.1") as server:
            transport = Transport(str(server.make_url("")), None, {})
            reply = await transport.exchange(wire, b"{}", 5)
            await transport.close()
        return json.loads(reply.body)

    sent = {"model": "m", "prompt": "Röter", "size": "8x8", "image/png": "pixels"}
    assert asyncio.run(exchange()) == sent
    assert build(MODELS["images"], request).form is None


def continued(root, script, max_tokens=None):
    with Scripted(script) as server:
        model = {"provider": "gemini", "base_url": server.url}
        [done] = real_run(root, 1, {"model": model, "decoding": {"max_tokens": max_tokens}})
    return done, [call.body for call in server.calls]


def part(text, token="bW9yZQ=="):
    return vendors.gemini(text, finishReason="CONTINUATION", continuationToken=token)


def test_geminis_reply_in_parts_is_fetched_whole(tmp_path):
    parts = {None: part("It ", "YQ=="), "YQ==": part("is ", "Yg=="), "Yg==": vendors.gemini("9")}
    done, bodies = continued(tmp_path, lambda call: parts[call.body.get("continuationToken")])
    assert (done.status, done.output, done.truncated) == ("ok", "It is 9", False)
    assert done.usage == Usage(3000, 150, 90, cached_tokens=1800)
    assert bodies[2] == bodies[0] | {"continuationToken": "Yg=="}
    assert vendors.reply_faults("gemini", parts[None]) == []


@pytest.mark.parametrize(("max_tokens", "requests"), [(100, 2), (None, 32)])
def test_a_reply_that_goes_on_and_on_ends_at_our_limit(tmp_path, max_tokens, requests):
    done, bodies = continued(tmp_path, lambda call: part("a"), max_tokens)
    assert (done.output, done.truncated, len(bodies)) == ("a" * requests, True, requests)


def test_geminis_signature_goes_back_on_its_openai_route(tmp_path):
    signature = {"google": {"thought_signature": "signed"}}

    def script(call):
        if results_in(call.body):
            return "Done."
        reply = vendors.chat("", [("c0", "list_files", {}), ("c1", "list_files", {})])
        reply["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signature
        return reply

    with Scripted(script) as server:
        Agents(tmp_path, server.url).results()
    first, second = server.calls[-1].body["messages"][1]["tool_calls"]
    assert (first["id"], first["extra_content"]) == ("c0", signature)
    assert second.keys() == {"id", "type", "function"}


def search(word: str, order: Literal["new", "old"] = "new", most: int | None = 5) -> str:
    """Finds a word."""
    return f"{word} {order} {most}"


def tally(counts: dict[str, int]) -> str:
    """Adds up."""
    return str(sum(counts.values()))


def json_agent(root, url, tool, **model):
    from_here = {"tools": ["read_file", "write_file", f"{__name__}.{tool}"]}
    return Agents(root, url, model={"tool_format": "json", **model}, strategy=from_here)


def assert_is_strict(schema):
    assert "type" in schema or "anyOf" in schema
    if schema.get("type") == "object":
        assert schema["required"] == list(schema["properties"])
        assert schema["additionalProperties"] is False
    for inner in (*schema.get("anyOf", ()), *schema.get("properties", {}).values()):
        assert_is_strict(inner)


def test_an_agents_schema_is_one_that_openai_takes(tmp_path):
    actions = [
        {"tool": "read_file", "arguments": {"path": "note.txt", "start": None}},
        {"tool": "search", "arguments": {"word": "a", "order": None, "most": None}},
        {"answer": "Done."},
    ]

    def script(call):
        return json.dumps({"action": actions[len(results_in(call.body, "json"))]})

    with Scripted(script) as server:
        [result] = json_agent(tmp_path, server.url, "search", dialect="openai").results()
    assert [step.output for step in result.steps if step.kind == "tool"] == ["Lima", "a new None"]
    assert result.output == "Done."
    schema = server.calls[0].body["response_format"]["json_schema"]["schema"]
    assert schema["type"] == "object"
    assert_is_strict(schema)
    # Beside an arm on another server, this spelling is no difference in settings.
    assert result.params["json_schema"].keys() == {"anyOf"}


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"images", "deepseek"}))
def test_only_openais_own_servers_get_that_form(name):
    request = Request("s1", (Message("user", "Hi"),), json_schema={"anyOf": [{"type": "null"}]})
    is_nested = '"action"' in json.dumps(build(MODELS[name], request).body)
    assert is_nested == (name in ("openai", "azure", "responses"))


def test_a_tool_that_openais_schemas_cannot_hold_is_refused(tmp_path):
    with Scripted(copier) as server, pytest.raises(InputError, match="tool_format=native"):
        json_agent(tmp_path, server.url, "tally", dialect="openai").results()


@pytest.mark.parametrize(
    "message",
    [
        "error parsing tool call: raw='insufficient_quota', err=invalid character",
        "XML syntax error on line 3: unexpected EOF",
        "failed to parse JSON: unexpected end of JSON input",
        "Failed to parse input at pos 12: <tool_call>",
        "The model produced output that does not match the expected peg-native format",
    ],
)
def test_a_tool_call_that_a_local_server_cannot_read_is_the_models_failure(tmp_path, message):
    server = Pretend(lambda call: http(500, message))
    for _ in range(2):
        assert {done.status for done in pretend_run(tmp_path, server, 12)} == {"invalid_output"}
    assert len(server.calls) == 12
    assert outcome(parse("ollama", {"error": message}, 500)) == "invalid_output"


def test_such_words_from_a_gateway_or_a_hosted_api_are_the_servers_fault(tmp_path):
    assert outcome(parse("openai", error("failed to parse JSON"), 502)) == "retry"
    server = Pretend(lambda call: "9" if server.calls[1:] else http(500, "failed to parse JSON"))
    [done] = pretend_run(tmp_path, server, 1, {"model": {"access": "official_direct"}})
    assert (done.status, done.attempts) == ("ok", 2)


def test_a_malformed_tool_call_is_no_sign_of_a_broken_server():
    body = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    assert not is_empty(parse("gemini", body).completion)
    assert is_empty(parse("gemini", {"candidates": [{"finishReason": "STOP"}]}).completion)


def test_openais_400_for_the_token_limit_is_a_cut_off_reply_and_is_paid(tmp_path):
    message = "Could not finish the message because max_tokens or model output limit was reached."
    arm = {"model": {"price": {"output_per_million": 1000}}, "decoding": {"max_tokens": 10}}
    [done] = pretend_run(tmp_path, Pretend(lambda call: http(400, message)), 1, arm)
    assert (done.status, done.truncated, done.cost_usd) == ("invalid_output", True, 0.01)


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("openai", error(code="bio_policy"), "content_filter"),
        ("openai", error("Invalid type for 'input'.", code="invalid_prompt"), "give_up"),
        ("generic", error("Bad request.", code="invalid_prompt"), "give_up"),
        ("generic", error("Flagged by our policy.", code="invalid_prompt"), "content_filter"),
        ("anthropic", error('"thinking.type.disabled" is not supported for this model.'), "stop"),
    ],
)
def test_each_400_has_its_outcome(name, body, expected):
    assert outcome(parse(name, body, 400)) == expected


@pytest.mark.parametrize(
    ("status", "message", "remedy"),
    [
        (404, "No endpoints found that can handle the requested parameters.", "decoding=reasoning"),
        (400, "To use function tools, use /v1/responses.", "provider=openai_responses"),
    ],
)
def test_a_route_that_cannot_serve_the_request_names_the_remedy(status, message, remedy):
    fault = parse("openrouter", error(message), status)
    assert fault.then == "stop"
    assert remedy in fault.reason
    assert "model.id" not in fault.reason
