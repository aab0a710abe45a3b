"""Finds the kept answers whose source has changed, and clears the results that hold them."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from evenhand.analysis.phrases import listed
from evenhand.config.study import Job, Study
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines, write_text
from evenhand.core.loops import run_async
from evenhand.core.records.calls import Completion, Request
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import FrozenArm, FrozenJob, adopt_calls, frozen_arm, start_afresh
from evenhand.engine.jobs.judge import by_model, judge_jobs
from evenhand.engine.ledger.amendments import rules_file
from evenhand.engine.ray import fleet_for
from evenhand.models.calls import Caller
from evenhand.models.calls.kept import Asker, Change, KeptAnswers
from evenhand.strategies.user import user_job

_MOST_SHOWN = 6
_MIXED = (
    "These results would mix the answers of a model before and after a change. Run again, which "
    "makes just the calls that are needed."
)

_NOT_SIDE_BY_SIDE = "a guardrail on latency compares only calls that were made in one run"


Consent = Callable[[list[str]], None]
"""Is given the arms or judges that would be paid for again, and raises unless the user agrees."""


class _Outdated(NamedTuple):
    changes: dict[str, Change]
    results: list[FrozenArm]
    to_time_again: list[FrozenArm]
    scores: bool


def run(workspace: Workspace, study: Study, consent: Consent, retry_failed: bool = False) -> bool:
    """Check the arms' kept answers, and remove the results that are outdated. Say if any are.

    DVC's cache keeps a copy of what was removed.
    """
    outdated = run_async(_check(workspace, study, _paid_arms(workspace, study), retry_failed))
    _agree(outdated.changes, consent)
    start_afresh(outdated.to_time_again, resume=False)
    _remove_results(workspace, outdated.results, bool(outdated.changes))
    if outdated.scores:
        shutil.rmtree(workspace.out / "scores", ignore_errors=True)
    return bool(outdated.results or outdated.changes)


def before_scoring(
    workspace: Workspace,
    study: Study,
    consent: Consent,
    expected: Collection[str] = (),
    retry_failed: bool = False,
) -> None:
    """Make sure that no source changed while the arms were called, and check the model judges."""
    shutil.rmtree(workspace.out / "scores", ignore_errors=True)
    if run(workspace, study, consent):
        raise InputError(_MIXED)
    if changes := _changed_judges(workspace, study, retry_failed):
        from evenhand.engine import controls

        _agree(changes, consent)
        controls.run(workspace, study, expected)
        if study.metric.stop_early:  # Its rulings said where the arms were to stop.
            _remove_results(workspace, _paid_arms(workspace, study), True)
            raise InputError(_MIXED)


def refuse_to_pay_again(names: list[str]) -> None:
    """Refuse to pay for kept answers again, where nobody can be asked, as under `dvc repro`."""
    raise InputError(
        f"Calling {listed(names)} again costs money, so nothing more was sent. Pay with "
        "`evenhand run --yes`. If the model has not changed, give it a `version` in its file "
        "first, and its answers will be kept from then on."
    )


def last_outdated(workspace: Workspace) -> str:
    """Return the probe's line on when results were last found to be outdated, or nothing."""
    return workspace.probe.read_text(encoding="utf-8").lstrip() if workspace.probe.exists() else ""


def smoke_mark(workspace: Workspace) -> str:
    """Return what `smoke` writes when it passes, on which every arm's stage depends.

    It is constant until a source changes, so that adding an arm runs no other arm's stage again.
    """
    return f"passed\n{last_outdated(workspace)}"


def is_ahead_of_smoke(workspace: Workspace) -> bool:
    """Say whether results have been found to be outdated since `smoke` last ran."""
    path = workspace.smoke / "passed"
    return path.exists() and path.read_text(encoding="utf-8") != smoke_mark(workspace)


def _remove_results(workspace: Workspace, arms: list[FrozenArm], unfinished_too: bool) -> None:
    for arm in arms:
        shutil.rmtree(workspace.arm(arm.name), ignore_errors=True)
    if arms or unfinished_too:
        shutil.rmtree(workspace.state / "filled", ignore_errors=True)
        # With no change to its dependencies, DVC would only check a stage's old outputs out again.
        write_text(workspace.probe, f"Results were outdated at {datetime.now(UTC).isoformat()}\n")


def _agree(changes: Mapping[str, Change], consent: Consent) -> None:
    """Say what is called again, why, and how to keep answers that differ only by chance."""
    for name, change in list(changes.items())[:_MOST_SHOWN]:
        context().tell(f"The kept answers of {name} are not used, since {change.why}.")
    if len(changes) > _MOST_SHOWN:
        context().tell(f"Nor are those of {len(changes) - _MOST_SHOWN:,} more arms.")
    if any(change.by_probe for change in changes.values()):
        context().tell(
            "If the model is unchanged and its replies merely vary, give it a `version` in its "
            "file. Its answers are then kept for as long as that text stays the same."
        )
    if paid := [name for name, change in changes.items() if change.costs_money]:
        consent(paid)


