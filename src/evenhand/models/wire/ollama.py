"""The wire format of Ollama's own API. Its OpenAI endpoint would ignore num_ctx, top_k
and think.
"""

from collections.abc import Mapping

from evenhand.config.model import DEFAULT_CONTEXT, Decoding, Model
from evenhand.core.hashing import sha256
from evenhand.core.records.calls import Identity, Request, Usage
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
from evenhand.models.wire.faults import not_pulled, opened, probe_fault
from evenhand.models.wire.spelling import Spelling, same_names
from evenhand.models.wire.status import Said, conclude, endings, function_calls
from evenhand.models.wire.turns import encoded, function_tools, read_back
from evenhand.models.wire.untrusted import at, count, decode, objects, text

_OPTIONS = "temperature top_p top_k min_p presence_penalty frequency_penalty repeat_penalty seed"
_SPELLING = Spelling(
    "Ollama",
    plumbing=("model", "messages", "tools", "stream", "truncate", "shift", "options.num_ctx"),
    paths=same_names(_OPTIONS, under="options.")
    | {"max_tokens": "options.num_predict", "stop": "options.stop", "json_schema": "format"},
    choices={"think": {v: {"think": v} for v in (False, True, "low", "medium", "high", "max")}},
)
_ENDINGS = endings(done="stop", length="length", give_up="load unload")


class Ollama(Provider):
    takes_turns = True

    def base_url(self, model: Model) -> str:
        return "http://127.0.0.1:11434"

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        return _SPELLING.unsupported(model, decoding, {})

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        body = {
            "model": model.id,
            "messages": [_turn(message, read) for message in request.messages],
            **function_tools(request),
            "stream": False,
            # Otherwise an overlong prompt is cut, and answered as if it were whole.
            "truncate": False,
            "shift": False,
            "options": {"num_ctx": model.context or DEFAULT_CONTEXT},
        }
        return WireRequest("/api/chat", _SPELLING.write(body, model, decoding, request, {}))

    def sent(self, model: Model, body: Json) -> Sent:
        turns = objects(body, "messages")
        return read_back(
            _SPELLING.read(body),
            (text(turn, "content") for turn in turns),
            (image for turn in turns for image in turn.get("images", ())),
        )

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        data = opened(model, reply)
        if not isinstance(data, dict):
            return data
        message, finish_reason = data.get("message"), text(data, "done_reason")
        aborted = data.get("done") is False and not finish_reason
        thinking = text(message, "thinking")
        said = Said(
            output=text(message, "content"),
            thinking=thinking,
            finish_reason=finish_reason,
            detail="Ollama stops a model that repeats one token" if aborted else "",
            tool_calls=function_calls(message),
            native={"thinking": thinking} if thinking else None,
            served_model=text(data, "model"),
            usage=Usage(count(data, "prompt_eval_count"), count(data, "eval_count")),
        )
        return conclude(said, "invalid_output" if aborted else _ENDINGS.get(finish_reason))

    def probes(self, model: Model) -> tuple[WireRequest, ...]:
        show = WireRequest("/api/show", {"model": model.id})
        return WireRequest("/api/tags"), WireRequest("/api/version"), show

    def identity(self, model: Model, replies: tuple[WireReply, ...]) -> Identity | Fault:
        if fault := probe_fault(model, replies):
            return fault
        tags, about, show = (decode(reply.body) for reply in replies)
        names = (model.id.lower(), f"{model.id.lower()}:latest")
        listed = [each for each in objects(tags, "models") if text(each, "name").lower() in names]
        if not listed and replies[0].status == 200 and replies[2].status != 200:
            return Fault("stop", not_pulled(model))
        version, template = text(about, "version"), text(show, "template")
        able = at(show, "capabilities")
        return Identity(
            digest=text(listed, 0, "digest") or None,
            quantisation=text(show, "details", "quantization_level")
            or text(listed, 0, "details", "quantization_level")
            or None,
            server=f"Ollama {version}" if version else None,
            template_sha256=sha256(template.encode()) if template else None,
            blind=isinstance(able, list) and "vision" not in able,
        )

    def honoured(self, replies: tuple[WireReply, ...]) -> Mapping[str, tuple[object, ...]]:
        """Return the values of `think` that this model takes.

        Ollama puts the model's default in place of any other value, and says nothing.
        """
        values = at(decode(replies[2].body), "thinking", "values")
        if not isinstance(values, list) or not values:
            return {}
        # To a model with levels, true means its default level.
        return {"think": (*values, True) if any(values) and True not in values else tuple(values)}


def _turn(message: Message, read: ReadFile) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.files:
        turn["images"] = [encoded(file, read) for file in message.files]
    if message.tool_calls:
        turn["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.answers:
        turn |= {"tool_name": message.answers.name, "tool_call_id": message.answers.id}
    return turn | (message.native or {})
