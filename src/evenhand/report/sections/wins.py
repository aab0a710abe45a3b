"""Makes the sections on win rates: people's votes, and a pairwise judge's at equal length."""

from collections.abc import Iterator

from evenhand.analysis.phrases import Units, count, listed, number, units_of
from evenhand.core.records.report import Raters, Report
from evenhand.report.sections import cells
from evenhand.report.sections.blocks import Block, Table, short

_SHARES = Units(True)


def agreement(raters: Raters | None, rated: str) -> Iterator[str]:
    """Yield who rated, and how far they agree. `rated` is the noun for one thing that they saw."""
    if raters is None or len(raters.names) < 2:
        return
    names = listed(short(name) or "one with no name" for name in raters.names)
    text = f"The ratings of {count(len(raters.names), 'rater')} are averaged: {names}."
    shared = f"the {count(raters.n_shared, rated)} that two or more rated"
    if not raters.n_shared:
        yield f"{text} No two rated the same {rated}, so their agreement is not known."
    elif raters.alpha is None:
        yield f"{text} On {shared}, every rating is the same."
    else:
        yield (
            f"{text} On {shared}, their agreement is {raters.alpha:.2f} (Krippendorff's alpha, "
            "which is 1 if they always agree and 0 if by chance alone)."
        )


def votes(report: Report) -> Iterator[Block]:
    """Yield the section on people's blind votes."""
    if (voted := report.votes) is None:
        return
    if voted.withheld:
        yield f"People's votes give no win rate. {voted.withheld}"
    else:
        yield (
            "People chose blind between each arm's reply and the baseline's, on a random draw of "
            "the samples. A tie counts as half a win, so 50% is even. Other raters might "
            "vote differently."
        )
        yield Table(
            ["Arm", "Samples", "Verdict", "People's win rate", units_of(report).wide],
            [
                [
                    short(one.arm),
                    f"{one.n:,}",
                    cells.outcome(report, one.verdict),
                    *cells.estimate(voted.arms[one.arm], _SHARES),
                ]
                for one in voted.comparisons
            ],
        )
    yield from agreement(voted.raters, "pair")


def length_rates(report: Report) -> Iterator[Block]:
    """Yield the table of raw win rates beside those at equal length."""
    rows = [
        [
            short(arm),
            f"{number(one.ratio, 2)} times",
            *cells.estimate(one.raw, _SHARES),
            *cells.estimate(one.controlled, _SHARES),
        ]
        for arm, one in report.length_control.items()
    ]
    if rows:
        interval = units_of(report).wide
        rates = ["Raw win rate", interval, "At equal length", interval]
        yield Table(["Arm", "Length against baseline", *rates], rows)


def length(report: Report) -> Iterator[Block]:
    """Yield the section on what the replies' lengths do to a pairwise judge's win rate."""
    if not report.length_control:
        return
    rule = "No arm is chosen for a win that does not hold at equal length."
    if report.protocol.metric.length_counts:
        rule = "This study lets length count (metric.length_counts), so the raw rate decides."
    yield (
        "A model judge tends to favour the longer reply. The rate at equal length estimates what "
        "it would rule if both replies were as long, which also takes out any real gain from "
        f"length. {rule}"
    )
    yield from length_rates(report)
