"""Words how far a conclusion reaches: the looks, tries and replicates that it allows for."""

from collections.abc import Iterator

from evenhand.analysis.phrases import count, listed, percent, short, span, which_try
from evenhand.core.records.report import LOOK_LEVELS, Report

TRIES_BEFORE_ADVICE = 5
ENOUGH_REPLICATES = 5


def reach_of(report: Report) -> Iterator[str]:
    """Yield the sentences that end a conclusion."""
    if n := report.n_user_failed:
        yield f"The simulated user failed on {count(n, 'sample')}, which count for no arm."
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
        yield f"Intervals and verdicts allow for {len(looks)} planned looks."


def _of_tries(report: Report) -> Iterator[str]:
    if not (report.earlier_tries and report.comparisons):
        return
    if report.changes:
        yield f"The verdict allows for the {report.tries:,} pairs that could have been compared."
    else:
        yield (
            f"This was {which_try(report)} against {short(report.protocol.arms[0].name)} on these "
            "samples, and the verdict allows for the tries up to then."
        )
    if report.tries >= TRIES_BEFORE_ADVICE and not report.exploring:
        yield (
            "That cannot undo a prompt that was fitted to them, so confirm the result on new "
            "samples, as a held-out part (samples.holdout)."
        )


def _of_holdout(report: Report) -> Iterator[str]:
    if report.exploring:
        yield "To confirm it on the held-out part, run `evenhand run --confirm`."
    if look := report.holdout:
        yield (
            f"This is look {look.look} of {len(LOOK_LEVELS)} at the held-out part, so a verdict "
            f"is held to {percent(look.level)} in place of 5%."
        )


def _of_replicates(report: Report) -> Iterator[str]:
    arms = report.protocol.arms
    sizes = {arm.name: len(arm.runs) for arm in arms if arm.name not in report.protocol.resize_only}
    if not (several := [n for n in sizes.values() if n > 1]):
        one_model = len({arm.model_id for arm in arms}) == 1 and arms[0].model_id is not None
        yield (
            "With no replicates, it speaks only of this wording."
            if one_model
            else "With no replicates, it speaks only of these checkpoints and this wording."
        )
        return
    yield (
        f"A score is the mean over {span(several)} replicates, "
        "and the intervals allow for their spread."
    )
    if single := [name for name, n in sizes.items() if n == 1]:
        yield f"Of {listed(single)} there is one only, whose own luck is not allowed for."
    if min(several) < ENOUGH_REPLICATES and any(
        one.verdict == "inconclusive" for one in report.comparisons
    ):
        yield f"So few give a wide interval: use {ENOUGH_REPLICATES} or more."
