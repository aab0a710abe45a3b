"""Names the stages of a run, and runs them in order. A stage imports only what it needs."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Protocol

from evenhand.config.study import Study
from evenhand.core.errors import InputError, suggest
from evenhand.core.helper import meanwhile
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import FrozenArm, frozen_arm

STAGES = ("freeze", "controls", "smoke", "generate", "score", "report")

RunStage = Callable[[list[str]], None]
"""Takes the words after `evenhand stage`."""


class Deferred(Exception):
    """Raised for a stage that is due and would pay, to leave it until that has been agreed to."""


class Pipeline(Protocol):
    def reproduce(self, *targets: str, alone: bool = False, force: bool = False) -> None:
        """Run the stages that are due. `alone` leaves out those that the targets depend on."""

    def close(self) -> None: ...


class EachOnce:
    """A pipeline with no DVC and no memory of earlier runs."""

    def __init__(self, study: Study, run_stage: RunStage) -> None:
        at = STAGES.index("generate")
        self._order = [
            *STAGES[:at],
            *(f"generate@{arm.name}" for arm in study.arms),
            *STAGES[at + 1 :],
        ]
        self._run_stage, self._done = run_stage, set[str]()

    def reproduce(self, *targets: str, alone: bool = False, force: bool = False) -> None:
        """Run the targets, and unless `alone` the stages before them, where they have not run
        yet.
        """
        named = [one for one in self._order if one in targets or one.split("@")[0] in targets]
        last = self._order.index(named[-1]) if named else len(self._order)
        for name in named if alone else self._order[: last + 1]:
            if force or name not in self._done:
                with suppress(*[Deferred] * alone):
                    self._run_stage(name.split("@"))
                    self._done.add(name)

    def close(self) -> None:
        """Do nothing, since nothing is held open."""


def run_stage(
    workspace: Workspace,
    study: Study,
    name: str,
    arm: str | None = None,
    *,
    expected: Collection[str] = (),
    retry_failed: bool = False,
) -> None:
    """Run one stage.

    `expected` holds the findings that a claim is about, which must not stop it.
    """
    if name not in STAGES:
        raise InputError(f'There is no stage "{name}". {suggest(name, STAGES)}')
    if name == "report":
        meanwhile(partial(_make_report, workspace))()
        return
    stage = import_module(f"evenhand.engine.{name}")
    if name == "score":
        stage.run(workspace, study, retry_failed)
    elif name == "generate":
        stage.run(workspace, study, arm_named(workspace, study, arm))
    else:
        stage.run(workspace, study, expected)


def _make_report(workspace: Workspace) -> None:
    import_module("evenhand.engine.report").run(workspace)


def arm_named(workspace: Workspace, study: Study, name: str | None) -> FrozenArm:
    """Load the frozen arm of this name, or stop and suggest the nearest."""
    arms = {arm.name: arm for arm in study.arms}
    if name not in arms:
        raise InputError(f'There is no arm "{name}". {suggest(name or "", arms)}')
    return frozen_arm(workspace, study, arms[name])
