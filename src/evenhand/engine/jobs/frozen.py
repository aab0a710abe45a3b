"""Writes and loads frozen jobs. A job is all that decides an arm's or a model judge's calls."""

import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

from pydantic import ValidationError

from evenhand.config.strategy import Reader
from evenhand.config.study import Arm, Failures, Job, Study
from evenhand.config.targets import code_sha256
from evenhand.core.errors import Unfair
from evenhand.core.files import read_json, read_lines, write_json
from evenhand.core.hashing import sha256, sha256_file, sha256_json
from evenhand.core.records.calls import Completion, Request
from evenhand.core.records.origin import Origin
from evenhand.core.records.samples import Prompt
from evenhand.core.workspace import JUDGE_STAGES, Workspace
from evenhand.models.backends import backend_for
from evenhand.models.backends.base import Backend
from evenhand.models.calls.caller import Channel
from evenhand.models.calls.epochs import Epoch, current_epoch, set_epoch
from evenhand.models.calls.journal import Journal
from evenhand.models.calls.runs import begin_run
from evenhand.strategies import Strategy, load_strategy


@dataclass(frozen=True)
class FrozenJob:
    workspace: Workspace
    job: Job
    digest: str
    """Names its epoch."""
    stage: str
    """The one that makes its calls, as DVC names it."""

    @property
    def name(self) -> str:
        return self.job.arm.name

    @property
    def epoch(self) -> Epoch:
        return current_epoch(self.workspace, self.digest)

    @property
    def is_unfinished_rerun(self) -> bool:
        epoch = self.epoch
        return epoch.since > 0 and not epoch.done

    def backend(self) -> Backend:
        """Return the backend that answers this job."""
        return backend_for(self.job.arm, self.workspace, self.job.digests)

    def set_epoch(self, epoch: Epoch) -> None:
        """Record from which time this job's kept calls count."""
        set_epoch(self.workspace, self.digest, epoch)

    def finish(self) -> None:
        """Record that this job has made all its calls."""
        self.set_epoch(Epoch(self.epoch.since, done=True))


class FrozenArm(FrozenJob):
    """Its digest is that of job.json, which holds the hash of the prompts."""

    def strategy(self, max_tokens: int | None = None) -> Strategy:
        """Load the arm's strategy.

        `max_tokens` is a task's own, which the strategy's job then has.
        """
        job, arm = self.job, self.job.arm
        if max_tokens:
            decoding = arm.decoding.model_copy(update={"max_tokens": max_tokens})
            job = job.model_copy(update={"arm": arm.model_copy(update={"decoding": decoding})})
        return load_strategy(job, self.workspace.call_store(), self.workspace)

    def prompts(self) -> Iterator[Prompt]:
        """Yield the arm's frozen prompts."""
        return read_lines(self.workspace.prompts(self.name), Prompt)

    def first_requests(self) -> Iterator[tuple[Job, Request]]:
        """Yield the first request of each row, with the job as it is for that row's task."""
        for max_tokens, prompts in groupby(self.prompts(), lambda prompt: prompt.max_tokens):
            strategy = self.strategy(max_tokens)
            for prompt in prompts:
                for repeat in range(self.job.arm.decoding.repeats):
                    yield strategy.job, strategy.first_request(prompt, repeat)

    def user_requests(self, journal: Journal) -> Iterator[Request]:
        """Yield the simulated user's first request in each row whose first reply is kept."""
        for max_tokens, prompts in groupby(self.prompts(), lambda prompt: prompt.max_tokens):
            strategy = self.strategy(max_tokens)
            line = Channel.open(strategy.job, self.workspace, journal, self.epoch.since)
            for prompt in prompts:
                for repeat in range(self.job.arm.decoding.repeats):
                    kept = line.kept(line.backend.call(strategy.first_request(prompt, repeat)))
                    if kept and (request := strategy.first_user_request(prompt, repeat, kept)):
                        yield request

    @property
    def origin(self) -> Origin | None:
        """What gave the results that are in out/, if they say."""
        path = self.workspace.origin(self.name)
        return read_json(path, Origin) if path.exists() else None

    @property
    def is_finished(self) -> bool:
        """Whether the results that are in out/ are this job's, with no call left to make."""
        if self.is_unfinished_rerun or not self.workspace.calls(self.name).exists():
            return False
        return origin.job == self.digest if (origin := self.origin) else self.epoch.done

    def check_unchanged(self) -> None:
        """Stop unless the code and files that the arm is about to use are those that were
        frozen.
        """
        for what, digest in digests_of(self.strategy(), self.workspace).items():
            if self.job.digests.get(what) != digest:
                raise Unfair(
                    f"input_mismatch: in {self.name}, {what} changed after it was frozen. Run "
                    "`evenhand run`, which freezes it again: finished calls are kept."
                )


