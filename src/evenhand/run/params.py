"""params.yaml: the composed config, with what DVC needs to know about it under `effective`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evenhand.config.comments import with_comments
from evenhand.config.secrets import check_no_key_in
from evenhand.config.study import Study
from evenhand.config.targets import use_code_in
from evenhand.config.validation import study_of
from evenhand.config.yaml import Tree, read_yaml, yaml_text
from evenhand.errors import InputError
from evenhand.executors import check_installed
from evenhand.records.files import sha256, sha256_json, write_text
from evenhand.records.workspace import Workspace

_HEADER = "Composed from conf/ by `evenhand run`. Edit conf/, since this file is written anew."
_RECOMPOSE = "Run `evenhand run`, or `evenhand compose` and then `dvc repro` again."


def compose_study(workspace: Workspace, overrides: Sequence[str]) -> tuple[Tree, Study]:
    from evenhand.config.compose import compose

    return complete(workspace, compose(workspace.conf, overrides))


def write_params(
    workspace: Workspace, params: Tree, conf: Path | None = None, header: str = _HEADER
) -> None:
    """Comments are taken from `conf`."""
    text = with_comments(yaml_text(params), conf or workspace.conf)
    write_text(workspace.params, f"# {header}\n{text}")


def complete(workspace: Workspace, params: Tree, conf: Path | None = None) -> tuple[Tree, Study]:
    """Validates composed params, and adds `effective`. Named files are read from `conf`."""
    from evenhand.config.compose import group_file

    kept = params.get("effective", {}).get("files", {})
    files: Tree = {}

    def read_group(group: str, name: str) -> Tree:
        if (path := f"{group}/{name}") not in files:
            files[path] = kept.get(path) or group_file(conf or workspace.conf, group, name)
        return dict(files[path])

    study = study_of(params, workspace.root, read_group)
    check_installed(study.executor)
    effective = {
        "arms": [arm.name for arm in study.arms],
        "samples": study.samples.path or "conf",
        "files": files,
        "conf_digest": conf_digest(workspace),
        "outside_stamp": _outside_stamp(workspace, study),
    }
    whole = params | {"effective": effective}
    text = yaml_text(whole)
    if "${" in text:
        raise InputError("A value in the config holds `${`, which DVC would read as a reference.")
    check_no_key_in(text, filter(None, (a.model.api_key_env for a in study.arms)), workspace.root)
    use_code_in(workspace.code)
    return whole, study


def load_study(workspace: Workspace) -> Study:
    """The study in params.yaml, which must not be older than conf/."""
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
    watched = ([arm.name for arm in study.arms], study.samples.path or "conf")
    if watched != (effective["arms"], effective["samples"]):
        raise InputError(f"{workspace.params} no longer agrees with its `effective`. {_RECOMPOSE}")
    use_code_in(workspace.code)
    return study


def conf_digest(workspace: Workspace) -> str:
    """Of the YAML files alone: a prompt is read at freeze, so an edit to it takes effect."""
    files = {
        path.relative_to(workspace.conf).as_posix(): sha256(path.read_bytes().replace(b"\r", b""))
        for path in workspace.conf.rglob("*.yaml")
    }
    return sha256_json(files)[:16]


def _outside_stamp(workspace: Workspace, study: Study) -> str | None:
    """Changes with any file that the study reads and that dvc.yaml does not name."""
    root = workspace.root.resolve()
    watched = (root / "data", root / (study.samples.path or "conf"))
    stamps = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns)
        for path in _files_read(root, study)
        if not any(path.is_relative_to(one) for one in watched)
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file()
    ]
    return sha256_json(stamps)[:16] if stamps else None


def _files_read(root: Path, study: Study) -> Iterator[Path]:
    samples = study.samples
    yield from (root / path for path in samples.training_data)
    for model in (arm.model for arm in study.arms):
        if model.provider == "embedded":
            yield root / Path(model.id).expanduser()
        if model.outputs:
            from evenhand.backends.recorded import recorded_files

            yield from recorded_files(model.outputs, root)
    if samples.path and not (root / samples.path).exists():
        raise InputError(
            f"samples.path: there is no {samples.path}. Give it from the study's folder."
        )
    if samples.base_dir or not (root / (samples.path or "data")).is_relative_to(root / "data"):
        from evenhand.samples.reading import input_files

        yield from input_files(samples, root)
