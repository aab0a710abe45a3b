"""The strategies for images: `single` on an image model, `edit_chain` and `resize_only`.

A sample's first image is the one that is edited, and any others go with it unchanged.
"""

import asyncio

from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.messages import Message
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt
from evenhand.core.store import File, Store
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.data.samples.images import parse_size, resize
from evenhand.models.calls import Ask
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.base import Strategy

_EDITS = 3


class MakeImage(Strategy):
    """One call. The arm's native size is decoding.size."""

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        arm, sizes = job.arm, job.arm.model.sizes
        choose = f"one of {', '.join(sizes)}" if sizes else "a size such as 1024x1024"
        if arm.decoding.size is None:
            raise InputError(
                f"{arm.name} makes images, and has no size. Set decoding.size to {choose}."
            )
        if sizes and arm.decoding.size not in sizes:
            raise InputError(
                f"{arm.name}: {arm.model.id} does not make {arm.decoding.size} natively. Set "
                f"decoding.size to {choose}, or correct `sizes` in the model's file."
            )
        self.size = arm.decoding.size

    def prepare(self, prompt: Prompt) -> Prompt:
        source = _source(prompt)
        if source is None or _size_of(source) == self.size:
            return prompt
        if self.job.mode == "model_only":
            raise InputError(
                f"Sample {excerpt(prompt.sample_id)}: {source.name} is {_size_of(source)}, and the "
                f"arms edit at {self.size}. Under model_only nothing is resized for an arm. Set "
                f"samples.preprocess.size={self.size}, or mode=end_to_end."
            )
        native = self._stored(self._resize(source, self.size), source.name, self.size)
        return replace(prompt, messages=_with_image(prompt.messages, native))

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        returned = await attempt.ask(self.first_request(prompt, repeat))
        return attempt.result(await self._for_judge(attempt, prompt, returned))

    async def _for_judge(self, attempt: Attempt, prompt: Prompt, reply: Completion) -> Completion:
        """What a judge is shown. Where that is resized, the returned bytes stay in a `draw`."""
        if reply.status != "ok":
            return reply
        if not reply.files:
            return replace(reply, status="invalid_output", reason="the reply holds no image")
        if self.job.mode == "model_only":
            if odd := [size for size in map(_size_of, reply.files) if size != self.size]:
                reason = (
                    f"wrong size: the image is {odd[0]} and not {self.size}, and under model_only "
                    "nothing is rescaled"
                )
                return replace(reply, status="invalid_output", reason=reason)
            return reply
        source, output = _source(prompt), reply.files[0]
        if source is None or _size_of(output) == (size := _size_of(source)):
            return reply
        attempt.keep("draw", reply)
        # In a thread, so that other calls' replies are not kept waiting and timed as slow.
        data = await asyncio.to_thread(self._resize, output, size)
        return replace(reply, files=(self._stored(data, "resized-back", size),))

    def _resize(self, file: File, size: str) -> bytes:
        return resize(self.store.read(file), parse_size(size))

    def _stored(self, png: bytes, name: str, size: str) -> File:
        return self.store.put(png, name, "image/png", parse_size(size))


class EditChain(MakeImage):
    """`n` edits, each of the image that the last returned. Every one is judged against step 0."""

    options = ("n",)

    @property
    def most_calls(self) -> int:
        return self.config.n or _EDITS

    @property
    def most_answers(self) -> int:
        return self.most_calls

    @property
    def columns(self) -> frozenset[str]:
        return frozenset({"edits"})

    def prepare(self, prompt: Prompt) -> Prompt:
        self._instructions(prompt)
        return super().prepare(prompt)

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt, messages = Attempt(self.job, prompt, repeat, ask), prompt.messages
        for step, text in enumerate(self._instructions(prompt)):
            messages = (*messages[:-1], replace(messages[-1], content=text))
            # The draw keeps a step from being answered out of the journal by an equal earlier one.
            returned = await attempt.ask(Request(prompt.sample_id, messages, repeat, draw=step))
            answer = await self._for_judge(attempt, prompt, returned)
            attempt.keep("answer", answer, text)
            if answer.status != "ok":
                return attempt.result(replace(answer, reason=f"edit {step + 1}: {answer.reason}"))
            messages = _with_image(messages, returned.files[0])
        return attempt.result(answer)

    def _instructions(self, prompt: Prompt) -> list[str]:
        """The prompt, and then the sample's `edits` or else the prompt again."""
        first, more = prompt.messages[-1].content, self.most_calls - 1
        edits = prompt.inputs.columns.get("edits", [first] * more)
        if isinstance(edits, str):
            edits = [line for line in edits.splitlines() if line.strip()]
        texts = isinstance(edits, list) and all(isinstance(e, str) and e.strip() for e in edits)
        if not texts or len(edits) < more:
            raise InputError(
                f"Sample {excerpt(prompt.sample_id)}: a chain of {more + 1} needs {more} more "
                "instructions in `edits`, as a list or one to a line. Add them, or lower "
                f"{self.key}.n."
            )
        return [first, *edits[:more]]


class ResizeOnly(MakeImage):
    """To the native size and back, as an editor that changed nothing would go. It makes no call."""

    @property
    def most_calls(self) -> int:
        return 0

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        unchanged = Completion(status="ok", files=prompt.messages[-1].files[:1])
        return attempt.result(await self._for_judge(attempt, prompt, unchanged))


def _source(prompt: Prompt) -> File | None:
    return next((file for file in prompt.inputs.files if file.is_image), None)


def _size_of(file: File) -> str:
    return f"{file.width}x{file.height}"


def _with_image(messages: tuple[Message, ...], image: File) -> tuple[Message, ...]:
    """Return the messages with `image` in place of the one that is edited."""
    *earlier, last = messages
    return (*earlier, replace(last, files=(image, *last.files[1:])))
