"""Unpacks Inspect's .eval files: zip archives that may use Zstandard, which zipfile lacks."""

import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import zstandard

from evenhand.core.errors import InputError

MAX_MEMBER_BYTES = 1 << 30
_ZSTANDARD = 93
_NAME_LENGTH_AT = 26


def member_names(path: Path) -> list[str]:
    """List the members of an .eval archive, each once, though a sample may be written again."""
    with _opened(path) as (archive, _):
        return list(dict.fromkeys(archive.namelist()))


def read_members(path: Path, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the unpacked bytes of these members of an .eval archive."""
    with _opened(path) as (archive, file):
        for name in names:
            member = archive.getinfo(name)
            if member.file_size > MAX_MEMBER_BYTES:
                raise InputError(
                    f"{path}: {name} unpacks to over 1 GB. Export the outputs as JSON Lines."
                )
            is_zstandard = member.compress_type == _ZSTANDARD
            yield name, _unpack(member, file) if is_zstandard else archive.read(member)


def _unpack(member: zipfile.ZipInfo, file: BinaryIO) -> bytes:
    file.seek(member.header_offset + _NAME_LENGTH_AT)
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    packed = file.read(member.compress_size)
    with zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True) as reader:
        data = reader.read(member.file_size)
    if zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename} fails its checksum")
    return data


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, BinaryIO]]:
    damage = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, struct.error, EOFError)
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            yield archive, file
    except (*damage, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole Inspect log: {error}. Copy it again once the eval has ended."
        ) from None
