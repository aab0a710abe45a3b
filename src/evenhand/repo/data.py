"""Keeps a study's samples in git, or under DVC with a pointer in git."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from evenhand.config.samples import Samples
from evenhand.config.study import Study
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.ignoring import keep_out_of_git
from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.locks import beside_running_dvc
from evenhand.repo.dvc.own_stages import Outputs
from evenhand.repo.dvc.pipeline import opened_repo
from evenhand.repo.dvc.pointers import check_is_not_stale, note_agreement
from evenhand.repo.dvc.yaml_files import careful_yaml
from evenhand.repo.git import ensure_git, files_named, ignored_by_git, is_linked, tracked_by_git

_NOT_DATA = ("conf", "src", "out", "ledger", "reports", "reproductions")
_MOST_LOOSE = 20
"""Each pointer is a stage to DVC, so beyond this many files in a folder, the folder gets one."""
_PULL = "and it is not here. Run `dvc pull`, or `dvc checkout` if this machine has had it."
_NO_REMOTE = (
    "DVC has no remote, so the data exists on this machine alone, and git holds only pointers to "
    "it. Keep a copy with `dvc remote add -d NAME URL` and `dvc push`."
)


def sources_of(study: Study) -> dict[str, Samples]:
    """Return each task's source of samples, by its key in the config."""
    return {
        f"tasks.{name}.samples" if name else "samples": task.samples
        for name, task in study.suite.items()
    }


def check_samples_are_here(workspace: Workspace, study: Study, made: Outputs) -> None:
    """Stop, with the remedy, where samples are missing that no stage will make."""
    root = workspace.root
    for key, samples in (sources_of(study) | study.shot_tables).items():
        for field, name in (("path", samples.path), ("base_dir", samples.base_dir)):
            if name and not (path := root / Path(name).expanduser()).exists() and path not in made:
                if pointer_of(path, root):
                    raise InputError(f"{key}.{field}: DVC keeps {name}, {_PULL}")
                if field == "path":
                    raise InputError(
                        f"{key}.path: there is no {name}. Give it from the study's folder."
                    )
    # At the root, `freeze` depends on all of data/, so DVC wants another study's samples too.
    for pointer in () if workspace.home else _pointers_in(root / "data"):
        if not pointer.with_suffix("").exists():
            name = pointer.relative_to(root).as_posix()
            raise InputError(
                f"DVC keeps {name.removesuffix('.dvc')}, {_PULL} If it is no longer wanted, run "
                f"`dvc remove {name}`."
            )


def is_for_dvc(study: Study) -> bool:
    """Return whether any of a study's samples are to be kept by DVC."""
    return any(samples.store == "dvc" for samples in sources_of(study).values())


def track_samples(workspace: Workspace, study: Study, in_stage: bool = False) -> None:
    """Put the data that git does not track under `dvc add`, where `samples.store` is `dvc`.

    `in_stage` says that this process is a stage of a DVC command.
    """
    root = absolute(workspace.root)
    if not (root / ".dvc").is_dir():
        return
    ensure_git(root)
    in_git, units = tracked_by_git(root), set(_with_emptied_pointers(root))
    if is_for_dvc(study):
        units.update(*(_units(files, root, in_git) for files in data_files(study, root, "dvc")))
    # Where git would not take the pointer either, the user has kept that folder out on purpose.
    ignored = ignored_by_git(root, map(_pointer_beside, units))
    wanted = [
        unit
        for unit in sorted(units)
        if units.isdisjoint(unit.parents) and _pointer_beside(unit) not in ignored
        if unit.exists() or _pointer_beside(unit).exists()
    ]
    mixed = [unit for unit in wanted if unit in in_git and unit.is_dir()]
    for folder in mixed:
        keep_out_of_git(folder)
        name = folder.relative_to(root).as_posix()
        context().tell(
            f"git tracks something in {name}, so DVC cannot keep that folder. git ignores the rest "
            f"of it, which is on this machine alone. To share it, run `git rm -r --cached {name}` "
            f"for DVC to take the folder, or `git add -f {name}` to put it in git."
        )
    for path in track(root, [unit for unit in wanted if unit not in mixed], in_stage):
        name = path.relative_to(root).as_posix()
        context().tell(
            f"DVC keeps {name} as it is now. Commit {name}.dvc, and `dvc push` the data."
        )


def track(root: Path, paths: Collection[Path], in_stage: bool = False) -> list[Path]:
    """Put these under `dvc add` where they are new or edited, and return those that were."""
    if not paths:
        return []
    root, paths = absolute(root), [absolute(path) for path in paths]
    ensure_git(root)
    # First, and whether or not they are due: a `dvc add` that fails leaves them for git to take.
    keep_out_of_git(*sorted(set(paths) - ignored_by_git(root, paths)))
    for path in _with_emptied_pointers(root):
        keep_out_of_git(path)
        _pointer_beside(path).unlink()
    with careful_yaml(), opened_repo(root) as repo:
        due = [path for path in paths if _is_due(repo, path)]
        if due:
            # Relinking would touch the user's files, which then look edited.
            with beside_running_dvc() if in_stage else nullcontext():
                repo.add([str(path) for path in due], relink=False)
        for pointer in filter(Path.is_file, map(_pointer_beside, paths)):
            note_agreement(repo.stage.load_one(str(pointer)))
        told = Workspace(root).state / "told-of-no-remote"
        if not repo.config["remote"] and not told.exists():
            context().tell(_NO_REMOTE)
            write_text(told, "")
    return due


