"""The stage `generate`, which calls the model for every sample of an arm.

DVC runs one stage at a time and deletes its outputs first. So `fill` can run several arms side by
side ahead of their stages, each into a folder outside out/ that its stage then moves into place.
"""

import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, aclosing, closing
from pathlib import Path

from evenhand.config.study import Study
from evenhand.core.context import context
from evenhand.core.files import json_line, read_json, read_lines, replacing, write_json
from evenhand.core.loops import run_async
from evenhand.core.records.calls import Completion
from evenhand.core.records.origin import Origin
from evenhand.core.records.protocol import Protocol
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import FrozenArm, frozen_arm
from evenhand.engine.jobs.solving import solve_all
from evenhand.engine.ray import fleet_for
from evenhand.models.calls import Caller
from evenhand.models.calls.journal import Journal
from evenhand.models.calls.source import AnswerSource


def run(workspace: Workspace, study: Study, arm: FrozenArm) -> None:
    """Write one arm's results, and first make whichever calls are still due."""
    if not is_filled(arm):
        together = study.arms if study.metric.stop_early or study.guards_latency else ()
        fill(workspace, study, [frozen_arm(workspace, study, one) for one in together] or [arm])
    shutil.rmtree(workspace.arm(arm.name), ignore_errors=True)
    workspace.arm(arm.name).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(_filled(arm), workspace.arm(arm.name))
    _write_origin(arm)
    arm.finish()


def _write_origin(arm: FrozenArm) -> None:
    workspace, backend = arm.workspace, arm.backend()
    origin = Origin(arm.digest)
    if backend.paid:
        runs = {call.run for call in read_lines(workspace.calls(arm.name), Completion)}
        with closing(Journal(workspace.journal)) as journal:
            origin = AnswerSource(journal, backend).origin(arm.digest, runs)
    write_json(workspace.origin(arm.name), origin)


def is_filled(arm: FrozenArm) -> bool:
    """Return whether an arm's results are ready to be moved into out/."""
    return (_filled(arm) / "results.jsonl").exists()


def fill(workspace: Workspace, study: Study, arms: Sequence[FrozenArm]) -> None:
    """Call these arms side by side, and hold their results ready for their stages.

    Under stop_early it takes all the arms, which advance together from look to look.
    """
    shutil.rmtree(workspace.state / "filled", ignore_errors=True)
    protocol, per_sample = (
        read_json(workspace.protocol, Protocol),
        sum(arm.job.arm.decoding.repeats for arm in arms),
    )
    label = f"generate {arms[0].name if len(arms) == 1 else f'{len(arms)} arms'}"
    sent = 0
    with context().progress(label, protocol.n_samples * per_sample) as tick:

        def call(folders: Mapping[str, Path], only: Collection[str] | None = None) -> None:
            nonlocal sent
            sent += run_async(_fill(workspace, study, arms, folders, only, tick))

        filled = {arm.name: _filled(arm) for arm in arms}
        if protocol.metric.looks:
            from evenhand.engine.stopping import advance

            samples = advance(workspace, study, protocol, filled, call)
        else:
            samples = protocol.n_samples
            call(filled)
    context().tell(f"Generated {samples * per_sample:,} rows with {sent:,} new calls.")


async def _fill(
    workspace: Workspace,
    study: Study,
    arms: Sequence[FrozenArm],
    folders: Mapping[str, Path],
    only: Collection[str] | None,
    tick: Callable[[], None],
) -> int:
    returned = workspace.call_store()
    with ExitStack() as stack:
        # The results are opened first, and so are the last to take their place.
        files, kept = (
            {arm: stack.enter_context(replacing(folder / name)) for arm, folder in folders.items()}
            for name in ("results.jsonl", "calls.jsonl")
        )
        heard = {
            arm.name: stack.enter_context(
                replacing(folders[arm.name] / workspace.user_calls(arm.name).name)
            )
            for arm in arms
            if arm.job.arm.strategy.user
        }
        async with (
            Caller(workspace, study, fleet_for(workspace, study)) as caller,
            aclosing(solve_all(caller, study, arms, only)) as results,
        ):
            async for arm, result, (calls, user_calls) in results:
                files[arm.name].write(json_line(result))
                kept[arm.name].writelines(map(json_line, calls))
                if user_calls:
                    heard[arm.name].writelines(map(json_line, user_calls))
                for file in (*result.files, *(one for step in result.steps for one in step.files)):
                    Store(folders[arm.name] / "files").copy_from(returned, file)
                tick()
    return caller.sent


def _filled(arm: FrozenArm) -> Path:
    return arm.workspace.state / "filled" / f"{arm.digest[:16]}-{arm.epoch.since}"
