"""Samples that share a group's name or an input count as one."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.sparse.csgraph import connected_components

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.analysis.groups import group_numbers
from evenhand.core.records.labels import Labels
from support.analysed import paired, protocol_of, rows

KEY = st.sampled_from([None, *range(6)])


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.tuples(KEY, KEY), min_size=1, max_size=12))
def test_groups_are_whatever_shared_names_and_inputs_link(samples):
    linked = [
        [any(a == b is not None for a, b in zip(one, other, strict=True)) for other in samples]
        for one in samples
    ]
    assert group_numbers(samples) == connected_components(np.array(linked))[1].tolist()


def test_copies_count_as_one_group_in_a_correction_by_labels():
    scores = dict(zip(("old", "new"), (one * 5 for one in paired(10, 8, 3, 9)), strict=True))
    ids = [f"q{i}" for i in range(150)]
    people = {arm: dict(zip(ids, values, strict=True)) for arm, values in scores.items()}

    def verdict(inputs):
        samples = sample_table(SampleRow(name, f"{i % inputs}") for i, name in enumerate(ids))
        tables = {
            arm: arm_table(replace(row, input_sha256=None) for row in rows(values))
            for arm, values in scores.items()
        }
        labels = Labels(scores=people, drawn=tuple(ids))
        report = conclude(RunData(protocol_of(scores, 150), samples, tables, labels=labels))
        return report.corrected.comparisons[0].verdict

    assert (verdict(150), verdict(30)) == ("better", "inconclusive")
