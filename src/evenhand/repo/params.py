"""Writes and reads params.yaml: the composed config, with DVC's part under `effective`."""

from collections.abc import Sequence
from pathlib import Path

from evenhand.config.arms import is_set_aside
from evenhand.config.comments import with_comments
from evenhand.config.overrides import split
from evenhand.config.secrets import check_no_key_in
from evenhand.config.study import Study
from evenhand.config.targets import use_code_in
from evenhand.config.tasks import every_task_sets
from evenhand.config.unused import (
    holds_a_config,
    refuse,
    unused_extract_match,
    unused_keys,
    unused_overrides,
)
from evenhand.config.validation import study_of
from evenhand.config.yaml import Tree, read_yaml, yaml_text
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.workspace import Workspace
from evenhand.engine.ray import check_installed
from evenhand.repo.checkouts import make_checkouts
from evenhand.repo.inputs import main_table, outside_inputs

_HEADER = "Composed from conf/ by `evenhand run`. Edit conf/, since this file is written anew."
_RECOMPOSE = "Run `evenhand run`, or `evenhand compose` and then `dvc repro` again."


def compose_study(workspace: Workspace, overrides: Sequence[str]) -> tuple[Tree, Study]:
    """Compose conf/ with these overrides, and return the params and the study."""
    from evenhand.config.compose import compose

    return as_composed(workspace, compose(workspace.conf, overrides), overrides)


def as_composed(workspace: Workspace, tree: Tree, overrides: Sequence[str]) -> tuple[Tree, Study]:
    """Complete and check what Hydra made of conf/ and these overrides."""
    chosen = [value for _, key, value in map(split, overrides) if key == "study"]
    params, study = complete(workspace, tree | {"effective": {"study": [None, *chosen][-1]}})
    check_overrides_arrive(workspace, params, overrides)
    return params, study


def check_overrides_arrive(workspace: Workspace, params: Tree, overrides: Sequence[str]) -> None:
    """Refuse an override that would be set aside, and any key that nothing would read.

    A claim stands as it was filed, so there only the overrides' keys are refused.
    """

    def read_group(group: str, name: str) -> Tree:
        return dict(params["effective"]["files"][f"{group}/{name}"])

    given = {key: value for _, key, value in map(split, overrides)}
    keys = [key for key, value in given.items() if value not in (None, "null")]
    study = study_of(params, workspace.root, read_group)
    for key in given:
        maker = None
        if is_set_aside(key, params, workspace.root, read_group):
            maker = next((name for name in ("grid", "checkpoints") if params.get(name)), "arms")
        elif key in keys and every_task_sets(key, params):
            maker = "tasks"
        if maker:
            place = f"{maker}.NAME" if maker in ("arms", "tasks") else maker
            raise InputError(
                f"The override of {key} would change nothing, since `{maker}` decides it for every "
                f"arm. Set it there, as in {place}.{key}=..., or leave it out."
            )
    unused = [*unused_keys(study, workspace.root), *unused_overrides(study, keys)]
    unused += unused_extract_match(study, params)
    if not holds_a_config(workspace.conf):
        unused = [one for one in unused if any(f".{one.key}".endswith(f".{key}") for key in keys)]
    refuse(unused)


def refresh_params(workspace: Workspace) -> bool:
    """Bring `effective` up to date with the files outside conf/, and return whether it had to."""
    params = read_yaml(workspace.params)
    if changed := (now := complete(workspace, params)[0]) != params:
        write_params(workspace, now)
    return changed


def write_params(
    workspace: Workspace, params: Tree, conf: Path | None = None, header: str = _HEADER
) -> None:
    """Write params.yaml, with each key's comment from `conf`."""
    text = with_comments(yaml_text(params), conf or workspace.conf)
    write_text(workspace.params, f"# {header}\n{text}")


def complete(workspace: Workspace, params: Tree, conf: Path | None = None) -> tuple[Tree, Study]:
    """Validate composed params, and add `effective`. Named files are read from `conf`."""
    kept = params.get("effective", {}).get("files", {})
    files: Tree = {}

    def read_group(group: str, name: str) -> Tree:
        if (path := f"{group}/{name}") not in files:
            files[path] = kept.get(path) or _read(conf or workspace.conf, group, name)
        return dict(files[path])

    study = study_of(params, workspace.root, read_group)
    check_installed(study.executor)
    use_code_in(workspace.code)
    make_checkouts(workspace, study)
    outside = outside_inputs(workspace, study)
    effective = {
        "arms": [arm.name for arm in study.arms],
        "samples": main_table(study),
        "watched": [{"n": n, "path": path} for n, path in enumerate(outside.watched)],
        "after": "out/watched" if outside.watched else "conf",
        "recheck": ["sources"] if outside.can_change_unseen else [],
        "probed": "out/recheck" if outside.can_change_unseen else "out/probe",
        # `controls` and `score` depend on this key. dvc.yaml is the user's file, so it cannot move.
        "files": files | {"judge": outside.judge},
        "conf_digest": conf_digest(workspace),
        "outside_stamp": outside.stamp,
    }
    if chosen := params.get("effective", {}).get("study"):
        effective["study"] = chosen
    whole = params | {"effective": effective}
    text = yaml_text(whole)
    if "${" in text:
        raise InputError("A value in the config holds `${`, which DVC would read as a reference.")
    check_no_key_in(text, filter(None, (a.model.api_key_env for a in study.arms)), workspace.root)
    return whole, study


def load_study(workspace: Workspace) -> Study:
    """Load the study in params.yaml, which must not be older than conf/."""
    params = read_yaml(workspace.params)
    effective = params.get("effective")
    if not isinstance(effective, dict) or effective.get("conf_digest") != conf_digest(workspace):
        raise InputError(
            f"conf/ has changed since {workspace.params} was composed from it, and `dvc repro` "
            f"does not compose. {_RECOMPOSE}"
        )

    def read_group(group: str, name: str) -> Tree:
        if (path := f"{group}/{name}") not in effective["files"]:
            raise InputError(f"{workspace.params} does not hold conf/{path}.yaml. {_RECOMPOSE}")
        return dict(effective["files"][path])

    study = study_of(params, workspace.root, read_group)
    watched = ([arm.name for arm in study.arms], main_table(study))
    if watched != (effective["arms"], effective["samples"]):
        raise InputError(f"{workspace.params} no longer agrees with its `effective`. {_RECOMPOSE}")
    use_code_in(workspace.code)
    make_checkouts(workspace, study)
    return study


def _read(conf: Path, group: str, name: str) -> Tree:
    if group == "hub":
        from evenhand.data.tables.hub import pinned_commit

        return {"commit": pinned_commit(name, Workspace(conf.parent).ledger / "hub.json")}
    from evenhand.config.compose import group_file

    return group_file(conf, group, name)


def conf_digest(workspace: Workspace) -> str:
    """Hash conf/.

    Of the YAML files alone: a prompt is read at freeze, so an edit to it takes effect.
    """
    files = {
        path.relative_to(workspace.conf).as_posix(): sha256(path.read_bytes().replace(b"\r", b""))
        for path in workspace.conf.rglob("*.yaml")
    }
    return sha256_json(files)[:16]
