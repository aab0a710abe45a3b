"""Turns whatever an application gave back into a completion, with no key left in it."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from evenhand.config.secrets import hide
from evenhand.core.records.calls import Completion, Usage
from evenhand.models.wire.base import Fault, Json
from evenhand.models.wire.status import Said, calls_among, conclude
from evenhand.models.wire.untrusted import decode, excerpt

MOST_ANSWER_BYTES = 50_000_000
TOO_LARGE = Fault("give_up", f"the answer has over {MOST_ANSWER_BYTES:,} bytes, the limit")

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)] | None


class _Usage(msgspec.Struct):
    """Under our names or OpenAI's, so that an application can pass on what its model said."""

    input_tokens: _Count = None
    output_tokens: _Count = None
    thinking_tokens: _Count = None
    prompt_tokens: _Count = None
    completion_tokens: _Count = None

    def ours(self) -> Usage:
        return Usage(
            self.prompt_tokens if self.input_tokens is None else self.input_tokens,
            self.completion_tokens if self.output_tokens is None else self.output_tokens,
            self.thinking_tokens,
        )


class _Bill(msgspec.Struct):
    usage: _Usage | None = None
    cost_usd: Annotated[float, msgspec.Meta(ge=0)] | None = None


@dataclass(frozen=True)
class AnswerReader:
    output: str | None
    """The dotted path of the text in a mapping."""
    keys: tuple[str, ...]

    def of_value(self, value: object) -> Completion | Fault:
        """Make a completion of what a function returned.

        By way of JSON, so that a function's answer is read as a service's would be.
        """
        try:
            data = msgspec.json.encode(value, enc_hook=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            return self.wrong_shape(f"it cannot be written as JSON ({error})")
        # JSON would make text of bytes, a date and much else that is no answer.
        if data.startswith(b'"') and not isinstance(value, str):
            return self.wrong_shape(f"it is of type {type(value).__name__}")
        return self.of_bytes(data, is_json=True)

    def of_bytes(self, data: bytes, is_json: bool = False) -> Completion | Fault:
        """Make a completion of what a command printed or a service sent.

        Printed words and numbers are text, unless they are said to be JSON.
        """
        if len(data) > MOST_ANSWER_BYTES:
            return TOO_LARGE
        value = decode(data := hide(data, self.keys))
        if is_json or isinstance(value, str | dict | list) or data.strip() == b"null":
            return self._read(value, data)
        try:
            printed = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            return self.wrong_shape("it is not UTF-8")
        if printed.lstrip().startswith('{"'):
            return self.wrong_shape("it is not one whole JSON object", data)
        return self._read(printed.removesuffix("\n").removesuffix("\r"), data)

    def shown(self, text: str) -> str:
        """Quote an application's own words, with no key in them, as a reason."""
        return excerpt(hide(text.encode(errors="replace"), self.keys).decode())

    def wrong_shape(self, problem: str, data: bytes = b"") -> Completion:
        """Make the completion for an answer in which no output can be found."""
        wanted = f"text at `{self.output}`" if self.output else "text, or text under `output`"
        seen = f": {data.decode(errors='replace')}" if data.strip() else ""
        reason = f"wrong_shape: an answer is {wanted}, but {self.shown(problem + seen)}"
        return Completion(status="invalid_output", reason=reason)

    def _read(self, value: Any, data: bytes) -> Completion | Fault:
        if isinstance(value, str) and not self.output:
            value = {"output": value}
        text, rest = _taken(value, path := (self.output or "output").split("."))
        calls = calls_among(beside := _beside(value, path))
        if text is None and calls:
            text, rest = "", rest or beside
        if not isinstance(text, str):
            return self.wrong_shape("this came", data)
        try:
            bill = msgspec.convert(rest, _Bill, strict=False)
        except msgspec.ValidationError as error:
            reason = f"wrong_shape: `usage` holds token counts and `cost_usd` a number. {error}"
            return Completion(status="invalid_output", reason=reason, output=text)
        usage = (bill.usage or _Usage()).ours()
        got = conclude(Said(output=text, tool_calls=calls, usage=usage), "done")
        if isinstance(got, Fault):
            return got
        extras = {key: one for key, one in rest.items() if key not in _Bill.__struct_fields__}
        return replace(got.completion, cost_usd=bill.cost_usd, extras=extras or None)


def _taken(value: Any, path: list[str]) -> tuple[Any, Json]:
    """What lies at the end of the path, and all that stands beside the way there."""
    if not path:
        return value, {}
    step, *further = path
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return _taken(value[int(step)], further)
    if not isinstance(value, dict) or step not in value:
        return None, {}
    found, inner = _taken(value[step], further)
    beside = {key: one for key, one in value.items() if key != step}
    return found, beside | ({step: inner} if inner else {})


def _beside(value: Any, path: list[str]) -> Json:
    """The mapping that holds the output, or would."""
    holder = _taken(value, path[:-1])[0]
    return holder if isinstance(holder, dict) else {}


def _plain(value: Any) -> Any:
    """Pydantic's and NumPy's values as data, and any other as its text."""
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys"):
        return dict(value)
    return str.__str__(value) if isinstance(value, str) else str(value)
