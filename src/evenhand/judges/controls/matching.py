"""Makes a text that a regular expression is likely to match, to try a check that forbids it."""

import re
from importlib import import_module
from typing import Any

_parser = import_module("re._parser")  # There is no public way to a pattern's structure.

_MOST_CHARACTERS = 10_000
_USUAL = "a1 A-_\né."
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def text_matching(pattern: re.Pattern[str]) -> str:
    """Return a short text that the pattern matches, unless it looks around in ways that clash."""
    return _text(_parser.parse(pattern.pattern, pattern.flags), {})


def _text(items: Any, groups: dict[int, str]) -> str:
    return "".join(_piece(str(kind), given, groups) for kind, given in items)[:_MOST_CHARACTERS]


def _piece(kind: str, given: Any, groups: dict[int, str]) -> str:
    if kind == "LITERAL":
        return chr(given)
    if kind in ("ANY", "NOT_LITERAL"):
        return "b" if given == ord("a") else "a"
    if kind == "IN":
        return _one_of([(str(name), value) for name, value in given])
    if kind.endswith("_REPEAT"):
        once = _text(given[2], groups)
        return once * min(given[0], _MOST_CHARACTERS // max(len(once), 1))
    if kind == "SUBPATTERN":
        groups[given[0]] = _text(given[3], groups)
        return groups[given[0]]
    if kind == "GROUPREF":
        return groups.get(given, "")
    if kind == "BRANCH":
        return _text(given[1][0], groups)
    if kind in ("ASSERT", "ATOMIC_GROUP"):
        return _text(given[1] if kind == "ASSERT" else given, groups)
    return ""


def _one_of(members: list[tuple[str, Any]]) -> str:
    def is_member(letter: str, kind: str, given: Any) -> bool:
        if kind == "CATEGORY":
            *words, name = str(given).split("_")
            return bool(re.match(_CATEGORIES[name], letter)) != ("NOT" in words)
        return ord(letter) in (range(given[0], given[1] + 1) if kind == "RANGE" else [given])

    own = [given[0] if kind == "RANGE" else given for kind, given in members if kind != "CATEGORY"]
    is_negated = members[0][0] == "NEGATE"
    for letter in (*(chr(code) for code in own if code is not None), *_USUAL):
        if any(is_member(letter, *member) for member in members) != is_negated:
            return letter
    return ""
