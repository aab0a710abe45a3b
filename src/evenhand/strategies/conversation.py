"""The strategy `conversation`: the arm answers turn after turn, of a script or a simulated user.

Each turn is a call of its own in the journal, so a run that is killed goes on where it stopped.
"""

from functools import cached_property
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.messages import Message
from evenhand.core.records.results import USER_FAILED, Ending, Result
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.data.samples.prompts import Template, load_template
from evenhand.data.tables import as_text
from evenhand.data.tables.columns import parsed
from evenhand.models.backends import backend_for
from evenhand.models.calls import Ask
from evenhand.models.wire.status import without_guess
from evenhand.strategies.attempt import Attempt, under_rules
from evenhand.strategies.single import Single
from evenhand.strategies.user import DIGESTS, DONE, as_the_user_sees, user_arm, why_it_failed

_TURNS = 6


class Conversation(Single):
    """Its answer is the arm's last reply. No tool is run, so a call to one ends it."""

    options = ("turns", "user", "n", "tools")
    resends_replies = True

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        config = self.config
        if (config.turns is None) == (config.user is None):
            raise InputError(
                f"{self.key}: conversation takes either `turns: COLUMN`, which lists the user's "
                "turns, or `user: {model: NAME, prompt: TEMPLATE}`. Set one of the two."
            )
        if config.turns and config.n:
            raise InputError(f"{self.key}.n is for a simulated user, and not `turns`. Remove it.")
        if config.n == 1:
            raise InputError(f"{self.key}.n: with one turn the user never speaks. Raise it.")
        user = backend_for(user_arm(config.user)) if config.user else None
        if user and (why := user.unsupported().get("think")):
            raise InputError(f"{self.key}.user.think would not reach its model: {why}. Remove it.")
        if not self._calls_something or (user and not user.paid):
            raise InputError(
                f"{self.key}: recorded outputs cannot answer a new turn. Choose a model that can, "
                "or make it `single`."
            )

    @property
    def most_calls(self) -> int:
        return self.config.n or _TURNS

    def later_turns(self, prompt: Prompt) -> tuple[int, int]:
        """Return how many replies may follow a row's first, and the user's tokens before each."""
        if user := self.config.user:
            return self.most_calls - 1, user.max_tokens
        script = self._script(prompt.as_sample())[1]
        return len(script), max(map(len, script), default=0) // 3

    @property
    def columns(self) -> frozenset[str]:
        return frozenset([self.config.turns]) if self.config.turns else self._role.columns

    @property
    def user_info(self) -> JudgeInfo | None:
        if not (user := self.config.user):
            return None
        set_up = [user.model_dump(mode="json", exclude_defaults=True), self._role.sha256]
        digest = sha256_json([*set_up, self.most_calls])
        return JudgeInfo(user.prompt, digest, family=user.model.family, model=user.model.id)

    def digests(self) -> dict[str, str]:
        if not (user := self.config.user):
            return {}
        own = backend_for(user_arm(user), self.workspace).digests()
        return {f"{DIGESTS}{name}": digest for name, digest in own.items()}

    def opening(self, sample: Sample) -> Sample:
        first = self._script(sample)[0] if self.config.turns else None
        return replace(sample, prompt=first) if first else sample

    def prepare(self, prompt: Prompt) -> Prompt:
        if self.config.user:
            about = replace(prompt.as_sample(), messages=(), files=())
            role = "\n\n".join(turn.content for turn in self._role.render(about))
            prompt = replace(prompt, user=role)
        return super().prepare(prompt)

    def first_user_request(self, prompt: Prompt, repeat: int, reply: Completion) -> Request | None:
        reply = under_rules(self.job, self.read(prompt, reply))
        return self.to_user_after(prompt, repeat, reply.output) if self._goes_on(reply) else None

    def to_user_after(self, prompt: Prompt, repeat: int, reply: str) -> Request:
        """Return what the simulated user is asked where the arm's first reply is this text."""
        return self._to_user(prompt, repeat, [*self._so_far(prompt), Message("assistant", reply)])

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        request = self.first_request(prompt, repeat)
        script = self._script(prompt.as_sample())[1] if self.config.turns else []
        transcript, heard = self._so_far(prompt), list[Completion]()
        later = self.later_turns(prompt)[0]
        for number in range(later + 1):
            reply = attempt.take(self.read(prompt, await ask(request)))
            if reply.output or reply.tool_calls:
                transcript.append(_turn(reply))
            if number == later or not self._goes_on(reply):
                break
            if self.config.user:
                heard.append(await ask(self._to_user(prompt, repeat, transcript)))
                if why := why_it_failed(heard[-1]):
                    reply = Completion(status="error", reason=f"{USER_FAILED}: {why}")
                    break
                if DONE in heard[-1].output:
                    break
            transcript.append(Message("user", heard[-1].output if heard else script[number]))
            said = self._format(prompt.tools).said(reply.output)
            request = replace(request, messages=(*request.messages, said, transcript[-1]))
        served = " and ".join(sorted(set(filter(None, (one.served for one in heard)))))
        result = attempt.result(reply)
        ended = self._ending(reply, heard)
        return replace(
            result,
            transcript=tuple(transcript),
            user_served=served or UNSET,
            ended=ended or UNSET,
            cap_hit=ended == "turn_limit",
        )

    def _ending(self, last: Completion, heard: list[Completion]) -> Ending | None:
        if not self._goes_on(last):
            return "tool_call" if last.status == "ok" and last.tool_calls else None
        return "turn_limit" if heard and DONE not in heard[-1].output else "done"

    def _goes_on(self, reply: Completion) -> bool:
        """Return whether a turn can follow. None follows a tool call, but for an application's."""
        waits_for_a_tool = reply.tool_calls and not self.job.arm.is_application
        is_whole = without_guess(reply, self.job.failures).status == "ok"
        return is_whole and bool(reply.output.strip()) and not waits_for_a_tool

    def _so_far(self, prompt: Prompt) -> list[Message]:
        """Return the sample's own turns, without the arm's examples and wording."""
        sample = self.opening(prompt.as_sample())
        turns = [one for one in sample.messages if one.role != "system"]
        if turns and turns[-1].role != "assistant":
            return turns
        return [*turns, Message("user", sample.prompt or prompt.messages[-1].content)]

    def _to_user(self, prompt: Prompt, repeat: int, transcript: list[Message]) -> Request:
        messages = as_the_user_sees(prompt.user or "", transcript)
        return Request(prompt.sample_id, messages, repeat, to_user=True)

    def _script(self, sample: Sample) -> tuple[str | None, list[str]]:
        """The turn that opens a sample which has no prompt of its own, and the later turns."""
        column, where = self.config.turns or "", f"sample {excerpt(sample.sample_id)}"
        if column not in sample.columns:
            raise InputError(
                f'{self.key}.turns: {where} has no column "{column}". '
                f"{suggest(column, sample.columns)} Give it [] where the user says no more."
            )
        cell = parsed(sample[column])
        turns = [_words(one) for one in (cell if isinstance(cell, list) else [cell])]
        if not isinstance(cell, list) and not as_text(cell):
            turns = []
        is_broken_list = isinstance(cell, str) and cell.lstrip().startswith(("['", '["', "[{"))
        if not all(turns) or is_broken_list:
            raise InputError(
                f'{self.key}.turns: "{column}" of {where} is not a JSON list of what the user '
                'says. Write it like ["Order 1042.", "Thanks. And the other one?"].'
            )
        is_asked = sample.prompt or (sample.messages and sample.messages[-1].role != "assistant")
        return (None, turns) if is_asked or not turns else (turns[0], turns[1:])

    @cached_property
    def _role(self) -> Template:
        assert self.config.user
        return load_template(self.workspace.templates, self.config.user.prompt)


def _turn(reply: Completion) -> Message:
    return Message("assistant", reply.output, tool_calls=reply.tool_calls)


def _words(turn: Any) -> str:
    """A scripted turn's text, or "" where it is not a user's words."""
    if isinstance(turn, dict):
        turn = turn.get("content") if turn.get("role") == "user" else None
    if isinstance(turn, str):
        return turn if turn.strip() else ""
    return "" if isinstance(turn, list | dict) else as_text(turn)
