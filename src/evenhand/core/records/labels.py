"""The records of people's scores and votes for the outputs of a random draw of samples."""

import msgspec

from evenhand.core.records.protocol import Protocol

Scores = dict[str, dict[str, float]]
"""By arm and then sample id."""


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A row of a rater's file. It names no arm: it counts wherever that output stands."""

    sample_id: str
    seen_sha256: str
    """Of the sample, the output and the judge's scale. The label counts for nothing else."""
    score: float | None
    """None where the output was skipped."""
    criteria_sha256: str | None = None
    """Of the criteria that the person was shown, or of their absence. Early rows have none."""
    adopted: bool = False
    """It is an early row, and its `criteria_sha256` was filled in later."""
    vote: bool = False
    """It is of two replies. `score` is 1 where reply A is better, 0.5 for a tie and 0 for B."""

    @property
    def is_early(self) -> bool:
        """Whether it dates from when an answer was corrected by adding a row below it."""
        return self.adopted or self.criteria_sha256 is None


class Labels(msgspec.Struct, frozen=True, kw_only=True):
    """The labels that count for today's outputs, on the judge's own scale."""

    scores: Scores
    """Where several raters scored an output, this is their mean. With only votes, it has no arm."""
    drawn: tuple[str, ...]
    """The samples of the draw, in order, as far as the last one that has a label or was skipped.

    An output of these that is ok and has no score was skipped, or changed after it was read.
    """
    vouched: bool = False
    """The draw was the user's own, who vouches that it was random."""
    n_outdated: int = 0
    """How many labels were of an output that is no longer there, or given under other criteria."""
    raters: dict[str, Scores] = {}
    """Each rater's own scores, sorted by name. One who gave no name has a blank one."""
    copies: tuple[tuple[str, str], ...] = ()
    """The arm and sample id of each output that an earlier arm gave too. It was read only once."""
    repeats: dict[str, dict[str, int]] = {}
    """By arm and then sample id: the `repeat` that was drawn, where there are several."""
    votes: "Labels | None" = None
    """Blind votes between an arm's reply and the baseline's, with a draw of their own.

    A rater's score is 1 where the arm's reply is better, 0.5 for a tie and 0 where the baseline's
    is. The baseline has no scores, and nor has a pair in which either reply failed. Two equal
    replies tie unasked, so they are in `scores` and under no rater.
    """

    def corrects(self, protocol: Protocol) -> bool:
        """Return whether these need a study whose verdict labels can correct."""
        return bool(self.scores) or (self.votes is not None and votes_correct(protocol))


def has_pairwise_judge(protocol: Protocol) -> bool:
    """Return whether the judge compares two replies, so that people can only vote."""
    return protocol.judge is not None and protocol.judge.pairwise


def votes_correct(protocol: Protocol) -> bool:
    """Return whether votes are held to the rules for labels. Else they stand beside the verdict."""
    return has_pairwise_judge(protocol) or protocol.replicated
