"""Runs a claim again through the shared stages, with fresh calls."""

import shutil
from collections.abc import Collection, Sequence

from evenhand.claims.deciding import check_rule
from evenhand.claims.folder import ClaimFolder
from evenhand.claims.history import Line
from evenhand.claims.lines import add_failure, add_run
from evenhand.claims.studies import claim_study
from evenhand.config.study import Study
from evenhand.errors import EvenhandError
from evenhand.jobs.frozen import frozen_arm, start_afresh
from evenhand.records.workspace import Workspace
from evenhand.run.lock import only_run_in
from evenhand.run.runner import Confirm
from evenhand.stages import controls, freeze, generate, report, score, smoke


def rerun(folder: ClaimFolder, overrides: Sequence[str], confirm: Confirm) -> Line:
    claim, out = folder.claim, Workspace(folder.path).out
    folder.history()  # A damaged history should stop the run before the calls, not after.
    studies = {judge: claim_study(folder, overrides, judge) for judge in (None, *claim.judges)}
    for rule in claim.rule:
        check_rule(rule, [arm.name for arm in studies[None].arms])
    runs = {
        judge: Workspace(folder.path, out / f"judge-{number}" if judge else out)
        for number, judge in enumerate(studies, 1)
    }
    with only_run_in(runs[None]):
        shutil.rmtree(out, ignore_errors=True)
        try:
            for judge, workspace in runs.items():
                _run(workspace, studies[judge], claim.expects, confirm, fresh=judge is None)
        except EvenhandError as error:
            # The history is shared, and this machine's folders are no part of it.
            why = str(error).replace(f"{folder.repo.resolve()}/", "")
            return add_failure(folder, studies[None], overrides, why)
        return add_run(folder, studies[None], overrides, runs)


def _run(
    workspace: Workspace, study: Study, expected: Collection[str], confirm: Confirm, fresh: bool
) -> None:
    """Without `fresh` it takes the calls just made, to put them before another judge."""
    freeze.run(workspace, study, expected)
    controls.run(workspace, study, expected)
    arms = [frozen_arm(workspace, study, arm) for arm in study.arms]
    if fresh:
        start_afresh(workspace, arms)
    smoke.run(workspace, study, expected)
    confirm(arms)
    generate.fill(workspace, study, arms)
    for arm in arms:
        generate.run(workspace, study, arm)
    score.run(workspace, study)
    report.run(workspace)
