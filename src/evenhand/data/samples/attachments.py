"""Finds, describes and stores the files that a sample names."""

import os
from collections.abc import Iterator
from pathlib import Path

from evenhand.config.samples import Preprocess
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_file
from evenhand.core.store import File, Store, media_type_of
from evenhand.core.text import excerpt
from evenhand.data.samples import images
from evenhand.data.tables.folder import names_under

MAX_FILE_BYTES = 500_000_000

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".heic")


def find(name: str, base: Path) -> Path | None:
    """Return the path that a table names, which may have been typed on Windows."""
    paths = (base / name, base / name.replace("\\", "/"))
    # os.path, since Path.exists raises on a name that is too long.
    return next(filter(os.path.exists, paths), None)


def locate(name: str, base: Path, where: str, base_option: str) -> Iterator[tuple[str, Path]]:
    """Yield a file under the name that it was given, or a folder's files by their names in it."""
    path = find(name, base)
    if path is None:
        raise InputError(
            f"{where}: there is no file {excerpt(name, 200)} in {base}. "
            f"Correct its name, or set {base_option} to the folder that it is relative to. "
            "If DVC keeps it, run `dvc pull`."
        )
    if not path.is_dir():
        yield name, path
        return
    for inner in names_under(path):
        yield inner, path / inner


def describe(name: str, path: Path) -> File:
    """Describe a file as it is on disk, without storing it."""
    _check_readable(path)
    media_type, (width, height) = images.declared(path) or (media_type_of(name), (None, None))
    return File(name, sha256_file(path), media_type, path.stat().st_size, width, height)


def freeze_file(name: str, path: Path, config: Preprocess, store: Store) -> File:
    """Store an image preprocessed, and any other file as it is."""
    _check_readable(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} has over {MAX_FILE_BYTES:,} bytes, which is the limit. Use a smaller file."
        )
    if name.lower().endswith(_IMAGES) or images.declared(path):
        data, size = images.preprocess(path.read_bytes(), config, str(path))
        return store.put(data, name, f"image/{config.format}", size)
    media_type = media_type_of(name)
    if media_type.startswith("image/"):  # SVG and the like, which no model takes as an image
        media_type = "application/octet-stream"
    return store.put(path.read_bytes(), name, media_type)


def _check_readable(path: Path) -> None:
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise InputError(f"{path} cannot be read. Check that it is a file, and its permissions.")
