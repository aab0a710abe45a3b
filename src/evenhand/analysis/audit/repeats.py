"""Checks that an arm's repeats are draws from one model, and not replicates under another name."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count, judge_units
from evenhand.analysis.stats.inference import Values
from evenhand.core.records.findings import Finding

FALSE_ALARMS = 0.01
"""The chance of this finding in a study whose repeats are all alike."""
FEWEST_SAMPLES = 10


def repeats_differ(study: Aligned) -> Iterator[Finding]:
    """Find an arm whose repeats' scores lie further apart than chance would put them."""
    for arm in study.arms if study.protocol.judge else ():
        table = _by_repeat(arm)
        if len(table) >= FEWEST_SAMPLES and _p_value(table) * len(study.arms) < FALSE_ALARMS:
            assert study.protocol.judge
            units, means = judge_units(study.protocol.judge.scale), table.mean(axis=0)
            message = (
                f"The {count(len(means), 'repeat')} of {arm.name} score from "
                f"{units.score(means.min())} to {units.score(means.max())}, which is more than "
                "chance would give. If they are training seeds or wordings, the intervals are too "
                "narrow, since repeats are only averaged. Give them as `replicates` (in `compare`, "
                "--replicates COLUMN)."
            )
            yield finding("repeats_differ", arm.name, message)


def _by_repeat(arm: AlignedArm) -> Values:
    """Return the scores of the samples that are ok in every repeat, with a column for each."""
    if not arm.has_repeats:
        return np.zeros((0, 0))
    repeats = len(pd.unique(arm.rows["repeat"]))
    whole = arm.ok_rows & (arm.counted(arm.ok_rows)[arm.positions, 0] == repeats)
    return np.asarray(arm.rows["score"].to_numpy()[whole].reshape(-1, repeats))


def _p_value(table: Values) -> float:
    """Test whether the columns differ, by the F test of a two-way analysis of variance."""
    from scipy.special import fdtrc

    (n, k), apart = table.shape, table - table.mean(axis=1, keepdims=True)
    means = apart.mean(axis=0)
    if np.abs(means).max() <= 1e-12 * np.abs(table).max():
        return 1.0
    noise = float(((apart - means) ** 2).sum())
    ratio = n * (n - 1) * float(means @ means) / noise if noise else np.inf
    return float(fdtrc(k - 1, (k - 1) * (n - 1), ratio))


CHECKS = (repeats_differ,)
