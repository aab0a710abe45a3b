"""Finds and hashes the files that decide an arm's answers."""

import os
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from evenhand.core.cache import file_digest
from evenhand.core.hashing import sha256_json

WATCHED = "watched "
"""Starts the name of each of an application's digests."""


def make_importable(folder: Path) -> None:
    """Put a folder and its src/ on the import path.

    Last in line, so that a stray file there takes the place of no library.
    """
    sys.path += [str(one) for one in (folder / "src", folder) if str(one) not in sys.path]


def locate(name: str, folder: Path) -> Path | None:
    """Find a path from `folder`, or else a module or package, without importing it."""
    if (path := folder / Path(name).expanduser()).exists():
        return path.resolve()
    return module_path(name, folder)


def module_path(name: str, folder: Path) -> Path | None:
    """Return a module's file, or a package's folder."""
    top, *rest = parts = name.split(".")
    make_importable(folder)
    if not all(map(str.isidentifier, parts)) or (spec := find_spec(top)) is None:
        return None
    places = [Path(one, *rest) for one in spec.submodule_search_locations or ()]
    if not rest and not places and spec.origin:
        places = [Path(spec.origin)]
    paths = (path for place in places for path in (place, place.with_suffix(".py")))
    return next((path.resolve() for path in paths if path.exists()), None)


def digest_of(paths: Iterable[Path]) -> str:
    """Hash what these files and folders hold and the names within them, wherever they stand."""
    return sha256_json(sorted(sha256_json(sorted(_files_in(path))) for path in paths))


def _files_in(path: Path) -> Iterator[tuple[str, str]]:
    if path.is_file():
        yield path.name, file_digest(path)
    seen = set()
    for folder, inner, names in os.walk(path, followlinks=True):
        seen.add(os.path.realpath(folder))
        # A link may lead back to a folder above it.
        inner[:] = sorted(
            one for one in inner if _counts(one) and os.path.realpath(Path(folder, one)) not in seen
        )
        for file in (Path(folder, name) for name in names if _counts(name)):
            if file.is_file():
                yield file.relative_to(path).as_posix(), file_digest(file)


def _counts(name: str) -> bool:
    """Not what an editor or Python leaves behind."""
    return not name.startswith(".") and name != "__pycache__"
