"""The check of the judge against a reader."""

from collections import Counter
from collections.abc import Iterator

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count, listed
from evenhand.core.records.findings import Finding
from evenhand.core.records.reviews import Reviews


def judge_overruled(reviews: Reviews) -> Iterator[Finding]:
    """Report the rulings that a reviewer disagreed with."""
    if not (overruled := [review for review in reviews.current if not review.agrees]):
        return
    read = Counter(review.arm for review in reviews.current)
    against = Counter(review.arm for review in overruled)
    shares = listed(f"{against[arm]:,} of {n:,} in {arm}" for arm, n in read.items())
    message = (
        f"A reader overruled the judge on {len(overruled):,} of "
        f"{count(len(reviews.current), 'output')} read ({shares}). A judge that errs more on one "
        "arm moves the difference. Correct the judge or the references, and review again."
    )
    sample_ids = dict.fromkeys(review.sample_id for review in overruled)
    yield finding("judge_overruled", None, message, sample_ids)
