"""Writes the dvc.yaml of a study's home or of a claim, and keeps what the user added to it."""

import io
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.repo.dvc.own_stages import is_ours


def write_pipeline(
    path: Path,
    starter: str,
    deps: Mapping[str, Sequence[Path]],
    earlier: Collection[Path],
    root: Path,
) -> None:
    """Write the pipeline `starter` to `path`, with these dependencies added to its stages.

    Those inside the repo's `root` are named by relative paths.
    A file that is there keeps its own stages and dependencies, less the `earlier` ones of ours.
    """
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 10_000, True
    yaml.indent(sequence=4, offset=2)
    before = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    pipeline = yaml.load(starter)
    if before.strip():
        read_yaml(path)  # For its errors.
        pipeline = _with_our_stages(yaml.load(before), pipeline, path)
    outdated = {_named_from(path.parent, one, root) for one in earlier}
    for stage, paths in deps.items():
        names = [_named_from(path.parent, one, root) for one in paths]
        listed = pipeline["stages"][stage].setdefault("deps", [])
        for name in outdated.difference(names).intersection(listed):
            listed.remove(name)
        listed.extend(name for name in dict.fromkeys(names) if name not in listed)
        if hasattr(listed, "fa") and listed:
            listed.fa.set_block_style()
    yaml.dump(pipeline, text := io.StringIO())
    if text.getvalue() != before:
        write_text(path, text.getvalue())


def _with_our_stages(pipeline: Any, starter: Any, path: Path) -> Any:
    stages = pipeline["stages"] = pipeline.get("stages") or {}
    if not any(map(is_ours, stages.values())):
        for key in starter.keys() - {"stages"}:
            pipeline.setdefault(key, []).extend(starter[key])
    for name, stage in starter["stages"].items():
        if not is_ours(stages.setdefault(name, stage)):
            raise InputError(f"{path} has a stage {name}, and evenhand needs that name. Rename it.")
    return pipeline


def _named_from(folder: Path, path: Path, root: Path) -> str:
    is_outside = path.is_absolute() and not path.is_relative_to(root.resolve())
    return (path if is_outside else Path(os.path.relpath(path, folder))).as_posix()
