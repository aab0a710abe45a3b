"""The backend for `provider: embedded`, whose weights run inside this process."""

import re
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path

from evenhand.config.model import Model
from evenhand.core.records.calls import Evidence, Identity
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.served import WireBackend
from evenhand.models.backends.servers import Server
from evenhand.models.backends.weights import gguf_identity, gguf_path, local_weights, weights_digest


class EmbeddedBackend(WireBackend):
    @property
    def route(self) -> str:
        return "embedded"

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.route,)

    @property
    def turn(self) -> Hashable:
        return self._loaded

    def paths(self) -> list[Path]:
        path = self.root / Path(self.model.id).expanduser()
        return [path] if path.exists() else []

    def digests(self) -> dict[str, str]:
        weights = local_weights(self.model, self.root)
        return {"weights": weights_digest(weights)} if weights else {}

    def identity(self) -> Identity:
        if local_weights(self.model, self.root):
            return gguf_identity(gguf_path(self.model, self.root))
        return Identity(quantisation=self.model.quantisation)

    @property
    def evidence(self) -> Evidence:
        return "weights"

    @cached_property
    def _names_its_weights(self) -> bool:
        """A local file's hash or a hub's commit is in the journal's key. A branch can move."""
        is_commit = re.fullmatch("[0-9a-f]{40}", self.model.revision or "")
        return not (is_commit or self.model.digest or self.paths())

    @cached_property
    def _local_weights(self) -> list[Path]:
        return []

    def _open(self, fleet: Fleet) -> list[Server]:
        return [fleet.embedded(self._served)]

    @cached_property
    def _served(self) -> Model:
        """One path holds other weights in each checkout."""
        weights = self.paths() if self.arm.checkout else []
        return self.model.model_copy(update={"id": str(weights[0].resolve())} if weights else {})

    def _unsent(self) -> list[object]:
        """The context window can cut a reply short."""
        return [self.model.context] if self.model.context else []
