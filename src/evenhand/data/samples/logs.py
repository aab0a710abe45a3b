"""Reads a conversation as OpenAI's chat and Responses APIs and Anthropic's API log it."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message, Role, ToolCall
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import as_reference, call_in
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.columns import MISSING, follow, parsed

_TURN = 'Write each turn like {"role": "user", "content": "..."}.'
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_THINKING = ("thinking", "redacted_thinking", "reasoning")
"""Left out: it is the logged model's own, and no other model could read it."""
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""What every vendor takes as a call's id."""


def conversation_in(row: TableRow, path: str = "messages") -> tuple[Message, ...]:
    """Return the conversation in a row's `messages`, which came from the dotted `path`.

    The cell holds a list of turns, or a whole request. A system text that the API keeps beside the
    turns becomes the first of them.
    """
    cell = row.values.get("messages")
    if cell is None or (not isinstance(cell, list | dict) and not as_text(cell)):
        return ()
    if isinstance(turns := parsed(cell), dict):
        request, name = turns, "messages" if "messages" in turns else "input"
        turns = request.get(name)
        if name == "input" and isinstance(turns, str):
            turns = [{"role": "user", "content": turns}]
    else:
        above, _, name = path.rpartition(".")
        request = parsed(follow(row.values, above)) if above else row.values
    if not isinstance(turns, list):
        raise InputError(f"{row.where}: messages is not a JSON list of turns. {_TURN}")
    messages = _Log(row.where).read(turns)
    if messages and (system := _system_beside(request, name, row)):
        is_there = messages[0] == Message("system", system)
        return messages if is_there else (Message("system", system), *messages)
    return messages


def system_columns(config: Samples) -> set[str]:
    """Return the columns in which a logged system message may stand, alone or in its request."""
    path = config.columns.get("messages", "messages")
    return {"system", path.partition(".")[0], *(["instructions"] if path == "input" else ())}


def without_last_turn(
    messages: tuple[Message, ...], where: str, option: str
) -> tuple[tuple[Message, ...], Any]:
    """Take the last assistant turn off a conversation, and return the rest and that as a reference.

    What follows that turn, such as the user's thanks, is dropped with it.
    """
    roles = [message.role for message in messages]
    start = end = max((n + 1 for n, role in enumerate(roles) if role == "assistant"), default=0)
    while start and roles[start - 1] == "assistant":
        start -= 1
    if "user" not in roles[:start]:
        lacks = "has no assistant turn after a user's" if messages else "is not under `messages`"
        raise InputError(
            f"{where}: the conversation {lacks}, so {option} has none to take. Remove the row, or "
            "name the columns of the messages and the reference in `columns`."
        )
    return messages[:start], _as_reference(messages[start:end], where)


def logged_reply(cell: Any, where: str) -> Any:
    """Return a logged assistant message or API response as a reference, and any other as it is."""
    turns = parsed(cell)
    if isinstance(turns, dict) and turns.get("object") == "response":
        turns = turns.get("output")
    elif (message := follow(turns, "choices.0.message")) is not MISSING:
        turns = message
    turns = turns if isinstance(turns, list) else [turns]
    if not turns or not all(isinstance(turn, dict) and _is_the_models(turn) for turn in turns):
        return cell
    where = f"{where}, reference"
    return _as_reference(_Log(where).read(turns), where)


def _is_the_models(turn: dict[str, Any]) -> bool:
    return turn.get("role") == "assistant" or turn.get("type") in ("function_call", "reasoning")


def _as_reference(turns: tuple[Message, ...], where: str) -> Any:
    calls = [call for turn in turns for call in turn.tool_calls]
    if broken := next((call for call in calls if call.malformed), None):
        raise InputError(
            f"{where}: the arguments of the call to {excerpt(broken.name)} are not a JSON object, "
            "so it cannot be the reference. Correct them, or remove the row."
        )
    if not (reference := as_reference(calls) or "\n".join(one.content for one in turns).strip()):
        raise InputError(f"{where}: the last assistant turn is empty. Fill it in, or remove it.")
    return reference


def _system_beside(request: Any, name: str, row: TableRow) -> str:
    """Anthropic's `system`, or the Responses API's `instructions`."""
    key = "instructions" if name == "input" else "system"
    given = request.get(key) if isinstance(request, dict) else None
    given = row.values.get("system") if given is None else given
    blocks = parsed(given)
    if isinstance(blocks, list) and all(isinstance(one, dict) and "text" in one for one in blocks):
        return "\n\n".join(str(one["text"]) for one in blocks)
    return given if isinstance(given, str) and given.strip() else ""


