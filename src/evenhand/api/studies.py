"""Turns the dict that `evenhand.run` is given into a study, with its tables and code in files."""

import re
import shutil
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.api.functions import Functions, name_of
from evenhand.config.secrets import check_no_key_in
from evenhand.config.study import Study
from evenhand.config.validation import check_name
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.workspace import Workspace
from evenhand.engine.compare.inputs import write_frame
from evenhand.engine.jobs.named_judges import study_with_named_judges
from evenhand.repo.params import group_content
from evenhand.repo.template.creating import template_root

_DEFAULTS: Tree = {"varies": ["model"], "judge": "exact"}
_FREE = (
    "options",
    "body",
    "extra_body",
    "columns",
    "controls",
    "json_schema",
    "schema",
    "rubric",
    "named",
    "where",
    "holdout",
)
"""Keys whose contents are the user's own, so that a `model` or `prompt` in them is only data."""


def name_for(config: Mapping[str, Any]) -> str:
    """Return the study's name. With none given, the same arms on the same samples are one study."""
    if (name := config.get("name")) is not None:
        check_name(name)
        return str(name)
    text = _tables_in(config.get("samples", config.get("tasks")))
    return f"study-{sha256_json([ascii(text), list(map(str, config.get('arms') or ()))])[:8]}"


def _tables_in(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [
            (key, _tables_in(one)) for key, one in value.items() if key not in ("judge", "confirm")
        ]
    return value.to_csv() if isinstance(value, pd.DataFrame) else value


class Translation:
    """A config as plain keys and values, which name the files that were written for it."""

    def __init__(self, workspace: Workspace, functions: Functions) -> None:
        self._workspace, self._functions = workspace, functions
        self.frames: dict[str, str] = {}
        """For the file behind each DataFrame, its key in the config."""
        self.params: Tree = {}
        shutil.rmtree(workspace.templates, ignore_errors=True)
        for conf in filter(Path.is_dir, (one / "prompts" for one in reversed(self._confs))):
            shutil.copytree(conf, workspace.templates, dirs_exist_ok=True)

    def study(self, config: Mapping[str, Any], name: str) -> Study:
        """Return the validated study, with the defaults of the keys that were left out."""
        if not config.keys() & {"samples", "tasks"}:
            raise InputError('The config has no "samples". Give a DataFrame or a path.')
        params = {"samples": {}} | _DEFAULTS | self._plain(config, ()) | {"name": name}
        if isinstance(decoding := params.get("decoding", {}), dict):
            params["decoding"] = self._read_group("decoding", "greedy") | decoding
        if isinstance(names := params.get("arms"), list):
            params["arms"] = {one: self._read_group("arms", str(one))[one] for one in names}
        study, _ = study_with_named_judges(
            params, self._workspace.root, self._read_group, self._confs
        )
        keys = filter(None, (arm.model.api_key_env for arm in study.arms))
        check_no_key_in(ascii(params), keys, self._workspace.root)
        self.params = params
        return study

    def table_path(self, table: object, key: str) -> Path:
        """Return a table's path. A DataFrame is written to a file first, and `key` names it."""
        if isinstance(table, pd.DataFrame):
            return Path(self._table(table, key))
        if not isinstance(table, str | PathLike):
            raise InputError(f"{key} is a {type(table).__name__}. Give a DataFrame or a path.")
        return Path(table).expanduser()

    def _plain(self, value: Any, place: tuple[str, ...]) -> Any:
        key = place[-1] if place and not set(place[:-1]) & set(_FREE) else ""
        if len(place) == 2 and place[0] in ("arms", "tasks", "secondary"):
            key = place[0]  # The last part is a name of the user's.
        if callable(value):
            return self._function(value, key, place)
        if key in ("samples", "shots") and not isinstance(value, Mapping | None):
            return self._plain({"path": value}, place)
        if isinstance(value, pd.DataFrame) or (key == "path" and isinstance(value, list)):
            return self._table(pd.DataFrame(value), ".".join(place).removesuffix(".path"))
        if isinstance(value, Mapping):
            tree = {name: self._plain(one, (*place, str(name))) for name, one in value.items()}
            if key == "model" and callable(function := value.get("_target_")):
                return {"provider": "python", "id": name_of(function)} | tree
            if tree.get("path") in self.frames and "file" in pd.DataFrame(value["path"]):
                return {"base_dir": "."} | tree
            return tree
        if isinstance(value, list | tuple):
            return [self._plain(one, place) for one in value]
        if key in ("prompt", "system") and isinstance(value, str) and re.search(r"\s|{{", value):
            return self._template(value)
        if isinstance(value, PathLike | np.generic):
            return fspath(value) if isinstance(value, PathLike) else value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        raise _not_plain(value, place)

    def _function(self, function: Any, key: str, place: tuple[str, ...]) -> Any:
        if key in ("arms", "secondary") and len(place) == 2:
            inner = "model" if key == "arms" else "judge"
            return {inner: self._function(function, inner, (*place, inner))}
        if key == "replicates":
            return {"model": self._function(function, "model", (*place, "model"))}
        if key == "model":
            if place[-2:] == ("user", "model"):
                raise InputError(f"{'.'.join(place)}: a served model plays the user. Name one.")
            if "judge" in place[:-1]:
                raise InputError(
                    f"{'.'.join(place)}: the llm judge asks a served model. Give the function as "
                    "the judge itself."
                )
            return self._plain({"_target_": function}, place)
        if key in ("judge", "checker"):
            return {"_target_": self._functions.target(function)}
        if key in ("_target_", "function", "refusals"):
            return self._functions.target(function)
        if place == ("arms",):
            raise InputError('arms is a list. Give each arm a name: {"old": old, "new": new}.')
        raise _not_plain(function, place)

    def _table(self, frame: pd.DataFrame, key: str) -> str:
        path = self._workspace.own / "tables" / f"{re.sub(r'[^A-Za-z0-9_.-]', '_', key)}.jsonl"
        while path.as_posix() in self.frames:
            path = path.with_stem(f"{path.stem}_")
        path.parent.mkdir(exist_ok=True)
        write_frame(frame, path, key)
        self.frames[path.as_posix()] = key
        return path.as_posix()

    def _template(self, text: str) -> str:
        name = f"text-{sha256(text.encode(errors='backslashreplace'))[:8]}"
        write_text(self._workspace.templates / f"{name}.j2", text)
        return name

    def _read_group(self, group: str, name: str) -> Tree:
        found = (conf for conf in self._confs if (conf / group / f"{name}.yaml").is_file())
        return group_content(next(found, self._confs[-1]), self._workspace.ledger, group, name)

    @property
    def _confs(self) -> list[Path]:
        """The current folder's conf/, and then the one that evenhand ships."""
        return [self._workspace.conf, template_root() / "conf"]


def _not_plain(value: object, place: tuple[str, ...]) -> InputError:
    return InputError(
        f"{'.'.join(place)} is a {type(value).__name__}, which cannot be recorded. Give text, a "
        "number, a list or a dict. Only a model, a judge or a checker may be a function."
    )
