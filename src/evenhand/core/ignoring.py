"""Keeps files that hold samples or outputs out of git."""

import os
import re
from pathlib import Path

from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.git import run_git


def keep_out_of_git(*paths: Path) -> None:
    """Make sure that `git add -A` will not stage these files or folders.

    Call it before writing them. Each one that git does not ignore yet gets a line at the end of
    the .gitignore beside it, which outranks every other rule and moves with the folder. Outside a
    git repository nothing is done. A file that git tracks already stays tracked, with a notice.
    """
    for given in paths:
        path = given.parent.resolve() / given.name
        if not any((folder / ".git").exists() for folder in path.parents):
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not _git_agrees(path, "check-ignore", "--no-index"):
                _add_rule(path)
        except OSError as error:
            raise InputError(
                f"{given} cannot be kept out of git, since {given.parent / '.gitignore'} cannot "
                f"be written: {error.strerror}. Choose another folder, or make room in this one."
            ) from None
        if path.is_file() and _git_agrees(
            path, "--literal-pathspecs", "ls-files", "--error-unmatch"
        ):
            context().tell(
                f"git tracks {given}, which holds samples or outputs. `git rm --cached` ends that."
            )


def _add_rule(path: Path) -> None:
    # A rule cannot hold a line end, so `?` stands for one.
    name = re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]| $", r"\\\g<0>", path.name))
    with (path.parent / ".gitignore").open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        unended = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * unended + b"/" + os.fsencode(name) + b"\n")


def _git_agrees(path: Path, *words: str) -> bool:
    try:
        return run_git(path.parent, *words, "--", f"./{path.name}").returncode == 0
    except FileNotFoundError:  # git is not installed
        return False
