"""Lines each arm's rows up with the manifest, and gives every sample one status in every arm."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenhand.analysis.findings import SHOWN
from evenhand.analysis.frames import stacked
from evenhand.analysis.groups import group_numbers
from evenhand.analysis.params import Params, distinct_params
from evenhand.analysis.phrases import BLANK
from evenhand.analysis.rules import Rules
from evenhand.analysis.stats.inference import Groups, Values
from evenhand.core.records.calls import UNANSWERED, Identity
from evenhand.core.records.protocol import ArmProtocol, Protocol

Mask = NDArray[np.bool_]

OUTAGES = (*UNANSWERED, "missing", "unscored")
"""The statuses that say nothing of the model: its call failed, or its row or score is absent."""


@dataclass(frozen=True)
class AlignedArm:
    """One arm's rows. Those of an arm with replicates are numbered in the column `replicate`."""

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

    @property
    def k(self) -> int:
        """The number of its replicates, or 1."""
        return len(self.spec.runs)

    @property
    def has_repeats(self) -> bool:
        """Whether any sample has several rows."""
        return not self._firsts.all()

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """Each row's place in a table of samples by replicates, read row by row."""
        if self.k == 1:
            return self.positions
        return np.asarray(self.positions * self.k + self.rows["replicate"].to_numpy())

    @cached_property
    def ok_rows(self) -> Mask:
        return (self.rows["status"] == "ok").to_numpy()

    @cached_property
    def outage_rows(self) -> Mask:
        return self.rows["status"].isin(OUTAGES).to_numpy()

    @cached_property
    def had_outage(self) -> Mask:
        """For each sample, whether any repeat had an outage, or it has no row at all."""
        return self.having(self.outage_rows) | ~self.counted(~self.outage_rows).all(axis=1)

    @cached_property
    def scores(self) -> Values:
        """For each sample, the mean over its ok repeats; NaN where it is not ok."""
        return np.asarray(self.table(self.rows["score"], self.ok_rows).mean(axis=1))

    @cached_property
    def failures(self) -> Values:
        """For each sample and replicate, the share of its repeats that the arm failed."""
        return np.nan_to_num(self.table(~self.ok_rows & ~self.user_failed_rows), nan=1.0)

    @cached_property
    def user_failed_rows(self) -> Mask:
        return np.asarray(self.rows["user_failed"])

    @cached_property
    def failed(self) -> Values:
        """For each sample, the share of its rows that are failures."""
        return np.asarray(self.failures.mean(axis=1))

    @cached_property
    def ok(self) -> Mask:
        """For each sample, whether every replicate has an ok repeat."""
        return np.asarray(self.counted(self.ok_rows).all(axis=1))

    @cached_property
    def statuses(self) -> "pd.Series[Any]":
        """For each sample: ok where it is `ok`, else the status of its first row that failed."""
        words = self.rows["status"].cat
        codes = np.full(self.n, words.categories.get_loc("missing"))
        failed = np.flatnonzero(~self.ok_rows)
        firsts = failed[np.diff(self.positions[failed], prepend=-1) != 0]
        codes[self.positions[firsts]] = words.codes.to_numpy()[firsts]
        codes[self.ok] = words.categories.get_loc("ok")
        return pd.Series(pd.Categorical.from_codes(codes, words.categories))

    @cached_property
    def unknown_ids(self) -> list[str]:
        return list(self.found["sample_id"][self.found["position"] < 0].unique())

    @cached_property
    def params(self) -> list[Params]:
        """Each set of parameters that was sent, the commonest first."""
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

    def identified(self, field: str) -> list[str]:
        """Return each value that its servers gave for this field of an Identity."""
        return list(dict.fromkeys(filter(None, (getattr(one, field) for one in self.identities))))

    @cached_property
    def hardware(self) -> tuple[str, ...]:
        return tuple(tally(self.rows["hardware"]))

    @cached_property
    def thinks(self) -> Mask:
        """For each row, whether the model thought before it answered."""
        return ((self.rows["thinking_chars"] > 0) | (self.rows["thinking_tokens"] > 0)).to_numpy()

    def having(self, rows: Mask) -> Mask:
        """Return a mask of the samples that have one of these rows."""
        return np.bincount(self.positions[rows], minlength=self.n) > 0

    def mean(self, values: Any, rows: Mask | None = None) -> Values:
        """Return each sample's mean of `values` over these rows, or NaN where it has none."""
        return _means(self.positions, self.n, values, rows)

    def table(self, values: Any, rows: Mask | None = None) -> Values:
        """Return each sample's mean of `values` over these rows, in a column for each replicate."""
        return _means(self.cells, self.n * self.k, values, rows).reshape(self.n, self.k)

    def counted(self, rows: Mask) -> NDArray[np.intp]:
        """Count these rows in each sample, with a column for each replicate."""
        return np.bincount(self.cells[rows], minlength=self.n * self.k).reshape(self.n, self.k)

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
    runs: tuple[AlignedArm, ...] = ()
    """Where there are replicates: the arms of the pipeline, which `arms` were folded from."""

    @cached_property
    def unfolded(self) -> "Aligned":
        """The study with each replicate as an arm of its own, as the audit reads it."""
        if not self.runs:
            return self
        return Aligned(self.protocol.unfolded(), self.samples, self.runs, self.rules)

    @cached_property
    def user_failed(self) -> Mask:
        """The samples on which a simulated user failed. No arm is compared on them."""
        failed: Mask = np.logical_or.reduce([arm.having(arm.user_failed_rows) for arm in self.arms])
        return failed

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
        """For each sample, whether it is in the intersection: ok in every arm."""
        common: Mask = np.logical_and.reduce([arm.ok for arm in self.arms])
        return common & ~self.user_failed

    def ids(self, positions: Iterable[int] | NDArray[np.intp]) -> list[str]:
        """Return the ids of the samples at these positions."""
        return self.samples["sample_id"].take(np.asarray(positions, dtype=np.intp)).tolist()

    def first_ids(self, samples: Mask) -> list[str]:
        """Return the ids of the first few samples in a mask, for a finding to name."""
        return self.ids(np.flatnonzero(samples)[:SHOWN])


