"""Keeps what can be fetched or made again in the user's cache: weights and public data."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from evenhand.core.files import read_json, write_json
from evenhand.core.hashing import sha256_file, sha256_json

T = TypeVar("T")

_WORTH_A_NOTE = 10_000_000


def cache_folder() -> Path:
    """Return the user's cache folder, which EVENHAND_CACHE may name."""
    if chosen := os.environ.get("EVENHAND_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("evenhand")


def remembered(path: Path, what: str, compute: Callable[[Path], T], kind: type[T]) -> T:
    """Return `compute(path)`, which is worked out once for each version of the file."""
    stat = path.stat()
    version = [str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, what]
    note = cache_folder() / "weights" / f"{sha256_json(version)}.json"
    if not note.exists():
        write_json(note, compute(path))
    return read_json(note, kind, "Delete it, and it is worked out again.")


def file_digest(path: Path) -> str:
    """Return a file's SHA-256, however large the file."""
    if path.stat().st_size < _WORTH_A_NOTE:
        return sha256_file(path)
    return remembered(path, "sha256", sha256_file, str)
