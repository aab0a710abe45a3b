"""The program by which root becomes an unprivileged user before it starts bubblewrap.

A limit on processes does not bind root, even inside a sandbox. It is sent as text, so it imports
only the standard library. Its arguments are the paths that the sandbox needs, `--`, and a command.
"""

import os
import sys
from pathlib import Path

NOBODY = 65534
_CLONE_NEWNS, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000


def main() -> None:
    """Become `nobody`, and run the command."""
    split = sys.argv.index("--")
    paths, command = sys.argv[1:split], sys.argv[split + 1 :]
    try:
        if closed := {path: above for path in paths if (above := _closed_folder_above(path))}:
            _open_up(closed)
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"root cannot run it as the user nobody: {error}")


def _closed_folder_above(path: str) -> str | None:
    """The first folder on the way that other users cannot enter, such as /root."""
    above = reversed(Path(path).parents[:-1])
    return next((str(folder) for folder in above if not folder.stat().st_mode & 0o001), None)


def _open_up(closed: dict[str, str]) -> None:
    """For this process alone, cover each closed folder with one that holds only those paths."""
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)

    def check(status: int) -> None:
        if status:
            folders = ", ".join(sorted(set(closed.values())))
            why = os.strerror(ctypes.get_errno())
            raise OSError(f"{why}. Install Python and its packages outside {folders}")

    def mount(source: str, target: str, kind: bytes | None, flags: int) -> None:
        options = b"mode=755" if kind else None
        names = os.fsencode(source), os.fsencode(target)
        check(libc.mount(*names, kind, ctypes.c_ulong(flags), options))

    check(libc.unshare(_CLONE_NEWNS))
    mount("none", "/", None, _MS_REC | _MS_PRIVATE)
    held = {path: f"/proc/self/fd/{os.open(path, os.O_RDONLY)}" for path in closed}
    os.umask(0o022)
    for folder in set(closed.values()):
        mount("tmpfs", folder, b"tmpfs", 0)
    for path, source in sorted(held.items()):
        place = Path(path)
        (place if Path(source).is_dir() else place.parent).mkdir(parents=True, exist_ok=True)
        if not place.exists():
            place.touch()
        mount(source, path, None, _MS_BIND | _MS_REC)


if __name__ == "__main__":
    main()
