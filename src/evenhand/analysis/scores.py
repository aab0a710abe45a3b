"""One score for each sample in each arm, and the estimates and differences that follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.analysis.align import Aligned, AlignedArm, Mask
from evenhand.analysis.inference import (
    Groups,
    Inference,
    Values,
    clipped,
    floored,
    mean_difference,
    mean_interval,
    within,
)
from evenhand.analysis.intervals import ALPHA
from evenhand.analysis.medians import median_difference, median_interval, median_ties
from evenhand.analysis.phrases import count, short
from evenhand.analysis.rules import USUAL, Rules
from evenhand.analysis.strata import Strata
from evenhand.errors import InputError
from evenhand.records.judging import Scale
from evenhand.records.protocol import OVER_REPEATS
from evenhand.records.report import Estimate

TIE = 0.5


@dataclass(frozen=True)
class Scores:
    """Repeats are averaged within a sample. The first arm is the baseline."""

    values: dict[str, Values]
    scale: Scale
    right_wrong: bool = False
    """Every row scored 0 or 1."""
    against_baseline: bool = False
    """A score is a win (1), tie or loss (0) against the baseline, which always ties."""
    median: bool = False
    groups: Groups = None
    unranked: tuple[str, ...] = ()
    """Arms that are there for scale, and would win by doing nothing."""
    tasks: Groups = None
    """Numbers each sample's task from 0. A score is then the mean of the tasks' means."""
    rules: Rules = USUAL

    @property
    def baseline(self) -> str:
        return next(iter(self.values))

    @property
    def n(self) -> int:
        return len(self.values[self.baseline])

    @property
    def sign(self) -> int:
        """Turns a difference into a gain."""
        return 1 if self.scale.better == "higher" else -1

    @property
    def ranked(self) -> list[str]:
        return [arm for arm in self.values if arm not in self.unranked]

    @property
    def challengers(self) -> list[str]:
        """The arms that are compared with the baseline."""
        others = list(self.values)[1:]
        return [arm for arm in others if arm not in self.unranked] or others

    @property
    def closed(self) -> bool:
        return self.scale.low is not None and self.scale.high is not None

    @cached_property
    def price_of_looks(self) -> float:
        """What a p-value is multiplied by, beyond the number of comparisons."""
        shares = max(len(self.challengers), 1) * (1 - self.rules.level)
        return ALPHA / shares if self.rules.sequential else 1.0

    @cached_property
    def strata(self) -> Strata | None:
        several = self.tasks is not None and self.tasks.any()
        return Strata(self.tasks, self.groups) if self.tasks is not None and several else None

    @cached_property
    def tied(self) -> list[str]:
        """The arms whose median can show no equivalence."""
        checked = self.median and self.rules.method > 1
        return [arm for arm, values in self.values.items() if checked and median_ties(values)]

    def where(self, samples: Mask | NDArray[np.intp]) -> "Scores":
        values = {arm: scores[samples] for arm, scores in self.values.items()}
        groups, tasks = (
            None if codes is None else pd.factorize(codes[samples])[0]
            for codes in (self.groups, self.tasks)
        )
        return replace(self, values=values, groups=groups, tasks=tasks)

    def score(self, arm: str) -> float:
        values = self.values[arm]
        if self.strata:
            return float(self.strata.means(values).mean())
        return float(np.median(values) if self.median else values.mean())

    def difference(self, arm: str, other: str) -> float:
        return self.score(arm) - self.score(other)

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        values, low, high = self.values[arm], self.scale.low, self.scale.high
        if self.against_baseline:
            ends = None if arm == self.baseline else self.infer(arm, self.baseline).interval
            interval = ends and (TIE + ends[0], TIE + ends[1])
        elif self.strata:
            found = self.strata.infer(values, self.span(arm), self.right_wrong, False, self.rules)
            interval = clipped(found.interval, low, high)
        elif self.median:
            interval = median_interval(values, self.groups)
        else:
            interval = mean_interval(values, self.groups, self.right_wrong, low, high, self.rules)
        return Estimate(n=self.n, score=self.score(arm), interval=interval)

    def infer(self, arm: str, other: str) -> Inference:
        """About `arm` minus `other`."""
        differences = minus(self.values[arm], self.values[other])
        if self.median:
            found = median_difference(self.values[arm], self.values[other], self.groups)
            if arm in self.tied or other in self.tied:
                found = replace(found, interval_90=None)
            return floored(found, differences, self.groups) if self.rules.method > 1 else found
        win = 1.0 if self.right_wrong or self.against_baseline else None
        if self.against_baseline and self.baseline in (arm, other):
            win = TIE
        span = win or self.span(arm)
        if not self.strata:
            return mean_difference(
                differences, self.groups, win, span, closed=self.closed, rules=self.rules
            )
        found = self.strata.infer(differences, span, bool(win), self.closed, self.rules)
        found = floored(found, differences, self.groups)
        return within(found, span) if win or self.closed else found

    def gains(self, arm: str) -> Values:
        """For each sample, how much better than the baseline the arm did."""
        return self.sign * minus(self.values[arm], self.values[self.baseline])

    def as_wins(self) -> "Scores":
        wins = {arm: TIE + TIE * np.sign(self.gains(arm)) for arm in self.values}
        return replace(self, values=wins, scale=Scale(), right_wrong=False, against_baseline=True)

    def span(self, arm: str | None = None) -> float:
        """The most by which two scores could differ: on an open range, as far as the arm's do."""
        if self.scale.low is not None and self.scale.high is not None:
            return self.scale.high - self.scale.low
        return float(np.ptp(self.values[arm or self.baseline])) if self.n else 0.0


