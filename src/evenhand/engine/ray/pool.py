"""Keeps a stage's workers. Ray places and restarts them; a call goes to the least busy one."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, TypeVar

from evenhand.config.calls import Executor
from evenhand.core.context import context
from evenhand.core.errors import EvenhandError, InputError, Outage
from evenhand.engine.ray.connection import connect, last_line

T = TypeVar("T")

_SAME_INSTALL = "Install the driver's evenhand, and all that src/study imports, on every node."
Resources = Mapping[str, float]


class Actor:
    """What runs on a worker. Ray makes it anew, from the same arguments, after a loss."""

    def hello(self) -> tuple[str, str]:
        """Return the worker's name, and its version of evenhand."""
        return worker_name(), version("evenhand")


def worker_name() -> str:
    """Name this worker by its host, its node and its process."""
    import ray

    node = ray.get_runtime_context().get_node_id()[:8]
    return f"{socket.gethostname()}/{node}/{os.getpid()}"


@dataclass(eq=False)
class Worker:
    actor: Any
    name: str = ""
    busy: int = 0
    receiving: asyncio.Lock = field(default_factory=asyncio.Lock)


class Pool:
    def __init__(self, executor: Executor, kind: type[Actor], *arguments: object) -> None:
        connect(executor)
        import ray

        known = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = [node["Resources"] for node in known if node["Alive"]]
        self.size = count_workers(executor, nodes)
        remote: Any = ray.remote(num_cpus=executor.cpus, num_gpus=executor.gpus, max_restarts=-1)
        actors = remote(kind)
        self._workers = [Worker(actors.remote(*arguments)) for _ in range(self.size)]
        self._wait_s = executor.wait_s
        self._up: list[Worker] = []
        self._unfit: EvenhandError | None = None
        self._changed = asyncio.Event()
        self._joining = {one: asyncio.create_task(self._join(one)) for one in self._workers}

    async def run(self, work: Callable[[Worker], Awaitable[T]]) -> T:
        """Work that a worker took down with it is done again on another."""
        from ray.exceptions import OutOfMemoryError, RayActorError, RayError

        # One lost node can take all workers but one, and the call may meet each of them.
        for _ in range(self.size + 1):
            worker = await self._least_busy()
            worker.busy += 1
            try:
                return await work(worker)
            except RayError as error:
                if not isinstance(error, RayActorError | OutOfMemoryError):
                    raise _explained(worker, error) from None
                self._lose(worker)
            finally:
                worker.busy -= 1
        raise Outage(
            f"Workers died {self.size + 1} times on the same piece of work. Check that the model "
            "or judge fits in a node's memory and does not crash its process; Ray's logs on the "
            "node say more. Then run again: finished calls are kept."
        )

    async def close(self) -> None:
        """Stop all the workers."""
        import ray

        for task in self._joining.values():
            task.cancel()
        await asyncio.gather(*self._joining.values(), return_exceptions=True)
        while self._workers:
            ray.kill(self._workers.pop().actor)

    async def _least_busy(self) -> Worker:
        try:
            async with asyncio.timeout(self._wait_s):
                while not self._up and not self._unfit:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise Outage(
                f"The cluster gave no worker within executor.wait_s ({self._wait_s:g}): its CPUs "
                "or GPUs are taken, or its nodes are lost. See `ray status`, and run again: "
                "finished calls are kept."
            ) from None
        if self._unfit:
            raise self._unfit
        return min(self._up, key=lambda worker: worker.busy)

    def _lose(self, worker: Worker) -> None:
        if worker in self._up:
            context().warn(f"Lost the worker {worker.name}. Its unfinished work is done again.")
            self._up.remove(worker)
            self._joining[worker] = asyncio.create_task(self._join(worker))

    async def _join(self, worker: Worker) -> None:
        """Waits until Ray has found the worker a place, however long the others have been busy."""
        from ray.exceptions import RayError

        try:
            worker.name, theirs = await worker.actor.hello.options(max_task_retries=-1).remote()
        except RayError as error:
            self._unfit = InputError(f"A worker cannot start: {last_line(error)} {_SAME_INSTALL}")
        else:
            if theirs == (ours := version("evenhand")):
                self._up.append(worker)
            else:
                self._unfit = InputError(
                    f"The worker {worker.name} has evenhand {theirs}, and the driver {ours}. "
                    + _SAME_INSTALL
                )
        self._changed.set()


def _explained(worker: Worker, error: Exception) -> EvenhandError:
    cause = getattr(error, "cause", None)
    if isinstance(cause, EvenhandError):
        return type(cause)(f"{cause} (On the worker {worker.name}.)")
    return Outage(
        f"The worker {worker.name} failed: {last_line(error)} Put that right and run again: "
        "finished calls are kept."
    )


def count_workers(executor: Executor, nodes: Sequence[Resources]) -> int:
    """Return how many workers to start.

    Ray would wait for ever for a worker that no node can hold, so that is refused here.
    """
    needs = {"CPU": executor.cpus, "GPU": executor.gpus}
    # Rounded, since 1 // 0.1 is 9.
    room = sum(
        min(int(round(node.get(kind, 0) / need, 6)) for kind, need in needs.items() if need)
        for node in nodes
    )
    if room >= (executor.workers or 1):
        return executor.workers or room
    kinds = dict.fromkeys(_described(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes)
    raise InputError(
        f"The cluster has room for {room} of the {executor.workers or 1} workers needed, each with "
        f"{_described(executor.cpus, executor.gpus)}. Its nodes have {'; '.join(kinds)}. "
        "Add nodes, or lower executor.workers, executor.cpus or executor.gpus."
    )


def _described(cpus: float, gpus: float) -> str:
    return f"{cpus:g} CPU and {gpus:g} GPU"
