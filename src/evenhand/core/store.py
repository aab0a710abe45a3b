"""Stores files under their hash, so that no path is built from a user's or a model's text."""

import mimetypes
from pathlib import Path

import msgspec

from evenhand.core.errors import Unfair
from evenhand.core.files import replacing
from evenhand.core.hashing import sha256


class File(msgspec.Struct, frozen=True, omit_defaults=True):
    """A stored file. `name` is a label: the name that it had, relative to its folder."""

    name: str
    sha256: str
    media_type: str
    bytes: int
    width: int | None = None
    height: int | None = None

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")


# The built-in table alone, so that stored names do not depend on the machine's mime.types.
_TYPES = mimetypes.MimeTypes()
_TYPES.add_type("image/webp", ".webp")


def media_type_of(name: str) -> str:
    """Guess a file's media type from its name."""
    return _TYPES.guess_type(f"file{Path(name).suffix}")[0] or "application/octet-stream"


class Store:
    """Writes to `folder`; reads from it and then from `others`."""

    def __init__(self, folder: Path, *others: Path) -> None:
        self.folders = (folder, *others)

    def path(self, file: File) -> Path:
        """Return where a file is stored, or would be."""
        paths = [folder / _stored_name(file) for folder in self.folders]
        return next((path for path in paths if path.exists()), paths[0])

    def put(
        self, data: bytes, name: str, media_type: str, size: tuple[int, int] | None = None
    ) -> File:
        """Store some bytes, and return the record that names them."""
        width, height = size or (None, None)
        file = File(name, sha256(data), media_type, len(data), width, height)
        self._write(file, data)
        return file

    def read(self, file: File) -> bytes:
        """Return the file's bytes, which must still have the recorded hash."""
        path = self.path(file)
        if not path.exists() or sha256(data := path.read_bytes()) != file.sha256:
            raise Unfair(
                f"input_mismatch: {path} ({file.name}) is missing or is not the file that was "
                "stored. Restore it with `dvc checkout`, or run `evenhand run` again."
            )
        return data

    def copy_from(self, source: "Store", file: File) -> None:
        """Copy a file from another store into this one."""
        self._write(file, source.read(file))

    def _write(self, file: File, data: bytes) -> None:
        path = self.folders[0] / _stored_name(file)
        if not path.exists():
            with replacing(path) as target:
                target.write(data)


def _stored_name(file: File) -> str:
    return Path(file.sha256).name + (_TYPES.guess_extension(file.media_type) or "")
