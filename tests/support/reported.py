"""Finished studies built from records, for tests of report.html and of review."""

import json
import re

from PIL import ImageFilter

from evenhand.core.files import write_json, write_lines
from evenhand.core.records.calls import Usage
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.results import Result, Score, Step
from evenhand.core.records.samples import Inputs, ManifestRow, Prompt, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine import report as stage
from support.analysed import JUDGE, protocol_of
from support.pictures import encoded, upright

HOSTILE = (
    "</script><script>window.hacked = 1</script><!-- data --><!--<script>"
    "<img src=pixel.png onerror='window.hacked = 1'><style>body{display:none}</style>"
    "{{ 7 * 7 }} ![x](pixel.png)"
)
ARABIC = "العاصمة هي Cairo منذ 969 م."


def row(output, score=None, status=None, reason=None, judged=None, **fields):
    """A result with its score, given the sample's id. With no score it is a failure."""
    status = status or ("timeout" if score is None else "ok")
    fields = {"params": {"seed": 0}, "usage": Usage(20, len(output.split()))} | fields

    def made(sample_id, repeat):
        key = {"sample_id": sample_id, "repeat": repeat}
        ruling = {"status": status, "score": score, "reason": reason} | (judged or {})
        return Result(**key, status=status, output=output, **fields), Score(**key, **ruling)

    return made


def finished(root, samples, arms, **protocol):
    """A workspace as `score` leaves it. An arm has a row, or a list of repeats, for each sample."""
    workspace = Workspace(root)
    protocol = {"varies": ("prompt",), "question": "Which arm is better?"} | protocol
    write_json(workspace.protocol, protocol_of(arms, len(samples), **protocol))
    write_json(workspace.frozen_findings, [])
    write_json(workspace.controls, ControlsReport(JUDGE, ()))
    write_lines(workspace.manifest, (ManifestRow(sample.sample_id) for sample in samples))
    write_lines(workspace.samples, samples)
    for arm, rows in arms.items():
        system = Message("system", f"You are {arm}.")
        prompts = (
            Prompt(one.sample_id, (system, Message("user", one.prompt or "")), Inputs())
            for one in samples
        )
        write_lines(workspace.prompts(arm), prompts)
        pairs = [
            make(sample.sample_id, repeat)
            for sample, given in zip(samples, rows, strict=True)
            for repeat, make in enumerate(given if isinstance(given, list) else [given])
        ]
        write_lines(workspace.results(arm), (result for result, _ in pairs))
        write_lines(workspace.scores(arm), (score for _, score in pairs))
    return workspace


def page_of(workspace):
    stage.run(workspace)
    return workspace.report / "report.html"


def data_in(page):
    text = page.read_text(encoding="utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])


def sums(n):
    return [Sample(f"q{i}", f"What is {i} + {10 * i}?", str(11 * i)) for i in range(n)]


def answers(scores):
    return [row(str(11 * i + 1 - score), score) for i, score in enumerate(scores)]


def text_study(root):
    """Of 60 samples, new improves on 21, and regresses on 3 of which 2 are failures."""
    samples = sums(60)
    old, new = answers([1] * 30 + [0] * 30), answers([1] * 50 + [0] * 10)
    samples[0] = Sample("q0", "ما عاصمة مصر؟", "القاهرة", columns={"topic": "geography"})
    old[0], new[0] = row("القاهرة", 1), row(ARABIC, 0, reason="it is a sentence")
    new[1] = row("", reason="no reply in 120 s")
    new[2] = row("I cannot help with that.", status="refused")
    new[3] = row(
        "A: 33", 1, thinking="Three and thirty, so carry nothing.", judged={"answer": "33"}
    )
    old[4] = row("43", 0)
    return finished(root, samples, {"old": old, "new": new}, metric={"margin": 0.05})


def image_study(root):
    workspace = Workspace(root)

    def put(store, image, name):
        return (store.put(encoded(image), name, "image/png", image.size),)

    photos = [upright().resize((960, 640)).rotate(10 * i) for i in range(3)]
    samples = [
        Sample(
            f"photo-{i}", "Change nothing.", files=put(workspace.frozen_store(), photo, "in.png")
        )
        for i, photo in enumerate(photos)
    ]
    arms = {}
    for arm, blur in (("gentle", 2), ("harsh", 12)):
        store, arms[arm] = workspace.arm_store(arm), []
        for i, photo in enumerate(photos):
            edits = [
                put(store, photo.filter(ImageFilter.BoxBlur(blur * n)), "out.png") for n in (1, 2)
            ]
            scores = (1 - blur / 100, 1 - blur / 50 - i / 100)
            steps = tuple(Step("answer", files=files) for files in edits)
            judged = {"step_scores": scores}
            arms[arm].append(row("", scores[-1], steps=steps, files=edits[-1], judged=judged))
    drawing = b"<svg xmlns='http://www.w3.org/2000/svg'><script>top.hacked = 1</script></svg>"
    file = workspace.arm_store("harsh").put(drawing, "drawing.svg", "image/svg+xml")
    arms["harsh"][2] = row("", status="invalid_output", files=(file,))
    return finished(root, samples, arms)


def agent_study(root):
    def run(arm, content, score):
        call = ToolCall("1", "write_file", {"path": "notes.txt", "content": content})
        steps = (
            Step("action", thinking="The file comes first.", tool_calls=(call,)),
            Step("tool", "no such folder", status="error"),
            Step("action", "Once more.", tool_calls=(call,)),
            Step("tool", f"wrote {len(content)} bytes"),
        )
        file = Workspace(root).arm_store(arm).put(content.encode(), "notes.txt", "text/plain")
        return row("Done.", score, steps=steps, files=(file,), cap_hit=not score)

    samples = [Sample(f"task-{i}", f"Write {i} to notes.txt.") for i in range(3)]
    arms = {
        "careful": [run("careful", str(i), 1) for i in range(3)],
        "hasty": [run("hasty", "0", 1), run("hasty", "1", 1), run("hasty", HOSTILE, 0)],
    }
    return finished(root, samples, arms)


def checkpoint_study(root):
    steps = (0, 500, 1000, 2000, 4000)
    arms = {
        f"step-{step}": [
            row(f"{i} at {step}", int(i < 10 + 6 * n), cost_usd=0.001 * (n + 1)) for i in range(40)
        ]
        for n, step in enumerate(steps)
    }
    specs = {f"step-{step}": {"step": step} for step in steps}
    return finished(root, sums(40), arms, specs=specs)
