"""Finds the samples that belong together, and so count as one in an interval.

`plan` and `freeze` import this module, so it does without NumPy and pandas.
"""

from collections.abc import Hashable, Iterable


def group_numbers(samples: Iterable[tuple[Hashable, Hashable]]) -> list[int]:
    """Number each sample's group from 0, given the name of its group and its input.

    Samples that share either one are in one group. None is shared with no other sample.
    """
    leaders: list[int] = []
    firsts: tuple[dict[Hashable, int], ...] = ({}, {})

    def leader_of(sample: int) -> int:
        while leaders[sample] != sample:
            leaders[sample] = leaders[leaders[sample]]
            sample = leaders[sample]
        return sample

    for sample, keys in enumerate(samples):
        leaders.append(sample)
        for key, first in zip(keys, firsts, strict=True):
            if key is not None and (earlier := first.setdefault(key, sample)) != sample:
                leaders[leader_of(sample)] = leader_of(earlier)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(leader_of(sample), len(numbers)) for sample in range(len(leaders))]
