"""Finds the files that a study reads, so that DVC can be told of them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evenhand.config.code import imports_of
from evenhand.config.study import Study
from evenhand.config.targets import library_versions, module_of
from evenhand.config.yaml import Tree
from evenhand.core.cache import file_digest
from evenhand.core.errors import InputError
from evenhand.core.files import read_json
from evenhand.core.hashing import sha256_json
from evenhand.core.records.judging import JudgeFiles
from evenhand.core.workspace import Workspace
from evenhand.engine.guards import file_stamps, name_from_root
from evenhand.judges.builtin import VERSIONS
from evenhand.models.backends import backend_for
from evenhand.models.backends.base import Backend
from evenhand.repo.data import absolute, check_samples_are_here, sources_of
from evenhand.repo.dvc.own_stages import Outputs

_MOST_WATCHED = 20
"""At the root each is a stage to DVC, so beyond this many, files are watched by their folders."""
_MOST_LISTED = 50
"""In a dvc.yaml of our writing, a folder stands for more than this many files in it."""
_PATH_KEYS = ("path", "base_dir", "training_data", "checkpoints", "id", "watch", "tools")
_TEMPLATE_KEYS = ("prompt", "system")
_OPTIONAL_KEYS = ("shots", "replicates", "choices_seed")
"""The root's dvc.yaml cannot name these, since DVC stops on a key that params.yaml lacks."""
_INCLUDE = re.compile(r"\{%[-+\s]*(?:include|import|from|extends)\b([^%]*)")


def main_table(study: Study) -> str:
    """Return the one path of samples that the root's dvc.yaml can name."""
    return "conf" if study.tasks else study.samples.path or "conf"


