"""Spares DVC from hashing an unchanged folder again, which it does six times for one stage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

FolderHashes = dict[tuple[str, str], tuple[object, Any]]
"""By a folder's path and the kind of hash: the state of its files, and what DVC made of them."""


@contextmanager
def hashing_folders_once(kept: FolderHashes) -> Iterator[None]:
    """Have DVC take the hash of a folder that a stage depends on from `kept`, or put it there.

    A hash stands while every file has the same inode, size and time, which is DVC's own test.
    """
    from dvc.dependency.base import Dependency

    build = Dependency._build

    def build_once(dependency: Any, cache: Any, path: str, fs: Any, kind: str, **more: Any) -> Any:
        if dependency.protocol != "local" or not os.path.isdir(path):  # noqa: PTH112
            return build(dependency, cache, path, fs, kind, **more)
        stamps = _stamps(path)
        if (path, kind) not in kept or kept[path, kind][0] != stamps:
            kept[path, kind] = stamps, build(dependency, cache, path, fs, kind, **more)
        return kept[path, kind][1]

    Dependency._build = build_once
    try:
        yield
    finally:
        Dependency._build = build


def _stamps(folder: str) -> object:
    """Where a file cannot be looked at, they equal nothing, and DVC says what is wrong."""
    paths = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
    try:
        stats = {path: os.stat(path) for path in paths}  # noqa: PTH116 - A Path is slower.
    except OSError:
        return object()
    return {path: (one.st_ino, one.st_size, one.st_mtime_ns) for path, one in stats.items()}
