"""Locks the libraries that a claim runs on: those that its code imports, and evenhand's own."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import Distribution, distributions
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from evenhand.config.study import Study
from evenhand.config.targets import library_versions
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256, sha256_json

OUR_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SOURCE = "  # source "


class Library(NamedTuple):
    """One line of a claim's requirements.txt."""

    version: str
    marker: str = ""
    """On which systems and Pythons it is needed, where that is not all."""
    source: str = ""
    """A hash of its files, where it came from no index and so its version may not identify it."""

    @property
    def is_needed_here(self) -> bool:
        return _applies(Requirement(f"any; {self.marker}"), "") if self.marker else True


Lock = Mapping[str, Library]


def imported_by(studies: Iterable[Study]) -> dict[str, str]:
    """Return the version of each library that these studies' own code imports."""
    found = library_versions(target for study in studies for target in study.targets)
    return {canonicalize_name(name): version for name, version in map(str.split, found)}


def extras_of(studies: Iterable[Study]) -> set[str]:
    """Return those of evenhand's extras that these studies may use."""
    extras = set()
    for study in studies:
        if {"math", "checks"} & {judge.name for judge in study.judges.values()}:
            extras.add("math")
        if study.metric.aggregate in ("bleu", "chrf"):
            extras.add("bleu")
        if study.executor.name == "ray":
            extras.add("ray")
    return extras


def lock_of(imported: Iterable[str], extras: Iterable[str], filed: Lock) -> dict[str, Library]:
    """Lock these libraries and evenhand's, with all that they require, as they are installed.

    A library that `filed` knows by its files is hashed again, wherever it came from this time.
    """
    here, lock = installed(), dict[str, Library]()
    left = [(name, "", "") for name in imported]
    left += [("evenhand", extra, "") for extra in ("", *extras)]
    markers: dict[tuple[str, str], set[str]] = {}
    while left:
        name, extra, marker = left.pop()
        if name not in here or marker in (known := markers.setdefault((name, extra), set())):
            continue
        known.add(marker)
        for one in _header(here[name]).requires:
            if _applies(one, extra) and not (extra and _applies(one, "")):
                own = re.sub(r'(?: and )?extra == "[^"]*"$', "", str(one.marker or ""))
                inner = marker if "extra" in own or not own else own
                left += [(canonicalize_name(one.name), more, inner) for more in ("", *one.extras)]
    for name in sorted({name for name, _ in markers} - {"evenhand"}):
        ways = sorted(markers[name, ""])
        by_files = filed[name].source if name in filed else here[name].read_text("direct_url.json")
        lock[name] = Library(
            _header(here[name]).version,
            "" if "" in ways else " or ".join(ways),
            source_of(here[name]) if by_files else "",
        )
    return lock


def installed(path: list[str] | None = None) -> dict[str, Distribution]:
    """Return the libraries that this process would import, or those in these folders, by name."""
    found = list(distributions() if path is None else distributions(path=path))
    return {_header(one).name: one for one in reversed(found)}


def is_as_locked(found: Distribution | None, library: Library) -> bool:
    """Return whether an installed library is the one that a lock names."""
    if found is None or _header(found).version != library.version:
        return False
    return not library.source or source_of(found) == library.source


def source_of(library: Distribution) -> str:
    """Hash a library's own files, by the record that its installer made."""
    files = {
        str(file): file.hash.value
        for file in library.files or ()
        if file.hash and file.parts[0] != ".." and not file.parts[0].endswith("-info")
        if file.suffix != ".pyc"
    }
    return sha256_json(files)[:16]


def lock_text(lock: Lock) -> str:
    """Write a lock as a requirements file. It holds no URL, since one may hold a login."""
    return "".join(
        f"{name}=={one.version}{one.marker and f' ; {one.marker}'}"
        f"{one.source and _SOURCE + one.source}\n"
        for name, one in lock.items()
    )


def lock_digest(text: str) -> str:
    """Hash a requirements file, for a history line's `environment`."""
    return sha256(text.replace("\r\n", "\n").encode())[:16]


def lock_in(text: str, where: str) -> dict[str, Library]:
    """Read what `lock_text` wrote. Nothing but names and versions may reach an installer."""
    lock = {}
    for number, line in enumerate(text.splitlines(), 1):
        pin, _, source = line.partition(_SOURCE)
        found = re.fullmatch(r"([a-z0-9][a-z0-9-]*)==([\w.!+-]+)(?: ; (.+))?", pin)
        if not found or not _parsed(pin):
            raise InputError(f"{where}, row {number} is no NAME==VERSION. Restore it with git.")
        lock[found[1]] = Library(found[2], found[3] or "", source)
    return lock


def lock_changes(filed: Lock, now: Lock, first: Iterable[str] = ()) -> Iterator[str]:
    """Word each library that is not as it was filed, beginning with those in `first`.

    One that only some systems need is no change where it is on one side alone.
    """
    for name in dict.fromkeys([*first, *filed, *now]):
        old, new = filed.get(name), now.get(name)
        if old and new and old.version != new.version:
            yield f"{name} {old.version} to {new.version}"
        elif old and new and old.source != new.source:
            yield f"{name} {old.version}, with other files"
        elif old and not new and not old.marker:
            yield f"no {name}"
        elif new and not old and not new.marker:
            yield f"now {name} {new.version}"


class _Header(NamedTuple):
    name: str
    version: str
    lines: tuple[str, ...]

    @property
    def requires(self) -> Iterator[Requirement]:
        return filter(None, map(_parsed, self.lines))


def _header(library: Distribution) -> _Header:
    """Parsing all the metadata of every library would take most of a second."""
    text = library.read_text("METADATA") or library.read_text("PKG-INFO") or ""
    fields = re.findall(r"(?m)^(Name|Version|Requires-Dist): *(.*)", text.partition("\n\n")[0])
    last = dict(fields)
    requires = tuple(value for key, value in fields if key == "Requires-Dist")
    return _Header(canonicalize_name(last.get("Name", "")), last.get("Version", ""), requires)


@cache
def _parsed(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:  # Old libraries have some, which installers pass over too.
        return None


def _applies(requirement: Requirement, extra: str) -> bool:
    return requirement.marker is None or requirement.marker.evaluate({"extra": extra})