def align(
    protocol: Protocol, samples: pd.DataFrame, tables: Mapping[str, pd.DataFrame], rules: Rules
) -> Aligned:
    """Line up every arm's rows with the samples, and fold each arm's replicates into one."""
    runs = {
        spec.name: _arm(spec, samples, tables[spec.name], protocol.judge is not None)
        for spec in protocol.unfolded().arms
    }
    if not protocol.replicated:
        return Aligned(protocol, samples, tuple(runs.values()), rules)
    protocol = protocol.folded()
    arms = (_folded(spec, [runs[run.name] for run in spec.runs]) for spec in protocol.arms)
    return Aligned(protocol, samples, tuple(arms), rules, tuple(runs.values()))


def with_arms(study: Aligned, tables: Mapping[str, pd.DataFrame]) -> Aligned:
    """Line these tables up with the same samples, as arms in place of the study's own."""
    arms = (
        _arm(ArmProtocol(name=name), study.samples, table, scored=True)
        for name, table in tables.items()
    )
    return replace(study, arms=tuple(arms), runs=())


def tally(words: "pd.Series[Any]") -> dict[str, int]:
    """Return how often each word stands in a categorical column, the commonest first."""
    codes = words.cat.codes.to_numpy()
    counts = np.bincount(codes[codes >= 0])
    seen = np.flatnonzero(counts)
    if not len(seen):
        return {}
    pairs = zip(words.cat.categories[seen].tolist(), counts[seen].tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))


def _means(places: NDArray[np.intp], size: int, values: Any, rows: Mask | None) -> Values:
    values = np.asarray(values, dtype=np.float64)
    kept = ~np.isnan(values) if rows is None else rows & ~np.isnan(values)
    counts = np.bincount(places[kept], minlength=size)
    sums = np.bincount(places[kept], values[kept], minlength=size)
    means: Values = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
    return means


def _folded(spec: ArmProtocol, runs: list[AlignedArm]) -> AlignedArm:
    if len(runs) == 1:
        return replace(runs[0], spec=spec)
    rows = stacked([run.rows for run in runs])
    rows = rows.sort_values("position", kind="stable", ignore_index=True)
    all_count = all(len(run.found) == len(run.rows) for run in runs)
    found = rows if all_count else stacked([run.found for run in runs])
    replaced = rows[:0] if all_count else stacked([run.replaced for run in runs])
    return AlignedArm(spec, runs[0].n, found, rows, replaced)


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
