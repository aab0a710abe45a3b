"""Chooses an arm, and says why each of the others was not chosen."""

from math import inf

from evenhand.analysis.decision.conclusion import counted_on
from evenhand.analysis.decision.outages import Outages
from evenhand.analysis.decision.requirements import (
    MOST_REASONS,
    barred,
    corrected_view,
    decides_apart,
    loss_against_margin,
    qualifying,
    shortfall_of,
    without_outages,
)
from evenhand.analysis.decision.verdicts import tied_with
from evenhand.analysis.phrases import count, listed, number, ratings, short, units_of
from evenhand.core.records.calls import UNANSWERED
from evenhand.core.records.report import Comparison, Decision, Report


def decide(report: Report, outages: Outages | None) -> Decision:
    """Choose an arm. `outages` holds the scores behind `qualifying(report)`, if there are any."""
    if (why := barred(report)) or outages is None:
        return Decision(choose=None, why=f"No arm can be chosen: {why}")
    baseline = report.protocol.arms[0].name
    compared = {one.arm: one for one in qualifying(report).comparisons}
    if not compared:
        why = f"{short(baseline)} is the only arm, so there is nothing to choose between."
        return Decision(choose=baseline, why=why)

    against = {arm: _against(report, one) for arm, one in compared.items()}
    qualified = [arm for arm in compared if not against[arm]]
    for arm in qualified:
        if compared[arm].verdict != "better" and _cheaper(report, baseline, arm):
            cost = _cost(report, arm, alike="a little more")
            against[arm] = f"is not worse than {short(baseline)}, but {cost}"
            if len(compared) == 1:
                against[arm] = f"{_standing(report, compared[arm])}, but {cost}"
    if candidates := [compared[arm] for arm in qualified if not against[arm]]:
        choice, passed_over = _choose(report, outages, candidates)
        against |= passed_over
        del against[choice]
        opening = _chosen(report, compared[choice])
    else:
        choice = baseline
        why = "no arm that qualifies is worth its cost" if qualified else "no other arm qualifies"
        opening = f"Keep {short(baseline)}: {why}."
    why = " ".join([opening, *_grouped(against)])
    return Decision(choose=choice, qualifies=tuple(qualified), why=why)


def _against(report: Report, comparison: Comparison) -> str:
    """Word why an arm does not qualify, to follow its name. It is empty if the arm does.

    A study's only comparison gets its figures too, since no other sentence would give them.
    """
    found = shortfall_of(report, comparison, choosing=True)
    alone = len(report.comparisons) == 1 and comparison.interval and not comparison.at_equal_length
    if found.qualifies or not alone:
        return ", and ".join(found.reasons)
    if found.score:
        return ", and ".join([f"{found.score} ({_figures(report, comparison)})", *found.guardrails])
    return f"{_standing(report, comparison)}, but {', and '.join(found.guardrails)}"


def _choose(
    report: Report, outages: Outages, candidates: list[Comparison]
) -> tuple[str, dict[str, str]]:
    """Choose the best arm or the cheapest that is not worse, with a reason against the others."""
    scores, margin = outages.cautious, report.protocol.metric.margin
    prices = {one.arm: _price(report, one.arm) for one in candidates}
    losses = {
        one.arm: round(
            _by_length(report, one.arm) - scores.sign * (without_outages(one).difference or 0), 12
        )
        for one in candidates
    }

    def price(arm: str) -> float:
        return inf if (known := prices[arm]) is None else known

    best, *rest = sorted(losses, key=lambda arm: (losses[arm], price(arm)))
    pairs = {arm: outages.without(arm, best) for arm in rest}

    def displaces_best(arm: str) -> bool:
        ends = pairs[arm].for_choice().compare(arm, best).interval_90
        return loss_against_margin(report, ends) == "met"

    cheaper = sorted((arm for arm in rest if _cheaper(report, arm, best)), key=price)
    choice = next(filter(displaces_best, cheaper), best)
    tied, against = {best, *tied_with(best, pairs, scores)}, {}
    if not (corrected_view(report) or report.excluded):
        # The ranking is then of the same scores, and allows for more pairs.
        tied |= {rank.arm for rank in report.ranking if rank.tied_with_best}
    for arm in (arm for arm in losses if arm != choice):
        if arm not in tied:
            against[arm] = f"qualifies too, but is behind {short(best)}"
        elif _cheaper(report, choice, arm):
            against[arm] = "qualifies too, but costs more and is not shown to be better"
        elif not _cheaper(report, arm, choice):
            against[arm] = "qualifies too, and may be as good"
        elif margin is None:
            against[arm] = (
                f"costs less and may be as good as {short(best)}, but showing that needs a margin "
                "(metric.margin)"
            )
        else:
            against[arm] = (
                f"costs less, but may be worse than {short(best)} by more than "
                f"{units_of(report).gap(margin)}"
            )
    return choice, against


