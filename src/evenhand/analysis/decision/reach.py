"""Words how far a conclusion reaches: the looks, tries and replicates that it allows for."""

from collections.abc import Iterator

from evenhand.analysis.phrases import count, earlier_tries, listed, percent, short, span
from evenhand.core.records.report import LOOK_LEVELS, Report

TRIES_BEFORE_ADVICE = 5
ENOUGH_REPLICATES = 5


def reach_of(report: Report) -> Iterator[str]:
    """Yield the sentences that end a conclusion."""
    if n := report.n_user_failed:
        yield f"The simulated user failed on {count(n, 'sample')}, which are left out."
    yield from _of_stopping(report)
    yield from _of_tries(report)
    yield from _of_holdout(report)
    if report.comparisons or report.protocol.replicated:
        yield from _of_replicates(report)


def _of_stopping(report: Report) -> Iterator[str]:
    if stopped := report.stopped:
        yield (
            f"The study stopped after {stopped.n:,} of {stopped.of:,} samples, which saved "
            f"{percent(1 - stopped.n / stopped.of)} of the calls. An early estimate tends to be "
            "too large."
        )
    if len(looks := report.protocol.metric.looks or ()) > 1:
        yield f"Intervals and verdicts are corrected for {len(looks)} planned looks at the results."


def _of_tries(report: Report) -> Iterator[str]:
    if not (report.earlier_tries and report.comparisons):
        return
    if report.changes:
        yield f"The verdict is corrected for the {report.tries:,} pairs of runs you could compare."
    else:
        yield (
            f"The verdict is corrected for {earlier_tries(report)} against "
            f"{short(report.protocol.arms[0].name)} on these samples."
        )
    if report.tries >= TRIES_BEFORE_ADVICE and not report.exploring:
        yield (
            "A prompt that was tuned on these samples may do worse on others, so confirm the "
            "result on new samples, as a held-out part (samples.holdout)."
        )


def _of_holdout(report: Report) -> Iterator[str]:
    if look := report.holdout:
        yield (
            f"This is look {look.look} of {len(LOOK_LEVELS)} at the held-out part. The looks "
            f"share a 5% risk of a false verdict, and this one uses {percent(look.level)}."
        )


def _of_replicates(report: Report) -> Iterator[str]:
    arms = report.protocol.arms
    sizes = {arm.name: len(arm.runs) for arm in arms if arm.name not in report.protocol.resize_only}
    if not (several := [n for n in sizes.values() if n > 1]):
        yield "Only one version of each arm was tested (no replicates)."
        return
    yield (
        f"A score is the mean over {span(several)} replicates, "
        "and the intervals include their spread."
    )
    if single := [name for name, n in sizes.items() if n == 1]:
        yield f"With no replicates of {listed(single)}, the spread there is not included."
    if min(several) < ENOUGH_REPLICATES and any(
        one.verdict == "inconclusive" for one in report.comparisons
    ):
        yield f"So few replicates give a wide interval: use {ENOUGH_REPLICATES} or more."
