"""Takes a comparison's tables, as DataFrames or paths, and its options, and runs it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from evenhand.core.errors import InputError
from evenhand.engine.compare.options import parse_options
from evenhand.engine.compare.pipeline import compare_files
from evenhand.engine.result import Compared
from evenhand.report.folder import withdraw_report

Table = str | os.PathLike[str] | pd.DataFrame


def compare(
    samples: Table | None = None,
    arms: Mapping[str, Table] | None = None,
    *,
    manifest: str | os.PathLike[str] | None = None,
    out_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Compared:
    """Compare results that were made elsewhere. `evenhand.compare` describes the arguments."""
    if not isinstance(arms, Mapping) or not all(isinstance(name, str) for name in arms):
        raise InputError('Give each arm a name and its results: arms={"old": old, "new": new}.')
    scratch = TemporaryDirectory(prefix="evenhand-")
    names: dict[str, str] = {}

    def as_path(table: Table, label: str) -> Path:
        if isinstance(table, str | os.PathLike):
            return Path(table).expanduser()
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"{label} is a {type(table).__name__}. Give a DataFrame or a path.")
        # Through a file, so that a DataFrame is read by the same rules as any table.
        path = Path(scratch.name) / f"frame-{len(names)}.jsonl"
        names[str(path)] = label
        write_frame(table, path, label)
        return path

    try:
        with naming_frames(names):
            if options.get("labels") is not None:
                options["labels"] = as_path(options["labels"], "labels")
            checked = parse_options(options)
            if out_dir is not None:
                withdraw_report(Path(out_dir))
            compared = compare_files(
                None if samples is None else as_path(samples, "samples"),
                {name: as_path(table, f'arms["{name}"]') for name, table in arms.items()},
                None if manifest is None else Path(manifest),
                checked,
                scratch,
            )
    except InputError:
        scratch.cleanup()
        raise
    if out_dir is not None:
        compared.write(out_dir)
    return compared


@contextmanager
def naming_frames(labels: Mapping[str, str]) -> Iterator[None]:
    """In an error, name a DataFrame by its label, and not by the file that stood for it."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for path, label in labels.items():
            message = message.replace(path, label)
        raise InputError(message) from None


def write_frame(frame: pd.DataFrame, path: Path, label: str) -> None:
    """Write a DataFrame as JSON Lines. `label` names it in an error."""
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"{label} has two columns of one name. Rename or drop one.")
    encode = json.JSONEncoder(default=_plain).encode
    cells = frame.astype(object).where(frame.notna(), None)
    with path.open("w", encoding="utf-8") as file:
        for row in cells.itertuples(index=False, name=None):
            file.write(encode(dict(zip(names, row, strict=True))) + "\n")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
