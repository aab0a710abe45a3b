"""Asks DVC for the files that it holds: their hashes today, and their content by an old hash."""

import json
import logging
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec

from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.repo.dvc.pipeline import opened_repo
from evenhand.repo.dvc.yaml_files import careful_yaml


class Held(msgspec.Struct, frozen=True, omit_defaults=True):
    """One version of a file or folder that a .dvc file or a stage names as its output."""

    path: str
    """From the repo's folder."""
    md5: str
    hash: str = "md5"
    """DVC's name for the kind of hash."""
    remote: str | None = None


def held_by_dvc(root: Path, names: Collection[str], as_here: bool = False) -> dict[str, Held]:
    """Return the output of DVC's in which each of these paths lies, for those that lie in one.

    Its hash is the one that DVC has recorded, or with `as_here` that of the files as they are.
    """
    if not names or not (root / ".dvc").is_dir():
        return {}
    found: dict[str, Held] = {}
    with careful_yaml(), opened_repo(root) as repo:
        for out, path, inside in _outs_of(repo, names):
            recorded = out.hash_info.value
            md5 = out.get_hash().value if as_here and out.exists else recorded
            if md5 != recorded:
                context().warn(
                    f"DVC has not stored {path} as it is now. Run `dvc commit {path}` before it "
                    "changes again, or this version is lost."
                )
            if md5:
                found |= dict.fromkeys(inside, Held(path, md5, out.hash_name, out.remote))
    return found


def pull_missing(root: Path, names: Collection[str]) -> None:
    """Restore those of these paths that DVC holds and that are not here, from cache or remote."""
    missing = [name for name in names if not (root / name).exists()]
    if not missing or not (root / ".dvc").is_dir():
        return
    with careful_yaml(), opened_repo(root) as repo:
        logging.getLogger("dvc_data").setLevel(logging.ERROR)
        for out, path, inside in list(_outs_of(repo, missing)):
            # The rest of a folder that is here may hold the user's edits.
            targets = [str(root.resolve() / one) for one in (inside if out.exists else [path])]
            context().tell(f"Pulling {path}.")
            try:
                if out.changed_cache():
                    repo.fetch(targets)
                repo.checkout(targets)
            except Exception as error:  # Each kind of remote has errors of its own.
                raise InputError(
                    f"DVC keeps {path}, and `dvc pull` could not get it ({type(error).__name__}). "
                    "Check the remote with `dvc remote list`, and run `dvc push` where it was made."
                ) from None


def copy_held(root: Path, held: Held, name: str, target: Path) -> None:
    """Copy the path `name`, as this version of an output has it, to `target`.

    It comes from DVC's cache, or else from the remote. The repo's own files stay as they are.
    """
    with opened_repo(root) as repo:
        cache = repo.cache.local if held.hash == "md5" else repo.cache.legacy

        def stored(md5: str) -> Path:
            if not cache.exists(md5):
                remote = repo.cloud.get_remote_odb(held.remote, hash_name=held.hash)
                cache.add(remote.oid_to_path(md5), remote.fs, md5)
            return Path(cache.oid_to_path(md5))

        try:
            files = {Path(held.path): held.md5}
            if held.md5.endswith(".dir"):
                listing = json.loads(stored(held.md5).read_bytes())
                files = {Path(held.path, one["relpath"]): one["md5"] for one in listing}
            for path, md5 in files.items():
                if path.is_relative_to(name) and ".." not in path.parts:
                    (copy := target / path.relative_to(name)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    shutil.copyfile(stored(md5), copy)
        except Exception as error:  # Each kind of remote has errors of its own.
            raise InputError(
                f"DVC cannot get {held.path} with the hash {held.md5} ({type(error).__name__})."
            ) from None


def lock_stages(root: Path, pipeline: Path) -> None:
    """Write the dvc.lock beside a dvc.yaml, with its dependencies and outputs as they are now."""
    from dvc.dvcfile import load_file

    with careful_yaml(), opened_repo(root) as repo:
        for stage in load_file(repo, str(pipeline.resolve())).stages.values():
            stage.save(allow_missing=True, run_cache=False)
            stage.dump(update_pipeline=False)


def _outs_of(repo: Any, names: Collection[str]) -> Iterator[tuple[Any, str, list[str]]]:
    """Yield each cached output that holds any of these paths, with its own path and those."""
    root = Path(repo.root_dir)
    for out in repo.index.outs:
        if out.use_cache and (path := Path(out.fs_path)).is_relative_to(root):
            own = path.relative_to(root)
            if inside := [name for name in names if Path(name).is_relative_to(own)]:
                yield out, own.as_posix(), inside
