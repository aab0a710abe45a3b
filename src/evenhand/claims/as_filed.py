"""Runs a claim on the engine, libraries and weights that it was filed with, for `--as-filed`.

The filed engine runs `claim rerun` in a copy of the repo, in the user's cache. Only the new line of
history, its evidence and its report come back.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evenhand.analysis.phrases import listed
from evenhand.claims.audit import faults
from evenhand.claims.environment import environment_for, own_variables
from evenhand.claims.evidence import Evidence
from evenhand.claims.filed import LACKS, Filed, damage, filed_lock, filed_of
from evenhand.claims.folder import ENGINE, HOME, ClaimFolder
from evenhand.claims.history import HistoryLine, filed_run
from evenhand.claims.lines import append_run
from evenhand.claims.private import bring, keep
from evenhand.claims.restoring import check_out, commits_of, restore
from evenhand.config.code import is_installed
from evenhand.config.overrides import split
from evenhand.core.cache import cache_folder
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.git import git
from evenhand.core.hashing import sha256_json
from evenhand.core.workspace import Workspace, original_of
from evenhand.engine.lock import only_run_in

_MAIN = "import sys; sys.path += {!r}; from evenhand.cli import main; main()"


def rerun_as_filed(folder: ClaimFolder, overrides: Sequence[str], yes: bool) -> HistoryLine:
    """Run a claim as it was filed, and return the line that its history gains.

    The filed engine prints its progress and its outcome. Where something is no longer to be had,
    this stops before any call, and names all that is missing.
    """
    first, filed = filed_run(folder.history()), filed_of(folder)
    if first is None or filed is None:
        why = f"lacks {LACKS}, since an earlier evenhand filed it" if first else "has never run"
        raise InputError(
            f"{folder.name} {why}, so it cannot run as filed. Leave out --as-filed, and it runs "
            "on today's."
        )
    _check_overrides(overrides)
    bring(folder)
    _check_is_unedited(folder, first)
    place = cache_folder().resolve() / "as-filed" / sha256_json(str(folder.path.resolve()))[:16]
    # The same folders above it, so that a path such as ../app has a place to be.
    copy = ClaimFolder(Path(place, "repo", *folder.repo.resolve().parts[1:], HOME, folder.name))
    with only_run_in(Workspace(folder.path)):
        try:
            python = _prepare(folder, copy, first, filed, place)
            main = _MAIN.format(list(_editable_folders(folder, copy)))
            command = [python, "-P", "-c", main, "claim", "rerun", folder.name, *overrides]
            subprocess.run([*command, *["--yes"] * yes], cwd=copy.repo, env=own_variables())
            if len(lines := copy.history()) < 2:
                raise EvenhandError(
                    f"{folder.name} did not run as filed, and its history is as it was."
                )
            line = _take_back(folder, copy, first, lines[-1])
        finally:
            shutil.rmtree(place / "repo", ignore_errors=True)
        if line.evidence:
            shutil.rmtree(place, ignore_errors=True)
    return line


def _check_overrides(overrides: Sequence[str]) -> None:
    for key in (split(override)[1] for override in overrides):
        if not key.startswith("calls.") and not key.endswith(".base_url"):
            raise InputError(
                f"--as-filed runs the claim's own study, and {key} would make it another. Only "
                "calls.* and a model's base_url may be set. Leave out --as-filed to change more."
            )


def _check_is_unedited(folder: ClaimFolder, first: HistoryLine) -> None:
    if fault := next(damage(folder), None):
        raise InputError(fault)
    if not Evidence.of(folder, first).path.is_dir():
        raise InputError(next(faults(folder)))
    if edited := Evidence.of(folder, first).edited_files(folder):
        raise InputError(
            f"In {folder.path}, these are not as they were filed: {listed(edited, most=10)}. "
            "Restore them with git, or leave out --as-filed."
        )


def _prepare(
    folder: ClaimFolder, copy: ClaimFolder, first: HistoryLine, filed: Filed, place: Path
) -> str:
    """Lay out the copy of the repo, and return the Python that is to run in it."""
    shutil.rmtree(place / "repo", ignore_errors=True)
    copy.repo.mkdir(parents=True)
    commits = commits_of(folder, first, filed)
    if filed.has_application:
        check_out(folder.repo, commits, copy.repo)
    lost, python = [], ""
    for name, read in filed.reads.items():
        try:
            restore(folder.repo, name, read, commits, copy.repo)
        except InputError as error:
            lost.append(str(error))
    try:
        python = str(environment_for(folder.path / ENGINE, filed_lock(folder), filed.python))
    except InputError as error:
        lost.append(str(error))
    if lost:
        raise InputError("\n  ".join([f"{folder.name} cannot run as it was filed.", *lost]))
    _copy_claim(folder, copy, first)
    # The journal outlasts the copy, so that an interrupted run resumes and pays nothing twice.
    (place / "state").mkdir(exist_ok=True)
    Workspace(copy.path).state.symlink_to(place / "state", target_is_directory=True)
    for link, target in _links(folder, copy):
        if link.parent.resolve().is_relative_to(place) and not link.exists():
            with suppress(FileExistsError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target, target_is_directory=target.is_dir())
    if not (copy.repo / ".env").exists():  # A .env above the cache is not this repo's.
        (copy.repo / ".env").touch()
    return python


def _copy_claim(folder: ClaimFolder, copy: ClaimFolder, first: HistoryLine) -> None:
    """Copy the claim with its first run alone, since the filed engine may not read later ones."""

    def left_out(where: str, names: list[str]) -> set[str]:
        top = {"out", "evidence", ".evenhand"} if Path(where) == folder.path else set()
        return {"__pycache__", *top}

    shutil.copytree(folder.path, copy.path, ignore=left_out, copy_function=shutil.copyfile)
    shutil.copytree(Evidence.of(folder, first).path, Evidence.of(copy, first).path)
    kept = folder.history_path.read_bytes().splitlines()
    row = [one for one in kept if one.strip()][folder.history().index(first)]
    copy.history_path.write_bytes(row + b"\n")


def _links(folder: ClaimFolder, copy: ClaimFolder) -> Iterator[tuple[Path, Path]]:
    """Yield what the copy shares with this machine: the keys, and paths that leave the repo."""
    repo = folder.repo.resolve()
    own = [repo / name for name in (".env", ".venv", "node_modules")]
    for path in filter(Path.exists, [*own, original_of(repo) / ".env"]):
        yield copy.repo / path.name, path
    params = Workspace(folder.path).params.read_text(encoding="utf-8")
    for up, name in re.findall(r"(?<![\w./])((?:\.\./){3,})([^\s/,'\"\]}]+)", params):
        if (path := (folder.path.resolve() / up).resolve() / name).exists():
            yield (copy.path / up).resolve() / name, path


def _editable_folders(folder: ClaimFolder, copy: ClaimFolder) -> Iterator[str]:
    """Yield the folders of the user's own code that are on the import path, less any engine's."""
    repo = folder.repo.resolve()
    for path in (Path(one).resolve() for one in sys.path if one):
        is_pythons = is_installed(f"{path}/") or path.is_relative_to(Path(sys.base_prefix, "lib"))
        if not is_pythons and not (path / "evenhand/cli").is_dir():
            yield str(copy.repo / path.relative_to(repo) if path.is_relative_to(repo) else path)


def _take_back(
    folder: ClaimFolder, copy: ClaimFolder, first: HistoryLine, line: HistoryLine
) -> HistoryLine:
    if line.evidence:
        shutil.copytree(
            Evidence.of(copy, line).path, Evidence.of(folder, line).path, dirs_exist_ok=True
        )
        shutil.rmtree(out := Workspace(folder.path).out, ignore_errors=True)
        shutil.copytree(Workspace(copy.path).out, out)
        keep(folder)
    # An unpacked engine does not know its commit, and the copy is in no git repository.
    same = first.engine and line.engine and first.engine.source == line.engine.source
    commit = git(folder.repo, "rev-parse", "--verify", "HEAD") or None
    engine = first.engine if same else line.engine
    return append_run(folder, replace(line, commit=commit, engine=engine))
