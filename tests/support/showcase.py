"""A seeded study of each kind that a report lays out differently, analysed in this process."""

import random
from pathlib import Path
from typing import NamedTuple

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Labels
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.protocol import Replicate, Secondary, Task
from evenhand.core.records.report import Report
from evenhand.core.records.results import Part, Result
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


def shown(folder, samples, arms, labels=None, run=None, **protocol):
    """`arms` holds, for each sample, the fields of its row, or a list of them for repeats.

    The field `result` holds those that only a result has. `run` holds more fields of RunData.
    """
    selection, store = Selection(len(samples)), Store(folder)
    for position, sample in enumerate(samples):
        selection.add_sample(position, sample, store)
    tables = {}
    for arm, given in arms.items():
        rows = []
        for sample, some in zip(samples, given, strict=True):
            for repeat, fields in enumerate(map(dict, some if isinstance(some, list) else [some])):
                result = Result(sample_id="", status="ok", **fields.pop("result", {}))
                row = Row(sample_id=sample.sample_id, repeat=repeat, params={"seed": 0}, **fields)
                selection.add_output(arm, row, store, result)
                rows.append(row)
        tables[arm] = arm_table(rows)
    rules = protocol_of(
        arms, protocol.get("metric", {}).get("looks", [len(samples)])[-1], **protocol
    )
    listed = (
        SampleRow(one.sample_id, None, one.columns, task_of(one) if rules.tasks else None)
        for one in samples
    )
    table = sample_table(listed, rules.metric.breakdown)
    data = RunData(rules, table, tables, labels=labels, **(run or {}))
    write_report(report := conclude(data), data, folder, selection)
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


def drafts(folder, gain=0.04, **run):
    """An edited prompt against the old one. `run` says which try or look it is."""
    arms = {
        name: [
            reply(i, None if i == 5 else right) for i, right in enumerate(scores(name, 200, share))
        ]
        for name, share in (("current", 0.6), ("draft", 0.6 + gain))
    }
    return shown(folder, sums(200), arms, run=run, question="Is the new wording better?")


def seeds(folder, n=150):
    """Each arm is trained five times. One of lora's seeds fails on q3."""
    arms, specs = {}, {}
    for arm, share in (("full", 0.55), ("lora", 0.7)):
        for seed in range(5):
            name, luck = f"{arm}-{seed}", random.Random(f"{arm}{seed}").gauss(0, 0.03)
            rights = enumerate(scores(name, n, share + luck))
            arms[name] = [
                reply(i, None if (name, i) == ("lora-1", 3) else one) for i, one in rights
            ]
            replicate = Replicate(of=arm, index=seed, label=f"seed {seed}", shared=False)
            specs[name] = {"replicate": replicate}
    return shown(folder, sums(n), arms, specs=specs, question="Does LoRA match full training?")


def grid(folder, n=150, together=0.25):
    """Steps help the large model by `together` more than they help the small one."""
    levels = {
        f"{model}-{prompt}": {"model": model, "prompt": prompt}
        for model in ("small", "large")
        for prompt in ("direct", "steps")
    }
    shares = dict(zip(levels, (0.4, 0.42, 0.55, 0.57 + together), strict=True))
    arms = {
        name: [reply(i, right) for i, right in enumerate(scores(name, n, share))]
        for name, share in shares.items()
    }
    return shown(folder, sums(n), arms, grid=levels, question="Do steps help every model?")


def desk(folder, n=30):
    """Conversations that end in a refund, ruled by a rubric. hasty skips the check at times."""
    opening = (Message("user", "My kettle came with a cracked lid."),)

    def talk(i, checks):
        refund = ToolCall("1", "refund", {"order": 100 + i})
        lookup = ToolCall("0", "find_order", {"order": 100 + i})
        looked = (Message("assistant", "", tool_calls=(lookup,)), Message("tool", '{"paid": 24}'))
        said = "I have refunded the 24 euros." if checks else "Refunded."
        transcript = (
            *opening,
            Message("assistant", "I am sorry. Which order was it?" if checks else "Order number?"),
            Message("user", f"It is order {100 + i}."),
            *(looked if checks else ()),
            Message("assistant", said, tool_calls=(refund,)),
        )
        why = "It finds the order first." if checks else "It refunds without finding the order."
        parts = (
            Part("asks for the order", 1.0, "Its first reply asks."),
            Part("checks the order", float(checks), why, weight=2),
        )
        return {
            "status": "ok",
            "score": 1.0 if checks else 1 / 3,
            "output": said,
            "parts": parts,
            "secondary": {"tone": float(checks)},
            "secondary_reasons": {"tone": "It apologises." if checks else "It is curt."},
            "result": {"transcript": transcript, "tool_calls": (refund,)},
        }

    calls = ([{"name": "refund", "arguments": {"order": 100 + i}}] for i in range(n))
    samples = [Sample(f"chat-{i}", None, one, opening) for i, one in enumerate(calls)]
    arms = {
        "hasty": [talk(i, i % 3 == 0) for i in range(n)],
        "careful": [talk(i, i % 10 != 9) for i in range(n)],
    }
    secondary = (Secondary(name="tone", judge=JudgeInfo("llm")),)
    return shown(folder, samples, arms, secondary=secondary, question="Which desk serves better?")


def programs(folder, n=20):
    """One arm gives a bare body, and the other a function in a fence, with prose around it."""
    head = 'def total(numbers):\n    """Return the sum of the numbers."""\n'
    body = "    found = 0\n    for number in numbers:\n        found += number\n    return found\n"
    bare = {"score": 0.0, "output": body.replace("+=", "="), "reason": "AssertionError: 3 != 6"}
    fenced = {"score": 1.0, "output": f"A loop does it:\n```python\n{head}{body}```\nIt is linear."}
    samples = [Sample(f"task-{i}", f"# {i}\n{head}") for i in range(n)]
    arms = {"base": [bare | {"status": "ok"}] * n, "tuned": [fenced | {"status": "ok"}] * n}
    return shown(folder, samples, arms, judge=JudgeInfo("python_tests"))
