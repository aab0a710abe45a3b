"""Says which samples a figure counts, wherever it is not the figure that decides."""

from collections.abc import Iterator

from evenhand.analysis.decision.conclusion import counted_on
from evenhand.analysis.decision.requirements import decides_apart, leading
from evenhand.analysis.phrases import count, span
from evenhand.core.records.report import Report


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


def on_answered(report: Report) -> str:
    """Return `, on the 90 samples that every arm answered`, or nothing where nothing failed."""
    return f", on {answered(report)}" if anything_failed(report) else ""


def not_deciding(report: Report) -> Iterator[str]:
    """Yield what a table of the intersection counts, where the decision counts otherwise."""
    if decides_apart(report):
        yield f"This counts only {answered(report)}, and does not decide."


def failure_rule(report: Report) -> str:
    """Say how the decision counts failures."""
    left_out = []
    if report.qualifying and (n := report.qualifying.n_baseline_outages):
        left_out.append(
            f"The baseline's errors, timeouts and missing results (on {count(n, 'sample')}) are "
            "left out."
        )
    if n := report.n_user_failed:
        left_out.append(f"Samples on which the simulated user failed ({n:,}) are left out.")
    return " ".join(
        [*left_out, f"{'Any other' if left_out else 'A'} failure gets the worst score."]
    )


def decided_on(report: Report) -> str:
    """Say which samples the decision counts, and how it counts failures."""
    counted = counted_on(report).removesuffix(", failures included")
    return f"The decision is made {counted}. {failure_rule(report)}"


def pairing(report: Report) -> Iterator[str]:
    """Yield why arms can differ clearly though their own intervals overlap, if some do."""
    view = leading(report)
    for one in view.comparisons if report.level != "critical" else ():
        ours, theirs = (view.arms[name].interval for name in (one.arm, one.baseline))
        overlap = ours and theirs and max(ours[0], theirs[0]) < min(ours[1], theirs[1])
        if overlap and one.verdict in ("better", "worse"):
            shared = " and replicates" * report.protocol.shares_replicates
            yield (
                "The arms' own intervals overlap, but their difference is more certain than either "
                f"score, because it is measured on the same samples{shared}."
            )
            return


def replicates_fail(report: Report) -> Iterator[str]:
    """Yield how replicates' failures are counted, if they had any."""
    if report.protocol.replicated and anything_failed(report):
        yield "Statuses count samples, and a sample fails if any of its replicates does."


def repeats(report: Report) -> Iterator[str]:
    """Yield how many repeats a sample has, if it has several."""
    each = [arm.repeats for arm in report.arms.values()]
    if max(each) > 1:
        yield f"A sample has {span(each)} repeats in an arm."
