"""Runs engines and judges on a Ray cluster's workers. Ray is imported when one is needed."""

from typing import TYPE_CHECKING

from evenhand.config.study import Study
from evenhand.core.workspace import Workspace
from evenhand.engine.ray.installed import check_installed

if TYPE_CHECKING:
    from evenhand.models.backends.fleet import Fleet

__all__ = ["check_installed", "fleet_for"]


def fleet_for(workspace: Workspace, study: Study) -> "Fleet":
    """Return the servers that the study's executor calls."""
    if study.executor.name == "local":
        from evenhand.models.backends.fleet import Fleet

        return Fleet(workspace.root)
    from evenhand.engine.ray.fleet import ClusterFleet

    return ClusterFleet(workspace, study.executor)
