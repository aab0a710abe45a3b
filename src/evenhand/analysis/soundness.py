"""Finds the rules of a protocol that cannot stand together."""

from collections.abc import Iterator
from itertools import chain
from math import inf

from msgspec import UNSET

from evenhand.analysis.phrases import count, listed
from evenhand.analysis.stats.support import unsupported
from evenhand.core.errors import InputError
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import AMOUNTS, OVER_REPEATS, Protocol, Secondary


def check_protocol(protocol: Protocol, labelled: bool = False) -> None:
    """Refuse rules that cannot give a sound verdict together.

    `labelled` says that people's labels will correct the scores.
    """
    problems = chain(
        *map(_of_secondary, protocol.secondary or ()),
        _of_k(protocol),
        unsupported(protocol, labelled),
    )
    if problem := next(problems, None):
        raise InputError(problem)


def _of_secondary(measure: Secondary) -> Iterator[str]:
    key = f"secondary.{measure.name}"
    if (measure.judge is None) == (measure.measure is None):
        yield f"{key} needs either a judge or a measure. Give one of the two."
    if measure.margin is not None and measure.max_ratio is not None:
        yield f"{key} has both margin and max_ratio. Keep one, or make two measures of it."
    for name, limit in (("margin", measure.margin), ("max_ratio", measure.max_ratio)):
        if limit is not None and not 0 < limit < inf:
            yield f"{key}.{name} is {limit:g}, which no samples could show. Give a number above 0."
    for name, value in (("quantile", measure.quantile), ("max_ratio", measure.max_ratio)):
        if value is not None and measure.measure not in AMOUNTS:
            yield (
                f"{key}.{name} is for {listed(AMOUNTS)}. Take it out; a judge or failures are "
                "guarded by a margin, such as 0.02 for 2 points."
            )
    if measure.quantile is not None and not 0 < measure.quantile < 1:
        yield f"{key}.quantile is {measure.quantile:g}. Give one between 0 and 1, such as 0.95."


def _of_k(protocol: Protocol) -> Iterator[str]:
    aggregate, k = protocol.metric.aggregate, protocol.metric.k
    if aggregate not in OVER_REPEATS:
        if k is not UNSET:
            yield f"metric.k is for {listed(OVER_REPEATS)}. Choose one as metric.aggregate."
        return
    if k is UNSET or k < 1:
        yield f"metric.aggregate={aggregate} needs metric.k (--k): a number of tries, 1 or more."
        return
    if (judge := protocol.judge) and (judge.pairwise or judge.scale != Scale()):
        yield (
            f"{aggregate} needs scores that are right (1) or wrong (0), which the judge "
            f"{judge.name} does not give. Use metric.aggregate=mean, or another judge."
        )
    for arm in protocol.arms:
        if arm.decoding and (repeats := arm.decoding.get("repeats", 1)) < k:
            yield (
                f"metric.k is {k}, but {arm.name} has {count(repeats, 'repeat')}. Raise "
                f"decoding.repeats to {k} or more, or lower metric.k."
            )
