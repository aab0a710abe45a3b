"""Gets back the files that a claim read when it was filed, from the checkout, DVC or git."""

import shutil
from collections.abc import Iterator, Sequence
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.claims.filed import Filed
from evenhand.claims.folder import FILED, HOME, ClaimFolder
from evenhand.claims.history import HistoryLine
from evenhand.claims.reads import Read, digest
from evenhand.core.errors import InputError
from evenhand.core.git import git, run_git
from evenhand.repo.dvc.held import copy_held, held_by_dvc

_MOST_COMMITS = 200


def commits_of(folder: ClaimFolder, first: HistoryLine, filed: Filed) -> list[str]:
    """Return the commits that may hold the repo as the claim was filed, the likeliest first.

    Edits that were uncommitted at the time usually went into the commit that added the claim.
    """
    added = git(folder.path, "log", "-1", "--format=%H", "--diff-filter=A", "--", FILED)
    order = (added, "HEAD", first.commit) if filed.uncommitted else (first.commit, added, "HEAD")
    verify = ("rev-parse", "--verify", "--end-of-options")
    found = (git(folder.repo, *verify, f"{name}^{{commit}}") for name in order if name)
    return list(dict.fromkeys(filter(None, found)))


def check_out(repo: Path, commits: Sequence[str], copy: Path) -> None:
    """Write the first commit's files into `copy`, for an application that needs its surroundings.

    The claims and DVC's own folder are left out, so that nothing there can reach the user's data.
    """
    if commits:
        _from_git(repo, commits[0], [".", f":!{HOME}", ":!.dvc"], copy)


def restore(repo: Path, name: str, read: Read, commits: Sequence[str], copy: Path) -> None:
    """Put a file or folder into `copy` as it was filed, or stop and say why that cannot be."""
    target = copy / name
    if read.served:
        _check_is_served(repo, name, read)
    # A link that git holds would lead our writing out of the copy.
    for link in (one for one in (*target.parents, target) if copy in one.parents):
        if link.is_symlink():
            link.unlink()
    if digest(target) == read.digest:
        return
    why = "No commit that git has here holds it so. In a shallow clone, `git fetch --unshallow`."
    if digest(repo / name) == read.digest:
        _put(repo / name, target)
    elif read.dvc:
        why = "Check the remote, and run `dvc push --all-commits` where it was made."
        _remove(target)
        try:
            if (repo / ".dvc").is_dir():
                copy_held(repo, read.dvc, name, target)
        except InputError as error:
            why = f"{error} {why}"
    else:
        for commit in _candidates(repo, name, commits):
            _remove(target)
            _from_git(repo, commit, [f":(literal){name}"], copy)
            if digest(target) == read.digest:
                break
    if digest(target) != read.digest:
        raise InputError(f"{name} is not to be had as it was filed. {why}")


def _check_is_served(repo: Path, name: str, read: Read) -> None:
    """Stop unless the repo's own files are as filed, since we cannot start a server on a copy."""
    if (repo / name).exists():
        same = digest(repo / name) == read.digest
    else:
        same = read.dvc is not None and held_by_dvc(repo, [name]).get(name) == read.dvc
    if not same:
        raise InputError(
            f"A server answers from {name}, which is no longer as it was filed. Check out the "
            "claim's commit in another folder, `dvc pull`, start the server on that copy, and run "
            "the claim there."
        )


def _candidates(repo: Path, name: str, commits: Sequence[str]) -> Iterator[str]:
    yield from commits
    how = ("--all", f"--max-count={_MOST_COMMITS}", "--format=%H")
    yield from git(repo, "log", *how, "--", f":(literal){name}").split()


def _from_git(repo: Path, commit: str, paths: Sequence[str], copy: Path) -> None:
    """With an index of its own, git leaves the user's index and files alone."""
    inside = git(repo, "rev-parse", "--show-prefix")
    own = ("--git-dir", git(repo, "rev-parse", "--absolute-git-dir"), "--work-tree", str(copy))
    with TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        words = ("restore", "--overlay", f"--source={commit}:{inside}", "--", *paths)
        run_git(copy, *own, *words, env={**environ, **index})


def _put(source: Path, target: Path) -> None:
    _remove(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, target, ignore=ignore, ignore_dangling_symlinks=True)
    else:
        shutil.copy(source, target)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
