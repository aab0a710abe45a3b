"""Intersection, audit, intervals and verdicts, as pure functions over the tables of `frames.py`."""

from typing import TYPE_CHECKING, Any

from evenhand.analysis.rules import METHOD

if TYPE_CHECKING:
    from evenhand.analysis.assemble import analyse, common_ids

__all__ = ["METHOD", "analyse", "common_ids"]


def __getattr__(name: str) -> Any:
    # `plan` and `freeze` import this package's light modules, and must not pay for pandas.
    if name not in __all__:
        raise AttributeError(name)
    from evenhand.analysis import assemble

    return getattr(assemble, name)
