"""A study's judge at work: where it runs, a model judge's job, and the record that it leaves."""

import os
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import aclosing, closing
from functools import partial
from pathlib import Path

from evenhand.backends import backend_for
from evenhand.config.study import Study
from evenhand.jobs.frozen import FrozenJob
from evenhand.jobs.guards import edited_during_run
from evenhand.judges import LoadedJudge, Reply, Ruling, load_judge
from evenhand.judges.hearing import Hearing, Judging, in_this_process
from evenhand.judges.scoring import Scorer, Submission, rival_of
from evenhand.records.cache import file_digest
from evenhand.records.calls import Completion
from evenhand.records.files import (
    json_line,
    read_json,
    read_lines,
    replacing,
    sha256_json,
    write_json,
)
from evenhand.records.join import joined
from evenhand.records.judging import JudgeFiles
from evenhand.records.samples import Sample
from evenhand.records.workspace import JUDGE_STAGES, JudgeStage, Workspace


def study_judge(workspace: Workspace, study: Study) -> LoadedJudge:
    judge = load_judge(study.judge, timeout_s=study.calls.judge_timeout_s)
    return judge.for_samples(read_lines(workspace.samples, Sample))


def judge_jobs(workspace: Workspace, study: Study) -> dict[JudgeStage, FrozenJob]:
    """A model judge has one in each stage that calls it, and any other judge none."""
    if not study.judge.asks_model:
        return {}
    from evenhand.judges.asking import job_of_judge

    job = job_of_judge(load_judge(study.judge), study.failures.max_retries)
    # Pinned, so that the journal gives no ruling by weights that were at that path before.
    model = job.arm.model
    digest = model.digest or backend_for(job.arm, workspace).identity().digest
    arm = job.arm.model_copy(update={"model": model.model_copy(update={"digest": digest})})
    job, named = (
        job.model_copy(update={"arm": arm}),
        arm.model_dump(mode="json", exclude_defaults=True),
    )
    return {
        stage: FrozenJob(workspace, job, sha256_json([stage, named]), stage)
        for stage in JUDGE_STAGES
    }


def submissions(
    workspace: Workspace, study: Study, judge: LoadedJudge, arms: Iterable[str]
) -> Iterator[tuple[str, Submission]]:
    """Sample by sample across these arms, so that a judge's drift falls on all of them alike."""
    scorers = {
        arm.name: Scorer(
            judge, arm.extract, study.failures.unparsable, workspace.arm_store(arm.name)
        )
        for arm in study.arms
    }
    names, baseline, pairwise = list(arms), study.arms[0].name, judge.pairwise
    for rows in zip(*(joined(workspace, name) for name in names), strict=True):
        rivals: dict[int, Reply] = {}
        for name, row in zip(names, rows, strict=True):
            scorer = scorers[name]
            for result in row.results:
                rival = rival_of(result.repeat, rivals) if rivals and name != baseline else None
                yield name, Submission(scorer, row.sample, result, rival)
                if pairwise and name == baseline and (reply := scorer.reply(result)):
                    rivals[result.repeat] = reply


def judging_for(
    workspace: Workspace, study: Study, stage: JudgeStage, rows: int = 0, ask_again: bool = False
) -> Judging:
    """`rows` is about how many there are. `ask_again` is for a model's unreadable verdicts."""
    if jobs := judge_jobs(workspace, study):
        return partial(_by_model, study, jobs[stage], workspace.judge_calls(stage), ask_again)
    if study.executor.name == "ray" and stage == "score":
        from evenhand.executors.judging import on_cluster

        return partial(on_cluster, study.executor, workspace.code, rows)
    return in_this_process


def _by_model(
    study: Study, job: FrozenJob, record: Path, ask_again: bool, hearings: Iterable[Hearing]
) -> Generator[list[Ruling]]:
    from evenhand.calling import Caller
    from evenhand.calling.pool import blocking, in_order
    from evenhand.executors import fleet_for
    from evenhand.judges.asking import opinions, requests_of
    from evenhand.judges.builtin.llm import is_unreadable
    from evenhand.judges.controls import trials

    workspace, store = job.workspace, job.workspace.call_store()
    judge = load_judge(study.judge)
    redo = partial(is_unreadable, pairwise=judge.pairwise) if ask_again else None
    # A control that it has been seen to answer can test its server.
    witness = next(requests_of(trials(judge, (), store)[0].hearing, store))

    async def heard() -> AsyncGenerator[tuple[list[Ruling], list[Completion]]]:
        async with Caller(workspace, study, fleet_for(workspace, study)) as caller:
            ask = caller.connect(
                job.job, job.epoch.since, redo, witness if job.stage == "score" else None
            )
            work = partial(opinions, ask=ask, store=store)
            async with aclosing(in_order(hearings, work, study.calls.concurrency)) as ruled:
                async for one in ruled:
                    yield one

    seen: set[str | None] = {None}
    with replacing(record) as file, closing(blocking(heard())) as ruled:
        for rulings, calls in ruled:
            for call in calls:
                if call.key not in seen:
                    seen.add(call.key)
                    file.write(json_line(call))
            yield rulings
    job.finish()


def record_files(workspace: Workspace, judge: LoadedJudge, stage: JudgeStage) -> None:
    """Notes what the user's judge was made of in this stage, and stops where that has changed."""
    workspace.judge_files(stage).unlink(missing_ok=True)
    if not judge.config.targets:
        return
    root, out = workspace.root.resolve(), workspace.out.resolve()
    files = {
        Path(os.path.relpath(path, root)).as_posix(): digest
        for path, digest in sorted(judge.files.items())
        if not path.is_relative_to(out)
    }
    check_files_unchanged(workspace, files)
    write_json(workspace.judge_files(stage), JudgeFiles(judge.name, files))


def judge_files_in(workspace: Workspace, stage: JudgeStage) -> JudgeFiles:
    path = workspace.judge_files(stage)
    return read_json(path, JudgeFiles) if path.exists() else JudgeFiles("", {})


def check_files_unchanged(workspace: Workspace, files: dict[str, str]) -> None:
    for name, digest in files.items():
        if not (path := workspace.root / name).is_file() or file_digest(path) != digest:
            raise edited_during_run(name)
