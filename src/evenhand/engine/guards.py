"""Stops a run that could give no sound result."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import get_args

from evenhand.config.code import imports_of
from evenhand.config.study import Study
from evenhand.config.targets import module_of
from evenhand.core.errors import InputError, Unfair, suggest
from evenhand.core.records.findings import Finding
from evenhand.core.records.report import Requirement
from evenhand.core.workspace import Workspace
from evenhand.models.backends import backend_for

_SHOWN = 10


def stop_on_critical(findings: Iterable[Finding], expected: Collection[str]) -> None:
    """Stop the run on a critical finding.

    `expected` holds the codes that a claim is about, which must not stop it.
    """
    grave = [one for one in findings if one.level == "critical" and one.code not in expected]
    if grave:
        raise Unfair("\n".join(f"{one.code}: {one.text}" for one in grave[:_SHOWN]))


def check_can_require(study: Study, require: str | None) -> None:
    """Refuse a gate that this study could never pass."""
    if require not in (None, *get_args(Requirement)):
        raise InputError(f'require is "{require}". {suggest(str(require), get_args(Requirement))}')
    if require == "not-worse" and study.metric.margin is None:
        raise InputError("--require not-worse needs a margin, such as metric.margin=0.05.")
    if require and len(study.replicates) < 2:
        raise InputError(f"--require {require} needs a baseline and another arm. Add one.")


def edited_during_run(what: object) -> InputError:
    """Make the error for a file that changed while the study was running."""
    return InputError(
        f"{what} changed while the study was running, so old and new would be mixed in one result. "
        "Run it again: finished calls are kept."
    )


class Unedited:
    """DVC locks a stage's inputs as they are when it ends, so an edit would pass for done."""

    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._root = workspace.root.resolve()
        samples = [self._root / (task.samples.path or "conf") for task in study.suite.values()]
        code = [path for target in study.targets for path in imports_of(module_of(target)).files]
        applications = (backend_for(arm, workspace) for arm in study.arms if arm.is_application)
        code += [self._root / path for one in applications for path in one.paths()]
        self._before = file_stamps([self._root / "conf", *samples, *code])

    def check(self, stage: str | None = None) -> None:
        """Stop if a file has changed.

        Where a stage is named, only if that stage reads these files.
        """
        for path, stamp in self._before.items() if stage in _READERS else ():
            if not path.is_file() or _stamp(path) != stamp:
                raise edited_during_run(name_from_root(path, self._root))


_READERS = ("freeze", "controls", "score", None)


def name_from_root(path: Path, root: Path) -> str:
    """Name a path relative to `root`, where it lies inside it."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def file_stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Return the size and time of these files, and of the files in these folders."""
    return {
        file: _stamp(file)
        for path in paths
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file() and not any(map(_is_litter, file.relative_to(path).parts))
    }


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"


def _stamp(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
