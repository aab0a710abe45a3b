"""Keeps each model's servers, checked to hold the weights that the study names."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evenhand.config.model import Model
from evenhand.core.context import context
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.records.calls import WEIGHTS, Identity, matches_pin
from evenhand.core.records.results import Step
from evenhand.models.backends.servers import Server

if TYPE_CHECKING:
    from evenhand.models.backends.llama_engine import Engine

RunTool = Callable[[str, dict[str, Any], Path, float], Awaitable[Step]]
"""Takes a tool's dotted path, its arguments, the episode's folder and a time limit."""


class Fleet:
    """Opens nothing until a call needs it, so a run that the journal answers needs no server."""

    def __init__(self, root: Path) -> None:
        self.run_tool: RunTool | None = None
        """Set where the study's own tools run elsewhere than in this process."""
        self._root = root
        self._of_model: dict[str, list[Server] | EvenhandError] = {}
        self._in_line = asyncio.Lock()
        self._servers: list[Server] = []
        self._engine: Engine | None = None
        self._closing: list[Callable[[], Awaitable[None]]] = []

    async def servers(self, model: Model, make: Callable[[], list[Server]]) -> list[Server]:
        """Return a model's servers, ready and checked. `make` is called once for each model."""
        name = model.model_dump_json()
        async with self._in_line:  # so that no call overtakes one whose server is being opened
            if name not in self._of_model:
                try:
                    self._of_model[name] = await self._open(model, make())
                except EvenhandError as error:  # kept, or each call in line would try in its turn
                    self._of_model[name] = error
        if isinstance(found := self._of_model[name], EvenhandError):
            raise found
        return found

    @property
    def most_slots(self) -> int:
        """How many calls the widest server that is open can work on at once."""
        return max((server.slots or 0 for server in self._servers), default=0)

    def at_close(self, close: Callable[[], Awaitable[None]]) -> None:
        """Register something to close with the fleet, such as what a backend opens by itself."""
        self._closing.append(close)

    async def close(self) -> None:
        """Close every server, and all else that was registered."""
        for close in (*(server.close for server in self._servers), *self._closing):
            await close()

    def embedded(self, model: Model) -> Server:
        """Return the server that runs an embedded model, which here is this process."""
        from evenhand.models.backends.llama_engine import EmbeddedServer, Engine

        self._engine = self._engine or Engine()
        return EmbeddedServer(model, self._root, self._engine)

    async def _open(self, model: Model, servers: list[Server]) -> list[Server]:
        self._servers += servers
        identities = {server.address: await server.identify() for server in servers}
        for address, identity in identities.items():
            check_pinned_digest(model, address, identity)
        check_replicas_agree(model, identities)
        if len(identities) > 1 and not any(one.digest for one in identities.values()):
            context().warn(
                f"The replicas of {model.id} give no digest of their weights, so evenhand cannot "
                "confirm that they hold the same ones."
            )
        return servers


def check_pinned_digest(model: Model, address: str, identity: Identity) -> None:
    """Stop where a server holds other weights than the model file pins."""
    if matches_pin(identity.digest, model.digest):
        return
    if identity.digest is None:
        raise InputError(
            f"{model.id} is pinned to the digest {model.digest}, but {address} does not say which "
            "weights it serves. Remove `digest` from the model's file."
        )
    raise InputError(
        f"{model.id} is pinned to the digest {model.digest}, but {address} serves "
        f"{identity.digest}. Get the pinned weights, or change `digest` in the model's file."
    )


def check_replicas_agree(model: Model, identities: dict[str, Identity]) -> None:
    """Stop where a model's replicas hold different weights."""
    (first, expected), *others = identities.items()
    for address, identity in others:
        for field in ("digest", *WEIGHTS.values()):
            one, other = getattr(expected, field), getattr(identity, field)
            if one != other:
                raise InputError(
                    f"The replicas of {model.id} do not serve the same weights: the {field} is "
                    f"{one} at {first} and {other} at {address}. Load one file on all of them, or "
                    "take the odd one out of base_url."
                )
