"""Finds the files that came from the template unedited, and those that the user's work needs."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evenhand.repo.template.blobs import blob_of
from evenhand.repo.template.layout import ENGINE

Blobs = Mapping[str, Collection[str]]
"""For each path, the versions that the template has had."""

CONFIG = "conf/config.yaml"
STUDY_FOLDERS = ("conf", "src/study")
_MADE = {"__pycache__", ".DS_Store", ".evenhand", "out"}
_NO_CODE_OF_THEIRS = {
    ENGINE,
    "docs",
    "ledger",
    "reports",
    "multirun",
    "params.yaml",
    "pyproject.toml",
}
_CODE = (
    *(".py", ".ipynb", ".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".j2", ".sh", ".mk"),
    *(".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".R", ".go", ".rs", ".java"),
)
_MOST_CODE_BYTES = 5_000_000


def is_unedited(root: Path, path: str, ours: Blobs) -> bool:
    """Return whether a file is still one of the template's own versions."""
    return path in ours and blob_of(root / path) in ours[path]


def is_plain(root: Path, path: str) -> bool:
    """Return whether it leads to its place in the repo: by no link, no file and no `..`, nor into
    .git.
    """
    return (
        (root / path).resolve() == root.resolve() / path
        and ".git" not in path.lower().split("/")
        and not any((root / above).is_file() for above in Path(path).parents)
    )


def own_files(root: Path, folders: Iterable[str], ours: Blobs) -> Iterator[str]:
    """Yield the files in these folders that the user wrote or edited."""
    for folder in folders:
        for file in (root / folder).rglob("*"):
            path = file.relative_to(root)
            written = file.is_file() and _MADE.isdisjoint(path.parts)
            if written and not is_unedited(root, path.as_posix(), ours):
                yield path.as_posix()


def in_touched_claims(root: Path, paths: Collection[str], ours: Blobs) -> set[str]:
    """Return the paths that lie in a claim which the user has touched.

    A claim is one whole. Once the user has edited or re-run it, all of it is theirs.
    """
    folders = {path: found[0] for path in paths if (found := re.match("reproductions/.+?/", path))}
    touched = {one for one in set(folders.values()) if any(own_files(root, [one], ours))}
    return {path for path, folder in folders.items() if folder in touched}


def in_use(root: Path, paths: Collection[str], ours: Blobs, also: Iterable[str] = ()) -> set[str]:
    """Return the paths that the config or the user's code name, directly or through one another.

    Names are sought in the text, since a study that is chosen by overrides cannot be composed.
    """
    patterns = {path: pattern for path in paths if (pattern := _naming(path))}
    short = {path: pattern for path in paths if (pattern := _naming_in_a_config(path))}
    used = {CONFIG, *also, *own_files(root, STUDY_FOLDERS, ours)}
    # Their other code is read, but is not itself what a study rests on.
    unread = used | {path for path in _code_in(root) if not is_unedited(root, path, ours)}
    while unread:
        found = _named(patterns, _text(root, unread)) | _named(short, _text(root, unread & used))
        unread = found - used
        used |= unread
    return used.intersection(paths)


def remove(root: Path, path: str) -> None:
    """Remove a file, and the folders that it leaves empty."""
    (root / path).unlink()
    for folder in Path(path).parents[:-1]:
        if [one.name for one in (root / folder).iterdir()] == ["__pycache__"]:
            shutil.rmtree(root / folder / "__pycache__")
        with suppress(OSError):
            (root / folder).rmdir()


def _code_in(root: Path) -> Iterator[str]:
    """The programs and settings anywhere in the repo, less libraries and what a run makes."""
    for folder, inner, names in os.walk(root):
        here = Path(folder).relative_to(root)
        own = {
            name
            for name in (() if "pyvenv.cfg" in names else (*inner, *names))
            if name[0] != "." and name not in (*_MADE, "node_modules", "evidence")
            if (here / name).as_posix() not in _NO_CODE_OF_THEIRS
        }
        inner[:] = own.intersection(inner)
        yield from ((here / name).as_posix() for name in own if name.endswith(_CODE))


def _text(root: Path, paths: Iterable[str]) -> str:
    """Of those that hold code, without their comments."""
    files = filter(Path.is_file, (root / path for path in paths if path.endswith(_CODE)))
    small = (one for one in files if one.stat().st_size < _MOST_CODE_BYTES)
    return re.sub(
        r"(?m)(^|\s)#.*", "", "\n".join(one.read_text("utf-8", "replace") for one in small)
    )


def _named(patterns: Mapping[str, str], text: str) -> set[str]:
    found = {one for one in set(patterns.values()) if re.search(one, text)}
    return {path for path, pattern in patterns.items() if pattern in found}


def _naming(path: str) -> str | None:
    """How any code would name this file: by its path, in one piece or in several, or by import."""
    name, parts = re.escape(Path(path).stem), path.split("/")
    match parts:
        case ["conf", "study", *_]:
            return rf"\bstudy(/|: *|=){name}(?![\w-])"
        case ["conf", *_]:
            return _spelled(parts)
        case ["data" | "reproductions" as top, first, *_]:
            return rf"""{_spelled([top, first])}|["']{re.escape(first)}["'/]"""
        case ["src", "study", *_]:
            return rf"(\bstudy[./]|\bfrom \.|\bimport (.*|\([^)]*)\b){name}\b"
        case ["tests" | "benchmarks", *_, folder, last] | ["tests" | "benchmarks" as folder, last]:
            return _spelled([folder, last.removesuffix(".py")])
    return None


def _spelled(parts: list[str]) -> str:
    """As a/b, a.b, "a" / "b", "a", "b" or `from a import b`."""
    between = r"""(?:[/.]|["']\)? *[/,] *["']| import )"""
    return rf"\b{between.join(map(re.escape, parts))}(?![\w-])"


def _naming_in_a_config(path: str) -> str | None:
    """A config names a model, a judge or a prompt by one word, which other code may use freely."""
    match path.split("/"):
        case ["conf", group, *_] if group != "study":
            return rf"(?<![\w-]){re.escape(Path(path).stem)}(?![\w:-])"
    return None
