"""The strategy `agent`, a tool loop. An episode is one repeat of a sample, in its own folder.

A killed episode starts again from the top: the journal gives back the model's turns, and running
their tools again rebuilds the folder.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from evenhand.config.strategy import Symptom
from evenhand.config.study import Job
from evenhand.config.targets import code_sha256
from evenhand.core.context import context
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.messages import ToolCall
from evenhand.core.records.results import Result, Step
from evenhand.core.records.samples import Prompt
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.judges.sandbox import check_sandbox
from evenhand.models.backends import backend_for
from evenhand.models.backends.threads import in_thread
from evenhand.models.calls import Ask
from evenhand.strategies.agent.folder import copy_into, empty_folder, store_left
from evenhand.strategies.agent.inputs import unreadable
from evenhand.strategies.agent.symptoms import symptoms, uses
from evenhand.strategies.agent.tools import describe, failure, run_tool
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.base import Strategy
from evenhand.strategies.tool_formats import check_calls_are_parsed, format_for


class Agent(Strategy):
    options = ("tools", "max_steps", "max_total_tokens", "tool_timeout_s", "tolerate")
    attaches_files = False
    resends_replies = True

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        model, key = job.arm.model, f"{self.key}.tools"
        if not backend_for(job.arm).takes_tools:
            raise InputError(
                f"{self.key}: {model.provider} outputs cannot use tools. Make it `single`."
            )
        for name in self.config.tool_files:
            raise InputError(
                f"{key}: an agent runs its tools, and {name} only describes some. Name functions, "
                "like study.tools.add, or make it `single`."
            )
        self._tools = {target: describe(target, key) for target in self.config.tools}
        self._targets = {tool.name: target for target, tool in self._tools.items()}
        if not self._targets or len(self._targets) < len(self.config.tools):
            raise InputError(f"{key} must name at least one tool, and no two with the same name.")
        self._format = format_for(job.arm, [*self._tools.values()], self.key)

    @property
    def most_calls(self) -> int:
        assert self.config.max_steps  # an agent's config has a default
        return self.config.max_steps

    def digests(self) -> dict[str, str]:
        own = {target: code_sha256(target, self.key) for target in self._tools if "." in target}
        return own | {"tools": sha256_json(self._format.tools)}

    def prepare(self, prompt: Prompt) -> Prompt:
        if "run_python" in self._tools:
            check_sandbox()
        if prompt.inputs.files:
            self._open_inputs(prompt)
        return replace(prompt, messages=self._format.opening(prompt.messages))

    def first_request(self, prompt: Prompt, repeat: int) -> Request:
        return self._format.offer(super().first_request(prompt, repeat))

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        request = self.first_request(prompt, repeat)
        cap_hit = False
        with empty_folder() as folder:
            await in_thread(copy_into, folder, prompt.inputs.files, self.store)
            while not cap_hit:
                reply = attempt.take(_runnable(self._format.read(await ask(request))))
                if not reply.tool_calls:
                    break
                attempt.keep("action", reply)
                results = [await self._use(call, folder) for call in reply.tool_calls]
                attempt.steps += results
                turns = self._format.turns(reply, results)
                request = replace(request, messages=request.messages + turns)
                cap_hit = self._is_spent(attempt.replies)
            left = await in_thread(store_left, folder, prompt.inputs.files, self.store)
        # An episode that ran out has no answer but is still judged: to leave it out of the
        # intersection would reward the arm that gives up.
        final = replace(reply, output="", thinking="", tool_calls=()) if cap_hit else reply
        return replace(attempt.result(final), files=left, cap_hit=cap_hit)

    def check_smoke(self, results: Sequence[Result]) -> None:
        arm = self.job.arm.name
        used = [pair for result in results for pair in uses(result)]
        check_calls_are_parsed(arm, results)
        errors = (f"{step.reason}: {excerpt(step.output, 200)}" for _, step in used if step.reason)
        for error in dict.fromkeys(errors):
            context().tell(f"A tool error in {arm}, {error}")
        for symptom, seen in symptoms(results):
            if symptom not in self.config.tolerate:
                raise InputError(
                    f"Smoke stopped the run, since {arm} {seen}. Check its tools, files and "
                    f"prompt; no other sample was sent. {_or_tolerate(symptom)}"
                )
            context().tell(f"Tolerated: {arm} {seen}.")

    def _open_inputs(self, prompt: Prompt) -> None:
        sample = f"sample {excerpt(prompt.sample_id, 40)}"
        with empty_folder() as folder:
            try:
                copy_into(folder, prompt.inputs.files, self.store)
            except (FileExistsError, NotADirectoryError) as error:
                raise InputError(
                    f"Two files of {sample} would have the name "
                    f"{excerpt(Path(error.filename).name)} in the agent's folder. Rename one."
                ) from None
            if "unreadable_input" in self.config.tolerate:
                return
            if fault := unreadable(folder, self._tools, self.config.tool_timeout_s):
                raise InputError(
                    f"The tools of {self.job.arm.name} cannot read a file of {sample}, {fault}. "
                    "No model was called. Convert the file, or add a tool that reads it, named "
                    f"like read_pdf(path: Path). {_or_tolerate('unreadable_input')}"
                )

    async def _use(self, call: ToolCall, folder: Path) -> Step:
        if call.name not in self._targets:
            others = suggest(call.name, self._targets)
            return failure("unknown_tool", f"There is no tool {excerpt(call.name)}. {others}")
        target, timeout_s = self._targets[call.name], self.config.tool_timeout_s
        if self.run_tool and "." in target:
            return await self.run_tool(target, call.arguments, folder, timeout_s)
        return await in_thread(run_tool, target, call.arguments, folder, timeout_s)

    def _is_spent(self, replies: Sequence[Completion]) -> bool:
        if (cap := self.config.max_total_tokens) is not None:
            counts = [
                n for one in replies for n in (one.usage.input_tokens, one.usage.output_tokens)
            ]
            if None in counts:
                raise InputError(
                    f"{self.key}.max_total_tokens cannot be kept to, since {self.job.arm.model.id} "
                    "reports no token counts. Set it to null, for every arm."
                )
            if sum(filter(None, counts)) >= cap:
                return True
        return len(replies) >= self.most_calls


def _runnable(reply: Completion) -> Completion:
    """Mark a reply invalid where a call's arguments cannot be read, and so not run or sent back."""
    if any(call.malformed for call in reply.tool_calls):
        reason = "A tool call's arguments are not a JSON object."
        return replace(reply, status="invalid_output", reason=reason, tool_calls=())
    return reply


def _or_tolerate(symptom: Symptom) -> str:
    return f"If the set-up is sound, add {symptom} to strategy.tolerate."