def _by_length(report: Report, arm: str) -> float:
    """Return how much of an arm's win rate comes from its length, where that may not count."""
    found = report.length_control.get(arm)
    if not found or report.protocol.metric.length_counts or corrected_view(report):
        return 0.0
    return (found.raw.score or 0) - (found.controlled.score or found.raw.score or 0)


def _figures(report: Report, comparison: Comparison, for_margin: bool = False) -> str:
    """Word a difference and its interval, with the samples counted if some are in doubt."""
    units = units_of(report)
    name, ends = units.wide, comparison.interval
    if for_margin:
        name, ends = units.narrow, comparison.interval_90
    in_doubt = decides_apart(report) or comparison.n < report.n_manifest
    counts = f", {counted_on(report)}" * in_doubt
    return f"{units.difference(comparison.difference)}, {name} {units.gap_interval(ends)}{counts}"


def _standing(report: Report, comparison: Comparison) -> str:
    """Word an arm whose score qualifies, to follow its name: `is better than old (...)`."""
    better = comparison.verdict == "better"
    return (
        f"is {'better' if better else 'not worse'} than {short(comparison.baseline)} "
        f"({_figures(report, comparison, for_margin=not better)})"
    )


def _chosen(report: Report, comparison: Comparison) -> str:
    by = (
        f"with the judge corrected by people's {ratings(report)}, "
        if corrected_view(report)
        else ""
    )
    text = f"Choose {short(comparison.arm)}: {by}it {_standing(report, comparison)}"
    if _price(report, comparison.arm) is None or not _price(report, comparison.baseline):
        return f"{text}."
    return f"{text}, and {_cost(report, comparison.arm)}."


def _cost(report: Report, arm: str, alike: str = "about as much") -> str:
    """Word an arm's known price against the baseline's, to follow its name."""
    ours, theirs = (_price(report, name) or 0 for name in (arm, report.protocol.arms[0].name))
    if not theirs:
        return "is not free"
    ratio = number(ours / theirs, 2)
    return "costs " + {"0": "nothing", "1": alike}.get(ratio, f"{ratio} times as much")


def _cheaper(report: Report, arm: str, other: str) -> bool:
    """Return whether the arm is known to cost less than the other."""
    ours, theirs = _price(report, arm), _price(report, other)
    return ours is not None and theirs is not None and ours < theirs


def _price(report: Report, arm: str) -> float | None:
    """Return the price of one answer.

    Totals would mislead, since arms may differ in their repeats and an outage is no saving.
    """
    usd, counts = report.arms[arm].cost.usd, report.arms[arm].row_counts
    answers = sum(n for status, n in counts.items() if status not in UNANSWERED)
    # Equal prices must stay equal, though their sums round differently.
    return None if usd is None or not answers else float(f"{usd / answers:.9g}")


def _grouped(against: dict[str, str]) -> list[str]:
    """Write one sentence for each reason, however many arms share it."""
    arms: dict[str, list[str]] = {}
    for arm, reason in against.items():
        arms.setdefault(reason, []).append(short(arm))
    sentences = [
        f"{'Each of ' if len(names) > 1 else ''}{listed(names)} {reason}."
        for reason, names in list(arms.items())[:MOST_REASONS]
    ]
    if more := sum(map(len, list(arms.values())[MOST_REASONS:])):
        sentences.append(f"The report's tables give the reasons against {count(more, 'more arm')}.")
    return sentences
