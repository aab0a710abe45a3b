"""`executor=ray`: engines and judges on a cluster's workers. Ray is imported when one is needed."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from evenhand.config.calls import Executor
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace

if TYPE_CHECKING:
    from evenhand.models.backends.fleet import Fleet

__all__ = ["check_installed", "fleet_for"]


def check_installed(executor: Executor) -> None:
    if executor.name == "ray" and find_spec("ray") is None:
        raise InputError(
            "executor=ray needs Ray, which is not installed. Install it here and on every node: "
            "pip install 'evenhand[ray]', or in a copy of the template, pip install -e '.[ray]'."
        )


def fleet_for(workspace: Workspace, study: Study) -> "Fleet":
    """The servers that the study's executor calls."""
    if study.executor.name == "local":
        from evenhand.models.backends.fleet import Fleet

        return Fleet(workspace.root)
    from evenhand.engine.ray.fleet import ClusterFleet

    return ClusterFleet(workspace, study.executor)
