"""A seeded study of each kind that a report lays out differently, analysed in this process."""

import random
from pathlib import Path
from typing import NamedTuple

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Secondary, Task
from evenhand.core.records.report import Report
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.report.files import write_report
from evenhand.report.html.selection import Selection
from support.analysed import JUDGE, protocol_of
from support.reported import sums


class Shown(NamedTuple):
    report: Report
    folder: Path

    @property
    def page(self):
        return self.folder / "report.html"


def shown(folder, samples, arms, labels=None, **protocol):
    """`arms` holds, for each sample, the fields of its row, or a list of them for repeats."""
    selection, store = Selection(len(samples)), Store(folder)
    for position, sample in enumerate(samples):
        selection.add_sample(position, sample, store)
    tables = {}
    for arm, given in arms.items():
        rows = [
            Row(sample_id=sample.sample_id, repeat=repeat, params={"seed": 0}, **fields)
            for sample, some in zip(samples, given, strict=True)
            for repeat, fields in enumerate(some if isinstance(some, list) else [some])
        ]
        for row in rows:
            selection.add_output(arm, row, store)
        tables[arm] = arm_table(rows)
    rules = protocol_of(
        arms, protocol.get("metric", {}).get("looks", [len(samples)])[-1], **protocol
    )
    listed = (
        SampleRow(one.sample_id, None, one.columns, task_of(one) if rules.tasks else None)
        for one in samples
    )
    table = sample_table(listed, rules.metric.breakdown)
    run = RunData(rules, table, tables, labels=labels)
    write_report(report := conclude(run), run, folder, selection)
    return Shown(report, folder)


def task_of(sample):
    return sample.sample_id.rpartition("/")[0]


def reply(i, right, **fields):
    """To the sum with this number. Where `right` is None it failed."""
    if right is None:
        return {"status": "timeout", "reason": "no reply in 120 s"} | fields
    said = str(11 * i + (not right))
    output = f"{i} and {10 * i} make {said}, I believe."
    return {"status": "ok", "score": float(right), "output": output, "read": said} | fields


def scores(seed, n, share):
    """Arms find the same samples hard, and each has some luck of its own."""
    hard, luck = random.Random(0), random.Random(seed)
    return [hard.random() + luck.gauss(0, 0.04) < share for _ in range(n)]


def migration(folder, n=400):
    """small is as good as large and cheaper. tiny is cheaper still, and breaks the format."""

    def arm(name, usd, seconds, broken):
        jitter = random.Random(name)
        return [
            reply(
                i,
                None if name == "large" and i == 7 else right,
                cost_usd=usd * jitter.uniform(0.8, 1.2),
                latency_s=seconds * jitter.uniform(0.5, 1.5),
                secondary={"format": float(not broken or i % 10 > 0)},
            )
            for i, right in enumerate(scores(name, n, 0.8))
        ]

    arms = {
        "large": arm("large", 0.004, 1.4, False),
        "small": arm("small", 0.0008, 0.7, False),
        "tiny": arm("tiny", 0.0002, 0.3, True),
    }
    secondary = (
        Secondary(name="format", judge=JudgeInfo("json_keys", "0" * 64), margin=0.02),
        Secondary(name="broken", measure="failures", margin=0.02),
        Secondary(name="slow", measure="latency", quantile=0.95, max_ratio=1.2),
        Secondary(name="price", measure="cost", max_ratio=0.8),
    )
    question = "Can a smaller model take over the invoice reader?"
    return shown(
        folder, sums(n), arms, secondary=secondary, metric={"margin": 0.05}, question=question
    )


def suite(folder, gains=None, names=("direct", "stepwise"), n=60, **protocol):
    """`gains` says for each task how far the later arms are ahead."""
    gains = gains or {"sums": 0.35, "dates": 0.25, "logic": 0.02, "word_sorting": -0.3}
    samples = [
        Sample(f"{task}/{one.sample_id}", one.prompt, one.reference)
        for task in gains
        for one in sums(n)
    ]
    arms = {
        name: [
            reply(i, right)
            for task, gain in gains.items()
            for i, right in enumerate(scores(name + task, n, 0.5 + gain * bool(place)))
        ]
        for place, name in enumerate(names)
    }
    tasks = tuple(Task(name=task, n_samples=n, judge=JUDGE) for task in gains)
    return shown(folder, samples, arms, tasks=tasks, **protocol)


def labelled(folder, n=300, n_labelled=120):
    """The judge misses half of wordy's right answers, so it calls the better arm worse."""
    truth = {"terse": scores("terse", n, 0.6), "wordy": scores("wordy", n, 0.85)}
    arms = {
        arm: [
            reply(i, right, score=float(right and (arm == "terse" or i % 2 == 0)))
            for i, right in enumerate(rights)
        ]
        for arm, rights in truth.items()
    }
    drawn = random.Random(1).sample(range(n), n_labelled)
    given = {arm: {f"q{i}": float(rights[i]) for i in drawn} for arm, rights in truth.items()}
    labels = Labels(scores=given, drawn=tuple(f"q{i}" for i in drawn), vouched=True)
    return shown(folder, sums(n), arms, labels=labels)


def stopped_early(folder):
    arms = {
        name: [reply(i, right, cost_usd=0.002) for i, right in enumerate(scores(name, 250, share))]
        for name, share in (("old", 0.4), ("new", 0.7))
    }
    looks = (250, 500, 1000, 1500, 2000)
    return shown(folder, sums(250), arms, metric={"looks": looks})


def long_name(i):
    return f"acme-research/Falconet-3.1-70B-Instruct-2025-04_system=careful_temperature=0.{i:02}"


def many_arms(folder, n_arms=12, n=60):
    arms = {
        long_name(arm): [
            reply(i, None if i == arm == 3 else right, cost_usd=0.001 * (1 + arm * 7 % 12))
            for i, right in enumerate(scores(arm, n, 0.4 + 0.45 * arm / n_arms))
        ]
        for arm in range(n_arms)
    }
    return shown(folder, sums(n), arms, name=" vs ".join(arms))


def two_scripts(folder):
    asked = [
        ("ما عاصمة مصر؟", "القاهرة", "العاصمة هي القاهرة (Cairo) منذ 969 م.", "الإسكندرية"),
        ("中国的首都是哪里？", "北京", "中国的首都是北京。", "我认为是上海。"),
    ] * 10
    samples = [Sample(f"سؤال-{i}", prompt, right) for i, (prompt, right, *_) in enumerate(asked)]
    good = [{"status": "ok", "score": 1.0, "output": one[2], "read": one[1]} for one in asked]
    bad = [{"status": "ok", "score": 0.0, "output": one[3]} for one in asked]
    arms = {"النموذج القديم": bad[:12] + good[12:], "新模型": good}
    return shown(folder, samples, arms, question="هل النموذج الجديد أفضل؟")
