"""Runs a study through DVC, which skips the stages that are up to date."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from evenhand.config.ahead import composed
from evenhand.config.overrides import study_named_by
from evenhand.config.study import Study
from evenhand.config.yaml import Tree
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.workspace import Workspace
from evenhand.engine.pipeline import Pipeline
from evenhand.engine.runner import Runner
from evenhand.repo.data import track_samples
from evenhand.repo.dvc.own_stages import has_our_stages, pipelines_with_own_stages
from evenhand.repo.dvc.pipeline import DvcPipeline
from evenhand.repo.dvc.stage import PROBES, WATCH, mark_probed, mark_watched, remove_report
from evenhand.repo.git import ensure_git
from evenhand.repo.homes import at_home, check_is_free, note_last_run
from evenhand.repo.params import refresh_params
from evenhand.repo.studies import write_own_keys, write_study


class DvcRunner(Runner):
    """A runner that keeps params.yaml, dvc.lock and the repo's reports in step with the run."""

    def report_only(self) -> None:
        """Rebuild the report from the stored scores. No model is called."""
        with closing(self._pipeline):
            self._pipeline.reproduce("report", alone=True)

    def _new_pipeline(self) -> Pipeline:
        return DvcPipeline(self._workspace, self._run_stage)

    def _finish(self) -> None:
        # Only now is it known which files the user's judge reads.
        scored = "score" in self._ran and self._study.judges_targets
        if scored and refresh_params(self._workspace):
            self._pipeline.reproduce()

    def _smoke_again(self) -> None:
        for stage in PROBES:
            mark_probed(self._workspace, stage)
        super()._smoke_again()

    def _run_stage(self, words: list[str]) -> None:
        if words[0] == WATCH:  # params.yaml was composed a moment ago.
            mark_watched(self._workspace, words[1])
        elif words[0] in PROBES:  # The kept answers have been checked, whatever DVC holds done.
            mark_probed(self._workspace, words[0])
        else:
            super()._run_stage(words)

    def _remove_report(self) -> None:
        remove_report(self._workspace)


def build_checkpoints(workspace: Workspace, overrides: Sequence[str]) -> None:
    """Run the user's stage that fills the folder `checkpoints`, since its files are the arms."""
    if (workspace.root / ".dvc").is_dir():
        ensure_git(workspace.root)  # It is git that finds the user's pipelines.
    if pipelines_with_own_stages(workspace.root):
        tree = composed(workspace.conf, overrides)[0]
        if isinstance(folder := tree.get("checkpoints"), str):
            if (own := at_home(workspace, tree)).home:
                check_is_free(own, study_named_by(overrides))
            write_own_keys(own, tree)
            _build(workspace, workspace.root / folder)


def _build(workspace: Workspace, *paths: Path) -> bool:
    if not pipelines_with_own_stages(workspace.root):
        return False
    with closing(DvcPipeline(workspace, lambda _: None)) as pipeline:
        return pipeline.build_inputs(*paths)


def _check_has_our_stages(workspace: Workspace) -> None:
    path = workspace.pipeline
    if not workspace.home and path.is_file() and not has_our_stages(path):
        raise InputError(
            f"{path} has none of evenhand's stages, so no study can run at the root. Name a study "
            "with +study=NAME, or give this one a folder with 'home=studies/${name}'."
        )


@contextmanager
def running(
    workspace: Workspace, params: Tree, study: Study, overridden: bool
) -> Iterator[DvcRunner]:
    """Build the study's inputs, and yield a runner on these params.

    A run that fails leaves no report to pass for its result. But where overrides turn out to be
    wrong before any arm is called, all is put back as it was.
    """
    _check_has_our_stages(workspace)
    write_own_keys(workspace, params)
    track_samples(workspace, study)
    paths = (workspace.params, workspace.pipeline, workspace.own / "dvc.lock")
    before = {path: path.read_bytes() for path in paths if path.exists()}
    write_study(workspace, params)
    note_last_run(workspace)
    runner, had_report = None, workspace.report.exists()
    try:
        if _build(workspace):
            refresh_params(workspace)
            track_samples(workspace, study)
        yield (runner := DvcRunner(workspace, study))
    except BaseException as error:
        is_early = runner is not None and not runner.is_past_checks
        mistyped = overridden and isinstance(error, InputError) and is_early
        if mistyped and len(before) == len(paths) and workspace.report.exists():
            for path, data in before.items():
                if path.read_bytes() != data:
                    write_text(path, data.decode())
            with closing(DvcPipeline(workspace, lambda _: None)) as pipeline:
                pipeline.restore()
        else:
            remove_report(workspace)
        raise
    finally:
        if had_report and not workspace.report.exists():
            context().warn(
                "The last report was removed, so that it cannot pass for this run's. A finished "
                f"run makes a new one, and `dvc checkout {workspace.report}` restores the old one."
            )
