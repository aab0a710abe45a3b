"""Replicates, shuffled options and grids, from the config to the report."""

import re

import pytest

import evenhand
from evenhand.config.samples import Samples
from evenhand.config.unused import unused_keys
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.records.samples import Prompt, Sample
from evenhand.data.samples.shuffling import shuffled
from support.comparing import sums
from support.freezing import Freezer
from support.graded import SUMS
from support.studies import new_calls

WORDED = {"prompt": ["asks", "tells"]}
SEEDS = [{"model": {"id": f"seed-{k}"}} for k in range(3)]
CHOICES = [
    {"prompt": f"Find {i}.", "options": [str(i + n) for n in range(4)], "reference": "A"}
    for i in range(10, 34)
]


@pytest.fixture
def freeze(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    freezer = Freezer(tmp_path, server, sums(2))
    freezer.templates(asks="Ask: {{ prompt }}", tells="Tell: {{ prompt }}", own="<{{ prompt }}>")
    return freezer


def test_a_shared_wording_is_the_template_or_goes_inside_an_arms_own(freeze):
    frozen = freeze(replicates=WORDED, arms={"a": {}, "b": {"prompt": "own"}}, varies=["prompt"])
    assert {arm.name: freeze.sent(arm.name)[0] for arm in frozen.protocol.arms} == {
        "a--1": ["Ask: What is 1 + 10?"],
        "a--2": ["Tell: What is 1 + 10?"],
        "b--1": ["<Ask: What is 1 + 10?>"],
        "b--2": ["<Tell: What is 1 + 10?>"],
    }
    last = frozen.protocol.arms[-1].replicate
    assert (last.of, last.index, last.label, last.shared) == ("b", 1, "tells", True)


def test_a_shared_wording_stands_between_a_tasks_and_an_arms(freeze):
    freeze.templates(task="[{{ prompt }}]", kind="Be kind.", brief="Be brief.", calm="Be calm.")
    freeze(
        replicates=WORDED | {"system": ["kind", "brief"]},
        tasks={"x": {"prompt": "task"}},
        arms={"a": {"prompt": "own", "system": "calm"}},
    )
    assert freeze.sent("a--2")[0] == ["Be brief.\n\nBe calm.", "<Tell: [What is 1 + 10?]>"]


def test_varies_is_about_arms_and_not_their_replicates(freeze):
    other = {"a": {}, "b": {"model": {"id": "other"}}}
    assert freeze.codes(replicates=WORDED, arms=other, varies=["model"]) == []
    assert freeze.codes(arms={"a": {"replicates": SEEDS}}) == []
    seeded = {"a": {}, "b": {"replicates": SEEDS}}
    assert freeze.codes(arms=seeded, varies=["model"]) == []
    assert set(freeze.codes(arms=seeded, varies=["prompt"])) == {"undeclared_difference"}
    unaligned = [{"arm": "b", "item": "model", "note": "retrained"}]
    assert freeze.codes(arms=seeded, unaligned=unaligned) == []


def test_one_retrained_checkpoint_changes_only_its_own_job(freeze):
    def jobs(seeds):
        freeze(arms={"a": {"replicates": seeds}})
        return [freeze.workspace.job(f"a--{n}").read_bytes() for n in (1, 2, 3)]

    before, after = jobs(SEEDS), jobs([SEEDS[0], {"model": {"id": "anew"}}, SEEDS[2], SEEDS[1]])
    assert [one == other for one, other in zip(before, after, strict=True)] == [True, False, True]


def test_each_replicate_meets_the_baselines_in_the_same_place(freeze):
    both = freeze.study(replicates=WORDED, arms={"a": {}, "b": {}})
    assert both.rivals == {"a--1": "a--1", "a--2": "a--2", "b--1": "a--1", "b--2": "a--2"}
    assert set(freeze.study(arms={"a": {}, "b": {"replicates": SEEDS}}).rivals.values()) == {"a"}
    judge = {"name": "llm", "model": freeze.model, "pairwise": True, "criteria": "It is better."}
    with pytest.raises(InputError, match="Give b as many"):
        freeze(arms={"a": {"replicates": SEEDS}, "b": {}}, judge=judge)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"replicates": {"prompt": ["asks"]}}, "needs at least two"),
        ({"replicates": {"prompt": "asks"}}, "replicates.prompt must be a list"),
        ({"replicates": {"choices_seed": [1, 2]}, "choices_seed": 1}, "also set under"),
        ({"replicates": 3}, "must give a list for a key"),
        ({"replicates": {"model": ["x", "y"]}}, 'cannot share "model"'),
        ({"replicates": WORDED | {"choices_seed": [1, 2, 3]}}, "Give each as many"),
        ({"replicates": WORDED, "arms": {"a": {"replicates": SEEDS}}}, "give both as many"),
        ({"replicates": {"prompt": ["asks", "asks"]}}, "would send the same requests"),
        ({"replicates": {"choices_seed": [1, 2]}}, "would send the same requests"),
        ({"arms": {"a": {"replicates": SEEDS[:1] * 2}}}, "would send the same requests"),
        ({"arms": {"a": {"replicates": {"choices_seed": [1, 2]}}}}, "alike for all arms"),
        ({"arms": {"a": {"choices_seed": 1}}}, "alike for all arms"),
        ({"grid": {"choices_seed": [1, 2]}}, "alike for all arms"),
        ({"arms": {"a": {"replicate": SEEDS}}}, 'Did you mean "replicates"'),
        ({"arms": {"a": {"replicates": SEEDS}, "a--2": {}}}, 'Two arms are named "a--2"'),
        ({"replicates": WORDED, "arms": {"a": {"prompt": "ids"}}}, "ids does not read it"),
        ({"replicates": {"shots.seed": [1, 2]}, "arms": {"a": {"shots.seed": 3}}}, "Take one of"),
        (
            {
                "choices_seed": 1,
                "model": {"provider": "recorded", "id": "r", "outputs": {"path": "o.csv"}},
            },
            "first order",
        ),
    ],
)
def test_replicates_that_cannot_work_are_refused(freeze, keys, said):
    freeze.templates(ids="{{ sample_id }}")
    with pytest.raises(InputError, match=said):
        freeze(**keys)


