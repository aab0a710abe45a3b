"""Defines the keys for how an arm turns a prompt into an answer."""

from typing import Any, Literal

from pydantic import Field, model_validator

from evenhand.config.base import ConfigSection
from evenhand.config.judge import Judge

Symptom = Literal["unreadable_input", "tool_crash", "complaint", "circles"]

EQUIPMENT = ("tools", "max_steps", "max_total_tokens", "tool_timeout_s")
"""What agents must have alike, even where `strategy` varies."""

TOOL_TIMEOUT_S = 60.0

_AGENT = {"tools": ("list_files", "read_file", "write_file"), "max_steps": 10}


class StrategyConfig(ConfigSection):
    name: str = "single"
    """Or self_critique, best_of_n, reask, agent, edit_chain, resize_only."""
    n: int | None = Field(default=None, gt=0)
    """Rounds of self_critique, the most tries of best_of_n and reask, or edits in a chain."""
    checker: Judge | None = None
    """A judge that never sees the reference."""
    critique: str | None = None
    """The user turn that asks for a critique."""
    revise: str | None = None
    """The user turn that asks for another answer."""
    tools: tuple[str, ...] = ()
    """Shipped tools by name, and the study's own by dotted path."""
    max_steps: int | None = Field(default=None, gt=0)
    """An agent's calls in one episode: 10 unless set."""
    max_total_tokens: int | None = Field(default=None, gt=0)
    """An agent's input and output tokens in one episode."""
    tool_timeout_s: float = Field(default=TOOL_TIMEOUT_S, gt=0, le=86_400)
    """For one use of a tool. Then the model is told that it did not finish."""
    tolerate: tuple[Symptom, ...] = ()
    """Signs of a broken set-up that are not to stop an agent's run."""

    @model_validator(mode="before")
    @classmethod
    def _with_an_agents_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("name") != "agent":
            return given
        return given | {key: value for key, value in _AGENT.items() if given.get(key) is None}
