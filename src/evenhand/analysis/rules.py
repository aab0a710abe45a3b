"""Holds how strictly a study is read: the version of the method, and its intervals' level."""

from dataclasses import dataclass

from evenhand.analysis.stats.intervals import ALPHA

METHOD = 3
"""Version 1 has no floor under a p-value, pads no interval for a margin, and lets medians tie.

Version 2 lets an arm gain by the baseline's outages, pads no open range, has no floor under a
corrected p-value, and counts samples with one input as independent.
"""

LEVEL = 1 - ALPHA
LEVEL_90 = 1 - 2 * ALPHA


@dataclass(frozen=True)
class Rules:
    """The levels at which a study is read.

    One that may stop early, or that looks at a held-out part, reads each look at higher levels, so
    that the usual ones hold over all the looks.
    """

    method: int = METHOD
    level: float = LEVEL
    level_90: float = LEVEL_90
    level_for_choice: float = LEVEL_90
    """Takes the place of `level_90` where one of several arms is chosen for being not worse."""
    earlier_tries: int = 0
    """Each counts as one more arm in the corrections."""
    without_tries: "Rules | None" = None
    """The rules that would hold had there been no earlier try. None where there was none."""

    @property
    def sequential(self) -> bool:
        return self.level != LEVEL


USUAL = Rules()