def options(*texts):
    return dict(zip("ABCD", texts, strict=False))


def test_the_reference_and_the_options_own_columns_follow_a_shuffle():
    cells = {"w": "one", "x": "two", "y": "three", "z": "None of the above"}
    sample = Sample(
        "q", "Which?", ["A", "C"], columns=cells | {"choices": options(*cells.values())}
    )
    orders = set()
    for seed in range(60):
        seen = shuffled(sample, seed, Samples(choices=tuple(cells)))
        assert {seen["choices"][letter] for letter in seen.reference} == {"one", "three"}
        assert [seen[name] for name in cells] == list(seen["choices"].values())
        orders.add(tuple(seen["choices"].values()))
    assert len(orders) == 6 and {order[-1] for order in orders} == {"None of the above"}


def test_options_that_cannot_be_moved_stay_or_are_refused():
    config = Samples(choices="choices")
    named = Sample("q", "Which?", "C", columns={"choices": options("x", "y", "Both A and B", "z")})
    assert all(shuffled(named, seed, config) == named for seed in range(9))
    listing = Sample("q", "Which? A) x B) y", "A", columns={"choices": options("x", "y")})
    with pytest.raises(InputError, match="lists the options itself"):
        shuffled(listing, 0, config)


def first(request):
    return "A"


def finds(request):
    wanted = request.prompt.split()[1].rstrip(".")
    assert request.columns["options"] == list(request.columns["choices"].values())
    return next(line[0] for line in request.prompt.splitlines() if line.endswith(f". {wanted}"))


def test_shuffled_options_show_an_arm_that_always_says_a_and_compare_agrees(freeze):
    config = {
        "samples": {"path": CHOICES, "choices": "options"},
        "arms": {"first": first, "finds": finds},
        "replicates": {"choices_seed": [0, 1, 2]},
        "secondary": {"again": {"judge": "exact"}},
    }
    report = evenhand.run(config, "report").report
    assert [one.code for one in report.findings if one.level == "critical"] == []
    assert report.arms["finds"].replicates.scores == (1, 1, 1)
    assert 0.1 < report.arms["first"].score < 0.4
    rows = evenhand.load("report")
    assert rows.groupby(["arm", "replicate"]).size().tolist() == [24] * 6
    assert (rows.score == (rows.output == rows.reference)).all() and rows.score.equals(rows.again)
    columns = ["sample_id", "replicate", "output", "reference"]
    arms = {name: rows[rows.arm == name][columns] for name in config["arms"]}
    compared = evenhand.compare(arms=arms, shared_replicates="replicate").report
    assert [one.code for one in compared.findings if one.level != "note"] == []
    assert compared.comparisons[0].interval == report.comparisons[0].interval


