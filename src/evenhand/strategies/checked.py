"""Strategies that are driven by a checker, which sees what the model saw and no reference."""

from evenhand.config.study import Job
from evenhand.config.targets import code_sha256
from evenhand.core.errors import InputError
from evenhand.core.records.calls import UNANSWERED, Completion, Request
from evenhand.core.records.messages import Message
from evenhand.core.records.results import Result, Step
from evenhand.core.records.samples import Prompt
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.judges import Reply, Ruling, load_checker
from evenhand.models.calls import Ask
from evenhand.models.wire.status import is_guessed, without_guess
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.base import Strategy

_TRIES = 3
_REVISE = "That answer did not pass a check: {reason}. Answer again."


class Checked(Strategy):
    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        if (checker := self.config.checker) is None:
            raise InputError(
                f"{self.key}: {self.config.name} needs a checker, such as "
                "`checker: {name: regex, pattern: '^[0-9]+$'}`."
            )
        self._checker = checker
        self._check = load_checker(checker, f"{self.key}.checker")

    @property
    def most_calls(self) -> int:
        return self.config.n or _TRIES

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(
            value for value in self._checker.options.values() if isinstance(value, str)
        )

    def digests(self) -> dict[str, str]:
        return {target: code_sha256(target, self.key) for target in self._checker.targets}

    def prepare(self, prompt: Prompt) -> Prompt:
        # A sample that the checker cannot work on should stop the run now, and not half way.
        self._ruling(prompt, Completion(status="ok", output="?"))
        return prompt

    def _ruling(self, prompt: Prompt, reply: Completion) -> Ruling:
        if reply.status != "ok":
            return Ruling(None, reply.reason)
        shown = Reply(reply.output, thinking=reply.thinking, files=reply.files, store=self.store)
        return self._check(prompt.as_sample(), shown)

    def _checked(self, attempt: Attempt, prompt: Prompt, reply: Completion) -> Ruling:
        ruling = self._ruling(prompt, reply)
        said = "passed" if ruling.score == 1 else "failed"
        attempt.steps.append(Step(kind="check", output=said, reason=ruling.reason))
        return ruling


class BestOfN(Checked):
    """Draws `n` answers, and keeps the first of those that the checker likes best."""

    options = ("n", "checker")
    draws_apart = True

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        self.check_draws_can_differ()

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt, ranked = Attempt(self.job, prompt, repeat, ask), []
        for reply in map(attempt.take, await self.draws(prompt, repeat, ask)):
            attempt.keep("draw", reply)
            answer = without_guess(reply, self.job.failures)
            score = self._checked(attempt, prompt, answer).score
            # With a draw missing it would be the best of fewer, so a failed call fails the row.
            rank = (
                reply.status in UNANSWERED,
                answer.status == "ok",
                -1 if score is None else score,
                not is_guessed(reply),
            )
            ranked.append((rank, reply))
        return attempt.result(max(ranked, key=lambda pair: pair[0])[1])


class Reask(Checked):
    """Tells the model why the checker turned its answer down, until one passes or `n` have not."""

    options = ("n", "checker", "revise")
    resends_replies = True

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt, messages, turn = Attempt(self.job, prompt, repeat, ask), prompt.messages, None
        for _ in range(self.most_calls):
            reply = await attempt.ask(Request(prompt.sample_id, messages, repeat))
            attempt.keep("draw", reply, turn)
            answer = without_guess(reply, self.job.failures)
            if answer.status not in ("ok", "invalid_output") or not answer.output.strip():
                break
            if (ruling := self._checked(attempt, prompt, answer)).score == 1:
                break
            reason = "it was too long" if reply.truncated else ruling.reason or "it is not right"
            turn = (self.config.revise or _REVISE).replace("{reason}", reason.rstrip("."))
            messages += (Message("assistant", reply.output), Message("user", turn))
        return attempt.result(reply)
