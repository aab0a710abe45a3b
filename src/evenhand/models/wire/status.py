"""Gives a reply its status, from what the model said and why it stopped, in any format."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from evenhand.config.study import Failures
from evenhand.config.targets import describe_crash, load_target
from evenhand.core import tool_calls
from evenhand.core.errors import InputError
from evenhand.core.records.calls import STATUSES, Completion, Status, Usage
from evenhand.core.records.messages import ToolCall
from evenhand.core.records.results import DECLINES, Result, Step
from evenhand.core.records.rows import FAILED, Row
from evenhand.models.wire.base import Answer, Fault
from evenhand.models.wire.refusals import is_refusal
from evenhand.models.wire.thinking import set_aside
from evenhand.models.wire.untrusted import at, decode, excerpt, objects, text

Answered = Literal["done", "length", "refused", "content_filter", "invalid_output"]
Ending = Answered | Literal["retry", "give_up", "stop"]
Replied = TypeVar("Replied", Completion, Result)

UNNAMED_CALL = "unnamed_"
"""Starts the id that we give to a tool call that came with none."""

_NO_OUTPUT = "no output was recorded"
_THINK_LESS = "Switch thinking off (decoding.think=false, or low for a model that always thinks)"
TRUNCATED = "truncated: cut off at the token limit. Raise decoding.max_tokens"


class Said(msgspec.Struct, frozen=True, kw_only=True):
    """What a reply holds, whatever its format."""

    output: str = ""
    thinking: str = ""
    verbatim: bool = False
    """The turn goes back to the server untouched, so its text must stay whole."""
    finish_reason: str = ""
    detail: str = ""
    """The server's own words on why it stopped."""
    tool_calls: tuple[ToolCall | None, ...] = ()
    """None for one that has no name."""
    native: Any = None
    images: tuple[bytes, ...] = ()
    wants_image: bool = False
    revised_prompt: str = ""
    served_model: str = ""
    usage: Usage = Usage()


def endings(**reasons: str) -> Mapping[str, Ending]:
    """Make a table from finish reason to ending, given as `ending="reason reason"`."""
    table: dict[str, Any] = {word: end for end, words in reasons.items() for word in words.split()}
    return table


def conclude(said: Said, ending: Ending | None) -> Answer | Fault:
    """Turn what a model said and how it ended into an answer or a fault.

    `ending` is None for a finish reason that we do not know.
    """
    match ending:
        case None:
            return Fault("give_up", f"The reply ended in a way that is not known ({_why(said)}).")
        case "retry" | "give_up" | "stop":
            return Fault(ending, f"The server did not finish the reply ({_why(said)}).")
    return Answer(_completion(said, ending), tuple(filter(None, said.images)))


def as_recorded(row: Row, needs_output: bool = True) -> Completion:
    """Turn a row that was made elsewhere into the reply that it would have been."""
    output, thinking = set_aside(row.output or "", row.thinking or "")
    truncated, word = bool(row.truncated), row.status and row.status.lower()
    if word is None and row.reason and row.reason.startswith(FAILED):
        word = "error"
    status: Status
    reason, final = row.reason, word is not None
    if row.output is None and word in (None, "ok"):
        status, reason = ("invalid_output", _NO_OUTPUT) if needs_output else ("ok", None)
        final = final and not needs_output
    elif word is None:
        status, reason = _of_text(output, thinking, truncated)
    else:
        status = word if word in STATUSES else "error"
    return Completion(
        status=status,
        reason=reason,
        output=output,
        thinking=thinking,
        truncated=truncated,
        final=final,
    )


def as_kept(reply: Completion) -> Completion:
    """Read a reply from the journal by today's marks of thinking, which it may be older than."""
    if reply.extras and reply.status == "ok" and not reply.tool_calls:
        reply = replace(reply, tool_calls=calls_among(reply.extras))
    # A turn with tool calls is sent back, and the journal has the next call under those bytes.
    if reply.status != "ok" or reply.tool_calls:
        return reply
    output, thinking = set_aside(reply.output, reply.thinking)
    if output == reply.output:
        return reply
    status, reason = ("ok", None) if reply.files else _of_text(output, thinking, reply.truncated)
    return replace(reply, status=status, reason=reason, output=output, thinking=thinking)


def is_empty(reply: Completion) -> bool:
    """Return whether a reply is empty for no reason.

    Nothing came, and no reason for that. A server that has broken down may answer so.
    """
    if reply.status != "invalid_output":
        return False
    tried_a_tool = "call" in (reply.finish_reason or "").lower()
    said = reply.output.strip() or reply.thinking.strip() or reply.files or reply.truncated
    return not (said or tried_a_tool)


def _of_text(output: str, thinking: str, truncated: bool) -> tuple[Status, str | None]:
    if output.strip():
        return "ok", None
    said = Said(output=output, thinking=thinking)
    return _at_the_limit(said) if truncated else _at_the_end(said)


def _why(said: Said) -> str:
    return excerpt(f"{said.finish_reason or 'no finish reason'}: {said.detail}").rstrip(": ")


