"""The panel: all of a study's or a comparison's measures at work, on controls and on rows."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain, groupby, islice, tee
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from evenhand.config.measures import Measure
from evenhand.config.study import Failures
from evenhand.core.errors import InputError
from evenhand.core.records.design import Design
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.results import Result, Score
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.judges.controls.checking import face_controls, trials
from evenhand.judges.controls.padding import unless_put_off
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.request import JudgeRequest, Judging, in_this_process, on_every_core
from evenhand.judges.scoring import PendingScore, Rivals, Scorer, score_all, unscored

if TYPE_CHECKING:
    from evenhand.judges.by_model import ModelJudging
    from evenhand.models.calls.kept import Change
    from evenhand.models.calls.unpaid import Unpaid

ArmResult = tuple[str, Sample, Result]
"""A result, after its arm's name and its sample."""
Results = Callable[[], Iterable[ArmResult]]
"""Gives the same results each time that it is called."""
GivenScore = Callable[[str, Result], float | None]
"""Looks up the score that came with an arm's result."""
_Submit = Callable[[Sample, Result], PendingScore]


class ArmOutputs(NamedTuple):
    """How one arm's outputs are read."""

    extract: Mapping[str, str | None]
    """For each task, the pattern that takes the answer out."""
    extract_key: str
    """Where the user set that, for errors."""
    store: Store
    rival: str | None = None
    """The arm that a pairwise judge holds it against, if not the first. A baseline names itself."""


class Member(NamedTuple):
    """A measure, and its judge as it rules on that measure's samples."""

    measure: Measure
    judge: LoadedJudge


