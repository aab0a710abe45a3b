"""Small suites, labelled studies and stopped ones, for tests of the analysis."""

import csv
from dataclasses import replace

import numpy as np

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.analysis.rules import METHOD
from evenhand.core.records.protocol import Replicate, Task
from evenhand.core.records.rows import Row
from support.analysed import protocol_of, rows
from support.data import DATA


def study_of(arms, task_of=None, group_of=None, n_samples=None, n=None, **protocol):
    """The first three fields of RunData. `task_of` and `group_of` have one for each sample."""
    arms = {name: one if isinstance(one[0], Row) else rows(one) for name, one in arms.items()}
    n = n or len({row.sample_id for row in next(iter(arms.values()))})
    if task_of is not None:
        tasks = (Task(name=name, n_samples=task_of.count(name)) for name in dict.fromkeys(task_of))
        protocol.setdefault("tasks", tuple(tasks))
    if group_of is not None:
        protocol["metric"] = {**protocol.get("metric", {}), "cluster": "doc"}
    samples = sample_table(
        (
            SampleRow(
                f"q{i}", f"input {i}", group_of and {"doc": group_of[i]}, task_of and task_of[i]
            )
            for i in range(n)
        ),
        ["doc"],
    )
    tables = {name: arm_table(given) for name, given in arms.items()}
    return protocol_of(arms, n_samples or n, **protocol), samples, tables


def measured(arms, *, labels=None, method=METHOD, other_controls=(), **study):
    history = {key: study.pop(key) for key in ("tries", "exploring", "holdout") if key in study}
    data = RunData(*study_of(arms, **study), controls=other_controls, labels=labels, method=method)
    return conclude(replace(data, **history))


def replicated(arms, shared=False, **study):
    """Each arm is a list of replicates, and one with a single entry has none."""
    runs, specs = {}, study.pop("specs", {})
    for arm, each in arms.items():
        for index, given in enumerate(each):
            runs[name := f"{arm}--{index + 1}" if len(each) > 1 else arm] = list(given)
            if len(each) > 1:
                one = Replicate(of=arm, index=index, label=f"seed {index}", shared=shared)
                specs[name] = specs.get(name, {}) | {"replicate": one}
    return measured(runs, specs=specs, **study)


def noise(n, seed=0):
    return np.random.default_rng(seed).random(n)


def public(name):
    with (DATA / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def said(report, code):
    [found] = [one for one in report.findings if one.code == code]
    return found
