"""Sets up a comparison's panel from its options, and scores its rows with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from evenhand.config.measures import Measure, counting_judge, secondary_measures
from evenhand.config.replicates import check_can_be_paired
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_json
from evenhand.core.records.judging import ControlsReport, JudgeInfo
from evenhand.core.records.protocol import OVER_CORPUS
from evenhand.core.records.report import Cost
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.data.results.recording import Recording
from evenhand.engine.compare import checks, outcomes
from evenhand.engine.compare.judge_options import load, reads_extras, with_named_files
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.outcomes import Entries
from evenhand.engine.compare.recorded_scores import GivenColumn, given_scores, have_scores
from evenhand.engine.compare.replicates import Arms
from evenhand.engine.compare.sample_set import SampleSet
from evenhand.judges.builtin import NAMES
from evenhand.judges.panel import ArmOutputs, GivenScore, Member, Panel
from evenhand.judges.request import Judging, in_this_process

_DEFAULT_JUDGE = "exact"
_ABOUT_DEFAULT = (
    "The outputs are judged by exact, to which 12.0 is not 12. Choose another judge with --judge, "
    "such as number."
)


@dataclass(frozen=True)
class Chosen:
    """The judges that the options name."""

    members: list[Member]
    """The one that decides by default, then each task's own, and then the secondary ones."""
    asked: bool
    """The user named a judge to decide. If not, it judges only results that hold no scores."""

    @property
    def read_extras(self) -> bool:
        """Whether any of them may read the results' other columns."""
        return any(reads_extras(judge) for _, judge in self.members)

    @property
    def first_secondary(self) -> str | None:
        """The name of a secondary measure that has a judge, if there is one."""
        return next((measure.name for measure, _ in self.members if measure.name), None)


def load_judges(options: Options, workspace: Workspace) -> Chosen:
    """Load every judge that the options name."""
    ways = (options.judge, options.judge_options, options.task_judges)
    counts = options.aggregate in OVER_CORPUS
    if counts and (options.score or options.range or options.better):
        raise InputError(
            f"--aggregate {options.aggregate} is worked out from the outputs, and --score, --range "
            "and --better are for scores that the results already hold. Leave those out."
        )
    asked = any((*ways, options.extract, options.arm_extract, counts))
    if asked and (options.score or options.range or options.better):
        raise InputError(
            "--score, --range and --better are for scores that the results already hold, and "
            "--judge and --extract score the outputs again. Give one kind or the other."
        )
    deciding = Measure(waive=options.waive)
    named = [
        (deciding, options.judge or _DEFAULT_JUDGE, options.judge_options),
        *((replace(deciding, task=task), one, {}) for task, one in options.task_judges.items()),
        *((one, one.judge, {}) for one in _secondary(options) if one.judge is not None),
    ]
    members = []
    for measure, judge, given in named:
        if not measure.name and isinstance(judge, str) and judge in NAMES:
            judge = (counting_judge(options.aggregate, {"name": judge}) or {"name": judge})["name"]
        loaded = load(judge, given, measure.key, options.judge_timeout, workspace)
        members.append(Member(measure, loaded))
    return Chosen(members, asked)


