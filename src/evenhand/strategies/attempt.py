"""Adds the calls and steps of one repeat of one sample up to a result."""

from collections.abc import Iterable
from typing import Literal

from msgspec import UNSET
from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.results import BREAKS_SCHEMA, Result, Step
from evenhand.core.records.samples import Prompt
from evenhand.core.schemas import misfit
from evenhand.models.calls import Ask
from evenhand.models.wire.status import under_policy


class Attempt:
    def __init__(self, job: Job, prompt: Prompt, repeat: int, ask: Ask) -> None:
        self._job, self._prompt, self._repeat, self._ask = job, prompt, repeat, ask
        self.replies: list[Completion] = []
        self.steps: list[Step] = []

    async def ask(self, request: Request) -> Completion:
        """Make one call, and count its reply towards the result."""
        return self.take(await self._ask(replace(request, inputs=self._prompt.given)))

    def take(self, reply: Completion) -> Completion:
        """Give a reply its status under the study's rules, and count it towards the result."""
        self.replies.append(under_rules(self._job, reply))
        return self.replies[-1]

    def keep(
        self,
        kind: Literal["answer", "draw", "critique", "action"],
        reply: Completion,
        sent: str | None = None,
    ) -> None:
        """Record a reply as one step of the result."""
        self.steps.append(
            Step(
                kind=kind,
                output=reply.output,
                sent=sent,
                status=reply.status,
                reason=reply.reason,
                thinking=reply.thinking,
                tool_calls=reply.tool_calls,
                files=reply.files,
                usage=reply.usage,
            )
        )

    def result(self, final: Completion) -> Result:
        """Add the calls and steps up to a result.

        The answer and status are `final`'s, and the request is the first call's.
        """
        replies = self.replies
        first = replies[0] if replies else final
        return Result(
            sample_id=self._prompt.sample_id,
            repeat=self._repeat,
            status=final.status,
            reason=final.reason,
            output=final.output,
            thinking=final.thinking,
            input_sha256=self._prompt.inputs.sha256(),
            request_sha256=first.request_sha256,
            called_at=first.called_at,
            params=first.params,
            served_model=final.served_model or first.served_model,
            finish_reason=final.finish_reason,
            usage=sum((reply.usage for reply in replies[1:]), first.usage),
            latency_s=_total(reply.latency_s for reply in replies),
            attempts=sum(reply.attempts for reply in replies),
            calls=len(replies),
            cost_usd=_total(reply.cost_usd for reply in replies),
            truncated=final.truncated,
            prompt_tokens=first.usage.input_tokens,
            identity=first.identity,
            worker=first.worker,
            hardware=first.hardware,
            files=final.files,
            revised_prompt=final.revised_prompt,
            steps=tuple(self.steps),
            extras=final.extras or UNSET,
            tool_calls=final.tool_calls or UNSET,
            logprobs=final.logprobs,
        )


def under_rules(job: Job, reply: Completion) -> Completion:
    """Give a reply the status that it has under the study's failure policy and schema."""
    reply, schema = under_policy(reply, job.failures), job.arm.decoding.json_schema
    # Recorded outputs were made without the schema, and a tool call is not bound by it.
    if not schema or reply.status != "ok" or reply.tool_calls or not reply.request_sha256:
        return reply
    if why := misfit(schema, reply.output):
        reason = f"{BREAKS_SCHEMA}: the reply does not fit decoding.json_schema: {why}."
        return replace(reply, status="invalid_output", reason=reason)
    return reply


def _total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(sum(known), 10) if known else None
