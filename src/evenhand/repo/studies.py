"""Writes a composed study into its folder, and finds the study that a command is about."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from evenhand.config.overrides import overrides_of, split, top_key
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.homes import at_home, homes_in, last_run
from evenhand.repo.own_keys import own_keys_read, with_own_keys, without_the_roots_keys
from evenhand.repo.params import compose_study, is_current, params_in, write_params


def chosen_study(overrides: Sequence[str] = ()) -> Workspace:
    """Return the workspace of the study that `+study=NAME` names, or else of the last run.

    The last run is named to the user.
    """
    workspace = Workspace()
    if not overrides:
        if (workspace := last_run(workspace.root)).report.exists():
            name = read_yaml(workspace.params).get("name")
            context().tell(f"Taking the last run: {name}, in {workspace.out}.")
        return workspace
    from evenhand.config.compose import compose

    if others := [one for one in overrides if top_key(one) not in ("study", "name", "home")]:
        raise InputError(
            f"{others[0]} would change nothing, since the study is taken as it last ran. Name it "
            "with +study=NAME, and `name` or `home` if you gave those."
        )
    wanted = compose(workspace.conf, overrides)
    workspace = at_home(workspace, wanted)
    there = read_yaml(workspace.params) if workspace.params.exists() else {}
    given = {key: value for _, key, value in map(split, overrides)}
    held = {"study": (there.get("effective") or {}).get("study"), "name": there.get("name")}
    if any(given.get(key, value) != value for key, value in held.items()):
        raise InputError(
            f"{workspace.out} does not hold that study. Run `evenhand run {shlex.join(overrides)}`"
            " first." + " Give it a `home`, and no other study replaces it." * (not workspace.home)
        )
    return workspace


def write_study(workspace: Workspace, params: Tree) -> Workspace:
    """Write a study's params into its home, or else at the root, and return that workspace."""
    workspace, root = at_home(workspace, params), Workspace(workspace.root)
    if workspace.home:
        _share_own_keys(root, params)
        params = without_the_roots_keys(workspace, params)
    else:  # A home's config may be all that holds a key which the root's stages read.
        kept = own_keys_read(root, params_in(root))
        params = with_own_keys(params, {key: kept[key] for key in kept if key not in params})
    write_params(workspace, params)
    return workspace


def write_own_keys(workspace: Workspace, params: Tree) -> None:
    """Write a study's own keys ahead of the rest, wherever stages read them.

    DVC cannot read any pipeline while a key that one names is missing.
    """
    _share_own_keys(Workspace(workspace.root), params)
    if workspace.home and (keys := own_keys_read(workspace, params)):
        before = params_in(workspace)
        if (now := with_own_keys(before, keys)) != before:
            write_params(workspace, now | {"effective": before.get("effective", {})})


def _share_own_keys(root: Workspace, params: Tree) -> None:
    """Give the root's params.yaml the values of a study's own keys that the root's stages read."""
    if keys := own_keys_read(root, params):
        before = params_in(root)
        if (now := with_own_keys(before, keys)) != before:
            write_params(root, now)
            if changed := [key for key in keys if before.get(key, keys[key]) != keys[key]]:
                context().tell(
                    f"{root.params} has a new {', '.join(changed)}, for stages that serve every "
                    "study. `dvc repro -R .` brings the others up to date."
                )


def compose_stale_homes(root: Path) -> Iterator[Workspace]:
    """Compose again, each with its last overrides, the homes whose config has changed.

    Yields each one that it has written. One that cannot be composed holds no other back.
    """
    problems = []
    for home, old in [one for one in homes_in(root) if not is_current(*one)]:
        try:
            params = compose_study(Workspace(root), overrides_of(old))[0]
        except InputError as error:
            problems.append(f"{home.own}: {error} If that study is gone, delete its folder.")
            continue
        if (now := at_home(home, params)) == home:
            yield write_study(home, params)
        else:
            context().warn(
                f"The study of {home.own} now runs in {now.own if now.home else 'the top folder'}"
                f", so `dvc repro` would stop in {home.own}. Delete that folder."
            )
    if problems:
        raise InputError("\n".join(problems[:10]))
