"""Runs frozen arms side by side, in one sample order, so that a provider's drift hits all alike."""

from collections.abc import AsyncGenerator, Collection, Iterable, Iterator, Sequence
from contextlib import aclosing
from itertools import islice
from typing import NamedTuple

from evenhand.config.study import Study
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt
from evenhand.engine.jobs.frozen import FrozenArm
from evenhand.models.calls import Ask, Caller
from evenhand.models.calls.pool import in_order
from evenhand.strategies import Strategy
from evenhand.strategies.user import user_job

# Calls beyond the concurrency wait in line, so that one which is backing off leaves no gap.
_IN_LINE = 16


class KeptCalls(NamedTuple):
    """The calls behind a result that the journal keeps."""

    of_arm: list[Completion]
    of_user: list[Completion]


class Solved(NamedTuple):
    arm: FrozenArm
    result: Result
    calls: KeptCalls


async def solve_all(
    caller: Caller,
    study: Study,
    arms: Sequence[FrozenArm],
    only: Collection[str] | None = None,
    once: bool = False,
) -> AsyncGenerator[Solved]:
    """Yield each arm's results in manifest order, for all samples or `only` some.

    With `once`, each sample has one repeat.
    """
    for arm in arms:
        arm.check_unchanged()
    for group in _groups(arms):
        async with aclosing(_solve_group(caller, study, group, only, once)) as results:
            async for one in results:
                yield one


async def _solve_group(
    caller: Caller, study: Study, arms: list[FrozenArm], only: Collection[str] | None, once: bool
) -> AsyncGenerator[Solved]:
    ready: dict[tuple[str, int | None], tuple[Strategy, Ask, Ask | None]] = {}

    def rows() -> Iterator[tuple[FrozenArm, Prompt, int]]:
        every = zip(*(arm.prompts() for arm in arms), strict=True)
        wanted = every if only is None else (one for one in every if one[0].sample_id in only)
        for prompts in islice(wanted, None if only is None else len(only)):
            for arm, prompt in zip(arms, prompts, strict=True):
                for repeat in range(1 if once else arm.job.arm.decoding.repeats):
                    yield arm, prompt, repeat

    async def solve(row: tuple[FrozenArm, Prompt, int]) -> Solved:
        arm, prompt, repeat = row
        if (name := (arm.name, prompt.max_tokens)) not in ready:
            made = arm.strategy(prompt.max_tokens)
            made.run_tool = caller.fleet.run_tool
            since, user = arm.epoch.since, user_job(arm.job)
            to_user = caller.connect(user, since) if user else None
            ready[name] = made, caller.connect(made.job, since), to_user
        (strategy, ask, ask_user), calls = ready[name], KeptCalls([], [])

        async def noting(request: Request) -> Completion:
            reply = await (ask_user if ask_user and request.to_user else ask)(request)
            if reply.key:
                (calls.of_user if request.to_user else calls.of_arm).append(reply)
            return reply

        return Solved(arm, await strategy.solve(prompt, repeat, noting), calls)

    endpoints = {address for arm in arms for address in arm.backend().addresses}

    def limit() -> int:
        # A cluster's size is known only once a call has needed it.
        width = max(study.calls.concurrency * len(endpoints), caller.fleet.most_slots)
        return width * 5 // 4 + _IN_LINE

    async with aclosing(in_order(rows(), solve, limit)) as results:
        async for one in results:
            yield one


def _groups(arms: Iterable[FrozenArm]) -> list[list[FrozenArm]]:
    """Weights that take turns in one engine's memory run one after another, not by turns."""
    groups: dict[object, list[FrozenArm]] = {}
    for arm in arms:
        groups.setdefault(arm.backend().turn, []).append(arm)
    return list(groups.values())
