"""The stage `smoke`, which calls a few samples on every arm before any arm scales up."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import aclosing
from itertools import groupby, islice

from msgspec.structs import replace

from evenhand.analysis.phrases import setting
from evenhand.analysis.preflight import tools_not_delivered
from evenhand.config.study import Study
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, write_lines, write_text
from evenhand.core.loops import run_async
from evenhand.core.records.calls import UNANSWERED, Request
from evenhand.core.records.findings import Finding
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result, Step, breaks_schema
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import with_calls
from evenhand.core.workspace import Workspace
from evenhand.engine.guards import stop_on_critical
from evenhand.engine.history.inputs import is_look
from evenhand.engine.history.tries import note_shown
from evenhand.engine.jobs.differences import settings_in, undeclared_differences
from evenhand.engine.jobs.frozen import FrozenArm, frozen_arm
from evenhand.engine.jobs.solving import solve_all
from evenhand.engine.probe import smoke_mark
from evenhand.engine.ray import fleet_for
from evenhand.judges.scoring import SCORE_MISFITS
from evenhand.models.calls import Ask, Caller
from evenhand.models.wire.status import is_guessed

SAMPLES = 3
_STEPS_SHOWN, _MOST_SHOWN = 6, 12
# A refusal or a filter is the model's own doing, and so a result.
_BROKEN = (*UNANSWERED, "invalid_output")
_EXCUSED_BY = ("thinking_ate_budget", "truncated_outputs")


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> None:
    """Call a few samples on every arm, show the outputs, and stop where the set-up is broken."""
    arms = [frozen_arm(workspace, study, arm) for arm in study.arms]
    results = run_async(_smoke(workspace, study, arms, expected))
    settings = {name: settings_in(rows[0].identity) for name, rows in results.items()}
    stop_on_critical(
        undeclared_differences(read_json(workspace.protocol, Protocol), settings), expected
    )
    hidden = is_look(workspace)
    for name, rows in results.items():
        kept = [Result(sample_id="", status=row.status) for row in rows] if hidden else rows
        write_lines(workspace.smoke / f"{name}.jsonl", kept)
    write_text(workspace.smoke / "passed", smoke_mark(workspace))


async def _smoke(
    workspace: Workspace, study: Study, arms: Sequence[FrozenArm], expected: Collection[str]
) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {arm.name: [] for arm in arms}
    chosen, design = _chosen(workspace, study, arms[0]), study.design
    async with Caller(workspace, study, fleet_for(workspace, study)) as caller:
        async with aclosing(solve_all(caller, study, arms, chosen, once=True)) as solved:
            async for arm, result, _ in solved:
                results[arm.name].append(result)
        note_shown(workspace, study.name, chosen)
        show_all(workspace, results)
        for arm in arms:
            rows = results[arm.name]
            first = next(one for one in arm.prompts() if one.sample_id in chosen)
            strategy = arm.strategy(first.max_tokens)
            # First, since an agent that was never given its tools shows every other symptom.
            if (request := strategy.first_request(first, 0)).tools:
                ask = caller.connect(strategy.job, arm.epoch.since)
                stop_on_critical(
                    await _undelivered_tools(request, arm.name, rows[0], ask), expected
                )
            for task, of_task in groupby(rows, lambda row: design.task_of(row.sample_id)):
                strategy.check_smoke(some := list(of_task))
                if study.failures.unparsable != "wrong" or not any(map(breaks_schema, some)):
                    whose = f"{arm.name} on {task}" if task else arm.name
                    _check_some_answered(whose, some, expected)
    return results


def _chosen(workspace: Workspace, study: Study, arm: FrozenArm) -> set[str]:
    """The first few samples of each task, in the order in which they are called."""
    if study.metric.stop_early:
        return set(read_json(workspace.order, list[str])[:SAMPLES])
    ids = (prompt.sample_id for prompt in arm.prompts())
    tasks = islice(groupby(ids, study.design.task_of), len(study.suite))
    return {one for _, of_task in tasks for one in islice(of_task, SAMPLES)}


async def _undelivered_tools(request: Request, arm: str, result: Result, ask: Ask) -> list[Finding]:
    if not result.prompt_tokens:
        return []
    without = await ask(replace(request, tools=()))
    return tools_not_delivered(arm, result.prompt_tokens, without.usage.input_tokens)


def show_all(workspace: Workspace, results: Mapping[str, Sequence[Result]]) -> None:
    """Show the smoke outputs. Of many arms or tasks, show the first few and any that failed."""
    if is_look(workspace):
        statuses = Counter(row.status for rows in results.values() for row in rows)
        counts = ", ".join(f"{n:,} {status}" for status, n in statuses.most_common())
        context().tell(f"Smoke: {counts}. The samples are held out, so no output is shown.")
        return
    for arm, rows in results.items():
        failed = [row for row in rows if row.status != "ok"]
        if failed or arm in islice(results, _MOST_SHOWN):
            many = len(rows) > _MOST_SHOWN
            _show(workspace, arm, (failed + list(rows[::SAMPLES]))[:_MOST_SHOWN] if many else rows)
    if len(results) > _MOST_SHOWN or any(len(rows) > _MOST_SHOWN for rows in results.values()):
        context().tell(f"All the smoke outputs are in {workspace.smoke}.")


def _show(workspace: Workspace, arm: str, results: Sequence[Result]) -> None:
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
    context().tell(f"Smoke, {arm}: sent {sent or 'no parameters'}")
    for result in results:
        for step in result.steps[:_STEPS_SHOWN] if result is results[0] else ():
            calls = " ".join(f"{call.name}({setting(call.arguments)})" for call in step.tool_calls)
            context().tell(f"    {step.kind}: {calls or shown(step, 100)}")
        for turn in (result.transcript or ())[:-1][:_STEPS_SHOWN] if result is results[0] else ():
            context().tell(f"    {turn.role}: {excerpt(with_calls(turn.content, turn.tool_calls))}")
        text = shown(
            replace(result, output=with_calls(result.output, result.tool_calls or ())), 160
        )
        if result.logprobs:
            text += f" (log-likelihoods {', '.join(f'{one:.2f}' for one in result.logprobs)})"
        thought = f" after thinking {excerpt(result.thinking, 60)}" if result.thinking else ""
        failed = "" if result.status == "ok" else f" ({result.status}: {result.reason})"
        if is_guessed(result):
            failed = " (reads like a refusal)"
        context().tell(f"  {excerpt(result.sample_id, 24)} -> {text}{thought}{failed}")


def _check_some_answered(arm: str, results: Sequence[Result], expected: Collection[str]) -> None:
    excused = any(code in expected for code in _EXCUSED_BY)
    if all(one.status in _BROKEN and not (excused and _ran_on(one)) for one in results):
        reasons = "; ".join(
            dict.fromkeys((one.reason or one.status).rstrip(".") for one in results)
        )
        raise InputError(
            f"Smoke stopped the run, since every output of {arm} was empty, cut off or failed: "
            f"{reasons}. Put that right and run again; no other sample was sent."
            + f" {SCORE_MISFITS}"
            * any(map(breaks_schema, results))
        )


def _ran_on(result: Result) -> bool:
    return result.truncated or bool(result.thinking)
