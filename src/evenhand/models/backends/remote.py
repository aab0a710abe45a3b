"""Talks to a model's server, somewhere on the network."""

import asyncio
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from evenhand.config.model import Model
from evenhand.core.records.calls import Identity
from evenhand.models.backends.routes import is_loopback
from evenhand.models.backends.servers import Delivery, Unreachable, outage
from evenhand.models.backends.transport import Transport
from evenhand.models.backends.weights import gguf_identity
from evenhand.models.wire import provider_for
from evenhand.models.wire.base import Fault, WireReply, WireRequest


class RemoteServer:
    slots: int | None = None

    def __init__(self, model: Model, base_url: str, key: str | None, is_replica: bool) -> None:
        self.address = base_url
        self._model, self._provider = model, provider_for(model)
        self._worker = base_url if is_replica else None
        self._transport = Transport(base_url, key, self._provider.auth(model, key) if key else {})
        self._identity = Identity()
        self._honoured: Mapping[str, tuple[object, ...]] = {}

    async def identify(self) -> Identity:
        """Ask the server what it serves, and wait a little for one that is starting."""
        waits = iter((0.2, 0.5, 1, 2))
        while isinstance(found := await self._probe(), Fault):
            wait_s = next(waits, None)
            if found.then != "retry" or isinstance(found, Unreachable) or wait_s is None:
                raise outage(self._model, self.address, found)
            await asyncio.sleep(wait_s)
        self._identity = found
        return found

    async def send(
        self, wire: WireRequest, body: bytes | None, timeout_s: float
    ) -> Delivery | Fault:
        """Send one request over HTTP."""
        for key, values in self._honoured.items():
            if wire.body and key in wire.body and wire.body[key] not in values:
                return Fault(
                    "stop",
                    f"it would ignore {key}={str(wire.body[key]).lower()}. "
                    f"Set decoding.{key} to one of: {', '.join(map(str, values)).lower()}",
                )
        reply = await self._transport.exchange(wire, body, timeout_s)
        return reply if isinstance(reply, Fault) else Delivery(reply, self._identity, self._worker)

    async def close(self) -> None:
        """Close the connections."""
        await self._transport.close()

    async def _probe(self) -> Identity | Fault:
        replies = []
        for probe in self._provider.probes(self._model):
            reply = await self._ask_about_itself(probe)
            if isinstance(reply, Unreachable):
                return reply
            # A server need not answer questions about itself in order to answer calls.
            replies.append(WireReply(404, {}, b"") if isinstance(reply, Fault) else reply)
        self._honoured = self._provider.honoured(tuple(replies))
        identity = self._provider.identity(self._model, tuple(replies))
        if isinstance(identity, Identity) and not identity.digest and is_loopback(self.address):
            return _with_local_weights(identity, replies)
        return identity

    async def _ask_about_itself(self, probe: WireRequest) -> WireReply | Fault:
        """Asks again after a hiccup, which would otherwise pass for a server with no digest."""
        body = None if probe.body is None else msgspec.json.encode(probe.body)
        for _ in range(3):
            reply = await self._transport.exchange(probe, body, 20)
            if isinstance(reply, Unreachable) or reply.status not in (500, "error"):
                break
        return reply


def _with_local_weights(identity: Identity, replies: list[WireReply]) -> Identity:
    """llama-server gives no digest, but names its file, which on this machine we can hash."""
    for reply in replies:
        if named := re.search(rb'"model_path"\s*:\s*("(?:[^"\\]|\\.)*\.gguf")', reply.body):
            path = Path(msgspec.json.decode(named[1]))
            if path.is_absolute() and path.is_file():
                weights = gguf_identity(path)
                return msgspec.structs.replace(
                    identity, digest=weights.digest, quantisation=weights.quantisation
                )
    return identity
