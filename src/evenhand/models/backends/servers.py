"""Defines a server of a model's calls: one over HTTP, the embedded engine, or a cluster."""

from dataclasses import dataclass
from typing import Protocol

from evenhand.config.model import Model
from evenhand.core.errors import Outage
from evenhand.core.records.calls import Identity
from evenhand.models.wire.base import Fault, WireReply, WireRequest


@dataclass(frozen=True)
class Delivery:
    """A reply, and who gave it."""

    reply: WireReply
    identity: Identity
    worker: str | None = None
    hardware: str | None = None
    latency_s: float | None = None
    """Where the call also waited, as for a model to load: the time of the exchange alone."""


@dataclass(frozen=True)
class Unreachable(Fault):
    """No connection was made, which is never the sample's doing."""


class Server(Protocol):
    address: str
    """Arms whose servers have one address share its limits."""
    slots: int | None
    """How many calls it can work on at once, where that is known."""

    async def identify(self) -> Identity:
        """Get ready for calls, and say what is served. Raise an EvenhandError where that fails."""

    async def send(
        self, wire: WireRequest, body: bytes | None, timeout_s: float
    ) -> Delivery | Fault:
        """Send one request, and return the reply or what went wrong."""

    async def close(self) -> None:
        """Release whatever the server holds."""


def outage(model: Model, address: str, fault: Fault) -> Outage:
    """Make the error for a server that does not serve, with the remedy."""
    remedy = "Then run again"
    if isinstance(fault, Unreachable):
        start = "Start it with `ollama serve`" if model.provider == "ollama" else "Start the server"
        remedy = f"{start}, or correct base_url in the model's file. Then run again"
    elif model.provider in ("python", "command"):
        remedy = "Correct the application or what it calls, and run again"
    elif fault.then != "stop":
        remedy = "Run again once the server is well"
    elif model.api_key_env:
        remedy = f"The key was read from {model.api_key_env}. Once that is put right, run again"
    return Outage(
        f"{address} is not serving {model.id}: {fault.reason.rstrip('.')}. "
        f"{remedy}: finished calls are kept."
    )
