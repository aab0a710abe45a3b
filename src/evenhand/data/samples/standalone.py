"""Makes and verifies a manifest outside any study. Files are hashed as they are."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_file
from evenhand.core.records.samples import Inputs, ManifestRow
from evenhand.data.samples.attachments import describe, find
from evenhand.data.samples.manifest import digest_path, manifest_row
from evenhand.data.samples.reading import read_samples
from evenhand.data.tables.folder import id_of, names_under


@dataclass
class Summary:
    count: int = 0
    sizes: Counter[str] = field(default_factory=Counter)
    identical: list[tuple[str, str]] = field(default_factory=list)
    """A sample's id, and that of the first sample with the same file and prompt."""


def folder_rows(folder: Path, skip: Collection[Path] = ()) -> Iterator[ManifestRow]:
    """Yield a manifest row for each file in a folder."""
    skipped = {path.resolve() for path in skip}
    names: dict[str, str] = {}
    for name in names_under(folder):
        if (folder / name).resolve() in skipped:
            continue
        if (first := names.setdefault(id_of(name), name)) != name:
            raise InputError(
                f'{folder}: {first} and {name} would both be the sample "{id_of(name)}". '
                "Rename one of them."
            )
        yield manifest_row(id_of(name), Inputs(files=(describe(name, folder / name),)))
    if not names:
        raise InputError(f"{folder} holds no files. Name the folder that has the inputs.")


def table_rows(config: Samples) -> Iterator[ManifestRow]:
    """Yield a manifest row for each sample in a table."""
    for sample in read_samples(config, Path(), None, key="--samples", gaps=True):
        row = manifest_row(sample.sample_id, Inputs(sample.prompt, sample.messages, sample.files))
        if not sample.messages and len(sample.files) == 1:
            # fair-eval-protocol has no hash over a file and a prompt, and its digest must hold.
            row = msgspec.structs.replace(row, input_sha256=msgspec.UNSET)
        yield row


def summarise(rows: Iterable[ManifestRow]) -> Summary:
    """Count a manifest's rows, its image sizes and its identical inputs."""
    summary = Summary()
    first: dict[tuple[object, object], str] = {}
    for row in rows:
        summary.count += 1
        if row.width:
            summary.sizes[f"{row.width}x{row.height}"] += 1
        if row.expected_input:
            earlier = first.setdefault((row.expected_input, row.prompt_sha256), row.sample_id)
            if earlier != row.sample_id:
                summary.identical.append((row.sample_id, earlier))
    return summary


def digest_faults(manifest: Path) -> Iterator[str]:
    """Report it where a manifest does not have the hash that is recorded beside it."""
    recorded = digest_path(manifest)
    if not recorded.is_file():
        return
    digest = hashlib.sha256()
    with manifest.open("rb") as file:
        for line in file:  # The digest is of the text, and Windows writes that with CRLF.
            digest.update(line.replace(b"\r\n", b"\n"))
    if recorded.read_bytes().strip() != digest.hexdigest().encode():
        yield f"changed  {manifest}: its SHA-256 is not the one in {recorded.name}"


def file_faults(rows: Iterable[ManifestRow], base: Path) -> Iterator[str]:
    """Report each of a manifest's files that is missing or has changed.

    A file is looked for by its name, and then by its hash, as a study's `freeze` keeps it.
    """
    stored = {path.stem: path for path in (base / "files").glob("*")}
    for row in rows:
        if row.file:
            path = find(row.file, base) or stored.get(row.sha256 or "")
            if path is None or not path.is_file():
                yield f"missing  {row.sample_id}  {row.file}"
            elif sha256_file(path) != row.sha256:
                yield f"changed  {row.sample_id}  {row.file}"


def sample_faults(rows: Iterable[ManifestRow], current: Iterable[ManifestRow]) -> Iterator[str]:
    """Report each sample that was added, changed or removed since the manifest was written."""
    frozen = {row.sample_id: row for row in rows}
    for now in current:
        was = frozen.pop(now.sample_id, None)
        if was is None:
            yield f"added    {now.sample_id}"
        elif was.prompt_sha256 != now.prompt_sha256:
            yield f"changed  {now.sample_id}  prompt"
        elif was.file != now.file or (now.input_sha256 and was.input_sha256 != now.input_sha256):
            yield f"changed  {now.sample_id}  messages or files"
    yield from (f"missing  {sample_id}  not among the samples" for sample_id in frozen)