def _changed_judges(workspace: Workspace, study: Study, ask_again: bool) -> Mapping[str, Change]:
    if not study.asks_a_judge:
        return {}
    from evenhand.engine.jobs.scoring import panel_of, results_of

    results = partial(results_of, workspace, [arm.name for arm in study.arms])
    judging = by_model(workspace, study, "score", ask_again)
    return panel_of(workspace, study).check_kept(results, judging, _is_new_study(workspace, study))


def arms_for_a_gate(workspace: Workspace, study: Study) -> list[FrozenArm]:
    """Return the arms that a gate calls afresh: applications, and those that need a probe."""

    async def evidence(arms: Sequence[FrozenArm]) -> list[list[str]]:
        async with Caller(workspace, study, fleet_for(workspace, study)) as caller:
            jobs = [list(filter(None, (arm.job, user_job(arm.job)))) for arm in arms]
            kept = KeptAnswers(caller, [Asker(job, 0, tuple) for some in jobs for job in some])
            await kept.look()
            kept.check_servers_answered()
            return [[caller.line(job, 0).source.evidence for job in some] for some in jobs]

    arms = _paid_arms(workspace, study)
    return [
        arm
        for arm, shown_by in zip(arms, run_async(evidence(arms)), strict=True)
        if arm.job.arm.is_application or "probe" in shown_by
    ]


def why_called_afresh(gated: Sequence[FrozenArm]) -> Iterator[str]:
    """Say why a gate uses no kept answer of these arms, and how it could."""
    arms = [one.job.arm for one in gated]
    if names := dict.fromkeys(arm.whole_name for arm in arms if arm.is_application):
        yield f"A gate calls every application afresh, as it may have changed: {listed(names)}."
    if names := dict.fromkeys(arm.whole_name for arm in arms if not arm.is_application):
        yield (
            f"A gate calls {listed(names)} afresh, since nothing shows that the model is "
            "unchanged. To use kept answers, give the model a `version` in its file."
        )


def _is_new_study(workspace: Workspace, study: Study) -> bool:
    """Say whether no report has been made under this name, here or by a colleague."""
    return not rules_file(workspace, study.name).exists()


async def _check(
    workspace: Workspace, study: Study, arms: list[FrozenArm], retry_failed: bool
) -> _Outdated:
    async with Caller(workspace, study, fleet_for(workspace, study)) as caller:
        finished = [arm for arm in arms if arm.is_finished]
        for arm in finished:
            if origin := arm.origin:
                caller.line(arm.job, 0).source.adopt(origin)
        askers = {arm.name: _askers(caller, arm, arm in finished, retry_failed) for arm in arms}
        kept = KeptAnswers(caller, [one for some in askers.values() for one in some])
        await kept.look()
        is_new = _is_new_study(workspace, study)
        # After `dvc pull` the journal may lack the calls that a probe would send again.
        if finished and not all(survey.is_finished for survey in kept.surveys.values()):
            adopt_calls(workspace)
        if not (study.guards_latency and kept.are_from_several_runs):
            await kept.probe(is_new)
        scores = await _scores_are_outdated(caller, workspace, study)
        if study.guards_latency and kept.are_from_several_runs:
            caller.begin_again()
            changes = {arm.name: Change.of(arm.job, _NOT_SIDE_BY_SIDE) for arm in arms}
            return _Outdated(changes | kept.changes, arms, arms, scores)
        stale = [
            arm
            for arm in finished
            if any(kept.surveys[one.name].has_outdated_results for one in askers[arm.name])
        ]
        return _Outdated(kept.changes, stale, [], scores)


def _askers(caller: Caller, arm: FrozenArm, is_finished: bool, retry_failed: bool) -> list[Asker]:
    """The arm, and its simulated user if it has one."""
    calls = partial(read_lines, arm.workspace.calls(arm.name), Completion) if is_finished else None
    may_lack_answers = arm.epoch.done or "stop" in arm.job.digests
    own = Asker(
        arm.job,
        arm.epoch.since,
        arm.first_requests,
        calls,
        retries=retry_failed,
        may_lack_answers=may_lack_answers,
    )
    if (user := user_job(arm.job)) is None:
        return [own]
    journal = caller.line(user, 0).journal
    heard = partial(read_lines, arm.workspace.user_calls(arm.name), Completion)

    def requests() -> Iterator[tuple[Job, Request]]:
        return ((user, request) for request in arm.user_requests(journal))

    return [own, replace(own, job=user, requests=requests, finished=heard if calls else None)]


async def _scores_are_outdated(caller: Caller, workspace: Workspace, study: Study) -> bool:
    """Only what is free to see. A judge is probed when it is about to score."""
    if not (path := workspace.judge_calls("score")).exists():
        return False

    def own_calls(job: FrozenJob) -> Iterator[Completion]:
        source = job.backend().source
        return (call for call in read_lines(path, Completion) if call.source == source)

    jobs = [job for job in judge_jobs(workspace, study) if job.stage == "score"]
    kept = KeptAnswers(caller, [Asker(job.job, 0, tuple, partial(own_calls, job)) for job in jobs])
    await kept.look()
    return any(survey.has_outdated_results for survey in kept.surveys.values())


def _paid_arms(workspace: Workspace, study: Study) -> list[FrozenArm]:
    arms = (frozen_arm(workspace, study, arm) for arm in study.arms)
    return [arm for arm in arms if arm.backend().paid]
