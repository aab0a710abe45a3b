"""What the user's own code is made of: the modules that it imports, and the files that it reads."""

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name, source_from_cache
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

from evenhand.records.cache import file_digest

T = TypeVar("T")
P = ParamSpec("P")

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/", "/System/")
_ENGINE = f"{Path(__file__).parents[1]}{os.sep}"
_STORED = re.compile(r"[0-9a-f]{64}")

_used: dict[str, dict[Path, str | None]] = {}
"""For each module that a config names: its files, as they were when this process first used them.
None marks one that the code writes, which is its own business."""
_noting: dict[Path, str | None] | None = None


class Imports(NamedTuple):
    files: list[Path]
    libraries: list[str]
    """The top-level names of installed packages."""


def imports_of(module: str) -> Imports:
    """All that a module could import, itself included. It runs none of it."""
    files, libraries, seen, left = set(), set(), set(), [module]
    while left:
        if not (name := left.pop()) or name in seen:
            continue
        seen.add(name)
        left.append(name.rpartition(".")[0])
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top == "evenhand" or not (path := _source_of(name)):
            continue
        if is_installed(str(path)):
            libraries.add(top)
        elif (imported := _imported_by(name, path)) is not None:
            files.add(path)
            left += imported
    return Imports(sorted(files), sorted(libraries))


def noting_files(module: str, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs the user's code, and puts each file that it opens down to `module`."""
    global _noting
    if module not in _used:
        _used[module] = {path: file_digest(path) for path in imports_of(module).files}
        _listen()
    outer, _noting = _noting, _used[module]
    try:
        return work(*args, **kwargs)
    finally:
        _noting = outer


def files_used(module: str) -> dict[Path, str]:
    """Each with the hash that it had when it was first used."""
    return {path: digest for path, digest in _used.get(module, {}).items() if digest}


def forget_code() -> set[Path]:
    """Returns the files that had been used."""
    paths = {path for files in _used.values() for path in files}
    _used.clear()
    return paths


def _source_of(name: str) -> Path | None:
    top, *rest = name.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None or not rest:
        return Path(spec.origin).resolve() if spec and spec.has_location and spec.origin else None
    for folder in spec.submodule_search_locations or ():
        place = Path(folder, *rest)
        for path in (place / "__init__.py", place.with_suffix(".py")):
            if path.is_file():
                return path.resolve()
    return None


def _imported_by(name: str, path: Path) -> list[str] | None:
    """None for a package's file that holds no code."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # Importing it will say what is wrong.
        return []
    is_package = path.name == "__init__.py"
    if is_package and len(tree.body) <= (ast.get_docstring(tree) is not None):
        return None
    return list(_names_in(tree, name if is_package else name.rpartition(".")[0]))


def _names_in(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(
            package
        ):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def is_installed(path: str) -> bool:
    library = f"{sysconfig.get_path('stdlib')}{os.sep}"
    return path.startswith(library) or bool(re.search(r"[\\/](site|dist)-packages[\\/]", path))


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, details: tuple[Any, ...]) -> None:
    global _noting
    if _noting is None or event not in ("open", "sqlite3.connect"):
        return
    files, _noting = _noting, None  # Hashing the file opens it too.
    try:
        if not isinstance(details[0], int) and (
            path := _own_file(os.fsdecode(details[0]), Path.cwd())
        ):
            if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
                files[path] = None
            elif path not in files and path.is_file():
                files[path] = file_digest(path)
    except (OSError, ValueError):  # The code that opens it will say what is wrong.
        pass
    finally:
        _noting = files


@cache
def _own_file(name: str, folder: Path) -> Path | None:
    """None for a file of the system, of a library, of a cache or of evenhand's own store."""
    path = (folder / (source_from_cache(name) if name.endswith(".pyc") else name)).resolve()
    hidden = any(part[0] == "." for part in set(path.parts) - set(folder.resolve().parts))
    theirs = str(path).startswith((*_SYSTEM, _ENGINE)) or is_installed(str(path))
    blank = path.name == "__init__.py"  # `imports_of` has those that hold code.
    return None if hidden or theirs or blank or _STORED.fullmatch(path.stem) else path
