"""Words what a conclusion says beside its verdicts: length control, votes and a grid's effects."""

from collections.abc import Iterator

from evenhand.analysis.decision.requirements import corrected_view
from evenhand.analysis.phrases import Units, count, listed, number, ratings, short, units_of
from evenhand.core.records.report import Raters, Report

MOST_NAMED = 4


def beside_the_verdict(report: Report) -> Iterator[str]:
    """Yield a sentence or two for each of these that the report has."""
    if corrected_view(report) and ratings(report) == "votes":
        # The corrected verdict has said what the votes show, and length has no part in it.
        yield from [by_raters(report.votes.raters)] if report.votes else ()
    else:
        yield from _of_length(report)
        yield from of_votes(report)
    yield from _of_effects(report)


def _of_length(report: Report) -> Iterator[str]:
    units = units_of(report)
    said = {one.arm for one in report.comparisons if one.at_equal_length}
    for arm, found in report.length_control.items() if len(report.arms) <= MOST_NAMED else ():
        if arm not in said and found.controlled.interval and found.controlled != found.raw:
            yield (
                f"By the judge, {short(arm)} wins {units.score(found.raw.score)} of the time, with "
                f"replies {number(found.ratio, 2)} times as long; at equal length it would win "
                f"{units.score(found.controlled.score)} ({units.wide} "
                f"{units.score_interval(found.controlled.interval)})."
            )
    if report.protocol.metric.length_counts:
        yield "The verdict is not corrected for the replies' lengths (metric.length_counts)."


def of_votes(report: Report) -> Iterator[str]:
    """Yield what people's votes say."""
    if not (votes := report.votes):
        return
    if votes.withheld:
        yield from (
            () if report.corrected else [f"People's votes give no win rate. {votes.withheld}"]
        )
        return
    units = Units(True, confidence=report.confidence)
    rates = (
        f"{short(one.arm)} wins {units.score(votes.arms[one.arm].score)} of the time ({units.wide} "
        f"{units.score_interval(votes.arms[one.arm].interval)})"
        for one in votes.comparisons
    )
    first = votes.comparisons[0]
    yield (
        f"By people's votes against {short(first.baseline)} on {count(first.n, 'sample')}, "
        f"{listed(rates, MOST_NAMED)}."
    )
    yield by_raters(votes.raters)


def by_raters(raters: Raters) -> str:
    """Say whose judgement some labels or votes are."""
    if len(raters.names) < 2:
        return "That is the view of one rater."
    alpha = (
        ""
        if raters.alpha is None
        else f", whose agreement (Krippendorff's alpha) is {raters.alpha:.2f}"
    )
    return f"That is the view of {len(raters.names):,} raters{alpha}."


def interactions(report: Report) -> str:
    """Say which keys of a grid are shown to have an effect that depends on another key, if any."""
    pairs = dict.fromkeys(
        f"{short(one.key)} depends on {short(one.by_key)}"
        for one in report.effects
        if one.by_key and one.shown and report.level != "critical"
    )
    return (
        f"The effect of {listed(pairs)}, so compare the cells and not the averages."
        if pairs
        else ""
    )


def _of_effects(report: Report) -> Iterator[str]:
    shown, units = [one for one in report.effects if one.shown], units_of(report)
    if said := interactions(report):
        yield said
    elif shown:
        mains = (
            f"{short(one.key)}={short(one.level)} gives {units.difference(one.difference)} against "
            f"{short(one.first_level)}"
            for one in shown
        )
        yield f"Averaged over the grid, {listed(mains, MOST_NAMED)}."
