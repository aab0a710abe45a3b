"""Offers tools and returns their results: in the API's own fields, or as JSON text."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from evenhand.config.study import Arm
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.messages import Message, Tool, ToolCall
from evenhand.core.records.results import Result, Step
from evenhand.models.wire.strict import CHOICE, takes_null
from evenhand.strategies.unparsed import LEFT_IN_TEXT, holds_call

_HOW = (
    'Reply in JSON. To use a tool, reply {"tool": NAME, "arguments": {...}} and you will get its '
    'result. To finish, reply {"answer": TEXT}. The tools are:'
)
_NO_ACTION = "The reply is no tool call or answer in JSON. Check that the server obeys a schema."
_EMPTY = "(nothing)"


class Native:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tuple(tools)

    def opening(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """Return the messages to freeze."""
        return messages

    def offer(self, request: Request) -> Request:
        """Add the tools to a request."""
        return replace(request, tools=self.tools)

    def read(self, reply: Completion) -> Completion:
        """Return the reply as it is, or as an error where the server left a call in its text."""
        is_final = reply.status == "ok" and not (reply.tool_calls or reply.truncated)
        if is_final and holds_call(reply.output, [tool.name for tool in self.tools]):
            return replace(reply, status="error", reason=LEFT_IN_TEXT)
        return reply

    def turns(self, reply: Completion, results: Sequence[Step]) -> tuple[Message, ...]:
        """Return what the conversation grows by, once the reply's calls have been run."""
        said = Message("assistant", reply.output, tool_calls=reply.tool_calls, native=reply.native)
        return said, *(
            Message("tool", step.output or _EMPTY, answers=call, is_error=step.status != "ok")
            for call, step in zip(reply.tool_calls, results, strict=True)
        )

    def said(self, answer: str) -> Message:
        """Return an answer as the turn that later calls carry."""
        return Message("assistant", answer)


class _Action(msgspec.Struct):
    tool: str | None = None
    arguments: dict[str, Any] = {}
    answer: str | None = None
    chosen: "_Action | None" = msgspec.field(default=None, name=CHOICE)
    """The action itself, from a server whose schemas must have one object at the root."""


class Json(Native):
    """For a model whose chat template has no tools. A schema holds each reply to one action."""

    def opening(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """Return the messages to freeze, with the tools described in the system message."""
        messages = _in_words(messages)
        if not self.tools:
            return messages
        text = "\n".join([_HOW, *map(_line, self.tools)])
        if messages[0].role == "system":
            return Message("system", f"{messages[0].content}\n\n{text}"), *messages[1:]
        return Message("system", text), *messages

    def offer(self, request: Request) -> Request:
        """Add a schema to a request, by which the reply is a tool call or an answer."""
        calls = [
            _object(tool={"type": "string", "enum": [tool.name]}, arguments=tool.parameters)
            for tool in self.tools
        ]
        return replace(request, json_schema={"anyOf": [*calls, _object(answer={"type": "string"})]})

    def read(self, reply: Completion) -> Completion:
        """Read the tool call or the answer in a reply's JSON."""
        # What a reply that was cut off counts as is for failures.truncated to say.
        if reply.status != "ok" or reply.truncated:
            return reply
        try:
            action = msgspec.json.decode(reply.output, type=_Action)
        except (msgspec.DecodeError, RecursionError):
            action = _Action()
        if action.chosen:
            action = replace(action.chosen, arguments=self._given(action.chosen))
        if action.tool:
            call = ToolCall("", action.tool, action.arguments)
            return replace(reply, output="", tool_calls=(call,))
        if action.answer is not None:
            return replace(reply, output=action.answer)
        return replace(reply, status="invalid_output", reason=_NO_ACTION)

    def turns(self, reply: Completion, results: Sequence[Step]) -> tuple[Message, ...]:
        """Return what the conversation grows by, once the reply's call has been run."""
        return _in_words(super().turns(reply, results))

    def said(self, answer: str) -> Message:
        """Return an answer as the turn that later calls carry."""
        return super().said(_text({"answer": answer}) if self.tools else answer)

    def _given(self, action: _Action) -> dict[str, Any]:
        """Such a server has the model write null for an argument that it leaves out."""
        tool = next((tool for tool in self.tools if tool.name == action.tool), None)
        schemas = tool.parameters.get("properties", {}) if tool else {}
        return {
            name: value
            for name, value in action.arguments.items()
            if value is not None or takes_null(schemas.get(name, {}))
        }


def format_for(arm: Arm, tools: Sequence[Tool], key: str) -> Native:
    """Return the form in which an arm's model is offered these tools."""
    if arm.model.tool_format == "native":
        return Native(tools)
    if tools and arm.decoding.json_schema:
        raise InputError(
            f"{key}: model.tool_format=json sends a schema of its own. "
            "Set decoding.json_schema to null."
        )
    return Json(tools)


def check_calls_are_parsed(arm: str, results: Sequence[Result]) -> None:
    """Stop where a server left a tool call in its text. One that parsed another has a parser."""
    parsed = any(one.tool_calls or any(step.tool_calls for step in one.steps) for one in results)
    if not parsed and any(result.reason == LEFT_IN_TEXT for result in results):
        raise InputError(f"Smoke stopped the run, since {arm} had {LEFT_IN_TEXT}")


def _in_words(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Tool calls and results as plain turns, since a chat template with no tools drops them."""
    turns = []
    for one in messages:
        if one.answers:
            one = Message("user", f"{one.answers.name} returned: {one.content or _EMPTY}")
        elif one.tool_calls:
            calls = (_text({"tool": c.name, "arguments": c.arguments}) for c in one.tool_calls)
            one = Message("assistant", "\n".join(filter(None, (one.content, *calls))))
        turns.append(one)
    return tuple(turns)


def _line(tool: Tool) -> str:
    arguments = ", ".join(
        f"{name}{'' if name in tool.parameters.get('required', ()) else '?'}: "
        + (schema["type"] if _is_plain(schema) else _text(schema))
        for name, schema in tool.parameters.get("properties", {}).items()
    )
    return f"{tool.name}({arguments}): {tool.description}"


def _is_plain(schema: Any) -> bool:
    return isinstance(schema, dict) and list(schema) == ["type"] and isinstance(schema["type"], str)


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
