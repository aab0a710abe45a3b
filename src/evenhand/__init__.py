"""Fair comparisons that anyone can run again. These names are the whole public Python API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenhand.api import compare, load, run
    from evenhand.core.errors import EvenhandError
    from evenhand.core.records.samples import Sample
    from evenhand.judges.base import Control, Reply, Ruling, accept, judge, reject

__all__ = ["Control", "EvenhandError", "Reply", "Ruling", "Sample"]
__all__ += ["accept", "compare", "judge", "load", "reject", "run"]

_HOMES = {"EvenhandError": "core.errors", "Sample": "core.records.samples"}
_HOMES |= dict.fromkeys(("compare", "load", "run"), "api")

if not TYPE_CHECKING:
    # Every stage is a new process, which should not import what it does not use.
    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'evenhand' has no attribute '{name}'")
        return getattr(import_module(f"evenhand.{_HOMES.get(name, 'judges.base')}"), name)
