"""Tells an edit to data that DVC keeps from a copy that is older than its pointer.

Both differ from the pointer, and DVC writes either one into it. After `git pull` that would undo a
colleague's change. So this machine notes each pointer whenever the data agrees with it.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from evenhand.core.errors import InputError
from evenhand.core.files import read_json, write_json
from evenhand.core.workspace import Workspace


class _Note(msgspec.Struct, frozen=True):
    digest: str | None
    """The hash that the pointer gives."""
    written_ns: int
    checkout: str
    """DVC's own record of the data's last checkout."""


def check_is_not_stale(stage: Any) -> None:
    """Stop if the data of this .dvc file differs from it, and the difference is not an edit."""
    for out in stage.outs:
        if out.exists and out.hash_info and out.changed_checksum() and not _is_edited(out):
            name = os.path.relpath(out.fs_path, out.repo.root_dir)
            pointer = os.path.relpath(stage.path, out.repo.root_dir)
            raise InputError(
                f"{name} is not the data that {pointer} names, and the pointer has changed since "
                f"this copy was made, as it does with `git pull`. Run `dvc pull {pointer}` to get "
                f"that data, or `dvc add {name}` to keep this copy in its place."
            )


def note_agreement(stage: Any) -> None:
    """Record that the data of this .dvc file is now what it names."""
    notes = _notes(stage.repo)
    if (now := notes | {_name(out): _note_of(out) for out in stage.outs}) != notes:
        write_json(_notes_path(stage.repo), now)


def _is_edited(out: Any) -> bool:
    last, now = _notes(out.repo).get(_name(out)), _note_of(out)
    if last and last.written_ns == now.written_ns:
        return True
    # The pointer was written since. An edit is then new content, made after its data came here.
    never_checked_out = last and last.digest != now.digest and last.checkout == now.checkout
    if never_checked_out or out.changed_cache() or out.cache.exists(out.get_hash().value):
        return False
    path = Path(out.fs_path)
    return any(one.lstat().st_mtime_ns >= now.written_ns for one in (path, *path.rglob("*")))


def _note_of(out: Any) -> _Note:
    checkout = getattr(out.repo.state, "links", {}).get(_name(out))
    return _Note(out.hash_info.value, Path(out.stage.path).stat().st_mtime_ns, str(checkout))


def _name(out: Any) -> str:
    return os.path.relpath(Path(out.fs_path), out.repo.root_dir)


def _notes(repo: Any) -> dict[str, _Note]:
    with suppress(InputError):  # Without them, the other signs of an edit decide.
        return read_json(_notes_path(repo), dict[str, _Note])
    return {}


def _notes_path(repo: Any) -> Path:
    return Workspace(Path(repo.root_dir)).state / "pointers.json"
