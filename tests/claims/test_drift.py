import json
import random

from evenhand.claims.changes import changes, described
from evenhand.claims.drift import arm_drifts
from evenhand.claims.evidence import EvidenceRow
from evenhand.claims.history import HistoryLine, JudgeUsed
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.protocol import ArmProtocol, Protocol
from support.scripted import chat_reply
from support.studies import SAMPLES, reader


def test_a_model_that_turns_on_a_fifth_of_the_samples_is_caught(here, study, server):
    study.write_rows("data/samples.jsonl", SAMPLES[:60])
    here("run").exits(0)
    here("claim", "new", "mine").exits(0)
    assert "needs two" in here("claim", "diff", "mine").exits(3).text
    here("claim", "rerun", "mine", "--require-no-drift").exits(0)
    turned = SAMPLES[:60:5]

    def newer(call):
        wrong = any(sample["prompt"] in call.text for sample in turned)
        return chat_reply(call, "no" if wrong else reader(call)) | {"model": "scripted-v2"}

    server.script = newer
    said = here("claim", "rerun", "mine", "--require-no-drift").exits(2).text
    assert "the served model (scripted to scripted-v2)" in said
    found = json.loads(here("claim", "diff", "mine", "--json").exits(0).text)
    assert (found["drifted"], found["changed"]) == (True, ["served_model"])
    arm = found["arms"]["few-shot"]
    assert (arm["lost"], arm["gained"]) == ([sample["sample_id"] for sample in turned], [])
    assert arm["interval"][0] < round(arm["difference"], 9) == -0.2 < arm["interval"][1] < 0
    assert found["arms"]["zero-shot"]["lost"] == [one["sample_id"] for one in SAMPLES[:60:15]]
    assert "gained 12" in here("claim", "diff", "mine", "3", "1").exits(0).text
    assert "drifted" not in here("claim", "diff", "mine", "1", "2").exits(0).text
    assert "no run" in here("claim", "diff", "mine", "9").exits(3).text
    assert study.read("reproductions/mine/history.svg").count("<circle") == 3


def protocol(arms, scale=None):
    return Protocol(
        run_id="r",
        name="n",
        manifest_digest="d",
        n_samples=0,
        arms=tuple(ArmProtocol(name=name) for name in arms),
        judge=JudgeInfo("j", scale=scale or Scale()),
    )


def run(arms, scores):
    return [
        EvidenceRow(
            arm=arm, sample_id=f"s{n}", status="error" if score is None else "ok", score=score
        )
        for arm in arms
        for n, score in enumerate(scores())
    ]


def test_an_unchanged_noisy_model_seldom_raises_the_alarm():
    """benchmarks/drift.py measures the rate closely."""
    rng = random.Random(0)
    chances = [rng.random() for _ in range(100)]

    def scores():
        return [float(rng.random() < chance) for chance in chances]

    drifts = [arm_drifts(protocol("ab"), run("ab", scores), run("ab", scores)) for _ in range(12)]
    assert all(drift["a"].lost for drift in drifts)
    assert sum(any(arm.drifted for arm in drift.values()) for drift in drifts) <= 1


def test_a_failure_is_a_loss_lower_may_be_better_and_only_shared_samples_count():
    before, after = run("a", lambda: [2, 2, 2, 2]), run("a", lambda: [1, None, 2])
    (found,) = arm_drifts(protocol("a", Scale(0, 10, "lower")), before, after).values()
    assert (found.n, found.gained, found.lost) == (3, ("s0",), ("s1",))
    assert round(found.difference, 9) == round(7 / 3, 9)


def test_a_newer_judge_is_told_and_what_an_old_line_lacks_is_not():
    def line(*versions):
        judges = tuple(JudgeUsed(name="number", version=version) for version in versions)
        return HistoryLine(kind="reproduction", outcome="holds", summary="", judges=judges)

    assert changes(line(), line(1)) == []
    assert changes(line(), line(2)) == ["judge"]
    assert described(line(1), line(2)) == "the judge (number version 1 to number version 2)"
