"""A result with its score, in the one shape that the analysis takes, wherever it was made."""

from collections.abc import Mapping
from typing import Any

import msgspec

from evenhand.core.records.calls import Identity
from evenhand.core.records.results import USER_FAILED, Part, Result, Score
from evenhand.core.tool_calls import with_calls

FAILED = "error: "
"""Starts a row's reason where an error was recorded."""
NO_CLASS = "(other)"
"""The label of an answer that names none of the classes."""


class Row(msgspec.Struct, kw_only=True, gc=False):
    """One repeat of one sample on one arm. None means that it was not recorded."""

    sample_id: str
    repeat: int = 0
    status: str | None = None
    """Any word. It is final: a result that the judge could not read is not `ok`."""
    reason: str | None = None
    score: float | None = None
    output: str | None = None
    answer: str | None = None
    """What `extract` took out of the output."""
    thinking: str | None = None
    truncated: bool = False
    input_sha256: str | None = None
    request_sha256: str | None = None
    prompt_sha256: str | None = None
    """Any text that is equal just where the messages sent are equal."""
    prompt_chars: int | None = None
    prompt_tokens: int | None = None
    params: Mapping[str, Any] | None = None
    served_model: str | None = None
    identity: Identity | None = None
    hardware: str | None = None
    called_at: str | None = None
    """In ISO 8601."""
    attempts: int | None = None
    calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    thinking_tokens: int | None = None
    cost_usd: float | None = None
    latency_s: float | None = None
    cap_hit: bool = False
    tool_uses: int | None = None
    tool_errors: int | None = None
    label: str | None = None
    true_label: str | None = None
    step_scores: tuple[float | None, ...] = ()
    by_order: tuple[float, float] | None = None
    judged_by: str | None = None
    unsteady: bool = False
    read: str | None = None
    holds_reference: bool = False
    secondary: Mapping[str, float | None] | None = None
    reference: Any = None
    """The sample's, so that a finding can set an output beside it."""
    length: int | None = None
    """The characters of the reply as a judge reads it. None stands for those of `output`."""
    counts: tuple[int, ...] | None = None
    """What the row adds to BLEU or chrF over the corpus."""
    parts: tuple[Part, ...] | None = None
    secondary_parts: Mapping[str, tuple[Part, ...]] | None = None
    secondary_reasons: Mapping[str, str] | None = None
    user_served: str | None = None
    user_failed: bool = False
    """The simulated user's call failed, which is no failure of the arm's."""
    ended: str | None = None
    """How a conversation ended: `done`, `turn_limit` or `tool_call`."""

    def take(self, score: Score) -> "Row":
        """Take a Score into this row. What a secondary judge has noted before it stays."""
        self.status, self.score, self.answer = score.status, score.score, score.answer
        self.read, self.holds_reference = score.read, score.holds_reference
        if score.reason:
            self.reason = score.reason
        if score.label is not None or score.true_label is not None:
            self.label, self.true_label = score.label, score.true_label
        if score.step_scores or score.by_order:
            self.step_scores, self.by_order = score.step_scores, score.by_order
        if score.judged_by:
            self.judged_by = score.judged_by
        if score.unsteady:
            self.unsteady = True
        if score.secondary:
            self.secondary = score.secondary
            self.secondary_reasons = score.secondary_reasons or None
        if score.counts:
            self.counts = score.counts
        if score.answer is not None:
            self.length = len(score.answer)
        if score.parts or score.secondary_parts:
            self.parts, self.secondary_parts = score.parts or None, score.secondary_parts or None
        return self

    def take_secondary(self, score: Score) -> None:
        """Take the secondary scores alone, for a row that came with the score that decides."""
        self.secondary, self.unsteady = score.secondary, score.unsteady
        self.judged_by = score.judged_by or self.judged_by
        self.secondary_parts = score.secondary_parts or None
        self.secondary_reasons = score.secondary_reasons or None


def row_of(
    result: Result,
    score: Score | None = None,
    prompt_sha256: str | None = None,
    prompt_chars: int | None = None,
) -> Row:
    """Make the row that the analysis takes, of a result and its score."""
    tools = [step.status != "ok" for step in result.steps if step.kind == "tool"]
    row = Row(
        sample_id=result.sample_id,
        repeat=result.repeat,
        status=result.status,
        reason=result.reason,
        output=result.output,
        thinking=result.thinking,
        truncated=result.truncated,
        input_sha256=result.input_sha256,
        request_sha256=result.request_sha256,
        prompt_sha256=prompt_sha256,
        prompt_chars=prompt_chars,
        prompt_tokens=result.prompt_tokens,
        params=result.params if result.params or result.request_sha256 else None,
        served_model=result.served_model,
        identity=result.identity,
        hardware=result.hardware,
        called_at=result.called_at,
        attempts=result.attempts,
        calls=result.calls,
        input_tokens=result.usage.input_tokens,
        output_tokens=result.usage.output_tokens,
        thinking_tokens=result.usage.thinking_tokens,
        cost_usd=result.cost_usd,
        latency_s=result.latency_s,
        cap_hit=result.cap_hit,
        tool_uses=len(tools),
        tool_errors=sum(tools),
        length=_length(result),
        user_served=result.user_served or None,
        user_failed=result.status == "error" and (result.reason or "").startswith(USER_FAILED),
        ended=result.ended or None,
    )
    return row.take(score) if score else row


def _length(result: Result) -> int:
    """In a conversation, all that the arm said."""
    if result.transcript:
        said = (turn for turn in result.transcript if turn.role == "assistant")
        return sum(len(with_calls(turn.content, turn.tool_calls)) for turn in said)
    return len(with_calls(result.output, result.tool_calls or ()))