class Measuring:
    """A comparison's panel, with the scores that came with its results.

    The judges that ask no model face their controls at once, and the others in `settle`.
    """

    def __init__(
        self,
        chosen: Chosen,
        arms: Arms,
        recordings: Mapping[str, Recording],
        known: SampleSet,
        options: Options,
        workspace: Workspace,
    ) -> None:
        self._recordings, self._known = recordings, known
        self._options, self._workspace = options, workspace
        self._is_judged = chosen.asked or not have_scores(recordings, options)
        self.failures = options.failures
        if not self._is_judged:  # Whatever gave the scores has ruled on refusals.
            self.failures = options.failures.model_copy(update={"refusals": None})
        columns = {
            name: GivenColumn(name, one, arms.wanted, known.suite)
            for name, one in options.secondary.items()
            if one.score is not None
        }
        members = _deciding(chosen.members, known.design.tasks) if self._is_judged else []
        members += [one for one in chosen.members if one.measure.name]
        given = {name: column.score_of for name, column in columns.items()}
        self.panel = self._panel_of(members, arms, given)
        _check_pairwise(members, arms, options)
        self._has_work = bool(members or given)
        infos = {measure.name: judge.info for measure, judge in self.panel.members}
        infos |= {name: column.info for name, column in columns.items()}
        self.secondary = tuple(one.as_protocol(infos.get(one.name)) for one in _secondary(options))
        self._controls = self.face_controls(in_this_process, of_models=False)
        self.cost: Cost | None = None
        """Of the model judges' calls."""

    @property
    def controls(self) -> list[ControlsReport]:
        """How each judge did on its controls, in the panel's order."""
        order = [(one.name or None, one.task or None) for one, _ in self.panel.members]
        return sorted(self._controls, key=lambda one: order.index((one.secondary, one.task)))

    @property
    def remarks(self) -> tuple[str, ...]:
        """What was chosen where no option said."""
        if self._is_judged:
            by_default = any(judge.key == "judge" for _, judge in self.panel.members)
            chosen = self._options.judge or self._options.aggregate in OVER_CORPUS
            return (_ABOUT_DEFAULT,) if by_default and not chosen else ()
        first = next(iter(self._recordings.values()))
        if self._options.score or not first.other_scorers:
            return ()
        others = " or ".join(first.other_scorers)
        return (f"The score is {first.scorer}. With --score it can be {others}.",)

    def judges(self, tables: Mapping[str, pd.DataFrame]) -> dict[str, JudgeInfo | None]:
        """Say what gave each task's scores. Of given scores, only their tables tell the scale."""
        tasks = self._known.design.tasks or ("",)
        if self._is_judged:
            return {task: self.panel.members_of(task)[0].judge.info for task in tasks}
        first = next(iter(self._recordings.values()))
        given = given_scores(first, tables, self._options, self._known.suite) if tables else None
        return dict.fromkeys(tasks, given)

    def face_controls(self, judging: Judging, of_models: bool) -> list[ControlsReport]:
        """Put their controls before the model judges, or before the others."""
        try:
            return self.panel.controls(judging, lambda one: one.judge.asks_model == of_models)
        except InputError as error:
            key, flags = "samples.columns: {reference: NAME}", "--columns reference=NAME"
            raise InputError(str(error).replace(key, f"--samples FILE {flags}")) from None

    def settle(self, entries: Entries) -> None:
        """Give each row its final status and scores. With a model judge, it takes all at once."""
        replied = outcomes.replied(entries, self.failures, to_judge=self._is_judged)
        if not self._is_judged:
            outcomes.as_given(replied, self._options, self._recordings)
        if self.panel.asks_model:
            self._ask_models(replied)
        elif self._has_work:
            self.score(replied, in_this_process)

    def score(self, entries: Entries, judging: Judging) -> None:
        """Put these rows before the panel, and write its scores into them."""
        scores = self.panel.score(outcomes.results_of(entries), judging)
        for score, (_, row, _) in zip(scores, entries, strict=True):
            if self._is_judged:
                row.take(score)
            else:
                row.take_secondary(score)

    def _ask_models(self, entries: Entries) -> None:
        from evenhand.engine.compare.model_judges import ask_models

        for _, judge in () if self._known.has_file else self.panel.members:
            for model in judge.models:
                checks.check_shown_alike(entries, model.options["shows"])
        name = f"compare-{sha256_json([self._known.digest, list(self._recordings)])[:12]}"
        reports, self.cost = ask_models(
            name,
            self.panel,
            entries,
            lambda judging: self.face_controls(judging, of_models=True),
            self.score,
            self._options,
            self._workspace,
        )
        self._controls += reports

    def _panel_of(
        self, members: list[Member], arms: Arms, given: Mapping[str, GivenScore]
    ) -> Panel:
        options, design, store = self._options, self._known.design, self._workspace.frozen_store()
        rivals = arms.rivals
        outputs = {
            arm: ArmOutputs(
                dict.fromkeys(design.tasks or [""], options.extract_of(arms.reported_as(arm))),
                "--arm-extract" if arms.reported_as(arm) in options.arm_extract else "--extract",
                Store(*store.folders, one.path.parent / "files"),
                rivals[arm],
            )
            for arm, one in arms.wanted.items()
        }
        samples: Iterable[Sample] = self._known.samples.values()
        members = [
            Member(measure, with_named_files(judge, samples, self._workspace))
            for measure, judge in members
        ]
        if any(measure.task for measure, _ in members):
            places = {task: place for place, task in enumerate(design.tasks)}
            samples = sorted(samples, key=lambda one: places[design.task_of(one.sample_id)])
        return Panel(members, design, lambda: samples, store, outputs, options.failures, given)


def _check_pairwise(members: Sequence[Member], arms: Arms, options: Options) -> None:
    pairwise = [measure.key for measure, judge in members if judge.pairwise]
    if options.length_counts and not pairwise:
        raise InputError("--length-counts is for a pairwise judge. Leave it out.")
    for key in pairwise:
        check_can_be_paired(key, arms.counts)


def _secondary(options: Options) -> list[Measure]:
    return secondary_measures(options.secondary, options.waive)


def _deciding(members: Sequence[Member], tasks: Sequence[str]) -> list[Member]:
    """Return the judges that decide, in the order of the tasks."""
    (default, *own) = (one for one in members if not one.measure.name)
    by_task = {one.measure.task: one for one in own}
    for task in by_task.keys() - set(tasks):
        raise InputError(f'--task-judge: there is no task "{task}". {suggest(task, tasks)}')
    # What a judge learns from the samples, such as a set of labels, differs from task to task.
    for task in tasks if default.judge.declared.learn else ():
        by_task.setdefault(task, Member(replace(default.measure, task=task), default.judge))
    rest = [] if tasks and len(by_task) == len(tasks) else [default]
    return [by_task[task] for task in tasks if task in by_task] + rest
