"""Copies into a claim all that its study reads, so that later edits elsewhere cannot change it."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from evenhand.claims.folder import ENGINE, FILED, REQUIREMENTS, ClaimFolder
from evenhand.claims.studies import pointing_from
from evenhand.config.code import imports_of
from evenhand.config.judge import NAMED
from evenhand.config.samples import Outputs, Samples
from evenhand.config.study import Study
from evenhand.config.targets import module_of
from evenhand.config.validation import without_own_keys
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.cache import file_digest
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import write_lines
from evenhand.core.records.samples import Sample
from evenhand.core.tool_calls import as_logged
from evenhand.core.workspace import Workspace
from evenhand.data.samples.reading import input_files, read_samples
from evenhand.engine.jobs.judge import judge_files_in
from evenhand.models.backends import backend_for
from evenhand.models.backends.recorded import recorded_files
from evenhand.repo.data import absolute, sources_of
from evenhand.repo.git import ignored_by_git
from evenhand.repo.inputs import Inputs
from evenhand.repo.params import write_params

_OURS = {
    *("out", "evidence", "ledger", "README.md", "claim.yaml", "params.yaml", "dvc.yaml"),
    *("dvc.lock", "history.jsonl", "tries.json", REQUIREMENTS, ENGINE, FILED),
}
"""The names in a claim's folder that no file of a judge's may take."""
_HEADER = "The study as it was filed. Leave it as it is, and use overrides with `claim rerun`."


def copy_study(workspace: Workspace, study: Study, folder: ClaimFolder, only_drawn: bool) -> None:
    """Copy a study's params, samples, templates and code into a claim's folder.

    `only_drawn` leaves out the samples that `limit` did not draw.
    """
    claim, params = Workspace(folder.path), without_own_keys(read_yaml(workspace.params))
    params = {key: one for key, one in params.items() if key not in ("home", "own_keys")}
    # Examples are read as the samples are, and a held-out part is drawn from the whole table.
    only_drawn &= not study.shot_tables and not any(
        one.holdout for one in sources_of(study).values()
    )
    named = {key: one for key, one in params["effective"].items() if key == NAMED}
    params["effective"] = named | {
        "files": {name: one for name, one in params["effective"]["files"].items() if "/" in name}
    }
    if params.get("grid") or params.get("checkpoints"):
        params["arms"] = {}
    params = _with_own_outputs(params, workspace.root, folder.path)
    params = _with_own_tools(params, workspace.root, folder.path, study)
    params = pointing_from(folder, _with_own_shots(params, workspace.root, folder.path, study))
    params["samples"].pop("store", None)  # claim.yaml says where its text is kept.
    for number, (name, task) in enumerate(study.suite.items(), 1):
        holder = params["tasks"][_key_of(name, params["tasks"])] if name else params
        holder["samples"] = {
            k: one for k, one in (holder.get("samples") or {}).items() if k != "store"
        }
        if task.samples.path:
            to = Path("data", f"task-{number}" if name else "")
            holder["samples"] |= _own_samples(
                workspace.root, folder.path, only_drawn, task.samples, to
            )
    if study.tasks:  # No task reads it any more, and the claim does not hold it.
        params["samples"]["path"] = None
    _copy_templates(workspace, study, claim)
    for top in _code_of(workspace, study):
        _copy(top, claim.code / top.name)
    labels = [workspace.labels(study.name), *workspace.raters(study.name).glob("*.jsonl")]
    labels = [path for path in labels if path.exists() and path.stat().st_size]
    for path in (*labels, *(workspace.root / name for name in folder.claim.judge_reads)):
        if path.exists():
            _copy(path, folder.path / path.relative_to(workspace.root))
    write_params(claim, params, workspace.conf, header=_HEADER)


def _key_of(name: str, tasks: Tree) -> Any:
    """Return a task's key in the params, which YAML may have read as a number."""
    return next(key for key in tasks if str(key) == name)


def _code_of(workspace: Workspace, study: Study) -> set[Path]:
    """The packages and modules in src/ that the study's own functions import.

    Those that a `python` application uses too are left out. A process has one package of a name,
    so the claim's copy would answer in place of the application as it is today.
    """
    code = workspace.code.resolve()

    def tops(files: Iterable[Path]) -> set[Path]:
        return {code / one.relative_to(code).parts[0] for one in files if code in one.parents}

    own = set(study.targets) - {arm.model.target for arm in study.arms}
    functions = (backend_for(arm, workspace) for arm in study.arms if arm.model.target)
    theirs = tops(path for backend in functions for path in backend.paths())
    return tops(path for target in own for path in imports_of(module_of(target)).files) - theirs


def judge_reads(workspace: Workspace, study: Study) -> list[str]:
    """Return the files beside its code that the judge opened, or none unless all can be copied."""
    root, files = absolute(workspace.root), judge_files_in(workspace, "score").files
    names = [name for name in files if not name.startswith("src/")]
    # Only in data/ can a file be kept out of git.
    for_git = [root / name for name in names if not name.startswith("data/")]
    unfit = any(part.startswith(".") for name in names for part in Path(name).parts)
    unfit |= any(Path(name).parts[0] in _OURS for name in names)
    if unfit or any(arm.is_application for arm in study.arms) or ignored_by_git(root, for_git):
        return []
    return names


def _own_samples(root: Path, claim: Path, only_drawn: bool, samples: Samples, to: Path) -> Tree:
    """Copy the samples to the claim's folder `to`, and return the keys that now lead to them."""
    if only_drawn and samples.limit:
        if keys := _write_drawn(root, samples, claim, to):
            return keys
        shutil.rmtree(claim / to, ignore_errors=True)
        context().warn(
            f"The drawn samples do not stand alone, so the claim holds all of {samples.path}."
        )
    return _copy_samples(root, samples, claim, to)


