"""Makes the command that starts Python in bubblewrap, where it sees only programs and libraries."""

import os
import shutil
import site
import sys
from pathlib import Path

from evenhand.core.errors import InputError

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
FOLDER = "/tmp"
"""The sandbox's own folder. It is held in memory, and nothing of it is kept."""

# Never all of /usr, where a container often has its user's files.
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/etc/ld.so.cache", "/etc/alternatives", "/nix/store"),
)


def packages() -> list[str]:
    """Return the folders of the installed packages, which the code may import."""
    found = (os.path.realpath(folder) for folder in site.getsitepackages())
    return [folder for folder in dict.fromkeys(found) if Path(folder).is_dir()]


def in_bubblewrap(command: list[str], disk_bytes: int) -> tuple[list[str], list[str]]:
    """Wrap a command of PYTHON's, and say where that will find the installed packages."""
    if not (found := shutil.which("bwrap")):
        raise InputError(
            "Running a model's code needs a sandbox, and bubblewrap (bwrap) is not installed. On "
            "Linux, install it with `apt install bubblewrap` or from conda-forge. In a machine "
            "that you can throw away, the judge python_tests can do without: set `sandbox: none`."
        )
    bwrap, base = os.path.realpath(found), Path(sys.base_prefix).resolve()
    python = [PYTHON, *(str(base / name) for name in ("lib", "lib64") if (base / name).is_dir())]
    # The environment often lies in the study's folder, of which not even the name should show.
    inside = {folder: f"/packages/{index}" for index, folder in enumerate(packages())}
    wrapped = [bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--as-pid-1"]
    wrapped += ["--die-with-parent", "--new-session", "--hostname", "sandbox"]
    for path in _SYSTEM:
        wrapped += ["--ro-bind-try", path, path]
    wrapped += ["--proc", "/proc", "--dev", "/dev"]
    for folder in (FOLDER, "/dev/shm"):
        wrapped += ["--size", str(disk_bytes), "--tmpfs", folder]
    for path, place in ({path: path for path in python} | inside).items():
        wrapped += ["--ro-bind", path, place]
    wrapped += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", FOLDER, "--", *command]
    if os.geteuid() == 0:
        # conda's bubblewrap has its libraries beside it.
        libraries = Path(bwrap).parents[1] / "lib"
        needed = [bwrap, *python, *inside, *([str(libraries)] if libraries.is_dir() else [])]
        wrapped = [*python_running("leaving_root.py"), *needed, "--", *wrapped]
    return wrapped, list(inside.values())


def python_running(program: str) -> list[str]:
    """Return the command that runs a file of this folder, with none of the user's settings."""
    text = Path(__file__).with_name(program).read_text(encoding="utf-8")
    return [PYTHON, "-S", "-s", "-B", "-P", "-u", "-X", "utf8", "-c", text]
