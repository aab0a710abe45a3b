"""The backend for a model that is served in one of the wire formats."""

import hashlib
import zlib
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from evenhand.config.model import Model
from evenhand.config.secrets import api_key
from evenhand.config.study import Arm
from evenhand.core.errors import Unfair
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.records.calls import Completion, Evidence, Request
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.models.backends import likelihood
from evenhand.models.backends.base import Backend, Call, Place
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.routes import base_urls, is_loopback
from evenhand.models.backends.servers import Server
from evenhand.models.wire import provider_for
from evenhand.models.wire.base import Answer, Fault, WireRequest
from evenhand.models.wire.dialects import name_of
from evenhand.models.wire.fixed_ids import never_moves
from evenhand.models.wire.turns import read_back


class _Written(NamedTuple):
    wire: WireRequest
    data: bytes


class WireBackend(Backend):
    paid = takes_tools = True

    def __init__(self, arm: Arm, workspace: Workspace, frozen: Mapping[str, str]) -> None:
        super().__init__(arm, workspace, frozen)
        self._provider = provider_for(arm.model)
        self._servers: list[Server] = []

    @property
    def takes_decoding(self) -> bool:
        return not self.arm.strategy.scores_text

    @property
    def route(self) -> str:
        """Replicas go by the first one's address, so that adding a replica calls nothing again."""
        return f"{self.model.provider} {self.addresses[0]}"

    @property
    def addresses(self) -> tuple[str, ...]:
        return base_urls(self.model)

    @property
    def turn(self) -> Hashable:
        return self._loaded if self._provider.takes_turns else None

    @cached_property
    def source(self) -> str:
        return sha256_json(self._scope)[:16]

    @property
    def evidence(self) -> Evidence:
        if self.model.version:
            return "version"
        if self.model.digest:
            return "weights"
        if self.watched_paths():
            return "watch"
        return "id" if never_moves(self.model) else "probe"

    @property
    def can_change_unseen(self) -> bool:
        return self._names_its_weights or bool(self.model.watch or self._local_weights)

    async def weights_now(self, fleet: Fleet) -> str | None:
        if not self._names_its_weights:
            return None
        servers = await self._servers_in(fleet)
        return (await servers[0].identify()).digest

    def answered_by(self, reply: Completion) -> str | None:
        if self._names_its_weights:
            return reply.identity.digest or ""
        return reply.served_model if self._has_fixed_id else None

    def watched_paths(self) -> list[Path]:
        return super().watched_paths() + self._local_weights

    @cached_property
    def _has_fixed_id(self) -> bool:
        return never_moves(self.model) and not self.model.version

    @cached_property
    def _names_its_weights(self) -> bool:
        """With a pin there is no need to ask, since no other weights' answers are taken."""
        is_local = name_of(self.model) == "llama.cpp" and all(map(is_loopback, self.addresses))
        return (self.model.provider == "ollama" or is_local) and not self.model.digest

    @cached_property
    def _local_weights(self) -> list[Path]:
        """A server such as vLLM knows a checkpoint by its path. A bare word is only a name."""
        path = self.workspace.root / Path(self.model.id).expanduser()
        with suppress(OSError):  # An id need not be fit for a path.
            if "/" in self.model.id or path.is_file() or any(path.glob("*.safetensors")):
                return [path] if path.exists() else []
        return []

    def unsupported(self) -> Mapping[str, str]:
        if not self.takes_decoding:
            return {}
        return self._provider.unsupported(self.model, self.arm.decoding)

    def call(self, request: Request) -> Call:
        decoding = self.arm.decoding
        if decoding.seed is not None and (request.repeat or request.draw):
            decoding = decoding.model_copy(update={"seed": request.seed_from(decoding.seed)})
        if request.continuations:
            context = request.messages[0].content
            wire = likelihood.wire_for(self.model, context, request.continuations)
        else:
            wire = self._provider.build(self.model, decoding, request, self._store.read)
        digest = sha256(data := msgspec.json.encode(wire.body))
        named = [self._scope, wire.path, dict(wire.headers), digest, request.repeat, request.draw]
        key = hashlib.sha256(msgspec.json.encode(named)).digest()
        return Call(request, key, digest, _Written(wire, data))

    def params_sent(self, call: Call) -> dict[str, Any]:
        body = msgspec.json.decode(call.body.data)
        if call.request.continuations:
            sent = read_back({}, [body["prompt"]], ())
        else:
            sent = self._provider.sent(self.model, body)
        messages = call.request.messages
        texts = tuple(message.content for message in messages if message.content)
        images = tuple(file.sha256 for message in messages for file in message.files)
        if sent.texts != texts or sent.images != images:
            what = "images" if sent.texts == texts else "messages"
            raise Unfair(
                f"input_mismatch: the body for {self.arm.name}, sample {call.request.sample_id}, "
                f"does not hold the frozen {what}. Nothing was sent. Check that the model's "
                "extra_body does not replace them."
            )
        # A strategy's schema is the same for every arm, however an API needs it spelt.
        schema = call.request.json_schema
        return sent.params if schema is None else sent.params | {"json_schema": schema}

    async def place(self, call: Call, fleet: Fleet) -> Place:
        self._servers = servers = await self._servers_in(fleet)
        # The replica follows from the sample, so that every arm gets the same mix.
        request = call.request
        server = servers[(zlib.crc32(request.sample_id.encode()) + request.repeat) % len(servers)]
        return Place(server.address, server.slots)

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        server = next(one for one in self._servers if one.address == place.address)
        wire, data = call.body
        if call.request.continuations:
            return await likelihood.scored(server, self.model, wire, timeout_s)
        delivery = await server.send(wire, data, timeout_s)
        if isinstance(delivery, Fault):
            return delivery
        # Ollama leaves the images out and answers all the same.
        if delivery.identity.blind and any(message.files for message in call.request.messages):
            return Fault(
                "stop", "the model has no vision, so it never saw the image. Choose one that has"
            )
        answer = self._provider.parse(self.model, wire.body or {}, delivery.reply)
        while isinstance(answer, Answer) and (rest := answer.rest):
            more = await server.send(wire, msgspec.json.encode(rest.body), timeout_s)
            answer = more if isinstance(more, Fault) else rest.parse(more.reply)
        if isinstance(answer, Fault):
            return answer
        completion = replace(
            answer.completion,
            identity=delivery.identity,
            worker=delivery.worker,
            hardware=delivery.hardware,
            latency_s=delivery.latency_s,
        )
        return with_images(completion, answer.images, self._store) if answer.images else completion

    async def _servers_in(self, fleet: Fleet) -> list[Server]:
        return await fleet.servers(self._served, partial(self._open, fleet))

    @property
    def _served(self) -> Model:
        """The model as the fleet knows it."""
        return self.model

    def _open(self, fleet: Fleet) -> list[Server]:
        from evenhand.models.backends.remote import RemoteServer

        key, urls = api_key(self.model, self.workspace.root), self.addresses
        return [RemoteServer(self.model, url, key, is_replica=len(urls) > 1) for url in urls]

    @cached_property
    def _store(self) -> Store:
        return self.workspace.call_store()

    @property
    def _loaded(self) -> Hashable:
        model = self.model
        return (
            model.provider,
            model.id,
            model.revision,
            model.file,
            model.quantisation,
            model.context,
        )

    @cached_property
    def _scope(self) -> list[object]:
        """What decides a reply beside the request itself."""
        model = self.model
        weights = self.frozen.get("weights") or [model.revision, model.file]
        own_calls = self.arm.name if self.arm.repeat_of else None
        scope = [self.route, model.id, weights, model.quantisation, own_calls, *self._unsent()]
        return [*scope, model.version] if model.version else scope

    def _unsent(self) -> list[object]:
        return []


def with_images(completion: Completion, images: tuple[bytes, ...], store: Store) -> Completion:
    """Store the images that came back, and add them to the completion."""
    from evenhand.data.samples.images import decoded

    files = []
    for number, data in enumerate(images, 1):
        media_type, size = decoded(data) or ("application/octet-stream", None)
        files.append(store.put(data, f"output-{number}", media_type, size))
        if size is None and completion.status == "ok":
            reason = "the returned image does not decode"
            completion = replace(completion, status="invalid_output", reason=reason)
    return replace(completion, files=tuple(files))
