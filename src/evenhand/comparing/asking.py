"""The model judges of one comparison: their price, their controls and then the outputs."""

import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from evenhand.analysis.before import failed_controls
from evenhand.calling.budget import check_can_be_budgeted
from evenhand.calling.epochs import Epoch, current_epoch, set_epoch
from evenhand.calling.runs import begin_run, end_run
from evenhand.calling.unpaid import Unpaid
from evenhand.comparing.options import Options
from evenhand.comparing.outcomes import Entries
from evenhand.comparing.seats import Seat
from evenhand.config.calls import Calls
from evenhand.config.secrets import check_holds_no_key
from evenhand.errors import EvenhandError, Unfair
from evenhand.judges import Ruling
from evenhand.judges.by_model import ModelJudging, pinned_job
from evenhand.judges.hearing import Hearing, Judging
from evenhand.records.calls import Completion
from evenhand.records.judging import ControlsReport
from evenhand.records.report import Cost
from evenhand.records.workspace import Workspace
from evenhand.report.paying import confirm_cost, cost_of_calls
from evenhand.terminal import progress, say


@dataclass(frozen=True)
class _Payer:
    name: str
    calls: Calls


def ask_models(
    name: str, seats: Sequence[Seat], entries: Entries, options: Options, workspace: Workspace
) -> tuple[list[ControlsReport], Cost]:
    """`name` stands for the comparison in the journal, which counts its budget over all runs."""
    epoch = current_epoch(workspace, name)
    if options.fresh and (epoch.done or not epoch.since):
        epoch = Epoch(time.time_ns())
    calls: list[Completion] = []
    payer = _Payer(name, Calls(concurrency=options.concurrency, budget_usd=options.budget_usd))
    since = {seat.loaded.key: epoch.since for seat in seats}
    judging = ModelJudging(workspace, payer, calls.append, since=since)
    try:
        _prepare(seats, judging)
        begin_run(workspace, name, name)
        hearings = [
            (seat.loaded, partial(seat.hearings, entries, workspace.frozen_store()))
            for seat in seats
        ]
        for key, change in judging.check_kept(hearings, is_new=not epoch.done).items():
            say(f"The kept rulings of {key} are not used, since {change.why}.")
        owed = sum((judging.unpaid(judge, own()) for judge, own in hearings), Unpaid())
        confirm_cost(owed, options.yes, "No call was made, but for any probe.")
        set_epoch(workspace, name, epoch)
        on_controls, store = replace(judging, on_controls=True), workspace.frozen_store()
        reports = [report for seat in seats for report in seat.face_controls(store, on_controls)]
        if failed := [found.message for report in reports for found in failed_controls(report)]:
            raise Unfair("\n".join([*failed, "No output was judged."]))
        for seat in seats:
            seat.score(entries, partial(_with_progress, judging, seat.loaded.key, len(entries)))
    except EvenhandError as error:
        raise type(error)(str(error).replace("calls.budget_usd", "--budget-usd")) from None
    set_epoch(workspace, name, Epoch(epoch.since, done=True))
    end_run(workspace, name)
    return reports, cost_of_calls(calls)


def _prepare(seats: Sequence[Seat], judging: ModelJudging) -> None:
    workspace = judging.workspace
    for seat in seats:
        check_holds_no_key(seat.loaded.options["model"], f"{seat.loaded.key}.model")
        if judging.payer.calls.budget_usd is not None:
            check_can_be_budgeted(pinned_job(seat.loaded, workspace).arm)
    # The journal holds what the judge said of the outputs, and this folder may be anyone's repo.
    if not workspace.state.exists():
        workspace.state.mkdir()
        (workspace.state / ".gitignore").write_text("*\n", encoding="utf-8")


def _with_progress(
    judging: Judging, label: str, total: int, hearings: Iterable[Hearing]
) -> Generator[list[Ruling]]:
    with progress(label, total) as step, closing(judging(hearings)) as heard:
        for rulings in heard:
            step()
            yield rulings
