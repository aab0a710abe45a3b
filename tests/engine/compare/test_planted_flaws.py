"""Each flaw that a results file can show, planted in a comparison that is otherwise clean."""

import random
from hashlib import sha256

import pytest

from support.comparing import answers, sums

N = 100
GREEDY = {"temperature": 0, "max_tokens": 64}


def clean():
    study = {"samples": sums(N)}
    for arm, right in (("old", 50), ("new", 80)):
        rows = answers(right, N, params=GREEDY, served_model=arm, called_at="2026-03-01T12:00:00Z")
        for row, sample in zip(rows, study["samples"], strict=True):
            row["input_sha256"] = sha256(sample["prompt"].encode()).hexdigest()
        study[arm] = rows
    return study


def change(arm, rows=slice(None), **fields):
    def plant(study):
        for row in study[arm][rows]:
            row.update(fields)

    return plant


def both(**fields):
    return lambda study: [change(arm, **fields)(study) for arm in ("old", "new")]


def add_row(**fields):
    return lambda study: study["new"].append(study["new"][0] | fields)


def repeat_a_sample(study):
    for rows in study.values():
        rows[1] = rows[0] | {"sample_id": "q2"}


def other_prompts(study):
    change("old", prompt="Add.")(study)
    change("new", prompt="Add with care.")(study)


def same_long_outputs(study):
    for old, new in zip(study["old"], study["new"], strict=True):
        old["output"] = new["output"] = "Let me think about it. " * 5 + old["output"]


def same_requests(study):
    for row in study["old"] + study["new"]:
        row["request_sha256"] = row["input_sha256"]


FLAWS = [
    ("input_mismatch", 2, change("new", slice(1), input_sha256="0" * 64)),
    ("undeclared_difference", 2, change("new", params=GREEDY | {"max_tokens": 512})),
    ("undeclared_difference", 2, other_prompts),
    ("params_vary_within_arm", 2, change("new", slice(3), params=GREEDY | {"temperature": 1})),
    ("served_model_changed", 2, change("new", slice(30), served_model="newer")),
    ("prompt_truncated", 2, both(prompt="word " * 4000, prompt_tokens=128)),
    ("empty_intersection", 2, change("new", status="error")),
    ("policy_flips_verdict", 1, change("new", slice(45), status="timeout")),
    ("low_intersection", 1, both(rows=slice(25), status="refused")),
    ("uneven_failures", 1, change("new", slice(85, None), status="error")),
    (
        "thinking_ate_budget",
        1,
        change("new", slice(10), output=None, thinking="Let me see", finish_reason="length"),
    ),
    ("truncated_outputs", 1, change("new", slice(90, None), finish_reason="length")),
    ("arms_not_concurrent", 1, change("new", called_at="2026-04-01T12:00:00Z")),
    ("hardware_differs", 1, lambda study: [change(a, hardware=a)(study) for a in ("old", "new")]),
    ("identical_arms", 1, same_long_outputs),
    ("identical_arms", 1, same_requests),
    ("duplicate_samples", 1, repeat_a_sample),
    ("unknown_ids", 1, add_row(sample_id="stray")),
    ("conflicting_rows", 1, add_row(output="7")),
    ("floor_or_ceiling", 1, both(output="-1")),
    ("params_missing", 0, both(params=None)),
    ("single_draw", 0, both(params={"temperature": 0.7})),
    ("underpowered", 0, change("new", slice(51, None), output="-1")),
]


def codes(ran):
    return [each["code"] for each in ran.report["findings"]]


def test_the_clean_comparison_has_no_finding(compare):
    ran = compare("--judge", "number", **clean())
    assert (ran.exit, codes(ran)) == (0, [])
    assert "new is better than old" in ran.out


@pytest.mark.parametrize(("code", "status", "plant"), FLAWS, ids=[flaw[0] for flaw in FLAWS])
def test_a_planted_flaw_is_reported_with_its_exit_status(compare, code, status, plant):
    plant(study := clean())
    ran = compare("--judge", "number", **study)
    assert code in codes(ran) and code in ran.out
    assert ran.exit == status
    assert status < 2 or "is better than" not in ran.report["conclusion"]


@pytest.mark.parametrize(
    ("flags", "plant"),
    [
        (("--varies", "max_tokens"), change("new", params=GREEDY | {"max_tokens": 512})),
        (("--varies", "prompt,decoding.max_tokens"), change("new", params={"temperature": 0})),
        (("--varies", "prompt"), other_prompts),
        (("--repeat-of", "new=old"), same_requests),
        ((), change("new", params=GREEDY | {"model": "another"})),
    ],
)
def test_a_declared_difference_is_no_finding(compare, flags, plant):
    plant(study := clean())
    assert compare(*flags, **study).codes == set()


@pytest.mark.parametrize(
    ("code", "fields"),
    [
        ("hidden_prompt_tokens", {"usage": {"prompt_tokens": 90}}),
        ("route_differs", {"thinking": "Let me see."}),
    ],
)
def test_two_routes_to_one_model_are_held_against_each_other(compare, code, fields):
    study = clean()
    both(served_model="one", usage={"prompt_tokens": 20})(study)
    assert compare("--varies", "route", **study).exit == 0
    change("new", **fields)(study)
    ran = compare("--varies", "route", **study)
    assert (ran.exit, ran.codes) == (1, {code})


def test_runs_of_the_embedded_engine_need_not_be_concurrent(compare):
    study = clean()
    both(hardware="one CPU")(study)
    change("new", called_at="2026-04-01T12:00:00Z")(study)
    assert compare(**study).exit == 0


def test_input_hashes_are_held_against_each_other_where_there_are_no_samples(compare):
    study = clean()
    del study["samples"]
    both(score=1)(study)
    change("new", slice(1), input_sha256="0" * 64)(study)
    assert compare(**study).report["excluded"] == {"q1": {"new": "input_mismatch"}}


def test_where_no_input_hash_fits_the_manifest_is_named(compare):
    study = clean()
    change("new", input_sha256="0" * 64)(study)
    assert "--manifest" not in compare(**study).out
    change("old", input_sha256="0" * 64)(study)
    assert "add --manifest" in compare(**study).out


def test_arms_that_carry_different_references_for_one_id_are_unfair(compare):
    old = [row | sample for row, sample in zip(answers(20), sums(), strict=True)]
    new = [old[0] | {"reference": "another"}, *old[1:]]
    ran = compare(old=old, new=new)
    assert (ran.exit, ran.codes) == (2, {"undeclared_difference"})


def test_twenty_clean_seeded_comparisons_raise_no_warning(compare):
    for seed in range(20):
        draw, study = random.Random(seed), clean()
        for arm in ("old", "new"):
            for row, sample in zip(study[arm], study["samples"], strict=True):
                row["output"] = sample["reference"] if draw.random() < 0.6 else "0"
            draw.shuffle(study[arm])
        assert compare(**study).exit == 0
