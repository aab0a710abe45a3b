"""Results that were made elsewhere. A reader for another tool's logs is a file and a line here."""

from importlib import import_module
from pathlib import Path

from evenhand.errors import InputError
from evenhand.imports.recording import Recording

_LOG_READERS = ("lm_eval_log", "inspect_log")
"""Each has `read(path, start, score, with_scores)`, which gives None for what is not its own."""


def read_log(path: Path, score: str | None, with_scores: bool) -> Recording | None:
    """None where `path` is no tool's log. `score` names one of those that the log holds."""
    start = _start(path)
    for name in _LOG_READERS:
        found: Recording | None = import_module(f"{__name__}.{name}").read(
            path, start, score, with_scores
        )
        if found:
            return found
    return None


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            return file.read(256).removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
