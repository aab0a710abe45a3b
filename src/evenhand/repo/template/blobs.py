"""Names the content of files as git does, here and in the template's history."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from evenhand.core.git import git


def blob_of(path: Path) -> str | None:
    """Return git's name for a file's content: None where nothing is there, and "" for no file."""
    if not path.is_file() or path.is_symlink():
        return "" if path.is_symlink() or path.exists() else None
    with path.open("rb") as file:
        start = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: start).hexdigest()


def changes(folder: Path, *revisions: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each commit, oldest first, with the new blob of every path that it changed."""
    how = ("--reverse", "--root", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature")
    log = git(
        folder, "log", *how, "--diff-merges=first-parent", "-z", "--format=%x01%H", *revisions
    )
    for entry in log.split("\x01")[1:]:
        commit, *words = entry.split("\0")
        pairs = zip(words[::2], words[1::2], strict=False)
        yield commit, {path: change.split()[3] for change, path in pairs}
