"""Gives `dvc exp run` the `${evenhand.effective:}` that conf/config.yaml ends on."""

import sys
from typing import Any

from omegaconf import DictConfig, OmegaConf


def _effective(*, _root_: DictConfig) -> Any:
    from evenhand.cli.terminal import Terminal
    from evenhand.config.compose import resolved
    from evenhand.core.context import using
    from evenhand.repo.dvc.experiments import effective_for

    # DVC tells a resolver nothing of its command, but this is its process.
    with using(Terminal()):
        return OmegaConf.create(effective_for(resolved(_root_), sys.argv[1:]))


OmegaConf.register_new_resolver("evenhand.effective", _effective, replace=True)
