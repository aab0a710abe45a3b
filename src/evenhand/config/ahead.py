"""Lets a command have conf/ composed on another core, while it loads its libraries."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from evenhand.core.helper import meanwhile

Composed = tuple[dict[str, Any], list[str]]
"""A config, and the files of conf/ that it came from."""

_started: dict[tuple[Path, tuple[str, ...]], Callable[[], Composed]] = {}


def start_composing(conf: Path, overrides: Sequence[str]) -> None:
    """Begin the work of the next `composed` that has these arguments."""
    _started[conf, tuple(overrides)] = meanwhile(partial(_compose, conf, overrides))


def composed(conf: Path, overrides: Sequence[str]) -> Composed:
    """Compose conf/ with these overrides, or take the result of `start_composing`."""
    return _started.pop((conf, tuple(overrides)), partial(_compose, conf, overrides))()


def composed_group(conf: Path, group: str, name: str) -> dict[str, Any]:
    """Read conf/GROUP/NAME.yaml in the process that has Hydra loaded."""
    return meanwhile(partial(_compose_group, conf, group, name))()


def _compose_group(conf: Path, group: str, name: str) -> dict[str, Any]:
    from evenhand.config.compose import group_file

    return group_file(conf, group, name)


def _compose(conf: Path, overrides: Sequence[str]) -> Composed:
    from evenhand.config.compose import compose, files_behind

    return compose(conf, overrides), files_behind(conf, overrides)
