"""Calls the model for every sample of an arm.

DVC runs one stage at a time and deletes its outputs first. So `fill` can run several arms side by
side ahead of their stages, each into a folder outside out/ that its stage then moves into place.
"""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, aclosing
from pathlib import Path

from evenhand.calling import Caller
from evenhand.config.study import Study
from evenhand.executors import fleet_for
from evenhand.jobs.frozen import FrozenArm
from evenhand.jobs.solving import solve_all
from evenhand.records.files import json_line, read_json, replacing
from evenhand.records.protocol import Protocol
from evenhand.records.store import Store
from evenhand.records.workspace import Workspace
from evenhand.terminal import progress, say


def run(workspace: Workspace, study: Study, arm: FrozenArm) -> None:
    if not is_filled(arm):
        fill(workspace, study, [arm])
    shutil.rmtree(workspace.arm(arm.name), ignore_errors=True)
    workspace.arm(arm.name).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(_filled(arm), workspace.arm(arm.name))
    arm.finish()


def is_filled(arm: FrozenArm) -> bool:
    return (_filled(arm) / "results.jsonl").exists()


def fill(workspace: Workspace, study: Study, arms: Sequence[FrozenArm]) -> None:
    shutil.rmtree(workspace.state / "filled", ignore_errors=True)
    samples = read_json(workspace.protocol, Protocol).n_samples
    rows = samples * sum(arm.job.arm.decoding.repeats for arm in arms)
    sent = asyncio.run(_fill(workspace, study, arms, rows))
    say(f"Generated {rows:,} rows with {sent:,} new calls.")


async def _fill(workspace: Workspace, study: Study, arms: Sequence[FrozenArm], rows: int) -> int:
    label = f"generate {arms[0].name if len(arms) == 1 else f'{len(arms)} arms'}"
    returned = workspace.call_store()
    with ExitStack() as stack:
        # The results are opened first, and so are the last to take their place.
        files, kept = (
            {arm.name: stack.enter_context(replacing(_filled(arm) / name)) for arm in arms}
            for name in ("results.jsonl", "calls.jsonl")
        )
        tick = stack.enter_context(progress(label, rows))
        async with (
            Caller(workspace, study, fleet_for(workspace, study)) as caller,
            aclosing(solve_all(caller, study, arms)) as results,
        ):
            async for arm, result, calls in results:
                files[arm.name].write(json_line(result))
                kept[arm.name].writelines(map(json_line, calls))
                for file in (*result.files, *(one for step in result.steps for one in step.files)):
                    Store(_filled(arm) / "files").copy_from(returned, file)
                tick()
    return caller.sent


def _filled(arm: FrozenArm) -> Path:
    return arm.workspace.state / "filled" / f"{arm.digest[:16]}-{arm.epoch.since}"
