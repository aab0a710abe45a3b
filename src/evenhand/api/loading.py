"""Reads a finished run, of a study or of a claim, into one DataFrame."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from evenhand.analysis import secondary
from evenhand.claims.evidence import Evidence, EvidenceRow, evidence_rows
from evenhand.claims.folder import ClaimFolder
from evenhand.claims.studies import claim_study
from evenhand.config.arms import grid_values
from evenhand.config.yaml import read_yaml
from evenhand.core.context import context
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.files import read_json, read_lines
from evenhand.core.ignoring import keep_out_of_git
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.freeze.samples import freeze_samples

_ROWS = "evenhand-rows"
"""In the `out_dir` of `evenhand.run`, the folder with the files that `load` reads."""

_COLUMNS = ("arm", "sample_id", "repeat", "status", "output", "score", "reason")


def load_folder(folder: Path) -> pd.DataFrame:
    """Return the rows of the run that a study's, a claim's or an output folder holds."""
    if (folder / "claim.yaml").is_file():
        return _of_claim(ClaimFolder(folder.resolve()))
    if (folder / _ROWS).is_dir():
        return _of_run(Workspace(folder / _ROWS))
    # Without a report, the run failed, and its files may be of two runs.
    if not (Workspace(folder).report / "report.json").is_file():
        raise InputError(
            f"{folder} holds no finished run. Give a study's folder after `evenhand run` or "
            "`dvc pull`, a claim's folder, or the out_dir of evenhand.run."
        )
    return _of_run(Workspace(folder))


def keep_rows(workspace: Workspace, out_dir: Path) -> None:
    """Copy a run's samples, results and scores into `out_dir`, for `load`."""
    arms = [arm.name for arm in read_json(workspace.protocol, Protocol).arms]
    files = [workspace.params, workspace.protocol, workspace.samples]
    files += [path for arm in arms for path in (workspace.results(arm), workspace.scores(arm))]
    keep_out_of_git(out_dir / _ROWS)
    for path in files:
        copy = out_dir / _ROWS / path.relative_to(workspace.own)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def remove_rows(out_dir: Path) -> None:
    """Remove an earlier run's rows, so that they cannot pass for those of a run that fails."""
    shutil.rmtree(out_dir / _ROWS, ignore_errors=True)


def _of_run(workspace: Workspace) -> pd.DataFrame:
    protocol = read_json(workspace.protocol, Protocol)
    samples = read_lines(workspace.samples, Sample)
    return _frame(protocol, evidence_rows(workspace, protocol), samples, workspace.params)


def _of_claim(folder: ClaimFolder) -> pd.DataFrame:
    """Take the latest run of the claim as it was filed, under the judge in its params.yaml."""
    ran = [line for line in folder.history() if line.evidence and not line.overrides]
    if not ran:
        raise InputError(
            f"{folder.name} has no run of its own. Make one: evenhand claim rerun {folder.name}"
        )
    evidence = Evidence.of(folder, ran[-1])
    judged, with_text = evidence.run.judged[0], evidence.path / "outputs.jsonl"
    rows = read_lines(with_text, EvidenceRow) if with_text.is_file() else evidence.rows(judged)
    samples = _samples_of(folder, judged.protocol)
    return _frame(judged.protocol, rows, samples, Workspace(folder.path).params)


def _samples_of(folder: ClaimFolder, protocol: Protocol) -> list[Sample]:
    """Read a claim's samples from its own data, since its evidence holds only their hashes."""
    with TemporaryDirectory(prefix="evenhand-") as scratch:
        workspace = Workspace(folder.path, Path(scratch))
        try:
            study = claim_study(folder)
            frozen = freeze_samples(workspace, study, dict.fromkeys(study.suite))
            if frozen.references_digest != protocol.references_digest:
                raise InputError("Its data has changed since that run.")
        except EvenhandError as error:
            context().warn(f"The samples' columns of {folder.name} are left out. {error}")
            return []
        return list(read_lines(workspace.samples, Sample))


def _frame(
    protocol: Protocol, rows: Iterable[EvidenceRow], samples: Iterable[Sample], params: Path
) -> pd.DataFrame:
    """A column whose name is taken gets its kind in front, as in `sample.prompt`."""
    rows, measures = list(rows), protocol.secondary or ()
    grid = grid_values(read_yaml(params)) if params.is_file() else {}
    cells = {sample.sample_id: _cells(sample) for sample in samples}
    columns: dict[str, list[Any]] = {name: [getattr(r, name) for r in rows] for name in _COLUMNS}
    if protocol.tasks:
        columns["task"] = [row.task for row in rows]

    def add(kind: str, name: str, values: list[Any]) -> None:
        columns[f"{kind}.{name}" if name in columns else name] = values

    for one in measures:
        if one.measure:
            add(
                "secondary",
                one.name,
                [getattr(row, secondary.COLUMNS[one.measure]) for row in rows],
            )
        else:
            add("secondary", one.name, [row.secondary.get(one.name) for row in rows])
    for key in _keys(grid.values()):
        add("grid", key, [grid.get(row.arm, {}).get(key) for row in rows])
    for key in _keys(cells.values()):
        add("sample", key, [cells.get(row.sample_id, {}).get(key) for row in rows])
    return pd.DataFrame(columns).astype({"score": float})


def _cells(sample: Sample) -> dict[str, Any]:
    own = {"prompt": sample.prompt, "reference": sample.reference}
    return {name: one for name, one in own.items() if one is not None} | sample.columns


def _keys(rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    return iter(dict.fromkeys(key for row in rows for key in row))
