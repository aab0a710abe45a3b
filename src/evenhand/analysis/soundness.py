"""Which of a protocol's rules cannot stand together."""

from collections.abc import Iterator
from itertools import chain
from math import inf

from msgspec import UNSET

from evenhand.analysis.phrases import count, listed
from evenhand.errors import InputError
from evenhand.records.judging import JudgeInfo, Scale
from evenhand.records.protocol import AMOUNTS, OVER_REPEATS, Protocol, Secondary

REPEATED = "repeats, since a label is of one output for each sample"


def check_protocol(protocol: Protocol, labelled: bool = False) -> None:
    """Refuses rules that cannot give a sound verdict together. `labelled`: by people's labels."""
    problems = chain(
        *map(_of_secondary, protocol.secondary or ()),
        _of_k(protocol),
        _of_suite(protocol),
        _of_stopping(protocol),
        _of_labels(protocol) if labelled else (),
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


def _of_suite(protocol: Protocol) -> Iterator[str]:
    tasks = protocol.tasks or ()
    if len(tasks) > 1 and protocol.metric.aggregate == "median":
        yield (
            "A suite's score is the mean of its tasks' means, so metric.aggregate cannot be "
            "median. Use mean or win_rate, or a study for each task."
        )
    kinds: dict[str, str] = {}
    for task in tasks:
        if judge := task.judge or protocol.judge:
            kinds.setdefault(_kind_of_score(judge), task.name)
    if len(kinds) > 1:
        (one, first), (other, second) = list(kinds.items())[:2]
        yield (
            f"The task {first} is scored {one}, and {second} {other}, so their mean would say "
            "nothing. Give the tasks judges with one range and direction, or put them in "
            "separate studies."
        )


def _kind_of_score(judge: JudgeInfo) -> str:
    if judge.pairwise:
        return "against the baseline"
    low, high = (
        "an open end" if end is None else f"{end:g}" for end in (judge.scale.low, judge.scale.high)
    )
    return f"from {low} to {high} ({judge.scale.better} is better)"


def _of_stopping(protocol: Protocol) -> Iterator[str]:
    if not protocol.metric.looks:
        return
    reasons = {
        "the median, for which the bounds do not hold": protocol.metric.aggregate == "median",
        "a suite, whose mean needs enough of every task": len(protocol.tasks or ()) > 1,
        "one arm, which leaves no comparison to decide": len(protocol.arms) < 2,
    }
    for reason in filter(reasons.get, reasons):
        yield f"metric.stop_early cannot be used with {reason}. Set metric.stop_early=false."


def _of_labels(protocol: Protocol) -> Iterator[str]:
    metric = protocol.metric
    reasons = {
        REPEATED: any(arm.decoding.get("repeats", 1) > 1 for arm in protocol.arms),
        "groups (samples.cluster), since labels are drawn by sample": metric.cluster,
        f"metric.aggregate={metric.aggregate}, since it is a mean that they correct": (
            metric.aggregate != "mean"
        ),
        "a pairwise judge, since a label is of one output": (
            protocol.judge and protocol.judge.pairwise
        ),
        "a suite, since labels are not drawn task by task": len(protocol.tasks or ()) > 1,
        "metric.stop_early, since the judge alone says where it stops": metric.looks,
    }
    return map(no_labels_with, filter(reasons.get, reasons))


def no_labels_with(reason: str) -> str:
    return (
        f"People's labels cannot correct a study with {reason}. Change that, or do without labels."
    )
