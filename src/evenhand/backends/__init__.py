"""Whatever answers a request. A new kind is a Backend and a line here."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from evenhand.config.application import misplaced_key
from evenhand.errors import InputError, suggest
from evenhand.providers import FORMATS
from evenhand.records.workspace import Workspace

if TYPE_CHECKING:
    from evenhand.backends.base import Backend
    from evenhand.config.study import Arm

_BACKENDS = {
    **dict.fromkeys(FORMATS, "wire.WireBackend"),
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
