"""Tells from a model's id which parameters its generation takes. An unknown id takes all."""

import re
from functools import cache
from typing import NamedTuple

SAMPLING = ("temperature", "top_p", "top_k")

Version = tuple[int, int]

_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_GEMINI = re.compile(r"gemini-(\d{1,2})(?:\.(\d{1,2}))?(?!\d)")
# One digit, since Azure spells 3.5 as 35.
_GPT = re.compile(r"(?<![a-z])gpt-(\d)(?:\.(\d{1,2}))?(?!\d)|(?:^|/)o\d(?:-|$)")


class Claude(NamedTuple):
    line: str
    version: Version

    @property
    def needs_budget(self) -> bool:
        """It is from before adaptive thinking."""
        return self.version < (4, 6)

    @property
    def thinking_off(self) -> str | None:
        """The type of thinking that is none. None where it always thinks."""
        if (self.line, self.version) == ("sonnet", (5, 5)):
            return "between_tools"
        is_late = self.line in ("opus", "sonnet") and self.version >= (5, 5)
        return None if is_late or self.line in ("fable", "mythos") else "disabled"


class Gpt(NamedTuple):
    version: Version
    reasons_unasked: bool
    always_reasons: bool


@cache
def claude(model_id: str) -> Claude | None:
    """Read a Claude model's tier and version from its id, or return None for another model."""
    found = _CLAUDE.search(model_id)
    return Claude(found[1] or "", (int(found[2]), int(found[3] or 0))) if found else None


@cache
def gpt(model_id: str) -> Gpt | None:
    """Read what an OpenAI model can do from its id, or return None for another model.

    The o-series counts as version 0.
    """
    if (found := _GPT.search(model_id)) is None:
        return None
    version, words = (int(found[1] or 0), int(found[2] or 0)), set(model_id.split("-"))
    if (1, 0) < version < (5, 0) or "chat" in words:
        return Gpt(version, reasons_unasked=False, always_reasons=False)
    is_late_sol = "sol" in words and version >= (6, 1)
    always = version <= (5, 0) or is_late_sol or bool(words & {"pro", "astra"})
    return Gpt(version, always or version >= (5, 5) or "codex" in words, always)


def fixed_sampling(model_id: str) -> dict[str, str]:
    """Return the sampling keys that this model rejects or ignores, and why."""
    if (known := claude(model_id)) and known.version >= (4, 7):
        name = "Claude 4.7"
    elif (found := _GEMINI.search(model_id)) and (int(found[1]), int(found[2] or 0)) >= (3, 6):
        name = "Gemini 3.6"
    else:
        return {}
    return {key: f"{name} and later models do not honour {key}" for key in SAMPLING}


def thinks_past_its_limit(model_id: str) -> bool:
    """Return whether a model's thinking is outside its token limit.

    xAI's token limit is on the visible text alone.
    """
    return "grok" in model_id.lower() and "non-reasoning" not in model_id.lower()


def always_thinks(model_id: str) -> dict[str, str]:
    """Return the reason why `think: false` cannot be sent to a model that always thinks."""
    return {"think": f"{model_id} always thinks, and low is the least that think can be"}