class Panel:
    """Puts controls and results before every judge, and gives each result one Score."""

    def __init__(
        self,
        members: Iterable[Member],
        design: Design,
        samples: Callable[[], Iterable[Sample]],
        store: Store,
        arms: Mapping[str, ArmOutputs],
        failures: Failures,
        given: Mapping[str, GivenScore] | None = None,
    ) -> None:
        """`samples` come task by task, and `store` has their files. The first arm is the baseline.

        `given` has the secondary measures whose scores came with the results.
        """
        self.design, self._samples, self._store = design, samples, store
        self._failures, self._given = failures, given or {}
        self.members = list(members)
        self.members = [
            Member(measure, judge.for_samples(own))
            for (measure, judge), own in self._with_samples()
        ]
        self._deciding = {one.measure.task: one for one in self.members if not one.measure.name}
        self._secondary = [one for one in self.members if one.measure.name]
        for measure, judge in self.members:
            if judge.pairwise and len(arms) < 2:
                raise InputError(
                    f"{measure.key}.pairwise needs a baseline and another arm. Add one, or "
                    "unset it."
                )
        self._submitters = self._submitters_of(arms)

    @property
    def asks_model(self) -> bool:
        """Whether any of its judges is a model."""
        return any(judge.asks_model for _, judge in self.members)

    @property
    def runs_code(self) -> bool:
        """Whether any of its judges runs the replies' code."""
        return any(judge.declared.runs_code for _, judge in self.members)

    def members_of(self, task: str) -> list[Member]:
        """Return the members that rule on a task, the one that decides first."""
        deciding = self._deciding.get(task) or self._deciding.get("")
        return [deciding, *self._secondary] if deciding else self._secondary

    def controls(
        self, judging: Judging, wanted: Callable[[Member], bool] = bool, remedy: str = ""
    ) -> list[ControlsReport]:
        """Put its controls before each `wanted` judge. `remedy` ends a secondary one's errors."""
        reports, judging = [], self._quickest(judging)
        for member, samples in self._with_samples():
            (measure, judge), unparsable = member, self._failures.unparsable
            if not wanted(member):
                continue
            try:
                report = face_controls(
                    judge,
                    samples,
                    self._store,
                    judging,
                    measure.waive,
                    unparsable,
                    measure.name or None,
                    getattr(judging, "owes", None),
                )
            except InputError as error:
                advice = remedy.format(name=measure.name) if measure.name else ""
                raise InputError(f"{error}{advice}") from None
            reports.append(replace(report, task=measure.task or None))
        return reports

    def score(self, results: Iterable[ArmResult], judging: Judging) -> Generator[Score]:
        """Give each result's Score, in order. With no judge to decide, it keeps its own status."""
        judging = self._quickest(judging)
        if self._deciding and not (self._secondary or self._given):
            return score_all(self._submissions(results), judging)
        return self._merged_scores(results, judging)

    def cost(
        self, results: Results, on_controls: "ModelJudging", on_rows: "ModelJudging"
    ) -> Iterator[tuple[Member, "Unpaid"]]:
        """Give each model judge with the calls that its controls and these results still need."""
        for member, controls in self._model_judges(on_controls):
            rows = self._requests(member.judge, results)
            yield (
                member,
                on_controls.unpaid(member.judge, controls) + on_rows.unpaid(member.judge, rows),
            )

    def check_kept(
        self, results: Results, judging: "ModelJudging", is_new: bool
    ) -> Mapping[str, "Change"]:
        """Check the model judges' kept rulings, and return the keys of those that have changed."""

        def requests(judge: LoadedJudge, controls: list[JudgeRequest]) -> Iterable[JudgeRequest]:
            return chain(controls, self._requests(judge, results))

        work = [
            (one.judge, partial(requests, one.judge, own))
            for one, own in self._model_judges(judging)
        ]
        return judging.check_kept(work, is_new)

    def _quickest(self, judging: Judging) -> Judging:
        return on_every_core if judging is in_this_process and self.runs_code else judging

    def _with_samples(self) -> Iterator[tuple[Member, Iterable[Sample]]]:
        """Yield each member with its samples, which must be read before the next is taken."""
        task_of, own = self.design.task_of, {one.measure.task for one in self.members} - {""}
        by_task = groupby(self._samples(), lambda sample: task_of(sample.sample_id))
        for member in self.members:
            if task := member.measure.task:
                yield member, list(next(samples for name, samples in by_task if name == task))
            elif own and not member.measure.name:
                yield member, (one for one in self._samples() if task_of(one.sample_id) not in own)
            else:
                yield member, self._samples()

    def _model_judges(self, judging: "ModelJudging") -> Iterator[tuple[Member, list[JudgeRequest]]]:
        """Yield each model judge with the requests that its controls make of it."""
        for member, samples in self._with_samples():
            if member.judge.asks_model:
                for sample in (samples := list(samples)):
                    member.judge.check_sample(sample)
                made = trials(member.judge, samples, self._store)
                due = unless_put_off(member.judge, made, judging.owes)
                yield member, [one.request for one in due]

    def _requests(self, judge: LoadedJudge, results: Results) -> Iterator[JudgeRequest]:
        return (one.request for one in self._submissions(results()) if one.scorer.judge is judge)

    def _submitters_of(self, arms: Mapping[str, ArmOutputs]) -> dict[str, dict[str, list[_Submit]]]:
        rivals = defaultdict[tuple[str, str], Rivals](Rivals)

        def submitter(member: Member, arm: str, task: str) -> _Submit:
            (measure, judge), outputs = member, arms[arm]
            extract, key = outputs.extract[task], outputs.extract_key
            if measure.rules is None:
                scorer = Scorer(judge, extract, self._failures, outputs.store, key)
            else:
                if measure.rules.extract is not None:
                    extract, key = (
                        measure.rules.extract or None,
                        f"secondary.{measure.name}.extract",
                    )
                scorer = Scorer(judge, extract, store=outputs.store, key=key, secondary=True)
            if judge.pairwise:
                baseline = outputs.rival or next(iter(arms))
                return partial(rivals[measure.key, baseline].submit, scorer, arm == baseline)
            return scorer.submit

        return {
            arm: {
                task: [submitter(member, arm, task) for member in self.members_of(task)]
                for task in self.design.tasks or [""]
            }
            for arm in arms
        }

    def _submissions(self, results: Iterable[ArmResult]) -> Iterator[PendingScore]:
        submitters, task_of, is_suite = self._submitters, self.design.task_of, self.design.tasks
        for arm, sample, result in results:
            for submit in submitters[arm][task_of(sample.sample_id) if is_suite else ""]:
                yield submit(sample, result)

    def _merged_scores(self, results: Iterable[ArmResult], judging: Judging) -> Generator[Score]:
        names = [measure.name for measure, _ in self._secondary]
        submitted, waiting = tee(results)
        with closing(score_all(self._submissions(submitted), judging)) as scores:
            for arm, _, result in waiting:
                score = next(scores) if self._deciding else unscored(result, result.status, None)
                others = dict(zip(names, islice(scores, len(names)), strict=True))
                secondary = {name: one.score for name, one in others.items()}
                secondary |= {name: given(arm, result) for name, given in self._given.items()}
                yield _with_secondary(score, others, secondary)


def _with_secondary(
    score: Score, others: Mapping[str, Score], secondary: dict[str, float | None]
) -> Score:
    every = (score, *others.values())
    return replace(
        score,
        secondary=secondary,
        secondary_parts={name: one.parts for name, one in others.items() if one.parts},
        secondary_reasons={name: one.reason for name, one in others.items() if one.reason},
        judged_by="; ".join(filter(None, (one.judged_by for one in every))) or None,
        unsteady=any(one.unsteady for one in every),
    )
