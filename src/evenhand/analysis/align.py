"""Lines each arm's rows up with the manifest, and gives every sample one status in every arm."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.analysis.decision.stopping import rules_at
from evenhand.analysis.findings import SHOWN
from evenhand.analysis.groups import group_numbers
from evenhand.analysis.params import Params, distinct_params
from evenhand.analysis.phrases import BLANK
from evenhand.analysis.rules import METHOD, Rules
from evenhand.analysis.stats.inference import Groups, Values
from evenhand.core.records.calls import UNANSWERED, Identity
from evenhand.core.records.protocol import ArmProtocol, Protocol

Mask = NDArray[np.bool_]

OUTAGES = (*UNANSWERED, "missing", "unscored")
"""The statuses that say nothing of the model: its call failed, or its row or score is absent."""


@dataclass(frozen=True)
class AlignedArm:
    spec: ArmProtocol
    n: int
    """The number of samples in the manifest."""
    found: pd.DataFrame
    """Every row as it was found, with its sample's `position` in the manifest, or -1."""
    rows: pd.DataFrame
    """The rows that count, with their final status, by position and then repeat."""
    replaced: pd.DataFrame
    """The rows that a later one of the same id and repeat took the place of."""

    @property
    def name(self) -> str:
        return self.spec.name

    @cached_property
    def positions(self) -> NDArray[np.intp]:
        return self.rows["position"].to_numpy()

    @cached_property
    def ok_rows(self) -> Mask:
        return (self.rows["status"] == "ok").to_numpy()

    @cached_property
    def outage_rows(self) -> Mask:
        return self.rows["status"].isin(OUTAGES).to_numpy()

    @cached_property
    def had_outage(self) -> Mask:
        """For each sample, whether any repeat had an outage, or it has no row at all."""
        return self.having(self.outage_rows) | ~self.having(~self.outage_rows)

    @cached_property
    def scores(self) -> Values:
        """For each sample, the mean over its ok repeats; NaN where it has none."""
        return self.mean(self.rows["score"], self.ok_rows)

    @cached_property
    def failed(self) -> Values:
        """For each sample, the share of its repeats that are not ok."""
        return np.nan_to_num(self.mean(~self.ok_rows), nan=1.0)

    @cached_property
    def ok(self) -> Mask:
        return self.having(self.ok_rows)

    @cached_property
    def statuses(self) -> "pd.Series[Any]":
        """For each sample: ok where any repeat is, else the status of its first repeat."""
        words = self.rows["status"].cat
        codes = np.full(self.n, words.categories.get_loc("missing"))
        codes[self.positions[self._firsts]] = words.codes.to_numpy()[self._firsts]
        codes[self.ok] = words.categories.get_loc("ok")
        return pd.Series(pd.Categorical.from_codes(codes, words.categories))

    @cached_property
    def unknown_ids(self) -> list[str]:
        return list(self.found["sample_id"][self.found["position"] < 0].unique())

    @cached_property
    def params(self) -> list[Params]:
        """Each set that was sent, the commonest first."""
        rows = self.rows[["repeat", "params"]]
        # A call that failed before it was sent has an empty set, which is no second set.
        return distinct_params(rows[self.ok_rows | (rows["params"] != "{}")])

    @cached_property
    def served_models(self) -> tuple[str, ...]:
        return tuple(tally(self.rows["served_model"]))

    @cached_property
    def identities(self) -> tuple[Identity, ...]:
        known = (msgspec.json.decode(text, type=Identity) for text in tally(self.rows["identity"]))
        return tuple(identity for identity in known if identity != Identity())

    @cached_property
    def hardware(self) -> tuple[str, ...]:
        return tuple(tally(self.rows["hardware"]))

    @cached_property
    def thinks(self) -> Mask:
        """For each row."""
        return ((self.rows["thinking_chars"] > 0) | (self.rows["thinking_tokens"] > 0)).to_numpy()

    def having(self, rows: Mask) -> Mask:
        """Return a mask of the samples that have one of these rows."""
        return np.bincount(self.positions[rows], minlength=self.n) > 0

    def mean(self, values: Any, rows: Mask | None = None) -> Values:
        """Return each sample's mean of `values` over these rows, or NaN where it has none."""
        values = np.asarray(values, dtype=np.float64)
        kept = ~np.isnan(values) if rows is None else rows & ~np.isnan(values)
        counts = np.bincount(self.positions[kept], minlength=self.n)
        sums = np.bincount(self.positions[kept], values[kept], minlength=self.n)
        means: Values = np.divide(sums, counts, out=np.full(self.n, np.nan), where=counts > 0)
        return means

    def fingerprints(self, column: str) -> NDArray[np.int64]:
        """Return each sample's fingerprint in this column: that of its first repeat, or 0."""
        prints = np.zeros(self.n, dtype=np.int64)
        prints[self.positions[self._firsts]] = self.rows[column].to_numpy()[self._firsts]
        return prints

    @cached_property
    def _firsts(self) -> Mask:
        firsts: Mask = np.diff(self.positions, prepend=-1) != 0
        return firsts


