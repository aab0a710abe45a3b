"""How strictly a study is read: the version of the method, and the level of its intervals."""

from dataclasses import dataclass

from evenhand.analysis.intervals import ALPHA

METHOD = 2
"""Version 1 has no floor under a p-value, pads no interval for a margin, and lets medians tie."""

LEVEL = 1 - ALPHA
LEVEL_90 = 1 - 2 * ALPHA


@dataclass(frozen=True)
class Rules:
    """A study that may stop early reads each look at higher levels, so that these hold over all."""

    method: int = METHOD
    level: float = LEVEL
    level_90: float = LEVEL_90

    @property
    def sequential(self) -> bool:
        return self.level != LEVEL


USUAL = Rules()
