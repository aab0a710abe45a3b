"""Runs a comparison's model judges: the check of kept rulings, the price, controls and rows."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from evenhand.analysis.preflight import KEPT_RULINGS, failed_controls
from evenhand.config.calls import Calls
from evenhand.config.secrets import check_holds_no_key
from evenhand.core.context import context
from evenhand.core.errors import EvenhandError, Unfair
from evenhand.core.records.calls import Completion
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.report import Cost
from evenhand.core.workspace import Workspace
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.outcomes import Entries, results_of
from evenhand.engine.cost import confirm_cost, cost_of_calls
from evenhand.judges import Ruling
from evenhand.judges.by_model import ModelJudging, pinned_job
from evenhand.judges.panel import Panel
from evenhand.judges.request import JudgeRequest, Judging
from evenhand.models.calls.budget import check_can_be_budgeted
from evenhand.models.calls.epochs import Epoch, current_epoch, set_epoch
from evenhand.models.calls.runs import begin_run, end_run
from evenhand.models.calls.unpaid import Unpaid


@dataclass(frozen=True)
class _Payer:
    name: str
    calls: Calls


def ask_models(
    name: str,
    panel: Panel,
    entries: Entries,
    face_controls: Callable[[Judging], list[ControlsReport]],
    score: Callable[[Entries, Judging], None],
    options: Options,
    workspace: Workspace,
) -> tuple[list[ControlsReport], Cost]:
    """Judge all the rows, and return the models' controls and what their calls cost.

    `name` stands for the comparison in the journal, which counts its budget over all runs.
    """
    epoch = current_epoch(workspace, name)
    if options.fresh and (epoch.done or not epoch.since):
        epoch = Epoch(time.time_ns())
    calls: list[Completion] = []
    payer = _Payer(name, Calls(concurrency=options.concurrency, budget_usd=options.budget_usd))
    since = {model.key: epoch.since for _, judge in panel.members for model in judge.models}
    judging = ModelJudging(workspace, payer, calls.append, since=since)
    on_controls, results = replace(judging, on_controls=True), partial(results_of, entries)
    try:
        _prepare(panel, judging)
        begin_run(workspace, name, name)
        for key, change in panel.check_kept(results, judging, is_new=not epoch.done).items():
            context().tell(f"The kept rulings of {key} are not used, since {change.why}.")
        owed = sum((one for _, one in panel.cost(results, on_controls, judging)), Unpaid())
        confirm_cost(owed, "No call was made, but for any probe.")
        set_epoch(workspace, name, epoch)
        reports = face_controls(on_controls)
        if failed := [found.message for report in reports for found in failed_controls(report)]:
            if any(on_controls.used_kept_rulings(judge) for _, judge in panel.members):
                failed.append(KEPT_RULINGS)
            raise Unfair("\n".join([*failed, "No output was judged."]))
        requests = sum(
            len(panel.members_of(panel.design.task_of(s.sample_id))) for *_, s in entries
        )
        score(entries, partial(_with_progress, judging, requests))
    except EvenhandError as error:
        raise type(error)(str(error).replace("calls.budget_usd", "--budget-usd")) from None
    set_epoch(workspace, name, Epoch(epoch.since, done=True))
    end_run(workspace, name)
    return reports, cost_of_calls(calls)


def _prepare(panel: Panel, judging: ModelJudging) -> None:
    workspace = judging.workspace
    for judge in (model for _, one in panel.members for model in one.models):
        check_holds_no_key(judge.options["model"], f"{judge.key}.model")
        if judging.payer.calls.budget_usd is not None:
            check_can_be_budgeted(pinned_job(judge, workspace).arm)
    workspace.make_state()


def _with_progress(
    judging: Judging, total: int, requests: Iterable[JudgeRequest]
) -> Generator[list[Ruling]]:
    with context().progress("judge", total) as step, closing(judging(requests)) as heard:
        for rulings in heard:
            step()
            yield rulings
