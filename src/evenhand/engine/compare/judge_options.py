"""Loads a comparison's judges, from a name, a dotted path, a function or a file of conf/judge/."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evenhand.config.judge import Judge
from evenhand.config.targets import use_code_in
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.judges import LoadedJudge, judge, load_judge
from evenhand.judges.builtin import NAMES
from evenhand.judges.loading import check_is_plain
from evenhand.judges.options import bind
from evenhand.judges.row_checks import files_named


def load(chosen: Any, given: Tree, key: str, timeout_s: float, workspace: Workspace) -> LoadedJudge:
    """Load a judge from a name, a dotted path, a function or a Judge, with `given` as options."""
    function = chosen if callable(chosen) else None
    if function:
        tree: Tree = {"name": f"{getattr(function, '__name__', 'judge')}()"}
    elif isinstance(chosen, str):
        tree = _named(chosen, key, workspace)
    else:
        tree = chosen.model_dump(exclude_unset=True)
        tree = _named(tree["name"], key, workspace) if tree.keys() == {"name"} else tree
    tree = tree | given | {name: tree[name] for name in ("name", "_target_") if name in tree}
    if tree.get("name") == "llm":
        tree["model"] = _model(tree.get("model"), key, workspace)
    try:
        config = Judge.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--judge-option " if key == "judge" else f"{key}."
        raise InputError(f"{flag}{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    if function is None:
        return load_judge(config, key, timeout_s)
    check_is_plain(function, f"{key}: {config.name}")
    declared = getattr(function, "declared", None) or judge()
    options = bind(function, config.options, key)
    return LoadedJudge(config, key, function, declared, options, timeout_s)


def reads_extras(loaded: LoadedJudge) -> bool:
    """Return whether a judge may read the results' other columns."""
    is_open = loaded.name == "checks" or loaded.name not in NAMES
    return is_open or loaded.asks_model or bool(loaded.config.targets)


def with_named_files(
    loaded: LoadedJudge, samples: Iterable[Sample], workspace: Workspace
) -> LoadedJudge:
    """Give `checks` the files of conf/judge/ that these samples' checks name."""
    if loaded.name != "checks":
        return loaded
    named = {
        name: load(name, {}, f"{loaded.key}.named.{name}", loaded.timeout_s, workspace)
        for name in files_named(samples, loaded.options["column"])
        if (workspace.conf / "judge" / f"{name}.yaml").is_file()
    }
    return loaded.with_named(named)


def _named(name: str, key: str, workspace: Workspace) -> Tree:
    """Return the config of the judge of this name.

    A file in conf/judge/ comes first for a secondary judge, as in a study. For --judge, a built-in
    one does.
    """
    is_built_in = not key.startswith("secondary.") and name in NAMES
    if not is_built_in and (workspace.conf / "judge" / f"{name}.yaml").is_file():
        use_code_in(workspace.code)
        return _group_file(workspace, "judge", name)
    return {"_target_" if "." in name else "name": name}


def _model(given: object, key: str, workspace: Workspace) -> object:
    is_name = isinstance(given, str) and Path(given).suffix not in (".yaml", ".yml", ".json")
    if is_name and workspace.conf.is_dir():
        return _group_file(workspace, "model", str(given))
    if given is None or is_name:
        where = "--judge-option model=" if key == "judge" else f"{key}.model: "
        raise InputError(
            f"The llm judge needs a model. Give {where}NAME of a file in this folder's "
            "conf/model/, the path of such a file, or its keys as JSON: "
            '{"provider": "ollama", "id": "qwen3.5:4b"}.'
        )
    if not isinstance(given, str | Path):
        return given
    if not (path := Path(given).expanduser()).is_file():
        raise InputError(f"{key}.model: {path} does not exist. Check the path.")
    return read_yaml(path)


def _group_file(workspace: Workspace, group: str, name: str) -> Tree:
    from evenhand.config.compose import group_file

    return group_file(workspace.conf, group, name)
