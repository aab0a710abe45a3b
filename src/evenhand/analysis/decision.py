"""Which arm to choose, and why not each of the others."""

from evenhand.analysis.conclusion import critical_codes, opposite
from evenhand.analysis.phrases import count, listed, number, short, units_of
from evenhand.analysis.scores import Scores
from evenhand.analysis.standing import deciding, guardrails, meets, shortfalls
from evenhand.analysis.verdicts import tied_with
from evenhand.records.report import Comparison, Decision, Report

MOST_REASONS = 5


def decide(report: Report, scores: Scores | None) -> Decision:
    """`scores` are those behind `deciding(report)`."""
    if codes := critical_codes(report):
        why = f"No arm can be chosen: the study has a critical finding ({listed(codes)})."
        return Decision(choose=None, why=why)
    if scores is None:
        return Decision(choose=None, why="No arm can be chosen: nothing was scored.")
    view, baseline = deciding(report), scores.baseline
    if not view.comparisons:
        why = f"{short(baseline)} is the only arm, so there is nothing to choose between."
        return Decision(choose=baseline, why=why)
    pairs = zip(report.comparisons, view.comparisons, strict=True)
    flipped = [full.arm for common, full in pairs if opposite(common, full)]
    if flipped and view is report.full_set:
        why = (
            f"No arm can be chosen: whether {listed(flipped)} or {short(baseline)} is better "
            "depends on how failures are counted. Remove their cause."
        )
        return Decision(choose=None, why=why)

    guarded, few = guardrails(report), len(view.comparisons) <= MOST_REASONS
    against = {
        one.arm: ", and ".join(_short_of(report, one) + shortfalls(guarded.get(one.arm, {}), few))
        for one in view.comparisons
    }
    qualified = {one.arm: one for one in view.comparisons if not against[one.arm]}
    if not qualified:
        opening = f"Keep {short(baseline)}: no other arm qualifies."
        return Decision(choose=baseline, why=" ".join([opening, *_grouped(against)]))

    best, *rest = sorted(qualified, key=lambda arm: -scores.sign * (qualified[arm].difference or 0))
    tied = [best, *tied_with(best, rest, scores)]
    prices = {arm: price for arm in tied if (price := _price(report, arm)) is not None}
    choice = min(prices, key=prices.__getitem__) if best in prices else best
    for arm in qualified:
        if arm not in tied:
            against[arm] = f"qualifies too, but is behind {short(best)}"
        elif choice in prices and prices.get(arm, 0) > prices[choice]:
            against[arm] = "qualifies too, but costs more and is not shown to be the better for it"
        else:
            against[arm] = "qualifies too, and may be as good"
    del against[choice]
    why = " ".join([_chosen(report, qualified[choice]), *_grouped(against)])
    return Decision(choose=choice, qualifies=tuple(qualified), why=why)


def _short_of(report: Report, comparison: Comparison) -> list[str]:
    """Why the arm does not qualify by its score, if it does not."""
    if meets(report, comparison, "better") or meets(report, comparison, "not-worse"):
        return []
    baseline, margin = short(comparison.baseline), report.protocol.metric.margin
    if comparison.verdict == "worse":
        return [f"is worse than {baseline}"]
    if margin is None:
        return [f"is not shown to be better than {baseline}"]
    return [f"may be worse than {baseline} by more than {units_of(report).gap(margin)}"]


def _chosen(report: Report, comparison: Comparison) -> str:
    units, better = units_of(report), comparison.verdict == "better"
    ends = comparison.interval if better else comparison.interval_90
    by = "" if deciding(report) is report.full_set else "as people's labels correct the judge, "
    text = (
        f"Choose {short(comparison.arm)}: {by}it is {'better' if better else 'not worse'} than "
        f"{short(comparison.baseline)} ({units.difference(comparison.difference)}, "
        f"{units.gap_interval(ends)})"
    )
    ours, theirs = _price(report, comparison.arm), _price(report, comparison.baseline)
    if ours is None or not theirs:
        return f"{text}."
    ratio = number(ours / theirs, 2)
    cost = {"0": "nothing", "1": "about as much"}.get(ratio, f"{ratio} times as much")
    return f"{text}, and costs {cost}."


def _price(report: Report, arm: str) -> float | None:
    """Of one answer, since arms may differ in their repeats."""
    usd, rows = report.arms[arm].cost.usd, sum(report.arms[arm].row_counts.values())
    return None if usd is None or not rows else usd / rows


def _grouped(against: dict[str, str]) -> list[str]:
    """One sentence for each reason, however many arms share it."""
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
