"""The record of something that the audit found."""

from typing import Literal

import msgspec

Level = Literal["note", "warning", "critical"]


class Finding(msgspec.Struct, frozen=True):
    """The message says what was seen, where, which way it could bend the result, and what to do."""

    code: str
    level: Level
    arm: str | None
    message: str
    sample_ids: tuple[str, ...] = ()
    """The first few samples in which it was seen."""

    @property
    def text(self) -> str:
        ids = f" For example: {', '.join(self.sample_ids)}." if self.sample_ids else ""
        return self.message + ids
