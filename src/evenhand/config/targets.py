"""Loads and hashes the user's own functions, which conf/ names by a dotted path."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from evenhand.config.code import forget_code, imports_of, is_installed, noting_files
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_file, sha256_json


def use_code_in(folder: Path) -> None:
    """Look for targets in `folder` first, and as they are now: what was imported is forgotten."""
    path = str(folder.resolve())
    if sys.path[0] != path:
        sys.path.insert(0, path)
    packages = {child.stem for child in folder.glob("*")} - {"evenhand", "hydra_plugins"}
    used = set(map(str, forget_code()))
    for name, module in list(sys.modules.items()):
        file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        named = top in packages or (file in used and name != "__main__")
        # A file such as random.jsonl or numpy.csv is no reason to import a library twice.
        if named and top not in sys.stdlib_module_names and not is_installed(str(file)):
            del sys.modules[name]
    importlib.invalidate_caches()


def module_of(target: str) -> str:
    """Return the module of a dotted path."""
    return target.rpartition(".")[0]


def load_target(target: str, key: str) -> Callable[..., Any]:
    """Import the function at a dotted path. `key` is the config key that names it, for errors."""
    module_name, _, name = target.rpartition(".")
    if not module_name:
        raise InputError(f'{key}: "{target}" is no dotted path. Write it like study.judges.mine.')
    try:
        module = noting_files(module_name, importlib.import_module, module_name)
    except Exception as error:
        raise InputError(
            f"{key}: {module_name} cannot be imported: {describe_crash(error)}. "
            "Your own code belongs in src/study/, and is named like study.judges.mine."
        ) from None
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        names = (name for name, value in vars(module).items() if callable(value))
        raise InputError(f'{key}: {module_name} has no function "{name}". {suggest(name, names)}')
    return function


def target_sources(target: str) -> list[Path]:
    """Return the file of a loaded target, and the files in its package that it imports from."""
    package = target.partition(".")[0]
    modules, found = [sys.modules[target.rpartition(".")[0]]], set()
    while modules:
        module = modules.pop()
        if module.__file__ and module.__file__ not in found:
            found.add(module.__file__)
            used = filter(None, map(inspect.getmodule, vars(module).values()))
            modules += [other for other in used if other.__name__.partition(".")[0] == package]
    return sorted(map(Path, found))


def target_sha256(target: str, key: str) -> str:
    """Hash a target's `target_sources`, as ledgers hold it. Its other files are held apart."""
    load_target(target, key)
    return _sha256(target_sources(target))


def code_sha256(target: str, key: str) -> str:
    """Hash all of the user's code that a target could import."""
    load_target(target, key)
    own = (path.resolve() for path in target_sources(target))
    return _sha256({*own, *imports_of(module_of(target)).files})


def _sha256(paths: Iterable[Path]) -> str:
    return sha256_json(sorted(map(sha256_file, paths)))


def describe_crash(error: BaseException) -> str:
    """Describe an exception from the user's code, in one line that says where it was raised."""
    engine = str(Path(__file__).parents[1])
    every = traceback.extract_tb(error.__traceback__)
    frames = [one for one in every if not one.filename.startswith(engine)]
    place = ""
    if frames and not frames[-1].filename.startswith("<"):
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return f"{type(error).__name__}: {error}{place}"


def library_versions(targets: Iterable[str]) -> list[str]:
    """Return each installed package that these functions' own code imports, with its version."""
    names = sorted({name for one in targets for name in imports_of(module_of(one)).libraries})
    return [f"{one} {version(one)}" for name in names for one in sorted(_owners().get(name, ()))]


_owners = cache(packages_distributions)
