"""Reads what the user's own stages make and which keys they read, without starting DVC.

DVC could not tell: it may be the caller, or lack a key that is about to be composed.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape
from pathlib import Path
from typing import Any

from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.git import files_named, ignored_by_git

_OUR_COMMAND = "evenhand stage "
_ANOTHER_COMMAND = re.compile(rf"""\bcmd["']?:(?! *["']?{_OUR_COMMAND})""")
_REFERENCE = re.compile(r"\$\{\s*([^}\s]*)\s*\}")


def is_ours(stage: Any) -> bool:
    """Return whether a stage of a dvc.yaml is one of evenhand's."""
    return str(_body(stage).get("cmd")).startswith(_OUR_COMMAND)


def has_our_stages(pipeline: Path) -> bool:
    """Return whether a dvc.yaml has any of evenhand's stages."""
    return _OUR_COMMAND.rstrip().encode() in pipeline.read_bytes()


def pipelines_with_own_stages(root: Path) -> list[Path]:
    """Return each dvc.yaml of the repo that has a stage of the user's."""
    paths = {root / "dvc.yaml", *files_named(root, "*/dvc.yaml")}
    return sorted(
        path
        for path in filter(Path.is_file, paths)
        if _ANOTHER_COMMAND.search(path.read_text(encoding="utf-8", errors="replace"))
    )


class Outputs:
    """The outputs of the user's stages, which need not be there yet."""

    def __init__(self, workspace: Workspace, params: Tree) -> None:
        """`params` are a study's. They are newer than those on disk, as are its own keys."""
        own_keys = {key: params[key] for key in params.get("own_keys") or () if key in params}
        newer = {workspace.root: own_keys, workspace.own: params}
        self._patterns = [
            Path(os.path.normpath(pattern)).parts
            for path in pipelines_with_own_stages(workspace.root)
            for pattern in _patterns_in(path.absolute(), newer.get(path.parent, {}))
        ]

    def __contains__(self, path: Path) -> bool:
        """Say whether a stage makes this path, a folder around it, or something in it."""
        parts = Path(os.path.normpath(path.absolute())).parts
        return any(all(map(fnmatchcase, parts, pattern)) for pattern in self._patterns)


def keys_read_from(workspace: Workspace) -> set[str]:
    """Return the top-level keys that the user reads from a workspace's params.yaml, in any
    dvc.yaml. `*` stands for all.
    """
    wanted = os.path.normpath(workspace.params)
    return {
        _top(key)
        for pipeline in {workspace.pipeline, *pipelines_with_own_stages(workspace.root)}
        for name, keys in _keys_read_by(pipeline)
        if os.path.normpath(pipeline.parent / name) == wanted
        for key in keys
    }


def locked_outputs(lock: Path) -> list[Path]:
    """Return what a dvc.lock says that the user's stages have made."""
    if not (pipeline := lock.with_name("dvc.yaml")).is_file() or not lock.is_file():
        return []
    written = _own_stages(pipeline)
    return [
        Path(os.path.normpath(lock.parent / _body(stage).get("wdir", "") / out["path"]))
        for name, locked in (read_yaml(lock).get("stages", {}) if written else {}).items()
        if (stage := written.get(name.partition("@")[0]))
        for out in locked.get("outs", ())
    ]


def keep_outputs_ignored(root: Path) -> None:
    """Keep git ignoring what the user's stages have made, though this stage is about to fail.

    When a stage fails, DVC takes back every line that the same command added to a .gitignore. It
    knows them by their text, so each gets a twin that git reads in the same way.
    """
    for pipeline in pipelines_with_own_stages(root):
        uncommitted = files_named(root, "*.gitignore", changed=True)
        for path in ignored_by_git(root, locked_outputs(pipeline.with_name("dvc.lock"))):
            rules, twin = path.parent / ".gitignore", f"/[{path.name[0]}]{path.name[1:]}"
            lines = rules.read_text(encoding="utf-8").splitlines() if rules in uncommitted else []
            if f"/{path.name}" in lines and twin not in lines:
                rules.write_text("\n".join([*lines, twin, ""]), encoding="utf-8")


def _keys_read_by(pipeline: Path) -> Iterator[tuple[Path, Iterable[str]]]:
    """Each file of params, from the pipeline's folder, with keys that are read from it."""
    tree, from_vars = _read(pipeline), set[str]()
    referred = set(map(_top, _REFERENCE.findall(str(tree.get("stages")))))
    for name, _, keys in (str(one).partition(":") for one in tree.get("vars") or ()):
        from_vars.update(keys.split(","))
        yield Path(name), keys.split(",") if keys else referred
    yield Path("params.yaml"), referred - from_vars
    for stage in map(_body, _own_stages(pipeline).values()):
        for entry in stage.get("params") or ():
            files = entry if isinstance(entry, dict) else {"params.yaml": [entry]}
            for name, listed in files.items():
                yield Path(str(stage.get("wdir", "")), str(name)), listed or ["*"]


def _top(key: object) -> str:
    return re.split(r"[.\[]", str(key))[0]


def _own_stages(pipeline: Path) -> Tree:
    stages = _read(pipeline).get("stages")
    found = stages.items() if isinstance(stages, dict) else ()
    return {name: stage for name, stage in found if not is_ours(stage)}


def _read(path: Path) -> Tree:
    text = path.read_bytes() if path.is_file() else b""
    return _parsed(path, text) if re.search(rb"(?m)^[^#\s]", text) else {}


@lru_cache(maxsize=4096)
def _parsed(path: Path, _content: bytes) -> Tree:
    """Composing one home looks at every other's files, and parsing is slow."""
    return read_yaml(path)


def _body(stage: Any) -> Tree:
    body = stage.get("do", stage) if isinstance(stage, dict) else None
    return body if isinstance(body, dict) else {}


def _patterns_in(pipeline: Path, newer: Tree) -> Iterator[str]:
    """A reference gives way to its value in params.yaml, or else matches any name."""
    params = newer
    with suppress(InputError):  # One that a merge has spoilt may be about to be written anew.
        params = _read(pipeline.with_name("params.yaml")) | newer

    def filled(found: re.Match[str]) -> str:
        value: Any = params
        for key in found[1].split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return escape(value) if isinstance(value, str) else "*"

    for stage in map(_body, _own_stages(pipeline).values()):
        for entry in (
            one for kind in ("outs", "metrics", "plots") for one in stage.get(kind) or ()
        ):
            for name in entry if isinstance(entry, dict) else [entry]:
                path = Path(escape(str(stage.get("wdir", ""))), escape(str(name))).as_posix()
                if (pattern := _REFERENCE.sub(filled, path)).strip("*/."):
                    yield str(Path(escape(str(pipeline.parent)), pattern))
