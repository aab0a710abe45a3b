"""Runs a judge on every worker, on batches that bring their own files."""

from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evenhand.config.calls import Executor
from evenhand.config.judge import Judge
from evenhand.core.records.samples import Sample
from evenhand.core.store import File
from evenhand.engine.ray.parcels import Code, Parcel, install_code, pack, pack_code
from evenhand.engine.ray.pool import Actor, Pool
from evenhand.judges import Reply, Ruling, load_judge
from evenhand.judges.request import JudgeRequest, in_this_process
from evenhand.models.calls.pool import blocking, in_order

_MOST_ROWS, _MOST_BYTES = 200, 16 * 2**20
# With this many, the last batch keeps the other workers waiting for only a moment.
_BATCHES_PER_WORKER = 32


@dataclass(frozen=True)
class Batch:
    judges: dict[str, tuple[Judge, float]]
    """By their keys, each with its time limit."""
    rows: list[tuple[str, Sample, list[Reply]]]


class JudgeActor(Actor):
    def __init__(self, code: Code) -> None:
        install_code(code)

    def rule(self, parcel: Parcel[Batch]) -> list[list[Ruling]]:
        """Rule on one batch of requests."""
        batch = parcel.open()
        judges = {key: load_judge(one, key, limit) for key, (one, limit) in batch.judges.items()}
        requests = (
            JudgeRequest(judges[key], sample, replies) for key, sample, replies in batch.rows
        )
        return list(in_this_process(requests))


def on_cluster(
    executor: Executor, code: Path, total: int, requests: Iterable[JudgeRequest]
) -> Generator[list[Ruling]]:
    """Have the cluster's workers rule on these requests, and yield the rulings in order.

    With its first three arguments, a Judging for about `total` requests.
    """

    async def rulings() -> AsyncGenerator[list[Ruling]]:
        pool = Pool(executor, JudgeActor, pack_code(code))

        async def rule(batch: list[JudgeRequest]) -> list[list[Ruling]]:
            parcel = pack(packed(batch))
            ruled: list[list[Ruling]] = await pool.run(lambda one: one.actor.rule.remote(parcel))
            return ruled

        rows = min(_MOST_ROWS, total // (pool.size * _BATCHES_PER_WORKER) + 1)
        try:
            # Two for each worker, so that its next batch is there when it finishes one.
            async with aclosing(in_order(batches(requests, rows), rule, 2 * pool.size)) as ruled:
                async for batch in ruled:
                    for one in batch:
                        yield one
        finally:
            await pool.close()

    return blocking(rulings())


def packed(batch: list[JudgeRequest]) -> Batch:
    """Pack a batch of requests for a worker.

    Each reply holds the bytes of its files, since a worker shares no disk with the driver.
    """
    rows = []
    for request in batch:
        files = {file.sha256: request.replies[0].read(file) for file in files_of(request)}
        replies = [replace(reply, store=files) for reply in request.replies]
        rows.append((request.judge.key, request.sample, replies))
    return Batch({one.judge.key: (one.judge.config, one.judge.timeout_s) for one in batch}, rows)


def files_of(request: JudgeRequest) -> set[File]:
    """Return every file that a judge may read for this request."""
    sample, replies = request.sample, request.replies
    held = [sample.files, *(turn.files for turn in sample.messages)] if replies else []
    held += [one for reply in replies for one in (reply.files, *(s.files for s in reply.steps))]
    return {file for files in held for file in files}


def batches(requests: Iterable[JudgeRequest], rows: int) -> Iterator[list[JudgeRequest]]:
    """Yield batches of `rows` requests, or of fewer where their files are large."""
    batch, size = [], 0
    for request in requests:
        batch.append(request)
        size += sum(file.bytes for file in files_of(request))
        if len(batch) >= rows or size >= _MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
