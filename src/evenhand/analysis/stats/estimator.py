"""Defines what every estimator gives: an estimate for an arm, and a comparison of two."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.analysis.align import Mask
from evenhand.analysis.rules import USUAL, Rules
from evenhand.analysis.stats.inference import Groups, Inference, Values
from evenhand.analysis.stats.intervals import ALPHA
from evenhand.core.records.judging import Scale
from evenhand.core.records.report import Estimate, Interval

TIE = 0.5

Kind = TypeVar("Kind", bound="Estimator")


@dataclass(frozen=True)
class Estimator:
    """One value for each sample in each arm, and the method that turns them into intervals.

    Repeats are averaged within a sample. The first arm is the baseline. `scores.py` chooses the
    kind once for each measure, and `support.py` says which designs each kind supports.
    """

    allows_for_unseen_losses: ClassVar[bool] = True
    """Its interval for a margin has room for total losses that the samples could have missed."""

    values: dict[str, Values]
    scale: Scale
    right_wrong: bool = False
    """Every row scored 0 or 1."""
    against_baseline: bool = False
    """A score is a win (1), tie or loss (0) against the baseline, which always ties."""
    groups: Groups = None
    unranked: tuple[str, ...] = ()
    """Arms that are there for scale, and would win by doing nothing."""
    tasks: Groups = None
    """Numbers each sample's task from 0. A score is then the mean of the tasks' means."""
    rules: Rules = USUAL
    ends: Interval | None = None
    """The range for a margin, where it is not the scale's own: see `margin_range`."""
    at_ends: bool = False
    """Every row scored one of the `ends`, as right and wrong do on a scale from 0 to 100."""
    positions: NDArray[np.intp] | None = None
    """Each sample's place in the manifest. None where the scores cover all of it."""
    replicates: dict[str, Values] = field(default_factory=dict)
    """For each arm that has them, a column for each. Its `values` are the rows' means."""
    shared: bool = False
    """The arms have the same replicates, column by column."""

    def score(self, arm: str) -> float:
        """Sum up one arm's values."""
        raise NotImplementedError

    def estimate(self, arm: str) -> Estimate:
        """Give one arm's score with its interval."""
        raise NotImplementedError

    def compare(self, arm: str, other: str) -> Inference:
        """Give the intervals and the p-value of `arm` minus `other`."""
        raise NotImplementedError

    def difference(self, arm: str, other: str) -> float:
        """Subtract the other arm's score from this one's."""
        return self.score(arm) - self.score(other)

    def replicate_scores(self, arm: str) -> list[float]:
        """Sum up each of an arm's replicates."""
        columns = self.table(arm).T
        return [replace(self, values={arm: column}).score(arm) for column in columns]

    def table(self, arm: str) -> Values:
        """Give an arm's values with a column for each replicate, or with one column."""
        return self.replicates.get(arm, self.values[arm][:, None])

    def with_tables(self, tables: Mapping[str, Values]) -> Self:
        """Give these arms new values, each as a `table`."""
        values = {arm: table.mean(axis=1) for arm, table in tables.items()}
        kept = {arm: table for arm, table in self.replicates.items() if arm not in tables}
        several = {arm: table for arm, table in tables.items() if table.shape[1] > 1}
        return replace(self, values=self.values | values, replicates=kept | several)

    def recast(self, kind: type[Kind], **more: Any) -> Kind:
        """Make another kind of estimator of the same values, with the fields that it adds."""
        return kind(**{one.name: getattr(self, one.name) for one in fields(Estimator)} | more)

    def without_outages(self, tables: Mapping[str, Values]) -> Self:
        """Leave these arms' outages out, given their values without them."""
        return self.with_tables(tables)

    @property
    def tied(self) -> list[str]:
        """The arms whose scores are too coarse for this method to show equivalence."""
        return []

    @property
    def baseline(self) -> str:
        """The name of the first arm."""
        return next(iter(self.values))

    @property
    def n(self) -> int:
        """The number of samples."""
        return len(self.values[self.baseline])

    @property
    def sign(self) -> int:
        """The factor that turns a difference into a gain."""
        return 1 if self.scale.better == "higher" else -1

    @property
    def ranked(self) -> list[str]:
        """The arms that can win."""
        return [arm for arm in self.values if arm not in self.unranked]

    @property
    def challengers(self) -> list[str]:
        """The arms that are compared with the baseline."""
        others = list(self.values)[1:]
        return [arm for arm in others if arm not in self.unranked] or others

    @property
    def closed(self) -> bool:
        """Whether the scale has both ends."""
        return self.scale.low is not None and self.scale.high is not None

    @cached_property
    def price_of_looks(self) -> float:
        """What a p-value is multiplied by for early looks, beyond the number of comparisons."""
        shares = max(len(self.challengers), 1) * (1 - self.rules.level)
        return ALPHA / shares if self.rules.sequential else 1.0

    def where(self, samples: Mask | NDArray[np.intp]) -> Self:
        """Keep only these samples."""
        values = {arm: scores[samples] for arm, scores in self.values.items()}
        groups, tasks = (
            None if codes is None else pd.factorize(codes[samples])[0]
            for codes in (self.groups, self.tasks)
        )
        positions = self.in_manifest(np.arange(self.n))[samples]
        tables = {arm: table[samples] for arm, table in self.replicates.items() if arm in values}
        kept = replace(self, values=values, replicates=tables)
        return replace(kept, groups=groups, tasks=tasks, positions=positions)

    def in_manifest(self, samples: NDArray[np.intp]) -> NDArray[np.intp]:
        """Give the places in the manifest of these of the scores' samples."""
        return samples if self.positions is None else self.positions[samples]

    def for_choice(self) -> Self:
        """Make the interval for a margin allow for a choice among several arms."""
        return replace(self, rules=replace(self.rules, level_90=self.rules.level_for_choice))

    def gains(self, arm: str) -> Values:
        """Give, for each sample, how much better than the baseline the arm did."""
        return self.sign * minus(self.values[arm], self.values[self.baseline])

    def as_wins(self) -> Self:
        """Turn each value into a win, a tie or a loss against the baseline's."""
        theirs = self.table(self.baseline)
        gains = {arm: self.sign * minus(self.table(arm), theirs) for arm in self.values}
        wins = self.with_tables({arm: TIE + TIE * np.sign(one) for arm, one in gains.items()})
        return replace(wins, scale=Scale(), right_wrong=False, against_baseline=True, ends=None)

    def span(self, arm: str | None = None) -> float:
        """Give the most by which two scores could differ. On an open range, the arm's own do."""
        if self.scale.low is not None and self.scale.high is not None:
            return self.scale.high - self.scale.low
        return float(np.ptp(self.values[arm or self.baseline])) if self.n else 0.0


def minus(one: Values, other: Values) -> Values:
    """Subtract values. Means of the same repeats in another order differ by rounding, and tie."""
    return np.where(np.isclose(one, other, rtol=1e-12, atol=0), 0.0, one - other)
