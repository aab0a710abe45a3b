"""The records of what a judge declares about itself, and of how it did on its controls."""

from typing import Literal

import msgspec

Direction = Literal["higher", "lower"]


class Scale(msgspec.Struct, frozen=True):
    """A judge's range, with None for an open end, and which way is better."""

    low: float | None = 0.0
    high: float | None = 1.0
    better: Direction = "higher"


class JudgeInfo(msgspec.Struct, frozen=True):
    name: str
    sha256: str | None = None
    """Of its options and, for a user's own judge, its source: a change is an amendment."""
    scale: Scale = Scale()
    operands: str = "the answer and the reference"
    pairwise: bool = False
    family: str | None = None
    """The model family of a model judge."""
    version: int | msgspec.UnsetType = msgspec.UNSET
    """Of a built-in judge's way of reading. Unset is 1."""
    model: str | msgspec.UnsetType = msgspec.UNSET
    criteria: str | msgspec.UnsetType = msgspec.UNSET
    signature: str | msgspec.UnsetType = msgspec.UNSET
    """sacrebleu's, which says just how BLEU or chrF was worked out."""


class JudgeFiles(msgspec.Struct, frozen=True):
    """All that a user's own judge imported and read in one stage."""

    judge: str
    files: dict[str, str]
    """Each one's path from the study's folder, and its SHA-256."""


class ControlOutcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the judge did on one kind of control: `declared`, `built_in` or a generated kind."""

    kind: str
    must: Literal["accept", "reject"]
    total: int
    passed: int
    examples: tuple[str, ...] = ()
    """The first few that it got wrong, in words."""
    waived: str | None = None
    """The study's reason, which the report lists as a blind spot."""
    unreadable: int = 0
    """How many of those not passed got no readable verdict from a model judge."""


class ControlsReport(msgspec.Struct, frozen=True, omit_defaults=True):
    judge: JudgeInfo
    outcomes: tuple[ControlOutcome, ...]
    can_fail: bool = True
    """Some control that is not waived got a low score under the study's own options."""
    task: str | None = None
    secondary: str | None = None
    """The measure whose judge it is."""
