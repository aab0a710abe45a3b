"""One score for each sample in each arm, and the estimates and differences that follow."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, Mask
from evenhand.analysis.frames import BLANK
from evenhand.analysis.inference import (
    Groups,
    Inference,
    Values,
    mean_difference,
    mean_interval,
)
from evenhand.analysis.medians import median_difference, median_interval
from evenhand.records.judging import Scale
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
    def aggregate(self) -> str:
        return "win_rate" if self.against_baseline else "median" if self.median else "mean"

    def where(self, samples: Mask) -> "Scores":
        values = {arm: scores[samples] for arm, scores in self.values.items()}
        groups = None if self.groups is None else pd.factorize(self.groups[samples])[0]
        return replace(self, values=values, groups=groups)

    def score(self, arm: str) -> float:
        return float(np.median(self.values[arm]) if self.median else self.values[arm].mean())

    def estimate(self, arm: str) -> Estimate:
        if not self.n:
            return Estimate()
        if self.against_baseline:
            ends = None if arm == self.baseline else self.infer(arm, self.baseline).interval
            interval = ends and (TIE + ends[0], TIE + ends[1])
        elif self.median:
            interval = median_interval(self.values[arm], self.groups)
        else:
            low, high = self.scale.low, self.scale.high
            interval = mean_interval(self.values[arm], self.groups, self.right_wrong, low, high)
        return Estimate(n=self.n, score=self.score(arm), interval=interval)

    def infer(self, arm: str, other: str) -> Inference:
        """About `arm` minus `other`."""
        ours, theirs = self.values[arm], self.values[other]
        if self.median:
            return median_difference(ours, theirs, self.groups)
        if self.against_baseline:
            win = TIE if self.baseline in (arm, other) else 1.0
            return mean_difference(_minus(ours, theirs), self.groups, win)
        if self.right_wrong:
            return mean_difference(_minus(ours, theirs), self.groups, 1.0)
        return mean_difference(_minus(ours, theirs), self.groups, span=self._span(ours))

    def gains(self, arm: str) -> Values:
        """For each sample, how much better than the baseline the arm did."""
        return self.sign * _minus(self.values[arm], self.values[self.baseline])

    def as_wins(self) -> "Scores":
        wins = {arm: TIE + TIE * np.sign(self.gains(arm)) for arm in self.values}
        return Scores(
            wins, Scale(), against_baseline=True, groups=self.groups, unranked=self.unranked
        )

    def _span(self, seen: Values) -> float:
        if self.scale.low is not None and self.scale.high is not None:
            return self.scale.high - self.scale.low
        return float(np.ptp(seen)) if self.n else 0.0


def worst_score(study: Aligned, scale: Scale) -> float | None:
    """The end of the judge's range, or the worst seen where it has none."""
    end, worst = (scale.low, np.min) if scale.better == "higher" else (scale.high, np.max)
    if end is not None:
        return end
    seen = _row_scores(study)
    return float(worst(seen)) if len(seen) else None


def judged(study: Aligned, scale: Scale) -> Scores:
    """The judge's own scores over each sample's ok repeats; NaN where it has none."""
    values = {arm.name: arm.mean(arm.rows["score"], arm.ok_rows) for arm in study.arms}
    pairwise = study.protocol.judge is not None and study.protocol.judge.pairwise
    return Scores(
        values,
        scale,
        # On a wider scale, such as drift's, a run of zeros is no run of wrong answers.
        right_wrong=(scale.high or 1) <= 1 and all_right_or_wrong(_row_scores(study)),
        against_baseline=pairwise,
        median=study.protocol.metric.aggregate == "median" and not pairwise,
        groups=_groups(study),
        unranked=study.protocol.resize_only,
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


def _row_scores(study: Aligned) -> Values:
    return np.concatenate([arm.rows["score"].to_numpy()[arm.ok_rows] for arm in study.arms])


def _minus(one: Values, other: Values) -> Values:
    """Means of the same repeats in another order can differ by rounding, and are a tie."""
    return np.where(np.isclose(one, other, rtol=1e-12, atol=0), 0.0, one - other)


def _groups(study: Aligned) -> Groups:
    if study.protocol.metric.cluster is None:
        return None
    column = study.samples[f"column:{study.protocol.metric.cluster}"]
    # A sample that names no group is a group of its own.
    alone = -1 - np.arange(len(column))
    return pd.factorize(np.where(column == BLANK, alone, column.cat.codes))[0]
