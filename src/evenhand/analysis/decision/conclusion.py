"""Words a report's conclusion."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.analysis.phrases import (
    Units,
    aggregate_name,
    count,
    dollars,
    listed,
    percent,
    short,
    units_of,
)
from evenhand.analysis.stats.intervals import ALPHA
from evenhand.core.records.report import Comparison, Corrected, Report

MOST_SPELT_OUT = 3
"""With more comparisons than this, arms are listed by verdict."""

RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "equivalent": "equivalent to",
    "inconclusive": "not distinguishable from",
}


def conclusion_of(report: Report) -> str:
    """Return the report's conclusion, in a few sentences."""
    if codes := critical_codes(report):
        return (
            f"No winner can be named: the study has a critical finding ({listed(codes)}). "
            "Correct it and run again."
        )
    if report.scale is None:
        return (
            f"{report.n_common:,} of {count(report.n_manifest, 'sample')} are ok in every arm. "
            "Nothing was scored; compare the arms on those samples alone."
        )
    units = units_of(report)
    corrected = report.corrected
    if corrected and not corrected.withheld:
        sentences = [
            *_corrected(report, corrected, units),
            *_favoured(report, corrected.comparisons),
        ]
    else:
        sentences = [*_judged(report, units), *_favoured(report, report.comparisons)]
        if corrected:
            sentences.append(f"People's labels do not correct this. {corrected.withheld}")
    return " ".join([*sentences, *_of_suite(report), *_of_stopping(report)])


def critical_codes(report: Report) -> list[str]:
    """Return the codes of the report's critical findings, each once."""
    return list(dict.fromkeys(one.code for one in report.findings if one.level == "critical"))


def _judged(report: Report, units: Units) -> Iterator[str]:
    pairs = list(zip(report.comparisons, report.full_set.comparisons, strict=True))
    if not pairs:
        yield _one_arm(report, units)
    elif len(pairs) > MOST_SPELT_OUT:
        yield _by_verdict(report, pairs)
    else:
        yield from (_spelt_out(report, units, common, full) for common, full in pairs)
    if name := aggregate_name(report.protocol.metric):
        yield f"A score is {name}."
    yield from _unsettled(pairs)
    if report.ranking and not any(opposite(*pair) for pair in pairs):
        yield _best(report, units)
    if pairs and (arms := report.protocol.resize_only):
        costs = (f"{units.score(report.arms[name].score)} in {name}" for name in arms)
        yield f"Resizing by itself scores {listed(costs)}."


def _corrected(report: Report, corrected: Corrected, units: Units) -> Iterator[str]:
    def said(comparisons: Sequence[Comparison]) -> str:
        if len(comparisons) > MOST_SPELT_OUT:
            verdicts = [(one.arm, str(one.verdict)) for one in comparisons]
            return f"against {short(comparisons[0].baseline)}: {_by_outcome(verdicts)}"
        return "; ".join(
            statement(one, units, report.protocol.metric.margin) for one in comparisons
        )

    ours, own = said(corrected.comparisons), said(report.full_set.comparisons)
    if not corrected.comparisons:
        [(name, arm)] = corrected.arms.items()
        interval = units.score_interval(arm.interval)
        ours = f"{short(name)} scores {units.score(arm.score)} (95% interval {interval})"
        own = f"it scores {units.score(report.full_set.arms[name].score)}"
    yield (
        f"Corrected by people's labels on {corrected.n_labelled:,} of "
        f"{count(report.n_manifest, 'sample')}, {ours}."
    )
    yield f"By the judge alone, which agrees with {percent(corrected.agreement)} of them, {own}."
    if corrected.labels_needed:
        more = count(corrected.labels_needed, "more sample")
        yield f"Were the difference as seen, labels on about {more} would settle it."
    elif any(one.verdict == "inconclusive" for one in corrected.comparisons):
        yield "More labels alone are unlikely to settle it: that takes more samples too."
    if corrected.vouched:
        yield "That the labelled samples were drawn at random is the user's word."


def _favoured(report: Report, comparisons: Sequence[Comparison]) -> Iterator[str]:
    winners = {one.arm for one in comparisons if one.verdict == "better"}
    winners |= {one.baseline for one in comparisons if one.verdict == "worse"}
    entries = [one for one in report.protocol.unaligned if one.favours in winners]
    if entries:
        items = dict.fromkeys(short(one.item) for one in entries)
        arms = dict.fromkeys(short(str(one.favours)) for one in entries)
        yield (
            f"The arms are not aligned in {listed(items)}, which favours {listed(arms)}, so the "
            "win may come from that."
        )


def _of_suite(report: Report) -> Iterator[str]:
    if len(report.tasks) < 2:
        return
    counted = sum(bool(task.n) for task in report.tasks.values())
    some = "" if counted == len(report.tasks) else f"{counted:,} of the "
    yield (
        f"Scores are means over {some}{len(report.tasks):,} tasks of equal weight, and speak of "
        "these tasks alone."
    )
    if len(report.comparisons) > MOST_SPELT_OUT:
        return
    for index, one in enumerate(report.comparisons):
        seen = Counter[str](task.comparisons[index].verdict for task in report.tasks.values())
        tallies = (f"{verdict} in {seen[verdict]:,}" for verdict in RELATIONS if seen[verdict])
        yield f"Task by task, {short(one.arm)} is {listed(tallies)}."


def _of_stopping(report: Report) -> Iterator[str]:
    if stopped := report.stopped:
        yield (
            f"The study stopped after {stopped.n:,} of {stopped.of:,} samples, which saved "
            f"{percent(1 - stopped.n / stopped.of)} of the calls. An early estimate tends to be "
            "too large."
        )
    if len(looks := report.protocol.metric.looks or ()) > 1:
        yield f"Intervals and verdicts allow for {len(looks)} planned looks."