def test_a_grids_levels_reach_the_protocol_and_leave_its_id_alone(freeze):
    grid = {"prompt": ["asks", "tells"], "decoding.top_p": [None, 0.5]}
    protocol = freeze(grid=grid, varies=["prompt", "decoding"]).protocol
    assert protocol.grid["tells-top_p-0_5"] == {"prompt": "tells", "decoding.top_p": "0.5"}
    values = [{"prompt": one, "decoding.top_p": p} for one in grid["prompt"] for p in (None, 0.5)]
    spelled = freeze(arms=dict(zip(protocol.grid, values, strict=True)), varies=protocol.varies)
    assert spelled.protocol.run_id == protocol.run_id and not spelled.protocol.grid


def test_what_a_judge_scores_by_is_kept_from_the_arms(freeze):
    checks = [{"name": "contains", "reference": "11"}]
    freeze.rows("samples", [row | {"checks": checks, "topic": "sums"} for row in sums(2)])
    freeze.templates(peeks="{{ checks }} {{ prompt }}")
    with pytest.raises(InputError, match='a reads the column "checks"'):
        freeze(judge={"name": "checks"}, prompt="peeks")
    freeze(judge={"name": "checks"}, model={"provider": "command", "id": "cat", "command": ["cat"]})
    prompts = read_lines(freeze.workspace.prompts("a"), Prompt)
    assert [one.inputs.columns for one in prompts] == [{"topic": "sums"}] * 2


def test_the_users_own_keys_are_left_alone(freeze):
    plain = freeze.study().model_dump()
    assert freeze.study(own_keys=["train"], train={"lr": 1}, home="x").model_dump() == plain
    with pytest.raises(InputError, match=r"own_keys: \[train\]"):
        freeze.study(train={"lr": 1})
    with pytest.raises(InputError, match='"model" is a key of evenhand'):
        freeze.study(own_keys=["model"])


@pytest.mark.slow
def test_dvc_calls_only_what_a_changed_replicate_or_training_table_changes(study, server, here):
    study.write_rows("data/train.jsonl", sums(8))
    arms = "+arms.few-shot.replicates={model.id:[seed-0,%s]}"
    keys = ["varies=[prompt,model]", "+shots={path:data/train.jsonl,k:1}", "samples.limit=6"]

    def called(second):
        here("run", *keys, arms % second).exits(0, 1)
        return {call.body["model"] for call in new_calls(server)}

    assert len(called("seed-1")) == 3
    assert study.report["arms"]["few-shot"]["replicates"]["names"] == ["seed-0", "seed-1"]
    assert "and twice the replicates" in here("plan", *keys, arms % "seed-1").text
    assert called("retrained") == {"retrained"}
    study.write_rows("data/train.jsonl", sums(30)[20:])
    assert len(called("retrained")) == 3


def test_keys_that_would_change_nothing_are_found(freeze):
    shots = {"path": "samples.jsonl", "worked": True}
    study = freeze.study(choices_seed=1, shots=shots, metric={"length_counts": True})
    found = [one.key for one in unused_keys(study, freeze.root)]
    assert found == ["choices_seed", "shots.worked", "metric.length_counts"]


def test_a_pairwise_judge_sees_the_two_replies_to_one_wording(freeze, server):
    def script(call):
        if call.body["model"] != "grader":
            return f"{call.body['model']} answers wording-{call.text[0]}"
        pairs.add(tuple(re.findall(r"wording-(\w)", call.text)))
        blocks = dict(re.findall(r"<(\w+)>\n(.*?)\n?</\1>", call.text, re.DOTALL))
        a, b = (blocks["reference"] in blocks[f"reply_{side}"] for side in "AB")
        return f"VERDICT: {'TIE' if a == b else 'A' if a else 'B'}"

    pairs, server.script = set(), script
    judge = {"name": "llm", "model": freeze.model | {"id": "grader"}, "criteria": "It adds up."}
    evenhand.run(
        {
            "samples": SUMS[:3],
            "model": freeze.model,
            "arms": {"a": {}, "b": {"model": {"id": "other"}}},
            "replicates": WORDED,
            "judge": judge | {"pairwise": True},
        }
    )
    assert pairs - {()} == {("A", "A"), ("T", "T")}
