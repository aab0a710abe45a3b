"""The wire format of Anthropic's Messages API."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import UNSET

from evenhand.config.model import Decoding, Model
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Request, Usage
from evenhand.core.records.messages import Message
from evenhand.models.wire.base import (
    Answer,
    Fault,
    Json,
    Provider,
    ReadFile,
    Sent,
    WireReply,
    WireRequest,
)
from evenhand.models.wire.faults import opened
from evenhand.models.wire.generations import SAMPLING, always_thinks, claude, fixed_sampling
from evenhand.models.wire.spelling import Fields, Spelling, same_names
from evenhand.models.wire.status import Said, conclude, endings, tool_call
from evenhand.models.wire.turns import encoded, read_back, system_and_turns
from evenhand.models.wire.untrusted import count, objects, text, total

_WITHOUT_SAMPLING = "2026-10-21"
"""The first API version that has no sampling parameters, and our default."""

_LEAST_BUDGET = 1024
_ADAPTIVE: dict[Any, Fields] = {
    True: {"thinking.type": "adaptive"},
    **{
        level: {"thinking.type": "adaptive", "output_config.effort": level}
        for level in ("low", "medium", "high", "xhigh", "max")
    },
}
_ENDINGS = endings(
    done="end_turn stop_sequence tool_use",
    length="max_tokens model_context_window_exceeded",
    # Despite its name, this is a classifier that stepped in, and not the model declining.
    content_filter="refusal",
    invalid_output="schema_enforcement_failed",
    give_up="pause_turn",
)


class Anthropic(Provider):
    def base_url(self, model: Model) -> str:
        return "https://api.anthropic.com/v1"

    def auth(self, model: Model, key: str) -> Mapping[str, str]:
        return {"x-api-key": key}

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        return _spelling(model.id, decoding.max_tokens).unsupported(
            model, decoding, _ignored(model, decoding)
        )

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        system, turns = system_and_turns(model, request)
        body: Json = {"model": model.id, "messages": [_turn(turn, read) for turn in turns]}
        if system:
            body["system"] = [{"type": "text", "text": each} for each in system]
        if request.tools:
            body["tools"] = [
                {
                    "name": each.name,
                    "description": each.description,
                    "input_schema": each.parameters,
                }
                for each in request.tools
            ]
        spelling = _spelling(model.id, decoding.max_tokens)
        body = spelling.write(body, model, decoding, request, _ignored(model, decoding))
        if "max_tokens" not in body:
            raise InputError(f"{model.id}: Anthropic needs a token limit. Set decoding.max_tokens.")
        return WireRequest("/messages", body, {"anthropic-version": _version(model)})

    def sent(self, model: Model, body: Json) -> Sent:
        texts = [text(block, "text") for block in objects(body, "system")]
        images = []
        for turn in objects(body, "messages"):
            blocks = objects(turn, "content")
            texts += [text(block, "content") for block in blocks]
            texts.append(_joined(blocks, "text"))
            images += [text(block, "source", "data") for block in blocks if "source" in block]
        return read_back(_spelling(model.id, count(body, "max_tokens")).read(body), texts, images)

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        data = opened(model, reply)
        if not isinstance(data, dict):
            return data
        blocks, usage = objects(data, "content"), data.get("usage")
        uses = [block for block in blocks if block.get("type") == "tool_use"]
        output, thinking = _joined(blocks, "text"), _joined(blocks, "thinking")
        inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        said = Said(
            output=output,
            thinking=thinking,
            verbatim=bool(uses),
            finish_reason=text(data, "stop_reason"),
            detail=text(data, "stop_details", "category"),
            tool_calls=tuple(
                tool_call(n, use.get("id"), use.get("name"), use.get("input"))
                for n, use in enumerate(uses)
            ),
            native=blocks,
            served_model=text(data, "model"),
            usage=Usage(
                total(*(count(usage, key) for key in inputs)),
                count(usage, "output_tokens"),
                count(usage, "output_tokens_details", "thinking_tokens"),
                cached_tokens=count(usage, "cache_read_input_tokens") or UNSET,
                cache_write_tokens=count(usage, "cache_creation_input_tokens") or UNSET,
            ),
        )
        return conclude(said, _ENDINGS.get(said.finish_reason))


def _version(model: Model) -> str:
    return model.api_version or _WITHOUT_SAMPLING


@cache
def _spelling(model_id: str, max_tokens: int | None) -> Spelling:
    known, on = claude(model_id), _ADAPTIVE
    if known and known.needs_budget:
        # Half of the limit, which leaves the other half for the answer.
        budget = max(_LEAST_BUDGET, (max_tokens or 0) // 2)
        on = {True: {"thinking.type": "enabled", "thinking.budget_tokens": budget}}
    off = (known and known.thinking_off) or "disabled"
    return Spelling(
        "Anthropic" if on is _ADAPTIVE else model_id,
        plumbing=("model", "system", "messages", "tools"),
        paths=same_names("temperature top_p top_k max_tokens")
        | {"stop": "stop_sequences", "json_schema": "output_config.format.schema"},
        choices={"think": {False: {"thinking.type": off}, **on}},
        beside={"json_schema": {"output_config.format.type": "json_schema"}},
    )


def _ignored(model: Model, decoding: Decoding) -> dict[str, str]:
    keys = _refused_for_thinking(model, decoding) | fixed_sampling(model.id)
    if (version := _version(model)) >= _WITHOUT_SAMPLING:
        keys |= {key: f"Anthropic's API version {version} has no {key}" for key in SAMPLING}
    return keys


def _refused_for_thinking(model: Model, decoding: Decoding) -> dict[str, str]:
    if (known := claude(model.id)) is None or decoding.think is None or "think" in model.ignores:
        return {}
    if decoding.think is False:
        return {} if known.thinking_off else always_thinks(model.id)
    if known.needs_budget and (decoding.max_tokens or 0) <= _LEAST_BUDGET:
        return {"think": f"{model.id} can think only with decoding.max_tokens above 1024"}
    changed = {
        "temperature": decoding.temperature != 1,
        "top_p": (decoding.top_p or 0) < 0.95,
        "top_k": True,
    }
    return {key: f"Claude takes no such {key} while it thinks" for key in SAMPLING if changed[key]}


def _joined(blocks: list[Json], kind: str) -> str:
    return "".join(text(block, kind) for block in blocks if block.get("type") == kind)


def _turn(messages: list[Message], read: ReadFile) -> Json:
    blocks = [block for message in messages for block in message.native or _blocks(message, read)]
    # The API wants a turn's tool results ahead of anything else in it.
    blocks.sort(key=lambda block: block.get("type") != "tool_result")
    return {"role": "assistant" if messages[0].role == "assistant" else "user", "content": blocks}


def _blocks(message: Message, read: ReadFile) -> list[Json]:
    blocks: list[Json] = [
        {
            "type": "image",
            "source": {
                "type": "base64",
                "media_type": file.media_type,
                "data": encoded(file, read),
            },
            # Otherwise a large image is shrunk, and this arm sees other pixels than the rest.
            "transformations": {"oversized_image": "error"},
        }
        for file in message.files
    ]
    if message.answers:
        result = {"tool_use_id": message.answers.id, "content": message.content}
        blocks.append({"type": "tool_result", **result, "is_error": message.is_error})
    elif message.content:
        blocks.append({"type": "text", "text": message.content})
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in message.tool_calls
    ]
