"""Finds the decoding parameters that a promptfoo file holds for one provider and prompt."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from evenhand.data.results.choosing import cell
from evenhand.data.tables.text import UNREADABLE, encoding_of, open_bytes

Json = dict[str, Any]

_SPELLINGS = {
    "temperature": "",
    "top_p": "topP",
    "top_k": "topK",
    "min_p": "",
    "seed": "",
    "max_tokens": "max_completion_tokens max_output_tokens maxOutputTokens maxTokens num_predict",
    "stop": "stop_sequences stopSequences",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "repeat_penalty": "repetition_penalty",
    "think": "reasoning_effort effort thinking thinkingConfig",
    "response_format": "",
    "verbosity": "",
}
"""Only these are read, since a provider's config also holds its keys and headers."""
_OUR_NAMES = {name: ours for ours, theirs in _SPELLINGS.items() for name in (ours, *theirs.split())}
_NESTED = ("generationConfig", "reasoning", "passthrough")


class _Config(msgspec.Struct):
    providers: Any = None


class _File(msgspec.Struct):
    config: _Config | None = None


def providers_in(path: Path) -> list[Json]:
    """Return the providers in a file's `config`. JSON Lines and older files have none."""
    if ".jsonl" in path.name.lower():
        return []
    try:
        with open_bytes(path) as file:
            data = file.read()
        config = msgspec.json.decode(data.decode(encoding_of(data[:512])), type=_File).config
    except (*UNREADABLE, ValueError, RecursionError):
        return []
    listed = config.providers if config else None
    return [_as_object(one) for one in (listed if isinstance(listed, list) else [listed]) if one]


def configs_for(providers: list[Json], row: Mapping[str, Any]) -> list[Any]:
    """Return the config of each provider that may have made this row, in the file's order."""
    label, name = cell(row, "provider.label"), cell(row, "provider.id")
    found = [one for one in providers if label and one.get("label") == label] or [
        one for one in providers if not one.get("label") and _short(one.get("id")) == _short(name)
    ]
    return [one.get("config") or {} for one in found or providers[: len(providers) == 1]]


def params_of(config: Any, row: Mapping[str, Any]) -> Json | None:
    """Return a row's parameters: its provider's `config`, and over that its prompt's."""
    # A config that sets nothing is known to set nothing, and so differs from one that does.
    params: Json = {} if config is None else {"temperature": None}
    params |= _named(config)
    for part in (row.get("provider"), row.get("prompt")):
        params |= _named(part.get("config")) if isinstance(part, dict) else {}
    return params or None


def _as_object(provider: Any) -> Json:
    """A provider is written as its id, as an object, or as an object under its id."""
    if not isinstance(provider, dict):
        return {"id": provider}
    if len(provider) == 1:
        [(name, options)] = provider.items()
        if isinstance(options, dict):
            return {"id": name} | options
    return provider


def _short(name: object) -> str:
    """promptfoo may report openai:chat:NAME as openai:NAME."""
    return str(name).replace(":chat:", ":").replace(":messages:", ":").replace(":responses:", ":")


def _named(config: Any) -> Json:
    if not isinstance(config, dict):
        return {}
    params = {_OUR_NAMES[key]: value for key, value in config.items() if key in _OUR_NAMES}
    for key in _NESTED:
        params |= _named(config.get(key))
    return params
