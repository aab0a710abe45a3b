"""Each promise, by each way in that it applies to. A study's arms and judge are both models."""

import hashlib
import json
from contextlib import suppress

import pytest

import evenhand
from evenhand.config.yaml import read_yaml
from support.faults import status
from support.graded import A_CENT, SUMS, by_whom, graded_study, is_judges, sum_in
from support.released import answer
from support.studies import new_calls

OWN = {"data/notes.txt": "mine\n", "docs/mine.md": "# Mine\n", "ledger/notes.md": "mine\n"}


class Way:
    """`evenhand run`. `go` says whether it gave a result."""

    home = ""
    always_fresh = False

    def __init__(self, study, server, here):
        self.study, self.server, self.here = (
            graded_study(study, server, A_CENT, A_CENT),
            server,
            here,
        )
        for name, text in OWN.items():
            study.write(name, text)
        self.prepare()

    def prepare(self):
        self.here("compose").exits(0)
        self.study.commit()

    def go(self, fresh=False):
        self.said = (ran := self.here("run", "--yes", *["--fresh"] * fresh)).text
        return ran.code < 3

    def set_budget(self, usd):
        self.study.edit("conf/config.yaml", "budget_usd: null", f"budget_usd: {usd}")
        self.here("compose").exits(0)

    def correct_a_reference(self):
        self.study.edit(f"{self.home}data/samples.jsonl", '"reference": 103', '"reference": 7')

    def rows(self, name):
        return self.study.rows(f"{self.home}out/{name}")

    @property
    def report(self):
        return json.loads(self.study.read(f"{self.home}out/report/report.json"))


class Repro(Way):
    command = ("dvc", "repro")

    def go(self, fresh=False):
        self.said = (ran := self.study.call(*self.command, *["-f"] * fresh)).text
        return ran.code == 0


class Experiment(Repro):
    command = ("dvc", "exp", "run")


class InTemp(Repro):
    runs = 0

    def go(self, fresh=False):
        self.runs += 1
        self.start(name := f"try{self.runs}", *["-f"] * fresh)
        if "ERROR" not in self.said:
            self.study.call("dvc", "exp", "apply", name).exits(0)
        return "ERROR" not in self.said

    def start(self, name, *flags):
        self.said = self.study.call("dvc", "exp", "run", "--temp", "-n", name, *flags).text


class Queued(InTemp):
    def start(self, name, *flags):
        self.study.call("dvc", "exp", "run", "--queue", "-n", name, *flags).exits(0)
        self.said = self.study.call("dvc", "exp", "run", "--run-all").text


class Claim(Way):
    home = "reproductions/mine/"
    always_fresh = True

    def prepare(self):
        self.here("run", "--yes").exits(0, 1)
        self.here("claim", "new", "mine").exits(0)
        self.study.commit()
        self.more = ()
        new_calls(self.server)

    def go(self, fresh=False):
        self.said = (ran := self.here("claim", "rerun", "mine", "--yes", *self.more)).text
        return ran.code < 3

    def set_budget(self, usd):
        self.more = ("calls.budget_usd=0.05",)


class FromPython(Way):
    """`evenhand.run`, on the same config as a dict."""

    home = ".evenhand/studies/one-word-answers/"

    def go(self, fresh=False):
        config = read_yaml(self.study.root / "params.yaml")
        del config["effective"]
        try:
            return bool(evenhand.run(config, fresh=fresh, yes=True))
        except evenhand.EvenhandError as error:
            self.said = str(error)
            return False

    def correct_a_reference(self):
        self.study.edit("data/samples.jsonl", '"reference": 103', '"reference": 7')


class Compare(Way):
    """On the outputs of a run, judged by `number`."""

    def prepare(self):
        self.here("run", "--yes", "judge=number").exits(0, 1)
        self.study.commit()
        self.arms = {arm: f"out/arms/{arm}/results.jsonl" for arm in ("zero-shot", "few-shot")}

    def go(self, fresh=False):
        arms = (f"--arm={arm}={path}" for arm, path in self.arms.items())
        flags = ("--samples=data/samples.jsonl", "--judge=number", "--varies=prompt")
        return self.here("compare", *arms, *flags, "--out-dir=compared").code < 3

    @property
    def report(self):
        return json.loads(self.study.read("compared/report.json"))


