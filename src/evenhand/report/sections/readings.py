"""Says which samples a figure counts, wherever it is not the figure that decides."""

from collections.abc import Iterator

from evenhand.analysis.decision.conclusion import counted_on
from evenhand.analysis.decision.requirements import corrected_view, qualifying
from evenhand.analysis.phrases import count, ratings, span, units_of
from evenhand.core.records.report import Report, View


def anything_failed(report: Report) -> bool:
    """Return whether any row of any arm is not ok."""
    return bool(report.excluded) or any(
        set(arm.row_counts) != {"ok"} for arm in report.arms.values()
    )


def answered(report: Report) -> str:
    """Word the samples that the intersection counts, to follow `on`."""
    if report.n_common == report.n_manifest:
        return "the replies that did not fail"
    return f"the {count(report.n_common, 'sample')} that every arm answered"


def intersection(report: Report) -> View:
    """Return the scores and comparisons on the samples that every arm answered."""
    return View(arms=dict(report.arms), comparisons=report.comparisons)


def on_answered(report: Report) -> str:
    """Return `, on the 90 samples that every arm answered`, or nothing where nothing failed."""
    return f", on {answered(report)}" if anything_failed(report) else ""


def decided_on(report: Report) -> str:
    """Word the samples that the decision counts, to follow `on`."""
    if compared := qualifying(report).comparisons:
        return counted_on(report, compared[0]).removeprefix("on ")
    return f"all {count(report.n_manifest, 'sample')} with failures given the worst score"


def repeats(report: Report) -> Iterator[str]:
    """Yield how many repeats a sample has, if it has several."""
    each = [arm.repeats for arm in report.arms.values()]
    if max(each) > 1:
        yield f"A sample has {span(each)} repeats in an arm."


def why_not_deciding(report: Report) -> str:
    """Say what the decision goes by, if the intersection's differences are not its own."""
    if corrected_view(report):
        return f"The decision goes by the scores as {ratings(report)} correct them."
    decides, common = (
        [units_of(report).difference(one.difference) for one in comparisons]
        for comparisons in (qualifying(report).comparisons, report.comparisons)
    )
    if decides == common or not anything_failed(report):
        return ""
    return f"The decision's figures differ from these: it counts {decided_on(report)}."
