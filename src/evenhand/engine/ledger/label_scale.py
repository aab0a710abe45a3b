"""Says which scores a person may give, and reads the ways in which people write them."""

import math
from dataclasses import dataclass, field

from evenhand.analysis.phrases import number
from evenhand.core.files import read_lines
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Score
from evenhand.core.workspace import Workspace
from evenhand.data.tables.numbers import as_number, as_right_or_wrong

_MOST_CHOICES = 11


@dataclass(frozen=True)
class LabelScale:
    question: str
    allowed: str
    """In words."""
    choices: tuple[str, ...] = ()
    """What a workbook offers in a list."""
    is_yes_or_no: bool = False
    """Whether only 1, 0 and the words for them are taken."""
    scale: Scale = field(default_factory=Scale)
    column: str = "score"
    """What a sheet calls the answer."""

    @property
    def keys(self) -> str | None:
        """The keys that answer on a terminal, where one key is enough."""
        is_short = self.is_yes_or_no or self is VOTE
        return "/".join(one[0].lower() for one in self.choices) if is_short else None

    def read(self, text: str, mark: str | None = None) -> float | None:
        """Read what a person typed as a score.

        None for what is not allowed. `mark` is the table's decimal mark.
        """
        if self is VOTE:
            return _VOTES.get(text.casefold().strip(" .!").removeprefix("reply "))
        try:
            value = as_number(text, mark)
        except ValueError:
            return as_right_or_wrong(text) if self.is_yes_or_no else None
        if self.is_yes_or_no:
            return value if value in (0, 1) else None
        low, high = self.scale.low, self.scale.high
        within = (low is None or low <= value) and (high is None or value <= high)
        return value if within and math.isfinite(value) else None


_RIGHT_OR_WRONG = LabelScale("Is the output right?", "yes or no", ("yes", "no"), is_yes_or_no=True)
VOTE = LabelScale("Which reply is better?", "A, B or tie", ("A", "B", "tie"), column="vote")
# No numbers, since 1 could be the first reply or a win, and 0 the second or a tie.
_VOTES = {"a": 1.0, "b": 0.0} | dict.fromkeys(("t", "tie", "=", "equal", "same", "draw"), 0.5)


def label_scale_of(workspace: Workspace, protocol: Protocol, pairwise: bool = False) -> LabelScale:
    """Return the scores that a person may give in this study.

    People score as the judge does. Whether that is in steps shows in the scores that it gave.
    """
    if pairwise:
        return VOTE
    assert protocol.judge is not None
    scale = protocol.judge.scale
    rows = (one for arm in protocol.arms for one in read_lines(workspace.scores(arm.name), Score))
    whole = not any(one.score % 1 for one in rows if one.score)
    if whole and scale == Scale():
        return _RIGHT_OR_WRONG
    steps = range(0)
    if whole and scale.low is not None and scale.high is not None:
        steps = range(math.ceil(scale.low), math.floor(scale.high) + 1)
    ends = {"from": scale.low, "up to": scale.high}
    limits = (f"{word} {number(end, 6)}" for word, end in ends.items() if end is not None)
    return LabelScale(
        f"What score does the output deserve, where {scale.better} is better?",
        " ".join(["a number", *limits]),
        tuple(map(str, steps)) if len(steps[: _MOST_CHOICES + 1]) <= _MOST_CHOICES else (),
        scale=scale,
    )
