"""Defines the keys of claim.yaml."""

import datetime
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from evenhand.analysis.findings import LEVELS
from evenhand.config.base import ConfigSection
from evenhand.config.judge import Judge
from evenhand.core.errors import suggest
from evenhand.core.files import FORMAT
from evenhand.core.records.calls import Status

Outcome = Literal["holds", "contradicted", "inconclusive", "could_not_run"]
Keeps = Literal["outputs", "scores", "private"]


class RateRule(ConfigSection):
    """How often something happens in one arm's rows lies below a bound, or above it."""

    event: str
    """Starts the sentence "... in 0 of 60 prompts"."""
    arm: str | None = None
    status: Status | None = None
    reason: str | None = None
    """Narrows `status` to rows whose reason starts so."""
    score: float | None = None
    differs: Literal["output", "input_tokens"] | None = None
    """From the baseline's, for the same sample and repeat."""
    per: Literal["prompt", "call"] = "prompt"
    below: float | None = Field(default=None, gt=0, le=1)
    above: float | None = Field(default=None, ge=0, lt=1)

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if sum(event is not None for event in (self.status, self.score, self.differs)) != 1:
            raise ValueError("give one of `status`, `score` and `differs`")
        if (self.below is None) == (self.above is None):
            raise ValueError("give either `below` or `above`")
        return self


class VerdictRule(ConfigSection):
    """An arm's verdict against the baseline."""

    arm: str
    view: Literal["intersection", "full_set", "corrected"]
    """`corrected` is by the labels that the claim keeps, as far as they fit the run's outputs."""
    verdict: Literal["better", "worse", "equivalent", "not_worse"] = Field(alias="is")
    """`not_worse` holds where the arm is better, or any loss is under `metric.margin`."""


class GuardrailRule(ConfigSection):
    """One of the study's guardrails, for one arm."""

    arm: str
    name: str
    """Its name under `secondary`."""
    state: Literal["met", "breached"] = Field(default="met", alias="is")


class ControlsRule(ConfigSection):
    """The kinds of control that the judge always gets right, and those that it does not."""

    catches: tuple[str, ...] = ()
    misses: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _names_some(self) -> Self:
        if not self.catches and not self.misses:
            raise ValueError("name a kind of control under `catches` or `misses`")
        return self


class Rule(ConfigSection):
    judge: str | None = None
    """One of the claim's `judges`, in place of the one in params.yaml."""
    rate: RateRule | None = None
    verdict: VerdictRule | None = None
    guardrail: GuardrailRule | None = None
    controls: ControlsRule | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = (self.rate, self.verdict, self.guardrail, self.controls)
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("give one of `rate`, `verdict`, `guardrail` and `controls`")
        return self


class OriginalModel(ConfigSection):
    provider: str
    id: str
    digest: str | None = None
    """Or its start."""


class Original(ConfigSection):
    outcome: Outcome
    figures: str
    conditions: str
    models: tuple[OriginalModel, ...] = ()
    """A run on any other model is a replication."""


class Claim(ConfigSection):
    format: int = Field(default=FORMAT, le=FORMAT)
    statement: str
    source: str
    date: datetime.date | str | None = None
    original: Original
    rule: tuple[Rule, ...] = Field(min_length=1)
    """With several, the claim holds only if all do."""
    expects: tuple[str, ...] = ()
    """The findings that the claim is about, which neither stop it nor withhold its outcome."""
    judges: dict[str, Judge] = Field(default_factory=dict)
    evidence: Keeps = "outputs"
    """`scores` keeps hashes in place of all text. `private` keeps the text too, but under DVC."""
    judge_reads: tuple[str, ...] = ()
    """The claim's copies of the files that its judge opens. It then runs in the claim's folder."""
    weekly: bool = True
    """Whether the weekly workflow runs it, and fails where it cannot."""
    setup: str | None = None
    """Shown when the claim could not run."""

    @field_validator("rule", mode="before")
    @classmethod
    def _one_or_many(cls, rule: object) -> object:
        return [rule] if isinstance(rule, dict) else rule

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for code in self.expects:
            if code not in LEVELS:
                raise ValueError(f'expects: there is no finding "{code}". {suggest(code, LEVELS)}')
        for name in {rule.judge for rule in self.rule} - {None, *self.judges}:
            raise ValueError(f'rule.judge: there is no "{name}" under `judges`')
        return self
