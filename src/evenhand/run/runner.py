"""What `evenhand run` adds to `dvc repro`: arms side by side, and a pause before they scale up."""

from collections.abc import Callable, Sequence
from contextlib import closing

from evenhand.config.study import Study
from evenhand.jobs.frozen import FrozenArm, frozen_arm, start_afresh
from evenhand.records.calls import UNANSWERED
from evenhand.records.files import read_lines
from evenhand.records.results import Result
from evenhand.records.workspace import Workspace
from evenhand.run.dispatch import remove_report, run_stage
from evenhand.run.dvc import Deferred, Pipeline
from evenhand.stages import generate, smoke
from evenhand.stages.freeze import prune_dropped_arms

Confirm = Callable[[Sequence[FrozenArm]], None]
"""Is given the arms that are about to scale up, and raises to stop them."""


class Driver:
    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._workspace, self._study = workspace, study
        self._arms = {arm.name: arm for arm in study.arms}
        self._deferred: set[str] = set()
        self._smoke_shown = False
        self._pipeline = Pipeline(workspace.root, self._run_stage)
        prune_dropped_arms(workspace, study)

    def smoke_only(self, fresh: bool) -> None:
        with closing(self._pipeline):
            self._through_smoke(fresh)
            self.show_smoke()

    def run(self, confirm: Confirm, fresh: bool, retry_failed: bool) -> None:
        pipeline = self._pipeline
        with closing(pipeline):
            if fresh:
                self._through_smoke(fresh)
            pipeline.reproduce_until_deferred()
            if self._deferred:
                # Each other arm is up to date, or is restored from DVC's cache, or is due too.
                for name in [name for name in self._arms if name not in self._deferred]:
                    pipeline.reproduce_until_deferred(f"generate@{name}", alone=True)
            arms = [self._frozen(name) for name in self._arms]
            again = [
                arm
                for arm in arms
                if arm.name not in self._deferred
                and (arm.is_unfinished_rerun or (retry_failed and _has_failed_calls(arm)))
            ]
            if not (due := [arm for arm in arms if arm.name in self._deferred or arm in again]):
                return
            remove_report(self._workspace)
            confirm(due)
            generate.fill(self._workspace, self._study, due)
            if again:
                pipeline.reproduce(
                    *(f"generate@{arm.name}" for arm in again), alone=True, force=True
                )
            pipeline.reproduce()

    def show_smoke(self) -> None:
        """Where this run has not shown it already."""
        for name in () if self._smoke_shown else self._arms:
            rows = list(read_lines(self._workspace.smoke / f"{name}.jsonl", Result))
            smoke.show(self._workspace, name, rows)
        self._smoke_shown = True

    def _through_smoke(self, fresh: bool) -> None:
        if not fresh:
            self._pipeline.reproduce("smoke")
            return
        self._pipeline.reproduce("controls")
        start_afresh(self._workspace, map(self._frozen, self._arms))
        self._pipeline.reproduce("smoke", alone=True, force=True)

    def _run_stage(self, words: list[str]) -> None:
        remove_report(self._workspace)
        if words[0] == "generate" and not generate.is_filled(self._frozen(words[1])):
            self._deferred.add(words[1])
            raise Deferred
        self._smoke_shown |= words[0] == "smoke"
        run_stage(self._workspace, self._study, *words)

    def _frozen(self, name: str) -> FrozenArm:
        return frozen_arm(self._workspace, self._study, self._arms[name])


def _has_failed_calls(arm: FrozenArm) -> bool:
    results = read_lines(arm.workspace.results(arm.name), Result)
    return any(result.status in UNANSWERED for result in results)
