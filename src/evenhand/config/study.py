"""A whole study, validated once."""

from typing import Literal

from pydantic import Field

from evenhand.config.application import APPLICATIONS
from evenhand.config.base import Section
from evenhand.config.calls import Calls, Executor
from evenhand.config.judge import Controls, Judge
from evenhand.config.model import Decoding, Model
from evenhand.config.samples import Samples
from evenhand.config.strategy import StrategyConfig
from evenhand.records.protocol import Aggregate

Mode = Literal["model_only", "end_to_end"]

_ONLY_IMAGES = ("openai_images", "none")


class Arm(Section):
    """An arm with the study's defaults filled in."""

    name: str
    model: Model
    decoding: Decoding = Decoding()
    prompt: str = "plain"
    system: str | None = None
    strategy: StrategyConfig = StrategyConfig()
    extract: str | None = None
    repeat_of: str | None = None
    """The arm that this one runs again, with calls of its own, to show the noise floor."""
    step: int | None = None
    """The training step of a checkpoint."""

    @property
    def has_model(self) -> bool:
        """False for resize_only."""
        return self.model.provider != "none"

    @property
    def is_application(self) -> bool:
        return self.model.provider in APPLICATIONS

    @property
    def makes_images(self) -> bool:
        model = self.model
        asked = model.provider == "gemini" and self.decoding.size is not None
        return bool(asked or model.sizes or model.edits) or model.provider in _ONLY_IMAGES


class Unaligned(Section):
    arm: str
    item: str
    note: str
    favours: str | None = None
    """The arm that the difference is likely to help."""


class Metric(Section):
    aggregate: Aggregate = "mean"
    k: int | None = Field(default=None, gt=0)
    """For pass_at_k and pass_all_k."""
    margin: float | None = Field(default=None, gt=0)
    breakdown: tuple[str, ...] = ()
    blind_spots: str | tuple[str, ...] | None = None


class Failures(Section):
    max_retries: int = Field(default=2, ge=0)
    truncated: Literal["invalid_output", "score"] = "invalid_output"
    unparsable: Literal["invalid_output", "wrong"] = "invalid_output"
    thinking_only: Literal["invalid_output", "score"] = "invalid_output"
    refusals: str | None = "builtin"
    """The check for refusals in prose: `builtin`, a function's dotted path, or None for none."""


class Study(Section):
    name: str
    question: str = ""
    mode: Mode = "model_only"
    varies: tuple[str, ...] = ()
    unaligned: tuple[Unaligned, ...] = ()
    samples: Samples
    arms: tuple[Arm, ...]
    """The first is the baseline."""
    judge: Judge
    controls: Controls = Controls()
    metric: Metric = Metric()
    failures: Failures = Failures()
    calls: Calls = Calls()
    executor: Executor = Executor()

    @property
    def targets(self) -> list[str]:
        """The dotted paths of all the user's own functions that it names."""
        named = [*self.judge.targets, self.failures.refusals or ""]
        named += [arm.model.target or "" for arm in self.arms]
        for strategy in (arm.strategy for arm in self.arms):
            named += [*strategy.tools, *(strategy.checker.targets if strategy.checker else ())]
        return sorted({target for target in named if "." in target})


class Job(Section):
    """All that decides an arm's results, beside its prompts. It is frozen as job.json."""

    arm: Arm
    mode: Mode = "model_only"
    failures: Failures = Failures()
    digests: dict[str, str] = Field(default_factory=dict)
    """Of the local weights and the user's code that the arm runs, so that a change takes effect."""
