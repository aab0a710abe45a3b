"""Runs the embedded engine on every worker, as one server that the driver calls."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from evenhand.config.calls import Executor
from evenhand.config.model import Model
from evenhand.core.cache import cache_folder
from evenhand.core.errors import Unfair
from evenhand.core.hashing import sha256_file
from evenhand.core.records.calls import Identity
from evenhand.engine.ray.parcels import Parcel, pack
from evenhand.engine.ray.pool import Actor, Pool, Worker, worker_name
from evenhand.models.backends.llama_engine import Engine, engine_identity
from evenhand.models.backends.servers import Delivery
from evenhand.models.backends.weights import weights_digest
from evenhand.models.wire.base import Fault, WireReply, WireRequest

_CHUNK = 32 * 2**20

Order = Parcel[tuple[Model, WireRequest, bytes]]


class WeightsCache:
    def __init__(self) -> None:
        self._folder = cache_folder() / "received"
        self._verified: dict[str, Path] = {}

    def find(self, digest: str) -> Path | None:
        """Return the file that has this hash. One that only has the name does not count."""
        path = self._folder / f"{digest}.gguf"
        if digest not in self._verified and path.is_file() and weights_digest(path) == digest:
            self._verified[digest] = path
        return self._verified.get(digest)

    def receive(self, digest: str, offset: int, chunk: bytes) -> None:
        """Take a file piece by piece. An empty piece ends it."""
        partial = self._folder / f"{digest}.{os.getpid()}.partial"
        self._folder.mkdir(parents=True, exist_ok=True)
        with partial.open("ab" if offset else "wb") as file:
            file.write(chunk)
        if chunk:
            return
        if (found := sha256_file(partial)) != digest:
            partial.unlink()
            raise Unfair(
                f"input_mismatch: the weights that reached a worker have the hash {found[:12]}, "
                f"and the study's have {digest[:12]}. Check that the file is not being written "
                "to, and run again."
            )
        partial.replace(self._folder / f"{digest}.gguf")


class EngineActor(Actor):
    def __init__(self, executor: Executor) -> None:
        self._engine = Engine(threads=max(1, int(executor.cpus)), on_gpu=executor.gpus > 0)
        self._shelf = WeightsCache()

    async def holds(self, digest: str) -> bool:
        """Return whether this worker has the weights with this hash."""
        return self._shelf.find(digest) is not None

    async def receive(self, digest: str, offset: int, chunk: bytes) -> None:
        """Take one piece of a file of weights."""
        self._shelf.receive(digest, offset, chunk)

    async def send(self, digest: str, order: Order, timeout_s: float) -> Delivery | Fault | None:
        """Answer one request, or return None to ask for the weights."""
        if (path := self._shelf.find(digest)) is None:
            return None
        got = await self._engine.send(path, *order.open(), timeout_s)
        if isinstance(got, Fault):
            return got
        reply = WireReply(got.reply.status, dict(got.reply.headers), got.reply.body)
        return replace(got, reply=reply, worker=worker_name())


class ClusterServer:
    address = "the cluster"

    def __init__(self, model: Model, path: Path, pool: Pool) -> None:
        self.slots: int | None = pool.size
        self._model, self._path, self._pool = model, path, pool
        self._identity = engine_identity(path)
        self._digest = self._identity.digest or ""

    async def identify(self) -> Identity:
        """Return what the weights say of themselves."""
        return self._identity

    async def send(
        self, wire: WireRequest, body: bytes | None, timeout_s: float
    ) -> Delivery | Fault:
        """Send a request to the least busy worker, and the weights too if it lacks them."""
        order = pack((self._model, wire, body))

        async def on(worker: Worker) -> Delivery | Fault:
            while True:
                got = await worker.actor.send.remote(self._digest, order, timeout_s)
                if isinstance(got, Delivery | Fault):
                    return got
                await self._send_weights(worker)

        return await self._pool.run(on)

    async def close(self) -> None:
        """Do nothing: the pool serves other models too, and its fleet closes it."""

    async def _send_weights(self, worker: Worker) -> None:
        async with worker.receiving:
            if await worker.actor.holds.remote(self._digest):
                return
            with self._path.open("rb") as file:
                while True:
                    offset, chunk = file.tell(), await asyncio.to_thread(file.read, _CHUNK)
                    await worker.actor.receive.remote(self._digest, offset, chunk)
                    if not chunk:
                        return
