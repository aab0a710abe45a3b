"""Defines a request to a judge, wherever it runs. Controls and scoring both use it."""

from collections import deque
from collections.abc import Callable, Generator, Iterable

import msgspec

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply, Ruling
from evenhand.judges.loading import LoadedJudge


class JudgeRequest(msgspec.Struct, frozen=True, gc=False):
    """The replies of one row or control, each to be ruled on by itself."""

    judge: LoadedJudge
    sample: Sample
    replies: list[Reply]
    rival: Reply | None = None
    """What a pairwise judge compares them with."""

    def rulings(self) -> list[Ruling]:
        """Rule on each reply, with a judge that asks no model."""
        rulings = []  # A comprehension would cost a further call for each row.
        for reply in self.replies:
            rulings.append(self.judge.rule(self.sample, reply))
        return rulings


class Opinion(Ruling, frozen=True):
    """A model's ruling. With no score the judge failed, which says nothing about the reply."""

    by_order: tuple[float, float] | None = None
    served: str | None = None
    """What the judge's server said that it was."""


Judging = Callable[[Iterable[JudgeRequest]], Generator[list[Ruling]]]
"""Gives each request's rulings, in order. It may read ahead."""


def in_this_process(requests: Iterable[JudgeRequest]) -> Generator[list[Ruling]]:
    """Rule on each request in this process, and yield the rulings in order."""
    for request in requests:
        yield request.rulings()


def on_every_core(requests: Iterable[JudgeRequest]) -> Generator[list[Ruling]]:
    """Rule as `in_this_process` does, but let the judges that run code do so side by side."""
    from concurrent.futures import ThreadPoolExecutor

    from evenhand.judges.sandbox import CORES

    waiting: deque[Callable[[], list[Ruling]]] = deque()
    pool = ThreadPoolExecutor(CORES)
    try:
        for request in requests:
            # Any other judge stays in this thread, where its time is limited.
            runs_code = request.judge.declared.runs_code
            waiting.append(pool.submit(request.rulings).result if runs_code else request.rulings)
            if len(waiting) > 64 * CORES:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()
    finally:
        pool.shutdown(cancel_futures=True)
