"""Checks out other commits, from which an arm takes its code, its data and its templates."""

import os
import shutil
from pathlib import Path

from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.git import run_git
from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.own_stages import locked_outputs

_INSTALLED = (".venv", "node_modules")
"""Libraries, which git does not hold. Both sides use those of the working tree."""


def commit_of(workspace: Workspace, ref: str) -> str:
    """Return the commit that a branch, a tag or the like stands for."""
    remedy = (
        f'--against: git knows no commit "{ref}" here. Correct it, or fetch it first. In GitHub '
        "Actions, give actions/checkout `fetch-depth: 0`."
    )
    words = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return _git_or_stop(workspace.root, remedy, *words)


def make_checkouts(workspace: Workspace, study: Study) -> None:
    """Check out each commit that an arm names, unless that has been done."""
    for commit in {arm.checkout for arm in study.arms} - {None, "."}:
        check_out(workspace, study, str(commit))


def check_out(workspace: Workspace, study: Study, commit: str) -> None:
    """Check out the whole repository at a commit, with what DVC keeps for it."""
    folder, done = workspace.checkouts / commit, workspace.checkouts / f"{commit}.done"
    if done.exists():
        return
    # One is enough for a gate, and each may hold a copy of large files.
    if all(arm.checkout in (None, ".", commit) for arm in study.arms):
        shutil.rmtree(workspace.checkouts, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    remedy = f"The commit {commit[:12]} cannot be checked out. Fetch it, with any submodules."
    _git_or_stop(folder, remedy, "init", "-q")
    _git_or_stop(folder, remedy, "remote", "add", "origin", str(workspace.top))
    _git_or_stop(folder, remedy, "fetch", "-q", "--depth=1", "origin", commit)
    _git_or_stop(folder, remedy, "checkout", "-q", "--detach", commit)
    _git_or_stop(folder, remedy, "submodule", "update", "-q", "--init", "--recursive")
    root = workspace.root_in(commit)
    root.mkdir(parents=True, exist_ok=True)
    for own, other in ((workspace.top, folder), (workspace.root.resolve(), root)):
        for name in _INSTALLED:
            if (own / name).is_dir() and not (other / name).exists():
                (other / name).symlink_to(own / name)
    _copy_what_dvc_keeps(workspace, study, commit)
    done.touch()


def _copy_what_dvc_keeps(workspace: Workspace, study: Study, commit: str) -> None:
    root = workspace.root_in(commit)
    names = [str(one.relative_to(root))[:-4] for one in root.rglob("?*.dvc") if one.is_file()]
    for lock in root.rglob("dvc.lock"):
        names += [os.path.relpath(path, root) for path in locked_outputs(lock)]
    # Both sides are given the working tree's samples.
    unneeded = ["reproductions", *(task.samples.path for task in study.suite.values())]
    for name in names:
        if (root / name).exists() or any(Path(name).is_relative_to(one) for one in unneeded if one):
            continue
        from dvc.api import DVCFileSystem

        try:
            with DVCFileSystem(str(workspace.root.resolve()), rev=commit).repo as repo:
                repo.dvcfs.get(f"/{name}", str(root / name), recursive=True)
        except Exception as error:  # Each kind of remote has errors of its own.
            raise InputError(
                f"DVC keeps {name} for the commit {commit[:12]}, and cannot get it "
                f"({type(error).__name__}). Run `dvc push` where it was made."
            ) from None


def _git_or_stop(folder: Path, remedy: str, *words: str) -> str:
    done = run_git(folder, *words)
    if done.returncode:
        raise InputError(remedy)
    return done.stdout.decode(errors="replace").strip()
