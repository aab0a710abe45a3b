"""Defines the keys of a measure beside the judge that decides."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from evenhand.config.base import ConfigSection
from evenhand.config.judge import Judge
from evenhand.core.records import protocol

_AMOUNTS = ("latency", "cost", "output_tokens")


class Secondary(ConfigSection):
    judge: Judge | None = None
    """A file in conf/judge/ by name, or a judge written in place."""
    extract: str | None = None
    """For that judge, in place of the arm's. With null it is shown the whole output."""
    waive: dict[str, str] = Field(default_factory=dict)
    """Kinds of control that this judge need not pass, and why."""
    score: str | None = None
    """In `compare`: a column of scores that the results hold."""
    better: Literal["higher", "lower"] | None = None
    """Of that column."""
    range: tuple[float | None, float | None] | None = None
    """Of that column: its least and greatest possible score."""
    measure: protocol.AmountName | None = None
    """In place of a judge."""
    quantile: float | None = Field(default=None, gt=0, lt=1)
    """Of latency, cost or tokens, in place of the mean."""
    margin: float | None = Field(default=None, gt=0)
    """A guardrail: any loss against the baseline must be shown to be under this."""
    max_ratio: float | None = Field(default=None, gt=0)
    """A guardrail: the arm's amount over the baseline's must be shown to be under this."""

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given, judge = dict(given), given.get("judge")
        if isinstance(judge, str):
            given["judge"] = {"_target_" if "." in judge else "name": judge}
        elif isinstance(judge, dict) and "extract" in judge:
            given["judge"] = {key: value for key, value in judge.items() if key != "extract"}
            given.setdefault("extract", judge["extract"])
        # An empty pattern leaves the output whole, and None leaves it to the arm.
        return given | {"extract": given["extract"] or ""} if "extract" in given else given

    @model_validator(mode="after")
    def _is_one_measure(self) -> Self:
        if sum(one is not None for one in (self.judge, self.score, self.measure)) != 1:
            raise ValueError("give one of `judge` and `measure` (or in `compare`, `score`)")
        if self.judge is None and (self.extract or self.waive):
            raise ValueError("`extract` and `waive` go with a `judge`")
        if self.score is None and (self.better or self.range):
            raise ValueError("`better` and `range` go with `score`. A judge declares its own")
        if self.margin and self.max_ratio:
            raise ValueError("give `margin` or `max_ratio`, and make a second measure of the other")
        if self.measure not in _AMOUNTS and (self.quantile or self.max_ratio):
            raise ValueError(
                f"`quantile` and `max_ratio` are for {', '.join(_AMOUNTS)}. Give it a `margin`"
            )
        return self
