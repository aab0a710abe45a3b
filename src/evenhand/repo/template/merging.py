"""Merges one file three ways by git, and gives a diff of what that cannot settle."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.core.git import run_git

_MARK = 41
"""Long, so that no line of the file itself passes for one."""
_CLASH = re.compile(
    rb"(?ms)^<{%d} [^\n]*\n(.*?)^\|{%d} [^\n]*\n(.*?)^={%d}\r?\n(.*?)^>{%d} [^\n]*\n"
    % ((_MARK,) * 4)
)
_FAILED = 128


def merged(mine: bytes, base: bytes, new: bytes) -> tuple[bytes, bytes]:
    """Merge a file twice: with the user's lines wherever both changed them, and with the
    new ones.
    """
    arguments = ("merge-file", "--stdout", "--diff3", f"--marker-size={_MARK}", "a", "o", "b")
    code, text = _on_files({"a": mine, "o": base, "b": new}, *arguments)
    if code >= _FAILED:  # It is not text.
        return mine, new

    def settled(side: int) -> bytes:
        return _CLASH.sub(lambda clash: _side_by_side(*clash.groups()) or clash[side], text)

    return settled(1), settled(3)


def diff(path: str, before: bytes, after: bytes) -> bytes:
    """Return a diff that `git apply` takes."""
    a, b = f"a/{path}", f"b/{path}"
    how = ("--no-index", "--no-prefix", "--no-color", "--no-ext-diff", "--binary")
    return _on_files({a: before, b: after}, "diff", *how, a, b)[1]


def _side_by_side(mine: bytes, base: bytes, new: bytes) -> bytes | None:
    """Lines that one only added next to the other's change are a clash to git, but to no reader."""
    for added, changed in ((mine, new), (new, mine)):
        if added.startswith(base):
            return changed + added.removeprefix(base)
        if added.endswith(b"\n" + base):
            return added.removesuffix(base) + changed
    return None


def _on_files(files: dict[str, bytes], *arguments: str) -> tuple[int, bytes]:
    with TemporaryDirectory(prefix="evenhand-") as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        ran = run_git(Path(folder), *arguments)
    return ran.returncode, ran.stdout
