"""Gives `smoke` and `generate` a cluster's embedded models, and runs agents' tools there."""

from pathlib import Path
from typing import Any

from evenhand.config.calls import Executor
from evenhand.config.model import Model
from evenhand.core.records.results import Step
from evenhand.core.workspace import Workspace
from evenhand.engine.ray.engines import ClusterServer, EngineActor
from evenhand.engine.ray.parcels import Code, install_code, pack, pack_code
from evenhand.engine.ray.pool import Pool
from evenhand.engine.ray.tools import Snapshot, ToolResult, ToolUse, use_tool
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.servers import Server
from evenhand.models.backends.threads import in_thread
from evenhand.models.backends.weights import gguf_path


class GenerateActor(EngineActor):
    """Tools run beside the engine, since the engines may hold every CPU that the cluster has."""

    def __init__(self, executor: Executor, code: Code) -> None:
        super().__init__(executor)
        install_code(code)

    async def use_tool(self, use: ToolUse) -> ToolResult:
        """Run one use of an agent's tool on this worker."""
        return await in_thread(use_tool, use)


class ClusterFleet(Fleet):
    """Other models are still called by the driver, so their keys never leave it."""

    def __init__(self, workspace: Workspace, executor: Executor) -> None:
        super().__init__(workspace.root)
        self.run_tool = self._run_tool
        self._executor, self._code = executor, workspace.code
        self._pool: Pool | None = None

    def embedded(self, model: Model) -> Server:
        """Return a server that runs the model on the cluster's workers."""
        pool = self._workers()
        return ClusterServer(model, gguf_path(model, self._root), pool)

    async def close(self) -> None:
        await super().close()
        if self._pool:
            await self._pool.close()

    def _workers(self) -> Pool:
        if self._pool is None:
            self._pool = Pool(self._executor, GenerateActor, self._executor, pack_code(self._code))
        return self._pool

    async def _run_tool(
        self, target: str, arguments: dict[str, Any], folder: Path, timeout_s: float
    ) -> Step:
        use = pack((target, arguments, await in_thread(Snapshot.of, folder), timeout_s))
        result: ToolResult = await self._workers().run(lambda one: one.actor.use_tool.remote(use))
        step, after = result.open()
        await in_thread(after.restore, folder)
        return step
