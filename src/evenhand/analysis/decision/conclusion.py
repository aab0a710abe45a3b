"""Words a report's conclusion."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.analysis.decision.beside import beside_the_verdict, by_raters, of_votes
from evenhand.analysis.decision.reach import reach_of
from evenhand.analysis.decision.requirements import corrected_view, critical_codes, opposite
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
            *_favoured(report, corrected.comparisons),
        ]
    else:
        sentences = [*_judged(report, units), *_favoured(report, report.comparisons)]
        if report.corrected:
            sentences.append(f"People's labels do not correct this. {report.corrected.withheld}")
    found = (*beside_the_verdict(report), *_of_suite(report))
    start = ["Provisional, as this run only explores:"] * report.exploring
    return " ".join([*start, *sentences, *found, *reach_of(report)])


def _judged(report: Report, units: Units) -> Iterator[str]:
    pairs = list(zip(report.comparisons, report.full_set.comparisons, strict=True))
    if not pairs:
        yield _one_arm(report, units)
    elif len(pairs) > MOST_SPELT_OUT or report.effects:
        yield _by_verdict(report, pairs)
    else:
        yield from (_spelt_out(report, units, common, full) for common, full in pairs)
    metric = report.protocol.metric
    if name := aggregate_name(metric):
        yield f"A score is {name}."
    elif report.aggregate == "mean" and metric.primary in ("bleu", "chrf"):
        yield (
            "A score is a mean over replies. For the corpus's, set "
            f"metric.aggregate={metric.primary}."
        )
    yield from _unsettled(report, pairs)
    if report.ranking and not any(opposite(*pair) for pair in pairs):
        yield _best(report, units)
    if pairs and (arms := report.protocol.resize_only):
        costs = (f"{units.score(report.arms[name].score)} in {name}" for name in arms)
        yield f"Resizing by itself scores {listed(costs)}."


def _corrected(report: Report, corrected: Corrected, units: Units) -> Iterator[str]:
    def said(comparisons: Sequence[Comparison], most: int = MOST_SPELT_OUT) -> str:
        if len(comparisons) > most:
            verdicts = [(one.arm, str(one.verdict)) for one in comparisons]
            return f"against {short(comparisons[0].baseline)}: {_by_outcome(verdicts)}"
        return "; ".join(
            statement(one, units, report.protocol.metric.margin) for one in comparisons
        )

    ours, own = said(corrected.comparisons), said(report.full_set.comparisons, 1)
    if not corrected.comparisons:
        [(name, arm)] = corrected.arms.items()
        interval = units.score_interval(arm.interval)
        ours = f"{short(name)} scores {units.score(arm.score)} ({units.wide} {interval})"
        own = f"it scores {units.score(report.full_set.arms[name].score)}"
    yield (
        f"Corrected by people's {ratings(report)} on {corrected.n_labelled:,} of "
        f"{count(report.n_manifest, 'sample')}, {ours}."
    )
    yield f"By the judge alone, which agrees with {percent(corrected.agreement)} of them, {own}."
    if report.raters and report.raters.names[1:]:
        yield by_raters(report.raters)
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
        why = ", which turns the difference round" * flips
        return (
            f"{start} once the replies' lengths are allowed for{why} (at equal length {there}; "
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
        return ", since the gap may come from its own outages"
    if comparison.p_value < ALPHA:
        return " once the number of comparisons is allowed for"
    return ", since they differ too seldom to rule out chance"


def counts_alike(common: Comparison, other: Comparison) -> bool:
    """Return whether a comparison finds just what the one on the intersection does."""
    return (common.difference, common.verdict) == (other.difference, other.verdict)


def counted_on(report: Report, comparison: Comparison) -> str:
    """Say which samples a comparison that decides is on, and how it counts failures."""
    n, failures = comparison.n, "with failures given the worst score"
    if report.qualifying and report.qualifying.n_baseline_outages:
        return f"on {count(n, 'sample')} without the baseline's outages, {failures}"
    return f"on {'all ' * (n == report.n_manifest)}{count(n, 'sample')} {failures}"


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


def _deciding_for(report: Report, common: Comparison) -> Comparison:
    """Return the comparison that decides on the same arm, or `common` if that has no sample."""
    deciding = report.qualifying.comparisons if report.qualifying else ()
    return next((one for one in deciding if one.arm == common.arm and one.n), common)


def _spelt_out(report: Report, units: Units, common: Comparison, full: Comparison) -> str:
    margin, lead = report.protocol.metric.margin, _deciding_for(report, common)
    if counts_alike(common, lead):
        named = common.verdict != full.verdict or common is report.comparisons[0]
        text = statement(common, units, margin) + (f", {_answered(report)}." if named else ".")
    else:
        text = f"{statement(lead, units, margin)}, {counted_on(report, lead)}."
        answered = _answered(report).capitalize()
        if common.verdict != lead.verdict:
            text += f" {answered}, {statement(common, units, margin)}."
        elif len(report.comparisons) == 1 and not common.at_equal_length:
            text += f" {answered}, the difference is {units.difference(common.difference)}."
    if full.verdict not in (common.verdict, lead.verdict):
        text += (
            f" On all {full.n:,}, with failures given the worst score, "
            f"{statement(full, units, margin)}."
        )
    if opposite(common, full):
        return f"There is no single winner: the treatment of failures decides. {text}"
    return text


def _unsettled(report: Report, pairs: list[tuple[Comparison, Comparison]]) -> list[str]:
    """Say what would settle the inconclusive comparison that is nearest to being settled."""
    steady = (common for common, full in pairs if common.verdict == full.verdict)
    needed = {one.arm: one.samples_needed for one in steady if one.samples_needed}
    if not needed:
        return []
    arm = min(needed, key=needed.__getitem__)
    which = "That" if len(pairs) == 1 else f"The verdict on {short(arm)}"
    if lacks_groups(report):
        return [
            f"{which} is inconclusive for lack of groups: there are only {report.n_groups}, and "
            "more samples in them would help little."
        ]
    return [
        f"{which} is inconclusive; were the difference as seen, {enough(report, needed[arm])} "
        "would settle it."
    ]


def _by_verdict(report: Report, pairs: list[tuple[Comparison, Comparison]]) -> str:
    leads, outcomes = [_deciding_for(report, common) for common, _ in pairs], []
    for lead, (common, full) in zip(leads, pairs, strict=True):
        outcome: str = lead.verdict
        if opposite(common, full):
            outcome = "no single winner, as the treatment of failures decides"
        elif common.verdict != lead.verdict:
            outcome += f", but {common.verdict} on the samples that every arm answered"
        outcomes.append((common.arm, outcome))
    alike = all(map(counts_alike, report.comparisons, leads))
    counted = _answered(report) if alike else counted_on(report, leads[0])
    return f"Against {short(leads[0].baseline)}, {counted}: {_by_outcome(outcomes)}."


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
    if report.n_common < report.n_manifest:
        score += " on the samples that every arm answered"
    if len(best) == len(report.ranking):
        return f"{names} all score {score}."
    has, it, is_ = ("has", "it", "is") if len(best) == 1 else ("share", "them", "are")
    lowest = max((report.arms[name].rank_interval or (1, 1))[1] for name in best)
    rest = f", and {is_} ahead of every other arm" * (lowest <= len(best))
    if tied:
        rest = f", but {listed(map(priced, tied))} cannot be told from {it}"
    return (
        f"Of {len(report.ranking)} arms, {names} {has} the best score, {score}{rest}. "
        "The best of many is flattered by chance, so expect less on new samples."
    )
