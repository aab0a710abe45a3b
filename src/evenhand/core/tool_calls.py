"""Reads tool calls in the forms that vendors and people write them, and writes them in ours.

As a reference, calls are a list: `[{"name": "refund", "arguments": {"order": 7}}]`.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from evenhand.core.records.messages import Message, ToolCall

_ARGUMENTS = ("arguments", "input", "args", "parameters")


def tool_call(id: str, name: str, arguments: Any) -> ToolCall:
    """Make a call from arguments that are an object, the JSON text of one, or absent."""
    parsed = _parsed(arguments)
    if isinstance(parsed, dict):
        return ToolCall(id, name, parsed)
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        return ToolCall(id, name, {})
    written = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return ToolCall(id, name, {}, malformed=written)


def call_in(value: Any) -> ToolCall | None:
    """Read one call in our form, OpenAI's or Anthropic's. Return None if it is not one."""
    if not isinstance(value, dict):
        return None
    inner = value["function"] if isinstance(value.get("function"), dict) else value
    if not isinstance(name := inner.get("name"), str) or not name:
        return None
    arguments = next((inner[key] for key in _ARGUMENTS if key in inner), None)
    id = value.get("call_id") or value.get("id") or ""
    return tool_call(str(id), name, inner.get("malformed") or arguments)


def calls_in(value: Any) -> tuple[ToolCall, ...] | None:
    """Read one call or a list of them, which may be JSON text. Return None for anything else."""
    value = _parsed(value)
    if isinstance(value, dict):
        value = value.get("tool_calls", [value])
    if not isinstance(value, list):
        return None
    calls = tuple(filter(None, map(call_in, value)))
    return calls if len(calls) == len(value) else None


def as_reference(calls: Iterable[ToolCall]) -> list[dict[str, Any]]:
    """Return calls as a list of `name` and `arguments`, without their ids."""
    return [{"name": call.name, "arguments": call.malformed or call.arguments} for call in calls]


def arguments_text(call: ToolCall) -> str:
    """Return a call's arguments as JSON, or as they were written where they are malformed."""
    return call.malformed or msgspec.json.encode(call.arguments).decode()


def as_logged_call(call: ToolCall) -> dict[str, Any]:
    """Return a call as OpenAI's chat API has it."""
    function = {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call.id, "type": "function", "function": function}


def as_logged(message: Message) -> dict[str, Any]:
    """Return a turn's text, calls and result as OpenAI's chat API has them."""
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        turn["tool_calls"] = list(map(as_logged_call, message.tool_calls))
    if message.answers:
        turn["tool_call_id"] = message.answers.id
    return turn


def with_calls(text: str, calls: Iterable[ToolCall]) -> str:
    """Return a turn as a person or a model judge reads it: its text, and a line for each call."""
    lines = [f"[tool call] {call.name}({arguments_text(call)})" for call in calls]
    return "\n".join([text, *lines] if text else lines)


def _parsed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError):
        return value