@dataclass(frozen=True)
class Aligned:
    """A whole study. The first arm is the baseline."""

    protocol: Protocol
    samples: pd.DataFrame
    arms: tuple[AlignedArm, ...]
    rules: Rules

    @cached_property
    def groups(self) -> Groups:
        """Numbers each sample's group from 0. None where every sample stands alone."""
        cluster, inputs = self.protocol.metric.cluster, self.samples["asked"]
        # A sample that names no group is a group of its own.
        names = -1 - np.arange(len(inputs))
        if cluster is not None:
            column = self.samples[f"column:{cluster}"]
            names = np.where(column == BLANK, names, column.cat.codes)
        if self.rules.method > 2 and not inputs[inputs != 0].is_unique:
            known = (fingerprint or None for fingerprint in inputs.tolist())
            return np.array(group_numbers(zip(names.tolist(), known, strict=True)), dtype=np.intp)
        return None if cluster is None else pd.factorize(names)[0]

    @cached_property
    def task_codes(self) -> Groups:
        """Numbers each sample's task from 0. None outside a suite."""
        if not self.protocol.tasks:
            return None
        return pd.factorize(self.samples["task"].cat.codes.to_numpy())[0]

    @cached_property
    def tasks(self) -> dict[str, NDArray[np.intp]]:
        """The positions of each task's samples, in the protocol's order."""
        if not self.protocol.tasks:
            return {}
        found = self.samples.groupby("task", observed=True).indices
        none = np.zeros(0, dtype=np.intp)
        return {task.name: np.asarray(found.get(task.name, none)) for task in self.protocol.tasks}

    @cached_property
    def parts(self) -> dict[str | None, NDArray[np.intp]]:
        """The tasks, for a check of each. A study that is no suite is one part with no name."""
        return (
            dict(self.tasks.items())
            if len(self.tasks) > 1
            else {None: np.arange(len(self.samples))}
        )

    @cached_property
    def common(self) -> Mask:
        """The intersection."""
        common: Mask = np.logical_and.reduce([arm.ok for arm in self.arms])
        return common

    def ids(self, positions: Iterable[int] | NDArray[np.intp]) -> list[str]:
        """Return the ids of the samples at these positions."""
        return self.samples["sample_id"].take(np.asarray(positions, dtype=np.intp)).tolist()

    def first_ids(self, samples: Mask) -> list[str]:
        """Return the ids of the first few samples in a mask, for a finding to name."""
        return self.ids(np.flatnonzero(samples)[:SHOWN])


def align(
    protocol: Protocol, samples: pd.DataFrame, tables: Iterable[pd.DataFrame], method: int = METHOD
) -> Aligned:
    """Line up every arm's rows with the samples.

    Takes one table for each of the protocol's arms, in its order.
    """
    pairs = zip(protocol.arms, tables, strict=True)
    arms = tuple(_arm(spec, samples, table, protocol.judge is not None) for spec, table in pairs)
    return Aligned(protocol, samples, arms, rules_at(protocol, len(samples), method))


def with_arms(study: Aligned, tables: Mapping[str, pd.DataFrame]) -> Aligned:
    """Line these tables up with the same samples, as arms in place of the study's own."""
    arms = (
        _arm(ArmProtocol(name=name), study.samples, table, scored=True)
        for name, table in tables.items()
    )
    return replace(study, arms=tuple(arms))


def tally(words: "pd.Series[Any]") -> dict[str, int]:
    """Return how often each word stands in a categorical column, the commonest first."""
    codes = words.cat.codes.to_numpy()
    counts = np.bincount(codes[codes >= 0])
    seen = np.flatnonzero(counts)
    if not len(seen):
        return {}
    pairs = zip(words.cat.categories[seen].tolist(), counts[seen].tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))


def _arm(spec: ArmProtocol, samples: pd.DataFrame, table: pd.DataFrame, scored: bool) -> AlignedArm:
    positions = _positions(samples["sample_id"], table["sample_id"])
    found = table.assign(position=positions)
    repeats = table["repeat"].to_numpy()
    order = np.lexsort((repeats, positions))  # stable, so the last row stays last
    order = order[positions[order] >= 0]
    last = np.ones(len(order), dtype=bool)
    last[:-1] = (np.diff(positions[order]) != 0) | (np.diff(repeats[order]) != 0)
    # Our own results are in order already, and a copy would double the memory.
    in_order = np.array_equal(order[last], np.arange(len(found)))
    rows = found if in_order else found.take(order[last]).reset_index(drop=True)
    rows = rows.assign(status=_final_statuses(rows, samples, scored))
    return AlignedArm(spec, len(samples), found, rows, found.take(order[~last]))


def _positions(manifest: "pd.Series[str]", ids: "pd.Series[str]") -> NDArray[np.intp]:
    if manifest.equals(ids):
        return np.arange(len(ids))
    # Unlike an index, this does not turn a million ids into Python strings.
    codes, _ = pd.concat([manifest, ids], ignore_index=True).factorize()
    codes = np.asarray(codes)[len(manifest) :]
    return np.where(codes < len(manifest), codes, -1)


def _final_statuses(rows: pd.DataFrame, samples: pd.DataFrame, scored: bool) -> "pd.Series[Any]":
    derived = ("ok", "missing", "input_mismatch", "unscored")
    known = rows["status"].cat.categories
    added = [word for word in derived if word not in known]
    statuses: pd.Series[Any] = rows["status"].cat.add_categories(added)
    if scored:
        statuses = statuses.mask((statuses == "ok") & ~np.isfinite(rows["score"]), "unscored")
    sent = rows["input"].to_numpy()
    frozen = samples["input"].to_numpy()[rows["position"].to_numpy()]
    return statuses.mask((sent != 0) & (frozen != 0) & (sent != frozen), "input_mismatch")