class _Log:
    """Reads one conversation's turns in order, and pairs each tool result with its call."""

    def __init__(self, where: str) -> None:
        self._row = self._where = where
        self._messages: list[Message] = []
        self._waiting: list[tuple[str, ToolCall]] = []
        """The calls that have no result yet, each after the id that the log gives it."""
        self._ids: set[str] = set()
        self._numbers = count(1)

    def read(self, turns: list[Any]) -> tuple[Message, ...]:
        for number, turn in enumerate(turns, 1):
            self._where = f"{self._row}, turn {number}"
            self._take(turn if isinstance(turn, dict) else {})
        return tuple(self._messages)

    def _take(self, turn: dict[str, Any]) -> None:
        kind, role = turn.get("type"), _ROLES.get(str(turn.get("role")).lower())
        if kind == "function_call":
            self._say("assistant", "", [turn])
        elif kind == "function_call_output":
            self._answer(turn.get("call_id"), None, turn.get("output"))
        elif role == "tool":
            name = turn.get("name") or turn.get("tool_name")
            self._answer(turn.get("tool_call_id"), name, turn.get("content"), turn.get("is_error"))
        elif role:
            self._take_message(role, turn)
        elif kind not in _THINKING:
            what = f"{excerpt(kind)} cannot be sent" if isinstance(kind, str) else "the role is"
            how = " to another model" if isinstance(kind, str) else " none of " + ", ".join(_ROLES)
            raise InputError(f"{self._where}: {what}{how}. {_TURN}")

    def _take_message(self, role: Role, turn: dict[str, Any]) -> None:
        content, listed = turn.get("content"), parsed(turn.get("tool_calls")) or []
        calls = [*listed] if isinstance(listed, list) else [listed]
        calls += filter(None, [turn.get("function_call")])
        blocks, results = [], 0
        for block in content if isinstance(content, list) else ():
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "tool_result":
                results += 1
                said, failed = block.get("content"), block.get("is_error")
                self._answer(block.get("tool_use_id"), None, said, failed)
            elif kind == "tool_use":
                calls.append(block)
            elif kind not in _THINKING:
                blocks.append(block)
        if content is None:
            content = turn.get("refusal") or ("" if calls else None)
        text = self._text(blocks if isinstance(content, list) else content)
        if calls and role != "assistant":
            raise InputError(f"{self._where}: only an assistant's turn calls tools. Correct it.")
        if text or calls or not (results or (content and not blocks)):
            self._say(role, text, calls)

    def _say(self, role: Role, text: str, calls: list[Any]) -> None:
        last = self._messages[-1] if self._messages else None
        # The Responses API logs a turn's text and each of its calls as items of their own.
        goes_on = last is not None and last.role == role == "assistant" and (calls or self._waiting)
        if self._waiting and not goes_on:
            raise InputError(
                f"{self._where}: the call to {excerpt(self._waiting[0][1].name)} before it has no "
                "result, which no API takes. Add the result, or end the conversation at the call."
            )
        message = Message(role, text, tool_calls=tuple(self._calls(calls)))
        if last and goes_on:
            self._messages.pop()
            text = "\n".join(filter(None, (last.content, text)))
            message = replace(last, content=text, tool_calls=last.tool_calls + message.tool_calls)
        self._messages.append(message)

    def _calls(self, logged: list[Any]) -> Iterator[ToolCall]:
        for one in logged:
            if (call := call_in(one)) is None:
                raise InputError(f"{self._where}: a tool call has no name. Correct it.")
            id = call.id
            while id in self._ids or not _PORTABLE_ID.fullmatch(id):
                id = f"call_{next(self._numbers)}"
            self._ids.add(id)
            self._waiting.append((call.id, replace(call, id=id)))
            yield self._waiting[-1][1]

    def _answer(self, id: Any, name: Any, content: Any, failed: Any = False) -> None:
        for place, (logged_id, call) in enumerate(self._waiting):
            if logged_id == str(id) if id and logged_id else name in (None, call.name):
                del self._waiting[place]
                result = Message("tool", self._result(content), answers=call, is_error=bool(failed))
                self._messages.append(result)
                return
        raise InputError(
            f"{self._where}: this tool result answers no call of the assistant's turn before it. "
            "Correct its id, or add the call."
        )

    def _result(self, content: Any) -> str:
        if content is None or isinstance(content, str):
            return content or ""
        kinds = [follow(one, "type") for one in content] if isinstance(content, list) else []
        if kinds and all(str(kind).endswith(("text", "image", "image_url")) for kind in kinds):
            return self._text(content)
        return msgspec.json.encode(content, enc_hook=str).decode()

    def _text(self, content: Any) -> str:
        if isinstance(content, list):
            texts = [_text_of(block) for block in content]
            if all(isinstance(text, str) for text in texts):
                return "".join(texts)
        if not isinstance(content, str):
            raise InputError(
                f"{self._where} is not text alone, or text with tool calls. {_TURN} "
                "Images go in the files column."
            )
        return content


def _text_of(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    return block.get("refusal") if block.get("text") is None else block["text"]
