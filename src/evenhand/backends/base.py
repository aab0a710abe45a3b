"""What answers an arm's requests. `Caller` adds the journal, retries and the budget."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from evenhand.config.study import Arm
from evenhand.providers.base import Fault
from evenhand.records.calls import Completion, Identity, Request
from evenhand.records.workspace import Workspace

if TYPE_CHECKING:
    from evenhand.backends.fleet import Fleet


@dataclass(frozen=True)
class Call:
    """A request as one backend would send it."""

    request: Request
    key: bytes = b""
    """Equal just where one answer serves both."""
    sha256: str | None = None
    body: Any = None
    """The backend's own."""


class Place(NamedTuple):
    """Where a call goes. Calls to one address share its limits."""

    address: str
    slots: int | None = None
    """How many calls it can work on at once, where that is known."""


class Backend:
    """By itself this is `none`, which answers nothing. Making one opens and reads nothing."""

    paid: ClassVar[bool] = False
    """Its calls cost money or time, so they are journalled, retried and budgeted."""
    takes_decoding: ClassVar[bool] = False
    takes_tools: ClassVar[bool] = False
    takes_columns: ClassVar[bool] = False
    """It is given all of a sample's columns, which are then all part of the frozen input."""

    def __init__(self, arm: Arm, workspace: Workspace, frozen: Mapping[str, str]) -> None:
        """`frozen` holds what `digests` gave at freeze."""
        self.arm, self.model, self.workspace, self.frozen = arm, arm.model, workspace, frozen

    @property
    def route(self) -> str:
        """For the protocol, so with no secret."""
        return self.model.provider

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.route,)

    @property
    def turn(self) -> Hashable:
        """Arms whose turns differ cannot be in memory at once. None runs beside any other None."""
        return None

    def options(self) -> dict[str, Any]:
        """What an application is set up with, beside its route. Arms must declare a difference."""
        return {}

    def paths(self) -> Iterable[Path]:
        """The local files and folders that decide its answers."""
        return ()

    def digests(self) -> dict[str, str]:
        """Of those, so that a change runs the arm again."""
        return {}

    def identity(self) -> Identity:
        """As far as it is known before any call."""
        return Identity()

    def unsupported(self) -> Mapping[str, str]:
        """Each set decoding key that would not reach the model, and why."""
        return {}

    def call(self, request: Request) -> Call:
        return Call(request)

    def params_sent(self, call: Call) -> dict[str, Any]:
        """Read back from the call. Raises where it does not hold the frozen inputs."""
        return {}

    async def place(self, call: Call, fleet: "Fleet") -> Place:
        """Gets ready for the call, and raises an EvenhandError where it cannot."""
        return Place(self.route)

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        return Completion(status="error", reason="the arm has no model")
