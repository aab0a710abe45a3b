"""Builds the Python environment in which a claim was filed, once, in the user's cache."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from evenhand.analysis.phrases import listed
from evenhand.claims.libraries import OUR_PYTHON, Lock, installed, is_as_locked
from evenhand.core.cache import cache_folder
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_file, sha256_json


def environment_for(engine: Path, lock: Lock, python: str) -> Path:
    """Return the Python of an environment that has this packed engine and these libraries alone.

    `python` is a minor version. Where this machine has no such Python, the running one is taken.
    """
    base = _python(python)
    key = sha256_json([sha256_file(engine), lock, base and str(Path(base).resolve()), sys.version])
    folder = cache_folder().resolve() / "environments" / key[:16]
    program, done = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"), "done"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if (folder / done).exists() and program.exists():
            return program
        context().tell(f"Building the claim's environment in {folder}, once.")
        shutil.rmtree(folder, ignore_errors=True)
        try:
            _run(base or sys.executable, "-m", "venv", "--without-pip", folder)
            site = _run(program, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
            needed = {name: one for name, one in lock.items() if one.is_needed_here}
            _fill(program, Path(site), needed, may_link=base is None)
            with zipfile.ZipFile(engine) as packed:
                packed.extractall(site)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        (folder / done).touch()
    return program


def own_variables() -> dict[str, str]:
    """Return this process's variables, less those that would lead a Python to our libraries."""
    ours = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "__PYVENV_LAUNCHER__")
    return {name: value for name, value in os.environ.items() if name not in ours}


def _python(version: str) -> str | None:
    """Find another Python of this minor version. None stands for the one that is running."""
    if version == OUR_PYTHON or not re.fullmatch(r"\d\.\d+", version):
        return None
    ask = [f"python{version}", "-c", "import sys; print(sys.executable)"]
    for command in (ask, ["uv", "python", "find", "--system", "--no-project", version]):
        if shutil.which(command[0]):
            found = subprocess.run(command, capture_output=True, text=True, env=own_variables())
            if not found.returncode:
                return found.stdout.strip()
    context().warn(f"It was filed on Python {version}, which is not here. Using {OUR_PYTHON}.")
    return None


def _fill(program: Path, site: Path, lock: Lock, may_link: bool) -> None:
    """Take each library from this environment where that has it as filed, and install the rest."""
    here = installed() if may_link else {}
    for name, library in lock.items():
        if is_as_locked(here.get(name), library):
            _link(here[name], site)
    missing = _missing(site, lock)
    if not missing:
        return
    context().tell(f"Installing {listed(missing)}.")
    pins = {name: f"{name}=={lock[name].version}" for name in missing}
    # An index may have a stranger's package of that name, and to build one would run its code.
    options = ["--no-deps", *(f"--only-binary={name}" for name in missing if lock[name].source)]
    said = ""
    for installer in _installers(program):
        command = [*installer, *options, *pins.values()]
        ran = subprocess.run(command, capture_output=True, text=True, env=own_variables())
        said += ran.stderr
        if not ran.returncode:
            break
    if missing := _missing(site, lock):
        # An installer gives up all of them for one.
        blamed = [pins[name] for name in missing if pins[name] in said.lower().replace("_", "-")]
        raise InputError(
            f"These libraries are not to be had as they were filed: "
            f"{listed(blamed or [pins[name] for name in missing], most=10)}. Check the network and "
            "pip's index, or put their wheels in a folder and name that in PIP_FIND_LINKS."
        )


def _missing(site: Path, lock: Lock) -> list[str]:
    there = installed([str(site)])
    return [name for name, one in lock.items() if not is_as_locked(there.get(name), one)]


def _link(library: Distribution, site: Path) -> None:
    """Hard-link an installed library into `site`, unless its files are not as it recorded them.

    Links cost no room, and are safe since an installer replaces files and never edits them.
    """
    files = [one for one in library.files or () if ".." not in one.parts and not one.is_absolute()]
    sources = {file: Path(str(file.locate())) for file in files}
    if any(file.size and _size(path) != file.size for file, path in sources.items()):
        return
    for file, source in sources.items():
        if source.is_file() and not (target := site / file).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(source, target)
            except OSError:  # The cache is on another disk.
                shutil.copy2(source, target)


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def _installers(program: Path) -> Iterator[list[str]]:
    """Yield the commands that can install there. Each reads the user's own settings."""
    if has_pip := find_spec("pip"):
        yield [sys.executable, "-m", "pip", "--python", str(program), "install", "--no-input"]
    if uv := shutil.which("uv"):
        yield [uv, "pip", "install", "--python", str(program)]
    elif not has_pip:
        _run(program, "-m", "ensurepip")
        yield [str(program), "-m", "pip", "install", "--no-input"]


def _run(*command: str | Path) -> str:
    ran = subprocess.run(command, capture_output=True, text=True, env=own_variables())
    if ran.returncode:
        why = (ran.stderr or ran.stdout).strip().rpartition("\n")[2]
        raise InputError(f"The claim's environment cannot be made: {why}")
    return ran.stdout.strip()
