"""Chooses the backend, which is whatever answers a request. A new kind is a class and a line."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from evenhand.config.application import misplaced_key
from evenhand.core.errors import InputError, suggest
from evenhand.core.workspace import Workspace
from evenhand.models.wire import FORMATS

if TYPE_CHECKING:
    from evenhand.config.study import Arm
    from evenhand.models.backends.base import Backend

_BACKENDS = {
    **dict.fromkeys(FORMATS, "served.WireBackend"),
    "embedded": "embedded.EmbeddedBackend",
    "recorded": "recorded.RecordedBackend",
    "python": "applications.function.FunctionBackend",
    "http": "applications.service.ServiceBackend",
    "command": "applications.command.CommandBackend",
    "none": "base.Backend",
}
_IN_OWN_PROCESS = "applications.process.ProcessBackend"


def backend_for(
    arm: "Arm", workspace: Workspace | None = None, frozen: Mapping[str, str] | None = None
) -> "Backend":
    """Return the backend for an arm's provider."""
    if (name := arm.model.provider) not in _BACKENDS:
        raise InputError(
            f'{arm.name}: model.provider: there is no "{name}". {suggest(name, _BACKENDS)}'
        )
    if problem := misplaced_key(arm.model, name):
        raise InputError(f"{arm.name}: model.{problem}")
    backend = _IN_OWN_PROCESS if name == "python" and arm.checkout else _BACKENDS[name]
    module, _, kind = backend.rpartition(".")
    make: type[Backend] = getattr(import_module(f"{__name__}.{module}"), kind)
    return make(arm, workspace or Workspace(), frozen or {})
