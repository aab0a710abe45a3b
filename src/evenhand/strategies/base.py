"""Defines what a strategy must do. By itself it makes one call, whose reply is the answer."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.models.backends.fleet import RunTool
from evenhand.models.calls import Ask
from evenhand.strategies.attempt import Attempt


class Strategy:
    options: ClassVar[tuple[str, ...]] = ()
    """The keys of `strategy` that it reads. Any other is an error."""
    attaches_files: ClassVar[bool] = True
    """Whether a sample's images are sent with the prompt."""
    resends_replies: ClassVar[bool] = False
    """Whether each call carries the replies before it, which are then paid for as input."""
    draws_apart: ClassVar[bool] = False
    """Whether its calls are all the first request, drawn again."""

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        self.job, self.store, self.workspace = job, store, workspace
        self.config = job.arm.strategy
        self.key = f"arms.{job.arm.name}.strategy"
        self.run_tool: RunTool | None = None
        """The executor's way to run the study's own tools, where it has one."""

    @property
    def most_calls(self) -> int:
        """The most calls that it makes for one repeat of one sample."""
        return 1

    @property
    def most_answers(self) -> int:
        """How many of one row's replies a judge may be shown."""
        return 1

    @property
    def columns(self) -> frozenset[str]:
        """The columns that it may read, where a sample has them."""
        return frozenset()

    def digests(self) -> dict[str, str]:
        """Hash the user's code that the strategy runs, so that an edit runs the arm again."""
        return {}

    @property
    def tools_sha256(self) -> str | None:
        """For the protocol: the hash of the tools that it offers from files."""
        return None

    @property
    def user_info(self) -> JudgeInfo | None:
        """For the protocol: its simulated user, described as a model judge is."""
        return None

    def frozen_job(self) -> Job:
        """Return the job as it is to be frozen, once the samples are."""
        return self.job

    def opening(self, sample: Sample) -> Sample:
        """Return a sample as its template is to be rendered with it."""
        return sample

    def continuations(self, sample: Sample) -> tuple[str, ...]:
        """Return the texts that the model is to score for a sample, to be frozen."""
        return ()

    def prepare(self, prompt: Prompt) -> Prompt:
        """Adapt a prompt at freeze, before any call. Raise where the sample cannot be worked on."""
        return prompt

    def first_request(self, prompt: Prompt, repeat: int) -> Request:
        """Make the first request for one repeat of a sample."""
        return Request(prompt.sample_id, prompt.messages, repeat, inputs=prompt.given)

    def first_user_request(self, prompt: Prompt, repeat: int, reply: Completion) -> Request | None:
        """Return what a simulated user is asked after this first reply, if it is asked at all."""
        return None

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        """Work one repeat of one sample through to its result."""
        attempt = Attempt(self.job, prompt, repeat, ask)
        return attempt.result(await attempt.ask(self.first_request(prompt, repeat)))

    async def draws(self, prompt: Prompt, repeat: int, ask: Ask) -> list[Completion]:
        """Send the first request `most_calls` times at once, each as a draw of its own."""
        first = self.first_request(prompt, repeat)
        return await asyncio.gather(*(ask(replace(first, draw=n)) for n in range(self.most_calls)))

    def check_smoke(self, results: Sequence[Result]) -> None:
        """Raise where the first few results show a broken set-up."""

    def check_draws_can_differ(self) -> None:
        """Refuse to pay for several draws where the decoding makes them all the same."""
        greedy = {"temperature": 0, "top_k": 1, "top_p": 0, "min_p": 1}
        for key, value in greedy.items():
            if getattr(self.job.arm.decoding, key) == value and self.most_calls > 1:
                raise InputError(
                    f"{self.key}: at {key} {value}, {self.config.name} draws one answer "
                    f"{self.most_calls} times. {'Lower' if key == 'min_p' else 'Raise'} "
                    f"decoding.{key}, for every arm."
                )
