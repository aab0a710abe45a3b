"""Finds the files that a study reads beyond those that dvc.yaml names."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from evenhand.config.code import imports_of
from evenhand.config.study import Study
from evenhand.config.targets import library_versions, module_of
from evenhand.core.cache import file_digest
from evenhand.core.files import read_json
from evenhand.core.hashing import sha256_json
from evenhand.core.records.judging import JudgeFiles
from evenhand.core.workspace import Workspace
from evenhand.engine.guards import file_stamps, name_from_root
from evenhand.judges.builtin import VERSIONS
from evenhand.models.backends import backend_for
from evenhand.models.backends.base import Backend
from evenhand.repo.data import check_samples_are_here

_MOST_WATCHED = 20
"""Each is a stage to DVC, so beyond this many, files are watched by their folders."""


class Outside(NamedTuple):
    watched: list[str]
    stamp: str | None
    """Changes with any of them."""
    judge: str
    """Changes with the judges' own files and libraries, with evenhand, and with later keys."""
    can_change_unseen: bool
    """Something that is no file of the study can change its scores, so every run must look."""


def main_table(study: Study) -> str:
    """Return the one path of samples that dvc.yaml can name."""
    return "conf" if study.tasks else study.samples.path or "conf"


def outside_inputs(workspace: Workspace, study: Study) -> Outside:
    """Find and hash the files that a study reads beyond those that dvc.yaml names."""
    root = workspace.root.resolve()
    check_samples_are_here(Workspace(root), study)
    own_code = root / "src/study"
    named = (own_code, root / "data", root / main_table(study))
    judged, libraries = _judge_inputs(workspace, study)
    judged = [path for path in judged if not path.is_relative_to(own_code)]
    paths = judged + [
        path
        for path in _arms_inputs(Workspace(root), study)
        if path.exists() and not any(map(path.is_relative_to, named))
    ]
    stamps = [(path.name, *stamp) for path, stamp in file_stamps(paths).items()]
    digests = [file_digest(file) for file in file_stamps(judged)] + libraries + _rules(study)
    return Outside(
        _watched(list(dict.fromkeys(paths)), root),
        sha256_json(stamps)[:16] if stamps else None,
        sha256_json([*digests, version("evenhand")])[:16],
        bool(libraries) or any(one.can_change_unseen for one in _backends(workspace, study)),
    )


def _backends(workspace: Workspace, study: Study) -> Iterator[Backend]:
    yield from (backend_for(arm, workspace) for arm in study.arms)
    if study.asks_a_judge:
        from evenhand.engine.jobs.judge import judge_jobs

        yield from (job.backend() for job in judge_jobs(workspace, study))


def _rules(study: Study) -> list[str]:
    """What the scores depend on that an earlier dvc.yaml has no key for."""
    rules = study.model_dump(mode="json", include={"secondary", "tasks"}, exclude_defaults=True)
    versions = [VERSIONS[one.name] for one in study.judges.values() if one.name in VERSIONS]
    return (
        [sha256_json([rules, list(rules.get("tasks", ())), versions])] if rules or versions else []
    )


def _judge_inputs(workspace: Workspace, study: Study) -> tuple[list[Path], list[str]]:
    """Their files, and each library that they import with its version."""
    root, targets = workspace.root.resolve(), study.judges_targets
    paths = [path for target in targets for path in imports_of(module_of(target)).files]
    # Which other files they read is known only once they have scored.
    if targets and (record := workspace.judge_files("score")).exists():
        last = read_json(record, JudgeFiles)
        if set(last.judge.split()) & set(targets):
            paths += [(root / name).resolve() for name in last.files]
    if study.asks_a_judge:
        from evenhand.engine.jobs.judge import judge_jobs

        paths += [
            path for job in judge_jobs(Workspace(root), study) for path in job.backend().paths()
        ]
    return sorted(filter(Path.exists, set(paths))), library_versions(targets)


def _arms_inputs(workspace: Workspace, study: Study) -> Iterator[Path]:
    root = workspace.root
    for arm in study.arms:
        if arm.checkout in (None, "."):
            yield from backend_for(arm, workspace).paths()
    for target in study.targets:
        yield from imports_of(module_of(target)).files
    for samples in (task.samples for task in study.suite.values()):
        yield from (root / path for path in samples.training_data)
        if samples.base_dir or not (root / (samples.path or "data")).is_relative_to(root / "data"):
            from evenhand.data.samples.reading import input_files

            yield from input_files(samples, root)


def _watched(paths: list[Path], root: Path) -> list[str]:
    if len(paths) > _MOST_WATCHED:
        # Never a folder that holds the study, and so its outputs.
        paths = [one if root.is_relative_to(one.parent.resolve()) else one.parent for one in paths]
    return sorted({name_from_root(path, root) for path in paths})
