"""The scores that a person may give, and the ways in which people write them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from evenhand.analysis.phrases import number
from evenhand.core.files import read_lines
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Score
from evenhand.core.workspace import Workspace
from evenhand.data.tables.numbers import as_number

_MOST_CHOICES = 11


@dataclass(frozen=True)
class Answers:
    question: str
    allowed: str
    """In words."""
    choices: tuple[str, ...] = ()
    """What a workbook offers in a list."""
    spellings: Mapping[str | float, float] = field(default_factory=dict)
    """The score for each word or number, where no other is taken. One key is then an answer."""
    scale: Scale = field(default_factory=Scale)

    def read(self, text: str, mark: str | None = None) -> float | None:
        """None for what is not allowed. `mark` is the table's decimal mark."""
        try:
            value = as_number(text, mark)
        except ValueError:
            return self.spellings.get(text.casefold().rstrip(".!"))
        if self.spellings:
            return self.spellings.get(value)
        low, high = self.scale.low, self.scale.high
        within = (low is None or low <= value) and (high is None or value <= high)
        return value if within and math.isfinite(value) else None


_RIGHT_OR_WRONG = Answers(
    "Is the output right?",
    "yes or no",
    ("yes", "no"),
    {
        **dict.fromkeys((1, "yes", "y", "true", "right", "correct", "pass", "✓", "✔"), 1.0),
        **dict.fromkeys((0, "no", "n", "false", "wrong", "incorrect", "fail", "✗", "✘"), 0.0),
    },
)


def answers_for(workspace: Workspace, protocol: Protocol) -> Answers:
    """People score as the judge does. Whether that is in steps shows in the scores that it gave."""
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
    return Answers(
        f"What score does the output deserve, where {scale.better} is better?",
        " ".join(["a number", *limits]),
        tuple(map(str, steps)) if len(steps[: _MOST_CHOICES + 1]) <= _MOST_CHOICES else (),
        scale=scale,
    )
