"""Opens a text file in the right encoding, or says which key to set."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import IO, TextIO, cast

from evenhand.core.errors import InputError
from evenhand.core.text import excerpt
from evenhand.data.tables.base import MAX_ROW_CHARACTERS, TableFile

UNREADABLE = (OSError, EOFError, zlib.error)
"""What reading a file may raise, packed or not."""

_FIRST = 512
_USUAL = ("gb18030", "big5", "cp932", "cp949", "cp1252", "cp1251", "cp1256")


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file's content, unpacked if it is gzip."""
    with path.open("rb") as file:
        magic = file.read(2)
    if magic == b"\x1f\x8b":
        return cast(IO[bytes], gzip.open(path))
    return path.open("rb")


def first_bytes(path: Path) -> bytes:
    """Return the first bytes of a file's content."""
    with open_bytes(path) as file:
        return file.read(_FIRST)


def encoding_of(data: bytes, declared: str | None = None) -> str:
    """Return the one of the declared encoding and Unicode's in which `data` reads best."""
    from charset_normalizer import from_bytes

    # UTF-16 with no mark reads any bytes as something, but real text in it holds zeros.
    unmarked = ("utf_16_le", "utf_16_be") * (b"\0" in data)
    # One at a time, since the library stops at UTF-8 wherever that reads well enough.
    readings = [
        reading
        for name in filter(None, (declared, "utf_8", "utf_32", "utf_16", *unmarked))
        for reading in from_bytes(data, cp_isolation=[name], threshold=inf)
    ]
    best = min(readings, key=lambda one: (not one.bom, one), default=None)
    name = best.encoding if best else declared or "utf_8"
    return "utf-8-sig" if name == "utf_8" else name


@contextmanager
def open_text(table: TableFile) -> Iterator[TextIO]:
    """Open a table as text. Every line end is read as LF, so that Windows changes no hash."""
    encoding = _encoding(table)
    try:
        with io.TextIOWrapper(open_bytes(table.path), encoding) as file:
            yield file
    except UnicodeError as error:
        raise InputError(_wrong_encoding(table, encoding, error)) from None


def lines(table: TableFile) -> Iterator[str]:
    """Yield a table's lines, and stop at one that is past the limit."""
    with open_text(table) as file:
        read = file.readline
        while line := read(MAX_ROW_CHARACTERS):
            if len(line) == MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{table.name} has a line of over {MAX_ROW_CHARACTERS:,} characters, which is "
                    "the limit. Keep large inputs in files of their own, named in a file column."
                )
            yield line


def _encoding(table: TableFile) -> str:
    declared = table.source.encoding
    if declared is not None:
        try:
            "a".encode(declared)
        except (LookupError, ValueError):
            raise InputError(
                f"{table.option('encoding')}: {excerpt(declared)} is no text encoding. "
                f"The usual ones are utf-8, {', '.join(_USUAL)}."
            ) from None
    with open_bytes(table.path) as file:
        # The first letter that tells a declared encoding from UTF-8 may stand anywhere.
        return encoding_of(file.read(-1 if declared else _FIRST), declared)


def _wrong_encoding(table: TableFile, tried: str, error: UnicodeError) -> str:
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
