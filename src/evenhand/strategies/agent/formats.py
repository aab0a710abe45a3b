"""Offers tools and returns their results: in the API's own fields, or as JSON text."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.messages import Message, Tool, ToolCall
from evenhand.core.records.results import Step
from evenhand.models.wire.strict import CHOICE, takes_null
from evenhand.strategies.agent.unparsed import LEFT_IN_TEXT, holds_call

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
        call, result = reply.tool_calls[0], results[0]
        said = _text({"tool": call.name, "arguments": call.arguments})
        got = f"{call.name} returned: {result.output or _EMPTY}"
        return Message("assistant", said), Message("user", got)

    def _given(self, action: _Action) -> dict[str, Any]:
        """Such a server has the model write null for an argument that it leaves out."""
        tool = next((tool for tool in self.tools if tool.name == action.tool), None)
        schemas = tool.parameters["properties"] if tool else {}
        return {
            name: value
            for name, value in action.arguments.items()
            if value is not None or takes_null(schemas.get(name, {}))
        }


def _line(tool: Tool) -> str:
    arguments = ", ".join(
        f"{name}{'' if name in tool.parameters['required'] else '?'}: "
        + (schema["type"] if schema.keys() == {"type"} else _text(schema))
        for name, schema in tool.parameters["properties"].items()
    )
    return f"{tool.name}({arguments}): {tool.description}"


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
