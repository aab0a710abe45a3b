"""The calls that arms and a model judge have still to make, and their price. It calls no model."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from evenhand.calling.budget import planned_cost
from evenhand.calling.caller import Line, Redo
from evenhand.calling.journal import Journal
from evenhand.config.study import Arm, Study
from evenhand.jobs.frozen import FrozenArm, FrozenJob, job_of
from evenhand.jobs.judge import judge_jobs, study_judge, submissions
from evenhand.judges import LoadedJudge, Reply
from evenhand.judges.hearing import Hearing
from evenhand.records.calls import Completion, Request
from evenhand.records.files import read_lines
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.strategies import load_strategy


@dataclass(frozen=True)
class Unpaid:
    calls: int = 0
    usd: float | None = None
    """None where the model has no price."""

    def __add__(self, other: "Unpaid") -> "Unpaid":
        known = [usd for usd in (self.usd, other.usd) if usd is not None]
        return Unpaid(self.calls + other.calls, sum(known) if known else None)


def unpaid(arm: FrozenArm) -> Unpaid:
    """A row whose first call is in the journal counts as paid. Any other makes its most calls."""
    strategy, repeats = arm.strategy(), range(arm.job.arm.decoding.repeats)
    firsts = (strategy.first_request(one, repeat) for one in arm.prompts() for repeat in repeats)
    return _priced(arm, _not_kept(arm, firsts), strategy.most_calls, strategy.resends_replies)


def unpaid_by_judge(
    workspace: Workspace, study: Study, due: Collection[str], ask_again: bool = False
) -> Unpaid:
    """An arm that is `due` has no outputs yet, so each counts as new, and as long as it may be."""
    if not (jobs := judge_jobs(workspace, study)):
        return Unpaid()
    from evenhand.judges.asking import requests_of
    from evenhand.judges.builtin.llm import is_unreadable
    from evenhand.judges.controls import trials

    judge, store = study_judge(workspace, study), workspace.call_store()

    def asked(hearings: Iterable[Hearing]) -> Iterator[Request]:
        return (request for hearing in hearings for request in requests_of(hearing, store))

    def unreadable(completion: Completion) -> bool:
        return is_unreadable(completion, judge.pairwise)

    samples = read_lines(workspace.samples, Sample)
    controls = asked(one.hearing for one in trials(judge, samples, workspace.frozen_store()))
    all_new = judge.pairwise and study.arms[0].name in due
    done = [arm.name for arm in study.arms if arm.name not in due and not all_new]
    known = asked(one.hearing()[0] for _, one in submissions(workspace, study, judge, done))
    new = [arm for arm in study.arms[judge.pairwise :] if arm.name not in done]
    score = jobs["score"]
    return (
        _priced(score, _not_kept(jobs["controls"], controls, unreadable))
        + _priced(score, _not_kept(score, known, unreadable if ask_again else None))
        + _priced(
            score, asked(one for arm in new for one in _stand_ins(workspace, study, judge, arm))
        )
    )


def _stand_ins(
    workspace: Workspace, study: Study, judge: LoadedJudge, arm: Arm
) -> Iterator[Hearing]:
    strategy = load_strategy(job_of(study, arm), workspace.call_store())
    reply, rival = (Reply(letter * 3 * (arm.decoding.max_tokens or 1)) for letter in "ab")
    times = arm.decoding.repeats * (1 if judge.pairwise else strategy.most_answers)
    for sample in read_lines(workspace.samples, Sample):
        yield Hearing(judge, sample, [reply] * times, rival)


def _not_kept(
    job: FrozenJob, requests: Iterable[Request], redo: Redo | None = None
) -> Iterator[Request]:
    """Each once, as it is paid for once."""
    line, seen = Line(job.job, job.backend(), job.epoch.since), set()
    if not line.backend.paid:
        return
    with closing(Journal(job.workspace.journal)) as journal:
        for request in requests:
            call = line.backend.call(request)
            kept = line.kept(journal, call)
            if (kept is None or (redo and redo(kept))) and call.key not in seen:
                seen.add(call.key)
                yield request


def _priced(
    job: FrozenJob, firsts: Iterable[Request], calls: int = 1, resends: bool = False
) -> Unpaid:
    arm = job.job.arm
    prices = [planned_cost(arm, request, calls, resends) or 0 for request in firsts]
    return Unpaid(calls * len(prices), None if arm.model.price is None else sum(prices))
