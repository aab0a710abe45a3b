"""Puts each of the user's own keys into the params.yaml that their stages read."""

from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.own_stages import keys_read_from


def own_keys_read(workspace: Workspace, params: Tree) -> Tree:
    """Return the own keys of these params that any stage reads from a workspace's file."""
    listed = params.get("own_keys")
    if not isinstance(listed, list) or not listed:
        return {}
    read = keys_read_from(workspace)
    return {key: one for key, one in params.items() if key in listed and {key, "*"} & read}


def with_own_keys(params: Tree, keys: Tree) -> Tree:
    """Return the params with these keys of the user's set, and listed in `own_keys`."""
    if not keys:
        return params
    listed = list(dict.fromkeys([*(params.get("own_keys") or ()), *keys]))
    rest = {key: one for key, one in params.items() if key != "effective"}
    last = {key: one for key, one in params.items() if key == "effective"}
    return rest | {"own_keys": listed} | keys | last


def without_the_roots_keys(workspace: Workspace, params: Tree) -> Tree:
    """Take out of a home's params the keys that only the root's stages read.

    Each then stands in one params.yaml, where a change to it has an effect.
    """
    shared = own_keys_read(Workspace(workspace.root), params)
    gone = shared.keys() - own_keys_read(workspace, params).keys()
    rest = {key: one for key, one in params.items() if key not in gone}
    return (
        rest | {"own_keys": [key for key in params["own_keys"] if key not in gone]}
        if gone
        else params
    )


def check_have_one_value(workspace: Workspace, keys: Tree, study: str | None) -> None:
    """Refuse a home's own value for a key whose stage, at the root, serves every study."""
    if not (keys and study and (own := workspace.conf / "study" / f"{study}.yaml").is_file()):
        return
    ours = {key: one for key, one in read_yaml(own).items() if key in keys}
    for path in (workspace.conf / "config.yaml", *own.parent.glob("*.yaml")) if ours else ():
        theirs = read_yaml(path)
        for key in (key for key in ours if theirs.get(key, ours[key]) != ours[key]):
            raise InputError(
                f"{own} and {path} give {key} different values, but the stage in dvc.yaml that "
                f"reads it is run once for all studies. Set {key} in conf/config.yaml alone, or "
                "put a stage into each study's own dvc.yaml."
            )
