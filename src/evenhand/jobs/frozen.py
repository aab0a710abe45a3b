"""An arm's frozen job: all that decides its calls, and nothing that does not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from evenhand.calling.epochs import current_epoch, open_epoch
from evenhand.config.study import Arm, Failures, Job, Study
from evenhand.config.targets import target_sha256
from evenhand.errors import Unfair
from evenhand.records.files import read_lines, sha256, sha256_file, write_json
from evenhand.records.samples import Prompt
from evenhand.records.workspace import Workspace
from evenhand.strategies import Strategy, load_strategy


@dataclass(frozen=True)
class FrozenArm:
    workspace: Workspace
    job: Job
    digest: str
    """Of job.json, which holds the hash of the prompts."""

    @property
    def name(self) -> str:
        return self.job.arm.name

    @property
    def is_unfinished_rerun(self) -> bool:
        epoch = current_epoch(self.workspace, self.digest)
        return epoch.since > 0 and not epoch.done

    def strategy(self) -> Strategy:
        return load_strategy(self.job, self.workspace.call_store())

    def prompts(self) -> Iterator[Prompt]:
        return read_lines(self.workspace.prompts(self.name), Prompt)


def start_afresh(workspace: Workspace, arms: Iterable[FrozenArm]) -> None:
    """From here on their calls are made again. An arm that was stopped in doing so resumes."""
    if anew := [arm.digest for arm in arms if not arm.is_unfinished_rerun]:
        open_epoch(workspace, anew)


def job_of(study: Study, arm: Arm) -> Job:
    """Without what only `score` reads, so that changing that does not run the arm again."""
    return Job(
        arm=arm.model_copy(update={"extract": None}),
        mode=study.mode,
        failures=study.failures.model_copy(update={"unparsable": Failures().unparsable}),
    )


def write_job(workspace: Workspace, job: Job, digests: dict[str, str]) -> None:
    if job.failures.refusals not in (None, "builtin"):
        digests = digests | {"refusals": target_sha256(job.failures.refusals, "failures.refusals")}
    # Defaults are left out, so that a key which a later release adds changes no hash.
    whole = job.model_copy(update={"digests": digests})
    write_json(workspace.job(job.arm.name), whole.model_dump(mode="json", exclude_defaults=True))


def frozen_arm(workspace: Workspace, study: Study, arm: Arm) -> FrozenArm:
    """The arm as it was frozen, having verified that its bytes are unchanged."""
    path = workspace.job(arm.name)
    try:
        job = Job.model_validate_json(data := path.read_bytes())
        if job.model_copy(update={"digests": {}}) == job_of(study, arm):
            path = workspace.prompts(arm.name)
            if sha256_file(path) == job.digests.get("prompts"):
                return FrozenArm(workspace, job, sha256(data))
    except (FileNotFoundError, ValidationError):
        pass
    raise Unfair(
        f"input_mismatch: {path} is missing, or is not what was frozen for this study. "
        "Run `evenhand run`, which freezes it again."
    )
