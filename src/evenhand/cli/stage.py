"""The command `evenhand stage`, which only dvc.yaml calls."""

from pathlib import Path

from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.stage import run_for_dvc


def stage(name: str, arm: str | None = None) -> int:
    """Run one stage for DVC.

    Succeeds at any level of finding, since DVC would throw a failed stage's report away.
    """
    if name == "claim":
        return _claim()
    workspace = Workspace()
    run_for_dvc(workspace, name, arm)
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
