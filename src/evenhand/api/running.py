"""Runs a study that was given as a dict, through the same stages as `evenhand run`."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.api.functions import Functions
from evenhand.api.loading import keep_rows, remove_rows
from evenhand.api.studies import Translation, name_for
from evenhand.config.study import Study
from evenhand.config.targets import use_code_in
from evenhand.config.yaml import yaml_text
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, read_lines, write_text
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Requirement
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine import report, score
from evenhand.engine.compare.inputs import Table, naming_frames
from evenhand.engine.compare.labels_file import LabelsFile
from evenhand.engine.compare.options import Options
from evenhand.engine.guards import check_can_require
from evenhand.engine.lock import only_run_in
from evenhand.engine.ray import check_installed
from evenhand.engine.result import Compared
from evenhand.engine.runner import Runner
from evenhand.report.folder import put_report, withdraw_report
from evenhand.report.gate import gate


def run_study(
    config: Mapping[str, Any],
    out_dir: Path | None,
    labels: Table | None,
    require: Requirement | None,
    fresh: bool,
    retry_failed: bool,
) -> Compared:
    """Run a study in a folder of its own under .evenhand/, and return its report."""
    if not isinstance(config, Mapping):
        raise InputError('Give the study as a dict: {"samples": frame, "arms": {...}}.')
    name = name_for(config)
    workspace = Workspace(standalone=Path(".evenhand", "studies", name))

    workspace.make_state()
    workspace.own.mkdir(parents=True, exist_ok=True)
    functions = Functions(workspace.own / "code", Workspace().state / "functions.json")
    with only_run_in(workspace), closing(functions):
        translation = Translation(workspace, functions)
        with naming_frames(translation.frames), _own_import_path():
            study = translation.study(config, name)
            labels_file = None if labels is None else translation.table_path(labels, "labels")
            _check(study, require, bool(functions))
            # From here on, an earlier report could pass for the result of a run that fails.
            if out_dir is not None:
                withdraw_report(out_dir)
                remove_rows(out_dir)
            shutil.rmtree(workspace.report, ignore_errors=True)
            _find_code(workspace, study)
            write_text(workspace.params, yaml_text({"grid": translation.params.get("grid")}))
            score.forget_scores(workspace)
            runner = _Runner(workspace, study, labels_file)
            runner.run(fresh, retry_failed, gate=bool(require))
        result = runner.result
        if out_dir is not None:
            _copy_out(workspace, out_dir)
    return replace(result, _gate=gate(result.report, require) if require else None)


class _Runner(Runner):
    """A runner that takes its labels from a table, and holds on to the report."""

    result: Compared

    def __init__(self, workspace: Workspace, study: Study, labels_file: Path | None) -> None:
        super().__init__(workspace, study)
        self._labels_file = labels_file
        self._labels: Labels | None = None

    def _perform(self, words: list[str]) -> None:
        if words[0] == "report":
            self.result = report.run(self._workspace, self._labels)
            return
        super()._perform(words)
        if words[0] == "freeze" and self._labels_file:
            self._labels = _labels_in(self._labels_file, self._workspace)


def _labels_in(path: Path, workspace: Workspace) -> Labels:
    """Read people's labels, as soon as the samples are known and before anything is paid."""
    protocol = read_json(workspace.protocol, Protocol)
    ids = dict.fromkeys(one.sample_id for one in read_lines(workspace.samples, Sample))
    arms = [arm.name for arm in protocol.folded().arms]
    return LabelsFile(path, arms, ids, Options()).under(protocol)


def _copy_out(workspace: Workspace, out_dir: Path) -> None:
    """Copy the run's report, and the rows that `load` reads, to the user's folder."""
    try:
        put_report(workspace.report, out_dir)
        keep_rows(workspace, out_dir)
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {out_dir}: {error.strerror}. Choose another folder, "
            "or make room in this one."
        ) from None


def _check(study: Study, require: Requirement | None, has_functions: bool) -> None:
    check_can_require(study, require)
    check_installed(study.executor)
    if has_functions and study.executor.name != "local":
        raise InputError(
            "A function in memory cannot be sent to a cluster. Put it in src/study/, and name it "
            "by its dotted path."
        )


def _find_code(workspace: Workspace, study: Study) -> None:
    if any(not target.startswith("given_") for target in study.targets):
        use_code_in(workspace.code)
    use_code_in(workspace.own / "code")


@contextmanager
def _own_import_path() -> Iterator[None]:
    """Leave the caller's import path as it was."""
    before = sys.path[:]
    try:
        yield
    finally:
        sys.path[:] = before
