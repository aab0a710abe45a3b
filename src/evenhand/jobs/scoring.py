"""Every arm's results before every judge of a study, in one stream."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice, tee

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.jobs.judge import seated
from evenhand.judges import LoadedJudge, Reply
from evenhand.judges.hearing import Judging
from evenhand.judges.scoring import Scorer, Submission, rival_of, score_all
from evenhand.records.join import joined
from evenhand.records.results import Score
from evenhand.records.samples import task_of
from evenhand.records.workspace import Workspace


class Panel:
    """The study's judges, each with its rules for each task and arm."""

    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._workspace, self._study = workspace, study
        self.judges = {seat.key: judge for seat, judge, _ in seated(workspace, study)}
        self._beside = {
            seat.secondary: self.judges[seat.key] for seat in study.seats if seat.secondary
        }
        self.deciding = {
            seat.task: self.judges[seat.key] for seat in study.seats if not seat.secondary
        }
        self._check_pairwise()
        self._scorers = {
            (task, arm): self._scorers_of(task, arm, own.extract)
            for task, config in study.suite.items()
            for arm, own in config.arms.items()
        }

    def scores(
        self, judging: Judging, wanted: Callable[[str], bool] | None = None
    ) -> Generator[tuple[str, Score]]:
        """Each after its arm's name, for the samples whose ids are `wanted`."""
        names, submitted = tee(self.submissions([arm.name for arm in self._study.arms], wanted))
        with closing(score_all((one for _, one in submitted), judging)) as scores:
            for score, (arm, _) in zip(scores, names, strict=True):
                if self._beside:
                    others = list(islice(zip(scores, names, strict=True), len(self._beside)))
                    yield arm, self._merged(score, [other for other, _ in others])
                else:
                    yield arm, score

    def submissions(
        self, arms: Collection[str], wanted: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[str, Submission]]:
        """Sample by sample across these arms, so that a judge's drift falls on all alike."""
        baseline, is_suite = self._study.arms[0].name, bool(self._study.tasks)
        for rows in zip(*(joined(self._workspace, arm) for arm in arms), strict=True):
            sample = rows[0].sample
            if wanted and not wanted(sample.sample_id):
                continue
            task = task_of(sample.sample_id) if is_suite else ""
            pairwise, rivals = self.deciding[task].pairwise, dict[int, Reply]()
            for arm, row in zip(arms, rows, strict=True):
                scorers = self._scorers[task, arm]
                for result in row.results:
                    rival = rival_of(result.repeat, rivals) if rivals and arm != baseline else None
                    for scorer in scorers:
                        yield arm, Submission(scorer, sample, result, rival)
                    if pairwise and arm == baseline and (reply := scorers[0].reply(result)):
                        rivals[result.repeat] = reply

    def judges_of(self, task: str) -> list[LoadedJudge]:
        return [self.deciding[task], *self._beside.values()]

    def _scorers_of(self, task: str, arm: str, extract: str | None) -> list[Scorer]:
        unparsable, store = self._study.failures.unparsable, self._workspace.arm_store(arm)
        scorers = [Scorer(self.deciding[task], extract, unparsable, store, f"arms.{arm}.extract")]
        for name, judge in self._beside.items():
            own, key = self._study.secondary[name].extract, f"secondary.{name}.extract"
            scorers.append(
                Scorer(judge, extract if own is None else own or None, store=store, key=key)
            )
        return scorers

    def _merged(self, score: Score, others: Iterable[Score]) -> Score:
        by_name = dict(zip(self._beside, others, strict=True))
        every = (score, *by_name.values())
        return replace(
            score,
            secondary={name: one.score for name, one in by_name.items()},
            judged_by="; ".join(filter(None, (one.judged_by for one in every))) or None,
            unsteady=any(one.unsteady for one in every),
        )

    def _check_pairwise(self) -> None:
        for judge in self._beside.values():
            if judge.pairwise:
                raise InputError(
                    f"{judge.key}: a secondary judge rules on one reply. Unset pairwise."
                )
        for judge in self.deciding.values():
            if judge.pairwise and len(self._study.arms) < 2:
                raise InputError(
                    f"{judge.key}.pairwise needs a baseline and another arm. Add one, or unset it."
                )