@dataclass(frozen=True)
class Inputs:
    """All that a study reads. Paths are absolute, and one that a stage makes may be missing."""

    workspace: Workspace
    study: Study
    made: Outputs
    params: Tree

    @classmethod
    def of(cls, workspace: Workspace, study: Study, params: Tree | None = None) -> "Inputs":
        """Gather a study's inputs, and stop if its samples are neither here nor to be made.

        `params` are those that it was composed into, which may not be on disk yet.
        """
        workspace, params = replace(workspace, root=workspace.root.resolve()), params or {}
        check_samples_are_here(workspace, study, made := Outputs(workspace, params))
        return cls(workspace, study, made, params)

    @cached_property
    def of_judges(self) -> list[Path]:
        """The judges' code and weights, and the files that they opened when they last scored."""
        targets = self.study.judges_targets
        paths = [path for target in targets for path in imports_of(module_of(target)).files]
        if targets and (record := self.workspace.judge_files("score")).exists():
            last = read_json(record, JudgeFiles)
            if set(last.judge.split()) & set(targets):
                paths += [(self.workspace.root / name).resolve() for name in last.files]
        paths += [path for backend in self._judges_backends for path in backend.paths()]
        return sorted(self.here_or_made(paths))

    def of_arms(self, watched_anyway: Path | None = None) -> list[Path]:
        """Return the samples, weights and code.

        A table under `watched_anyway` is not searched for the files that it names.
        """
        study, root = self.study, self.workspace.root
        paths = [path for target in study.targets for path in imports_of(module_of(target)).files]
        arms = [arm for arm in study.arms if arm.checkout in (None, ".")]
        for arm in arms:
            if not (arm.model.outputs and self._is_awaited(arm.model.outputs.path)):
                paths += backend_for(arm, self.workspace).paths()
        rest = study.model_dump(mode="json", exclude={"arms", *(["samples"] * bool(study.tasks))})
        paths += [path for backend in self._users_backends for path in backend.paths()]
        paths += _paths_in([rest, *(arm.model_dump(mode="json") for arm in arms)], root)
        if isinstance(folder := self.params.get("checkpoints"), str):
            paths.append(root / folder)  # A new checkpoint in it is a new arm.
        for samples in (sources_of(study) | study.shot_tables).values():
            table = root / (samples.path or "data")
            skipped = watched_anyway and table.is_relative_to(watched_anyway)
            if (samples.base_dir or not skipped) and not self._is_awaited(samples.path):
                from evenhand.data.samples.reading import input_files

                paths += input_files(samples, root)
        return self.here_or_made(paths)

    @property
    def templates(self) -> list[Path]:
        """The prompt templates that the config names, and those that they include."""
        folder, found = self.workspace.templates, set[Path]()
        left = [name for name, _ in _values_at(_TEMPLATE_KEYS, self.study.model_dump(mode="json"))]
        while left:
            name = left.pop()
            for path in filter(os.path.isfile, {folder / f"{name}.j2", folder / name} - found):
                found.add(path)
                tags = _INCLUDE.findall(path.read_text(encoding="utf-8", errors="replace"))
                left += re.findall(r"""["']([^"']+)["']""", " ".join(tags))
        arms = (arm for task in self.study.suite.values() for arm in task.arms.values())
        names = {name for arm in arms for name in (arm.prompt, arm.system) if name}
        own = (folder / f"{name}.j2" for name in names if not name.endswith(".j2"))
        return sorted(found.union(path for path in own if self._is_awaited(str(path))))

    @cached_property
    def libraries(self) -> list[str]:
        """Each library that the judges import, with its version."""
        return library_versions(self.study.judges_targets)

    @property
    def can_change_unseen(self) -> bool:
        """Something that is no file of the study can change its scores, so every run must look."""
        arms = (backend_for(arm, self.workspace) for arm in self.study.arms)
        backends = (*arms, *self._users_backends, *self._judges_backends)
        return bool(self.libraries) or any(one.can_change_unseen for one in backends)

    def judge_digest(self, files: Iterable[Path] = ()) -> str:
        """Hash these files with the judges' libraries, evenhand's version and the later keys."""
        digests = [file_digest(file) for file in file_stamps(files)]
        rules = [*digests, *self.libraries, _rules(self.study), version("evenhand")]
        return sha256_json(rules)[:16]

    def here_or_made(self, paths: Iterable[Path]) -> list[Path]:
        """Keep, once each, the paths that are there or that a stage makes."""
        whole = dict.fromkeys(map(absolute, paths))
        own = self.workspace.own
        return [
            path
            for path in whole
            if (os.path.exists(path) or path in self.made)  # noqa: PTH110 - A name may be too long.
            and not own.is_relative_to(path)
        ]

    def listed(self, paths: Iterable[Path]) -> list[str]:
        """Name these paths from the root, as few as can be, for the `deps` of a stage."""
        paths, own = set(paths), self.workspace.own
        held = Counter(folder for path in paths for folder in path.parents)
        for folder in sorted(held, key=lambda one: -len(one.parts)):
            if held[folder] > _MOST_LISTED and not own.is_relative_to(folder):
                paths.add(folder)
                held.subtract(dict.fromkeys(folder.parents, held[folder] - 1))
        return sorted(name_from_root(path, self.workspace.root) for path in _outermost(paths))

    def check_are_made(self) -> None:
        """Stop where a stage of the user's has still to make one of the arms' inputs."""
        for path in (path for path in (*self.of_arms(), *self.templates) if not path.exists()):
            name = name_from_root(path, self.workspace.root)
            raise InputError(
                f"A stage of yours makes {name}, and has not run yet. Run it with `dvc repro "
                "STAGE`, or use `evenhand run --smoke-only`, which builds what is missing."
            )

    def _is_awaited(self, name: str | None) -> bool:
        path = self.workspace.root / (name or "")
        return not path.exists() and path in self.made

    @cached_property
    def _users_backends(self) -> list[Backend]:
        if not (users := [arm.strategy.user for arm in self.study.arms if arm.strategy.user]):
            return []
        from evenhand.strategies.user import user_arm

        return [backend_for(user_arm(user), self.workspace) for user in users]

    @cached_property
    def _judges_backends(self) -> list[Backend]:
        if not self.study.asks_a_judge:
            return []
        from evenhand.engine.jobs.judge import judge_jobs

        return [job.backend() for job in judge_jobs(self.workspace, self.study)]


