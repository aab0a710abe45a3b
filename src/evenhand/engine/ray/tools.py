"""Runs an agent's own tool on a worker. The episode's folder goes there and comes back,
so any worker can take any call, and one that is lost takes nothing with it.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evenhand.core.records.results import Step
from evenhand.engine.ray.parcels import Parcel, pack
from evenhand.strategies.agent.folder import empty_folder, files_in
from evenhand.strategies.agent.tools import run_tool


@dataclass(frozen=True)
class Snapshot:
    folders: list[str]
    files: dict[str, tuple[bytes, int]]
    """The bytes and the mode of each."""

    @classmethod
    def of(cls, folder: Path) -> "Snapshot":
        """Read all that a folder holds."""
        inner = (path for path in folder.rglob("*") if path.is_dir() and not path.is_symlink())
        files = files_in(folder)
        return cls(
            [path.relative_to(folder).as_posix() for path in inner],
            {name: (path.read_bytes(), path.stat().st_mode) for name, path in files.items()},
        )

    def restore(self, folder: Path) -> None:
        """Make a folder hold just what the snapshot does."""
        shutil.rmtree(folder)
        for name in (".", *self.folders):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, (data, mode) in self.files.items():
            (folder / name).write_bytes(data)
            (folder / name).chmod(mode)


ToolUse = Parcel[tuple[str, dict[str, Any], Snapshot, float]]
ToolResult = Parcel[tuple[Step, Snapshot]]


def use_tool(use: ToolUse) -> ToolResult:
    """Run one use of a tool in a copy of the episode's folder, and return the step and the
    folder.
    """
    target, arguments, before, timeout_s = use.open()
    with empty_folder() as folder:
        before.restore(folder)
        step = run_tool(target, arguments, folder, timeout_s)
        return pack((step, Snapshot.of(folder)))
