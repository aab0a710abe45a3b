"""Defines the keys for how an arm turns a prompt into an answer."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from evenhand.config.base import ConfigSection
from evenhand.config.judge import Judge
from evenhand.config.model import Model
from evenhand.core.errors import InputError

Symptom = Literal["unreadable_input", "tool_crash", "complaint", "circles"]

EQUIPMENT = ("tools", "max_steps", "max_total_tokens", "tool_timeout_s")
"""What agents must have alike, even where `strategy` varies."""

TOOL_TIMEOUT_S = 60.0

_AGENT = {"tools": ("list_files", "read_file", "write_file"), "max_steps": 10}


def _is_unset(value: object) -> bool:
    """A key that a later release added is left out of a dump, so that no hash changes."""
    return value is None


class SimulatedUser(ConfigSection):
    """A model that plays the user in a conversation. It is asked at temperature 0."""

    model: Model
    """The name of a file in conf/model/, or its keys."""
    prompt: str
    """A template in conf/prompts/ that tells it whom to play. It may read the sample's columns."""
    max_tokens: int = Field(default=1024, gt=0)
    """For one of its turns."""
    think: bool | Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """As decoding.think."""


class Reader(ConfigSection):
    """How the answers to one task are read, for a strategy that counts them."""

    judge: Judge
    extract: str | None = None


class StrategyConfig(ConfigSection):
    name: str = "single"
    """Or conversation, vote, likelihood, self_critique, best_of_n, reask, agent, edit_chain,
    resize_only."""
    n: int | None = Field(default=None, gt=0)
    """Rounds of self_critique, draws of vote, the most tries of best_of_n and reask, the most
    turns with a simulated user, or edits in a chain."""
    checker: Judge | None = None
    """A judge that never sees the reference."""
    critique: str | None = None
    """The user turn that asks for a critique."""
    revise: str | None = None
    """The user turn that asks for another answer."""
    tools: tuple[str, ...] = ()
    """For an agent: shipped tools by name, and the study's own by dotted path. For single and
    conversation: JSON files of tools, which are offered and never run."""
    max_steps: int | None = Field(default=None, gt=0)
    """An agent's calls in one episode: 10 unless set."""
    max_total_tokens: int | None = Field(default=None, gt=0)
    """An agent's input and output tokens in one episode."""
    tool_timeout_s: float = Field(default=TOOL_TIMEOUT_S, gt=0, le=86_400)
    """For one use of a tool. Then the model is told that it did not finish."""
    tolerate: tuple[Symptom, ...] = ()
    """Signs of a broken set-up that are not to stop an agent's run."""
    turns: str | None = Field(default=None, exclude_if=_is_unset)
    """For conversation: the column that lists the user's scripted turns."""
    user: SimulatedUser | None = Field(default=None, exclude_if=_is_unset)
    """For conversation: `{model, prompt}`, a model that plays the user."""
    normalise: Literal["length"] | None = Field(default=None, exclude_if=_is_unset)
    """For likelihood: divide each option's log-likelihood by its number of characters."""

    @property
    def tool_files(self) -> list[str]:
        """The JSON files of the tools that it offers, as paths from the study's folder."""
        return [name for name in self.tools if name.lower().endswith(".json")]

    @property
    def targets(self) -> list[str]:
        """The dotted paths of the user's own functions that it names."""
        tools = [name for name in self.tools if "." in name and name not in self.tool_files]
        return tools + (self.checker.targets if self.checker else [])

    @property
    def scores_text(self) -> bool:
        """Whether the model scores given texts that follow a plain prompt, and writes none."""
        return self.name == "likelihood"

    @model_validator(mode="before")
    @classmethod
    def _with_an_agents_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("name") != "agent":
            return given
        return given | {key: value for key, value in _AGENT.items() if given.get(key) is None}


def check_one_user(strategies: Mapping[str, StrategyConfig]) -> None:
    """Refuse conversations whose user differs from arm to arm. `strategies` is by arm."""
    talking = [(arm, one) for arm, one in strategies.items() if one.name == "conversation"]
    for arm, one in talking[1:]:
        first, other = talking[0]
        for key in ("user", "turns", "n"):
            if getattr(one, key) != getattr(other, key):
                raise InputError(
                    f"arms.{arm}.strategy.{key} differs from {first}'s, but every arm must meet "
                    "the same user. Set it once, in the study's own `strategy`."
                )


def check_likelihood_can_be_judged(arm: str, judge: Judge, has_choices: bool) -> None:
    """Refuse a judge that cannot rule on what `likelihood` gives for these samples."""
    if not has_choices and judge.name != "logprob" and not judge.target:
        raise InputError(
            f"arms.{arm}.strategy: with no samples.choices, likelihood scores the reference and "
            f"gives no answer for the judge {judge.name}. Set samples.choices, or judge=logprob."
        )
