"""A few samples on every arm, shown to the user, before any arm scales up."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from evenhand.analysis.before import tools_not_delivered
from evenhand.analysis.phrases import setting
from evenhand.calling import Ask, Caller
from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.executors import fleet_for
from evenhand.jobs.differences import settings_in, undeclared_differences
from evenhand.jobs.frozen import FrozenArm, frozen_arm
from evenhand.jobs.guards import stop_on_critical
from evenhand.jobs.solving import connect, solve_all
from evenhand.records.calls import UNANSWERED, Request
from evenhand.records.files import read_json, write_lines, write_text
from evenhand.records.findings import Finding
from evenhand.records.protocol import Protocol
from evenhand.records.results import Result, Step
from evenhand.records.workspace import Workspace
from evenhand.terminal import excerpt, say

SAMPLES = 3
_STEPS_SHOWN = 6
# A refusal or a filter is the model's own doing, and so a result.
_BROKEN = (*UNANSWERED, "invalid_output")
_EXCUSED_BY = ("thinking_ate_budget", "truncated_outputs")


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> None:
    arms = [frozen_arm(workspace, study, arm) for arm in study.arms]
    results = asyncio.run(_smoke(workspace, study, arms, expected))
    settings = {name: settings_in(rows[0].identity) for name, rows in results.items()}
    stop_on_critical(
        undeclared_differences(read_json(workspace.protocol, Protocol), settings), expected
    )
    for name, rows in results.items():
        write_lines(workspace.smoke / f"{name}.jsonl", rows)
    # Constant, so that adding an arm sends no other arm back to its model.
    write_text(workspace.smoke / "passed", "passed\n")


async def _smoke(
    workspace: Workspace, study: Study, arms: Sequence[FrozenArm], expected: Collection[str]
) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {arm.name: [] for arm in arms}
    async with Caller(workspace, study, fleet_for(workspace, study)) as caller:
        async with aclosing(solve_all(caller, study, arms, first=SAMPLES)) as solved:
            async for arm, result, _ in solved:
                results[arm.name].append(result)
        for name, rows in results.items():
            show(workspace, name, rows)
        for arm in arms:
            rows, strategy, ask = results[arm.name], arm.strategy(), connect(caller, arm)
            # First, since an agent that was never given its tools shows every other symptom.
            request = strategy.first_request(next(arm.prompts()), 0)
            stop_on_critical(await _undelivered_tools(request, arm.name, rows[0], ask), expected)
            strategy.check_smoke(rows)
            _check_some_answered(arm.name, rows, expected)
    return results


async def _undelivered_tools(request: Request, arm: str, result: Result, ask: Ask) -> list[Finding]:
    if not (request.tools and result.prompt_tokens):
        return []
    without = await ask(replace(request, tools=()))
    return tools_not_delivered(arm, result.prompt_tokens, without.usage.input_tokens)


def show(workspace: Workspace, arm: str, results: Sequence[Result]) -> None:
    def shown(said: Result | Step, limit: int) -> str:
        """With the path of each image, so that it can be looked at before the rest are paid for."""
        images = [
            f"[{one.width}x{one.height} {workspace.call_store().path(one)}]"
            for one in said.files
            if one.width
        ]
        return " ".join(
            [excerpt(said.output, limit), *images] if said.output or not images else images
        )

    sent = ", ".join(f"{key}={setting(value)}" for key, value in results[0].params.items())
    say(f"Smoke, {arm}: sent {sent or 'no parameters'}")
    for result in results:
        for step in result.steps[:_STEPS_SHOWN] if result is results[0] else ():
            calls = " ".join(f"{call.name}({setting(call.arguments)})" for call in step.tool_calls)
            say(f"    {step.kind}: {calls or shown(step, 100)}")
        text = shown(result, 160)
        thought = f" after thinking {excerpt(result.thinking, 60)}" if result.thinking else ""
        failed = "" if result.status == "ok" else f" ({result.status}: {result.reason})"
        say(f"  {excerpt(result.sample_id, 24)} -> {text}{thought}{failed}")


def _check_some_answered(arm: str, results: Sequence[Result], expected: Collection[str]) -> None:
    excused = any(code in expected for code in _EXCUSED_BY)
    if all(one.status in _BROKEN and not (excused and _ran_on(one)) for one in results):
        reasons = "; ".join(
            dict.fromkeys((one.reason or one.status).rstrip(".") for one in results)
        )
        raise InputError(
            f"Smoke stopped the run, since every output of {arm} was empty, cut off or failed: "
            f"{reasons}. Put that right and run again; no other sample was sent."
        )


def _ran_on(result: Result) -> bool:
    return result.truncated or bool(result.thinking)
