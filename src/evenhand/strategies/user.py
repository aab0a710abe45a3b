"""A model that plays the user of a conversation: its job, what it is sent, and what it says."""

from collections.abc import Iterable
from itertools import groupby

from evenhand.config.model import Decoding
from evenhand.config.strategy import SimulatedUser
from evenhand.config.study import Arm, Failures, Job
from evenhand.core.records.calls import Completion
from evenhand.core.records.messages import Message

DIGESTS = "user "
"""Starts the names of those digests of an arm's job that are its user's."""
DONE = "[DONE]"
_RULES = (
    "You are the user in this conversation, and the other side is the assistant. Write only the "
    f"user's next message. When you have nothing more to ask or say, write {DONE} alone."
)
_BEGIN = "Write your first message."


def user_arm(user: SimulatedUser, name: str = "the simulated user") -> Arm:
    """Return a simulated user as the arm by which its calls are made."""
    decoding = Decoding(temperature=0, max_tokens=user.max_tokens, think=user.think)
    return Arm(name=name, model=user.model, decoding=decoding)


def user_job(job: Job) -> Job | None:
    """Return the job of an arm's simulated user, or None where it has none."""
    if (user := job.arm.strategy.user) is None:
        return None
    own = {name: one for name, one in job.digests.items() if name.startswith(DIGESTS)}
    return Job(
        arm=user_arm(user, f"the user of {job.arm.name}"),
        failures=Failures(max_retries=job.failures.max_retries, refusals=None),
        digests={name.removeprefix(DIGESTS): one for name, one in own.items()},
    )


def as_the_user_sees(role: str, transcript: Iterable[Message]) -> tuple[Message, ...]:
    """Return a conversation with its sides changed, for the model that is told to play `role`.

    It sees what a user would: no system message, tool call or result.
    """
    said = [one for one in transcript if one.role in ("user", "assistant") and one.content]
    turns = [
        Message("assistant" if side == "user" else "user", "\n\n".join(one.content for one in run))
        for side, run in groupby(said, lambda one: one.role)
    ]
    # Several APIs and chat templates take only a conversation that starts on a user's turn.
    opening = [Message("user", _BEGIN)] if turns[0].role == "assistant" else []
    return (Message("system", f"{role}\n\n{_RULES}"), *opening, *turns)


def why_it_failed(reply: Completion) -> str | None:
    """Say why a simulated user's reply is no turn, or return None where it is one."""
    if reply.truncated:
        return "it was cut off at the token limit. Raise strategy.user.max_tokens"
    if reply.status != "ok":
        return reply.reason or reply.status
    return None if reply.output.strip() else "it said nothing"