def both_sets(study: Aligned, scale: Scale) -> tuple[Scores, Scores]:
    """The intersection and the full set, as the protocol's aggregate has them."""
    aggregate, scores = study.protocol.metric.aggregate, judged(study, scale)
    if aggregate in OVER_REPEATS:
        full = replace(scores, values={arm.name: _passes(study, arm) for arm in study.arms})
        return full.where(study.common), full
    common = scores.where(study.common)
    full = with_failures(study, scores, worst_score(study, scale))
    if aggregate == "win_rate" and len(study.arms) > 1 and not scores.against_baseline:
        return common.as_wins(), full.as_wins()
    return common, full


def of_study(study: Aligned, values: dict[str, Values], scale: Scale, **kind: Any) -> Scores:
    """Any measure, over all of a study's samples."""
    return Scores(
        values,
        scale,
        groups=study.groups,
        unranked=study.protocol.resize_only,
        tasks=study.task_codes,
        rules=study.rules,
        **kind,
    )


def pass_rate(right: int, repeats: int, k: int, every: bool = False) -> float:
    """The chance that any, or `every` one, of k repeats drawn from these is right."""
    if every:
        return comb(right, k) / comb(repeats, k)
    return 1 - comb(repeats - right, k) / comb(repeats, k)


def _passes(study: Aligned, arm: AlignedArm) -> Values:
    """A failed repeat is a wrong one."""
    metric, scores = study.protocol.metric, arm.rows["score"].to_numpy()
    k = metric.k or 1
    if not all_right_or_wrong(scores[arm.ok_rows]):
        raise InputError(
            f"{metric.aggregate} needs scores that are right (1) or wrong (0), and {arm.name} has "
            "others. Use the mean, or a judge that gives only those two."
        )
    repeats = np.bincount(arm.positions, minlength=arm.n)
    right = np.bincount(arm.positions[arm.ok_rows & (scores == 1)], minlength=arm.n)
    if (few := arm.ok & (repeats < k)).any():
        raise InputError(
            f"k is {k}, but {arm.name} has {count(repeats[few][0], 'repeat')} of the sample "
            f'"{short(study.first_ids(few)[0])}". Give every sample {k} or more rows, numbered in '
            "`repeat`, or lower k."
        )
    most = repeats.max(initial=0) + 1
    codes, seen = pd.factorize(np.maximum(repeats, k) * most + right)
    every = metric.aggregate == "pass_all_k"
    rates = [pass_rate(int(key % most), int(key // most), k, every) for key in seen]
    return np.asarray(np.take(rates, codes), dtype=np.float64)


def worst_score(study: Aligned, scale: Scale) -> float | None:
    return worst_of(_row_scores(study), scale)


def worst_of(seen: Values, scale: Scale) -> float | None:
    """The end of the judge's range, or the worst seen where it has none."""
    end, worst = (scale.low, np.min) if scale.better == "higher" else (scale.high, np.max)
    if end is not None:
        return end
    return float(worst(seen)) if len(seen) else None


def judged(study: Aligned, scale: Scale) -> Scores:
    """The judge's own scores over each sample's ok repeats; NaN where it has none."""
    values = {arm.name: arm.scores for arm in study.arms}
    pairwise = study.protocol.judge is not None and study.protocol.judge.pairwise
    return of_study(
        study,
        values,
        scale,
        right_wrong=is_right_or_wrong(_row_scores(study), scale),
        against_baseline=pairwise,
        median=study.protocol.metric.aggregate == "median" and not pairwise,
    )


def with_failures(study: Aligned, scores: Scores, worst: float | None) -> Scores:
    """The full set: each failed repeat, and each sample with no row, gets the worst score."""
    if worst is None:
        return scores.where(np.zeros(scores.n, dtype=bool))
    values = {
        arm.name: np.nan_to_num(
            arm.mean(np.where(arm.ok_rows, arm.rows["score"], worst)), nan=worst
        )
        for arm in study.arms
    }
    if scores.against_baseline:
        # With no baseline output to judge against, an answer wins and a failure ties.
        answered = study.arms[0].ok
        for arm in study.arms[1:]:
            values[arm.name] = np.where(answered, values[arm.name], np.where(arm.ok, 1.0, TIE))
        values[scores.baseline] = np.full(scores.n, TIE)
    return replace(scores, values=values, right_wrong=scores.right_wrong and worst in (0, 1))


def all_right_or_wrong(scores: Values) -> bool:
    return bool(((scores == 0) | (scores == 1)).all())


def is_right_or_wrong(scores: Values, scale: Scale) -> bool:
    """On a wider scale, such as drift's, a run of zeros is no run of wrong answers."""
    return (scale.high or 1) <= 1 and all_right_or_wrong(scores)


def _row_scores(study: Aligned) -> Values:
    return np.concatenate([arm.rows["score"].to_numpy()[arm.ok_rows] for arm in study.arms])


def minus(one: Values, other: Values) -> Values:
    """Means of the same repeats in another order can differ by rounding, and are a tie."""
    return np.where(np.isclose(one, other, rtol=1e-12, atol=0), 0.0, one - other)