def _completion(said: Said, ending: Answered) -> Completion:
    if not said.verbatim:
        output, thinking = set_aside(said.output, said.thinking)
        said = replace(said, output=output, thinking=thinking)
    match ending:
        case "done":
            status, reason = _at_the_end(said)
        case "length":
            status, reason = _at_the_limit(said)
        case _:
            status, reason = ending, _why(said)
    # A call from a reply that was cut off or rejected may be incomplete, and must not be run.
    calls = tuple(filter(None, said.tool_calls)) if (ending, status) == ("done", "ok") else ()
    return Completion(
        status=status,
        reason=reason,
        output=said.output,
        thinking=said.thinking,
        truncated=ending == "length",
        finish_reason=said.finish_reason or None,
        tool_calls=calls,
        native=said.native if calls else None,
        revised_prompt=said.revised_prompt or None,
        served_model=said.served_model or None,
        usage=said.usage,
    )


def tool_call(position: int, call_id: Any, name: Any, arguments: Any) -> ToolCall | None:
    """Make a tool call, or return None where it has no name.

    Arguments may be an object, its JSON text, or absent. Any others are kept as malformed.
    """
    if not text(name):
        return None
    if isinstance(arguments, str) and isinstance(read := decode(arguments.encode()), dict):
        arguments = read
    return tool_calls.tool_call(text(call_id) or f"{UNNAMED_CALL}{position}", name, arguments)


def calls_among(fields: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    """Return the calls that an application lists under `tool_calls`, beside its output."""
    return tool_calls.calls_in(fields.get("tool_calls")) or ()


def function_calls(message: Any) -> tuple[ToolCall | None, ...]:
    """Return the tool calls of a message in OpenAI's shape, or in its older one."""
    older = at(message, "function_call")
    calls = objects(message, "tool_calls") or ([{"function": older}] if older else [])
    return tuple(
        tool_call(
            n, call.get("id"), at(call, "function", "name"), at(call, "function", "arguments")
        )
        for n, call in enumerate(calls)
    )


def _at_the_end(said: Said) -> tuple[Status, str | None]:
    if None in said.tool_calls:
        return "invalid_output", "A tool call has no name."
    if said.wants_image:
        return _of_image(said)
    if said.output.strip() or said.tool_calls:
        return "ok", None
    if said.thinking.strip():
        return "invalid_output", (
            f"thinking_only: the model stopped after thinking, with no answer. {_THINK_LESS}."
        )
    return "invalid_output", "empty: the model stopped with no answer."


def _at_the_limit(said: Said) -> tuple[Status, str | None]:
    if any(said.images) if said.wants_image else said.output.strip():
        return "ok", None
    # Some APIs hide the thinking and give only its count.
    if (said.thinking.strip() or said.usage.thinking_tokens) and not said.tool_calls:
        return "invalid_output", (
            "thinking_only: thinking used up the token limit before any answer. "
            f"{_THINK_LESS} or raise decoding.max_tokens."
        )
    return "invalid_output", (
        "truncated: the token limit came before any answer. Raise decoding.max_tokens."
    )


def _of_image(said: Said) -> tuple[Status, str | None]:
    if not said.images and is_refusal(said.output):
        return "refused", "The model declined in words, and made no image."
    if not said.images:
        return "invalid_output", "The reply holds no image."
    if not all(said.images):
        return "invalid_output", "The image does not decode: it is not base64."
    return "ok", None


def under_policy(reply: Completion, failures: Failures) -> Completion:
    """Give a reply the status that it is judged with. The journal keeps the reply as it came."""
    if reply.final:
        return reply
    if reply.status == "invalid_output" and reply.thinking.strip() and not reply.output.strip():
        if failures.thinking_only == "score":
            return replace(reply, status="ok", reason=None, output=reply.thinking)
        return reply
    if reply.status != "ok":
        return reply
    if not (reply.files or reply.tool_calls) and declines(reply.output, failures):
        return replace(reply, status="refused", reason=DECLINES)
    return _unless_cut_off(reply, failures)


def is_guessed(reply: Completion | Result | Step | Row) -> bool:
    """Say whether it is `refused` by a guess from its words, and not by the API's own statement."""
    return reply.status == "refused" and reply.reason == DECLINES


def without_guess(reply: Replied, failures: Failures) -> Replied:
    """Give the reply the status that it would have if nothing were guessed from its words."""
    if not is_guessed(reply):
        return reply
    return _unless_cut_off(replace(reply, status="ok", reason=None), failures)


def _unless_cut_off(reply: Replied, failures: Failures) -> Replied:
    if reply.truncated and failures.truncated == "invalid_output":
        return replace(reply, status="invalid_output", reason=TRUNCATED)
    return reply


def declines(text: str, failures: Failures) -> bool:
    """Say whether the text reads like a refusal to the check that `failures.refusals` names."""
    if not failures.refusals:
        return False
    check = is_refusal if failures.refusals == "builtin" else _own(failures.refusals)
    try:
        return bool(check(text))
    except Exception as error:
        raise InputError(f"failures.refusals raised {describe_crash(error)}.") from None


def _own(target: str) -> Callable[[str], object]:
    return load_target(target, "failures.refusals")