def _write_drawn(root: Path, samples: Samples, claim: Path, to: Path) -> Tree | None:
    """Write only the drawn samples, and return their keys, or None if they read back changed."""
    drawn = list(read_samples(samples, root, None))
    files = {file.name: file.sha256 for sample in drawn for file in sample.files}
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in files):
        return None
    sources = {file_digest(path): path for path in input_files(samples, root)} if files else {}
    for name, digest in files.items():
        _copy(sources[digest], claim / to / "files" / name)
    keys: Tree = {"path": (to / "samples.jsonl").as_posix(), "columns": {}, "extract": None}
    keys |= {
        key: None
        for key in ("sha256", "rows", "sheet", "encoding", "last_turn")
        if getattr(samples, key)
    }
    if files or samples.base_dir:
        keys["base_dir"] = (to / "files").as_posix() if files else None
    try:
        write_lines(claim / keys["path"], map(_as_row, drawn))
        again = list(read_samples(samples.model_copy(update=keys), claim, None))
    except (InputError, TypeError):
        return None
    return keys if again == drawn else None


def _as_row(sample: Sample) -> Tree:
    own = {
        "sample_id": sample.sample_id,
        "prompt": sample.prompt,
        "reference": sample.reference,
        "messages": list(map(as_logged, sample.messages)),
        "files": [file.name for file in sample.files],
    }
    unset: Tree = {"prompt": None, "reference": None, "messages": [], "files": []}
    return {key: one for key, one in own.items() if one != unset.get(key)} | sample.columns


def _copy_samples(root: Path, samples: Samples, claim: Path, to: Path) -> Tree:
    """Copy a table and its files, in the same places relative to each other. Return their keys."""
    given = {"path": samples.path, "base_dir": samples.base_dir}
    named = {
        key: absolute(root / Path(value).expanduser()) for key, value in given.items() if value
    }
    files = {absolute(path) for path in input_files(samples, root)}
    files |= {path for path in named.values() if path.is_file()}
    top = Path(os.path.commonpath([path.parent for path in (*files, *named.values())]))
    for path in files:
        _copy(path, claim / to / path.relative_to(top))
    return {key: (to / path.relative_to(top)).as_posix() for key, path in named.items()}


def _with_own_outputs(tree: Any, root: Path, target: Path, key: object = None) -> Any:
    """Copy the files of recorded outputs into the claim, and point the params at the copies."""
    if isinstance(tree, list):
        return [_with_own_outputs(one, root, target) for one in tree]
    if not isinstance(tree, dict):
        return tree
    if key == "outputs" and isinstance(tree.get("path"), str):
        own = "data/outputs/" + re.sub(r"[^\w.-]+", "-", tree["path"]).lstrip(".-")
        table, *images = map(absolute, recorded_files(Outputs(**tree), root))
        # With images, `own` is a folder, in which the files keep their places.
        top = Path(os.path.commonpath([table, *images]))
        for path in (table, *images):
            _copy(path, target / own / path.relative_to(top))
        return tree | {"path": (own / table.relative_to(top)).as_posix()}
    return {inner: _with_own_outputs(one, root, target, inner) for inner, one in tree.items()}


def _with_own_tools(params: Tree, root: Path, target: Path, study: Study) -> Any:
    """Copy the JSON files of the arms' tools into the claim, and point the params at the copies."""
    own = {}
    for number, name in enumerate(
        sorted({f for arm in study.arms for f in arm.strategy.tool_files})
    ):
        is_in_conf = Path(name).parts[0] == "conf" and ".." not in Path(name).parts
        own[name] = name if is_in_conf else f"conf/tools/{number}-{Path(name).name}"
        _copy(root / Path(name).expanduser(), target / own[name])
    return _changed(params, "tools", lambda one: own.get(one, one) if isinstance(one, str) else one)


def _with_own_shots(params: Tree, root: Path, target: Path, study: Study) -> Any:
    """Copy the tables of worked examples into the claim, and point the params at the copies."""
    tables = {one.path: one for one in study.shot_tables.values() if one.path}
    own = {
        path: _copy_samples(root, table, target, Path("data", f"shots-{number}"))
        for number, (path, table) in enumerate(tables.items(), 1)
    }

    def moved(shots: Any) -> Any:
        return shots | own.get(str(shots.get("path")), {}) if isinstance(shots, dict) else shots

    params = _changed(params, "shots.path", lambda path: moved({"path": path})["path"])
    return _changed(params, "shots", moved)


def _changed(tree: Any, key: str, change: Callable[[Any], Any], under: str = "") -> Any:
    """Apply `change` to each value of this key, at any depth, or to each item where it is a list.

    A grid may have it at the end of a dotted key.
    """
    if isinstance(tree, list):
        return [_changed(one, key, change, under) for one in tree]
    if isinstance(tree, dict):
        tree = {inner: _changed(one, key, change, str(inner)) for inner, one in tree.items()}
    return change(tree) if f".{under}".endswith(f".{key}") else tree


def _copy_templates(workspace: Workspace, study: Study, claim: Workspace) -> None:
    inputs = Inputs.of(workspace, study)
    folder, paths = inputs.workspace.templates, inputs.templates
    for path in paths:
        _copy(path, claim.templates / path.relative_to(folder))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(
            source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    else:
        shutil.copyfile(source, target)
