"""Writes and reads manifest.jsonl and its digest, byte for byte as fair-eval-protocol does."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.core.files import replacing, write_text
from evenhand.core.hashing import sha256
from evenhand.core.records.samples import Inputs, ManifestRow
from evenhand.data.tables import as_text, read_table

_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


def manifest_row(sample_id: str, inputs: Inputs) -> ManifestRow:
    """Make the manifest's row for a sample with these inputs."""
    prompt = msgspec.UNSET if inputs.prompt is None else sha256(inputs.prompt.encode())
    row = ManifestRow(sample_id, prompt_sha256=prompt)
    if len(inputs.files) == 1:
        [file] = inputs.files
        row = ManifestRow(
            sample_id, file.name, file.sha256, file.bytes, file.width, file.height, prompt
        )
    if inputs == Inputs() or (whole := inputs.sha256()) == row.expected_input:
        return row
    return msgspec.structs.replace(row, input_sha256=whole)


def digest_path(manifest: Path) -> Path:
    """Return the path of the digest beside a manifest."""
    return manifest.with_name("manifest.digest")


def write_manifest(path: Path, rows: Iterable[ManifestRow]) -> str:
    """Write the manifest and its digest beside it, and return the digest."""
    digest = hashlib.sha256()
    with replacing(path) as file:
        for row in rows:
            line = f"{_encode(msgspec.to_builtins(row))}\n".encode()
            digest.update(line)
            file.write(line)
    write_text(digest_path(path), f"{digest.hexdigest()}\n")
    return digest.hexdigest()


def read_manifest(path: Path) -> Iterator[ManifestRow]:
    """Yield a manifest's rows."""
    for row in read_table(Source(path=str(path)), Path(), key="--manifest"):
        if "sample_id" in row.values:
            row.values["sample_id"] = as_text(row.values["sample_id"])
        try:
            yield msgspec.convert(row.values, ManifestRow)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{row.where} is no manifest row: {error}. Give a file that `freeze` wrote."
            ) from None
