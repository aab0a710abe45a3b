"""Runs `evenhand stage NAME [ARM]`, which is what dvc.yaml calls."""

import shutil
from contextlib import suppress
from pathlib import Path

from evenhand.config.dependencies import added_to_generate
from evenhand.config.study import Study
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.workspace import Workspace
from evenhand.engine import probe
from evenhand.engine.guards import Unedited
from evenhand.engine.history.hiding import hiding
from evenhand.engine.jobs.frozen import begin_or_resume
from evenhand.engine.pipeline import arm_named, run_stage
from evenhand.models.calls.runs import end_run
from evenhand.repo.data import track_samples
from evenhand.repo.dvc.own_stages import keep_outputs_ignored
from evenhand.repo.dvc.pipeline import is_forced
from evenhand.repo.homes import note_last_run
from evenhand.repo.index import unpublish
from evenhand.repo.params import check_is_current, load_study, refresh_params

PROBES = ("probe", "recheck")
"""Stand before `smoke`. The second runs every time, where a source can change unseen by DVC."""
WATCH = "watch"
"""Stands before them in dvc.yaml, once for each path in `effective.watched`."""


def run_for_dvc(workspace: Workspace, name: str, arm: str | None) -> None:
    """Run a stage in a process of its own, under `dvc repro` or `dvc exp run`."""
    try:
        if name not in PROBES:
            remove_report(workspace)
        if name == "freeze" and workspace.home:
            # `dvc exp run -S` may have edited params.yaml, and a stage may have made new inputs.
            check_is_current(workspace)
            refresh_params(workspace)
        with hiding(workspace, study := load_study(workspace)):
            _run(workspace, study, name, arm)
    except BaseException:
        keep_outputs_ignored(workspace.root.resolve())
        raise


def _run(workspace: Workspace, study: Study, name: str, arm: str | None) -> None:
    if name == WATCH:
        refresh_params(workspace)
        mark_watched(workspace, arm)
        return
    if name == "freeze":
        track_samples(workspace, study, in_stage=True)
    unedited = Unedited(workspace, study)
    if name not in ("freeze", "report"):
        begin_or_resume(workspace, study)
    if name in PROBES:
        _probe(workspace, study, name)
        return
    if name in ("controls", "generate", "score"):
        _follow_force(workspace, study, name, arm)
    if name in ("generate", "score"):
        _check_sources(workspace, study, name, arm)
    run_stage(workspace, study, name, arm)
    if name == "report":
        end_run(workspace, study.name)
        note_last_run(workspace)
    unedited.check(name)
    if name == "score" and study.judges_targets:
        refresh_params(workspace)


def _probe(workspace: Workspace, study: Study, name: str) -> None:

    if name == "recheck":
        refresh_params(workspace)
    try:
        # Under -f the arms are about to be called afresh. `score` checks any that were not.
        if not is_forced() and probe.run(workspace, study, probe.refuse_to_pay_again):
            remove_report(workspace)
    except BaseException:
        remove_report(workspace)
        raise
    mark_probed(workspace, name)


def _check_sources(workspace: Workspace, study: Study, name: str, arm: str | None) -> None:
    """A stage of the user's, such as training, may have run since the probe did."""

    if name == "score":
        probe.before_scoring(workspace, study, probe.refuse_to_pay_again)
    elif added_to_generate(workspace.own, arm or "") and not is_forced():
        probe.run(workspace, study, probe.refuse_to_pay_again)


def _follow_force(workspace: Workspace, study: Study, name: str, arm: str | None) -> None:
    """`dvc repro -f` makes fresh calls, and a stage that lost its outputs replays the journal."""
    from evenhand.engine.generate import is_filled
    from evenhand.engine.jobs.frozen import FrozenJob, start_afresh
    from evenhand.engine.jobs.judge import judge_jobs
    from evenhand.engine.score import forget_scores

    judges = judge_jobs(workspace, study)
    jobs: list[FrozenJob] = [job for job in judges if job.stage == name]
    was_done = False
    if name == "generate":
        own = arm_named(workspace, study, arm)
        jobs, was_done = [own], own.epoch.done
        if study.metric.stop_early or study.guards_latency:
            # The first arm's stage calls all the arms and the judges, and leaves the others filled.
            others = [arm_named(workspace, study, one.name) for one in study.arms]
            scoring = [job for job in judges if job.stage == "score" and study.metric.stop_early]
            jobs = [] if is_filled(own) else [*others, *scoring]
    if (forced := is_forced() if jobs or study.tasks else False) is None:
        # With no command to go by, an arm that runs again on what it has completed is meant to.
        forced = was_done
    if forced:
        start_afresh(jobs)
        forget_scores(workspace)


def mark_watched(workspace: Workspace, number: str | None) -> None:
    """Write the output of a `watch` stage, since only an output orders DVC's stages."""
    write_text(workspace.out / "watched" / Path(number or "0").name, "watched\n")


def mark_probed(workspace: Workspace, stage: str) -> None:
    """Write the output by which DVC puts this stage before `smoke`."""
    # DVC warns of an empty output.
    write_text(workspace.out / stage, probe.last_outdated(workspace) or "\n")


def remove_report(workspace: Workspace) -> None:
    """Remove the study's report, so that it cannot pass for the result of a run that fails.

    DVC's cache keeps it.
    """
    shutil.rmtree(workspace.report, ignore_errors=True)
    if (workspace.root / "reports").is_dir():
        with suppress(InputError):  # The run says what is wrong with params.yaml.
            unpublish(workspace, str(read_yaml(workspace.params).get("name")))
