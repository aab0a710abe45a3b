"""Defines a backend, which answers an arm's requests. `Caller` adds journal, retries and budget."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from evenhand.config.dependencies import added_to_generate
from evenhand.config.study import Arm
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import Completion, Evidence, Identity, Request
from evenhand.core.workspace import Workspace
from evenhand.models.backends.watching import digest_of, locate
from evenhand.models.wire.base import Fault

if TYPE_CHECKING:
    from evenhand.models.backends.fleet import Fleet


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
    takes_tools: ClassVar[bool] = False
    takes_columns: ClassVar[bool] = False
    """It is given all of a sample's columns, which are then all part of the frozen input."""

    def __init__(self, arm: Arm, workspace: Workspace, frozen: Mapping[str, str]) -> None:
        """`frozen` holds what `digests` gave at freeze."""
        self.arm, self.model, self.workspace, self.frozen = arm, arm.model, workspace, frozen

    @cached_property
    def root(self) -> Path:
        """The study's folder, in the checkout that the arm's code and files come from."""
        return self.workspace.root_in(self.arm.checkout)

    @property
    def takes_decoding(self) -> bool:
        """Whether the arm's decoding is sent."""
        return self.paid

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
        """Return what an application is set up with, beside its route.

        Arms must declare a difference.
        """
        return {}

    def paths(self) -> Iterable[Path]:
        """Return the local files and folders that decide its answers."""
        return ()

    def digests(self) -> dict[str, str]:
        """Hash the files of `paths`, so that a change to one runs the arm again."""
        return {}

    @property
    def source(self) -> str:
        """Equal for the arms that one model or application answers."""
        return self.route

    @property
    def evidence(self) -> Evidence:
        """What shows that the source is unchanged, unless its server names its weights."""
        return "version" if self.model.version else "probe"

    @property
    def can_change_unseen(self) -> bool:
        """Whether every run has something to look at that is no dependency of a stage."""
        return bool(self.model.watch)

    async def weights_now(self, fleet: "Fleet") -> str | None:
        """Ask which weights answer. Return their digest, or None where that cannot be known."""
        return None

    def answered_by(self, reply: Completion) -> str | None:
        """Return the digest or id in a reply that must stay the same, if there is one."""
        return None

    def watched_paths(self) -> list[Path]:
        """Return the files and folders that `model.watch` names."""
        return [self.located(name, self.root) for name in self.model.watch]

    def located(self, name: str, folder: Path) -> Path:
        """Find one entry of `model.watch`, and refuse one that cannot be watched."""
        if (path := locate(name, folder)) is None:
            raise self.fault_in(
                "watch", f'there is no file, folder or package "{name}". Correct or fetch it.'
            )
        if self.workspace.out.resolve().is_relative_to(path):
            raise self.fault_in(
                "watch",
                f'"{name}" holds the study\'s outputs, so every run would change it. '
                "Name the files and folders in it that decide the answers.",
            )
        return path

    @cached_property
    def watched(self) -> str | None:
        """A hash of the watched files, and of those that the user has added to `generate`."""
        root, is_arm = self.workspace.own, "prompts" in self.frozen
        added = added_to_generate(root, self.arm.name) if is_arm else []
        paths = [*self.watched_paths(), *(root / name for name in added)]
        return sha256_json(digest_of(paths))[:16] if paths else None

    def files_used(self, last: bool = False) -> Mapping[Path, str | None]:
        """Return the user's files that answers have come from since this was last asked.

        Each has the hash that it had then, or None where the application writes to it. `last` asks
        for all of them once more, when no further call will be made.
        """
        return {}

    def fault_in(self, key: str, problem: str) -> InputError:
        """Make the error for a key of the model's file."""
        return InputError(f"{self.arm.name}: model.{key}: {problem}")

    def identity(self) -> Identity:
        """Return what will answer, as far as that is known before any call."""
        return Identity()

    def unsupported(self) -> Mapping[str, str]:
        """Return each set decoding key that would not reach the model, and why."""
        return {}

    def call(self, request: Request) -> Call:
        """Make the call for a request: its body, and its key in the journal."""
        return Call(request)

    def params_sent(self, call: Call) -> dict[str, Any]:
        """Read back from the call. Raises where it does not hold the frozen inputs."""
        return {}

    async def place(self, call: Call, fleet: "Fleet") -> Place:
        """Get ready for the call, and return where it goes.

        Raise an EvenhandError where it cannot.
        """
        return Place(self.route)

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        """Try a call once, and return the reply or what went wrong."""
        return Completion(status="error", reason="the arm has no model")
