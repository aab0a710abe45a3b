"""Runs a claim again through the shared stages, with fresh calls."""

import shutil
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from evenhand.claims.deciding import check_rule
from evenhand.claims.filed import filed_of
from evenhand.claims.folder import ClaimFolder, text_sha256
from evenhand.claims.history import HistoryLine
from evenhand.claims.lines import add_failure, add_run
from evenhand.claims.private import bring, keep
from evenhand.claims.studies import claim_study, pointed_at
from evenhand.config.study import Study
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.workspace import Workspace
from evenhand.engine.lock import only_run_in
from evenhand.engine.runner import Runner
from evenhand.models.backends import backend_for
from evenhand.repo.data import absolute
from evenhand.repo.dvc.held import pull_missing


def rerun(folder: ClaimFolder, overrides: Sequence[str]) -> HistoryLine:
    """Run a claim again with fresh calls, and return the line that its history gains."""
    folder.history()  # A damaged history should stop the run before the calls, not after.
    bring(folder)
    pull_missing(folder.repo, _outside(folder))
    keep(folder)
    # The user's code may open a file by a relative path.
    place = folder.path if folder.claim.judge_reads else Path()
    if any(arm.is_application for arm in claim_study(folder, overrides).arms):
        place = folder.repo
    if place.samefile(Path()):
        return _rerun(folder, overrides)
    folder = ClaimFolder(absolute(folder.path))
    with chdir(place):
        return _rerun(folder, overrides)


def _outside(folder: ClaimFolder) -> set[str]:
    """Return the repo's paths that the claim reads. An old claim knows only those in its params."""
    return set(filed.reads) if (filed := filed_of(folder)) else pointed_at(folder)


def _rerun(folder: ClaimFolder, overrides: Sequence[str]) -> HistoryLine:
    claim, out = folder.claim, Workspace(folder.path).out
    studies = {judge: claim_study(folder, overrides, judge) for judge in (None, *claim.judges)}
    _check_asks_todays_application(folder, studies[None])
    guarded = [name for name, one in studies[None].secondary.items() if one.margin or one.max_ratio]
    for rule in claim.rule:
        check_rule(rule, list(studies[None].replicates), guarded)
    runs = {
        judge: Workspace(folder.path, out / f"judge-{number}" if judge else out)
        for number, judge in enumerate(studies, 1)
    }
    with only_run_in(runs[None]):
        shutil.rmtree(out, ignore_errors=True)
        try:
            for judge, workspace in runs.items():
                runner = Runner(workspace, studies[judge], claim.expects, probes=False)
                runner.run(fresh=True, keep_arms=judge is not None)
        except EvenhandError as error:
            # The history is shared, and this machine's folders are no part of it.
            why = str(error).replace(f"{folder.repo.resolve()}/", "")
            return add_failure(folder, studies[None], overrides, why)
        return add_run(folder, studies[None], overrides, runs)


def _check_asks_todays_application(folder: ClaimFolder, study: Study) -> None:
    """Stop where the claim's copy of a package would answer for an application that has changed."""
    claim = Workspace(folder.path)
    code, today = claim.code.resolve(), Workspace(folder.repo).code
    functions = (backend_for(arm, claim) for arm in study.arms if arm.model.target)
    for path in (path for backend in functions for path in backend.paths()):
        if code in path.parents and path.is_file():
            name = path.relative_to(code)
            if (today / name).is_file() and text_sha256(today / name) != text_sha256(path):
                raise InputError(
                    f"{today / name} has changed, but the claim's old copy of it would answer for "
                    f"the application. Delete {claim.code / name.parts[0]}, and the claim uses "
                    "today's code."
                )