def for_the_root(inputs: Inputs) -> tuple[Tree, str]:
    """Return the keys of `effective` that only the root's dvc.yaml has, and the judges' digest.

    That file names data/ and src/study/. Any other path gets a `watch` stage.
    """
    root, table = inputs.workspace.root, main_table(inputs.study)
    own_code = root / "src/study"
    named = (own_code, root / "data", root / "conf", root / table)
    judged = [path for path in inputs.of_judges if not path.is_relative_to(own_code)]
    others = (
        one for one in inputs.of_arms(root / "data") if not any(map(one.is_relative_to, named))
    )
    paths = list(dict.fromkeys([*judged, *others]))
    stamps = [(path.name, *stamp) for path, stamp in file_stamps(paths).items()]
    if len(paths := _outermost(paths)) > _MOST_WATCHED:
        # Never a folder that holds the study, and so its outputs.
        paths = [one if root.is_relative_to(one.parent.resolve()) else one.parent for one in paths]
    watched = sorted({name_from_root(path, root) for path in paths})
    if any(inputs.params.get(key) is not None for key in _OPTIONAL_KEYS):
        watched.append("params.yaml")  # For `dvc exp run --no-hydra -S`, which composes nothing.
    keys = {
        "samples": table,
        "watched": [{"n": n, "path": path} for n, path in enumerate(watched)],
        "after": "out/watched" if watched else "conf",
        "outside_stamp": sha256_json(stamps)[:16] if stamps else None,
    }
    return keys, inputs.judge_digest(judged)


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """Once each, the paths that lie in none of the others."""
    unique = dict.fromkeys(paths)
    return [path for path in unique if unique.keys().isdisjoint(path.parents)]


def _rules(study: Study) -> str:
    """What the scores depend on that an earlier dvc.yaml has no key for."""
    # The judge too, since a corpus metric may have put another in the place of the config's.
    keys = {"judge", "secondary", "tasks"}
    rules = study.model_dump(mode="json", include=keys, exclude_defaults=True)
    if any(one.name in ("json_schema", "checks") for one in study.judges.values()):
        rules["schemas"] = [arm.decoding.json_schema for arm in study.arms]
    if any(arm.extract for arm in study.arms):  # `extract_match` has gone into the patterns.
        rules["extracts"] = [arm.extract for arm in study.arms]
    versions = [VERSIONS[one.name] for one in study.judges.values() if one.name in VERSIONS]
    return sha256_json([rules, list(rules.get("tasks", ())), versions])


def _paths_in(config: Any, root: Path) -> Iterator[Path]:
    """An application's are from its own folder."""
    for name, holder in _values_at(_PATH_KEYS, config):
        if name and not ("id" in holder and name == holder["id"] and _is_served(holder)):
            yield root / (holder.get("folder") or "") / os.path.expanduser(name)  # noqa: PTH111


def _is_served(model: Tree) -> bool:
    """A server's name for its model is a path only where it has a folder or a suffix in it."""
    return model.get("provider") != "embedded" and not re.search(r"/|\.gguf$", model["id"])


def _values_at(keys: tuple[str, ...], config: Any) -> Iterator[tuple[str, Tree]]:
    """Each text that stands under one of these keys, at any depth, with the mapping around it."""
    for one in config if isinstance(config, list) else ():
        yield from _values_at(keys, one)
    for key, value in config.items() if isinstance(config, dict) else ():
        values = value if isinstance(value, list) else [value]
        yield from ((one, config) for one in values if key in keys and isinstance(one, str))
        if key not in ("columns", "controls", "extra_body", "body", "schema", "json_schema"):
            yield from _values_at(keys, value)
