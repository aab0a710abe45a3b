"""Compares arms so that none gains by another's outage, which says nothing about a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import asdict

from evenhand.analysis.align import Aligned, AlignedArm, Mask
from evenhand.analysis.decision.requirements import corrected_view
from evenhand.analysis.decision.verdicts import against_baseline, by_task, view_of
from evenhand.analysis.describe import replicates_of
from evenhand.analysis.scores import as_aggregated, passes
from evenhand.analysis.stats.estimator import Estimator
from evenhand.analysis.stats.inference import Values
from evenhand.core.records.protocol import OVER_REPEATS
from evenhand.core.records.report import (
    Comparison,
    Qualifying,
    QualifyingComparison,
    Report,
    TaskReport,
    Verdict,
    View,
)


@dataclass(frozen=True)
class Outages:
    """A study's scores, read with one arm's outages left out, or with two arms'."""

    study: Aligned
    full: Estimator
    """Every sample, a failure given the `worst` score. They are not yet turned into wins."""
    worst: float | None

    @cached_property
    def cautious(self) -> Estimator:
        """The scores without the baseline's outages. Every other failure keeps the worst score."""
        baseline = self.full.baseline
        if self.lost_tasks:
            return as_aggregated(self.study, self.full.where(np.zeros(self.full.n, dtype=bool)))
        return self._answered_by([baseline], list(self.full.values))

    def without(self, arm: str, other: str) -> Estimator:
        """Return these two arms' scores, without the outages of either."""
        names = list(dict.fromkeys([self.full.baseline, other, arm]))
        # A win is over the baseline's answer, whichever two arms are then compared.
        wins = self.full.against_baseline or self.study.protocol.metric.aggregate == "win_rate"
        return self._answered_by(names if wins else [other, arm], names)

    def struck(self, arm: str) -> bool:
        """Return whether the arm had any outage."""
        return arm in self._answered

    def of(self, arm: AlignedArm) -> Mask:
        """Return the samples on which the arm had an outage, less those that no arm is held to."""
        return arm.had_outage & ~self.study.user_failed

    @cached_property
    def lost_tasks(self) -> tuple[str, ...]:
        """The tasks of a suite in which the baseline had nothing but outages."""
        kept = self._kept([self.full.baseline])
        tasks = self.study.tasks.items() if self.struck(self.full.baseline) else ()
        return tuple(name for name, samples in tasks if len(samples) and not kept[samples].any())

    def _answered_by(self, answering: list[str], arms: list[str]) -> Estimator:
        values = {arm: self.full.values[arm] for arm in arms}
        answered = {arm: self._answered[arm] for arm in answering if self.struck(arm)}
        scores, kept = replace(self.full, values=values), self._kept(answering)
        if answered or not kept.all():
            scores = scores.without_outages(answered).where(kept)
        return as_aggregated(self.study, scores)

    def _kept(self, arms: list[str]) -> Mask:
        kept = ~self.study.user_failed[: self.full.n]
        for arm in filter(self.struck, arms):
            kept &= ~np.isnan(self._answered[arm]).any(axis=1)
        return kept

    @cached_property
    def _answered(self) -> dict[str, Values]:
        """For each arm that had outages, its table without them. NaN where nothing is left."""
        arms = self.study.arms if self.full.n else ()
        return {arm.name: self._without_outages(arm) for arm in arms if self.of(arm).any()}

    def _without_outages(self, arm: AlignedArm) -> Values:
        if self.full.against_baseline:
            # A pairwise judge holds a repeat against the baseline's, so the sample goes whole.
            return np.where(arm.had_outage[:, None], np.nan, self.full.table(arm.name))
        if self.study.protocol.metric.aggregate in OVER_REPEATS:
            return passes(self.study, arm, without_outages=True)
        assert self.worst is not None
        return arm.table(np.where(arm.ok_rows, arm.rows["score"], self.worst), ~arm.outage_rows)


def qualifying(outages: Outages, on_all: View) -> Qualifying:
    """Make the comparisons that say whether each arm qualifies. `on_all` is the full set's view."""
    scores, margin = outages.cautious, outages.study.protocol.metric.margin
    baseline, arms = scores.baseline, scores.challengers
    view = view_of(scores, margin) if outages.struck(baseline) else on_all
    answered: dict[str, Comparison] = {}
    if any(map(outages.struck, arms)):
        pairs = {arm: outages.without(arm, baseline) for arm in arms}
        answered = against_baseline(pairs, scores, margin)
    several = len(arms) + scores.rules.earlier_tries > 1
    choosing = scores.for_choice() if margin is not None and several else None
    better_at_first = set[str]()
    if rules := scores.rules.without_tries:
        first = view_of(replace(scores, rules=rules), margin).comparisons
        better_at_first = {one.arm for one in first if one.verdict == "better"}

    def compared(one: Comparison) -> QualifyingComparison:
        even = answered[one.arm] if outages.struck(one.arm) else None
        return msgspec.structs.replace(
            QualifyingComparison(**asdict(one)),
            verdict=_verdict(one.verdict, (even or one).verdict),
            regressed=(),
            interval_for_choice=(
                choosing.compare(one.arm, baseline) if choosing else one
            ).interval_90,
            without_outages=even,
            better_but_for_tries=one.arm in better_at_first and one.verdict != "better",
        )

    return Qualifying(
        arms=view.arms,
        comparisons=tuple(map(compared, view.comparisons)),
        n_baseline_outages=int(outages.of(outages.study.arms[0]).sum()),
        lost_tasks=outages.lost_tasks,
    )


def with_details(report: Report, outages: Outages) -> Qualifying | None:
    """Add the tasks and the replicates' spread to what decides, so that a table can show it."""
    scores, study = outages.cautious, outages.study
    if not report.qualifying or not scores.n or corrected_view(report):
        return report.qualifying

    def fair(task: TaskReport, answered: TaskReport) -> TaskReport:
        comparisons = tuple(
            msgspec.structs.replace(one, verdict=_verdict(one.verdict, even.verdict))
            if outages.struck(one.arm)
            else one
            for one, even in zip(task.comparisons, answered.comparisons, strict=True)
        )
        return msgspec.structs.replace(task, comparisons=comparisons)

    tasks = report.tasks
    if tasks and (study.user_failed.any() or any(arm.failed.any() for arm in study.arms)):
        tasks = {name: fair(one, tasks[name]) for name, one in by_task(study, scores).items()}
    each = {arm.name: replicates_of(arm, scores) for arm in study.arms}
    sd = {arm: one.sd for arm, one in each.items() if one and one.sd is not None}
    return msgspec.structs.replace(report.qualifying, tasks=tasks, sd=sd)


def _verdict(cautious: Verdict, answered: Verdict) -> Verdict:
    """Join the verdicts with and without an arm's own outages.

    Those can keep it from a verdict, but never make it worse or equivalent.
    """
    if cautious == "better":
        return cautious
    return answered if answered in ("worse", cautious) else "inconclusive"
