"""The rows of results.jsonl and of scores/ARM.jsonl."""

from typing import Any, Literal

import msgspec

from evenhand.core.records.calls import Identity, Status, Usage
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.store import File

DECLINES = "the text declines"
"""The reason of a `refused` that is only guessed from the words. The judge has the last word."""
USER_FAILED = "the simulated user failed"
"""Starts the reason of an `error` that, like a model judge's failure, says nothing of the arm."""
BREAKS_SCHEMA = "breaks_schema"
"""Starts the reason of an `invalid_output` that does not fit decoding.json_schema."""

Ending = Literal["done", "turn_limit", "tool_call"]


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    """One call or tool use on the way to an answer."""

    kind: Literal["answer", "draw", "critique", "check", "action", "tool"]
    """An `answer` is scored by itself too, and a `draw` only by the checker. An `action` is a
    model's turn that calls tools."""
    output: str = ""
    sent: str | None = None
    """The new user turn that led to this step."""
    status: Status = "ok"
    reason: str | None = None
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    files: tuple[File, ...] = ()
    usage: Usage | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """One repeat of one sample on one arm. With several calls, the request is the first one's."""

    sample_id: str
    repeat: int = 0
    status: Status
    reason: str | None = None
    output: str = ""
    thinking: str = ""
    input_sha256: str | None = None
    request_sha256: str | None = None
    called_at: str | None = None
    params: dict[str, Any] = {}
    served_model: str | None = None
    finish_reason: str | None = None
    usage: Usage = Usage()
    """Summed over the calls, as are latency_s, attempts and cost_usd."""
    latency_s: float | None = None
    attempts: int = 1
    calls: int = 1
    cost_usd: float | None = None
    truncated: bool = False
    prompt_tokens: int | None = None
    """The server's count for the first call alone."""
    identity: Identity = Identity()
    worker: str | None = None
    hardware: str | None = None
    files: tuple[File, ...] = ()
    """Images that came back, or the files that an agent left."""
    revised_prompt: str | None = None
    steps: tuple[Step, ...] = ()
    cap_hit: bool = False
    """An agent ran out of steps or tokens, or a conversation out of turns."""
    extras: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET
    """What an application gave beside its output."""
    tool_calls: tuple[ToolCall, ...] | msgspec.UnsetType = msgspec.UNSET
    """The calls that are part of the answer, and were not run. An agent's are in `steps`."""
    transcript: tuple[Message, ...] | msgspec.UnsetType = msgspec.UNSET
    """All of a conversation but its system message. It ends with the arm's last reply."""
    logprobs: tuple[float, ...] | msgspec.UnsetType = msgspec.UNSET
    """Under `likelihood`: the natural log of each continuation's probability."""
    user_served: str | msgspec.UnsetType = msgspec.UNSET
    """What a simulated user's server said that it was. Its calls are in none of the totals."""
    ended: Ending | msgspec.UnsetType = msgspec.UNSET
    """How a conversation ended, unless it was by a failure."""


def breaks_schema(said: "Result | Step | Score") -> bool:
    """Say whether a reply is `invalid_output` for not fitting decoding.json_schema."""
    return said.status == "invalid_output" and (said.reason or "").startswith(BREAKS_SCHEMA)


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """One check or criterion of a ruling."""

    name: str
    score: float | None
    """From 0 to 1. None where it could not be ruled on."""
    reason: str | None = None
    weight: float = 1.0


class Score(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A result as judged. `status` is final, and may differ from the result's.

    An ok result that cannot be judged is not ok here, and a guessed refusal may be.
    """

    sample_id: str
    repeat: int
    status: Status
    score: float | None = None
    reason: str | None = None
    answer: str | None = None
    """What `extract` took out of the output."""
    label: str | None = None
    """The class that the answer was read as."""
    true_label: str | None = None
    step_scores: tuple[float | None, ...] = ()
    """One for each `answer` step."""
    by_order: tuple[float, float] | None = None
    """A pairwise judge's score for this arm when it was shown first, and when shown second."""
    judged_by: str | None = None
    """What a model judge's server said that it was."""
    unsteady: bool = False
    """The judge was shown the reply again, and gave it another score."""
    read: str | None = None
    """The part of the output that the judge took for the answer."""
    holds_reference: bool = False
    """`exact` ruled against it, though it contains the reference."""
    secondary: dict[str, float | None] = {}
    """Each secondary judge's own ruling, whatever the status. None where it gave none."""
    parts: tuple[Part, ...] = ()
    """The checks or criteria of the deciding judge's ruling."""
    secondary_parts: dict[str, tuple[Part, ...]] = {}
    """Those of each secondary judge that has any."""
    secondary_reasons: dict[str, str] = {}
    """The reason of each secondary judge that gave one."""
    counts: tuple[int, ...] = ()
    """What the reply adds to BLEU or chrF over the corpus."""
