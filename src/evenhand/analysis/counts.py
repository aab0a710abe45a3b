"""Gathers each sample's counts for a metric over the corpus, and says what a failure counts as.

An output that is left out would cost nothing, or even raise the precision. So a failure counts as
an answer of the reference's size in which nothing is right.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from evenhand.analysis.align import Aligned, AlignedArm, Mask
from evenhand.analysis.stats.corpus import BLEU_ORDERS, Counts
from evenhand.core.errors import InputError
from evenhand.core.records.protocol import OVER_CORPUS
from evenhand.core.records.rows import NO_CLASS


@dataclass(frozen=True)
class Counted:
    """A study's counts, row by row."""

    known: dict[str, Mask]
    """For each arm, the rows that have counts."""
    rows: dict[str, Counts]
    """The counts of those rows."""
    failures: Counts
    """For each sample, what a failure counts as."""

    def averaged(self, arm: AlignedArm, rows: Mask) -> list[Counts]:
        """Average these rows' counts within each sample, for each of the arm's replicates."""
        known, sizes = self.known[arm.name], arm.counted(rows).clip(1)
        cells = arm.cells[known]
        shares = arm.ok_rows[known] / sizes.ravel()[cells], (cells, np.arange(len(cells)))
        answers = sparse.csr_array(shares, shape=(sizes.size, len(cells))) @ self.rows[arm.name]
        failed = 1 - arm.counted(known & arm.ok_rows) / sizes
        each = (answers[k :: arm.k] + self.failures * failed[:, [k]] for k in range(arm.k))
        return [sparse.csr_array(one) for one in each]


def counted(study: Aligned) -> Counted:
    """Read the counts that the study's metric needs from its rows, of which some must be ok."""
    metric = study.protocol.metric.aggregate
    column = "true_label" if metric == "macro_f1" else "counts"
    known = {
        arm.name: arm.rows[column].notna().to_numpy()
        if column in arm.rows
        else np.zeros(len(arm.rows), dtype=bool)
        for arm in study.arms
    }
    if not any(rows.any() for rows in known.values()):
        lacking = "each sample's class" if metric == "macro_f1" else "each output's n-grams"
        raise InputError(
            f"metric.aggregate={metric} needs {lacking}, which the scores do not give. Score the "
            f"outputs with the judge {OVER_CORPUS[metric]}."
        )
    rows, failures = (_of_labels if metric == "macro_f1" else _of_ngrams)(study, known)
    return Counted(known, rows, failures[_telling_rows(study, known)])


def _of_ngrams(study: Aligned, known: dict[str, Mask]) -> tuple[dict[str, Counts], Counts]:
    """Each arm's rows, and what each of all those rows would be as a failure."""
    lists = [arm.rows["counts"][known[arm.name]] for arm in study.arms if known[arm.name].any()]
    metric, widths = study.protocol.metric.aggregate, {len(row) for rows in lists for row in rows}
    if any(n != 2 + 2 * BLEU_ORDERS if metric == "bleu" else not n or n % 3 for n in widths):
        raise InputError(
            f"metric.aggregate={metric} cannot use the counts in these scores, which another judge "
            f"gave. Score the outputs with the judge {OVER_CORPUS[metric]}, or change the "
            "aggregate."
        )
    # A suite's tasks may count more orders or fewer, and an order with no n-gram adds nothing.
    counts = pd.DataFrame([row for rows in lists for row in rows]).fillna(0).to_numpy(np.float64)
    failures = counts.copy()
    if metric == "bleu":
        failures[:, 0], failures[:, 2 : 2 + BLEU_ORDERS] = counts[:, 1], 0
        failures[:, 2 + BLEU_ORDERS :] = (counts[:, [1]] - np.arange(BLEU_ORDERS)).clip(0)
    else:
        failures[:, 0::3], failures[:, 2::3] = counts[:, 1::3], 0
    return _by_arm(sparse.csr_array(counts), known), sparse.csr_array(failures)


def _of_labels(study: Aligned, known: dict[str, Mask]) -> tuple[dict[str, Counts], Counts]:
    """As `_of_ngrams`. A failure is a miss and a false prediction, both in its true class."""
    columns = ("true_label", "label")
    words = [
        arm.rows[name][known[arm.name]].astype(object) for name in columns for arm in study.arms
    ]
    codes, classes = pd.factorize(pd.concat(words))
    true, given = np.split(codes, 2)
    given = np.where(given == classes.get_indexer(pd.Index([NO_CLASS])), -1, given)

    def marks(codes: NDArray[Any]) -> Counts:
        rows = np.flatnonzero(codes >= 0)
        ones = np.ones(len(rows)), (rows, codes[rows])
        return sparse.csr_array(ones, shape=(len(codes), len(classes)))

    hits, truths = marks(np.where(true == given, true, -1)), marks(true)
    counts, failures = (
        sparse.csr_array(sparse.hstack(halves))
        for halves in ([hits, truths + marks(given)], [0 * truths, 2 * truths])
    )
    return _by_arm(counts, known), failures


def _by_arm(counts: Counts, known: dict[str, Mask]) -> dict[str, Counts]:
    ends = np.cumsum([rows.sum() for rows in known.values()])
    return {arm: counts[end - known[arm].sum() : end] for arm, end in zip(known, ends, strict=True)}


def _telling_rows(study: Aligned, known: dict[str, Mask]) -> NDArray[np.intp]:
    """For each sample, a row that tells its reference's size or class.

    A sample that failed in every arm borrows one of its task's, by a seeded draw.
    """
    positions = np.concatenate([arm.positions[known[arm.name]] for arm in study.arms])
    told, firsts = np.unique(positions, return_index=True)
    rows, draw = np.full(len(study.samples), -1), np.random.default_rng(0)
    rows[told] = firsts
    for task in study.parts.values():
        lenders, lacking = rows[task][rows[task] >= 0], task[rows[task] < 0]
        rows[lacking] = draw.choice(lenders if len(lenders) else firsts, len(lacking))
    return rows
