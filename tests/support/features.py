"""The features of a study, for the test of pairs.

Each is a function that says how every way in is asked for it. It returns a test of the report, so
that no pair can agree because a feature did nothing.
"""

import json
import random
import re
from pathlib import Path

from evenhand.config.yaml import read_yaml
from evenhand.core.workspace import Workspace
from support import shop
from support.data import ROOT
from support.scripted import chat_reply

ARMS = ("old", "new")
TEMPLATES = {
    "asks": "Ask: {{ prompt }}",
    "tells": "Tell: {{ prompt }}",
    "begs": "Please: {{ prompt }}",
    "helps": "Carefully: {{ prompt }}",
    "customer": "You want the answer to {{ prompt }}",
}
_BLOCK = re.compile(r"<(\w+)>\n(.*?)\n?</\1>", re.DOTALL)


def is_right(reference, reply):
    """The reply holds the reference's numbers or, where that has none, its word."""
    return set(re.findall(r"\d+", reference) or [reference]) <= set(re.findall(r"\w+", reply))


def served(call):
    """Answer as an arm, as a simulated user or as a fair judge."""
    body, model = call.body, call.body["model"]
    if "messages" not in body:
        return _likelihoods(call)
    if model == "grader":
        return f"VERDICT: {_verdict(dict(re.findall(_BLOCK, call.text)))}"
    if model == "customer":
        return "Go on."
    text = " ".join(turn["content"] or "" for turn in body["messages"])
    said = shop.answer(model, text, body["seed"], "tools" in body)
    reply = chat_reply(call, said["output"])
    for made in said.get("tool_calls", ()):
        function = made | {"arguments": json.dumps(made["arguments"])}
        calls = [{"id": "c", "type": "function", "function": function}]
        reply = chat_reply(call, said["output"], "tool_calls", tool_calls=calls)
    reply["usage"]["prompt_tokens"] += 50 * ("tools" in body)  # As a real server counts them.
    return reply


def _verdict(blocks):
    if "short" in blocks["criteria"]:
        return "PASS" if len(blocks["reply"]) < 60 else "FAIL"
    if "reply" in blocks:
        return "PASS" if is_right(blocks["reference"], blocks["reply"]) else "FAIL"
    a, b = (is_right(blocks["reference"], blocks[f"reply_{side}"]) for side in "AB")
    return "TIE" if a == b else "A" if a else "B"


def _likelihoods(call):
    """As vLLM, with a token for each character. The model's own answer is the likeliest."""
    body = call.body
    if call.path == "/tokenize":
        return {"tokens": list(map(ord, body["prompt"]))}
    text = "".join(map(chr, body["prompt"]))
    is_own = text.endswith(shop.answer(body["model"], text)["output"][-3:])
    logprobs = {"token_logprobs": [None, *[-0.1 if is_own else -2.0] * (len(text) - 1)]}
    usage = {"prompt_tokens": len(text)}
    return {"model": body["model"], "choices": [{"logprobs": logprobs}], "usage": usage}


