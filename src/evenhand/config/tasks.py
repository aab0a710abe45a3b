"""Fills a suite's tasks in with the study's own keys."""

import re
from collections.abc import Callable

from evenhand.config.arms import SHARED, with_shots
from evenhand.config.base import ConfigSection
from evenhand.config.judge import Controls, Judge
from evenhand.config.samples import Samples
from evenhand.config.shots import PLACE, Shots
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError, suggest

KEYS = (
    "samples",
    "judge",
    "extract",
    "extract_match",
    "prompt",
    "system",
    "decoding",
    "controls",
    "shots",
)
"""What a task may set. Of `decoding`, only `max_tokens`."""
_MOST_TASKS = 1000


class InTask(ConfigSection):
    """What one arm uses for one task: its own where it has that, and else the task's."""

    prompt: str = "plain"
    system: str | None = None
    extract: str | None = None
    max_tokens: int | None = None
    shots: Shots | None = None


class Task(ConfigSection):
    samples: Samples
    judge: Judge
    controls: Controls = Controls()
    prompt: str | None = None
    """Where an arm has a prompt of its own, this one makes the `prompt` that it is given."""
    system: str | None = None
    arms: dict[str, InTask]


def whole_tasks(params: Tree, arms_of: Callable[[Tree], list[Tree]]) -> dict[str, Tree]:
    """Return a suite's tasks, each with the study's keys filled in.

    `arms_of` gives the whole arms of some params.
    """
    tasks = params.get("tasks") or {}
    if not isinstance(tasks, dict):
        raise InputError("tasks must hold a name for each, like `sums: {samples: {path: ...}}`.")
    if len(tasks) > _MOST_TASKS:
        raise InputError(f"tasks holds over {_MOST_TASKS:,}, which is the limit. Give fewer.")
    return {
        str(name): _whole(str(name), task, params, arms_of)
        for name, task in tasks.items()
        if task is not None
    }


def every_task_sets(key: str, params: Tree) -> bool:
    """Tell whether the study is a suite in which no task inherits this dotted key."""
    top, inner, *_ = (*key.split("."), "")
    tasks = [task for task in (params.get("tasks") or {}).values() if task is not None]

    def sets(task: Tree) -> bool:
        if top == "samples":
            own = task.get("samples") or {}
            return inner in own or (inner in PLACE and bool(own.keys() & {"path", "url", "hub"}))
        if top == "decoding":
            return inner == "max_tokens" and (key in task or inner in (task.get(top) or {}))
        if top == "shots" and inner:
            return key in task or (top in task and inner in (task[top] or {inner}))
        return top in task

    # The report shows the study's own notes, and a secondary judge takes its waivers.
    is_also_read = top == "controls" or key in ("samples.source", "samples.leakage")
    return top in KEYS and not is_also_read and bool(tasks) and all(map(sets, tasks))


def _whole(name: str, task: Tree, params: Tree, arms_of: Callable[[Tree], list[Tree]]) -> Tree:
    if not re.fullmatch(r"[^/\n]{1,80}", name) or not isinstance(task, dict):
        raise InputError(
            f"tasks.{name}: a task has a name of up to 80 characters with no /, which starts its "
            "samples' ids, and holds keys like `samples: {path: data/sums.csv}`."
        )
    task = dict(task)
    if "decoding.max_tokens" in task:
        task["decoding"] = {"max_tokens": task.pop("decoding.max_tokens")}
    for key in [key for key in task if str(key).startswith("shots.")]:
        task["shots"] = (task.get("shots") or {}) | {key.removeprefix("shots."): task.pop(key)}
    for key in task.keys() - set(KEYS):
        raise InputError(f'tasks.{name}: a task cannot set "{key}". {suggest(str(key), KEYS)}')
    decoding, samples = task.get("decoding") or {}, task.get("samples") or {}
    if not isinstance(decoding, dict) or decoding.keys() - {"max_tokens"}:
        raise InputError(
            f"tasks.{name}.decoding: a task can set max_tokens alone. Remove the rest."
        )
    if not isinstance(samples, dict):
        raise InputError(f"tasks.{name}.samples must hold keys, like {{path: data/sums.csv}}.")
    inherited = params.get("samples") or {}
    if samples.keys() & {"path", "url", "hub"}:
        inherited = {key: value for key, value in inherited.items() if key not in PLACE}
    shared = {key: task[key] for key in SHARED if key in task and key != "decoding"}
    if "shots" in shared:
        shared["shots"] = with_shots(params.get("shots"), shared["shots"])
    arms = arms_of(params | shared | {f"decoding.{key}": one for key, one in decoding.items()})
    return {
        "samples": inherited | samples,
        "judge": task.get("judge") or params.get("judge"),
        "controls": task.get("controls") or params.get("controls") or {},
        "prompt": task.get("prompt"),
        "system": task.get("system"),
        "arms": {arm["name"]: in_task(arm) for arm in arms},
    }


def in_task(arm: Tree) -> Tree:
    """Return the keys of an arm that a task may set differently."""
    own = {key: arm[key] for key in ("prompt", "system", "extract", "shots") if key in arm}
    decoding = arm.get("decoding")
    return own | {"max_tokens": decoding.get("max_tokens") if isinstance(decoding, dict) else None}
