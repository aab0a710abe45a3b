"""Tells apart the files of arms whose functions stand in one module.

The module may keep what one arm has loaded and hand it to another. So a file counts for all its
arms, unless there is good evidence that it is one arm's alone.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evenhand.config.code import opened_outside_calls
from evenhand.config.model import Model
from evenhand.config.targets import module_of

_FEWEST_CALLS = 3


@dataclass
class Opened:
    """What the calls of one arm have opened in this process."""

    model: Model
    folder: Path
    calls: int = 0
    times: Counter[Path] = field(default_factory=Counter)
    """In how many calls each file was opened."""
    _in_flight: dict[int, set[Path]] = field(default_factory=dict)

    @contextmanager
    def call(self) -> Iterator[set[Path]]:
        """Yield the set into which one call's files go, and count them when it ends."""
        files = set[Path]()
        self._in_flight[id(files)] = files
        try:
            yield files
        finally:
            self.calls += 1
            self.times.update(files.copy())
            del self._in_flight[id(files)]

    def is_anothers(self, path: Path, last: bool) -> bool:
        """Say whether a file is other arms' alone. Until the `last` time, more calls may follow."""
        if self._has_opened(path) or path in opened_outside_calls or self._names(path):
            return False
        others = [
            one
            for one in _arms[module_of(self.model.target or "")].values()
            if one._has_opened(path)
        ]
        return bool(others) and all(
            one._is_read_anew(path, last) or (one._names(path) and self._is_set_like(one))
            for one in others
        )

    def _has_opened(self, path: Path) -> bool:
        return path in self.times or any(path in files for files in self._in_flight.values())

    def _is_read_anew(self, path: Path, last: bool) -> bool:
        """A file that every call opens is not being kept for later."""
        return self.times[path] == self.calls >= (_FEWEST_CALLS if last else 0)

    def _is_set_like(self, other: "Opened") -> bool:
        """One function that is given other weights by the same options uses those instead."""

        def keys(options: dict[str, Any]) -> set[str]:
            return {key for key, value in options.items() if value is not None}

        ours, theirs = self.model.options, other.model.options
        return (
            self.model.target == other.model.target
            and ours != theirs
            and keys(ours) == keys(theirs)
        )

    def _names(self, path: Path) -> bool:
        texts = (
            one for one in (*self.model.watch, *self.model.options.values()) if isinstance(one, str)
        )
        return any(path.is_relative_to(os.path.normpath(self.folder / one)) for one in texts if one)


_arms: dict[str, dict[str, Opened]] = defaultdict(dict)
"""By module, and then by source."""


def opened_by(source: str, model: Model, folder: Path) -> Opened:
    """Return the record of the arms that one function answers with the same settings."""
    return _arms[module_of(model.target or "")].setdefault(source, Opened(model, folder.resolve()))
