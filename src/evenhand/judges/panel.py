"""How several judges and arms go together, in a study and in `compare` alike."""

from collections.abc import Mapping
from typing import TypeVar

from evenhand.config.secondary import Secondary
from evenhand.judges.base import Reply
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.scoring import Scorer, Submission
from evenhand.records.results import Result
from evenhand.records.samples import Sample
from evenhand.records.store import Store

T = TypeVar("T")


def secondary_scorer(
    judge: LoadedJudge, name: str, config: Secondary, extract: str | None, store: Store, key: str
) -> Scorer:
    """`extract` and its `key` are the arm's, which serve where the measure has none of its own."""
    if config.extract is not None:
        extract, key = config.extract or None, f"secondary.{name}.extract"
    return Scorer(judge, extract, store=store, key=key, secondary=True)


def rival_of(repeat: int, answered: Mapping[int, T]) -> T | None:
    """What a pairwise judge compares with: the baseline's same repeat, or else its first answer."""
    return answered.get(repeat) or next(iter(answered.values()), None)


class Rivals:
    """Pairs results for a pairwise judge. A sample's must come together, the baseline's first."""

    def __init__(self) -> None:
        self._sample_id: str | None = None
        self._answered: dict[int, Reply] = {}

    def submit(
        self, scorer: Scorer, sample: Sample, result: Result, is_baseline: bool
    ) -> Submission:
        if sample.sample_id != self._sample_id:
            self._sample_id, self._answered = sample.sample_id, {}
        if not is_baseline:
            return scorer.submit(sample, result, rival_of(result.repeat, self._answered))
        if reply := scorer.rival(result):
            self._answered[result.repeat] = reply
        return scorer.submit(sample, result)
