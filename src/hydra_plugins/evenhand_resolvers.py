"""Gives `dvc exp run` the `${evenhand.effective:}` that conf/config.yaml ends on."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf


def _effective(*, _root_: DictConfig) -> Any:
    from evenhand.config.compose import resolved
    from evenhand.records.workspace import Workspace
    from evenhand.run.params import complete

    here = Path.cwd()
    root = next((one for one in (here, *here.parents) if (one / ".dvc").is_dir()), here)
    return OmegaConf.create(complete(Workspace(root), resolved(_root_))[0]["effective"])


OmegaConf.register_new_resolver("evenhand.effective", _effective, replace=True)
