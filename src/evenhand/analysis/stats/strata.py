"""Estimates the mean of the tasks' means. The tasks are fixed, so only the samples vary."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.analysis.rules import Rules
from evenhand.analysis.stats.inference import (
    Groups,
    Inference,
    Values,
    for_margin,
    from_errors,
    wider,
    with_unseen,
)


@dataclass(frozen=True)
class Strata:
    """The samples' tasks and groups. A unit is a group, or else a sample.

    `tasks` numbers each sample's task from 0.
    """

    tasks: NDArray[np.intp]
    groups: Groups = None

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.tasks)

    @cached_property
    def weights(self) -> Values:
        """Each sample's weight in the mean."""
        return np.asarray(1 / (len(self.sizes) * self.sizes[self.tasks]))

    def means(self, values: Values) -> Values:
        """Return each task's mean."""
        return np.bincount(self.tasks, values) / self.sizes

    def shifts(self, values: Values) -> Values:
        """Return how far leaving out each unit moves the mean.

        Their squares add up to its variance.
        """
        cells, unit, _, weights = self._cells
        within = np.bincount(cells, values - self.means(values)[self.tasks])
        return np.bincount(unit, within * weights).astype(np.float64)

    def variances(self, values: Values) -> Values:
        """Return what each task adds to the variance of the mean, were no group in two tasks."""
        cells, _, task, weights = self._cells
        within = np.bincount(cells, values - self.means(values)[self.tasks])
        return np.bincount(task, (within * weights) ** 2).astype(np.float64)

    def units_among(self, samples: NDArray[np.intp]) -> NDArray[np.intp]:
        """Count, in each task, the units that hold one of these samples."""
        cells, _, task, _ = self._cells
        return np.bincount(task[np.unique(cells[samples])], minlength=len(self.sizes))

    @cached_property
    def freedom(self) -> float:
        return float(min(satterthwaite(self._units), max(self._cells[1].max(), 1)))

    def unseen(self, padded: bool) -> float:
        """Return the variance that the samples cannot show, where two scores differ by 1 at most.

        A task of one unit could lie anywhere. Padding is two more units in the smallest task.
        """
        lone = int((self._units == 1).sum())
        return (lone + padded * 2 / int(self._units.min()) ** 2) / len(self.sizes) ** 2

    def infer(
        self, values: Values, span: float, padded: bool, closed: bool, rules: Rules
    ) -> Inference:
        """Return the interval and p-value of the mean of the tasks' means.

        On a `closed` range, the interval for a margin is padded in any case.
        """
        shifts, mean = self.shifts(values), float(self.means(values).mean())
        seen = float(shifts @ shifts)
        steady = sqrt(seen) <= 1e-12 * float(np.abs(values).max())
        if steady and not span and not mean:
            return Inference("no variation")
        method = f"{'paired' if self.groups is None else 'cluster-robust'} t, mean over tasks"

        def at(padded: bool) -> Inference:
            error = sqrt(seen + span**2 * self.unseen(padded))
            return from_errors(method, mean, error, error, self.freedom, rules)

        found = at(padded or steady)
        if closed:
            found = for_margin(found, at(True), mean, shifts, rules)
            found = with_unseen(found, mean, span, self._units.min() * len(self.sizes), rules)
        if self.groups is None:
            return found
        return wider(self.ungrouped.infer(values, span, padded, closed, rules), found)

    @cached_property
    def ungrouped(self) -> "Strata":
        return replace(self, groups=None)

    @cached_property
    def _units(self) -> NDArray[np.intp]:
        return np.bincount(self._cells[2])

    @cached_property
    def _cells(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp], Values]:
        """A cell is a unit's part of a task: each sample's cell; each cell's unit, task, weight."""
        count = len(self.sizes)
        if self.groups is None:
            cells = unit = np.arange(len(self.tasks))
            task = self.tasks
        else:
            cells, keys = pd.factorize(self.groups * count + self.tasks)
            unit, task = np.divmod(keys, count)
        units, rest = np.bincount(task)[task], self.sizes[task] - np.bincount(cells)
        return cells, unit, task, np.sqrt((units - 1) / units) / np.maximum(rest, 1) / count


def satterthwaite(units: NDArray[np.intp]) -> float:
    """Return the degrees of freedom of a mean of tasks that vary alike. Small ones count most."""
    return float((1 / units).sum() ** 2 / (1 / (units**2 * np.maximum(units - 1, 1))).sum())
