"""Reads the output of OpenAI's Batch API and of Anthropic's Message Batches, by `custom_id`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from evenhand.core.errors import InputError
from evenhand.data.results.recording import Recording, Wanted, convert, first_row
from evenhand.data.results.result_table import read_reshaped
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.columns import MISSING, follow

_START = re.compile(r'\s*[\[{].*"custom_id"\s*:', re.DOTALL)
_UNFINISHED = (
    "pause_turn",
    "schema_enforcement_failed",
    "max_messages",
    "steered",
    "reasoning_deadline_exceeded",
)
"""The endings that leave no whole answer, though neither the token limit nor a filter did it."""
_OF_A_REQUEST = {"custom_id", "method", "url", "body", "params"}
_WHAT = "a batch's output"


class _Block(msgspec.Struct):
    """A part of a message, or an item of the Responses API's output."""

    type: str = ""
    text: str | dict[str, Any] | None = None
    thinking: str = ""
    refusal: str = ""
    content: "list[_Block] | dict[str, Any] | None" = None
    summary: "list[_Block] | None" = None

    @property
    def parts(self) -> "list[_Block]":
        """A tool's result has an object in their place."""
        return self.content if isinstance(self.content, list) else []


class _Message(msgspec.Struct):
    content: str | list[_Block] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    text: str = ""
    finish_reason: str | None = None


class _Reply(msgspec.Struct):
    """A chat completion, a text completion, a response, or Anthropic's message."""

    model: str | None = None
    choices: list[_Choice] = []
    output: list[_Block] = []
    content: list[_Block] = []
    stop_reason: str | None = None
    incomplete_details: dict[str, Any] | None = None
    usage: dict[str, Any] | None = None
    created: float | None = None
    created_at: float | None = None


def read(wanted: Wanted, start: str) -> Recording | None:
    """Read a batch's output file, or return None where the file is not one."""
    if not _START.match(start):
        return None
    first = first_row(wanted)
    if _at(first, "body.model", "params.messages") and first.keys() <= _OF_A_REQUEST:
        raise InputError(f"{wanted.path} holds a batch's requests. Give the batch's output file.")
    is_openai = _at(first, "response.body") or _at(first, "response.status_code")
    failed = "response" in first and first["response"] is None and "error" in first
    if is_openai or failed or _at(first, "result.type"):
        return read_reshaped(wanted, lambda rows: (new for row in rows for new in _rows(row)))
    return None


def _at(value: object, *paths: str) -> Any:
    """What stands at the first of these paths to hold anything."""
    found = (follow(value, path) for path in paths)
    return next((each for each in found if each is not MISSING and each is not None), None)


def _rows(row: TableRow) -> Iterator[tuple[TableRow, dict[str, Any]]]:
    """Several choices are repeats, and the first bears the call's tokens."""
    ours: dict[str, Any] = {"sample_id": row.values.get("custom_id"), "error": _error(row.values)}
    if ours["error"]:
        yield row, ours
        return
    body = _at(row.values, "response.body", "result.message")
    reply = convert(body, _Reply, row.where, _WHAT)
    ours |= {"model": reply.model, "called_at": _time(reply.created or reply.created_at)}
    for repeat, said in enumerate(list(map(_of_choice, reply.choices)) or [_of_blocks(reply)]):
        yield row, ours | said | {"repeat": repeat} | ({} if repeat else _tokens(reply.usage))


def _error(values: dict[str, Any]) -> str | None:
    places = ("error", "response.body.error", "result.error.error", "result.error")
    if error := _at(values, *places):
        return as_text(_at(error, "message", "code", "type") or error)
    if (status := as_text(_at(values, "response.status_code"))) not in ("", "200"):
        return f"HTTP {status}"
    if (ending := _at(values, "result.type")) not in (None, "succeeded"):
        return f"the request is {ending}"
    return None


def _of_choice(choice: _Choice) -> dict[str, Any]:
    message = choice.message
    content = message.content or choice.text
    return {
        "output": message.refusal or (content if isinstance(content, str) else _text(content)),
        "thinking": message.reasoning_content or message.reasoning,
        "finish_reason": "refusal" if message.refusal else choice.finish_reason,
    }


def _of_blocks(reply: _Reply) -> dict[str, Any]:
    said = [part for item in reply.output if item.type == "message" for part in item.parts]
    thought = [item for item in reply.output if item.type == "reasoning"]
    thinking = [_text(item.parts or item.summary or []) for item in thought]
    refusal = "".join(part.refusal for part in said)
    ending = reply.stop_reason or _at(reply.incomplete_details, "reason")
    unfinished = ending in _UNFINISHED and {"status": "invalid_output", "reason": ending}
    return (unfinished or {}) | {
        "output": refusal or _text([*said, *reply.content]),
        "thinking": "".join([*thinking, *(block.thinking for block in reply.content)]),
        "finish_reason": "refusal" if refusal else ending,
    }


def _text(blocks: list[_Block]) -> str:
    return "".join(block.text for block in blocks if isinstance(block.text, str))


def _tokens(usage: dict[str, Any] | None) -> dict[str, Any]:
    # Anthropic counts the cached part of a prompt apart.
    names = ("prompt", "input", "cache_read_input", "cache_creation_input")
    counts = [count for name in names if isinstance(count := _at(usage, f"{name}_tokens"), int)]
    details = ("completion_tokens_details", "output_tokens_details")
    return {
        "input_tokens": sum(counts) if counts else None,
        "output_tokens": _at(usage, "completion_tokens", "output_tokens"),
        "thinking_tokens": _at(usage, *(f"{name}.reasoning_tokens" for name in details)),
    }


def _time(seconds: float | None) -> str | None:
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else None
    except (OverflowError, OSError, ValueError):
        return None
