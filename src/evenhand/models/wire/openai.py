"""The wire format of OpenAI's chat completions, as every server in `dialects` speaks it."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET

from evenhand.config.model import Decoding, Model
from evenhand.core.errors import suggest
from evenhand.core.hashing import sha256
from evenhand.core.records.calls import Identity, Request, Usage
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.tool_calls import as_logged, as_logged_call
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
from evenhand.models.wire.faults import opened, probe_fault
from evenhand.models.wire.status import Ending, Said, conclude, endings, function_calls
from evenhand.models.wire.strict import with_strict_schema
from evenhand.models.wire.turns import data_url, function_tools, read_back
from evenhand.models.wire.untrusted import at, count, decode, objects, text

_ENDINGS = endings(
    done="stop tool_calls function_call eos eos_token stop_sequence",
    length="length",
    content_filter="content_filter",
    invalid_output="repetition",
    retry="error abort aborted insufficient_system_resource",
)
_THINKING = ("reasoning_content", "reasoning", "reasoning_details")
_PROBES = {"llama.cpp": ("/../props",), "vllm": ("/../version", "/models")}


class OpenAI(Provider):
    def base_url(self, model: Model) -> str | None:
        return dialects.dialect_of(model).base_url

    def auth(self, model: Model, key: str) -> Mapping[str, str]:
        return dialects.auth(model, key)

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        spelling = dialects.dialect_of(model).spelling
        return spelling.unsupported(model, decoding, dialects.ignored(model, decoding))

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        dialect = dialects.dialect_of(model)
        messages = [_turn(message, read) for message in request.messages]
        body = {"model": model.id, "messages": messages, **function_tools(request)}
        if request.json_schema and dialects.has_strict_schemas(model):
            request = with_strict_schema(request)
        body = dialect.spelling.write(
            body | dialect.always, model, decoding, request, dialects.ignored(model, decoding)
        )
        return WireRequest(dialects.path_to(model, "chat/completions"), body)

    def sent(self, model: Model, body: Json) -> Sent:
        turns = objects(body, "messages")
        parts = [part for turn in turns for part in objects(turn, "content")]
        return read_back(
            dialects.dialect_of(model).spelling.read(body),
            map(_content, turns),
            (text(part, "image_url", "url") for part in parts if "image_url" in part),
        )

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        data = opened(model, reply)
        if not isinstance(data, dict):
            return data
        choice = at(data, "choices", 0)
        message, finish_reason = at(choice, "message"), text(choice, "finish_reason")
        if not isinstance(message, dict):
            if not finish_reason:
                return Fault("retry", "The reply holds no message. Check model.base_url.")
            message = {}
        refusal = text(message, "refusal")
        calls = function_calls(message)
        said = Said(
            output=_content(message) or refusal,
            thinking=_thinking(message),
            finish_reason=finish_reason,
            detail=refusal or text(choice, "native_finish_reason"),
            tool_calls=calls,
            native=_to_send_back(message, calls) if calls else None,
            served_model=text(data, "model"),
            usage=usage_in(data.get("usage"), "prompt_tokens", "completion_tokens"),
        )
        # Some small servers give no finish reason at all.
        ending: Ending | None = "refused" if refusal else _ENDINGS.get(finish_reason or "stop")
        return conclude(said, ending)

    def probes(self, model: Model) -> tuple[WireRequest, ...]:
        return tuple(map(WireRequest, _PROBES.get(dialects.name_of(model), ())))

    def identity(self, model: Model, replies: tuple[WireReply, ...]) -> Identity | Fault:
        if fault := probe_fault(model, replies):
            return fault
        pages = [decode(reply.body) if reply.status == 200 else None for reply in replies]
        match dialects.name_of(model):
            case "llama.cpp":
                return _llama_cpp(*pages)
            case "vllm":
                return _vllm(model, *pages)
        return Identity()


def usage_in(usage: Any, input_key: str, output_key: str) -> Usage:
    """Read the token counts in a reply.

    Both of OpenAI's text APIs count alike, under other names.
    """
    given, made = count(usage, input_key), count(usage, output_key)
    thought = count(usage, f"{output_key}_details", "reasoning_tokens")
    # xAI counts reasoning beside the output, and only its total shows that.
    if (
        thought
        and made is not None
        and count(usage, "total_tokens") == (given or 0) + made + thought
    ):
        made += thought
    details = at(usage, f"{input_key}_details")
    cached = count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    written = count(details, "cache_write_tokens")
    return Usage(
        given, made, thought, cached_tokens=cached or UNSET, cache_write_tokens=written or UNSET
    )


def _to_send_back(message: Json, calls: tuple[ToolCall | None, ...]) -> Json | None:
    native = {key: message[key] for key in _THINKING if message.get(key) is not None}
    # Gemini signs a tool call there, and refuses the next turn without the signature.
    extras = [call.get("extra_content") for call in objects(message, "tool_calls")]
    if any(extras):
        native["tool_calls"] = [
            as_logged_call(call) | ({"extra_content": extra} if extra else {})
            for call, extra in zip(calls, extras, strict=True)
            if call
        ]
    return native or None


def _turn(message: Message, read: ReadFile) -> Json:
    turn = as_logged(message)
    if message.files:
        urls = [data_url(file, read) for file in message.files]
        turn["content"] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        if message.content:
            turn["content"].append({"type": "text", "text": message.content})
    return turn | (message.native or {})


def _content(message: Json) -> str:
    parts = objects(message, "content")
    return text(message, "content") or "".join(text(part, "text") for part in parts)


def _thinking(message: Json) -> str:
    # Servers that fill several of these fields put the same text in each.
    details = objects(message, "reasoning_details")
    return (
        text(message, "reasoning_content")
        or text(message, "reasoning")
        or "".join(text(detail, "text") or text(detail, "summary") for detail in details)
    )


def _llama_cpp(props: Any) -> Identity:
    build, template = text(props, "build_info"), text(props, "chat_template")
    return Identity(
        quantisation=text(props, "model_ftype") or None,
        server=f"llama.cpp {build}" if build else None,
        template_sha256=sha256(template.encode()) if template else None,
    )


def _vllm(model: Model, about: Any, models: Any) -> Identity | Fault:
    served = [text(each, "id") for each in objects(models, "data")]
    if served and model.id not in served:
        return Fault("stop", f'vLLM does not serve "{model.id}". {suggest(model.id, served)}')
    version = text(about, "version")
    return Identity(server=f"vLLM {version}" if version else None)
