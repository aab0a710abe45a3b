"""Keeps a logged system message from judges and people, unless every arm was sent it.

Shown as the task, it would favour the arm whose own system message is most like it.
"""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evenhand.core.files import read_json, write_json
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace


def logged_system(sample: Sample) -> tuple[Message, ...]:
    """Return the system messages that open a sample's conversation."""
    return tuple(takewhile(lambda turn: turn.role == "system", sample.messages))


class Replaced(msgspec.Struct, frozen=True):
    """The samples whose logged system message some arm replaced."""

    sample_ids: frozenset[str] = frozenset()
    columns: frozenset[str] = frozenset()
    """Those that such a message may have been read from."""

    @classmethod
    def of(cls, workspace: Workspace) -> "Replaced":
        """Read what `freeze` found."""
        return read_json(_path(workspace), cls) if _path(workspace).exists() else cls()

    def for_judges(self, sample: Sample) -> Sample:
        """Take the message out. The columns stay, since a judge reads only those that it names."""
        if sample.sample_id not in self.sample_ids:
            return sample
        return replace(sample, messages=sample.messages[len(logged_system(sample)) :])

    def for_people(self, sample: Sample) -> Sample:
        """Take the message out, and the columns that hold it."""
        if sample.sample_id not in self.sample_ids:
            return sample
        columns = {name: one for name, one in sample.columns.items() if name not in self.columns}
        return replace(self.for_judges(sample), columns=columns)


def note_replaced(workspace: Workspace, sample_ids: Iterable[str], columns: Iterable[str]) -> None:
    """Freeze these samples as replaced, beside those of the arms before."""
    every = Replaced.of(workspace).sample_ids.union(sample_ids)
    write_json(_path(workspace), {"sample_ids": sorted(every), "columns": sorted(set(columns))})


def _path(workspace: Workspace) -> Path:
    return workspace.frozen / "replaced_system.json"
