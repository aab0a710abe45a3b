"""Says which designs each estimator supports. `plan` and `freeze` ask before any call.

It is kept apart from the estimators, so that those two need not import NumPy and pandas.
"""

from collections.abc import Iterator

from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import Protocol

REPEATED = "repeats, since a label is of one output for each sample"


def unsupported(protocol: Protocol, labelled: bool) -> Iterator[str]:
    """Yield what the estimators of this study cannot do with its design, each with a remedy."""
    yield from (_by_median if protocol.metric.aggregate == "median" else _by_mean)(protocol)
    if protocol.metric.looks and len(protocol.arms) < 2:
        yield _no_stop_with("one arm, which leaves no comparison to decide")
    if labelled:
        yield from _by_labels(protocol)


def no_labels_with(reason: str) -> str:
    """Word the refusal of labels."""
    return (
        f"People's labels cannot correct a study with {reason}. Change that, or do without labels."
    )


def _by_median(protocol: Protocol) -> Iterator[str]:
    if _is_suite(protocol):
        yield (
            "A suite's score is the mean of its tasks' means, so metric.aggregate cannot be "
            "median. Use mean or win_rate, or a study for each task."
        )
    if protocol.metric.looks:
        yield _no_stop_with("the median, for which the bounds do not hold")


def _by_mean(protocol: Protocol) -> Iterator[str]:
    kinds: dict[str, str] = {}
    for task in protocol.tasks or ():
        if judge := task.judge or protocol.judge:
            kinds.setdefault(_kind_of_score(judge), task.name)
    if len(kinds) > 1:
        (one, first), (other, second) = list(kinds.items())[:2]
        yield (
            f"The task {first} is scored {one}, and {second} {other}, so their mean would say "
            "nothing. Give the tasks judges with one range and direction, or put them in "
            "separate studies."
        )
    if protocol.metric.looks and _is_suite(protocol):
        yield _no_stop_with("a suite, whose mean needs enough of every task")


def _by_labels(protocol: Protocol) -> Iterator[str]:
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
        "a suite, since labels are not drawn task by task": _is_suite(protocol),
        "metric.stop_early, since the judge alone says where it stops": metric.looks,
    }
    return map(no_labels_with, filter(reasons.get, reasons))


def _is_suite(protocol: Protocol) -> bool:
    return len(protocol.tasks or ()) > 1


def _no_stop_with(reason: str) -> str:
    return f"metric.stop_early cannot be used with {reason}. Set metric.stop_early=false."


def _kind_of_score(judge: JudgeInfo) -> str:
    if judge.pairwise:
        return "against the baseline"
    low, high = (
        "an open end" if end is None else f"{end:g}" for end in (judge.scale.low, judge.scale.high)
    )
    return f"from {low} to {high} ({judge.scale.better} is better)"
