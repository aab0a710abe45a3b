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


class _Changes(msgspec.Struct):
    """The changes that functions have made to their own variables, such as counters and caches.

    They are no edit. Any other change to such a variable is one.
    """

    variables: dict[str, set[str]] = {}
    """By the hash of a function's code: the variables that it changes."""
    origins: dict[str, str] = {}
    """For a variable and a value that runs left in it, the value that it had before them."""

    def undone(self, found: Fingerprint) -> dict[str, str]:
        """Return the hashes of a function's variables as they were before any run changed them."""
        own = self.variables.get(found.code, set())
        return {
            name: self.origins.get(_key(name, digest), digest) if name in own else digest
            for name, digest in found.variables.items()
        }


def _key(variable: str, digest: str) -> str:
    """Key a variable's value by its last name alone, since several functions may share it."""
    return f"{variable.rpartition('.')[2]} {digest}"


class Functions:
    """The functions of one run.

    Their modules are written to the folder `code`. The file `memory` keeps the changes that they
    have made to their own variables.
    """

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
        variables = self._changes().undone(found)
        fingerprint = sha256_json([found.code, {k: v for k, v in variables.items() if v}])
        write_text(self._code / f"{module}.py", _MODULE.format(fingerprint=fingerprint))
        return f"{module}.function"

    def close(self) -> None:
        """Note which variables the functions changed themselves, which are then no edit."""
        changes = self._changes()
        for module, (function, before) in self._given.items():
            del GIVEN[module]
            original = changes.undone(before)
            for name, digest in Fingerprint(function).variables.items():
                if digest != before.variables.get(name):
                    changes.variables.setdefault(before.code, set()).add(name)
                    changes.origins[_key(name, digest)] = original.get(name, "")
        write_json(self._memory, changes)

    def _changes(self) -> _Changes:
        path = self._memory
        return read_json(path, _Changes, "Delete it.") if path.exists() else _Changes()


def name_of(function: Callable[..., Any]) -> str:
    """Return a function's name, in letters that a module's name may have."""
    inner = getattr(function, "func", function)
    name = getattr(inner, "__name__", type(inner).__name__)
    return re.sub(r"\W", "", name, flags=re.ASCII)[:60] or "function"
