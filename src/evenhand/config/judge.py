"""Defines the keys of a judge or a checker, and of its controls."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from evenhand.config.base import ConfigSection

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
    """Replies of known ruling: `{must, reply, prompt, reference, columns, against}`."""

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def targets(self) -> list[str]:
        """The dotted paths of the user's code that it runs."""
        function = self.options.get("function") if self.name == "derived" else None
        return [target for target in (self.target, function) if isinstance(target, str)]

    @property
    def kept_columns(self) -> set[str]:
        """The columns of its checks, rubrics or tests, which no arm may read."""
        option, default = _KEPT.get(self.name or "", ("", None))
        column = self.options.get(option, default)
        return {column} if isinstance(column, str) else set()

    @property
    def asks_model(self) -> bool:
        return self.name == "llm"


class Controls(ConfigSection):
    waive: dict[str, str] = Field(default_factory=dict)
    """A kind of generated control that the judge need not reject, and the reason."""
