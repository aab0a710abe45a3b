"""Reads a finished run, of a study or of a claim, into one DataFrame."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from msgspec import UNSET, UnsetType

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
from evenhand.core.join import samples_seen_by, shuffled_samples
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.shuffling import shuffled
from evenhand.engine.freeze.samples import freeze_samples
from evenhand.engine.history.inputs import is_sealed

_ROWS = "evenhand-rows"
"""In the `out_dir` of `evenhand.run`, the folder with the files that `load` reads."""

_COLUMNS = ("arm", "sample_id", "repeat", "status", "output", "score", "reason")

Seen = Mapping[int | UnsetType, Iterable[Sample]]
"""The samples as the arms saw them, for each `choices_seed`."""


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
            "`dvc pull`, a claim's folder, or the out_dir of evenhand.run. A look at a held-out "
            "part keeps no rows there."
        )
    return _of_run(Workspace(folder))


def keep_rows(workspace: Workspace, out_dir: Path) -> None:
    """Copy a run's samples, results and scores into `out_dir`, for `load`, unless sealed."""
    if is_sealed(workspace):
        return
    arms = [arm.name for arm in read_json(workspace.protocol, Protocol).arms]
    files = [workspace.params, workspace.protocol, workspace.samples]
    files += [path for arm in arms for path in (workspace.results(arm), workspace.scores(arm))]
    files += filter(Path.exists, (shuffled_samples(workspace, arm) for arm in arms))
    keep_out_of_git(out_dir / _ROWS)
    for path in files:
        copy = out_dir / _ROWS / path.relative_to(workspace.own)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def remove_rows(out_dir: Path) -> None:
    """Remove an earlier run's rows, so that they cannot pass for those of a run that fails."""
    shutil.rmtree(out_dir / _ROWS, ignore_errors=True)


def _of_run(workspace: Workspace) -> pd.DataFrame:
    if is_sealed(workspace):
        raise InputError(
            "That run was a look at a held-out part, whose rows are not shown. `run --confirm "
            '--show`, or samples.confirm: "show", shows them and uses the part up.'
        )
    protocol = read_json(workspace.protocol, Protocol)
    seen = {arm.choices_seed: samples_seen_by(workspace, arm.name) for arm in protocol.arms}
    return _frame(protocol, evidence_rows(workspace, protocol), seen, workspace.params)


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
    protocol = judged.protocol.unfolded()
    return _frame(protocol, rows, _samples_of(folder, protocol), Workspace(folder.path).params)


def _samples_of(folder: ClaimFolder, protocol: Protocol) -> Seen:
    """Read a claim's samples from its own data, since its evidence holds only their hashes."""
    with TemporaryDirectory(prefix="evenhand-") as scratch:
        workspace = Workspace(folder.path, Path(scratch))
        try:
            study = claim_study(folder)
            if study.samples.confirm is True:
                raise InputError("They are held out.")
            frozen = freeze_samples(workspace, study, dict.fromkeys(study.suite))
            if frozen.references_digest != protocol.references_digest:
                raise InputError("Its data has changed since that run.")
        except EvenhandError as error:
            context().warn(f"The samples' columns of {folder.name} are left out. {error}")
            return {}
        samples = list(read_lines(workspace.samples, Sample))
    suite, task_of = study.suite, study.design.task_of

    def as_seen(sample: Sample, seed: int | UnsetType) -> Sample:
        config = suite[task_of(sample.sample_id)].samples
        return shuffled(sample, seed, config) if seed is not UNSET and config.choices else sample

    seeds = {arm.choices_seed for arm in protocol.arms}
    return {seed: [as_seen(sample, seed) for sample in samples] for seed in seeds}


def _frame(
    protocol: Protocol, rows: Iterable[EvidenceRow], seen: Seen, params: Path
) -> pd.DataFrame:
    """Make the DataFrame. A column whose name is taken gets a prefix, as in `sample.prompt`."""
    rows, measures = list(rows), protocol.secondary or ()
    grid = grid_values(read_yaml(params)) if params.is_file() else {}
    cells = {
        (seed, one.sample_id): _cells(one) for seed, samples in seen.items() for one in samples
    }
    named = {arm.name: arm for arm in protocol.arms}
    arms = [named[row.arm] for row in rows]
    columns: dict[str, list[Any]] = {name: [getattr(r, name) for r in rows] for name in _COLUMNS}
    columns["arm"] = [arm.reported_as for arm in arms]
    if protocol.replicated:
        columns["replicate"] = [arm.replicate.label if arm.replicate else None for arm in arms]
    if protocol.tasks:
        columns["task"] = [row.task for row in rows]

    def add(kind: str, name: str, values: list[Any]) -> None:
        columns[f"{kind}.{name}" if name in columns else name] = values

    for one in measures:
        if one.measure:
            values = [getattr(row, secondary.COLUMNS[one.measure]) for row in rows]
        else:
            values = [row.secondary.get(one.name) for row in rows]
        add("secondary", one.name, values)
    for key in _keys(grid.values()):
        add("grid", key, [grid.get(arm.reported_as, {}).get(key) for arm in arms])
    own = [
        cells.get((arm.choices_seed, row.sample_id), {})
        for arm, row in zip(arms, rows, strict=True)
    ]
    for key in _keys(cells.values()):
        add("sample", key, [one.get(key) for one in own])
    return pd.DataFrame(columns).astype({"score": float})


def _cells(sample: Sample) -> dict[str, Any]:
    own = {"prompt": sample.prompt, "reference": sample.reference}
    return {name: one for name, one in own.items() if one is not None} | sample.columns


def _keys(rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    return iter(dict.fromkeys(key for row in rows for key in row))
