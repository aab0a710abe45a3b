"""Hashes a function that lives in memory, so that an edit to it calls it again.

A function is its code and all that it reaches by name: other functions, classes, and variables.
"""

import hashlib
import inspect
import os
import pickle
import re
from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.code import imports_of, is_installed
from evenhand.config.secrets import known_keys
from evenhand.core.cache import file_digest
from evenhand.core.hashing import sha256_json

_PLAIN = (type(None), int, float, complex, str, bytes, range, np.generic, Enum, PurePath)
_PLAIN += (date, time, timedelta, Decimal, Fraction)  # type: ignore[assignment]
_DEEPEST = 40


class Fingerprint:
    """What a function is made of: a hash of its code, and one of each variable that it reads."""

    def __init__(self, function: object) -> None:
        self.variables: dict[str, str] = {}
        self._seen: dict[int, object] = {}
        self._code: set[str] = set()
        self._variable("", function, 0)
        self.code = sha256_json(sorted(self._code))

    def _variable(self, name: str, value: object, depth: int) -> None:
        self.variables[name] = sha256_json(self._described(value, depth))

    def _described(self, value: Any, depth: int) -> object:
        kind = type(value).__qualname__
        if isinstance(value, _PLAIN):
            return [kind, ascii(value)]
        if isinstance(value, re.Pattern):
            return [ascii(value.pattern), value.flags]
        if isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
            return [kind, _table_digest(value)]
        if depth > _DEEPEST:
            return kind
        inner = partial(self._described, depth=depth + 1)
        if isinstance(value, MethodType):
            return [inner(value.__func__), inner(value.__self__)]
        if isinstance(value, partial):
            return inner([value.func, value.args, value.keywords])
        if isinstance(value, tuple):
            return list(map(inner, value))
        name = getattr(value, "__qualname__", kind) if inspect.isroutine(value) else kind
        if id(value) in self._seen:
            return name
        self._seen[id(value)] = value
        if isinstance(value, dict):
            return [[inner(key), inner(one)] for key, one in list(value.items())]
        if isinstance(value, list):
            return list(map(inner, value[:]))
        if isinstance(value, set | frozenset):
            return sorted(sha256_json(inner(one)) for one in list(value))
        self._follow(value, depth + 1)
        return [name, _state_digest(value)]

    def _follow(self, value: Any, depth: int) -> None:
        """Add the code and the variables of something that is not plain data."""
        if isinstance(value, ModuleType):
            files = imports_of(value.__name__).files if _is_users(value) else []
            self._code |= {*map(file_digest, files), str(vars(value).get("__version__", ""))}
        elif isinstance(value, FunctionType):
            self._follow_function(value, depth)
        elif isinstance(value, type):
            for base in filter(_is_users, value.__mro__):
                self._follow_attributes(base.__qualname__, vars(base), depth)
        elif _is_users(type(value)) or isinstance(value, SimpleNamespace):
            self._described(type(value), depth)
            slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
            attributes = slots | getattr(value, "__dict__", {})
            self._follow_attributes(f"{type(value).__qualname__}()", attributes, depth)
        else:  # A library's wrapper, such as lru_cache or property, may hold the user's function.
            for name in ("__wrapped__", "__func__", "fget", "func"):
                self._described(inspect.getattr_static(value, name, None), depth)
            if isinstance(value, staticmethod | classmethod | property):
                self._described(
                    value.fget if isinstance(value, property) else value.__func__, depth
                )

    def _follow_function(self, function: FunctionType, depth: int) -> None:
        code, names = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                names[name] = cell.cell_contents
            except ValueError:  # It has not been assigned yet.
                continue
        if is_installed(code.co_filename):
            names = {name: one for name, one in names.items() if callable(one)}
        else:
            codes = list(_codes_in(code))
            self._code.add(sha256_json([_code_described(one) for one in codes]))
            read = [name for one in codes for name in one.co_names]
            names |= {one: function.__globals__[one] for one in read if one in function.__globals__}
            names |= {"defaults": (function.__defaults__, function.__kwdefaults__)}
            if {"environ", "getenv"} & set(read):
                names |= _environment_named_in(codes)
            # A setting of the user's own module may have been assigned since its import.
            for module in [one for one in names.values() if isinstance(one, ModuleType)]:
                own = vars(module) if _is_users(module) else {}
                names |= {f"{module.__name__}.{one}": own[one] for one in read if one in own}
        if declared := getattr(function, "declared", None):
            names["declared"] = vars(declared)
        self._follow_attributes(function.__name__, names, depth)

    def _follow_attributes(self, owner: str, attributes: Mapping[str, Any], depth: int) -> None:
        for name, value in list(attributes.items()):
            if not name.startswith("__") or callable(value):
                key = f"{owner}.{name}"
                while key in self.variables:  # Two closures or instances may share a name.
                    key += "'"
                self.variables[key] = ""
                self._variable(key, value, depth)


def _state_digest(value: object) -> str | None:
    """Hash a library's object, such as a fitted model. A client or a lock gives None."""
    if inspect.isroutine(value) or isinstance(value, type) or _is_users(type(value)):
        return None
    digest = hashlib.sha256()
    try:
        pickle.dump(value, SimpleNamespace(write=digest.update), protocol=4)
    except Exception:  # An object may refuse in any way.
        return None
    return digest.hexdigest()


def _is_users(thing: object) -> bool:
    """Return whether a module or class is the user's own, and not a library's."""
    module = inspect.getmodule(thing)
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__")
    return bool(file) and not is_installed(str(Path(str(file)))) and not _is_evenhand(module)


def _is_evenhand(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] == "evenhand"


def _environment_named_in(codes: list[CodeType]) -> dict[str, str]:
    """Return the variables of the environment that this code names. A new key is no edit."""
    texts = {one for code in codes for one in code.co_consts if isinstance(one, str)}
    named = (texts & os.environ.keys()) - known_keys((), Path()).keys()
    return {f"${name}": os.environ[name] for name in sorted(named)}


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _code_described(code: CodeType) -> object:
    """Describe compiled code without its file and lines, which change each time a cell is run."""
    constants = [
        sorted(map(ascii, one)) if isinstance(one, frozenset) else ascii(one)
        for one in code.co_consts
        if not isinstance(one, CodeType)
    ]
    return [code.co_code.hex(), constants, code.co_names, code.co_varnames, code.co_freevars]


def _table_digest(table: Any) -> str:
    if isinstance(table, np.ndarray) and table.dtype != object:
        return hashlib.sha256(ascii(table.shape).encode() + table.tobytes()).hexdigest()
    frame = pd.DataFrame(table.ravel() if isinstance(table, np.ndarray) else table)
    return hashlib.sha256(frame.to_csv().encode(errors="backslashreplace")).hexdigest()