def opposite(common: Comparison, full: Comparison) -> bool:
    """Return whether one of two comparisons says better and the other worse."""
    return {common.verdict, full.verdict} == {"better", "worse"}


def statement(comparison: Comparison, units: Units, margin: float | None) -> str:
    """Word one comparison as a sentence with no full stop."""
    arm, baseline = short(comparison.arm), short(comparison.baseline)
    start = f"{arm} is {RELATIONS[comparison.verdict]} {baseline}"
    interval = f"95% interval {units.gap_interval(comparison.interval)}"
    if comparison.verdict == "equivalent":
        within = f" within the margin of {units.gap(margin)}"
        if comparison.p_adjusted < ALPHA and comparison.difference:
            gained = (comparison.difference < 0) == units.lower_is_better
            within = (
                f": {'better' if gained else 'worse'}, but by less than the margin of "
                f"{units.gap(margin)}"
            )
        return (
            f"{start}{within} (difference {units.difference(comparison.difference)}, 90% interval "
            f"{units.gap_interval(comparison.interval_90)})"
        )
    if comparison.verdict == "inconclusive":
        low, high = comparison.interval or (0, 0)
        interval = interval if comparison.interval else "no interval can be given"
        if low > 0 or high < 0:
            start += (
                " once the number of comparisons is allowed for"
                if comparison.p_value < ALPHA
                else ", since they differ too seldom to rule out chance"
            )
        return f"{start} (difference {units.difference(comparison.difference)}, {interval})"
    assert comparison.difference is not None and comparison.interval is not None
    # "Worse by" carries the sign, so the size and its interval are given without it.
    low, high = comparison.interval
    ends = (low, high) if comparison.difference > 0 else (-high, -low)
    size = units.gap(abs(comparison.difference))
    return f"{start} by {size} (95% interval {units.gap_interval(ends)})"


def _answered(report: Report) -> str:
    if report.n_common == report.n_manifest:
        return f"on {'all ' if report.n_common > 1 else ''}{count(report.n_common, 'sample')}"
    who = {1: "it", 2: "both"}.get(len(report.arms), "every arm")
    return f"on the {report.n_common:,} of {report.n_manifest:,} samples that {who} answered"


def _one_arm(report: Report, units: Units) -> str:
    [(name, arm)] = report.arms.items()
    interval = f" (95% interval {units.score_interval(arm.interval)})" if arm.interval else ""
    text = f"{short(name)} scores {units.score(arm.score)}{interval}, {_answered(report)}."
    full = report.full_set.arms[name].score
    if full == arm.score:
        return text
    return f"{text} With failures given the worst score, it scores {units.score(full)}."


def _spelt_out(report: Report, units: Units, common: Comparison, full: Comparison) -> str:
    margin = report.protocol.metric.margin
    flips = common.verdict != full.verdict
    text = statement(common, units, margin)
    text += f", {_answered(report)}." if flips or common is report.comparisons[0] else "."
    if flips:
        text += (
            f" On all {full.n:,}, with failures given the worst score, "
            f"{statement(full, units, margin)}."
        )
    if opposite(common, full):
        return f"There is no single winner: the treatment of failures decides. {text}"
    return text


def _unsettled(pairs: list[tuple[Comparison, Comparison]]) -> list[str]:
    """Of several inconclusive comparisons, the one that is nearest to being settled."""
    steady = (common for common, full in pairs if common.verdict == full.verdict)
    needed = {one.arm: one.samples_needed for one in steady if one.samples_needed}
    if not needed:
        return []
    arm = min(needed, key=needed.__getitem__)
    which = "That" if len(pairs) == 1 else f"The verdict on {short(arm)}"
    return [
        f"{which} is inconclusive; were the difference as seen, about {needed[arm]:,} samples "
        "would settle it."
    ]


def _by_verdict(report: Report, pairs: list[tuple[Comparison, Comparison]]) -> str:
    outcomes = []
    for common, full in pairs:
        outcome: str = common.verdict
        if opposite(common, full):
            outcome = "no single winner, as the treatment of failures decides"
        elif common.verdict != full.verdict:
            outcome += f", but {full.verdict} with failures given the worst score"
        outcomes.append((common.arm, outcome))
    return f"Against {short(pairs[0][0].baseline)}, {_answered(report)}: {_by_outcome(outcomes)}."


def _by_outcome(outcomes: list[tuple[str, str]]) -> str:
    arms: dict[str, list[str]] = {}
    for arm, outcome in outcomes:
        arms.setdefault(outcome, []).append(short(arm))
    return "; ".join(f"{outcome} ({listed(names)})" for outcome, names in arms.items())


def _best(report: Report, units: Units) -> str:
    best = [rank.arm for rank in report.ranking if rank.rank == 1]
    tied = [rank.arm for rank in report.ranking if rank.rank > 1 and rank.tied_with_best]

    def priced(name: str) -> str:
        usd = report.arms[name].cost.usd
        return f"{name} (cost {dollars(usd)})" if usd else name

    names, score = listed(map(priced, best)), units.score(report.arms[best[0]].score)
    if len(best) == len(report.ranking):
        return f"{names} all score {score}."
    has, it, is_ = ("has", "it", "is") if len(best) == 1 else ("share", "them", "are")
    rest = (
        f"but {listed(map(priced, tied))} cannot be told from {it}"
        if tied
        else f"and {is_} ahead of every other arm"
    )
    return (
        f"Of {len(report.ranking)} arms, {names} {has} the best score, {score}, {rest}. "
        "The best of many is flattered by chance, so expect less on new samples."
    )
