"""Turns the rows of a `datasets.Dataset` into plain ones, with labels' names and saved images."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.files import replacing
from evenhand.core.hashing import sha256
from evenhand.core.text import excerpt
from evenhand.data.tables.base import TableRow, loosely

_FILES = "evenhand:files"
"""In a saved row: the names of the files that each column held."""
_NUMBERS = "evenhand:numbers"
"""In a saved row: the number of each label, by its column."""

_MEDIA = ("Image", "Audio", "Video", "Pdf", "Nifti")
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")


def plain_rows(dataset: Any, folder: Path, origin: str) -> Iterator[dict[str, Any]]:
    """Yield rows that JSON can hold, and save their files in `folder`. `origin` is REPO@COMMIT."""
    features = dataset.features
    labels = [name for name, one in features.items() if type(one).__name__ == "ClassLabel"]
    for batch in dataset.with_format("arrow").iter(100):
        for row in batch.to_pylist():
            cells = {name: _Cell(folder, origin) for name in row}
            plain = {name: cells[name].plain(value, features[name]) for name, value in row.items()}
            plain[_FILES] = {name: cell.files for name, cell in cells.items() if cell.files}
            plain[_NUMBERS] = {name: row[name] for name in labels if plain[name] is not None}
            yield msgspec.to_builtins(plain, enc_hook=str)


def as_configured(row: TableRow, config: Samples) -> TableRow:
    """Return a saved row with its images in `files`, unless `columns` says which to take."""
    values = row.values
    files, numbers = values.pop(_FILES), values.pop(_NUMBERS)
    answer = loosely(config.columns.get("reference", "reference").partition(".")[0])
    if files and not config.columns.keys() & {"file", "files"}:
        values.pop("file", None)
        values["files"] = [
            name for column, names in files.items() if loosely(column) != answer for name in names
        ]
    if config.reference_is == "index_from_0":
        for name, number in numbers.items():
            if loosely(name) == answer:
                values["reference"] = number
    return TableRow(config.hub or "", row.position, values)


class _Cell:
    """Converts one cell, and notes the files that it held."""

    def __init__(self, folder: Path, origin: str) -> None:
        self._folder, self._origin = folder, origin
        self.files: list[str] = []

    def plain(self, value: Any, feature: Any) -> Any:
        kind = type(feature).__name__
        if value is None:
            return None
        if kind == "ClassLabel":
            return feature.names[value] if value >= 0 else None  # -1 hides a test set's label.
        if kind == "Json":
            return json.loads(value)
        if kind in _MEDIA:
            suffix = "" if kind == "Image" else Path(value["path"] or "").suffix
            return self._saved(value["bytes"] or self._read(value["path"] or ""), suffix)
        if isinstance(value, bytes) and value.startswith(_IMAGE_STARTS):
            return self._saved(value, "")
        if isinstance(value, list):
            return [self.plain(one, getattr(feature, "feature", None)) for one in value]
        if isinstance(value, dict) and isinstance(feature, dict):
            return {name: self.plain(one, feature[name]) for name, one in value.items()}
        return value

    def _saved(self, data: bytes, suffix: str) -> str:
        # An image is decoded by its content. The suffix only makes sure that it is taken for one.
        name = sha256(data)[:32] + (suffix or ".png")
        with replacing(self._folder / name) as file:
            file.write(data)
        self.files.append(name)
        return name

    def _read(self, path: str) -> bytes:
        """Read a file that a row names. A stranger wrote it, so it must be of this data set."""
        from datasets.utils.file_utils import xopen
        from huggingface_hub import constants

        *inner, outer = path.split("::")
        repo = self._origin.partition("@")[0].replace("/", "--")
        downloads = Path(constants.HF_HUB_CACHE, f"datasets--{repo}")
        local = Path(os.path.normpath(outer))
        is_own = outer.startswith(f"hf://datasets/{self._origin}/") or any(
            local.is_relative_to(one) for one in (downloads, self._folder)
        )
        if not is_own or not all(one.startswith(("zip://", "tar://")) for one in inner):
            raise InputError(
                f"{self._origin} names the file {excerpt(path, 200)}, which it does not hold. "
                "Download the rows and their files, and give samples.path."
            )
        with xopen(path, "rb") as file:
            return bytes(file.read())
