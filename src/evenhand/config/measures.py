"""Lists everything that a study or a comparison measures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from evenhand.config.judge import Judge
from evenhand.config.secondary import Secondary
from evenhand.core.records import protocol
from evenhand.core.records.judging import JudgeInfo

Role = Literal["decides", "guards", "shown"]


@dataclass(frozen=True)
class Measure:
    """One number for each row. Its source is a judge, a given column, or an amount such as cost."""

    name: str = ""
    """Its name under `secondary`. It is blank for the measure that decides."""
    task: str = ""
    """The task that it decides. Blank stands for every task that has no measure of its own."""
    judge: Judge | None = None
    waive: Mapping[str, str] = field(default_factory=dict)
    """The kinds of control that its judge need not pass, and why."""
    rules: Secondary | None = None
    """For a secondary measure: its column or amount, its own `extract`, and its limit."""

    @property
    def role(self) -> Role:
        """Whether it gives the verdict, is a guardrail, or is only reported."""
        if self.rules is None:
            return "decides"
        return "guards" if self.rules.margin or self.rules.max_ratio else "shown"

    @property
    def key(self) -> str:
        """Where the config names its judge."""
        if self.name:
            return f"secondary.{self.name}.judge"
        return f"tasks.{self.task}.judge" if self.task else "judge"

    def as_protocol(self, judge: JudgeInfo | None) -> protocol.Secondary:
        """Write a secondary measure as protocol.json records it."""
        assert self.rules
        kept = {"measure", "extract", "quantile", "margin", "max_ratio"}
        return protocol.Secondary(
            name=self.name, judge=judge, **self.rules.model_dump(include=kept)
        )


def secondary_measures(
    secondary: Mapping[str, Secondary], waive: Mapping[str, str]
) -> list[Measure]:
    """Make a measure of each entry of `secondary`. What `waive` holds is waived for all of them."""
    return [
        Measure(name, judge=rules.judge, waive={**waive, **rules.waive}, rules=rules)
        for name, rules in secondary.items()
    ]


def counting_judge(aggregate: object, judge: object) -> dict[str, str] | None:
    """Return the judge that a corpus metric puts in the place of another built-in one, if any."""
    name = protocol.OVER_CORPUS.get(aggregate) if isinstance(aggregate, str) else None
    if judge and (not isinstance(judge, dict) or judge.get("name") in (None, "llm", name)):
        return None
    return {"name": name} if name else None
