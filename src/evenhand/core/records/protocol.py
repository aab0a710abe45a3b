"""The record in protocol.json: a study's rules, fixed before any call, and all a report reads.

`run_id` hashes all of it, so a field that was added after format version 1 is UNSET by default.
"""

import re
from typing import Any, Literal, Self

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from evenhand.core.files import FORMAT
from evenhand.core.records.calls import STATUSES
from evenhand.core.records.judging import JudgeInfo

Aggregate = Literal[
    "mean", "median", "win_rate", "pass_at_k", "pass_all_k", "bleu", "chrf", "macro_f1"
]
AmountName = Literal["failures", "latency", "cost", "output_tokens"]

OVER_REPEATS = ("pass_at_k", "pass_all_k")
OVER_CORPUS = {"bleu": "bleu", "chrf": "chrf", "macro_f1": "label"}
"""The aggregates that are worked out from all samples' counts, and the judge that counts each."""
AMOUNTS = ("latency", "cost", "output_tokens")
"""The measures that have a quantile and a ratio."""


class Replicate(msgspec.Struct, frozen=True, kw_only=True):
    """Says that an arm of the pipeline is one replicate of the arm that the report names."""

    of: str
    index: int
    label: str
    """What sets it apart, for readers, such as a wording's name."""
    shared: bool
    """Every arm has the same ones, such as wordings. Else it is the arm's own, as a seed is."""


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
    shots: dict[str, Any] | UnsetType = UNSET
    choices_seed: int | UnsetType = UNSET
    tools_sha256: str | UnsetType = UNSET
    """Of the tools that it offers and does not run."""
    user: JudgeInfo | UnsetType = UNSET
    """The model that plays the user. Its `name` is that of its template."""
    replicate: Replicate | UnsetType = UNSET
    replicates: "tuple[ArmProtocol, ...] | UnsetType" = UNSET
    """Only in a folded protocol. The other fields are then the first replicate's."""

    @property
    def reported_as(self) -> str:
        """The name of the arm that it is, or is a replicate of."""
        return self.replicate.of if self.replicate else self.name

    @property
    def runs(self) -> "tuple[ArmProtocol, ...]":
        """The arms of the pipeline that hold its rows: its replicates, or else itself."""
        return self.replicates or (self,)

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
    length_counts: bool | UnsetType = UNSET
    """A pairwise judge's win stands even if it comes from the replies' lengths."""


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
    """The first arm is the baseline.

    In protocol.json each replicate is an arm of its own. A report's protocol is `folded`.
    """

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
    grid: dict[str, dict[str, str]] | UnsetType = UNSET
    """For each arm of a grid, as the report names it, the level that it takes of each key."""

    @property
    def deciding_judges(self) -> list[JudgeInfo]:
        """The study's judge and each task's own, where there is one."""
        return list(filter(None, (self.judge, *(task.judge for task in self.tasks or ()))))

    @property
    def all_judges(self) -> list[JudgeInfo]:
        """The judges that decide, and then the secondary ones."""
        return [*self.deciding_judges, *(one.judge for one in self.secondary or () if one.judge)]

    @property
    def resize_only(self) -> tuple[str, ...]:
        """The arms that show what resizing costs. They are scored, but edit nothing."""
        return tuple(arm.name for arm in self.arms if arm.strategy == "resize_only")

    @property
    def comparisons(self) -> int:
        """The number of arms that are compared with the baseline, and at least 1."""
        arms = {arm.reported_as for arm in self.arms if arm.strategy != "resize_only"}
        return max(len(arms) - 1, 1)

    @property
    def replicated(self) -> bool:
        """Whether any arm has replicates."""
        return any(arm.replicate or arm.replicates for arm in self.arms)

    @property
    def shares_replicates(self) -> bool:
        """Whether its replicates are the same in every arm, and not each arm's own."""
        return any(run.replicate and run.replicate.shared for arm in self.arms for run in arm.runs)

    def folded(self) -> Self:
        """Make one arm of each arm's replicates, as the report has them."""
        runs: dict[str, list[ArmProtocol]] = {}
        for arm in self.unfolded().arms:
            runs.setdefault(arm.reported_as, []).append(arm)
        arms = (
            replace(own[0], name=name, replicate=UNSET, replicates=tuple(own))
            if own[0].replicate
            else own[0]
            for name, own in runs.items()
        )
        return replace(self, arms=tuple(arms))

    def unfolded(self) -> Self:
        """Make an arm of each replicate, as the pipeline has them."""
        return replace(self, arms=tuple(run for arm in self.arms for run in arm.runs))
