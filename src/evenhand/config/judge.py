"""Defines the keys of a judge or a checker, and of its controls."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from evenhand.config.base import ConfigSection

NAMED = "named_by_checks"
"""The key of `effective` that lists the files of conf/judge/ which the samples' checks name."""

_KEPT = {
    "checks": ("column", "checks"),
    "python_tests": ("column", "tests"),
    "llm": ("rubric", None),
}
"""For each judge that has such a column: the option that names it, and its default."""


class WrittenControl(ConfigSection):
    """A reply whose ruling is known, for a judge that is set up in the config alone."""

    must: Literal["accept", "reject"]
    reply: str
    tool_calls: Any = None
    """The reply's, each with its `name` and `arguments`."""
    prompt: str | None = None
    reference: Any = None
    columns: dict[str, Any] = Field(default_factory=dict)
    against: str | None = None
    """The reply that a pairwise judge compares it with."""


class Judge(ConfigSection):
    """A built-in judge by `name`, or a user's function by `_target_`. The rest are options."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    name: str | None = None
    """A built-in judge."""
    target: str | None = Field(default=None, alias="_target_")
    """Your own function's dotted path. Other keys are the judge's options."""
    controls: tuple[WrittenControl, ...] = ()
    """Replies of known ruling: `{must, reply, tool_calls, prompt, reference, columns, against}`."""

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def targets(self) -> list[str]:
        """The dotted paths of the user's code that it runs."""
        function = self.options.get("function") if self.name == "derived" else None
        own = [target for target in (self.target, function) if isinstance(target, str)]
        return own + [target for judge in self.named.values() for target in judge.targets]

    @property
    def named(self) -> dict[str, "Judge"]:
        """For `checks`: the study's own judges that its rows name."""
        named = self.options.get("named") if self.name == "checks" else None
        return {name: Judge.model_validate(one) for name, one in (named or {}).items()}

    @model_validator(mode="after")
    def _names_judges(self) -> Self:
        if self.name == "checks" and not isinstance(self.options.get("named") or {}, dict):
            raise ValueError("`named` holds a judge for each name, and is filled in for you")
        _ = self.named
        return self

    @property
    def kept_columns(self) -> set[str]:
        """The columns of its checks, rubrics or tests, which no arm may read."""
        option, default = _KEPT.get(self.name or "", ("", None))
        column = self.options.get(option, default)
        own = {column} if isinstance(column, str) else set()
        return own.union(*(judge.kept_columns for judge in self.named.values()))

    @property
    def asks_model(self) -> bool:
        return self.name == "llm" or any(judge.asks_model for judge in self.named.values())


class Controls(ConfigSection):
    waive: dict[str, str] = Field(default_factory=dict)
    """A kind of generated control that the judge need not reject, and the reason."""
