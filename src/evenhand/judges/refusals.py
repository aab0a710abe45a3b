"""Decides whether a reply that reads like a refusal is one.

The check for refusals sees only the reply's words, so its finding is a guess. "I cannot draw." may
be the very translation that was asked for, which only the judge or the reference can tell.
"""

from evenhand.config.study import Failures
from evenhand.core.records.samples import Sample
from evenhand.judges.builtin.checks import listed_for
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.reading.references import right_answers
from evenhand.models.wire.status import declines


def guess_stands(
    judge: LoadedJudge, sample: Sample, score: float | None, failures: Failures
) -> bool:
    """Say whether such a reply is refused, given its score from the judge that decides."""
    # A pairwise judge never rules on the baseline alone, so only the other arms could be refused.
    if judge.pairwise or judge.declared.graded or failures.refusals is None:
        return False
    if judge.declared.accepts(score) and not _judges_form_only(judge, sample):
        return False
    split = None if judge.config.target else judge.options.get("split_reference")
    return not any(declines(right, failures) for right in right_answers(sample, split))


def _judges_form_only(judge: LoadedJudge, sample: Sample) -> bool:
    """Return whether the judge checks only form or what is forbidden, as a refusal may pass."""
    if judge.name != "checks":
        return judge.declared.form_only
    listed = listed_for(sample, judge.options)
    return all(check.negate or check.judge.declared.form_only for check in listed)
