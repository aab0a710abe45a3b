"""Models, and replies in each wire format, for tests of the providers."""

import json

from evenhand.config.model import Decoding, Model
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.models.wire import provider_for
from evenhand.models.wire.base import Fault, WireReply

_DIALECTS = ("generic", "openai", "azure", "openrouter", "deepseek", "vllm", "llama.cpp")
MODELS = {
    **{name: Model(provider="openai", id="m", dialect=name, api_version="1") for name in _DIALECTS},
    **{name: Model(provider=name, id="m") for name in ("embedded", "ollama", "gemini")},
    "anthropic": Model(provider="anthropic", id="m", api_version="2023-06-01"),
    "responses": Model(provider="openai_responses", id="m", dialect="openai"),
    "images": Model(provider="openai_images", id="m", dialect="openai"),
}
CHAT = [name for name in MODELS if name != "images"]
HELLO = Request("s1", (Message("user", "Hello"),))


def model_of(name, **changes):
    return MODELS[name].model_copy(update=changes)


def build(model, request=HELLO, **decoding):
    """The bytes of an image are its name."""
    decoding = Decoding(**{"max_tokens": 9, **decoding})
    return provider_for(model).build(model, decoding, request, lambda file: file.name.encode())


def reply(body, status=200, headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return WireReply(status, headers or {}, data)


def parse(name, body, status=200, headers=None, **decoding):
    model = MODELS[name]
    sent = build(model, **decoding).body
    return provider_for(model).parse(model, sent, reply(body, status, headers))


def outcome(parsed):
    """A status, or what to do about a fault."""
    return parsed.then if isinstance(parsed, Fault) else parsed.completion.status


def openai(finish="stop", content="9", **message):
    return {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}


def ollama(finish="stop", content="9", **message):
    return {"message": {"content": content, **message}, "done": True, "done_reason": finish}


def anthropic(finish="end_turn", *blocks):
    return {"content": list(blocks or [{"type": "text", "text": "9"}]), "stop_reason": finish}


def gemini(finish="STOP", *parts):
    content = {"parts": list(parts or [{"text": "9"}])}
    return {"candidates": [{"content": content, "finishReason": finish}]}


def error(message="no", **fields):
    return {"error": {"message": message, **fields}}