def start_afresh(jobs: Iterable[FrozenJob], resume: bool = True) -> None:
    """Have these jobs make all their calls again. One that was stopped in doing so may resume."""
    anew = [job for job in jobs if not (resume and job.is_unfinished_rerun)]
    # One epoch for all, so that a call which they share is still made once.
    since = max([time.time_ns(), *(job.epoch.since + 1 for job in anew)])
    for job in anew:
        job.set_epoch(Epoch(since))


def begin_or_resume(workspace: Workspace, study: Study) -> None:
    """Begin a run, unless one with the same name and the same frozen arms is unfinished."""
    paths = (workspace.job(arm.name) for arm in study.arms)
    begin_run(workspace, study.name, sha256_json([sha256_file(p) for p in paths if p.exists()]))


def adopt_calls(workspace: Workspace) -> None:
    """Fill the journal from the outputs that are there, as they are after `dvc pull`."""
    arms = [folder.name for folder in workspace.out.glob("arms/*/")]
    kept = [(workspace.calls(arm), workspace.arm_store(arm)) for arm in arms]
    kept += [(workspace.user_calls(arm), workspace.arm_store(arm)) for arm in arms]
    kept += [(workspace.judge_calls(stage), workspace.frozen_store()) for stage in JUDGE_STAGES]
    for path, store in ((path, store) for path, store in kept if path.exists()):
        with closing(Journal(workspace.journal)) as journal:
            for call in read_lines(path, Completion):
                if all(store.path(file).exists() for file in call.files):
                    for file in call.files:
                        workspace.call_store().copy_from(store, file)
                    journal.adopt(call)


def job_of(study: Study, arm: Arm) -> Job:
    """Make an arm's job, without what only `score` reads, so that changing that calls nothing.

    Only a vote reads answers as the judge does. Its draws stay in the journal if that changes.
    """
    readers = {
        name: Reader(judge=task.judge, extract=task.arms[arm.name].extract)
        for name, task in (study.suite.items() if arm.strategy.name == "vote" else ())
    }
    return Job(
        readers=readers,
        arm=arm.model_copy(update={"extract": None}),
        mode=study.mode,
        failures=study.failures.model_copy(update={"unparsable": Failures().unparsable}),
    )


def digests_of(strategy: Strategy, workspace: Workspace) -> dict[str, str]:
    """Hash the user's code and the local files that an arm's results depend on."""
    job = strategy.job
    digests = strategy.digests() | backend_for(job.arm, workspace).digests()
    if job.failures.refusals not in (None, "builtin"):
        digests["refusals"] = code_sha256(job.failures.refusals, "failures.refusals")
    return digests


def write_job(workspace: Workspace, strategy: Strategy, more: Mapping[str, str]) -> None:
    """Write an arm's job.json.

    Once its prompts are written. `more` holds the digests of what else decides its results.
    """
    job = strategy.frozen_job()
    prompts = {"prompts": sha256_file(workspace.prompts(job.arm.name))}
    # The order of the keys is part of the hash.
    digests = strategy.digests() | prompts | digests_of(strategy, workspace) | dict(more)
    # Defaults are left out, so that a key which a later release adds changes no hash.
    whole = job.model_copy(update={"digests": digests})
    write_json(workspace.job(job.arm.name), whole.model_dump(mode="json", exclude_defaults=True))


def frozen_arm(workspace: Workspace, study: Study, arm: Arm) -> FrozenArm:
    """Load an arm as it was frozen, and verify that its bytes are unchanged."""
    path = workspace.job(arm.name)
    try:
        job = Job.model_validate_json(data := path.read_bytes())
        planned = job_of(study, arm)
        if job.model_copy(update={"digests": {}, "readers": planned.readers}) == planned:
            path = workspace.prompts(arm.name)
            if sha256_file(path) == job.digests.get("prompts"):
                return FrozenArm(workspace, job, sha256(data), f"generate@{arm.name}")
    except (FileNotFoundError, ValidationError):
        pass
    raise Unfair(
        f"input_mismatch: {path} is missing, or is not what was frozen for this study. "
        "Run `evenhand run`, which freezes it again."
    )


def prune_dropped_arms(workspace: Workspace, study: Study) -> None:
    """Remove the outputs of arms that the study no longer has.

    DVC leaves a dropped arm's folder behind. Its results stay in DVC's cache.
    """
    kept = {workspace.arm(arm.name) for arm in study.arms}
    for folder in (workspace.out / "arms").glob("*"):
        if folder.is_dir() and folder not in kept:
            shutil.rmtree(folder)
