"""Reads the output of OpenAI's Batch API and of Anthropic's Message Batches, by `custom_id`.

Each reply goes through its provider's `parse`, so that it is read as in a live call.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from evenhand.config.model import Model
from evenhand.core.errors import InputError
from evenhand.data.results.recording import Recording, Wanted, first_row
from evenhand.data.results.result_table import read_reshaped
from evenhand.data.tables import TableRow, as_text
from evenhand.models.wire import provider_for
from evenhand.models.wire.base import Answer, Fault, Json, WireReply
from evenhand.models.wire.untrusted import at, count, objects, text

_START = re.compile(r'\s*[\[{].*"custom_id"\s*:', re.DOTALL)
_OF_A_REQUEST = {"custom_id", "method", "url", "body", "params"}
_ECHOED = ("temperature", "top_p", "max_output_tokens")
_SECOND_FILE = (
    "OpenAI writes a batch's failed requests to a second file. If there is one, append it to the "
    "output file, so that they count as errors."
)


def read(wanted: Wanted, start: str) -> Recording | None:
    """Read a batch's output file, or return None where the file is not one."""
    if not _START.match(start):
        return None
    first = first_row(wanted)
    is_request = at(first, "body", "model") or at(first, "params", "messages")
    if is_request and first.keys() <= _OF_A_REQUEST:
        raise InputError(f"{wanted.path} holds a batch's requests. Give the batch's output file.")
    failed = "response" in first and first["response"] is None and "error" in first
    is_openai = failed or at(first, "response", "body") or at(first, "response", "status_code")
    if not (is_openai or at(first, "result", "type")):
        return None
    found = read_reshaped(wanted, lambda rows: (new for row in rows for new in _rows(row)))
    return replace(found, remarks=(_SECOND_FILE,)) if is_openai else found


def _rows(row: TableRow) -> Iterator[tuple[TableRow, Json]]:
    """Several choices are repeats, and the first bears the call's tokens."""
    provider, status, body = _reply_in(row.values)
    model = _model(provider)
    shared = {
        "sample_id": row.values.get("custom_id"),
        "called_at": _time(count(body, "created") or count(body, "created_at")),
        "params": _params(model, body) if provider == "openai_responses" else None,
    }
    for repeat, one in enumerate(_each_choice(body)):
        reply = WireReply(status, {}, json.dumps(one).encode())
        columns = _columns(provider_for(model).parse(model, {}, reply))
        yield row, shared | columns | {"repeat": repeat}


def _reply_in(values: Json) -> tuple[str, int, Any]:
    """The provider, HTTP status and body that a live call would have had."""
    if (ending := text(values, "result", "type")) == "succeeded":
        return "anthropic", 200, at(values, "result", "message")
    if ending:
        error = at(values, "result", "error", "error") or at(values, "result", "error")
        return "anthropic", 200, {"error": error or f"the request is {ending}"}
    if error := values.get("error"):
        return "openai", 200, {"error": error}
    body, status = at(values, "response", "body"), as_text(at(values, "response", "status_code"))
    is_response = at(body, "output") is not None or text(body, "object") == "response"
    code = int(status) if re.fullmatch("[0-9]{3}", status) else 200
    return "openai_responses" if is_response else "openai", code, body


@cache
def _model(provider: Any) -> Model:
    return Model.model_construct(
        provider=provider,
        id="batch",
        access="official_direct",
        dialect="generic" if provider == "anthropic" else "openai",
    )


def _each_choice(body: Any) -> list[Any]:
    """A body for each choice. The text of the older completions API is put into a message."""
    bodies = [
        body
        | {"choices": [{"message": {"content": choice.get("text")}} | choice]}
        | ({"usage": None} if position else {})
        for position, choice in enumerate(objects(body, "choices"))
    ]
    return bodies or [body]


def _columns(parsed: Answer | Fault) -> Json:
    if isinstance(parsed, Fault):
        # A request that failed inside a batch has no HTTP status of its own.
        return {"error": parsed.reason.removeprefix("HTTP 200: ")}
    reply = parsed.completion
    columns: Json = {
        "error": None,
        "model": reply.served_model,
        "output": reply.output,
        "thinking": reply.thinking,
        "truncated": reply.truncated,
        "input_tokens": reply.usage.input_tokens,
        "output_tokens": reply.usage.output_tokens,
        "thinking_tokens": reply.usage.thinking_tokens,
    }
    # A row's own status is final, so it is left out where the study's failure policy has a say.
    only_thought = reply.status == "invalid_output" and reply.thinking and not reply.output
    if reply.status == "ok" or only_thought:
        return columns
    return columns | {"status": reply.status, "reason": reply.reason}


def _params(model: Model, body: Json) -> Json:
    """A reply of the Responses API repeats the parameters of its request."""
    echoed = {name: body[name] for name in _ECHOED if body.get(name) is not None}
    if effort := text(body, "reasoning", "effort"):
        echoed["reasoning"] = {"effort": effort}
    return provider_for(model).sent(model, echoed).params


def _time(seconds: int | None) -> str | None:
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else None
    except (OverflowError, OSError, ValueError):
        return None
