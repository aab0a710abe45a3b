"""The records of what gave an arm's answers, and of how old they are."""

import msgspec

from evenhand.core.records.calls import Evidence


class Origin(msgspec.Struct, frozen=True):
    """origin.json, beside an arm's results. It lets another clone check them as this one would."""

    job: str
    """The digest of the frozen job that was run."""
    evidence: Evidence | None = None
    """None for an arm that calls nothing."""
    runs: tuple[str, ...] = ()
    """The runs in which the same model is known to have answered."""
    files: dict[str, str] = {}
    """The files that an application used, each with its hash."""


class Answers(msgspec.Struct, frozen=True, kw_only=True):
    """In report.json: when one arm's rows were called."""

    n: int
    first_called: str
    last_called: str
    n_kept: int
    """How many of them earlier runs made."""
    last_kept: str | None
    evidence: Evidence | None
