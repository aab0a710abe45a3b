"""Gives each sample's scores as the analysis has them, for the page to sort and filter by."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.analysis.align import Aligned
from evenhand.analysis.decision.outages import Outages
from evenhand.analysis.scores import both_sets, worst_score
from evenhand.analysis.secondary import estimator_of
from evenhand.analysis.stats.estimator import Estimator
from evenhand.analysis.stats.inference import Values
from evenhand.core.records.protocol import OVER_REPEATS

_Column = list[float | None]
"""A value for each of the samples that were asked for, or None where one has none."""


class PerSample(msgspec.Struct):
    """Each list has a column for each arm."""

    tasks: list[int]
    """Each sample's task, by its place in the protocol. It is empty outside a suite."""
    scores: list[_Column] = []
    """Over the repeats that are ok."""
    full_set: list[_Column] = []
    """With failures given the worst score. It is empty where nothing failed."""
    gains: list[_Column] = []
    """Over the baseline, as the decision counts. It is empty where the baseline had no outage."""
    secondary: list[list[_Column]] = []
    """For each secondary judge, on the samples where its arms were compared."""


def per_sample(study: Aligned, sample_ids: Sequence[str]) -> PerSample:
    """Pick these samples' scores out of a whole study's."""
    every = study.samples["sample_id"]
    ids = pa.array(every)
    at = pc.index_in(pa.array(sample_ids, ids.type), ids).to_numpy()
    protocol, tasks = study.protocol, np.zeros(len(every), dtype=int)
    for place, samples in enumerate(study.tasks.values()):
        tasks[samples] = place

    def column(values: Values) -> _Column:
        # Means of the same repeats in another order differ by rounding, and must tie.
        distinct, places = np.unique(values[at], return_inverse=True)
        rounded = [None if np.isnan(one) else float(f"{one:.12g}") for one in distinct]
        return [rounded[place] for place in places.tolist()]

    def columns(scores: Estimator) -> list[_Column]:
        wholes = [np.full(len(every), np.nan) for _ in study.arms]
        for arm, whole in zip(study.arms, wholes, strict=True):
            if arm.name in scores.values:
                whole[scores.in_manifest(np.arange(scores.n))] = scores.values[arm.name]
        return list(map(column, wholes))

    found = PerSample(tasks[at].tolist() if study.tasks else [])
    judged = (measure for measure in protocol.secondary or () if measure.judge)
    found.secondary = [columns(estimator_of(study, measure)[0]) for measure in judged]
    if protocol.judge is None:
        return found
    full, by_repeats = both_sets(study, protocol.judge.scale)[1], protocol.metric.aggregate
    found.scores = [
        column(
            np.where(arm.ok, full.values[arm.name], np.nan)
            if by_repeats in OVER_REPEATS
            else arm.scores
        )
        for arm in study.arms
    ]
    if any(arm.failed.any() for arm in study.arms):
        found.full_set = columns(full)
    if full.n and study.arms[0].had_outage.any():
        counted = Outages(study, full, worst_score(study, protocol.judge.scale)).cautious
        if counted.n:
            gains = {arm: counted.gains(arm) for arm in counted.values}
            found.gains = columns(replace(counted, values=gains))
    return found
