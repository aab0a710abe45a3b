"""Makes a git repository, and asks which of its files git tracks, ignores or has not seen yet."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.core.git import run_git


def ensure_git(root: Path) -> None:
    """Make a git repository here, where there is none.

    A zip download has no repository, and DVC needs one.
    """
    folder = root.resolve()
    if not any((one / ".git").exists() for one in (folder, *folder.parents)):
        git_init(root)


def git_init(root: Path) -> None:
    """Run `git init` in a folder."""
    try:
        run_git(root, "-c", "init.defaultBranch=main", "init").check_returncode()
    except (OSError, subprocess.CalledProcessError):
        raise InputError("`git init` failed here, and DVC needs git. Install git.") from None


def files_named(root: Path, pattern: str, changed: bool = False) -> list[Path]:
    """Return the files that match a pattern and that git does not ignore.

    `changed` leaves out those that git has as they are.
    """
    known = "--modified" if changed else "--cached"
    names = _names_from(root, "ls-files", "-z", known, "--others", "--exclude-standard", pattern)
    return [path for name in dict.fromkeys(names) if (path := root / name).is_file()]


def tracked_by_git(root: Path) -> set[Path]:
    """Return the files that git tracks, and the folders that hold any."""
    files = {root / name for name in _names_from(root, "ls-files", "-z")}
    return files | {
        one for parent in {f.parent for f in files} for one in (parent, *parent.parents)
    }


def ignored_by_git(root: Path, paths: Iterable[Path]) -> set[Path]:
    """Return those of these paths that git ignores."""
    inside = [str(path) for path in paths if root in path.parents and not is_linked(path, root)]
    found = _names_from(root, "check-ignore", "-z", "--stdin", given=inside) if inside else []
    return set(map(Path, found))


def is_linked(path: Path, root: Path) -> bool:
    """Return whether a link leads to this path. git takes the link alone, and DVC nothing."""
    return any(one.is_symlink() for one in (path, *path.parents) if root in one.parents)


def _names_from(root: Path, *words: str, given: Iterable[str] = ()) -> list[str]:
    """Return the names that a git command prints. Outside a repository there are none."""
    typed = b"".join(os.fsencode(name) + b"\0" for name in given)
    said = run_git(root, *words, given=typed).stdout
    return [os.fsdecode(name) for name in said.split(b"\0") if name]
