"""Describes how the servers that speak OpenAI's protocol differ."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from urllib.parse import quote, urlsplit

from evenhand.config.model import Decoding, Model
from evenhand.models.wire.base import Json
from evenhand.models.wire.generations import always_thinks, fixed_sampling, gpt
from evenhand.models.wire.spelling import Fields, Spelling, same_names
from evenhand.models.wire.untrusted import at

OPENAI = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Dialect:
    base_url: str | None
    spelling: Spelling
    always: Json = field(default_factory=dict)
    """Fields of every request."""


_LEVELS = ("minimal", "low", "medium", "high", "xhigh", "max")
_COMMON = same_names("temperature top_p presence_penalty frequency_penalty max_tokens stop")
_STANDARD = _COMMON | {"seed": "seed", "json_schema": "response_format.json_schema.schema"}
_OPENAI = _STANDARD | {"max_tokens": "max_completion_tokens"}
_OPEN_WEIGHTS = _STANDARD | same_names("top_k min_p") | {"repeat_penalty": "repetition_penalty"}
_SCHEMA = {
    "response_format.type": "json_schema",
    "response_format.json_schema.name": "answer",
    "response_format.json_schema.strict": True,
}


def _switch(path: str, off: Any = False, on: Any = True) -> dict[Any, Fields]:
    return {False: {path: off}, True: {path: on}}


def _levels(path: str, levels: tuple[str, ...] = _LEVELS) -> dict[Any, Fields]:
    return {level: {path: level} for level in levels}


def efforts(path: str) -> dict[Any, Fields]:
    """Return how each value of `think` is written, for an API that takes an effort at `path`."""
    return {False: {path: "none"}, **_levels(path)}


def _spelling(api: str, paths: Mapping[str, str], think: Mapping[Any, Fields]) -> Spelling:
    plumbing = ("model", "messages", "tools", "stream", "provider.require_parameters")
    return Spelling(api, plumbing, paths, {"think": think}, {"json_schema": _SCHEMA})


_EFFORT = efforts("reasoning_effort")
_TEMPLATE = _switch("chat_template_kwargs.enable_thinking")
_DEEPSEEK = _switch("thinking.type", "disabled", "enabled") | {
    level: {"thinking.type": "enabled", "reasoning_effort": level}
    for level in ("low", "high", "max")
}

_DIALECTS = {
    "generic": Dialect(None, _spelling("the generic dialect", _STANDARD, _EFFORT)),
    "openai": Dialect(OPENAI, _spelling("OpenAI", _OPENAI, _EFFORT)),
    "azure": Dialect(None, _spelling("Azure OpenAI", _OPENAI, _EFFORT)),
    "openrouter": Dialect(
        "https://openrouter.ai/api/v1",
        _spelling(
            "OpenRouter", _OPEN_WEIGHTS, _switch("reasoning.enabled") | _levels("reasoning.effort")
        ),
        # Otherwise a backend drops the parameters that it lacks.
        always={"provider": {"require_parameters": True}},
    ),
    "deepseek": Dialect("https://api.deepseek.com", _spelling("DeepSeek", _COMMON, _DEEPSEEK)),
    "vllm": Dialect(
        "http://127.0.0.1:8000/v1",
        _spelling(
            "vLLM",
            _OPEN_WEIGHTS,
            _TEMPLATE | _levels("reasoning_effort", ("low", "medium", "high")),
        ),
    ),
    "llama.cpp": Dialect(
        "http://127.0.0.1:8080/v1",
        _spelling("llama.cpp", _OPEN_WEIGHTS | same_names("repeat_penalty"), _TEMPLATE),
    ),
}
# These templates read `thinking`, and pass over `enable_thinking`. Only the value that is not the
# template's default needs saying twice.
_READS_THINKING = {
    True: re.compile(r"granite-?3\.[23]|deepseek-?v(3\.[1-9]|4)", re.IGNORECASE),
    False: re.compile(r"holo2|kimi-?k2\.[5-9]", re.IGNORECASE),
}


def name_of(model: Model) -> str:
    """Return the name of the dialect that a model's server speaks."""
    return "llama.cpp" if model.provider == "embedded" else model.dialect


def dialect_of(model: Model) -> Dialect:
    """Return the dialect that a model's server speaks."""
    return _dialect(name_of(model), model.id, model.max_tokens_field)