class Case:
    """A study of sums with these features, as a config and as the options of `compare`."""

    def __init__(self, features, url):
        self.url, self.size, self.share_run = url, 12, 1
        self.models = {name: self.model(name) for name in shop.SKILLS}
        self.functions = {}
        """What `evenhand.run` is given in place of the models' keys."""
        self.columns = {
            "sample_id": "q{}".format,
            "prompt": "{} + 100?".format,
            "reference": lambda n: str(n + 100),
            "task": lambda n: "ab"[n % 2],
        }
        self.config = {
            "name": "pair",
            "varies": ["model"],
            "samples": {"path": "data/all.jsonl"},
            "judge": {"name": "contains"},
            "secondary": {},
            "strategy": {"name": "single"},
            "decoding": {"temperature": 0, "max_tokens": 32, "seed": 0},
            "metric": {},
        }
        self.options = {"judge": "contains", "secondary": self.config["secondary"]}
        self.options["varies"] = self.config["varies"]
        self.reader = "number"
        """A built-in judge that can read the answers."""
        self.has_judge = False
        self.asks = []
        """For each round of labelling: the rater, and whether it is of votes."""
        self.took_effect = {feature.__name__: feature(self) for feature in features}
        draw = random.Random(" ".join(self.took_effect))
        self.samples = self.rows(draw.sample(range(800), round(self.size / self.share_run)))

    def model(self, name):
        return {"provider": "openai", "id": name, "base_url": self.url, "version": "1"}

    def rows(self, numbers):
        return [{name: cell(n) for name, cell in self.columns.items()} for n in numbers]

    def needs(self, size):
        self.size = max(self.size, size)

    def also_say(self, words):
        before = self.columns["prompt"]
        self.columns["prompt"] = lambda n: f"{before(n)} {words}"

    def judge(self, name, **options):
        """The first judge decides, and a second one stands beside it. Return a test of that."""
        if self.has_judge:
            self.config["secondary"][name] = {"judge": {"name": name, **options}}
            return lambda report: report.secondary[name].comparisons[0].difference
        self.has_judge, self.config["judge"] = True, {"name": name, **options}
        self.options |= {"judge": name, "judge_options": options}
        return lambda report: report.protocol.judge.name == name

    def with_models(self, *names, in_python=False):
        """The whole config. In Python an application is a function, but a grid names its files."""
        if grid := self.config.get("grid"):
            return self.config | {"grid": grid | {"model": names}}
        models = self.models | (self.functions if in_python else {})
        arms = {arm: {"model": models[name]} for arm, name in zip(ARMS, names, strict=True)}
        return self.config | {"arms": arms}

    def write(self, project):
        project.write_rows("data/all.jsonl", self.samples)
        project.write_rows("data/train.jsonl", self.rows(range(800, 806)))
        for task in "ab":
            own = [row for row in self.samples if row["task"] == task]
            project.write_rows(f"data/{task}.jsonl", own)
        for name, model in self.models.items():
            project.write(f"conf/model/{name}.yaml", json.dumps(model))
        for name, text in TEMPLATES.items():
            project.write(f"conf/prompts/{name}.j2", text)
        project.write("conf/tools/till.json", '[{"name": "enter", "description": "Enters a sum."}]')
        project.write("src/shop.py", Path(shop.__file__).read_text(encoding="utf-8"))
        shipped = read_yaml(ROOT / "conf/config.yaml") | {"defaults": ["_self_"], "model": None}
        project.write("conf/config.yaml", json.dumps(shipped | self.with_models(*ARMS)))


def likelihood(case):
    case.config["strategy"]["name"], case.reader = "likelihood", "label"
    case.config["samples"]["choices"] = "choices"
    case.columns["choices"] = lambda n: {"ABC"[(n + k) % 3]: str(n + 100 + k) for k in range(3)}
    case.columns["reference"] = lambda n: "ABC"[n % 3]
    case.models = {name: one | {"dialect": "vllm"} for name, one in case.models.items()}
    case.options["manifest"] = Workspace().manifest  # The options are part of the input.
    case.judge("label")
    return lambda report: report.protocol.arms[0].strategy == "likelihood"


def corpus(case):
    metric = "macro_f1" if case.has_judge else "chrf"
    case.config["metric"]["aggregate"] = case.options["aggregate"] = metric
    if not case.has_judge:
        case.judge("chrf")
    return lambda report: report.aggregate == metric


def tool_calls(case):
    case.config["strategy"]["tools"], case.reader = ["conf/tools/till.json"], "tool_call"
    case.columns["reference"] = lambda n: [{"name": "enter", "arguments": {"total": n + 100}}]
    return case.judge("tool_call")


def python_tests(case):
    case.also_say("In code.")
    case.columns["reference"] = lambda n: f"total = {n + 100}"
    case.columns["tests"] = lambda n: f"assert total == {n + 100}"
    return case.judge("python_tests", sandbox="none")  # The sandbox is slow, and has its own tests.


def pairwise(case):
    return case.judge("llm", model=case.model("grader"), pairwise=True, max_tokens=3)


def rubric(case):
    criteria = {"right": {"criteria": "It is right.", "weight": 3}, "short": "It is short."}
    case.judge("llm", model=case.model("grader"), rubric=criteria, max_tokens=3)
    return lambda report: {"right", "short"} <= {part.name for part in report.parts}


