"""Runs a claim again through the shared stages, with fresh calls."""

import shutil
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from evenhand.claims.deciding import check_rule
from evenhand.claims.folder import ClaimFolder
from evenhand.claims.history import Line
from evenhand.claims.lines import add_failure, add_run
from evenhand.claims.private import bring, keep
from evenhand.claims.studies import claim_study
from evenhand.errors import EvenhandError
from evenhand.records.workspace import Workspace
from evenhand.run.data import absolute
from evenhand.run.lock import only_run_in
from evenhand.run.runner import Runner


def rerun(folder: ClaimFolder, overrides: Sequence[str], yes: bool) -> Line:
    folder.history()  # A damaged history should stop the run before the calls, not after.
    bring(folder)
    keep(folder)
    # The user's code may open a file by a relative path.
    place = folder.path if folder.claim.judge_reads else Path()
    if any(arm.is_application for arm in claim_study(folder, overrides).arms):
        place = folder.repo
    if place.samefile(Path()):
        return _rerun(folder, overrides, yes)
    folder = ClaimFolder(absolute(folder.path))
    with chdir(place):
        return _rerun(folder, overrides, yes)


def _rerun(folder: ClaimFolder, overrides: Sequence[str], yes: bool) -> Line:
    claim, out = folder.claim, Workspace(folder.path).out
    studies = {judge: claim_study(folder, overrides, judge) for judge in (None, *claim.judges)}
    guarded = [name for name, one in studies[None].secondary.items() if one.margin or one.max_ratio]
    for rule in claim.rule:
        check_rule(rule, [arm.name for arm in studies[None].arms], guarded)
    runs = {
        judge: Workspace(folder.path, out / f"judge-{number}" if judge else out)
        for number, judge in enumerate(studies, 1)
    }
    with only_run_in(runs[None]):
        shutil.rmtree(out, ignore_errors=True)
        try:
            for judge, workspace in runs.items():
                runner = Runner(workspace, studies[judge], claim.expects, dvc=False)
                runner.run(yes, fresh=True, keep_arms=judge is not None)
        except EvenhandError as error:
            # The history is shared, and this machine's folders are no part of it.
            why = str(error).replace(f"{folder.repo.resolve()}/", "")
            return add_failure(folder, studies[None], overrides, why)
        return add_run(folder, studies[None], overrides, runs)
