import asyncio
from contextlib import aclosing
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.models.calls import pool
from evenhand.models.calls.limiter import Limiter
from evenhand.models.calls.pool import in_order
from support.calling import at_once, now

DELAYS = st.lists(st.sampled_from([None, 0, 1, 2, 50]), max_size=40)


class Work:
    def __init__(self, delays, fails=None):
        self.delays, self.fails = delays, fails
        self.started, self.running, self.most = [], 0, 0

    async def __call__(self, item):
        self.started.append(item)
        self.running += 1
        self.most = max(self.most, self.running)
        try:
            if self.delays[item] is not None:
                await asyncio.sleep(self.delays[item])
            if item == self.fails:
                raise LookupError(now())
            return item
        finally:
            self.running -= 1


async def collected(work, limit, pause=0):
    items = range(len(work.delays))
    return [await asyncio.sleep(pause, item) async for item in in_order(items, work, limit)]


@given(DELAYS, st.integers(1, 8), st.sampled_from([0, 3]))
def test_every_result_comes_once_in_order_and_within_the_limit(delays, limit, pause):
    work = Work(delays)
    assert at_once(collected(work, limit, pause)) == work.started == list(range(len(delays)))
    assert work.most <= limit


@given(DELAYS, st.lists(st.integers(1, 8), min_size=1))
def test_the_limit_may_rise_and_fall(delays, limits):
    turn, work = count(), Work(delays)
    done = at_once(collected(work, lambda: limits[next(turn) % len(limits)]))
    assert done == list(range(len(delays)))
    assert work.most <= max(limits)


def test_a_failure_does_not_wait_its_turn_and_cancels_the_rest():
    async def run():
        with pytest.raises(LookupError):
            await collected(work, 3)
        return now()

    work = Work([50, 1, 50, 1, 1], fails=1)
    assert at_once(run()) == 1
    assert (work.started, work.running) == ([0, 1, 2], 0)


def test_a_slow_item_holds_back_only_so_many_results(monkeypatch):
    async def first():
        async with aclosing(in_order(range(100), work, 2)) as results:
            return await anext(results)

    monkeypatch.setattr(pool, "_AHEAD", 10)
    work = Work([500] + [1] * 99)
    assert at_once(first()) == 0
    assert len(work.started) == 12


@pytest.mark.parametrize("per_minute", [None, 6])
def test_a_cancelled_call_gives_its_place_back(per_minute):
    async def hold(limiter):
        async with limiter:
            await asyncio.sleep(1)

    async def run():
        limiter = Limiter(1, per_minute)
        tasks = [asyncio.create_task(hold(limiter)) for _ in range(4)]
        await tasks[0]
        tasks[1].cancel()
        tasks[2].cancel()
        await asyncio.wait(tasks)
        return [task.cancelled() for task in tasks]

    assert at_once(run()) == [False, True, True, False]
