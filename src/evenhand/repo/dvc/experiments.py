"""Stops `dvc exp run` from forgetting the overrides behind params.yaml as it composes conf/."""

from collections.abc import Sequence

from evenhand.config.overrides import split
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace

_AS_COMPOSED = "or add `--no-hydra` to run params.yaml as it is"


def check_nothing_is_forgotten(workspace: Workspace, new: Tree, overrides: Sequence[str]) -> None:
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
    if all(before.get(key) == now.get(key) for key in ("conf_digest", "study")):
        given = {"effective", *(split(override)[1].partition(".")[0] for override in overrides)}
        if keys := [key for key in new if key not in given and old.get(key) != new[key]]:
            context().warn(
                f"Running {new['name']} as conf/ and -S give it. params.yaml had other values for "
                f"{', '.join(keys)}. To keep those, give them with -S, {_AS_COMPOSED}."
            )
