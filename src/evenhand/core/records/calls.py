"""The records of one call to a model: what is asked, and what came of it."""

from typing import Any, Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType

from evenhand.core.records.messages import Message, Tool, ToolCall
from evenhand.core.records.samples import Inputs
from evenhand.core.store import File

Status = Literal["ok", "refused", "content_filter", "error", "timeout", "invalid_output"]
STATUSES: tuple[Status, ...] = get_args(Status)
UNANSWERED: tuple[Status, ...] = ("error", "timeout")
"""The call itself failed, which says nothing of what the model would have replied."""


Evidence = Literal["weights", "id", "watch", "version", "probe"]
"""What shows that a model is still the one that gave an earlier answer."""


class Request(msgspec.Struct, frozen=True):
    """What a strategy asks of its arm's model."""

    sample_id: str
    messages: tuple[Message, ...]
    repeat: int = 0
    draw: int = 0
    """Tells apart several tries at the same messages within one repeat, as in best_of_n."""
    tools: tuple[Tool, ...] = ()
    json_schema: dict[str, Any] | None = None
    """Constrains this reply, in place of decoding.json_schema."""
    inputs: Inputs | None = None
    """The sample itself, less its reference, for an application."""
    continuations: tuple[str, ...] = ()
    """Asks for the log-likelihood of each of these texts, and for no reply.

    `messages` is then one turn, whose content is the plain text that each one follows.
    """
    to_user: bool = False
    """It goes to the arm's simulated user, and not to its model."""

    def seed_from(self, seed: int) -> int:
        """Return the seed to send with this request.

        Each repeat has its own, and its tries stay clear of the next repeat's.
        """
        return seed + self.repeat + self.draw * 10_000


class _Totals(msgspec.Struct, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    thinking_tokens: int | None = None


class Usage(_Totals, frozen=True, kw_only=True):
    """Token counts; None where the server gave none. Output includes thinking.

    The counts here are shares of the totals that have prices of their own, unset where none.
    """

    cached_tokens: int | UnsetType = UNSET
    cache_write_tokens: int | UnsetType = UNSET
    image_input_tokens: int | UnsetType = UNSET
    image_output_tokens: int | UnsetType = UNSET

    def __add__(self, other: "Usage") -> "Usage":
        sums = msgspec.structs.asdict(self)
        for name, more in msgspec.structs.asdict(other).items():
            sums[name] = more if sums[name] in (None, UNSET) else sums[name] + (more or 0)
        return Usage(**sums)


class Identity(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a server says about itself and its weights; None where it does not say."""

    digest: str | None = None
    quantisation: str | None = None
    server: str | None = None
    """Its name and version."""
    template_sha256: str | None = None
    tokenizer_sha256: str | None = None
    blind: bool = False
    """It says that the model has no vision."""


WEIGHTS = {
    "quantisation": "quantisation",
    "template": "template_sha256",
    "tokenizer": "tokenizer_sha256",
}
"""The items of `varies` that come with a model's weights, and the field of Identity for each."""


def matches_pin(digest: str | None, pinned: str | None) -> bool:
    """Return whether a model's digest is the pinned one.

    A pin is a digest or its start, with or without `sha256:`. With no pin, all match.
    """
    whole, start = ((one or "").lower().removeprefix("sha256:") for one in (digest, pinned))
    return whole.startswith(start)


class Completion(msgspec.Struct, frozen=True, kw_only=True):
    """A reply as the provider gave it, before the study's failure policy has been applied."""

    status: Status
    reason: str | None = None
    output: str = ""
    thinking: str = ""
    truncated: bool = False
    """The token limit was hit. With answer text the status is still ok; the policy decides."""
    finish_reason: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    files: tuple[File, ...] = ()
    revised_prompt: str | None = None
    native: Any = None
    """See Message.native. Kept only beside tool calls."""
    extras: dict[str, Any] | None = None
    """What an application gave beside its output."""
    logprobs: tuple[float, ...] | UnsetType = UNSET
    """For each of the request's continuations, the sum over its tokens. `output` is empty."""
    served_model: str | None = None
    usage: Usage = Usage()
    # The rest is filled in by whoever sent the call.
    request_sha256: str | None = None
    params: dict[str, Any] = {}
    """Read from the body that was sent, under the names of `decoding` where it has one."""
    called_at: str | None = None
    latency_s: float | None = None
    attempts: int = 1
    cost_usd: float | None = None
    identity: Identity = Identity()
    worker: str | None = None
    """The replica or cluster worker that served the call, where there are several."""
    hardware: str | None = None
    """The CPU or GPU under an embedded engine."""
    key: str | None = None
    """What the journal keeps it under, in hex. None for one that is not kept."""
    run: str | UnsetType = UNSET
    """The run that made the call, by the time at which that began."""
    source: str | UnsetType = UNSET
    """Equal for the calls that one model or application answered."""
    watched: str | UnsetType = UNSET
    """A hash of the files that the model was said to depend on, as they were then."""
    final: bool = False
    """It was recorded with its status, so a failure policy has spoken."""

    @property
    def served(self) -> str:
        """What the server said that it was: its model and the start of its weights' digest."""
        return " ".join(filter(None, (self.served_model, (self.identity.digest or "")[:19])))
