"""Our bodies and our scripted replies, held to the vendors' own types."""

import json
from types import SimpleNamespace

import pytest

from evenhand.config.model import Model
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message, Tool, ToolCall
from evenhand.core.store import File
from evenhand.models.wire import provider_for
from support import agents, logged, vendors, wire
from support.scripted import chat_reply
from support.vendors import reply_faults, request_faults
from support.wire import build, reply

SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
EVERYTHING = {
    **dict.fromkeys(("temperature", "top_p", "presence_penalty", "frequency_penalty"), 0.5),
    "top_k": 4,
    "seed": 1,
    "stop": ["x"],
    "max_tokens": 4096,
    "json_schema": SCHEMA,
}
PICTURE = File("a", "", "image/png", 1)
CALLS = [("c1", "add", {"a": 1}), ("c2", "add", {})]


def conversation(model):
    """With an image, a turn of the model's own that goes back, and one that we wrote."""
    body = vendors.TEXT[model.provider]("Adding.", CALLS)
    done = provider_for(model).parse(model, {}, reply(body)).completion
    ours = ToolCall("c3", "add", {})
    messages = (
        Message("system", "Be brief."),
        Message("user", "Look.", (PICTURE,)),
        Message("assistant", done.output, tool_calls=done.tool_calls, native=done.native),
        *(Message("tool", "3", answers=call) for call in done.tool_calls),
        Message("assistant", "Again.", tool_calls=(ours,)),
        Message("tool", "Error.", answers=ours, is_error=True),
    )
    return Request("s1", messages, tools=(Tool("add", "Adds.", SCHEMA),))


@pytest.mark.parametrize(
    ("provider", "id"),
    [
        ("openai", "gpt-5.4"),
        ("openai_responses", "gpt-5.4"),
        ("gemini", "gemini-3.5-flash"),
        *(("anthropic", f"claude-{name}") for name in ("opus-5-5", "sonnet-5-5", "haiku-4-5")),
    ],
)
def test_a_body_with_every_setting_has_the_sdks_type(provider, id):
    model = Model(provider=provider, id=id, dialect="openai")
    request = conversation(model)
    for think in (None, False, True, "minimal", "low", "medium", "high", "xhigh", "max"):
        assert request_faults(provider, build(model, request, **EVERYTHING, think=think).body) == []


@pytest.mark.parametrize("form", logged.FORMS)
@pytest.mark.parametrize("provider", ["openai", "openai_responses", "anthropic", "gemini"])
def test_a_logged_conversation_has_the_sdks_type_in_every_form(provider, form):
    model = Model(provider=provider, id="m", dialect="openai")
    messages = logged.read(logged.FORMS[form])
    body = build(model, Request("s1", messages, tools=(Tool("add", "", SCHEMA),))).body
    assert request_faults(provider, body) == []
    sent = provider_for(model).sent(model, body)
    assert sent.texts == tuple(one.content for one in messages if one.content)
    assert json.dumps(body).count("thoughtSignature") == (provider == "gemini")


def test_a_body_for_an_image_has_the_sdks_type():
    settings = {"size": "1024x1024", "quality": "low", "format": "png"}
    edit = Request("s1", (Message("user", "Redder", (PICTURE,)),))
    images, gemini = wire.MODELS["images"], wire.MODELS["gemini"]
    assert request_faults("openai_images", build(images, **settings).body) == []
    assert request_faults("image_edit", build(images, edit, **settings).body) == []
    assert request_faults("gemini", build(gemini, edit, **settings).body) == []


@pytest.mark.parametrize("api", vendors.TEXT)
def test_a_whole_scripted_reply_has_the_sdks_type(api):
    assert reply_faults(api, vendors.TEXT[api]()) == []
    assert reply_faults(api, vendors.TEXT[api]("", CALLS)) == []


def test_the_other_scripted_replies_hold_nothing_that_the_sdks_do_not_know():
    assert reply_faults("openai_images", vendors.gpt_image()) == []
    assert reply_faults("gemini", vendors.gemini_image()) == []
    assert (
        reply_faults(
            "openai", chat_reply(SimpleNamespace(body=build(wire.MODELS["openai"]).body), "9")
        )
        == []
    )
    for api in ("openai", "anthropic", "gemini"):
        call = SimpleNamespace(body=build(wire.MODELS[api]).body)
        for policy in (agents.copier, lambda _: "Done."):
            # Gemini's signatures are base64, which the agents' stand-in for one is not.
            body = json.dumps(agents.agent(policy, api)(call)).replace('"signed"', '"c2lnbmVk"')
            assert reply_faults(api, json.loads(body), whole=False) == []
        assert reply_faults(api, getattr(wire, api)(), whole=False) == []


def test_the_check_finds_a_wrong_key_type_or_value():
    body = build(wire.MODELS["responses"]).body
    assert request_faults("openai_responses", body | {"seed": 1}) == [".seed"]
    assert request_faults("openai_responses", body | {"top_p": "1"}) == [".top_p"]
    assert request_faults("openai_responses", body | {"reasoning": {"effort": "off"}})
    assert request_faults("openai_responses", body | {"tools": [{"type": "function"}]})
    assert request_faults("openai_responses", body | {"input": [{"role": "tool", "content": ""}]})
    assert reply_faults("anthropic", vendors.claude() | {"stop_reason": "stop"}) == [".stop_reason"]
    with pytest.raises(ValueError, match="maxTokens"):
        request_faults("gemini", {"generationConfig": {"maxTokens": 1}})
