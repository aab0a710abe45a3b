"""Writes and reads params.yaml: the composed config, with DVC's part under `effective`."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evenhand.config.ahead import composed, composed_group
from evenhand.config.arms import is_set_aside
from evenhand.config.comments import with_comments
from evenhand.config.overrides import as_stored, overrides_of, split, study_named_by, top_key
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
from evenhand.config.validation import study_of, without_own_keys
from evenhand.config.yaml import Tree, read_yaml, yaml_text
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.named_judges import study_with_named_judges
from evenhand.engine.ray import check_installed
from evenhand.repo.checkouts import make_checkouts
from evenhand.repo.dvc.home import for_a_home, write_home
from evenhand.repo.homes import at_home, check_is_free
from evenhand.repo.inputs import Inputs, for_the_root, main_table
from evenhand.repo.own_keys import check_have_one_value, own_keys_read

_HEADER = "Composed from conf/ by `evenhand run`. Edit conf/, since this file is written anew."
_UNFROZEN = ("calls", "controls", "executor", "own_keys", "effective")


def compose_study(workspace: Workspace, overrides: Sequence[str]) -> tuple[Tree, Study]:
    """Compose conf/ with these overrides, and return the params and the study."""
    tree, files = composed(workspace.conf, overrides)
    workspace = at_home(workspace, tree)
    effective: Tree = {"conf": files}
    if workspace.home:
        shared = own_keys_read(Workspace(workspace.root), tree)
        effective["overrides"] = [as_stored(one) for one in overrides if top_key(one) not in shared]
    params, study = as_composed(workspace, tree | {"effective": effective}, overrides)
    if workspace.home:
        check_is_free(workspace, study_named_by(overrides))
        check_have_one_value(workspace, shared, study_named_by(overrides))
    return params, study


def as_composed(workspace: Workspace, tree: Tree, overrides: Sequence[str]) -> tuple[Tree, Study]:
    """Complete and check what Hydra made of conf/ and these overrides."""
    effective = tree.get("effective", {}) | {"study": study_named_by(overrides)}
    params, study = complete(workspace, tree | {"effective": effective})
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
    now = complete(workspace, params)[0]
    if now["effective"]["arms"] != params["effective"]["arms"]:
        raise _out_of_step(workspace, params)
    if changed := now != params:
        write_params(workspace, now)
    return changed


def params_in(workspace: Workspace) -> Tree:
    """Read a workspace's params.yaml, or return nothing where it is missing or spoilt."""
    with suppress(InputError):  # It is about to be written anew.
        return read_yaml(workspace.params)
    return {}


def write_params(
    workspace: Workspace, params: Tree, conf: Path | None = None, header: str = _HEADER
) -> None:
    """Write params.yaml, with each key's comment from `conf`, and a home's dvc.yaml."""
    if workspace.home and "reads" in params["effective"]:
        write_home(workspace, params, params_in(workspace))
    text = with_comments(yaml_text(params), conf or workspace.conf)
    write_text(workspace.params, f"# {header}\n{text}")


def complete(workspace: Workspace, params: Tree, conf: Path | None = None) -> tuple[Tree, Study]:
    """Validate composed params, and add `effective`. Named files are read from `conf`."""
    before = params.get("effective", {})
    kept = before.get("files", {})
    files: Tree = {}
    conf = conf or workspace.conf
    ledger = Workspace(conf.parent).ledger

    def read_group(group: str, name: str) -> Tree:
        if (path := f"{group}/{name}") not in files:
            files[path] = kept.get(path) or group_content(conf, ledger, group, name)
        return dict(files[path])

    study, named = study_with_named_judges(params, workspace.root, read_group, [conf])
    check_installed(study.executor)
    use_code_in(workspace.code)
    make_checkouts(workspace, study)
    inputs, read = Inputs.of(workspace, study, params), _conf_files(workspace, before, files)
    if workspace.home:
        last = before if "reads" in before else params_in(workspace).get("effective", {})
        own, judge = for_a_home(inputs, read or (), last)
    else:
        own, judge = for_the_root(inputs)
        frozen = {key: one for key, one in without_own_keys(params).items() if key not in _UNFROZEN}
        own["keys_digest"] = sha256(yaml_text(frozen).encode())[:16]
    effective = {
        "arms": [arm.name for arm in study.arms],
        **own,
        **named,
        "recheck": ["sources"] if inputs.can_change_unseen else [],
        "probed": "out/recheck" if inputs.can_change_unseen else "out/probe",
        # `controls` and `score` depend on this key. dvc.yaml is the user's file, so it cannot move.
        "files": files | {"judge": judge},
        **({"conf": read} if read else {}),
        "conf_digest": _conf_digest(workspace, read),
        **{key: before[key] for key in ("study", "overrides") if before.get(key)},
    }
    whole = params | {"effective": effective}
    text = yaml_text(whole)
    if "${" in text:
        raise InputError("A value in the config holds `${`, which DVC would read as a reference.")
    check_no_key_in(text, filter(None, (a.model.api_key_env for a in study.arms)), workspace.root)
    return whole, study


