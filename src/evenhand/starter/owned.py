"""Files that came from the template unedited, and that the user's work now rests on."""

import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evenhand.starter.git import blob_of

Blobs = Mapping[str, Collection[str]]
"""For each path, the versions that the template has had."""

CONFIG = "conf/config.yaml"
STUDY_FOLDERS = ("conf", "src/study")
_MADE = {"__pycache__", ".DS_Store", ".evenhand", "out"}


def is_unedited(root: Path, path: str, ours: Blobs) -> bool:
    return path in ours and blob_of(root / path) in ours[path]


def is_plain(root: Path, path: str) -> bool:
    """Whether it leads to its place in the repo: by no link, no file and no `..`, nor into .git."""
    return (
        (root / path).resolve() == root.resolve() / path
        and ".git" not in path.lower().split("/")
        and not any((root / above).is_file() for above in Path(path).parents)
    )


def own_files(root: Path, folders: Iterable[str], ours: Blobs) -> Iterator[str]:
    """Those that the user wrote or edited."""
    for folder in folders:
        for file in (root / folder).rglob("*"):
            path = file.relative_to(root)
            written = file.is_file() and _MADE.isdisjoint(path.parts)
            if written and not is_unedited(root, path.as_posix(), ours):
                yield path.as_posix()


def in_touched_claims(root: Path, paths: Collection[str], ours: Blobs) -> set[str]:
    """A claim is one whole. Once the user has edited or re-run it, all of it is theirs."""
    folders = {path: found[0] for path in paths if (found := re.match("reproductions/.+?/", path))}
    touched = {one for one in set(folders.values()) if any(own_files(root, [one], ours))}
    return {path for path, folder in folders.items() if folder in touched}


def in_use(root: Path, paths: Collection[str], ours: Blobs, also: Iterable[str] = ()) -> set[str]:
    """Those that the config or the user's own files name, directly or through one another.

    Names are sought in the text, since a study that is chosen by overrides cannot be composed.
    """
    patterns = {path: pattern for path in paths if (pattern := _naming(path))}
    used = {CONFIG, *also, *own_files(root, STUDY_FOLDERS, ours)}
    unread = set(used)
    while unread:
        files = (root / path for path in unread if path.endswith((".yaml", ".j2", ".py")))
        text = "\n".join(one.read_text("utf-8", "replace") for one in files if one.is_file())
        text = re.sub(r"(?m)(^|\s)#.*", "", text)
        found = {one for one in set(patterns.values()) if re.search(one, text)}
        unread = {path for path, pattern in patterns.items() if pattern in found} - used
        used |= unread
    return used.intersection(paths)


def remove(root: Path, path: str) -> None:
    """With the folders that it leaves empty."""
    (root / path).unlink()
    for folder in Path(path).parents[:-1]:
        if [one.name for one in (root / folder).iterdir()] == ["__pycache__"]:
            shutil.rmtree(root / folder / "__pycache__")
        with suppress(OSError):
            (root / folder).rmdir()


def _naming(path: str) -> str | None:
    name = re.escape(Path(path).stem)
    match path.split("/"):
        case ["conf", "study", *_]:
            return rf"\bstudy(/|: *){name}(?![\w-])"
        case ["conf", _, *_]:
            return rf"(?<![\w-]){name}(?![\w:-])"
        case ["data", first, *_]:
            return rf"\bdata/{re.escape(first)}(?![\w-])"
        case ["src", "study", *_]:
            return rf"(\bstudy\.|\bfrom \.|\bimport .*\b){name}\b"
    return None
