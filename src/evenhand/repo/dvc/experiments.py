"""Composes the root's params for `dvc exp run`, and stops a form of it that would go wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evenhand.config.overrides import top_key
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.own_stages import has_our_stages
from evenhand.repo.homes import at_home, homes_in, workspace_around
from evenhand.repo.own_keys import own_keys_read
from evenhand.repo.params import as_composed, is_current

_AS_COMPOSED = "or add `--no-hydra` to run params.yaml as it is"


class _Command(NamedTuple):
    overrides: list[str]
    """Those of the root's params.yaml."""
    other_files: set[Path]
    targets: list[Path]
    """The folders that it names, from the root. With none, DVC runs the root's dvc.yaml."""
    is_recursive: bool

    def runs(self, folder: Path) -> bool:
        """Say whether it names this folder's pipeline."""
        return any(
            one == folder or (self.is_recursive and one in folder.parents) for one in self.targets
        )


def effective_for(tree: Tree, arguments: Sequence[str]) -> Tree:
    """Return `effective` for what DVC has composed. `arguments` are those of the DVC command."""
    workspace = workspace_around(Path.cwd())
    if workspace.home:
        raise InputError(
            "Here, `dvc exp run` would overwrite params.yaml with the study of conf/config.yaml. "
            f"Go to the top of the repo, and run {_remedy(workspace.home)}."
        )
    command = _command_of(arguments)
    _check_reaches_its_study(workspace, tree, command)
    params = as_composed(workspace, tree, command.overrides)[0]
    _check_nothing_is_forgotten(workspace, params, command)
    return dict(params["effective"])


def _command_of(arguments: Sequence[str]) -> _Command:
    from dvc.cli.parser import get_main_parser
    from dvc.utils.cli_parse import to_path_overrides

    is_ours = {"exp", "experiments"} & set(arguments) and "run" in arguments
    flags = vars(get_main_parser().parse_known_args(arguments)[0]) if is_ours else {}
    files = {Path(name): one for name, one in to_path_overrides(flags.get("set_param", ())).items()}
    named = [Path(one.partition(":")[0]) for one in flags.get("targets") or ()]
    folders = [
        one.parent if one.name == "dvc.yaml" else one if one.is_dir() else Path() for one in named
    ]
    everything = bool(flags.get("all_pipelines"))
    return _Command(
        files.pop(Path("params.yaml"), []),
        set(files),
        [Path()] if everything else folders,
        everything or bool(flags.get("recursive")),
    )


def _remedy(home: Path) -> str:
    return f"`dvc exp run {home.as_posix()}/dvc.yaml -S {home.as_posix()}/params.yaml:KEY=VALUE`"


def _check_reaches_its_study(workspace: Workspace, tree: Tree, command: _Command) -> None:
    """DVC composes only the root's params.yaml, and by default runs only the root's dvc.yaml."""
    homes = [one.home for one, _ in homes_in(workspace.root) if one.home]
    for home in homes:
        if home / "params.yaml" in command.other_files and not command.targets:
            raise InputError(f"That would change {home} and not run it. Run {_remedy(home)}.")
    shared = own_keys_read(workspace, tree)
    ours = [one for one in command.overrides if top_key(one) not in shared]
    runs_the_root = not command.targets or command.runs(Path())
    has_study = has_our_stages(workspace.pipeline)
    composed = at_home(workspace, tree).home
    if composed and (ours or (runs_the_root and has_study)):
        home, given = composed, " ".join(["evenhand compose", *command.overrides])
        first = "" if composed in homes else f"`{given}`, and then "
    elif ours and homes and not (runs_the_root and has_study):
        home, first = next(filter(command.runs, homes), homes[0]), ""
    else:
        return
    raise InputError(
        f"DVC composes only the params.yaml at the top of the repo, so the study in {home} would "
        f"be left as it is. Run {first}{_remedy(home)}."
    )


def _check_nothing_is_forgotten(workspace: Workspace, new: Tree, command: _Command) -> None:
    """Stop where the new params leave the study that params.yaml holds. Name any other change."""
    try:
        old = read_yaml(workspace.params)
    except InputError:  # It is about to be written anew.
        return
    before, now = old.get("effective") or {}, new["effective"]
    if (study := before.get("study")) and not now.get("study"):
        raise InputError(
            f"params.yaml holds the study {study}, and `dvc exp run` would run that of "
            f"conf/config.yaml in its place. Add `-S +study={study}`, {_AS_COMPOSED}. To go back "
            "to conf/config.yaml's, run `evenhand compose` first."
        )
    for key in own_keys_read(workspace, old).keys() - new.keys():
        raise InputError(
            f"A stage in dvc.yaml reads {key}, which `dvc exp run` would take out of params.yaml. "
            f"Move it and its entry in `own_keys` to conf/config.yaml, {_AS_COMPOSED}."
        )
    if is_current(workspace, old) and before.get("study") == now.get("study"):
        given = {"effective", *(top_key(one) for one in command.overrides)}
        if keys := [key for key in new if key not in given and old.get(key) != new[key]]:
            context().warn(
                f"Running {new['name']} as conf/ and -S give it. params.yaml had other values for "
                f"{', '.join(keys)}. To keep those, give them with -S, {_AS_COMPOSED}."
            )
