"""Words a report's conclusion."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.analysis.decision.beside import beside_the_verdict, by_raters, of_votes
from evenhand.analysis.decision.reach import reach_of
from evenhand.analysis.decision.requirements import (
    corrected_view,
    critical_codes,
    decides_apart,
    leading,
    reversed_by_failures,
)
from evenhand.analysis.phrases import (
    Units,
    aggregate_name,
    count,
    dollars,
    enough,
    lacks_groups,
    listed,
    percent,
    ratings,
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
        unscored = (
            f"{report.n_common:,} of {count(report.n_manifest, 'sample')} are ok in every arm. "
            "Nothing was scored; compare the arms on those samples alone."
        )
        return " ".join([unscored, *of_votes(report)])
    units = units_of(report)
    if corrected := corrected_view(report):
        sentences = [
            *_corrected(report, corrected, units),
            *_favoured(report, leading(report).comparisons),
        ]
    else:
        sentences = [*_judged(report, units), *_favoured(report, leading(report).comparisons)]
        if report.corrected:
            sentences.append(f"People's labels do not correct this. {report.corrected.withheld}")
    found = (*beside_the_verdict(report), *_of_suite(report))
    start = ["Provisional, as this run only explores:"] * report.exploring
    return " ".join([*start, *sentences, *found, *reach_of(report)])


def _judged(report: Report, units: Units) -> Iterator[str]:
    yield from _verdicts(report, units) if report.comparisons else [_one_arm(report, units)]
    metric = report.protocol.metric
    if name := aggregate_name(metric):
        yield f"A score is {name}."
    elif report.aggregate == "mean" and metric.primary in ("bleu", "chrf"):
        yield (
            "A score is the mean over single replies. To score the whole corpus, set "
            f"metric.aggregate={metric.primary}."
        )
    yield from _unsettled(report)
    if report.ranking and not reversed_by_failures(report):
        yield _best(report, units)
    if report.comparisons and (arms := report.protocol.resize_only):
        costs = (f"{units.score(report.arms[name].score)} in {name}" for name in arms)
        yield f"Resizing by itself scores {listed(costs)}."


def _corrected(report: Report, corrected: Corrected, units: Units) -> Iterator[str]:
    compared, judged = leading(report).comparisons, report.full_set
    if not compared:
        [(name, arm)] = corrected.arms.items()
        interval = units.score_interval(arm.interval)
        ours = f"{short(name)} scores {units.score(arm.score)} ({units.wide} {interval})"
        own = units.score(judged.arms[name].score)
    else:
        ours = "; ".join(statement(one, units, report.protocol.metric.margin) for one in compared)
        if len(compared) > MOST_SPELT_OUT:
            ours = _by_outcome(compared)
        own = _differences(judged.comparisons, units)
    yield (
        f"Corrected by people's {ratings(report)} on {corrected.n_labelled:,} of "
        f"{count(report.n_manifest, 'sample')}, {ours}."
    )
    yield (
        f"The judge agrees with {percent(corrected.agreement)} of them. By itself it gives {own}, "
        "which does not decide."
    )
    if report.raters and report.raters.names[1:]:
        yield by_raters(report.raters)
    if corrected.labels_needed:
        more = count(corrected.labels_needed, "more sample")
        yield f"If the difference holds, labels on about {more} would settle it."
    elif any(one.verdict == "inconclusive" for one in corrected.comparisons):
        yield "More labels alone are unlikely to settle it: that takes more samples too."
    if corrected.vouched:
        yield "This assumes that the labelled samples were drawn at random, which was not checked."


def _favoured(report: Report, comparisons: Sequence[Comparison]) -> Iterator[str]:
    winners = {one.arm for one in comparisons if one.verdict == "better"}
    winners |= {one.baseline for one in comparisons if one.verdict == "worse"}
    entries = [one for one in report.protocol.unaligned if one.favours in winners]
    if entries:
        items = dict.fromkeys(short(one.item) for one in entries)
        arms = dict.fromkeys(short(str(one.favours)) for one in entries)
        yield (
            f"The arms also differ in {listed(items)}, which favours {listed(arms)}, so the "
            "win may come from that."
        )


def _of_suite(report: Report) -> Iterator[str]:
    if len(report.tasks) < 2:
        return
    counted = sum(bool(task.n) for task in report.tasks.values())
    some = "" if counted == len(report.tasks) else f"{counted:,} of the "
    yield (
        f"Scores are means over {some}{len(report.tasks):,} tasks of equal weight, and may not "
        "hold for other tasks."
    )
    if len(report.comparisons) > MOST_SPELT_OUT:
        return
    tasks = (report.qualifying and report.qualifying.tasks) or report.tasks
    for index, one in enumerate(report.comparisons):
        seen = Counter[str](task.comparisons[index].verdict for task in tasks.values())
        tallies = (f"{verdict} in {seen[verdict]:,}" for verdict in RELATIONS if seen[verdict])
        yield f"Task by task, {short(one.arm)} is {listed(tallies)}."


def statement(comparison: Comparison, units: Units, margin: float | None) -> str:
    """Word one comparison as a sentence with no full stop."""
    arm, baseline = short(comparison.arm), short(comparison.baseline)
    start = f"{arm} is {RELATIONS[comparison.verdict]} {baseline}"
    interval = f"{units.wide} {units.gap_interval(comparison.interval)}"
    if comparison.verdict == "equivalent":
        within = f" within the margin of {units.gap(margin)}"
        if comparison.p_adjusted < ALPHA and comparison.difference:
            gained = (comparison.difference < 0) == units.lower_is_better
            within = (
                f": {'better' if gained else 'worse'}, but by less than the margin of "
                f"{units.gap(margin)}"
            )
        return (
            f"{start}{within} (difference {units.difference(comparison.difference)}, "
            f"{units.narrow} {units.gap_interval(comparison.interval_90)})"
        )
    if held := comparison.at_equal_length:
        there = (
            f"{units.difference(held.difference)}, {units.wide} {units.gap_interval(held.interval)}"
            if held.interval
            else "too few pairs to tell"
        )
        low, high = held.interval or (0, 0)
        flips = (low > 0 or high < 0) and low * (comparison.difference or 0) < 0
        why = ", which reverses the difference" * flips
        return (
            f"{start} after correcting for the replies' lengths{why} (at equal length {there}; "
            f"as judged {units.difference(comparison.difference)})"
        )
    if comparison.verdict == "inconclusive":
        low, high = comparison.interval or (0, 0)
        interval = interval if comparison.interval else "no interval can be given"
        if low > 0 or high < 0:
            start += _despite_its_interval(comparison)
        return f"{start} (difference {units.difference(comparison.difference)}, {interval})"
    assert comparison.difference is not None and comparison.interval is not None
    # "Worse by" carries the sign, so the size and its interval are given without it.
    low, high = comparison.interval
    ends = (low, high) if comparison.difference > 0 else (-high, -low)
    size = units.gap(abs(comparison.difference))
    return f"{start} by {size} ({units.wide} {units.gap_interval(ends)})"


def _despite_its_interval(comparison: Comparison) -> str:
    if comparison.p_adjusted < ALPHA:
        return ", since the gap may come from its own errors and timeouts"
    if comparison.p_value < ALPHA:
        return " after correcting for the number of comparisons"
    return ", since they differ on too few samples to rule out chance"


def counted_on(report: Report) -> str:
    """Say how many samples the decision counts: `on 97 of 100 samples`."""
    n, samples = next(iter(leading(report).arms.values())).n, count(report.n_manifest, "sample")
    if n < report.n_manifest:
        return f"on {n:,} of {samples}"
    return f"on {'all ' * (n > 1)}{samples}{', failures included' * decides_apart(report)}"


def _answered(report: Report) -> str:
    if report.n_common == report.n_manifest:
        return f"on {'all ' if report.n_common > 1 else ''}{count(report.n_common, 'sample')}"
    who = {1: "it", 2: "both"}.get(len(report.arms), "every arm")
    return f"on the {report.n_common:,} of {report.n_manifest:,} samples that {who} answered"


def _one_arm(report: Report, units: Units) -> str:
    [(name, arm)] = report.arms.items()
    interval = f" ({units.wide} {units.score_interval(arm.interval)})" if arm.interval else ""
    text = f"{short(name)} scores {units.score(arm.score)}{interval}, {_answered(report)}."
    full = report.full_set.arms[name].score
    if full == arm.score:
        return text
    return f"{text} With failures given the worst score, it scores {units.score(full)}."


def _differences(comparisons: Sequence[Comparison], units: Units) -> str:
    """Word some differences with no verdict, each with its arm if there are several."""
    if len(comparisons) == 1:
        return units.difference(comparisons[0].difference)
    return listed(f"{units.difference(one.difference)} for {short(one.arm)}" for one in comparisons)


def _verdicts(report: Report, units: Units) -> Iterator[str]:
    """Word the verdicts that decide, and then any other count of failures that disagrees."""
    leads, flipped = leading(report).comparisons, reversed_by_failures(report)
    steady = [one for one in leads if one.arm not in flipped]
    counted = counted_on(report) if decides_apart(report) else _answered(report)
    if len(leads) > MOST_SPELT_OUT or report.effects:
        yield from [f"{counted.capitalize()}, {_by_outcome(steady)}."] if steady else ()
    else:
        for one in steady:
            said = statement(one, units, report.protocol.metric.margin)
            yield f"{said}, {counted}." if one is steady[0] else f"{said}."
    if flipped:
        yield (
            f"There is no single winner between {short(leads[0].baseline)} and "
            f"{listed(map(short, flipped))}: it depends on how failures are counted."
        )
    others = {
        f"Counting only {_answered(report).removeprefix('on ')}": report.comparisons,
        "Giving every failure the worst score": report.full_set.comparisons,
    }
    for way, comparisons in others.items():
        pairs = zip(leads, comparisons, strict=True)
        differing = [
            one for lead, one in pairs if one.verdict != lead.verdict or one.arm in flipped
        ]
        if differing := [one for one in differing if one.n]:
            whose = f" for {short(differing[0].arm)}" * (len(differing) == 1 < len(leads))
            yield f"{way} gives {_differences(differing, units)}{whose}, which does not decide."


def _unsettled(report: Report) -> list[str]:
    """Say what would settle the inconclusive comparison that is nearest to being settled."""
    leads, flipped = leading(report).comparisons, reversed_by_failures(report)
    unsettled = (one for one in leads if one.verdict == "inconclusive" and one.arm not in flipped)
    needed = {one.arm: one.samples_needed for one in unsettled if one.samples_needed}
    if not needed:
        return []
    arm = min(needed, key=needed.__getitem__)
    which = "The verdict" if len(leads) == 1 else f"The verdict on {short(arm)}"
    if lacks_groups(report):
        return [
            f"{which} is inconclusive for lack of groups: there are only {report.n_groups}, and "
            "more samples in them would help little."
        ]
    return [
        f"{which} is inconclusive; if the difference holds, {enough(report, needed[arm])} would "
        "settle it."
    ]


def _by_outcome(comparisons: Sequence[Comparison]) -> str:
    """Word many verdicts, with one clause for the arms that share each."""
    arms: dict[str, list[str]] = {}
    for one in comparisons:
        arms.setdefault(one.verdict, []).append(short(one.arm))
    baseline = short(comparisons[0].baseline)
    return "; ".join(
        f"{listed(names)} {'are' if names[1:] else 'is'} {RELATIONS[verdict]} {baseline}"
        for verdict, names in arms.items()
    )


def _best(report: Report, units: Units) -> str:
    best = [rank.arm for rank in report.ranking if rank.rank == 1]
    tied = [rank.arm for rank in report.ranking if rank.rank > 1 and rank.tied_with_best]

    def priced(name: str) -> str:
        usd = report.arms[name].cost.usd
        return f"{name} (cost {dollars(usd)})" if usd else name

    names, score = listed(map(priced, best)), units.score(report.arms[best[0]].score)
    among = " on the samples that every arm answered" * (report.n_common < report.n_manifest)
    if len(best) == len(report.ranking):
        return f"{names} all score {'the same' if decides_apart(report) else score}{among}."
    # The ranks are of the intersection, whose score would be a second one beside the decision's.
    score = among if decides_apart(report) else f", {score}{among}"
    has, is_ = ("has", "is") if len(best) == 1 else ("share", "are")
    lowest = max((report.arms[name].rank_interval or (1, 1))[1] for name in best)
    rest = f", and {is_} ahead of every other arm" * (lowest <= len(best))
    if tied:
        rest = f", but {listed(map(priced, tied))} may be as good"
    return (
        f"Of {len(report.ranking)} arms, {names} {has} the best score{score}{rest}. "
        "The top score of many is partly luck, so expect less on new samples."
    )
