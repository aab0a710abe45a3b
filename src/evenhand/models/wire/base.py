"""Defines what a wire format must do. It builds requests and parses replies, with no I/O."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from evenhand.config.model import Decoding, Model
from evenhand.core.records.calls import Completion, Identity, Request
from evenhand.core.store import File

Json = dict[str, Any]
ReadFile = Callable[[File], bytes]
Form = tuple[tuple[str, tuple[str | None, bytes, str | None]], ...]
"""Each field's name, with its file name, its bytes and their media type."""


@dataclass(frozen=True)
class WireRequest:
    """A JSON call to `path` under the model's base URL, or a GET where there is no body."""

    path: str
    body: Json | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    form: Form | None = None
    """The same body as a multipart form, to be sent where a server takes no JSON."""


@dataclass(frozen=True)
class WireReply:
    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes


@dataclass(frozen=True)
class Sent:
    """What a body really holds, read back from it."""

    params: Json
    texts: tuple[str, ...]
    """The text of each message that has any, system message first."""
    images: tuple[str, ...]
    """The SHA-256 of each inline image."""


@dataclass(frozen=True)
class Rest:
    """How to get the rest of a reply that the server gives in parts."""

    body: Json
    parse: Callable[[WireReply], "Answer | Fault"]
    """Gives the whole reply so far."""


@dataclass(frozen=True)
class Answer:
    """A finished call, which the journal keeps: ok, refused, content_filter or invalid_output."""

    completion: Completion
    images: tuple[bytes, ...] = ()
    """As returned. Whoever sent the call checks that they decode, and stores them."""
    rest: Rest | None = None


@dataclass(frozen=True)
class Fault:
    """A call that gave no answer, which the journal never keeps."""

    then: Literal["retry", "give_up", "stop"]
    """`give_up` fails this call alone. `stop` fails every call: a bad key, model or quota."""
    reason: str
    status: Literal["error", "timeout"] = "error"
    throttled: bool = False
    wait_s: float | None = None
    reply: Completion | None = None
    """An empty reply, which is the answer once the server is seen to work."""


class Provider(Protocol):
    takes_turns: bool = False
    """Its server holds one model in memory at a time."""

    def base_url(self, model: Model) -> str | None:
        """Return the address to use where the model file gives none."""

    def auth(self, model: Model, key: str) -> Mapping[str, str]:
        """Return the headers that carry a key."""
        return {"Authorization": f"Bearer {key}"}

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        """Return each set decoding key that this model lacks or ignores, and why.

        `build` omits them.
        """

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        """Build the HTTP request for one call."""

    def sent(self, model: Model, body: Json) -> Sent:
        """Read back from a body the parameters, texts and images that it sends."""

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        """Read the reply to `body`. Never raises, whatever the server wrote."""

    def probes(self, model: Model) -> tuple[WireRequest, ...]:
        """Return free requests that ask a server who it is."""
        return ()

    def identity(self, model: Model, replies: tuple[WireReply, ...]) -> Identity | Fault:
        """Read the replies to `probes`, any of which may be a 404."""
        return Identity()

    def honoured(self, replies: tuple[WireReply, ...]) -> Mapping[str, tuple[object, ...]]:
        """Read from the replies to `probes` the only values that work, for some fields of a
        body.
        """
        return {}
