"""Defines the lines of history.jsonl."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from evenhand.analysis.phrases import listed
from evenhand.claims.schema import Outcome
from evenhand.core.files import FORMAT
from evenhand.core.records.report import Interval


class RuleResult(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one rule found."""

    outcome: Outcome
    text: str
    n: int | None = None
    count: int | None = None
    difference: float | None = None
    interval: Interval | None = None


class ModelUsed(msgspec.Struct, frozen=True, kw_only=True):
    provider: str
    id: str
    digest: str | None = None
    quantisation: str | None = None
    server: str | None = None
    served: tuple[str, ...] | None = None
    """What the replies said that the model was."""
    template_sha256: str | None = None
    settings: dict[str, Any] | None = None
    """The engine's, and those of the model's file that can change an answer."""


class JudgeUsed(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    version: int
    served: tuple[str, ...] = ()
    """What a model judge's replies said that it was."""
    files: str | None = None
    """A digest of the files that the user's own judge imported and read."""


class Engine(msgspec.Struct, frozen=True, kw_only=True):
    """The evenhand that made a run."""

    version: str
    commit: str | None = None
    source: str
    """A hash of its files. Engines are compared by this alone, since it shows any edit."""


class HistoryLine(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    date: str | None = None
    kind: Literal["reproduction", "replication", "reported"]
    """`reported` is someone else's observation, of which there is no evidence here."""
    outcome: Outcome
    summary: str
    counts: dict[str, dict[str, int]] = {}
    """Each arm's samples by status."""
    interval: Interval | None = None
    """The first rule's."""
    measures: tuple[RuleResult, ...] = ()
    findings: tuple[str, ...] = ()
    models: tuple[ModelUsed, ...] = ()
    judges: tuple[JudgeUsed, ...] = ()
    method: int = 1
    """The version of the statistics that gave the outcome."""
    watched: dict[str, dict[str, str]] | None = None
    """For each application arm, a digest of each thing that it watches."""
    hardware: tuple[str, ...] = ()
    versions: dict[str, str] = {}
    commit: str | None = None
    """The one that the repo had checked out."""
    engine: Engine | None = None
    environment: str | None = None
    """The hash of the run's libraries, which as filed is that of the claim's requirements.txt."""
    libraries: dict[str, str] = {}
    """The version of each one that the claim's own code imports."""
    weights: dict[str, str] | None = None
    """A digest of each file or folder that DVC holds, and that the claim reads outside itself."""
    files: dict[str, str] | None = None
    """A digest of each other one that it reads there."""
    differs: tuple[str, ...] = ()
    """All that makes the run a replication, in words."""
    overrides: tuple[str, ...] = ()
    parameters: str | None = None
    """A digest of the study, less its models and samples."""
    inputs: str | None = None
    """A digest of the samples, their references and the rendered prompts."""
    change: str | None = None
    """Where the outcome is not that of the run before: what else changed."""
    changed: tuple[str, ...] = ()
    """Whatever the outcome, which of the PARTS are not those of the run before."""
    evidence: dict[str, str] = {}
    """Each file's path in the claim's folder, and its SHA-256."""

    @property
    def on(self) -> str:
        """The models, in words."""
        return listed(dict.fromkeys(model.id.rpartition("/")[2] for model in self.models))


def filed_run(history: Sequence[HistoryLine]) -> HistoryLine | None:
    """Return the run that "as filed" refers to: the first one that had no overrides."""
    return next((line for line in history if line.evidence and not line.overrides), None)
