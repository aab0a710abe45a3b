"""A judge on every worker, scoring batches that bring their own files."""

import tempfile
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from evenhand.calling.pool import in_order
from evenhand.config.calls import Executor
from evenhand.config.judge import Judge
from evenhand.executors.parcels import Code, Parcel, install_code, pack, pack_code
from evenhand.executors.pool import Actor, Pool
from evenhand.judges.scoring import Policy, score_batch
from evenhand.records.results import Result, Score
from evenhand.records.samples import Sample
from evenhand.records.store import File, Store

Pair = tuple[Sample, Result]
Rules = tuple[Judge, str | None, Policy]
"""The judge, the arm's `extract`, and failures.unparsable."""

_MOST_ROWS, _MOST_BYTES = 200, 16 * 2**20
# With this many, the last batch keeps the other workers waiting for only a moment.
_BATCHES_PER_WORKER = 32


@dataclass(frozen=True)
class Batch:
    pairs: list[Pair]
    rules: Rules
    files: dict[File, bytes]


class JudgeActor(Actor):
    def __init__(self, code: Code) -> None:
        install_code(code)

    def score(self, parcel: Parcel[Batch]) -> list[Score]:
        batch = parcel.open()
        with tempfile.TemporaryDirectory() as folder:
            # A file is stored under the hash of what arrived, and read by the frozen hash.
            store = Store(Path(folder))
            for file, data in batch.files.items():
                store.put(data, file.name, file.media_type)
            return score_batch(batch.pairs, *batch.rules, store)


class Judges:
    def __init__(self, executor: Executor, code: Path) -> None:
        self._pool = Pool(executor, JudgeActor, pack_code(code))

    async def score(
        self, pairs: Iterable[Pair], total: int, rules: Rules, store: Store
    ) -> AsyncGenerator[Score]:
        """In the order of `pairs`, of which there are `total`."""

        async def score(batch: list[Pair]) -> list[Score]:
            files = {file: store.read(file) for pair in batch for file in files_of(pair)}
            parcel = pack(Batch(batch, rules, files))
            scores: list[Score] = await self._pool.run(lambda one: one.actor.score.remote(parcel))
            return scores

        size = self._pool.size
        rows = min(_MOST_ROWS, total // (size * _BATCHES_PER_WORKER) + 1)
        # Two for each worker, so that its next batch is there when it finishes one.
        async with aclosing(in_order(batches(pairs, rows), score, 2 * size)) as scored:
            async for scores in scored:
                for one in scores:
                    yield one

    async def close(self) -> None:
        await self._pool.close()


def files_of(pair: Pair) -> Iterator[File]:
    sample, result = pair
    yield from (*sample.files, *result.files)
    yield from (file for turn in sample.messages for file in turn.files)
    yield from (file for step in result.steps for file in step.files)


def batches(pairs: Iterable[Pair], rows: int) -> Iterator[list[Pair]]:
    """Of `rows` pairs, or fewer where their files are large."""
    batch, size = [], 0
    for pair in pairs:
        batch.append(pair)
        size += sum(file.bytes for file in files_of(pair))
        if len(batch) >= rows or size >= _MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
