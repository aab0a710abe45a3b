"""The command `evenhand stage`, which only dvc.yaml calls."""

from contextlib import chdir
from pathlib import Path

from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.stage import run_for_dvc
from evenhand.repo.homes import workspace_around


def stage(name: str, arm: str | None = None) -> int:
    """Run one stage for DVC.

    Succeeds at any level of finding, since DVC would throw a failed stage's report away.
    """
    if name == "claim":
        return _claim()
    # DVC starts a home's stage in that folder, and the user's code is run from the root.
    around = workspace_around(Path.cwd())
    with chdir(around.root):
        run_for_dvc(workspace := Workspace(home=around.home), name, arm)
        if name == "report":
            from evenhand.cli.run import conclude

            conclude(workspace)
    return 0


def _claim() -> int:
    """DVC runs it in the claim's folder. Any outcome is a success; having none is not."""
    from evenhand.claims.folder import ClaimFolder
    from evenhand.cli.claim import run_again

    # As with any stage, DVC does not ask before it pays.
    line = run_again(ClaimFolder(Path.cwd()), [], yes=True)
    return 3 if line.outcome == "could_not_run" else 0
