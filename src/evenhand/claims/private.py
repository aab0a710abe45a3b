"""Keeps a private claim's text in DVC, so that git gets only pointers, hashes and scores."""

from collections.abc import Iterable
from pathlib import Path

from evenhand.claims.folder import TEXT_FILES, ClaimFolder, add_missing_lines
from evenhand.config.study import Study
from evenhand.repo.data import absolute, data_files, is_for_dvc, pointer_of, pull, track
from evenhand.repo.git import ignored_by_git, tracked_by_git

_IGNORED = ("/data", f"/evidence/*/{TEXT_FILES}", "/out", "/.evenhand")


def files_of(study: Study, root: Path) -> set[Path]:
    """Return all the local files of a study's samples and recorded outputs."""
    return {path for files in data_files(study, absolute(root)) for path in files}


def is_private(repo: Path, study: Study, files: Iterable[Path]) -> bool:
    """Return whether any of these files is kept out of git.

    Under `samples.store: dvc`, that is any file which git does not track.
    """
    repo = absolute(repo)
    outside = set(files) - tracked_by_git(repo)
    if is_for_dvc(study):
        return bool(outside)
    return bool(ignored_by_git(repo, outside)) or any(pointer_of(one, repo) for one in outside)


def hide_from_git(folder: ClaimFolder) -> None:
    """Make git ignore a private claim's text.

    Call it before any text is written, so that a killed run leaves none for `git add`.
    """
    wanted = _IGNORED if folder.claim.evidence == "private" else _IGNORED[1:]
    add_missing_lines(folder.path / ".gitignore", wanted)


def keep(folder: ClaimFolder) -> None:
    """Put a private claim's text under DVC, where the repo has DVC."""
    paths = sorted(folder.path.glob(f"evidence/*/{TEXT_FILES}"))
    if folder.claim.evidence == "private" and (folder.path / "data").is_dir():
        paths.append(folder.path / "data")
    if (folder.repo / ".dvc").is_dir():
        track(folder.repo, paths)


def bring(folder: ClaimFolder, outputs: bool = False) -> None:
    """Pull a claim's samples if they are not here, and with `outputs` those of every run too."""
    pointers = folder.path.glob(f"evidence/*/{TEXT_FILES}.dvc") if outputs else ()
    pull(folder.repo, [folder.path / "data", *(one.with_suffix("") for one in pointers)])
