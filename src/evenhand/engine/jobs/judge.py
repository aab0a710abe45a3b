"""Runs a study's judges: where they run, model judges' jobs, and the record that they leave."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.config.study import Study
from evenhand.core.cache import file_digest
from evenhand.core.files import json_line, read_json, replacing, write_json
from evenhand.core.hashing import sha256_json
from evenhand.core.records.judging import JudgeFiles
from evenhand.core.workspace import JUDGE_STAGES, JudgeStage, Workspace
from evenhand.engine.guards import edited_during_run
from evenhand.engine.jobs.frozen import FrozenJob
from evenhand.judges.request import Judging, in_this_process

if TYPE_CHECKING:
    from evenhand.judges.by_model import ModelJudging
    from evenhand.judges.panel import Member


def judge_jobs(workspace: Workspace, study: Study) -> list[FrozenJob]:
    """Return the judges' jobs.

    A model judge has one in each stage that calls it, and any other judge none.
    """
    if not study.asks_a_judge:
        return []
    from evenhand.engine.jobs.scoring import members_of
    from evenhand.judges.by_model import pinned_job

    jobs = []
    for judge in (model for one in members_of(study) for model in one.judge.models):
        job = pinned_job(judge, workspace, study.failures.max_retries)
        named = job.arm.model_dump(mode="json", exclude_defaults=True)
        jobs += [FrozenJob(workspace, job, sha256_json([one, named]), one) for one in JUDGE_STAGES]
    return jobs


def by_model(
    workspace: Workspace, study: Study, stage: JudgeStage, ask_again: bool = False
) -> "ModelJudging":
    """Set up the judging of one stage in which models take part."""
    from evenhand.engine.ray import fleet_for
    from evenhand.judges.by_model import ModelJudging

    jobs = [job for job in judge_jobs(workspace, study) if job.stage == stage]
    return ModelJudging(
        workspace,
        study,
        on_controls=stage == "controls",
        ask_again=ask_again,
        max_retries=study.failures.max_retries,
        since={job.name: job.epoch.since for job in jobs},
        fleet=partial(fleet_for, workspace, study),
    )


def judging_for(
    workspace: Workspace, study: Study, stage: JudgeStage, rows: int = 0, ask_again: bool = False
) -> Judging:
    """Choose where a stage's judges run: by a model, on the cluster, or in this process.

    `rows` is about how many there are. `ask_again` is for a model's unreadable verdicts.
    """
    if study.asks_a_judge:
        return by_model(workspace, study, stage, ask_again)
    if study.executor.name == "ray" and stage == "score":
        from evenhand.engine.ray.judging import on_cluster

        return partial(on_cluster, study.executor, workspace.code, rows)
    return in_this_process


@contextmanager
def in_stage(
    workspace: Workspace, study: Study, stage: JudgeStage, rows: int = 0, ask_again: bool = False
) -> Iterator[Judging]:
    """Yield a stage's Judging, and record a model judge's calls once it is done with."""
    workspace.judge_calls(stage).unlink(missing_ok=True)
    if not study.asks_a_judge:
        yield judging_for(workspace, study, stage, rows)
        return
    judging = by_model(workspace, study, stage, ask_again)
    with replacing(workspace.judge_calls(stage)) as file:
        judging.on_call = lambda call: file.write(json_line(call))
        yield judging
    for job in judge_jobs(workspace, study):
        if job.stage == stage:
            job.finish()


def files_of(workspace: Workspace, members: Iterable["Member"]) -> dict[str, str]:
    """Return the files that the user's own judges have imported and read so far."""
    root, out = workspace.root.resolve(), workspace.out.resolve()
    return {
        Path(os.path.relpath(path, root)).as_posix(): digest
        for _, judge in members
        for path, digest in sorted(judge.files.items())
        if not path.is_relative_to(out)
    }


def record_files(
    workspace: Workspace, study: Study, files: dict[str, str], stage: JudgeStage
) -> None:
    """Note which files the judges used in this stage, and stop where one has changed."""
    workspace.judge_files(stage).unlink(missing_ok=True)
    check_files_unchanged(workspace, files)
    if study.judges_targets:
        write_json(workspace.judge_files(stage), JudgeFiles(" ".join(study.judges_targets), files))


def judge_files_in(workspace: Workspace, stage: JudgeStage) -> JudgeFiles:
    """Read which files the judges used in a stage."""
    path = workspace.judge_files(stage)
    return read_json(path, JudgeFiles) if path.exists() else JudgeFiles("", {})


def changed_file(workspace: Workspace, files: dict[str, str]) -> str | None:
    """Return the first of these files that no longer has its hash, or None."""
    for name, digest in files.items():
        if not (path := workspace.root / name).is_file() or file_digest(path) != digest:
            return name
    return None


def check_files_unchanged(workspace: Workspace, files: dict[str, str]) -> None:
    """Stop where one of these files no longer has its hash."""
    if name := changed_file(workspace, files):
        raise edited_during_run(name)
