"""The record in protocol.json: a study's rules, fixed before any call, and all a report reads.

`run_id` hashes all of it, so a field that was added after format version 1 is UNSET by default.
"""

import re
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from evenhand.core.files import FORMAT
from evenhand.core.records.calls import STATUSES
from evenhand.core.records.judging import JudgeInfo

Aggregate = Literal["mean", "median", "win_rate", "pass_at_k", "pass_all_k"]
AmountName = Literal["failures", "latency", "cost", "output_tokens"]

OVER_REPEATS = ("pass_at_k", "pass_all_k")
AMOUNTS = ("latency", "cost", "output_tokens")
"""The measures that have a quantile and a ratio."""


class ArmProtocol(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    model_id: str | None = None
    route: str | None = None
    """The provider and, with no credentials, its address."""
    access: str | None = None
    doc_url: str | None = None
    doc_checked_at: str | None = None
    family: str | None = None
    prompt: str | None = None
    system: str | None = None
    prompt_sha256: str | None = None
    """Of the arm's rendered messages, over all samples."""
    strategy: str = "single"
    decoding: dict[str, Any] = {}
    extract: str | None = None
    repeat_of: str | None = None
    step: int | None = None
    """The training step of a checkpoint."""

    @property
    def is_application(self) -> bool:
        """The user's own program answers, and what it sends to a model cannot be seen."""
        return bool(re.match(r"(python|http|command)\b", self.route or ""))


class Unaligned(msgspec.Struct, frozen=True):
    arm: str
    item: str
    note: str
    favours: str | UnsetType = UNSET


class Metric(msgspec.Struct, frozen=True, kw_only=True):
    primary: str | None = None
    operands: str | None = None
    aggregate: Aggregate = "mean"
    margin: float | None = None
    blind_spots: tuple[str, ...] = ()
    cluster: str | None = None
    breakdown: tuple[str, ...] = ()
    k: int | UnsetType = UNSET
    looks: tuple[int, ...] | UnsetType = UNSET
    """Under stop_early: after how many samples each look comes. The last is all of them."""


class Secondary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A measure beside the judge that decides. With `margin` or `max_ratio` it is a guardrail."""

    name: str
    judge: JudgeInfo | None = None
    """Also for scores that came with the results. Its scores are in Row.secondary."""
    measure: AmountName | None = None
    extract: str | None = None
    quantile: float | None = None
    margin: float | None = None
    max_ratio: float | None = None


class Task(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    n_samples: int
    judge: JudgeInfo | None = None
    extract: str | None = None
    source: str | None = None
    hub_files: tuple[str, ...] | UnsetType = UNSET


class FailurePolicy(msgspec.Struct, frozen=True, kw_only=True):
    statuses: tuple[str, ...] = STATUSES
    max_retries: int | None = None
    score_on: str = "intersection"
    truncated: str = "invalid_output"
    unparsable: str = "invalid_output"
    thinking_only: str = "invalid_output"
    refusals: str | None = None


class Protocol(msgspec.Struct, frozen=True, kw_only=True):
    """The first arm is the baseline."""

    format: int = FORMAT
    run_id: str
    name: str
    question: str = ""
    mode: str = "model_only"
    manifest_digest: str
    references_digest: str | None = None
    n_samples: int
    source: str | None = None
    leakage: str | None = None
    arms: tuple[ArmProtocol, ...]
    varies: tuple[str, ...] = ()
    preprocess: dict[str, Any] | None = None
    prompt_sha256: str | None = None
    decoding: dict[str, Any] = {}
    unaligned: tuple[Unaligned, ...] = ()
    judge: JudgeInfo | None = None
    metric: Metric = Metric()
    failure_policy: FailurePolicy = FailurePolicy()
    secondary: tuple[Secondary, ...] | UnsetType = UNSET
    tasks: tuple[Task, ...] | UnsetType = UNSET
    """In a suite, whose `judge` is the first task's."""
    hub_files: tuple[str, ...] | UnsetType = UNSET
    """The files that the samples came from, in a data set on the hub."""

    @property
    def resize_only(self) -> tuple[str, ...]:
        """The arms that show what resizing costs. They are scored, but edit nothing."""
        return tuple(arm.name for arm in self.arms if arm.strategy == "resize_only")
