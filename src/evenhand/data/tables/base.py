"""Defines what every reader of tables takes and gives."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from evenhand.config.samples import Source

MAX_ROW_CHARACTERS = 64_000_000


class TableRow(msgspec.Struct, gc=False):
    """One row. `position` is its number, or a file's name where the table is a folder."""

    table: str
    position: int | str
    values: dict[str, Any]

    @property
    def place(self) -> str:
        return self.position if isinstance(self.position, str) else f"row {self.position}"

    @property
    def where(self) -> str:
        return f"{self.table}, {self.place}"


@dataclass(frozen=True)
class TableFile:
    """A table to be read. `name` is how the user wrote it, and `key` where."""

    path: Path
    name: str
    source: Source
    key: str
    expected: frozenset[str]

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def option(self, name: str) -> str:
        """Name one of this table's options as the user sets it, for a message."""
        return option(self.key, name)

    def known_names(self) -> set[str]:
        """Return the columns that we look for: our own, and those that `columns` leads to."""
        paths = self.source.columns.values()
        return {*self.expected, *paths, *(path.partition(".")[0] for path in paths)}

    def count_known(self, names: Iterable[str]) -> int:
        """Count how many of these names are columns that we look for."""
        return len(set(map(loosely, self.known_names())) & set(map(loosely, names)))


def option(key: str, name: str) -> str:
    """Name an option as the user sets it: `samples.base_dir`, or `--base-dir` for a flag."""
    return f"--{name.replace('_', '-')}" if key.startswith("--") else f"{key}.{name}"


def loosely(name: str) -> str:
    """Fold a name so that `Sample ID`, `sampleId` and `sample_id` agree."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name)).casefold()
