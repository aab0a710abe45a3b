"""The commands `freeze` and `verify`, for a manifest by itself, with no study."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evenhand.cli.terminal import say
from evenhand.core.errors import InputError

if TYPE_CHECKING:
    from evenhand.config.samples import Samples

_SHOWN = 50

Columns = Annotated[
    list[str] | None,
    Option(metavar="OURS=THEIRS", help="A column under another name, as in prompt=question."),
]
Rows = Annotated[str | None, Option(help="The dotted path of the list of rows in a JSON file.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
Encoding = Annotated[str | None, Option(help="The encoding of a text file that is not UTF-8.")]


def freeze(
    out: Annotated[Path, Option(help="The manifest to write. manifest.digest goes beside it.")],
    inputs: Annotated[Path | None, Option(help="A folder: each file is a sample.")] = None,
    samples: Annotated[Path | None, Option(help="A table with a row for each sample.")] = None,
    base_dir: Annotated[
        Path | None, Option(help="What the table's files are relative to. Default: its folder.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing manifest.")] = False,
    columns: Columns = None,
    rows: Rows = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> int:
    """Hash the inputs that every arm must be sent."""
    from evenhand.data.samples import standalone
    from evenhand.data.samples.manifest import digest_path, read_manifest, write_manifest

    if inputs is not None and samples is None:
        frozen = standalone.folder_rows(inputs, skip=(out, digest_path(out)))
    elif samples is not None and inputs is None:
        frozen = standalone.table_rows(_table(samples, base_dir, columns, rows, sheet, encoding))
    else:
        raise InputError("Give one of --inputs FOLDER and --samples FILE.")
    if out.is_dir() or (samples is not None and out.resolve() == samples.resolve()):
        raise InputError(f"--out: {out} is no place for it. Name a file like run/manifest.jsonl.")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --force.")
    _check_overwrites_only_its_own(out, force)
    try:
        digest = write_manifest(out, frozen)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error}. Choose another --out.") from None

    summary = standalone.summarise(read_manifest(out))
    say(f"Froze {summary.count:,} samples in {out}.\nDigest: {digest}")
    if len(summary.sizes) > 1:
        sizes = ", ".join(f"{size} ({count})" for size, count in summary.sizes.most_common(5))
        say(
            f"Note: the images come in {len(summary.sizes)} sizes: {sizes}. "
            "If the comparison needs one size, resize them before freezing."
        )
    for sample_id, first in summary.identical[:_SHOWN]:
        say(f"identical  {sample_id}  {first}")
    if summary.identical:
        say(
            f"Warning: an earlier sample has the same input as {len(summary.identical):,} of them. "
            "Each copy gives that input more weight. Remove any that you did not intend."
        )
    return 1 if summary.identical else 0


def _check_overwrites_only_its_own(out: Path, force: bool) -> None:
    """--force replaces a manifest and its digest, and never a file of another kind."""
    from evenhand.core.hashing import sha256_file
    from evenhand.data.samples.manifest import digest_path

    if out == (digest := digest_path(out)):
        raise InputError(f"--out: {out} is its digest's name. Name a file like run/manifest.jsonl.")
    if out.exists() and not _is_manifest(out):
        raise InputError(f"{out} exists, and is no manifest. Choose another --out.")
    if not digest.is_file() or not (recorded := digest.read_text("utf-8", "replace").strip()):
        return
    if not re.fullmatch("[0-9a-f]{64}", recorded):
        raise InputError(f"{digest} exists, and is no digest. Choose another folder for --out.")
    for other in () if force else filter(Path.is_file, out.parent.glob("*.jsonl")):
        if sha256_file(other) == recorded:
            raise InputError(
                f"{digest} belongs to {other}. Choose another folder for --out, or replace the "
                "digest with --force."
            )


def _is_manifest(path: Path) -> bool:
    from evenhand.core.files import read_lines
    from evenhand.core.records.samples import ManifestRow

    try:
        return all(set(row) <= set(ManifestRow.__struct_fields__) for row in read_lines(path, dict))
    except InputError:
        return False


def verify(
    manifest: Annotated[Path, Option(help="A manifest that `freeze` wrote.")],
    base_dir: Annotated[
        Path | None,
        Option(help="What files are relative to. Default: the table's folder, or the manifest's."),
    ] = None,
    samples: Annotated[
        Path | None, Option(help="The table that was frozen, to check its prompts too.")
    ] = None,
    columns: Columns = None,
    rows: Rows = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> int:
    """Check that the inputs are still the bytes that were frozen."""
    from evenhand.data.samples import standalone
    from evenhand.data.samples.manifest import digest_path, read_manifest

    base = base_dir or (samples or manifest).parent
    frozen = list(read_manifest(manifest))
    faults = [*standalone.digest_faults(manifest), *standalone.file_faults(frozen, base)]
    try:
        if samples is not None:
            now = standalone.table_rows(_table(samples, base, columns, rows, sheet, encoding))
            faults += standalone.sample_faults(frozen, now)
    except InputError:
        # A missing file stops the table's reader too, and has been named already.
        if not faults:
            raise
    for fault in faults[:_SHOWN]:
        say(fault)
    if faults:
        say(
            f"{len(faults):,} in all. Restore what was frozen, or freeze again and rerun every "
            f"arm. Files were looked for in {base}; --base-dir names another folder."
        )
        return 2
    files = sum(1 for row in frozen if row.file)
    say(f"Nothing changed. Checked {files:,} files" + (" and every prompt." if samples else "."))
    if samples is None and any(row.prompt_sha256 or row.input_sha256 for row in frozen):
        say("Give --samples to check the prompts too.")
    if not digest_path(manifest).is_file():
        say(f"Warning: {digest_path(manifest)} is missing, so the manifest itself is unchecked.")
        return 1
    return 0


def _table(
    path: Path,
    base_dir: Path | None,
    columns: list[str] | None,
    rows: str | None,
    sheet: str | None,
    encoding: str | None,
) -> Samples:
    from evenhand.config.samples import Samples

    pairs = [column.partition("=") for column in columns or ()]
    if not all(ours and theirs for ours, _, theirs in pairs):
        raise InputError("Write --columns as OURS=THEIRS, like --columns prompt=question.")
    return Samples(
        path=str(path),
        base_dir=None if base_dir is None else str(base_dir),
        columns={ours: theirs for ours, _, theirs in pairs},
        rows=rows,
        sheet=sheet,
        encoding=encoding,
    )
