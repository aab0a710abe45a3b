"""Allows one run at a time in a folder, since a run writes params.yaml and out/."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace


@contextmanager
def only_run_in(workspace: Workspace) -> Iterator[None]:
    """Hold a folder's lock for one run, or stop where another run has it.

    The system frees the lock when its holder dies, so a kill leaves none behind.
    """
    if not (workspace.standalone or workspace.conf).is_dir():
        raise InputError(
            "There is no conf/ here. Go to a study's folder, or start one with `evenhand init DIR`."
        )
    workspace.state.mkdir(exist_ok=True)
    lock = FileLock(workspace.state / "run.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is at work in {workspace.own.resolve()}. Wait for it to end, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()
