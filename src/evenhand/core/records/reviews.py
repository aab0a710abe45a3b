"""The records of what a reader made of the judge's rulings, in `evenhand review`."""

import msgspec


class Review(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A row of ledger/NAME.reviews.jsonl: one answer about one output."""

    arm: str
    sample_id: str
    repeat: int
    seen_sha256: str
    """Of the sample, the output and the ruling. The review counts for nothing else."""
    agrees: bool
    note: str = ""


class Reviews(msgspec.Struct, frozen=True, kw_only=True):
    current: tuple[Review, ...] = ()
    """The last answer about each of today's outputs that has one."""
    n_outdated: int = 0
    """How many were about an output or a ruling that is no longer there."""
