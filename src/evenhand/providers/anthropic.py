"""Anthropic's Messages API."""

from collections.abc import Mapping

from evenhand.config.model import Decoding, Model
from evenhand.errors import InputError
from evenhand.providers.base import (
    Answer,
    Fault,
    Json,
    Provider,
    ReadFile,
    Sent,
    WireReply,
    WireRequest,
)
from evenhand.providers.faults import opened
from evenhand.providers.generations import SAMPLING, fixed_sampling
from evenhand.providers.spelling import Spelling, same_names
from evenhand.providers.status import Said, conclude, endings, tool_call
from evenhand.providers.turns import encoded, read_back, system_and_turns
from evenhand.providers.untrusted import count, objects, text, total
from evenhand.records.calls import Request, Usage
from evenhand.records.messages import Message

_WITHOUT_SAMPLING = "2026-10-21"
"""The first API version that has no sampling parameters, and our default."""

_SPELLING = Spelling(
    "Anthropic",
    plumbing=("model", "system", "messages", "tools"),
    paths=same_names("temperature top_p top_k max_tokens")
    | {"stop": "stop_sequences", "json_schema": "output_config.format.schema"},
    choices={
        "think": {
            False: {"thinking.type": "disabled"},
            True: {"thinking.type": "adaptive"},
            **{
                level: {"thinking.type": "adaptive", "output_config.effort": level}
                for level in ("low", "medium", "high", "xhigh", "max")
            },
        }
    },
    beside={"json_schema": {"output_config.format.type": "json_schema"}},
)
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
        return _SPELLING.unsupported(model, decoding, _ignored(model))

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
        body = _SPELLING.write(body, model, decoding, request, _ignored(model))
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
        return read_back(_SPELLING.read(body), texts, images)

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
            ),
        )
        return conclude(said, _ENDINGS.get(said.finish_reason))


def _version(model: Model) -> str:
    return model.api_version or _WITHOUT_SAMPLING


def _ignored(model: Model) -> dict[str, str]:
    if (version := _version(model)) >= _WITHOUT_SAMPLING:
        return {key: f"Anthropic's API version {version} has no {key}" for key in SAMPLING}
    return fixed_sampling(model.id)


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
