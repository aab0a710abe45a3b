"""Counts the turns of an arm's conversations that are still to pay, by replaying the journal."""

from collections.abc import Sequence
from contextlib import closing
from itertools import groupby

from evenhand.config.study import Arm
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.samples import Prompt
from evenhand.engine.jobs.frozen import FrozenArm
from evenhand.models.calls.budget import planned_cost
from evenhand.models.calls.caller import Channel
from evenhand.models.calls.journal import Journal
from evenhand.models.calls.unpaid import Unpaid
from evenhand.strategies import Strategy
from evenhand.strategies.conversation import Conversation
from evenhand.strategies.user import user_job


class _NotKept(Exception):
    """The journal has no answer to a conversation's next call."""


def unpaid_turns(arm: FrozenArm) -> tuple[Unpaid, Unpaid]:
    """Count and price the calls that the arm, and its simulated user, have still to make.

    A conversation that has not ended is taken to run to its last turn.
    """
    of_arm, of_user, user = Unpaid(), Unpaid(), user_job(arm.job)
    with closing(Journal(arm.workspace.journal)) as journal:
        for max_tokens, prompts in groupby(arm.prompts(), lambda prompt: prompt.max_tokens):
            strategy = arm.strategy(max_tokens)
            assert isinstance(strategy, Conversation)
            own, jobs = strategy.job.arm, filter(None, (strategy.job, user))
            lines = [Channel.open(job, arm.workspace, journal, arm.epoch.since) for job in jobs]
            for prompt in prompts:
                later, added = strategy.later_turns(prompt)
                for repeat in range(own.decoding.repeats):
                    if (paid := _paid(strategy, prompt, repeat, lines)) is None:
                        continue
                    first = strategy.first_request(prompt, repeat)
                    of_arm += _rest(own, first, 1 + later, paid[0], added)
                    if user:
                        tokens = own.decoding.max_tokens or 1
                        asked = strategy.to_user_after(prompt, repeat, "a" * 3 * tokens)
                        of_user += _rest(user.arm, asked, later, paid[1], tokens)
    return of_arm, of_user


def _paid(
    strategy: Strategy, prompt: Prompt, repeat: int, lines: Sequence[Channel]
) -> list[int] | None:
    """How many of the arm's calls and of the user's are kept, or None where all of them are."""
    paid = [0, 0]

    async def ask(request: Request) -> Completion:
        line = lines[request.to_user]
        if (kept := line.kept(line.backend.call(request))) is None:
            raise _NotKept
        paid[request.to_user] += 1
        return kept

    try:
        strategy.solve(prompt, repeat, ask).send(None)  # It waits for nothing, so needs no loop.
    except _NotKept:
        return paid
    except StopIteration:
        return None
    raise AssertionError("a conversation waited for something other than its calls")


def _rest(arm: Arm, first: Request, calls: int, paid: int, added: int) -> Unpaid:
    whole, done = (planned_cost(arm, first, n, True, added) for n in (calls, paid))
    return Unpaid(calls - paid, None if whole is None else whole - (done or 0))
