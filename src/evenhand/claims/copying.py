"""Copies into a claim all that its study reads, so that later edits elsewhere cannot change it."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from evenhand.backends.recorded import recorded_files
from evenhand.claims.folder import ClaimFolder
from evenhand.claims.studies import pointing_from
from evenhand.config.code import imports_of
from evenhand.config.samples import Outputs
from evenhand.config.study import Study
from evenhand.config.targets import module_of
from evenhand.config.yaml import Tree, read_yaml
from evenhand.records.workspace import Workspace
from evenhand.run.params import write_params
from evenhand.samples.reading import input_files


def copy_study(workspace: Workspace, study: Study, folder: ClaimFolder) -> None:
    claim, params = Workspace(folder.path), read_yaml(workspace.params)
    params["effective"] = {
        "files": {name: one for name, one in params["effective"]["files"].items() if "/" in name}
    }
    if params.get("grid") or params.get("checkpoints"):
        params["arms"] = {}
    params = pointing_from(folder, _with_own_outputs(params, workspace.root, folder.path))
    if study.samples.path:
        params["samples"] |= _copy_samples(workspace.root, study, folder.path)
    _copy_templates(workspace, study, claim)
    for top in _code_of(workspace, study):
        _copy(top, claim.code / top.name)
    write_params(claim, params, workspace.conf, header=_HEADER)


_HEADER = "The study as it was filed. Leave it as it is, and use overrides with `claim rerun`."


def _code_of(workspace: Workspace, study: Study) -> set[Path]:
    """The packages and modules in src/ that the study's own functions import."""
    code = workspace.code.resolve()
    files = (path for target in study.targets for path in imports_of(module_of(target)).files)
    return {code / path.relative_to(code).parts[0] for path in files if path.is_relative_to(code)}


def _copy_samples(root: Path, study: Study, target: Path) -> Tree:
    """Keeps the files' places relative to each other. Returns the keys that now lead to them."""
    given = {"path": study.samples.path, "base_dir": study.samples.base_dir}
    named = {key: _absolute(root / value) for key, value in given.items() if value}
    files = {_absolute(path) for path in input_files(study.samples, root)}
    files |= {path for path in named.values() if path.is_file()}
    top = Path(os.path.commonpath([path.parent for path in (*files, *named.values())]))
    for path in files:
        _copy(path, target / "data" / path.relative_to(top))
    return {key: ("data" / path.relative_to(top)).as_posix() for key, path in named.items()}


def _with_own_outputs(tree: Any, root: Path, target: Path, key: object = None) -> Any:
    """Copies the files that recorded arms play."""
    if isinstance(tree, list):
        return [_with_own_outputs(one, root, target) for one in tree]
    if not isinstance(tree, dict):
        return tree
    if key == "outputs" and isinstance(tree.get("path"), str):
        own = "data/outputs/" + re.sub(r"[^\w.-]+", "-", tree["path"]).lstrip(".-")
        table, *images = map(_absolute, recorded_files(Outputs(**tree), root))
        # With images, `own` is a folder, in which the files keep their places.
        top = Path(os.path.commonpath([table, *images]))
        for path in (table, *images):
            _copy(path, target / own / path.relative_to(top))
        return tree | {"path": (own / table.relative_to(top)).as_posix()}
    return {inner: _with_own_outputs(one, root, target, inner) for inner, one in tree.items()}


def _copy_templates(workspace: Workspace, study: Study, claim: Workspace) -> None:
    names = {name for arm in study.arms for name in (arm.prompt, arm.system) if name}
    paths = [workspace.templates / f"{name.removesuffix('.j2')}.j2" for name in names]
    if any(re.search(rb"{%-?\s*(include|extends|import|from)", p.read_bytes()) for p in paths):
        paths = [path for path in workspace.templates.rglob("*") if path.is_file()]
    for path in paths:
        _copy(path, claim.templates / path.relative_to(workspace.templates))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(
            source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    else:
        shutil.copyfile(source, target)


def _absolute(path: Path) -> Path:
    """With `..` worked out, and links left as they are."""
    return Path(os.path.normpath(path.absolute()))
