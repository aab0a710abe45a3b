"""Says which of the template's files are examples, and which a study made by `init` has."""

import tomllib
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

EXAMPLES = ".examples"
ENGINE = "src/evenhand"

_IN_PLACE_OF = {f"{ENGINE}/starter/study.mk": "Makefile", f"{ENGINE}/starter/study.md": "README.md"}

Read = Callable[[str], str]
"""Gives the text of one of the template's files."""


def matching(paths: Iterable[str], patterns: Iterable[str]) -> set[str]:
    """Return the paths that match any of these patterns.

    A pattern that names a folder matches all that is in it.
    """
    both = [form for one in patterns for form in (one, f"{one}/*")]
    return {path for path in paths if any(fnmatchcase(path, one) for one in both)}


def examples(paths: Iterable[str], read: Read) -> set[str]:
    """Return those of these paths that are the template's examples."""
    return matching(paths, (line for line in read(EXAMPLES).splitlines() if line[:1] != "#"))


def shipped(read: Read) -> list[str]:
    """Return the files and folders that the wheel carries for `init`."""
    build = tomllib.loads(read("pyproject.toml"))["tool"]["hatch"]["build"]
    return [name for name in build["targets"]["wheel"]["force-include"] if name != EXAMPLES]


def for_a_study(paths: Iterable[str], read: Read) -> set[str]:
    """Return those of the template's paths that a study made by `init` takes."""
    taken = matching(paths, [*shipped(read), *_IN_PLACE_OF])
    return taken - examples(taken, read)


def name_in_a_study(path: str) -> str:
    """Return a template file's path in a study that `init` made.

    Such a study has a Makefile and a README of its own. The template's get no name.
    """
    return "" if path in _IN_PLACE_OF.values() else _IN_PLACE_OF.get(path, path)
