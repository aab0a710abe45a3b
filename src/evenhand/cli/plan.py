"""The command `evenhand plan`, which describes a study and its cost before any call."""

from evenhand.cli.options import Overrides
from evenhand.cli.terminal import say


def plan(overrides: Overrides = None) -> int:
    """Show what the arms differ in, what is still to pay, and what the samples can detect.

    It calls no model, and changes none of the study's files.
    """
    from evenhand.analysis.findings import level_of
    from evenhand.core.workspace import Workspace
    from evenhand.engine.plan import plan_of, plan_text
    from evenhand.repo.homes import at_home
    from evenhand.repo.inputs import Inputs
    from evenhand.repo.params import compose_study
    from evenhand.report.formats.summary import exit_code

    workspace = Workspace()
    params, study = compose_study(workspace, overrides or [])
    Inputs.of(workspace := at_home(workspace, params), study, params).check_are_made()
    planned = plan_of(workspace, study)
    say(plan_text(planned))
    return exit_code(level_of(planned.frozen.findings))
