"""Gives `dvc exp run` the `${evenhand.effective:}` that conf/config.yaml ends on."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf


def _effective(*, _root_: DictConfig) -> Any:
    from evenhand.cli.terminal import Terminal
    from evenhand.config.compose import resolved
    from evenhand.core.context import using
    from evenhand.core.workspace import Workspace
    from evenhand.repo.dvc.experiments import check_nothing_is_forgotten
    from evenhand.repo.params import as_composed

    here = Path.cwd()
    root = next((one for one in (here, *here.parents) if (one / ".dvc").is_dir()), here)
    workspace, overrides = Workspace(root), _overrides()
    with using(Terminal()):
        params = as_composed(workspace, resolved(_root_), overrides)[0]
        check_nothing_is_forgotten(workspace, params, overrides)
    return OmegaConf.create(params["effective"])


def _overrides() -> list[str]:
    """DVC tells a resolver nothing of them, but this is its process."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-S", "--set-param", action="append", default=[])
    return [one.removeprefix("params.yaml:") for one in parser.parse_known_args()[0].set_param]


OmegaConf.register_new_resolver("evenhand.effective", _effective, replace=True)
