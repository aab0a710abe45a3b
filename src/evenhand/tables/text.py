"""Opening a text file in the right encoding, or saying which one to set."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO, cast

from evenhand.errors import InputError
from evenhand.tables.base import MAX_ROW_CHARACTERS, Table
from evenhand.terminal import excerpt

UNREADABLE = (OSError, EOFError, zlib.error)
"""What reading a file may raise, packed or not."""

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_USUAL = ("gb18030", "big5", "cp932", "cp949", "cp1252", "cp1251", "cp1256")


def open_bytes(path: Path) -> IO[bytes]:
    """The file's content, unpacked if it is gzip."""
    with path.open("rb") as file:
        magic = file.read(2)
    if magic == b"\x1f\x8b":
        return cast(IO[bytes], gzip.open(path))
    return path.open("rb")


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(512)


def evident_encoding(start: bytes) -> str | None:
    """The encoding that a byte-order mark, or UTF-16's zero bytes, leave no doubt about."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:16:2], start[1:16:2]
    if len(odd) > 1 and any(even) != any(odd):
        return "utf-16-le" if any(even) else "utf-16-be"
    return None


@contextmanager
def open_text(table: Table) -> Iterator[TextIO]:
    """Every kind of line end is read as LF, so that Windows changes no hash."""
    encoding = _encoding(table)
    try:
        with io.TextIOWrapper(open_bytes(table.path), encoding) as file:
            yield file
    except UnicodeError as error:
        raise InputError(_wrong_encoding(table, encoding, error)) from None


def lines(table: Table) -> Iterator[str]:
    with open_text(table) as file:
        read = file.readline
        while line := read(MAX_ROW_CHARACTERS):
            if len(line) == MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{table.name} has a line of over {MAX_ROW_CHARACTERS:,} characters, which is "
                    "the limit. Keep large inputs in files of their own, named in a file column."
                )
            yield line


def _encoding(table: Table) -> str:
    declared = table.source.encoding
    if declared is not None:
        try:
            "a".encode(declared)
        except (LookupError, ValueError):
            raise InputError(
                f"{table.option('encoding')}: {excerpt(declared)} is no text encoding. "
                f"The usual ones are utf-8, {', '.join(_USUAL)}."
            ) from None
    if evident := evident_encoding(first_bytes(table.path)):
        return evident
    # A legacy encoding accepts nearly any bytes, so it would garble a file saved again as UTF-8.
    return "utf-8" if declared is None or _is_utf8_beyond_ascii(table.path) else declared


def _is_utf8_beyond_ascii(path: Path) -> bool:
    beyond = False
    try:
        with io.TextIOWrapper(open_bytes(path), "utf-8") as file:
            while text := file.read(1 << 20):
                beyond = beyond or not text.isascii()
    except UnicodeDecodeError:
        return False
    return beyond


def _wrong_encoding(table: Table, tried: str, error: UnicodeError) -> str:
    """Shows the unreadable line in each likely encoding, since only a person can tell which."""
    readings = []
    if isinstance(error, UnicodeDecodeError):
        start = error.object.rfind(b"\n", 0, error.start) + 1
        line = error.object[start:].partition(b"\n")[0].rstrip()
        for encoding in _USUAL:
            with suppress(UnicodeDecodeError):
                text = codecs.getincrementaldecoder(encoding)().decode(line)
                odd = next((at for at, letter in enumerate(text) if not letter.isascii()), 0)
                readings.append(f"\n  {encoding}: {excerpt(text[max(odd - 12, 0) :], 40)}")
    advice = f"Save it as UTF-8, or set {table.option('encoding')}"
    choices = f" to the one that reads right:{''.join(readings)}" if readings else "."
    return f"{table.name} is not {tried.removesuffix('-sig').upper()} text. {advice}{choices}"