def checks(case):
    listed = [{"name": case.reader}, {"name": "regex", "pattern": "is", "negate": True}]
    case.columns["checks"] = lambda n: listed[: 1 + (n % 3 == 0)]
    case.judge("checks")
    return lambda report: case.reader in {part.name for part in report.parts}


def secondary(case):
    case.config["secondary"]["near"] = {"judge": {"name": case.reader}, "margin": 0.3}
    return lambda report: report.secondary["near"].comparisons[0].guardrail


def conversation(case):
    user = {"model": case.model("customer"), "prompt": "customer", "max_tokens": 8}
    case.config["strategy"] |= {"name": "conversation", "user": user, "n": 2}
    case.also_say("No hurry.")
    return lambda report: report.user_cost.calls


def vote(case):
    case.config["strategy"] |= {"name": "vote", "n": 3}
    case.config["decoding"]["temperature"] = 1
    return lambda report: all(arm.cost.calls >= 3 * arm.n for arm in report.arms.values())


def shots(case):
    case.config["shots"] = {"path": "data/train.jsonl", "k": 2}
    return lambda report: report.protocol.arms[0].shots


def groups(case):
    case.needs(24)
    case.columns["source"] = lambda n: f"{n % 2}-{n * 2 * case.size // 2400}"
    case.config["samples"]["cluster"] = case.options["cluster"] = "source"
    return lambda report: report.protocol.metric.cluster


def repeats(case):
    case.config["decoding"] |= {"repeats": 2, "temperature": 1}
    return lambda report: all(arm.row_counts["ok"] > arm.n_ok for arm in report.arms.values())


def replicates(case):
    case.config["replicates"] = {"prompt": ["asks", "tells", "begs"]}
    case.options["shared_replicates"] = "wording"
    return lambda report: all(arm.replicates.n == 3 for arm in report.arms.values())


def grid(case):
    case.config["grid"] = {"model": ARMS, "prompt": ["plain", "tells"]}
    case.config["varies"].append("prompt")
    return lambda report: len(report.effects) == 3


def early_stop(case):
    case.needs(120)
    case.config["metric"]["stop_early"] = True
    if "grid" in case.config:  # It stops only once every arm differs from the baseline.
        case.config["grid"]["prompt"] = ["plain", "helps"]
    return lambda report: report.stopped


def held_out(case):
    case.needs(24)
    case.share_run = 0.5
    case.config["samples"] |= {"holdout": 0.5, "confirm": "show"}
    return lambda report: report.holdout.look == 1 and report.n_manifest < len(case.samples)


def tries(case):
    """The test runs an earlier draft first. No try counts against a look."""
    return lambda report: (report.earlier_tries > 0) != bool(report.holdout)


def labels(case):
    """Beside a pairwise judge, they are votes."""
    case.needs(40)
    case.asks.append(("first", bool(case.config["judge"].get("pairwise"))))
    return lambda report: report.corrected.comparisons


def votes(case):
    case.needs(40)
    case.asks += [("first", True), ("second", True)]
    return lambda report: report.votes.comparisons and report.votes.raters.n_shared


def applications(case):
    for name in case.models:
        case.models[name] = {"provider": "python", "id": name, "_target_": f"shop.{name}"}
        case.functions[name] = getattr(shop, name)
    case.options["manifest"] = Workspace().manifest  # Its input is all of a sample's columns.
    return lambda report: report.protocol.arms[0].is_application


def suite(case):
    case.needs(16)
    del case.config["samples"]["path"]
    tasks = {task: {"samples": {"path": f"data/{task}.jsonl"}} for task in "ab"}
    case.config["tasks"], case.options["tasks"] = tasks, "task"
    if not case.has_judge:
        tasks["b"]["judge"], case.options["task_judges"] = {"name": "number"}, {"b": "number"}
    return lambda report: len(report.tasks) == 2


FEATURES = (
    *(likelihood, corpus, tool_calls, python_tests, pairwise, rubric, checks, secondary),
    *(conversation, vote, shots, groups, repeats, replicates, grid, early_stop, held_out, tries),
    *(labels, votes, applications, suite),
)
"""In the order in which they are applied: the form of an answer comes before its judges."""
