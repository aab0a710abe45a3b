"""Finds what the user's code is made of: the modules it imports, and the files it reads."""

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name, source_from_cache
from itertools import islice
from pathlib import Path
from threading import get_ident
from typing import Any, NamedTuple, ParamSpec, TypeVar

from evenhand.core.cache import file_digest

T = TypeVar("T")
P = ParamSpec("P")

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/", "/System/")
_ENGINE = f"{Path(__file__).parents[1]}{os.sep}"
_STORED = re.compile(r"[0-9a-f]{64}")

_used: dict[str, dict[Path, str | None]] = {}
"""For each module that a config names: its files, as they were when this process first used them.
None marks one that the code writes, which is its own business."""
_noting: ContextVar[tuple[dict[Path, str | None], ...] | None] = ContextVar("noting", default=None)
"""Where the files go that are opened now."""
_threaded: dict[str, int] = {}
"""The modules that may start threads of their own, each with the thread that is ours."""
_databases: set[Path] = set()
_of_the_call: ContextVar[set[Path] | None] = ContextVar("of_the_call", default=None)
opened_outside_calls: set[Path] = set()
"""The files that were opened on import, in a thread of the code's own, or by a judge."""


class Imports(NamedTuple):
    files: list[Path]
    libraries: list[str]
    """The top-level names of installed packages."""


def imports_of(module: str, search: list[str] | None = None) -> Imports:
    """Return all that a module could import, itself included, without running any of it.

    Modules are looked for in the folders of `search`, or else as this process would import them.
    """
    files, libraries, seen, left = set(), set(), set(), [module]
    while left:
        if not (name := left.pop()) or name in seen:
            continue
        seen.add(name)
        left.append(name.rpartition(".")[0])
        top = name.partition(".")[0]
        is_ours = top in sys.stdlib_module_names or top == "evenhand"
        if is_ours or not (path := _source_of(name, search)):
            continue
        if is_installed(str(path)):
            libraries.add(top)
        elif (imported := _imported_by(name, path)) is not None:
            files.add(path)
            left += imported
    return Imports(sorted(files), sorted(libraries))


def noting_files(module: str, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run the user's code, and note each file that it opens under `module`."""
    with noting(module):
        return work(*args, **kwargs)


@contextmanager
def noting(module: str, opened: set[Path] | None = None) -> Iterator[None]:
    """Put each file that this thread or task opens down to `module`, and into one call's set."""
    token, call = _noting.set((_files_of(module),)), _of_the_call.set(opened)
    try:
        yield
    finally:
        _of_the_call.reset(call)
        _noting.reset(token)


def note_threads_of(module: str) -> None:
    """Also note under `module` the files that are opened in threads which nobody has claimed."""
    _files_of(module)
    _threaded[module] = get_ident()


def _files_of(module: str) -> dict[Path, str | None]:
    if module not in _used:
        _used[module] = {path: file_digest(path) for path in imports_of(module).files}
        _listen()
    return _used[module]


def count_of_files_used(module: str) -> int:
    """Return how many files the module has read or written so far."""
    return len(_used.get(module, ()))


def files_written(module: str) -> list[Path]:
    """Return the files that the module opened to write, and the databases that it has changed."""
    return [
        path
        for path, digest in _used.get(module, {}).copy().items()
        if digest is None or (path in _databases and _has_changed(path, digest))
    ]


def _has_changed(database: Path, digest: str) -> bool:
    log = database.with_name(f"{database.name}-wal")
    has_log = log.is_file() and log.stat().st_size > 0
    return has_log or not database.is_file() or file_digest(database) != digest


def files_used(module: str, after: int = 0) -> dict[Path, str]:
    """Return the files that it read, after the first few, each with its hash at that time."""
    files = list(islice(_used.get(module, {}).items(), after, None))
    return {path: digest for path, digest in files if digest}


def forget_code() -> set[Path]:
    """Forget which files the user's code has used, and return them."""
    paths = {path for files in _used.values() for path in files}
    _used.clear()
    _threaded.clear()
    return paths


def _source_of(name: str, search: list[str] | None) -> Path | None:
    top, *rest = name.split(".")
    try:
        spec = find_spec(top) if search is None else PathFinder.find_spec(top, search)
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
    """Return whether a file belongs to Python or to an installed package."""
    library = f"{sysconfig.get_path('stdlib')}{os.sep}"
    return path.startswith(library) or bool(re.search(r"[\\/](site|dist)-packages[\\/]", path))


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, details: tuple[Any, ...]) -> None:
    if event not in ("open", "sqlite3.connect") or isinstance(details[0], int):
        return
    if (users := _noting.get()) is None:
        others = _threaded.copy().items()
        users = tuple(_used.get(module, {}) for module, ours in others if ours != get_ident())
    if not users:
        return
    token = _noting.set(())  # Hashing the file opens it too.
    try:
        if path := _own_file(os.fsdecode(details[0]), Path.cwd()):
            (opened_outside_calls if (own := _of_the_call.get()) is None else own).add(path)
            if event != "open":
                _databases.add(path)
            for files in users:
                if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
                    files[path] = None
                elif path not in files and path.is_file():
                    files[path] = file_digest(path)
    except (OSError, ValueError):  # The code that opens it will say what is wrong.
        pass
    finally:
        _noting.reset(token)


@cache
def _own_file(name: str, folder: Path) -> Path | None:
    """None for a file of the system, of a library, of a cache or of evenhand's own store."""
    path = (folder / (source_from_cache(name) if name.endswith(".pyc") else name)).resolve()
    hidden = any(part[0] == "." for part in set(path.parts) - set(folder.resolve().parts))
    theirs = str(path).startswith((*_SYSTEM, _ENGINE)) or is_installed(str(path))
    blank = path.name == "__init__.py"  # `imports_of` has those that hold code.
    return None if hidden or theirs or blank or _STORED.fullmatch(path.stem) else path
