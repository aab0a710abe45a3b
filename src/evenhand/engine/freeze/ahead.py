"""Refuses, before any call, what a later stage would refuse after the calls were paid for."""

from collections.abc import Generator, Iterable
from functools import partial

from msgspec.structs import replace

from evenhand.analysis.soundness import check_protocol
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines, read_log
from evenhand.core.loops import run_async
from evenhand.core.records.calls import Request
from evenhand.core.records.protocol import OVER_REPEATS, Protocol
from evenhand.core.records.reviews import Review
from evenhand.core.records.samples import Prompt
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.judge import judge_jobs
from evenhand.engine.jobs.scoring import LEAVE_IT_OUT, panel_of
from evenhand.engine.ledger.amendments import LedgerEntry, rules_file
from evenhand.engine.ledger.label_lines import check_labels
from evenhand.judges.base import Ruling
from evenhand.judges.request import JudgeRequest
from evenhand.models.backends import backend_for
from evenhand.models.backends.base import Place
from evenhand.models.calls.budget import check_can_be_budgeted
from evenhand.strategies.user import user_arm


def check_later_stages(workspace: Workspace, study: Study, protocol: Protocol) -> None:
    """Raise the InputError that a later stage would. The samples and prompts must be frozen."""
    # The protocol leaves out a recorded arm's decoding, though its repeats are played.
    arms = (
        replace(spec, decoding=spec.decoding | {"repeats": arm.decoding.repeats})
        for spec, arm in zip(protocol.arms, study.arms, strict=True)
    )
    protocol = replace(protocol, arms=tuple(arms))
    check_protocol(protocol)
    _check_ledger(workspace, protocol)
    _check_judges(workspace, study)
    _check_recordings(workspace, study)


def check_budget(workspace: Workspace, study: Study) -> None:
    """Refuse a budget that cannot be kept for a model judge, or for an arm with no results yet."""
    if study.calls.budget_usd is not None:
        due = [arm for arm in study.arms if not workspace.results(arm.name).exists()]
        users = [user_arm(arm.strategy.user) for arm in due if arm.strategy.user]
        for arm in (*due, *users, *(job.job.arm for job in judge_jobs(workspace, study))):
            check_can_be_budgeted(arm)


def _check_ledger(workspace: Workspace, protocol: Protocol) -> None:
    # `plan` has a scratch folder, and it is the study's own ledger that a run will read.
    own = Workspace(workspace.root)
    read_log(rules_file(own, protocol.name), LedgerEntry)
    read_log(own.reviews(protocol.name), Review)
    check_labels(own, protocol)


def _check_judges(workspace: Workspace, study: Study) -> None:
    panel = panel_of(workspace, study)
    panel.controls(partial(_rehearse, study.metric.aggregate), lambda one: not one.measure.name)
    panel.controls(partial(_rehearse, None), lambda one: bool(one.measure.name), LEAVE_IT_OUT)


def _rehearse(aggregate: str | None, requests: Iterable[JudgeRequest]) -> Generator[list[Ruling]]:
    """Stands in for a judge on its controls. It rules only where the aggregate needs 0 or 1."""
    for request in requests:
        if aggregate in OVER_REPEATS and not request.judge.asks_model:
            for score in {ruling.score for ruling in request.rulings()} - {0, 1, None}:
                raise InputError(
                    f"{aggregate} needs scores that are right (1) or wrong (0), and the judge "
                    f"{request.judge.name} gives {score:g} on a control. Use "
                    "metric.aggregate=mean, or another judge."
                )
        yield [Ruling(0)]


def _check_recordings(workspace: Workspace, study: Study) -> None:
    """To play one row reads the whole table, and calls nothing."""
    for arm in (arm for arm in study.arms if arm.model.provider == "recorded"):
        backend = backend_for(arm, workspace)
        prompt = next(read_lines(workspace.prompts(arm.name), Prompt))
        call = backend.call(Request(prompt.sample_id, prompt.messages))
        run_async(backend.attempt(call, Place(backend.route), study.calls.timeout_s))
