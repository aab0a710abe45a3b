"""The model judges of one comparison: their price, their calls and what those cost."""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, nullcontext
from functools import partial
from typing import Any, TypeVar

from evenhand.analysis.before import failed_controls
from evenhand.analysis.describe import cost_of
from evenhand.analysis.frames import arm_table
from evenhand.analysis.phrases import dollars
from evenhand.backends import backend_for
from evenhand.calling import Caller
from evenhand.calling.budget import check_can_be_budgeted, planned_cost
from evenhand.calling.caller import Line
from evenhand.calling.epochs import Epoch, current_epoch, set_epoch
from evenhand.calling.journal import Journal
from evenhand.calling.pool import in_order
from evenhand.comparing.options import Options
from evenhand.comparing.outcomes import Entries
from evenhand.comparing.seats import Seat
from evenhand.config.calls import Calls
from evenhand.config.secrets import check_holds_no_key
from evenhand.config.study import Failures, Job, Study
from evenhand.errors import EvenhandError, InputError, Unfair
from evenhand.judges import LoadedJudge, Ruling
from evenhand.judges.asking import is_unreadable, job_of_judge, opinions, requests_of
from evenhand.judges.controls import trials
from evenhand.judges.hearing import Hearing
from evenhand.records.calls import Completion
from evenhand.records.judging import ControlsReport
from evenhand.records.report import Cost
from evenhand.records.rows import Row
from evenhand.records.store import Store
from evenhand.records.workspace import Workspace
from evenhand.terminal import complain, progress

T = TypeVar("T")


class Models:
    """`name` stands for the comparison in the journal, which counts its budget over all runs."""

    def __init__(self, name: str, options: Options, store: Store) -> None:
        self._name, self._options, self._workspace = name, options, Workspace()
        self._store = Store(*self._workspace.call_store().folders[:1], *store.folders)
        self._calls: dict[str | None, Completion] = {}
        self._epoch = current_epoch(self._workspace, name)
        if options.fresh and (self._epoch.done or not self._epoch.since):
            self._epoch = Epoch(time.time_ns())

    def judge(self, seats: Sequence[Seat], entries: Entries) -> list[ControlsReport]:
        """No output is paid for until every judge has passed its controls."""
        try:
            return self._judge(seats, entries)
        except EvenhandError as error:
            raise type(error)(str(error).replace("calls.budget_usd", "--budget-usd")) from None

    def _judge(self, seats: Sequence[Seat], entries: Entries) -> list[ControlsReport]:
        self._confirm(seats, entries)
        set_epoch(self._workspace, self._name, self._epoch)
        reports = [
            report
            for seat in seats
            for report in seat.face_controls(self._store, partial(self._heard, seat.loaded, True))
        ]
        if failed := [found.message for report in reports for found in failed_controls(report)]:
            raise Unfair("\n".join([*failed, "No output was judged."]))
        for seat in seats:
            seat.score(entries, partial(self._heard, seat.loaded, False))
        set_epoch(self._workspace, self._name, Epoch(self._epoch.since, done=True))
        return reports

    @property
    def cost(self) -> Cost:
        """Of every call behind the scores, whichever run paid for it."""
        rows = (
            Row(
                sample_id="",
                calls=1,
                cost_usd=call.cost_usd,
                latency_s=call.latency_s,
                input_tokens=call.usage.input_tokens,
                output_tokens=call.usage.output_tokens,
                thinking_tokens=call.usage.thinking_tokens,
            )
            for key, call in self._calls.items()
            if key
        )
        return cost_of(arm_table(rows))

    def _job(self, judge: LoadedJudge) -> Job:
        job = job_of_judge(judge, Failures().max_retries)
        model = job.arm.model
        check_holds_no_key(model, f"{judge.key}.model")
        # Pinned, so that the journal gives no ruling by weights that were at that path before.
        digest = model.digest or backend_for(job.arm, self._workspace).identity().digest
        arm = job.arm.model_copy(update={"model": model.model_copy(update={"digest": digest})})
        return job.model_copy(update={"arm": arm})

    def _confirm(self, seats: Sequence[Seat], entries: Entries) -> None:
        prices: dict[bytes, float] = {}
        jobs = [self._job(seat.loaded) for seat in seats]
        self._keep_out_of_git()
        with closing(Journal(self._workspace.journal)) as journal:
            for seat, job in zip(seats, jobs, strict=True):
                if self._options.budget_usd is not None:
                    check_can_be_budgeted(job.arm)
                line = Line(job, backend_for(job.arm, self._workspace), self._epoch.since)
                for hearing in seat.hearings(entries, self._store):
                    for request in requests_of(hearing, self._store):
                        if line.kept(journal, call := line.backend.call(request)) is None:
                            prices[call.key] = planned_cost(job.arm, request, 1, False) or 0
        if not (usd := sum(prices.values())):
            return
        complain(f"Still to pay: {len(prices):,} calls of the judge, up to about {dollars(usd)}.")
        if not (self._options.yes or _agrees()):
            raise InputError("No call was made. To pay without being asked, add --yes.")

    def _keep_out_of_git(self) -> None:
        """The journal holds what the judge said of the outputs, and this may be anyone's repo."""
        if not (state := self._workspace.state).exists():
            state.mkdir()
            (state / ".gitignore").write_text("*\n", encoding="utf-8")

    def _heard(
        self, judge: LoadedJudge, are_controls: bool, hearings: Iterable[Hearing]
    ) -> Generator[list[Ruling]]:
        listed = list(hearings)
        with nullcontext(lambda: None) if are_controls else progress("judge", len(listed)) as step:
            ruled = _run_apart(self._ask(judge, are_controls, listed, step))
        yield from ruled

    async def _ask(
        self,
        judge: LoadedJudge,
        are_controls: bool,
        hearings: list[Hearing],
        step: Callable[[], None],
    ) -> list[list[Ruling]]:
        options, store, ruled = self._options, self._store, []
        calls = Calls(concurrency=options.concurrency, budget_usd=options.budget_usd)
        redo = partial(is_unreadable, judge) if are_controls else None
        # A control that it has been seen to answer can test its server.
        witness = next(requests_of(trials(judge, (), store)[0].hearing, store))
        study = Study.model_construct(name=self._name, calls=calls)
        async with Caller(self._workspace, study) as caller:
            ask = caller.connect(
                self._job(judge), self._epoch.since, redo, None if are_controls else witness
            )
            work = partial(opinions, ask=ask, store=store)
            async with aclosing(in_order(hearings, work, calls.concurrency)) as heard:
                async for rulings, made in heard:
                    ruled.append(rulings)
                    step()
                    self._calls |= {call.key: call for call in made}
        return ruled


def _agrees() -> bool:
    try:
        return bool(sys.stdin) and input("Go on? [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, OSError, NotImplementedError):
        return False


def _run_apart(work: Coroutine[Any, Any, T]) -> T:
    """On a loop in a thread of its own, since a notebook's loop is running in this one."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            # After an interrupt, the thread is waited for while it closes the journal.
            loop.call_soon_threadsafe(task.cancel)
