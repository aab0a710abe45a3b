"""Runs a study through DVC, which skips the stages that are up to date."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from evenhand.config.study import Study
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.workspace import Workspace
from evenhand.engine.pipeline import Pipeline
from evenhand.engine.runner import Runner
from evenhand.repo.dvc.pipeline import DvcPipeline
from evenhand.repo.dvc.stage import PROBES, WATCH, mark_probed, mark_watched, remove_report
from evenhand.repo.params import refresh_params, write_params


class DvcRunner(Runner):
    """A runner that keeps params.yaml, dvc.lock and the repo's reports in step with the run."""

    def report_only(self) -> None:
        """Rebuild the report from the stored scores. No model is called."""
        with closing(self._pipeline):
            self._pipeline.reproduce("report", alone=True)

    def _new_pipeline(self) -> Pipeline:
        return DvcPipeline(self._workspace.root, self._run_stage)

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


@contextmanager
def running(
    workspace: Workspace, params: Tree, study: Study, overridden: bool
) -> Iterator[DvcRunner]:
    """Yield a runner on these params. If it fails, leave no report to pass for its result.

    But where overrides turn out to be wrong before any arm is called, all is put back as it was.
    """
    paths = (workspace.params, workspace.root / "dvc.lock")
    before = {path: path.read_bytes() for path in paths if path.exists()}
    write_params(workspace, params)
    runner = DvcRunner(workspace, study)
    try:
        yield runner
    except BaseException as error:
        mistyped = overridden and isinstance(error, InputError) and not runner.is_past_checks
        if mistyped and len(before) == len(paths) and workspace.report.exists():
            for path, data in before.items():
                write_text(path, data.decode())
            with closing(DvcPipeline(workspace.root, lambda _: None)) as pipeline:
                pipeline.restore()
        else:
            remove_report(workspace)
        raise
