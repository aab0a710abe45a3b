"""Orders a run: arms side by side, fresh calls, and a pause before anything scales up."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from evenhand.analysis.phrases import listed
from evenhand.config.study import Study
from evenhand.core.context import context
from evenhand.core.errors import InputError, Unfair
from evenhand.core.files import read_lines
from evenhand.core.helper import preload
from evenhand.core.join import joined
from evenhand.core.records.calls import UNANSWERED
from evenhand.core.records.results import Result
from evenhand.core.workspace import Workspace
from evenhand.engine import generate, probe
from evenhand.engine.guards import Unedited, edited_during_run
from evenhand.engine.history.hiding import hiding
from evenhand.engine.history.holdout import ask_before_using_up, check_a_look_is_left, holdout_lines
from evenhand.engine.history.tries import note_unrecorded_run
from evenhand.engine.jobs.frozen import (
    FrozenArm,
    FrozenJob,
    adopt_calls,
    begin_or_resume,
    frozen_arm,
    prune_dropped_arms,
    start_afresh,
)
from evenhand.engine.jobs.judge import judge_jobs
from evenhand.engine.pipeline import Deferred, EachOnce, Pipeline, run_stage
from evenhand.models.calls.runs import begin_run_again, end_run


class Runner:
    """Runs one study once.

    `expected` holds the findings that a claim is about, which must not stop it. Without `probes`,
    kept answers are not checked against their source: a claim's re-run calls afresh anyway.
    """

    def __init__(
        self,
        workspace: Workspace,
        study: Study,
        expected: Collection[str] = (),
        probes: bool = True,
    ) -> None:
        self.is_past_checks = False
        """Whether it got beyond `freeze` and `controls`, up to which the last report stands."""
        self._workspace, self._study, self._expected, self._probes = (
            workspace,
            study,
            expected,
            probes,
        )
        note_unrecorded_run(workspace)
        prune_dropped_arms(workspace, study)
        self._unedited = Unedited(workspace, study)
        self._deferred: set[str] = set()
        self._ran: set[str] = set()
        self._agreed = self._retry_failed = self._was_asked = False
        self._pipeline = self._new_pipeline()

    @property
    def made_the_report(self) -> bool:
        """False where DVC had nothing to do, so that the report is an earlier run's."""
        return "report" in self._ran

    def run(
        self,
        fresh: bool = False,
        retry_failed: bool = False,
        keep_arms: bool = False,
        gate: bool = False,
    ) -> None:
        """Run all that is due.

        `keep_arms` leaves the arms out of `fresh`, to put their outputs before another judge.
        A `gate` takes no kept answer whose source only a probe could vouch for.
        """
        pipeline, self._retry_failed = self._pipeline, retry_failed
        with hiding(self._workspace, self._study), closing(pipeline):
            if retry_failed:
                adopt_calls(self._workspace)
            with self._fresh_unless_stopped(fresh, keep_arms, gate):
                again = self._find_due()
                due = [arm for arm in self._arms() if arm.stage in (*self._deferred, *again)]
                if again or self._deferred:
                    self._leave_checks()
                    self._was_asked = True
                    self._confirm(due)
            self._agreed = True
            if due:
                generate.fill(self._workspace, self._study, due)
            if again:
                pipeline.reproduce(*again, alone=True, force=True)
            if again or self._deferred:
                pipeline.reproduce()
            self._finish()
        end_run(self._workspace, self._study.name)

    def smoke_only(self, fresh: bool) -> None:
        """Run as far as `smoke`, show its outputs, and stop."""
        with (
            hiding(self._workspace, self._study),
            closing(self._pipeline),
            self._fresh_unless_stopped(fresh) as call_off,
        ):
            self._pipeline.reproduce("smoke")
            self._leave_checks()
            self._show_smoke()
            call_off()
        # What was seen may lead to a change of the model, which the full run must then look for.
        end_run(self._workspace, self._study.name)

    def _new_pipeline(self) -> Pipeline:
        return EachOnce(self._study, self._run_stage)

    def _finish(self) -> None:
        """Do whatever the stages, now that they have run, show to be due."""

    def _smoke_again(self) -> None:
        self._pipeline.reproduce("smoke", alone=True, force=True)

    def _remove_report(self) -> None:
        shutil.rmtree(self._workspace.report, ignore_errors=True)

    @contextmanager
    def _fresh_unless_stopped(
        self, fresh: bool, keep_arms: bool = False, gate: bool = False
    ) -> Iterator[Callable[[], None]]:
        """Settle which kept answers are used, and which jobs start afresh.

        A kill or an outage leaves a fresh start for the next run to finish. A refusal calls it off.
        """
        workspace, study = self._workspace, self._study
        self._pipeline.reproduce("freeze" if fresh else "controls")
        check_a_look_is_left(workspace, fresh)
        if "freeze" not in self._ran:  # That stage says it, but is not run for a change of history.
            for line in holdout_lines(workspace):
                context().tell(line)
        ask_before_using_up(workspace)
        begin_or_resume(workspace, study)
        jobs = [*([] if keep_arms else self._arms()), *self._judge_jobs()] if fresh else []
        gated = probe.arms_for_a_gate(workspace, study) if gate else []
        for line in probe.why_called_afresh([arm for arm in gated if arm not in jobs]):
            context().tell(line)
        jobs += [arm for arm in gated if arm not in jobs]
        before = [job.epoch for job in jobs]

        def call_off() -> None:
            for job, epoch in zip(jobs, before, strict=True):
                job.set_epoch(epoch)

        try:
            if gated:
                begin_run_again(workspace, study.name)
                start_afresh(gated, resume=False)
            if fresh:
                from evenhand.engine.score import forget_scores

                start_afresh(jobs)
                forget_scores(workspace)
                self._pipeline.reproduce("controls", alone=True, force=study.asks_a_judge)
            if self._probes and probe.run(workspace, study, self._pay_again, self._retry_failed):
                self._leave_checks()
            if jobs or probe.is_ahead_of_smoke(workspace):
                self._smoke_again()
            yield call_off
        except (InputError, Unfair):
            call_off()
            if not self._was_asked:  # The remedy may well be a change to the model.
                end_run(workspace, study.name)
            raise

    def _find_due(self) -> list[str]:
        """Run the stages that make no paid call, and return those that must be forced to run."""
        with suppress(Deferred):
            self._pipeline.reproduce()
        arms = self._arms()
        if self._deferred - {"score"}:
            # Each other arm is up to date, or is restored from DVC's cache, or is due too.
            self._pipeline.reproduce("generate", alone=True)
        again = {
            job.stage: None
            for job in (*arms, *self._judge_jobs())
            if job.is_unfinished_rerun or (self._retry_failed and self._has_failed_calls(job))
        }
        if self._study.metric.stop_early and {*again, *self._deferred} - {"controls", "score"}:
            return list({arm.stage: None for arm in arms} | again)
        return list(again)

    def _has_failed_calls(self, job: FrozenJob) -> bool:
        workspace = self._workspace
        if isinstance(job, FrozenArm):
            results = (
                ()
                if job.stage in self._deferred
                else read_lines(workspace.results(job.name), Result)
            )
            return any(result.status in UNANSWERED for result in results)
        return job.stage == "score" and (
            bool(self._deferred)
            or any(
                result.status not in UNANSWERED
                and (result.status == "ok" or result.output.strip())
                and (scored.status in UNANSWERED or None in scored.secondary.values())
                for arm in self._study.arms
                for row in joined(workspace, arm.name, scores=True)
                for result, scored in row.judged
            )
        )

    def _confirm(self, due: Sequence[FrozenArm]) -> None:
        priced = [arm for arm in due if arm.job.arm.model.price]
        judge_is_priced = any(job.job.arm.model.price for job in self._judge_jobs())
        talking = [arm for arm in due if (user := arm.job.arm.strategy.user) and user.model.price]
        if not (priced or talking or judge_is_priced):
            return
        from evenhand.engine.cost import confirm_cost
        from evenhand.engine.jobs.unpaid import unpaid, unpaid_by_judges, unpaid_by_user
        from evenhand.models.calls.unpaid import Unpaid

        owed = sum(map(unpaid, priced), Unpaid())
        owed = sum((one for _, one in filter(None, map(unpaid_by_user, talking))), owed)
        if judge_is_priced:
            names = [arm.name for arm in due]
            judges = unpaid_by_judges(self._workspace, self._study, names, self._retry_failed)
            owed = sum((one for _, one in judges), owed)
        if due:
            self._show_smoke()
        confirm_cost(owed)

    def _pay_again(self, names: list[str]) -> None:
        """Ask before a changed source is paid for again. `_confirm` asks for arms with a price."""
        priced = {arm.name for arm in self._study.arms if arm.model.price}
        if others := [name for name in names if name not in priced]:
            from evenhand.engine.cost import ask_to_go_on

            context().tell(f"Calling {listed(others)} again costs money.")
            ask_to_go_on("Nothing more was sent.")

    def _show_smoke(self) -> None:
        """Where this run has not shown it already."""
        if "smoke" not in self._ran:
            from evenhand.engine import smoke

            paths = {
                arm.name: self._workspace.smoke / f"{arm.name}.jsonl" for arm in self._study.arms
            }
            smoke.show_all(
                self._workspace, {arm: [*read_lines(one, Result)] for arm, one in paths.items()}
            )

    def _run_stage(self, words: list[str]) -> None:
        name, workspace = words[0], self._workspace
        if not self._ran:
            preload("evenhand.engine.report")
        self._unedited.check(name)
        if name == "controls":
            begin_or_resume(workspace, self._study)
        if name not in ("freeze", "controls"):
            self._leave_checks()
        if name == "generate" and not generate.is_filled(self._arm(words[1])):
            self._defer("@".join(words))
        if name == "score" and self._study.asks_a_judge and not self._agreed:
            self._defer(name)
        if name == "score" and self._probes:
            probe.before_scoring(
                workspace, self._study, self._pay_again, self._expected, self._retry_failed
            )
        self._perform(words)
        self._unedited.check(name)
        self._ran.add(name)

    def _perform(self, words: list[str]) -> None:
        expected, retry = self._expected, self._retry_failed
        run_stage(self._workspace, self._study, *words, expected=expected, retry_failed=retry)

    def _defer(self, stage: str) -> None:
        if self._agreed:
            self._unedited.check()
            raise edited_during_run("A file that the arms read")
        self._deferred.add(stage)
        raise Deferred

    def _leave_checks(self) -> None:
        self.is_past_checks = True
        self._remove_report()

    def _arm(self, name: str) -> FrozenArm:
        arm = next(arm for arm in self._study.arms if arm.name == name)
        return frozen_arm(self._workspace, self._study, arm)

    def _arms(self) -> list[FrozenArm]:
        return [frozen_arm(self._workspace, self._study, arm) for arm in self._study.arms]

    def _judge_jobs(self) -> list[FrozenJob]:
        return judge_jobs(self._workspace, self._study)
