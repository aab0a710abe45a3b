"""A study of sums, in which each draft of a prompt is right on its own share of the samples."""

import re
import zlib

import pandas as pd

import evenhand


def sums(numbers, **columns):
    """A column may be a function of the number."""
    return [
        {"sample_id": f"s{n}", "prompt": f"What is {n} plus one?", "reference": str(n + 1)}
        | {name: cell(n) for name, cell in columns.items()}
        for n in numbers
    ]


def adder(call):
    """Right on half of the sums, by the wording. `Careful` is never wrong."""
    n = int(re.search(r"What is (\d+) plus", call.text)[1])
    lot = zlib.crc32(zlib.compress(call.text.encode())) >> 8
    return str(n + 1 if "Careful" in call.text or lot % 2 else n + 1000)


def numbers_sent(server):
    """The sums that were asked since this was last called."""
    calls, server.calls = server.calls, []
    return {int(re.search(r"What is (\d+) plus", call.text)[1]) for call in calls}


class Drafts:
    """Runs drafts from Python, in the current folder."""

    def __init__(self, server):
        self.server, self.rows = server, sums(range(40))
        self.model = {"provider": "openai", "id": "m", "base_url": f"{server.url}/v1"}

    def config(self, *drafts, baseline="Add", samples=None, **keys):
        arms = {
            name: {"prompt": f"{words}. {{{{ prompt }}}}"}
            for name, words in zip(("old", "new", "third"), (baseline, *drafts), strict=False)
        }
        samples = {"path": pd.DataFrame(self.rows)} | (samples or {})
        model = self.model | {"version": "1"}
        own = {"samples": samples, "model": model, "arms": arms, "varies": ["prompt"]}
        return {"name": "sums", "judge": "number"} | own | keys

    def run(self, *drafts, fresh=False, **keys):
        return evenhand.run(self.config(*drafts, **keys), fresh=fresh).report

    def explore(self, *drafts, holdout=0.5, **samples):
        return self.run(*drafts, samples={"holdout": holdout} | samples)

    def confirm(self, *drafts, confirm=True, **samples):
        return self.explore(*drafts, confirm=confirm, **samples)


def in_repo(project, server, rows):
    """Makes the project's study one of sums, with the arms `old` and `new`."""
    server.script = adder
    project.write_rows("data/sums.jsonl", rows)
    project.write("conf/prompts/old.j2", "Add. {{ prompt }}")
    project.write("conf/prompts/new.j2", "Draft 0. {{ prompt }}")
    project.write(
        "conf/study/sums.yaml",
        "# @package _global_\ndefaults:\n  - override /judge: number\n"
        "  - override /arms: []\nname: sums\n"
        "samples: {path: data/sums.jsonl}\nvaries: [prompt]\n"
        "arms: {old: {prompt: old}, new: {prompt: new}}\n",
    )
    return project