@cache
def _dialect(name: str, model_id: str, max_tokens_field: str | None) -> Dialect:
    spelling = _DIALECTS[name].spelling
    paths, think = dict(spelling.paths), dict(spelling.choices["think"])
    if max_tokens_field is not None:
        paths["max_tokens"] = max_tokens_field
    for value, models in _READS_THINKING.items():
        if name == "vllm" and models.search(model_id):
            think[value] = {**think[value], "chat_template_kwargs.thinking": value}
    spelling = replace(spelling, paths=paths, choices={"think": think})
    return replace(_DIALECTS[name], spelling=spelling)


def ignored(model: Model, decoding: Decoding) -> dict[str, str]:
    """Return the keys that the server would refuse, or accept and not honour."""
    match model.dialect:
        case "deepseek":
            return _ignored_by_deepseek(model, decoding)
        case "openrouter":
            return fixed_sampling(model.id)
        case "openai" | "azure":
            return refused_by_gpt(model, decoding)
    return {}


def _ignored_by_deepseek(model: Model, decoding: Decoding) -> dict[str, str]:
    keys = {key: f"DeepSeek ignores {key}" for key in ("presence_penalty", "frequency_penalty")}
    if decoding.think is not False:
        for key in ("temperature", "top_p"):
            keys[key] = f"DeepSeek ignores {key} unless decoding.think is false"
    if "flash" in model.id:
        keys["top_p"] = "DeepSeek's Flash models keep top_p between 0.95 and 1, or ignore it"
    return keys


def refused_by_gpt(model: Model, decoding: Decoding) -> dict[str, str]:
    """Return the decoding keys that one of OpenAI's models would refuse, and why.

    OpenAI's models take no temperature or top_p while they reason.
    """
    known, extra = gpt(model.id), model.extra_body
    # An Azure deployment may have any name, and may hold another vendor's model.
    is_gpt = model.dialect == "openai" or model.family == "gpt"
    if not known and ("oss" in model.id or not is_gpt):
        return {}
    asked = None if "think" in model.ignores else decoding.think
    effort = at(extra, "reasoning_effort") or at(extra, "reasoning", "effort") or asked
    always = bool(known and known.always_reasons)
    if effort in (False, "none") and not always:
        return {}
    if effort not in _LEVELS and not (known and known.reasons_unasked):
        return {}
    unless = "" if always else " unless decoding.think is false"
    # Before GPT-6 the default value, 1, is let through.
    allowed = None if known and known.version >= (6, 0) else 1
    refused = {
        key: f"{model.id} reasons, and so takes no {key}{unless}"
        for key, value in (("temperature", decoding.temperature), ("top_p", decoding.top_p))
        if value != allowed
    }
    return refused | always_thinks(model.id) if asked is False and always else refused


def has_strict_schemas(model: Model) -> bool:
    """Return whether a model's server holds JSON schemas to OpenAI's strict rules."""
    return model.dialect in ("openai", "azure") or (
        name_of(model) in ("generic", "openrouter") and gpt(model.id) is not None
    )


def path_to(model: Model, operation: str) -> str:
    """Return the path of an operation, which on Azure names the deployment and the version."""
    if model.dialect != "azure":
        return f"/{operation}"
    deployment, version = quote(model.id, safe=""), quote(model.api_version or "", safe="")
    query = f"?api-version={version}" if version else ""
    if version in ("", "v1", "preview"):
        return f"{_rest_of_azure_v1(model)}/{operation}{query}"
    under = "" if operation == "responses" else f"/deployments/{deployment}"
    return f"/openai{under}/{operation}{query}"


def _rest_of_azure_v1(model: Model) -> str:
    """Azure's pages give the address with /openai/v1 and without it."""
    url = model.base_url if isinstance(model.base_url, str) else (model.base_url or ("",))[0]
    path = urlsplit(url).path.rstrip("/")
    return "" if path.endswith("/v1") else "/v1" if path.endswith("/openai") else "/openai/v1"


def auth(model: Model, key: str) -> Mapping[str, str]:
    """Return the headers that carry a key."""
    return {"api-key": key} if model.dialect == "azure" else {"Authorization": f"Bearer {key}"}
