"""Records whether a job's calls resume or start afresh.

A re-run opens a new epoch, and an unfinished epoch resumes. This is kept apart from the journal,
so that a journal restored from CI's cache into a new clone is replayed.
"""

from pathlib import Path

import msgspec

from evenhand.core.files import read_json, write_json
from evenhand.core.workspace import Workspace


class Epoch(msgspec.Struct, frozen=True):
    since: int = 0
    """When it was opened, in nanoseconds. The first epoch is 0, and accepts every entry."""
    done: bool = False


def current_epoch(workspace: Workspace, job: str) -> Epoch:
    """Return from which time a job's kept calls count. `job` is a frozen job's digest."""
    remedy = (
        "It only says whether a run with fresh calls is under way. Delete it, and add --fresh if "
        "one was."
    )
    path = _path(workspace, job)
    return read_json(path, Epoch, remedy) if path.exists() else Epoch()


def set_epoch(workspace: Workspace, job: str, epoch: Epoch) -> None:
    """Record from which time a job's kept calls count."""
    write_json(_path(workspace, job), epoch)


def _path(workspace: Workspace, job: str) -> Path:
    return workspace.state / "epochs" / f"{job}.json"
