"""Says which designs each estimator supports. `plan` and `freeze` ask before any call.

It is kept apart from the estimators, so that those two need not import NumPy and pandas.
"""

from collections.abc import Iterator

from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.labels import has_pairwise_judge
from evenhand.core.records.protocol import OVER_CORPUS, Protocol


def unsupported(protocol: Protocol, labelled: bool) -> Iterator[str]:
    """Yield what the estimators of this study cannot do with its design, each with a remedy."""
    yield from (_by_median if protocol.metric.aggregate == "median" else _by_mean)(protocol)
    if protocol.metric.looks and len(protocol.folded().arms) < 2:
        yield _no_stop_with("one arm, which leaves no comparison to decide")
    if protocol.metric.aggregate in OVER_CORPUS:
        yield from _by_corpus(protocol)
    if protocol.replicated:
        yield from _by_replicates(protocol.folded())
    if protocol.metric.length_counts and protocol.judge and not protocol.judge.pairwise:
        yield (
            "metric.length_counts is for a pairwise judge, whose wins are otherwise corrected for "
            "length. Take it out."
        )
    if labelled:
        yield from _by_labels(protocol)


def _no_labels_with(reason: str) -> str:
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


def _by_corpus(protocol: Protocol) -> Iterator[str]:
    metric = protocol.metric.aggregate
    for judge in protocol.deciding_judges:
        # A user's own function can name the classes too.
        may_classify = metric == "macro_f1" and judge.scale == Scale() and not judge.model
        if judge.name != OVER_CORPUS[metric] and not may_classify:
            yield (
                f"metric.aggregate={metric} needs counts that the judge {judge.name} does not "
                f"give. Use the judge {OVER_CORPUS[metric]}, and keep {judge.name} as a secondary "
                "measure."
            )


def _by_replicates(protocol: Protocol) -> Iterator[str]:
    if protocol.metric.aggregate == "median":
        yield (
            "An arm's score is the mean of its replicates' means, so metric.aggregate cannot be "
            "median. Use mean or win_rate, or do without replicates."
        )
    baseline, *others = (len(arm.runs) for arm in protocol.arms)
    judges = [protocol.judge, *(one.judge for one in protocol.secondary or ())]
    wins = protocol.metric.aggregate == "win_rate" or any(one and one.pairwise for one in judges)
    if protocol.shares_replicates and len({baseline, *others} - {1}) > 1:
        yield "Shared replicates must be the same in every arm. Give each arm all of them."
    elif wins and baseline > 1 and set(others) - {baseline}:
        yield (
            "In a win rate replicates are paired with the baseline's, in order. Give every arm "
            "as many replicates as the baseline, or give the baseline none."
        )


def _by_labels(protocol: Protocol) -> Iterator[str]:
    metric, pairwise = protocol.metric, has_pairwise_judge(protocol)
    reasons = {
        "replicates, since a few labels cannot show their spread": protocol.replicated,
        f"metric.aggregate={metric.aggregate}, since it is a mean that they correct": (
            metric.aggregate != "mean" and not (pairwise and metric.aggregate == "win_rate")
        ),
    }
    return map(_no_labels_with, filter(reasons.get, reasons))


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
