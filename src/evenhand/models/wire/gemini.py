"""The wire format of Gemini's generateContent, for text and for images."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec import UNSET, UnsetType

from evenhand.config.model import Decoding, Model
from evenhand.core.records.calls import Request, Usage
from evenhand.core.records.messages import Message, ToolCall
from evenhand.models.wire.base import (
    Answer,
    Fault,
    Json,
    Provider,
    ReadFile,
    Rest,
    Sent,
    WireReply,
    WireRequest,
)
from evenhand.models.wire.faults import opened
from evenhand.models.wire.generations import fixed_sampling
from evenhand.models.wire.spelling import Spelling
from evenhand.models.wire.status import UNNAMED_CALL, Said, conclude, endings, tool_call
from evenhand.models.wire.turns import encoded, read_back, system_and_turns
from evenhand.models.wire.untrusted import at, count, image_bytes, objects, text, total

_CONFIG = "generationConfig"
_THINKING = f"{_CONFIG}.thinkingConfig"
_SHOWN = {f"{_THINKING}.includeThoughts": True}
_NAMES = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "max_tokens": "maxOutputTokens",
    "seed": "seed",
    "stop": "stopSequences",
    "json_schema": "responseJsonSchema",
}
# The API takes a ratio and a class of size. These are the pixels that each ratio gives at 1K.
_PIXELS = {
    "1:1": (1024, 1024),
    "2:3": (848, 1264),
    "3:2": (1264, 848),
    "3:4": (896, 1200),
    "4:3": (1200, 896),
    "4:5": (928, 1152),
    "5:4": (1152, 928),
    "9:16": (768, 1376),
    "16:9": (1376, 768),
    "21:9": (1584, 672),
}
_SPELLING = Spelling(
    "Gemini",
    plumbing=("contents", "systemInstruction", "tools", f"{_CONFIG}.responseModalities"),
    paths={key: f"{_CONFIG}.{name}" for key, name in _NAMES.items()},
    choices={
        "think": {
            False: {f"{_THINKING}.thinkingBudget": 0},
            True: {f"{_THINKING}.thinkingBudget": -1, **_SHOWN},
            **{
                level: {f"{_THINKING}.thinkingLevel": level.upper(), **_SHOWN}
                for level in ("minimal", "low", "medium", "high", "xhigh")
            },
        },
        "size": {
            f"{width * k}x{height * k}": {
                f"{_CONFIG}.imageConfig.aspectRatio": ratio,
                f"{_CONFIG}.imageConfig.imageSize": f"{k}K",
            }
            for k in (1, 2, 4)
            for ratio, (width, height) in _PIXELS.items()
        },
    },
    beside={"json_schema": {f"{_CONFIG}.responseMimeType": "application/json"}},
)
_ENDINGS = endings(
    done="STOP NO_IMAGE",
    length="MAX_TOKENS CONTINUATION",
    content_filter="SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION "
    "MODEL_ARMOR IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION",
    invalid_output="MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS "
    "MALFORMED_RESPONSE",
    give_up="OTHER IMAGE_OTHER FINISH_REASON_UNSPECIFIED MISSING_THOUGHT_SIGNATURE",
    stop="PUP_LIMITED_DISABLED",
)
# A reply that never ends must not be paid for without end.
_MOST_REQUESTS = 32
_NOT_ITS_OWN = "skip_thought_signature_validator"
"""The signature that Google gives for a call which its model did not make."""


class Gemini(Provider):
    def base_url(self, model: Model) -> str:
        return "https://generativelanguage.googleapis.com/v1beta"

    def auth(self, model: Model, key: str) -> Mapping[str, str]:
        return {"x-goog-api-key": key}

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        return _SPELLING.unsupported(model, decoding, fixed_sampling(model.id))

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        system, turns = system_and_turns(model, request)
        body: Json = {"contents": [_turn(turn, read) for turn in turns]}
        if not re.search(r"gemini-[12]\b", model.id):
            _sign_logged_calls(turns, body["contents"])
        if system:
            body["systemInstruction"] = {"parts": [{"text": each} for each in system]}
        if request.tools:
            functions = [
                {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
                for t in request.tools
            ]
            body["tools"] = [{"functionDeclarations": functions}]
        if decoding.size:
            body[_CONFIG] = {"responseModalities": ["TEXT", "IMAGE"]}
        return WireRequest(
            f"/models/{quote(model.id.removeprefix('models/'), safe='')}:generateContent",
            _SPELLING.write(body, model, decoding, request, fixed_sampling(model.id)),
        )

    def sent(self, model: Model, body: Json) -> Sent:
        texts = [text(part, "text") for part in objects(body, "systemInstruction", "parts")]
        images = []
        for turn in objects(body, "contents"):
            parts = objects(turn, "parts")
            results = [at(part, "functionResponse", "response") for part in parts]
            texts += [text(result, "output") or text(result, "error") for result in results]
            texts.append(_joined(parts, thought=False))
            images += _images(parts)
        return read_back(_SPELLING.read(body), texts, images)

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        return _parse(model, body, (), reply)


def _parse(model: Model, body: Json, earlier: tuple[Json, ...], reply: WireReply) -> Answer | Fault:
    """`earlier` holds the replies that this one continues."""
    data = opened(model, reply)
    if not isinstance(data, dict):
        return data
    candidate, blocked = at(data, "candidates", 0), text(data, "promptFeedback", "blockReason")
    if not candidate and not blocked:
        return Fault("retry", "The reply holds no candidate, and no reason why.")
    replies = (*earlier, data)
    parts = [part for one in replies for part in objects(one, "candidates", 0, "content", "parts")]
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    token = text(candidate, "continuationToken")
    finish_reason = blocked or text(candidate, "finishReason") or ("CONTINUATION" if token else "")
    said = Said(
        output=_joined(parts, thought=False),
        thinking=_joined(parts, thought=True),
        verbatim=bool(calls),
        finish_reason=finish_reason,
        detail=text(candidate, "finishMessage"),
        tool_calls=tuple(
            tool_call(n, at(call, "id"), at(call, "name"), at(call, "args"))
            for n, call in enumerate(calls)
        ),
        native=parts,
        images=tuple(map(image_bytes, _images(parts))),
        wants_image=finish_reason == "NO_IMAGE"
        or "IMAGE" in (at(body, _CONFIG, "responseModalities") or ()),
        served_model=text(data, "modelVersion"),
        usage=sum((_usage(one.get("usageMetadata")) for one in replies), Usage()),
    )
    answer = conclude(said, "content_filter" if blocked else _ENDINGS.get(finish_reason))
    # CONTINUATION is the server's limit on one request. Ours is on all of them together.
    limit = count(body, _CONFIG, "maxOutputTokens")
    is_spent = len(replies) >= _MOST_REQUESTS or (
        limit and (said.usage.output_tokens or 0) >= limit
    )
    if isinstance(answer, Fault) or finish_reason != "CONTINUATION" or not token or is_spent:
        return answer
    rest = Rest(body | {"continuationToken": token}, partial(_parse, model, body, replies))
    return replace(answer, rest=rest)


def _usage(usage: Any) -> Usage:
    thought = count(usage, "thoughtsTokenCount")
    return Usage(
        count(usage, "promptTokenCount"),
        total(count(usage, "candidatesTokenCount"), thought),
        thought,
        cached_tokens=count(usage, "cachedContentTokenCount") or UNSET,
        image_input_tokens=_image_tokens(objects(usage, "promptTokensDetails")),
        image_output_tokens=_image_tokens(objects(usage, "candidatesTokensDetails")),
    )


def _image_tokens(shares: list[Json]) -> int | UnsetType:
    counts = (count(share, "tokenCount") for share in shares if share.get("modality") == "IMAGE")
    return total(*counts) or UNSET


def _joined(parts: list[Json], *, thought: bool) -> str:
    return "".join(text(part, "text") for part in parts if bool(part.get("thought")) == thought)


def _images(parts: list[Json]) -> list[str]:
    """An image in a thought is a draft."""
    final = [part for part in parts if "inlineData" in part and not part.get("thought")]
    return [text(part, "inlineData", "data") for part in final]


def _turn(messages: list[Message], read: ReadFile) -> Json:
    parts = [part for message in messages for part in message.native or _parts(message, read)]
    return {"role": "model" if messages[0].role == "assistant" else "user", "parts": parts}


def _sign_logged_calls(turns: list[list[Message]], contents: list[Json]) -> None:
    """From Gemini 3 on, a turn's first call needs a signature, and one from a log has none."""
    for messages, content in zip(turns, contents, strict=True):
        if messages[0].tool_calls and not messages[0].native:
            first = next(part for part in content["parts"] if "functionCall" in part)
            first["thoughtSignature"] = _NOT_ITS_OWN


def _parts(message: Message, read: ReadFile) -> list[Json]:
    parts: list[Json] = [
        {"inlineData": {"mimeType": file.media_type, "data": encoded(file, read)}}
        for file in message.files
    ]
    if message.answers:
        response = {"error" if message.is_error else "output": message.content}
        parts.append({"functionResponse": {**_named(message.answers), "response": response}})
    elif message.content:
        parts.append({"text": message.content})
    calls = message.tool_calls
    return parts + [{"functionCall": {**_named(call), "args": call.arguments}} for call in calls]


def _named(call: ToolCall) -> Json:
    return {"name": call.name} | ({} if call.id.startswith(UNNAMED_CALL) else {"id": call.id})