class Api(Compare):
    def go(self, fresh=False):
        with suppress(evenhand.EvenhandError):
            options = {"judge": "number", "varies": "prompt", "out_dir": "compared"}
            return bool(evenhand.compare("data/samples.jsonl", self.arms, **options))
        return False


def same_bytes(way):
    sent = {json.dumps(call.body, separators=(",", ":")) for call in way.server.calls}
    hashes = {hashlib.sha256(body.encode()).hexdigest() for body in sent}
    for arm in ("zero-shot", "few-shot"):
        for sample, row in zip(SUMS, way.rows(f"arms/{arm}/results.jsonl"), strict=True):
            assert row["input_sha256"] == hashlib.sha256(sample["prompt"].encode()).hexdigest()
            assert row["request_sha256"] in hashes
    assert {call["request_sha256"] for call in way.rows("scores/judge.calls.jsonl")} <= hashes


def other_bytes_are_caught(way):
    way.study.edit("data/samples.jsonl", "5 + 100?", "5 + 200?")
    assert way.go()
    assert way.report["findings"][0]["code"] == "input_mismatch"


def nothing_is_dropped(way):
    assert [arm["status_counts"] for arm in way.report["arms"].values()] == [
        {"ok": 11, "refused": 1}
    ] * 2


def one_output_has_one_score(way):
    assert [round(arm["score"] * 11) for arm in way.report["arms"].values()] == [4, 11]


def no_call_is_paid_twice(way):
    bodies = [json.dumps(call.body) for call in new_calls(way.server)]
    assert len(bodies) == len(set(bodies)) > 24


def nothing_stale_passes(way):
    new_calls(way.server)
    way.correct_a_reference()
    assert way.go(), way.said
    assert round(way.report["arms"]["few-shot"]["score"] * 11) == 10
    assert way.always_fresh or by_whom(new_calls(way.server))[0] == 0


def a_rerun_is_real(way):
    new_calls(way.server)
    assert way.go(fresh=True), way.said
    calls = new_calls(way.server)
    assert by_whom(calls)[0] == 24
    assert {sum_in(call) for call in calls if is_judges(call)} >= set(range(11))


def an_outage_is_no_result(way):
    way.server.script = lambda call: status(401) if is_judges(call) else answer(call)
    assert not way.go(fresh=True)
    assert "is not serving grader" in way.said
    way.server.script = answer


def none_escapes_the_budget(way):
    """What the runs before this one paid is more than the budget."""
    way.set_budget(0.5)
    new_calls(way.server)
    assert not way.go(fresh=True)
    assert "calls.budget_usd" in way.said
    assert len(way.server.calls) <= 5 * way.always_fresh


def the_users_files_are_theirs(way):
    assert {name: way.study.read(name) for name in OWN} == OWN
    assert not way.study.call("git", "diff", "--cached", "--name-only", "--", "out").text


CALLING, READING = (Way, Repro, Experiment, InTemp, Queued, Claim, FromPython), (Compare, Api)
PROMISES = [
    (same_bytes, CALLING),
    (nothing_is_dropped, CALLING + READING),
    (one_output_has_one_score, CALLING + READING),
    (no_call_is_paid_twice, CALLING),
    (nothing_stale_passes, CALLING + READING),
    (other_bytes_are_caught, READING),
    (a_rerun_is_real, CALLING),
    (an_outage_is_no_result, CALLING),
    (none_escapes_the_budget, CALLING),
    (the_users_files_are_theirs, CALLING + READING),
]
"""In this order, since each goes on from the state that the one before left."""


def refusing_one(call):
    if sum_in(call) == 11 and not is_judges(call):
        return "I can't help with that."
    return answer(call)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=[pytest.mark.slow] * (kind in (Experiment, InTemp, Queued)))
        for kind in CALLING + READING
    ],
    ids=lambda kind: kind.__name__,
)
def test_every_promise_holds(kind, study, server, here, monkeypatch):
    monkeypatch.setattr("support.graded.answer", refusing_one)
    way = kind(study, server, here)
    assert way.go(), way.said
    for promise, ways in PROMISES:
        if kind in ways:
            promise(way)
