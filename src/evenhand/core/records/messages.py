"""A conversation, in the one shape that every provider translates from."""

from typing import Any, Literal

import msgspec

from evenhand.core.store import File

Role = Literal["system", "user", "assistant", "tool"]


class Tool(msgspec.Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


class ToolCall(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | msgspec.UnsetType = msgspec.UNSET
    """The arguments as they were written, where that is no JSON object. `arguments` is empty."""


class Message(msgspec.Struct, frozen=True, omit_defaults=True):
    role: Role
    content: str
    files: tuple[File, ...] = ()
    """Images that are sent inline."""
    tool_calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    """On a tool message: the call that it answers."""
    is_error: bool = False
    native: Any = None
    """On an assistant message: the provider's own form of the turn, to be sent back untouched."""
