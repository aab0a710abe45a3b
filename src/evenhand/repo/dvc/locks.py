"""Works with the locks by which DVC commands keep out of each other's way."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from evenhand.repo.git import files_named


def discard_emptied_locks(root: Path) -> None:
    """Delete the lock files that a kill left empty.

    DVC empties these before it writes them, and after a kill in between it refuses to run.
    """
    for path in (root / "dvc.lock", root / ".dvc/tmp/rwlock", *files_named(root, "*/dvc.lock")):
        if path.is_file() and not path.stat().st_size:
            path.unlink()


def beside_running_dvc() -> AbstractContextManager[None]:
    """Let a stage `dvc add` its own inputs, which the DVC that started it has locked for reading.

    That is safe since we add without relinking, which writes a pointer and never the data.
    """
    return _locking_by(lambda *_: nullcontext())


def locking_once() -> AbstractContextManager[None]:
    """Keep DVC from locking again the paths that it holds, as it does in every step of a stage."""
    from dvc.rwlock import rwlock

    held: list[tuple[set[str], set[str]]] = []

    @contextmanager
    def lock(
        folder: str, fs: Any, command: str, read: list[str], write: list[str], hardlink: bool
    ) -> Iterator[None]:
        if any(reads.issuperset(read) and writes.issuperset(write) for reads, writes in held):
            yield
            return
        with rwlock(folder, fs, command, read, write, hardlink):
            held.append(({*read, *write}, set(write)))
            try:
                yield
            finally:
                held.pop()

    return _locking_by(lock)


@contextmanager
def _locking_by(lock: Callable[..., AbstractContextManager[None]]) -> Iterator[None]:
    from dvc import rwlock

    before, rwlock.rwlock = rwlock.rwlock, lock
    try:
        yield
    finally:
        rwlock.rwlock = before
