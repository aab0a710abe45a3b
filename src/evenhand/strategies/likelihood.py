"""The strategy `likelihood`: the model scores each option, or the reference, and writes nothing."""

from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.data.samples.choices import CHOICES
from evenhand.models.backends.likelihood import why_not
from evenhand.models.calls import Ask
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.base import Strategy

_BETWEEN, _SPACES = "\n\n", " \t\xa0"
_SAMPLING_ONLY = ("json_schema", "stop", "think")
"""Keys that ask for something of a reply. Those that every decoding file has are passed over."""


class Likelihood(Strategy):
    """Of options that are equally likely, the first is the answer."""

    options = ("normalise",)

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        arm = job.arm
        if why := why_not(arm.model):
            raise InputError(f"{self.key}: {why}")
        unused = [f"decoding.{key}" for key in _SAMPLING_ONLY if getattr(arm.decoding, key)]
        unused += ["decoding.repeats"] * (arm.decoding.repeats > 1)
        unused += ["model.extra_body"] * bool(arm.model.extra_body)
        for key in unused:
            raise InputError(
                f"{self.key}: likelihood writes no text, so {key} would change nothing. "
                f"Take it out for {arm.name}."
            )

    def continuations(self, sample: Sample) -> tuple[str, ...]:
        if options := _options(sample):
            return tuple(map(_spaced, options.values()))
        if self.config.normalise:
            raise InputError(
                f"{self.key}.normalise would change nothing, since it ranks options and sample "
                f"{excerpt(sample.sample_id)} has none. Set samples.choices, or take it out."
            )
        if not isinstance(sample.reference, str):
            raise InputError(
                f"{self.key}: sample {excerpt(sample.sample_id)} has no options, and no single "
                "text as its reference, so there is nothing to score. Give it one of them."
            )
        return (_spaced(sample.reference),)

    def prepare(self, prompt: Prompt) -> Prompt:
        if any(one.files or one.tool_calls or one.answers for one in prompt.messages):
            raise InputError(
                f"{self.key}: likelihood sends plain text, and sample {excerpt(prompt.sample_id)} "
                "has an image or a tool call. Make it `single`."
            )
        return replace(prompt, messages=(Message("user", plain_text(prompt.messages)),))

    def first_request(self, prompt: Prompt, repeat: int) -> Request:
        return replace(super().first_request(prompt, repeat), continuations=prompt.continuations)

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        reply = await attempt.ask(self.first_request(prompt, repeat))
        if not reply.logprobs or not (options := _options(prompt.as_sample())):
            return attempt.result(reply)
        scores = {
            letter: logprob / (max(len(text), 1) if self.config.normalise else 1)
            for (letter, text), logprob in zip(options.items(), reply.logprobs, strict=True)
        }
        return attempt.result(replace(reply, output=max(scores, key=scores.__getitem__)))


def plain_text(messages: tuple[Message, ...]) -> str:
    """Join turns as one text: an answer follows its question after a space, as an option will."""
    parts = [messages[0].content]
    for one in messages[1:]:
        if one.role == "assistant":
            parts[-1] = parts[-1].rstrip(_SPACES) + _spaced(one.content)
        else:
            parts.append(one.content)
    return _BETWEEN.join(parts).rstrip(_SPACES)


def _spaced(answer: str) -> str:
    """Start an answer with one space, which tokenizers take as a part of it."""
    return answer if answer.startswith(" ") else f" {answer}"


def _options(sample: Sample) -> dict[str, str]:
    """Return the options by letter, or none where `choices` is only a column of the user's."""
    found = sample.columns.get(CHOICES)
    is_ours = isinstance(found, dict) and isinstance(found.get("A"), str)
    return found if is_ours and found else {}
