"""Gives each function in a config a dotted path, so that the engine treats it as any other code.

The path names a small module that holds the function's fingerprint and hands the function over.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from evenhand.api.fingerprints import Fingerprint
from evenhand.core.files import read_json, write_json, write_text
from evenhand.core.hashing import sha256_json

GIVEN: dict[str, Callable[..., Any]] = {}
"""The functions of the run that is under way, by their modules."""

_MODULE = """# Stands for a function that was given to evenhand.run. Its fingerprint is
# {fingerprint}
from evenhand.api.functions import GIVEN

function = GIVEN[__name__]
"""


class _Known(msgspec.Struct):
    """What earlier runs saw of one function's code."""

    scratch: set[str] = set()
    """The variables that it changes itself, such as a counter or a cache."""
    versions: dict[str, dict[str, str]] = {}
    """The variables' hashes behind each fingerprint that it was given."""


class Functions:
    """The functions of one run. `code` takes their modules, and `memory` what runs have shown."""

    def __init__(self, code: Path, memory: Path) -> None:
        self._code, self._memory = code, memory
        self._given: dict[str, tuple[Callable[..., Any], Fingerprint]] = {}

    def __bool__(self) -> bool:
        return bool(self._given)

    def target(self, function: Callable[..., Any]) -> str:
        """Return the function's dotted path, and write the module that it names."""
        for module, (known, _) in self._given.items():
            if known == function:
                return f"{module}.function"
        module = stem = f"given_{name_of(function)}"
        while module in self._given:
            module = f"{stem}_{len(self._given) + 1}" if module == stem else f"{module}_"
        found = Fingerprint(function)
        self._given[module], GIVEN[module] = (function, found), function
        write_text(self._code / f"{module}.py", _MODULE.format(fingerprint=self._settled(found)))
        return f"{module}.function"

    def close(self) -> None:
        """Note which variables the functions changed themselves, which are then no edit."""
        for module, (function, before) in self._given.items():
            del GIVEN[module]
            known, after = self._known(before), Fingerprint(function).variables
            names = before.variables.keys() | after.keys()
            known.scratch |= {one for one in names if before.variables.get(one) != after.get(one)}
            write_json(self._place(before), known)

    def _settled(self, found: Fingerprint) -> str:
        """Return the fingerprint of an earlier run that differs only in scratch, or a new one."""
        known = self._known(found)

        def read(variables: dict[str, str]) -> dict[str, str]:
            return {name: one for name, one in variables.items() if name not in known.scratch}

        for fingerprint, variables in known.versions.items():
            if read(variables) == read(found.variables):
                return fingerprint
        fingerprint = sha256_json([found.code, found.variables])
        known.versions[fingerprint] = found.variables
        write_json(self._place(found), known)
        return fingerprint

    def _known(self, found: Fingerprint) -> _Known:
        path = self._place(found)
        return read_json(path, _Known, "Delete it.") if path.exists() else _Known()

    def _place(self, found: Fingerprint) -> Path:
        return self._memory / f"{found.code[:32]}.json"


def name_of(function: Callable[..., Any]) -> str:
    """Return a function's name, in letters that a module's name may have."""
    inner = getattr(function, "func", function)
    name = getattr(inner, "__name__", type(inner).__name__)
    return re.sub(r"\W", "", name, flags=re.ASCII)[:60] or "function"
