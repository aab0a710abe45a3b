"""Removes the template's claims, examples and tests from a clone, and nothing of the user's.

A file is known for ours by its hash. The stamp holds the hashes as of one commit, which serves a
copy that has no history. It need not be written at every commit: a clone's history shows what the
template's authors have changed since, and a file that nothing vouches for stays.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.git import git
from evenhand.repo.template import layout, owned
from evenhand.repo.template.blobs import blob_of, changes

STAMP = ".examples.lock"
_HEADER = "# The hashes by which `make clear-examples` knows our files. `make stamp` writes it."


class Cleared(NamedTuple):
    removed: list[str]
    kept: list[str]
    """Examples that are edited, in use, or part of a claim that was run again."""


def clear_examples(root: Path, ours: owned.Blobs) -> Cleared:
    """Remove the examples that are unedited and unused, and return what went and what stayed."""
    listed = layout.examples(ours, partial(_read, root))
    paths = {path for path in listed if owned.is_plain(root, path) and (root / path).is_file()}
    theirs = owned.in_touched_claims(root, paths, ours) | owned.in_use(root, ours.keys(), ours)
    removed = sorted(path for path in paths - theirs if owned.is_unedited(root, path, ours))
    for path in removed:
        owned.remove(root, path)
    return Cleared(removed, sorted(paths.difference(removed)))


def known_here(root: Path) -> dict[str, set[str]]:
    """Return the blobs of the template's files, as far as the repo itself can tell."""
    commit, *lines = (line for line in _read(root, STAMP).splitlines() if line[:1] not in "#")
    blobs = defaultdict(set)
    for blob, _, path in (line.partition(" ") for line in lines):
        blobs[path].add(blob)
    # Unless the stamp's commit is in this history, its authors are not the template's.
    if git(root, "merge-base", "--end-of-options", commit, "HEAD") == commit:
        authors = set(git(root, "log", "--format=--author=<%ae>", commit, "--").splitlines())
        for _, changed in changes(root, "--fixed-strings", *authors, "--remotes", f"^{commit}"):
            for path, blob in changed.items():
                blobs[path].add(blob)
    return dict(blobs)


def write_stamp(root: Path) -> None:
    """Write .examples.lock in the template's own repo, where all that git tracks is ours."""
    if not (commit := git(root, "rev-parse", "--verify", "HEAD")):
        raise InputError("The stamp names a commit, and there is none here. Commit first.")
    paths = git(root, "ls-files", "-z").split("\0")[:-1]
    blobs = {path: blob for path in paths if (blob := blob_of(root / path))}
    write_text(
        root / STAMP, stamp_text(commit, blobs, layout.examples(paths, partial(_read, root)))
    )


def stamp_text(commit: str, blobs: Mapping[str, str], examples: set[str]) -> str:
    """Return the text of .examples.lock.

    With the files that might name an example, so that ours are not taken for the user's.
    """
    paths = sorted(examples.intersection(blobs) | layout.matching(blobs, owned.STUDY_FOLDERS))
    lines = (_HEADER, commit, *(f"{blobs[path]} {path}" for path in paths))
    return "".join(f"{line}\n" for line in lines)


def _read(root: Path, name: str) -> str:
    if not (root / name).is_file():
        raise InputError(f"There is no {name} here. Only a clone of the template has examples.")
    return (root / name).read_text(encoding="utf-8")
