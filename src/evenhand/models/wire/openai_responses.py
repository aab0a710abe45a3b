"""The wire format of OpenAI's Responses API, in which its newer models reason and use tools."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import msgspec

from evenhand.config.model import Decoding, Model
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.models.wire import dialects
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
from evenhand.models.wire.openai import usage_in
from evenhand.models.wire.spelling import Spelling, same_names
from evenhand.models.wire.status import Said, conclude, endings, tool_call
from evenhand.models.wire.strict import with_strict_schema
from evenhand.models.wire.turns import data_url, function_tools, read_back
from evenhand.models.wire.untrusted import at, objects, text

_SPELLING = Spelling(
    "OpenAI's Responses API",
    plumbing=("model", "input", "tools", "store"),
    paths=same_names("temperature top_p")
    | {"max_tokens": "max_output_tokens", "json_schema": "text.format.schema"},
    choices={"think": dialects.efforts("reasoning.effort")},
    beside={
        "json_schema": {
            "text.format.type": "json_schema",
            "text.format.name": "answer",
            "text.format.strict": True,
        }
    },
)
_ENDINGS = endings(
    done="completed",
    length="max_output_tokens",
    content_filter="content_filter",
    invalid_output="max_messages reasoning_deadline_exceeded",
    retry="failed cancelled",
)


class OpenAIResponses(Provider):
    def base_url(self, model: Model) -> str | None:
        return (
            dialects.OPENAI if model.dialect == "generic" else dialects.dialect_of(model).base_url
        )

    def auth(self, model: Model, key: str) -> Mapping[str, str]:
        return dialects.auth(model, key)

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        return _SPELLING.unsupported(model, decoding, _ignored(model, decoding))

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        items = [item for message in request.messages for item in _items(message, read)]
        # With nothing stored, each call carries the whole conversation, and can be hashed.
        body: Json = {"model": model.id, "input": items, "store": False}
        if tools := function_tools(request).get("tools"):
            # Strict is the default here, and would make a tool's optional arguments required.
            body["tools"] = [{"type": "function", **t["function"], "strict": False} for t in tools]
        body = _SPELLING.write(
            body, model, decoding, with_strict_schema(request), _ignored(model, decoding)
        )
        return WireRequest(dialects.path_to(model, "responses"), body)

    def sent(self, model: Model, body: Json) -> Sent:
        items, texts = objects(body, "input"), [text(body, "instructions")]
        for is_resent, run in groupby(items, _is_the_models):
            said = [_text(item) or text(item, "output") for item in run]
            texts += ["".join(said)] if is_resent else said
        parts = [part for item in items for part in objects(item, "content")]
        images = (text(part, "image_url") for part in parts if "image_url" in part)
        return read_back(_SPELLING.read(body), texts, images)

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        data = opened(model, reply)
        if not isinstance(data, dict):
            return data
        if not isinstance(data.get("output"), list) and not text(data, "status"):
            return Fault("retry", "The reply holds no output. Check model.base_url.")
        items = objects(data, "output")
        calls = [item for item in items if item.get("type") == "function_call"]
        # Remarks on the way are no answer. Beside a tool call they go back as they came.
        remarks = [] if calls else [item for item in items if item.get("phase") == "commentary"]
        refusal = "".join(text(p, "refusal") for item in items for p in objects(item, "content"))
        answer = "".join(
            _text(item) for item in items if calls or item.get("phase") != "commentary"
        )
        thoughts = [*map(_reasoning, items), *map(_text, remarks)]
        said = Said(
            output=answer or refusal,
            thinking="\n".join(filter(None, thoughts)),
            verbatim=bool(calls),
            finish_reason=text(data, "incomplete_details", "reason") or text(data, "status"),
            detail=refusal,
            tool_calls=tuple(
                tool_call(n, call.get("call_id"), call.get("name"), call.get("arguments"))
                for n, call in enumerate(calls)
            ),
            native=items,
            served_model=text(data, "model"),
            usage=usage_in(at(data, "usage"), "input_tokens", "output_tokens"),
        )
        ending = _ENDINGS.get(said.finish_reason or "completed")
        return conclude(said, "refused" if refusal else ending)


def _ignored(model: Model, decoding: Decoding) -> dict[str, str]:
    return dialects.ignored(model, decoding) | dialects.refused_by_gpt(model, decoding)


def _items(message: Message, read: ReadFile) -> Iterator[Json]:
    if message.native:
        yield from message.native
        return
    if message.answers:
        result = {"call_id": message.answers.id, "output": message.content}
        yield {"type": "function_call_output", **result}
    elif message.files:
        images = [
            {"type": "input_image", "image_url": data_url(file, read), "detail": "auto"}
            for file in message.files
        ]
        words = [{"type": "input_text", "text": message.content}] if message.content else []
        yield {"role": message.role, "content": images + words}
    elif message.content or not message.tool_calls:
        yield {"role": message.role, "content": message.content}
    for call in message.tool_calls:
        arguments = msgspec.json.encode(call.arguments).decode()
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments,
        }


def _is_the_models(item: Json) -> bool:
    """Several such items in a row are one turn. The messages that we write have no type."""
    return item.get("type") not in (None, "function_call_output")


def _text(item: Json) -> str:
    if item.get("type", "message") != "message":
        return ""
    return text(item, "content") or "".join(text(part, "text") for part in objects(item, "content"))


def _reasoning(item: Json) -> str:
    """Open models give their reasoning, and OpenAI's at most a summary of it."""
    parts = objects(item, "content") or objects(item, "summary")
    return (
        "\n".join(text(part, "text") for part in parts) if item.get("type") == "reasoning" else ""
    )
