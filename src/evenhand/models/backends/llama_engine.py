"""Runs llama.cpp's server inside this process, and speaks the `openai` wire format to it."""

import asyncio
import os
import secrets
import time
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from evenhand.config.model import DEFAULT_CONTEXT, Model
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Identity
from evenhand.models.backends.servers import Delivery
from evenhand.models.backends.weights import gguf_identity, gguf_path
from evenhand.models.wire.base import Fault, WireRequest

if TYPE_CHECKING:
    from evenhand.models.backends.transport import Transport

_ALL_LAYERS = 999
_SLOTS, _FLASH_ATTENTION = 1, "DISABLED"
"""With either, the rounding of one call depends on the calls beside it or before it."""


class Engine:
    """Holds one model and works on one call at a time.

    Two models would fight over the cores, and forty would not fit. Calls that share a batch change
    each other's rounding, which is enough to change a greedy answer now and then.
    """

    def __init__(self, threads: int | None = None, on_gpu: bool | None = None) -> None:
        """By default it takes all the cores, and a GPU where there is one."""
        self.hardware: str | None = None
        self._threads, self._on_gpu = threads, on_gpu
        self._loaded: tuple[Path, str, int] | None = None
        self._running: tuple[Any, Transport] | None = None
        self._turn = asyncio.Lock()

    async def send(
        self, path: Path, model: Model, wire: WireRequest, body: bytes | None, timeout_s: float
    ) -> Delivery | Fault:
        """Answer one request, and first load these weights if others are loaded."""
        wanted = (path, Path(model.id).name, model.context or DEFAULT_CONTEXT)
        async with self._turn:
            if self._running is None or self._loaded != wanted:
                await self.close()
                self._running, self._loaded = self._start(*wanted), wanted
                self._identity = engine_identity(path)
            start = time.monotonic()
            reply = await self._running[1].exchange(wire, body, timeout_s)
            if isinstance(reply, Fault):
                return reply
            return Delivery(
                reply, self._identity, hardware=self.hardware, latency_s=time.monotonic() - start
            )

    async def close(self) -> None:
        """Stop the server, if one is running."""
        if self._running:
            await self._running[1].close()
        self._running = None

    def _start(self, path: Path, name: str, context: int) -> tuple[Any, "Transport"]:
        from evenhand.models.backends.transport import Transport

        # By default the engine's threads spin while they wait for each other, which makes it
        # several times slower beside any other work. OpenMP reads this as it is loaded.
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
        try:
            import xllamacpp
        except ImportError as error:
            raise InputError(
                f"The embedded engine does not load: {error}. On a bare Linux, install OpenMP's "
                "library (`apt install libgomp1`). Or use a server, such as model=ollama."
            ) from None

        key = secrets.token_hex(16)
        params = xllamacpp.CommonParams()
        # Without an alias, each reply would name the file by its path on this machine.
        params.model.path, params.model_alias = str(path), {name}
        params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
        params.ui, params.endpoint_slots, params.warmup, params.verbosity = False, False, False, 0
        params.n_parallel, params.n_ctx = _SLOTS, context
        kinds = xllamacpp.llama_flash_attn_type
        params.flash_attn_type = kinds[f"LLAMA_FLASH_ATTN_TYPE_{_FLASH_ATTENTION}"]
        # Saved prompts would otherwise take up to 8 GB.
        params.cache_ram_mib = 256
        if threads := self._threads or _threads_asked_for():
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
        devices = usable_devices(xllamacpp.get_device_info(), self._on_gpu)
        if self._on_gpu is not None:
            params.n_gpu_layers = _ALL_LAYERS if self._on_gpu else 0
            params.no_op_offload = not self._on_gpu
        try:
            server = xllamacpp.Server(params)
        except RuntimeError as error:
            raise InputError(
                f"The embedded engine cannot load {path}: {error}. "
                "Check that the file is whole, and that it fits in memory with model.context."
            ) from None
        self.hardware = ", ".join(one["description"].strip() for one in devices)
        auth = {"authorization": f"Bearer {key}"}
        return server, Transport(f"{server.listening_address}/v1", key, auth)


def _threads_asked_for() -> int:
    """llama-server reads the same variable. On a busy machine, fewer threads are faster."""
    asked = os.environ.get("LLAMA_ARG_THREADS") or "0"
    try:
        return max(int(asked), 0)
    except ValueError:
        raise InputError(f'LLAMA_ARG_THREADS is "{asked}". Set it to a whole number.') from None


def engine_settings(model: Model) -> dict[str, Any]:
    """Return the engine's settings that can change an answer."""
    return {
        "context": model.context or DEFAULT_CONTEXT,
        "slots": _SLOTS,
        "flash_attention": _FLASH_ATTENTION.lower(),
    }


def usable_devices(devices: list[dict[str, Any]], on_gpu: bool | None) -> list[dict[str, Any]]:
    """Return the devices that the engine may use, or stop where a wanted GPU is missing."""
    gpus = [one for one in devices if one["type"].name.endswith("GPU")]
    if on_gpu and not gpus:
        raise InputError(
            "executor.gpus asks for a GPU, but the embedded engine sees none. Install xllamacpp's "
            "CUDA, ROCm or Vulkan build on the node, or set executor.gpus=0."
        )
    return [one for one in devices if on_gpu is not False or one not in gpus]


def engine_identity(path: Path) -> Identity:
    """Return what a GGUF file holds, and the version of the engine that runs it."""
    return msgspec.structs.replace(gguf_identity(path), server=f"xllamacpp {version('xllamacpp')}")


class EmbeddedServer:
    address = "the embedded engine"
    slots: int | None = _SLOTS

    def __init__(self, model: Model, root: Path, engine: Engine) -> None:
        self._model, self._engine = model, engine
        self._path = gguf_path(model, root)

    async def identify(self) -> Identity:
        """Return what the weights say of themselves."""
        return engine_identity(self._path)

    async def send(
        self, wire: WireRequest, body: bytes | None, timeout_s: float
    ) -> Delivery | Fault:
        """Have the engine answer one request."""
        return await self._engine.send(self._path, self._model, wire, body, timeout_s)

    async def close(self) -> None:
        """Stop the engine."""
        await self._engine.close()