def pull(root: Path, paths: Iterable[Path]) -> None:
    """Restore those of these paths that DVC keeps and that are missing, from cache or remote."""
    pointers = {pointer_of(path, root) for path in paths if not path.exists()}
    if not (targets := sorted(str(pointer) for pointer in pointers if pointer)):
        return
    names = ", ".join(os.path.relpath(one.removesuffix(".dvc"), root) for one in targets)
    with careful_yaml(), opened_repo(root) as repo:
        logging.getLogger("dvc_data").setLevel(logging.ERROR)
        try:
            stages = map(repo.stage.load_one, targets)
            if any(out.changed_cache() for stage in stages for out in stage.outs):
                repo.fetch(targets)
            repo.checkout(targets)
        except Exception as error:  # Each kind of remote has errors of its own.
            why = _why_not_pulled(error, has_remote=bool(repo.config["remote"]))
            raise InputError(
                f"DVC keeps {names}, and `dvc pull` could not get that: {why}"
            ) from None


def _why_not_pulled(error: Exception, has_remote: bool) -> str:
    from dvc.exceptions import CheckoutError

    push = "run `dvc push` where the data was made"
    if not has_remote:
        return (
            f"this repo has no DVC remote. Add one with `dvc remote add -d NAME URL`, and {push}."
        )
    said = str(error).strip().partition("\n")[0].rstrip(".:")
    why = "the remote does not have it" if isinstance(error, CheckoutError) else said
    return f"{why}. Check the remote with `dvc remote list`, and {push}."


def pointer_of(path: Path, root: Path) -> Path | None:
    """Return the .dvc file of this path, or of a folder that holds it."""
    path, root = absolute(path), absolute(root)
    inside = (one for one in (path, *path.parents) if root in one.parents)
    return next(filter(Path.is_file, map(_pointer_beside, inside)), None)


def data_files(study: Study, root: Path, store: str | None = None) -> Iterator[list[Path]]:
    """Yield, for each local source of samples or recorded outputs, its table and the files it
    names.
    """
    from evenhand.data.samples.reading import input_files
    from evenhand.models.backends.recorded import recorded_files

    for samples in (sources_of(study) | study.shot_tables).values():
        if (samples.path or samples.base_dir) and store in (None, samples.store):
            table = root / Path(samples.path or "").expanduser()
            whole = samples.model_copy(update={"limit": None})
            # Files that this draw leaves out are as private as the others, but may be missing.
            named = _readable(input_files(whole, root)) or _readable(input_files(samples, root))
            yield [absolute(path) for path in (table, *named)]
    for arm in study.arms:
        if files := _readable(recorded_files(arm.model.outputs, root)):
            yield [absolute(path) for path in files]


def absolute(path: Path) -> Path:
    """Make a path absolute, with `..` worked out and links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def _units(files: list[Path], root: Path, in_git: set[Path]) -> Iterator[Path]:
    """What gets a pointer: the table, and the outermost folders beside it that hold its files.

    A folder that holds both private files and some of git's is given too, though it can get none.
    """
    table = files[0]
    named = {path for path in files[1:] if table == root or table not in path.parents}
    if table.is_dir() and any(path not in in_git for path in set(files[1:]) - named):
        in_git = in_git - {table}
    reserved = {root / name for name in _NOT_DATA}

    def is_for_data(folder: Path) -> bool:
        ours = folder in reserved or root not in folder.parents
        return not ours and not any(_pointers_in(folder))

    def is_free(folder: Path) -> bool:
        return folder not in in_git and is_for_data(folder)

    counts = Counter(path.parent for path in named)
    whole: dict[Path, Path | None] = {}
    for folder, count in counts.items():
        beside = [one for one in _up(folder) if one not in (table, *table.parents)]
        crowded = [folder] if count > _MOST_LOOSE else []
        whole[folder] = next(filter(is_free, [*reversed(beside), *crowded]), None)
        # It may be read whole, and then a pointer in it would be taken for one of its files.
        if (
            not whole[folder]
            and folder in beside
            and folder != root / "data"
            and is_for_data(folder)
        ):
            whole[folder] = folder
    for path in {table, *named}:
        if pointer := pointer_of(path, root):
            yield pointer.with_suffix("")
        elif root in path.parents and path not in in_git and not is_linked(path, root):
            yield whole.get(path.parent) or path


def _is_due(repo: Any, path: Path) -> bool:
    """What was imported, or is made by a stage, is for DVC's own commands to update."""
    if (pointer := _pointer_beside(path)).is_file():
        stage = repo.stage.load_one(str(pointer))
        if stage.deps or not path.exists():
            return False
        check_is_not_stale(stage)
        return any(out.changed() for out in stage.outs)
    return not any(Path(out.fs_path) in _up(path) for out in repo.index.outs)


def _pointer_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.dvc")


def _with_emptied_pointers(root: Path) -> list[Path]:
    """The data whose pointer a full disk has left empty. Such a pointer stops every DVC command."""
    pointers = files_named(root, "?*.dvc")
    emptied = (one.with_suffix("") for one in pointers if not one.stat().st_size)
    return list(filter(Path.exists, emptied))


def _pointers_in(folder: Path) -> Iterator[Path]:
    return filter(Path.is_file, folder.rglob("?*.dvc"))


def _readable(files: Iterator[Path]) -> list[Path]:
    with suppress(InputError):  # `freeze` says what is wrong with the table.
        return list(files)
    return []


def _up(path: Path) -> tuple[Path, ...]:
    return (path, *path.parents)
