"""Reads and writes evenhand's own JSON and JSON Lines files."""

import os
import re
import threading
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from evenhand.core.errors import InputError

FORMAT = 1
"""The version of every file that carries a `format` field."""

T = TypeVar("T")

_DAMAGED = "evenhand wrote this file; restore it with `dvc checkout` or git, or run again."
_CONFLICT = re.compile(rb"(?m)^(?:<{7}|={7}|>{7})(?: |\r?$)")
_OPEN_FILES = 10_240


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file to write, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_native_id()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a text file in UTF-8, whole or not at all."""
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: object) -> None:
    """Write an indented JSON file, whole or not at all."""
    with replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def json_line(record: object) -> bytes:
    """Encode a record as one line of JSON."""
    return msgspec.json.encode(record) + b"\n"


def write_lines(path: Path, records: Iterable[object]) -> None:
    """Write records as a JSON Lines file, whole or not at all."""
    with replacing(path) as file:
        file.writelines(map(json_line, records))


def append_line(path: Path, record: object) -> None:
    """Append a record on a line of its own, even if an editor took the last line end away."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        unended = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * unended + json_line(record))


def read_json(path: Path, kind: type[T], remedy: str = _DAMAGED) -> T:
    """Read a JSON file as a record of this kind. `remedy` ends the message of an error."""
    try:
        data = path.read_bytes()
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=kind)
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {remedy}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _unreadable(str(path), data, error, remedy) from None


def read_lines(path: Path, kind: type[T], remedy: str = _DAMAGED) -> Iterator[T]:
    """Yield the records of a JSON Lines file, one at a time."""
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}")
    decode = msgspec.json.Decoder(kind).decode
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if not line.isspace():
                    yield decode(line.removeprefix(BOM_UTF8))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise _unreadable(f"{path}, row {number}", line, error, remedy) from None


def read_log(path: Path, kind: type[T]) -> list[T]:
    """Read a file that is only appended to and that git keeps, such as a ledger.

    It may be absent.
    """
    remedy = "Correct that row, or restore the file with git."
    return list(read_lines(path, kind, remedy)) if path.exists() else []


def _unreadable(where: str, data: bytes, error: Exception, remedy: str) -> InputError:
    if _CONFLICT.search(data):
        return InputError(
            f"{where} holds the marks of a git merge conflict. Delete the lines that start with "
            "<<<<<<<, ======= and >>>>>>>. In a file of rows, keep those of both sides."
        )
    return InputError(
        f"{where}: {error}. {remedy}" if data.strip() else f"{where} is empty. {remedy}"
    )


def allow_many_open_files() -> None:
    """Raise the limit on open files.

    Each arm and each call in flight takes some, and macOS starts a process with room for 256.
    """
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            most = min(hard, _OPEN_FILES) if hard >= 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
