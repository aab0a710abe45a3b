"""The strategy `self_critique`: answer, criticise and revise, for `n` rounds, each one scored."""

from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt
from evenhand.models.calls import Ask
from evenhand.models.wire.status import without_guess
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.base import Strategy

_CRITIQUE = "Check your answer, and say what is wrong with it, if anything."
_REVISE = "Now give your final answer, in the form that was asked for."


class SelfCritique(Strategy):
    options = ("n", "critique", "revise")
    resends_replies = True

    @property
    def most_calls(self) -> int:
        return 1 + 2 * (self.config.n or 1)

    @property
    def most_answers(self) -> int:
        return 1 + (self.config.n or 1)

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt, messages = Attempt(self.job, prompt, repeat, ask), prompt.messages
        failures = self.job.failures
        reply = await attempt.ask(self.first_request(prompt, repeat))
        attempt.keep("answer", reply)
        turns = (self.config.critique or _CRITIQUE, self.config.revise or _REVISE)
        for number in range(self.most_calls - 1):
            # Going on from an answer that was cut off would credit the critique with finishing it.
            if without_guess(reply, failures).status != "ok":
                break
            turn = turns[number % 2]
            messages += (Message("assistant", reply.output), Message("user", turn))
            reply = await attempt.ask(Request(prompt.sample_id, messages, repeat))
            if number % 2:
                attempt.keep("answer", reply, turn)
            else:  # "I cannot identify any errors" is a critique, and no refusal.
                reply = without_guess(reply, failures)
                attempt.keep("critique", reply, turn)
        return attempt.result(reply)
