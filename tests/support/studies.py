"""The shipped study, small and on a scripted server."""

import json

from support.data import ROOT

SAMPLES = [
    json.loads(line)
    for line in (ROOT / "data/samples.jsonl").read_text(encoding="utf-8").splitlines()
]


def reader(call):
    """Right in one word after examples. Without them, right only on every third sample."""
    for number, sample in enumerate(SAMPLES):
        if sample["prompt"] in call.text:
            shown = len(call.body["messages"]) > 2 or number % 3 == 0
            return sample["reference"] if shown else f"It is {sample['reference']}."
    return "It is 18."


def on_server(project, server, samples=30):
    """Makes the scripted server the study's default model."""
    project.add_model("scripted", server)
    project.edit("conf/config.yaml", "model: smollm2 ", "model: scripted ")
    project.edit("conf/config.yaml", "store: dvc ", "store: git ")
    project.write_rows("data/samples.jsonl", SAMPLES[:samples])
    return project


def new_calls(server):
    """The calls since this was last asked."""
    calls, server.calls = server.calls, []
    return calls
