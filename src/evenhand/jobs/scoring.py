"""Every arm's results before every judge of a study, in one stream."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice, tee

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.jobs.judge import seated
from evenhand.judges import LoadedJudge
from evenhand.judges.hearing import Judging
from evenhand.judges.panel import Rivals, secondary_scorer
from evenhand.judges.scoring import Scorer, Submission, score_all
from evenhand.records.join import joined
from evenhand.records.results import Score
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
        baseline, design = self._study.arms[0].name, self._study.design
        rivals = Rivals()
        for rows in zip(*(joined(self._workspace, arm) for arm in arms), strict=True):
            sample = rows[0].sample
            if wanted and not wanted(sample.sample_id):
                continue
            task = design.task_of(sample.sample_id)
            pairwise = self.deciding[task].pairwise
            for arm, row in zip(arms, rows, strict=True):
                first, *others = self._scorers[task, arm]
                for result in row.results:
                    if pairwise:
                        yield arm, rivals.submit(first, sample, result, arm == baseline)
                    else:
                        yield arm, first.submit(sample, result)
                    yield from ((arm, scorer.submit(sample, result)) for scorer in others)

    def judges_of(self, task: str) -> list[LoadedJudge]:
        return [self.deciding[task], *self._beside.values()]

    def _scorers_of(self, task: str, arm: str, extract: str | None) -> list[Scorer]:
        study, store, key = self._study, self._workspace.arm_store(arm), f"arms.{arm}.extract"
        others = (
            secondary_scorer(judge, name, study.secondary[name], extract, store, key)
            for name, judge in self._beside.items()
        )
        return [
            Scorer(self.deciding[task], extract, study.failures, store, key),
            *others,
        ]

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
        for judge in self.deciding.values():
            if judge.pairwise and len(self._study.arms) < 2:
                raise InputError(
                    f"{judge.key}.pairwise needs a baseline and another arm. Add one, or unset it."
                )
