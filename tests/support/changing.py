"""A study of sums on a server whose model can be changed behind its name."""

import json
import re

SUMS = [{"sample_id": f"q{n}", "prompt": f"{n} + 100?", "reference": n + 100} for n in range(40)]


class Model:
    """Right on the sums under `skill`. The prompt `hard` takes ten of those away."""

    def __init__(self, skill):
        self.skill = skill

    def __call__(self, call):
        n = int(re.findall(r"(\d+) \+ 100", call.text)[-1])
        right = n < self.skill - 10 * call.text.startswith("Hard")
        text = str(n + 100) if right else f"{self.skill}000"
        if call.path.startswith("/api/chat"):
            message = {"role": "assistant", "content": text}
            return {"model": "m", "message": message, "done": True, "done_reason": "stop"}
        return text


def sums_study(project, model, arms=("plain",), **keys):
    """Writes conf/study/sums.yaml. `model` is its model's file, and `arms` may name prompts."""
    project.write_rows("data/sums.jsonl", SUMS)
    project.write("conf/model/sums.yaml", json.dumps(model))
    for name in ("hard", "other", "third"):
        project.write(f"conf/prompts/{name}.j2", f"{name.title()}: {{{{ prompt }}}}")
    study = {
        "defaults": [
            {"override /model": "sums"},
            {"override /judge": "exact"},
            {"override /arms": []},
        ],
        "name": "sums",
        "samples": {"path": "data/sums.jsonl", "store": "git"},
        "arms": arms if isinstance(arms, dict) else {name: {"prompt": name} for name in arms},
        "metric": {"margin": 0.1},
    } | keys
    project.write("conf/study/sums.yaml", f"# @package _global_\n{json.dumps(study, indent=1)}")


def on(server, **keys):
    return {"provider": "openai", "id": "m", "base_url": f"{server.url}/v1", **keys}


def scores(project):
    return {name: round(40 * arm["score"]) for name, arm in project.report["arms"].items()}
