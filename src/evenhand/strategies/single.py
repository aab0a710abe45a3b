"""The strategy `single`: one call, whose reply is the answer. It may offer tools, and runs none."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.messages import Tool
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.models.backends import backend_for
from evenhand.models.calls import Ask
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.base import Strategy
from evenhand.strategies.tool_files import read_tools
from evenhand.strategies.tool_formats import Native, check_calls_are_parsed, format_for


class Single(Strategy):
    options: ClassVar[tuple[str, ...]] = ("tools",)

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        for name in set(self.config.tools) - set(self.config.tool_files):
            raise InputError(
                f"{self.key}.tools: {self.config.name} runs no tool, so it takes JSON files that "
                f"describe them, and {excerpt(name)} is none. Name one, or make it an `agent`."
            )

    @property
    def tools_sha256(self) -> str | None:
        return sha256_json(self._tools) if self._tools else None

    def prepare(self, prompt: Prompt) -> Prompt:
        if not self._tools and self.job.arm.model.tool_format == "native":
            return prompt
        messages = self._format(self._tools).opening(prompt.messages)
        return replace(prompt, messages=messages, tools=self._tools)

    def first_request(self, prompt: Prompt, repeat: int) -> Request:
        request = super().first_request(prompt, repeat)
        is_offered = prompt.tools and self._calls_something
        return self._format(prompt.tools).offer(request) if is_offered else request

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        reply = await ask(self.first_request(prompt, repeat))
        return attempt.result(attempt.take(self.read(prompt, reply)))

    def read(self, prompt: Prompt, reply: Completion) -> Completion:
        """Return a reply with the tool calls that it holds, in whichever form they were offered."""
        if prompt.tools and self._calls_something and not self.job.arm.is_application:
            return self._format(prompt.tools).read(reply)
        return reply

    def check_smoke(self, results: Sequence[Result]) -> None:
        check_calls_are_parsed(self.job.arm.name, results)

    def _format(self, tools: Sequence[Tool]) -> Native:
        return format_for(self.job.arm, tools, f"{self.key}.tools")

    @cached_property
    def _calls_something(self) -> bool:
        """Whether the arm makes calls. Recorded outputs were made with their tools already."""
        return backend_for(self.job.arm).paid

    @cached_property
    def _tools(self) -> tuple[Tool, ...]:
        """The tools in the arm's files, read at freeze. Later stages use the frozen prompts'."""
        if not self.config.tools:
            return ()
        root = self.workspace.root_in(self.job.arm.checkout)
        # A commit from before the study has no tools of its own.
        is_there = any((root / name).exists() for name in self.config.tools)
        root = root if is_there else self.workspace.root
        return read_tools(root, self.config.tools, f"{self.key}.tools")