def check_is_current(workspace: Workspace) -> Tree:
    """Read params.yaml, and stop if it is older than its config, or is not in its own folder."""
    params = read_yaml(workspace.params)
    if not is_current(workspace, params):
        raise InputError(
            f"conf/ has changed since {workspace.params} was composed from it, and `dvc repro` "
            f"does not compose. {_remedy(workspace, params)}"
        )
    if (home := at_home(workspace, params)) != workspace:
        raise InputError(
            f"{workspace.params} is of a study that runs in {home.own}. Compose it with "
            f"`evenhand compose`, and run `dvc repro {home.pipeline}`."
        )
    return params


def load_study(workspace: Workspace) -> Study:
    """Load the study in params.yaml, which must not be older than conf/."""
    params = check_is_current(workspace)
    effective = params["effective"]

    def read_group(group: str, name: str) -> Tree:
        if (path := f"{group}/{name}") not in effective["files"]:
            remedy = _remedy(workspace, params)
            raise InputError(f"{workspace.params} does not hold conf/{path}.yaml. {remedy}")
        return dict(effective["files"][path])

    study = study_of(params, workspace.root, read_group)
    same_table = workspace.home or main_table(study) == effective["samples"]
    if [arm.name for arm in study.arms] != effective["arms"] or not same_table:
        raise _out_of_step(workspace, params)
    use_code_in(workspace.code)
    make_checkouts(workspace, study)
    return study


def group_content(conf: Path, ledger: Path, group: str, name: str) -> Tree:
    """Return a group's file in conf/ or, for the group `hub`, a data set's pinned commit."""
    if group == "hub":
        from evenhand.data.tables.hub import pinned_commit

        return {"commit": pinned_commit(name, ledger / "hub.json")}
    return composed_group(conf, group, name)


def _remedy(workspace: Workspace, params: Tree) -> str:
    config = workspace.conf / "config.yaml"
    if not workspace.home and config.is_file() and read_yaml(config).get("home"):
        return (
            f"{config} now gives each study a `home`, so none runs here. Run `evenhand run`, or "
            "`evenhand compose` and then `dvc repro HOME/dvc.yaml`."
        )
    given = overrides_of(params) if workspace.home else ()
    run = shlex.join(["evenhand", "run", *given])
    return f"Run `{run}`, or `evenhand compose` and then `dvc repro` again."


def _out_of_step(workspace: Workspace, params: Tree) -> InputError:
    given = shlex.join(["evenhand", "compose", *overrides_of(params)])
    return InputError(
        f"{workspace.params} no longer agrees with its `effective`, from which DVC made the "
        f"stages. Give the change to `{given}` or to `evenhand run`, and run again."
    )


def is_current(workspace: Workspace, params: Tree) -> bool:
    """Return whether the files of conf/ are as they were when these params were composed."""
    effective = params.get("effective")
    return isinstance(effective, dict) and effective.get("conf_digest") == _conf_digest(
        workspace, effective.get("conf")
    )


def _conf_files(workspace: Workspace, effective: Tree, named: Tree) -> list[str] | None:
    """Those that Hydra read, and those that the config names. None where Hydra's are unknown."""
    if "conf" not in effective:
        return None
    names = set(effective["conf"])
    # All the executors' files, so that a change from one to another leaves dvc.lock as it is.
    names.update(f"executor/{path.name}" for path in workspace.conf.glob("executor/*.yaml"))
    for name in {f"{one}.yaml" for one in named if not one.startswith("hub/")} - names:
        names.add(name)
        if (path := workspace.conf / name).is_file() and "defaults" in read_yaml(path):
            from evenhand.config.compose import files_behind

            names.update(files_behind(workspace.conf, name=name))
    return sorted(names)


def _conf_digest(workspace: Workspace, names: Sequence[str] | None) -> str:
    """Hash these files of conf/, or else all its YAML. A prompt is read anew at each freeze."""
    conf = workspace.conf
    paths = conf.rglob("*.yaml") if names is None else (conf / name for name in names)
    files = {
        path.relative_to(conf).as_posix(): sha256(path.read_bytes().replace(b"\r", b""))
        for path in filter(Path.is_file, paths)
    }
    return sha256_json(files)[:16]
