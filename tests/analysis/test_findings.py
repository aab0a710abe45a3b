"""Each finding fires on its flaw, and stays silent on the nearest thing that is none."""

import pytest

from evenhand.analysis import preflight
from evenhand.analysis.findings import finding
from evenhand.core.records.calls import Identity
from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo, Scale
from evenhand.core.records.protocol import Unaligned
from evenhand.core.records.report import Amendment
from support.analysed import JUDGE, analysed, codes, paired, rows

OLD, NEW = paired(40, 25, 5, 30)
ROUTES = {
    "specs": {name: {"model_id": "m", "route": name} for name in ("old", "new")},
    "varies": ("route",),
}
OURS = {name: {"decoding": {"temperature": 0}} for name in ("old", "new")}
STEPS = {"old": {"step": 1}, "new": {"step": 2}}
CHARS = {"prompt_chars": lambda i: 500 + 30 * i}


def study(old=None, new=None, both=None, scores=(OLD, NEW), extra=(), **options):
    fields = [{**(both or {}), **(own or {})} for own in (old, new)]
    arms = {"old": rows(scores[0], **fields[0]), "new": [*rows(scores[1], **fields[1]), *extra]}
    return analysed(arms, **options)


def failing(k):
    return [None] * k + NEW[k:]


def controls(passed, waived=None):
    return ControlsReport(JUDGE, (ControlOutcome("empty", "reject", 3, passed, waived=waived),))


def kin(*families):
    specs = {name: {"family": family} for name, family in zip(OURS, families, strict=True)}
    return {"specs": specs, "judge": JudgeInfo("llm", family="Qwen")}


def thinking(output):
    return {"truncated": lambda i: i == 3, "thinking": "Hmm", "output": output}


def days_apart(days, access):
    return {
        "old": {"called_at": "2026-03-01T00:00:00Z"},
        "new": {"called_at": f"2026-03-{1 + days:02}T00:00:00+00:00"},
        "specs": {name: {"access": access} for name in OURS},
    }


def identities(old, new, **options):
    return {"old": {"identity": Identity(**old)}, "new": {"identity": Identity(**new)}, **options}


def templates(**options):
    return identities({"template_sha256": "a"}, {"template_sha256": "b"}, **options)


def sends(params, **options):
    return {"new": {"params": {"temperature": 0} | params}, **options}


def prompts(**options):
    return {"old": {"prompt_sha256": "a"}, "new": {"prompt_sha256": "b"}, **options}


def routes(old, new):
    return {"old": old, "new": new, **ROUTES}


def same_requests(**options):
    return {"both": {"request_sha256": str, "output": str}, **options}


# The code, a study in which it fires, and one in which it must not.
CASES = [
    ("input_mismatch", {"new": {"input_sha256": "other"}}, {"new": {"input_sha256": None}}),
    ("undeclared_difference", sends({"top_p": 1}), sends({"top_p": None, "temperature": 0.0})),
    *(
        ("undeclared_difference", sends({"seed": 1}, varies=no), sends({"seed": 1}, varies=yes))
        for no, yes in [
            (("decoding.top_p",), ("decoding.seed",)),
            (("model",), ("decoding",)),
            (("extra_body",), ("seed",)),
        ]
    ),
    (
        "undeclared_difference",
        sends({"num_ctx": 9}, varies=("model",)),
        sends({"num_ctx": 9}, varies=("model",), specs=OURS),
    ),
    *(
        (
            "undeclared_difference",
            sends({"seed": 1}, unaligned=(Unaligned(arm, "decoding.top_k", "why"),)),
            sends({"seed": 1}, unaligned=(Unaligned(arm, "decoding.seed", "why"),)),
        )
        for arm in ("old", "new", "*")
    ),
    ("undeclared_difference", prompts(varies=("model",)), prompts(varies=("system",))),
    ("undeclared_difference", templates(varies=("prompt",)), templates(varies=("model",))),
    (
        "undeclared_difference",
        templates(varies=("model",), specs=STEPS),
        templates(varies=("model", "template"), specs=STEPS),
    ),
    (
        "undeclared_difference",
        identities({"digest": "a"}, {"digest": "b"}),
        identities({"digest": "a"}, {"digest": "b"}, varies=("quantisation",)),
    ),
    (
        "undeclared_difference",
        {"old": {"served_model": "a"}, "new": {"served_model": "b"}},
        {"old": {"served_model": "a"}},
    ),
    (
        "params_vary_within_arm",
        {"new": {"params": lambda i: {"temperature": i % 2}}},
        {"new": {"params": lambda i: {"temperature": 0.0 if i % 2 else 0}}},
    ),
    (
        "params_vary_within_arm",
        {"both": {"params": lambda i: {"seed": i}}},
        {"both": {"params": {"seed": 0}}, "extra": rows(NEW, repeat=1, params={"seed": 1})},
    ),
    (
        "params_vary_within_arm",
        {"extra": rows([1], params={})},
        {"extra": rows([None], params={})},
    ),
    (
        "served_model_changed",
        {"new": {"served_model": lambda i: f"m-{i // 90}"}},
        {"new": {"served_model": lambda i: "m" if i else None}},
    ),
    (
        "served_model_changed",
        {"new": {"identity": lambda i: Identity(digest=f"d{i // 90}")}},
        {"new": {"identity": lambda i: Identity(digest="d", server=f"v{i // 90}")}},
    ),
    ("judge_failed_control", {"controls": controls(2)}, {"controls": controls(3)}),
    ("judge_failed_control", {"controls": controls(0)}, {"controls": controls(0, "by design")}),
    (
        "prompt_truncated",
        {"new": {**CHARS, "prompt_tokens": lambda i: min(125 + 7 * i, 512)}},
        {"new": {**CHARS, "prompt_tokens": lambda i: 125 + 7 * i}},
    ),
    (
        "prompt_truncated",
        {"new": {"prompt_chars": 6_000, "prompt_tokens": 256}},
        {"new": {"prompt_chars": lambda i: 20 + i, "prompt_tokens": 10}},
    ),
    ("empty_intersection", {"scores": (OLD, failing(100))}, {"scores": (OLD, failing(99))}),
    ("policy_flips_verdict", {"scores": (OLD, failing(15))}, {"scores": (OLD, failing(2))}),
    ("low_intersection", {"scores": (OLD, failing(21))}, {"scores": (OLD, failing(20))}),
    ("uneven_failures", {"scores": (OLD, failing(12))}, {"scores": (OLD, failing(8))}),
    (
        "uneven_failures",
        {"scores": (OLD * 10, [None] * 50 + (NEW * 10)[50:])},
        {"scores": (OLD * 10, [None] * 49 + (NEW * 10)[49:])},
    ),
    ("thinking_ate_budget", {"new": thinking("")}, {"new": thinking("42")}),
    (
        "truncated_outputs",
        {"new": {"truncated": lambda i: i < 6}},
        {"new": {"truncated": lambda i: i < 5}},
    ),
    (
        "hidden_prompt_tokens",
        routes({"prompt_tokens": 20}, {"prompt_tokens": 25}),
        routes({"prompt_tokens": 20}, {"prompt_tokens": 24}),
    ),
    (
        "hidden_prompt_tokens",
        {"old": {"input_tokens": 20}, "new": {"input_tokens": 90}, "varies": ("model", "route")},
        {"old": {"input_tokens": 20}, "new": {"input_tokens": 90}, "varies": ("model",)},
    ),
    (
        "route_differs",
        routes({"served_model": "m"}, {"served_model": "m-mini"}),
        routes({"served_model": "m"}, {"served_model": "m"}),
    ),
    (
        "route_differs",
        routes({"thinking": "Hmm"}, {"thinking": ""}),
        routes({"thinking": "Hmm"}, {"thinking_tokens": 9}),
    ),
    (
        "route_differs",
        routes({"output": "x" * 100}, {"output": "x" * 125}),
        routes({"output": "x" * 100}, {"output": "x" * 120}),
    ),
    ("arms_not_concurrent", days_apart(8, "official_direct"), days_apart(7, "official_direct")),
    ("arms_not_concurrent", days_apart(20, None), days_apart(20, "self_hosted")),
    (
        "hardware_differs",
        {"old": {"hardware": "CPU"}, "new": {"hardware": "GPU"}},
        {"both": {"hardware": lambda i: "CPU" if i % 2 else "GPU"}},
    ),
    (
        "hardware_differs",
        {"both": {"hardware": "CPU"}, "new": {"identity": Identity(server="xllamacpp 2")}},
        {"both": {"hardware": "CPU", "identity": Identity(server="xllamacpp 2")}},
    ),
    (
        "mixed_access",
        {"specs": {"new": {"access": "relay"}}},
        {"specs": {"new": {"access": "official_direct"}}},
    ),
    ("identical_arms", same_requests(), same_requests(specs={"new": {"repeat_of": "old"}})),
    ("identical_arms", same_requests(), same_requests(**ROUTES)),
    ("identical_arms", same_requests(), same_requests(specs={"new": {"strategy": "reask"}})),
    ("identical_arms", same_requests(), same_requests(new={"identity": Identity(digest="q4")})),
    (
        "identical_arms",
        {"both": {"output": lambda i: f"{i} " * 50}},
        {"both": {"output": str}},
    ),
    ("unknown_ids", {"extra": rows([1], sample_id="stray")}, {}),
    (
        "conflicting_rows",
        {"both": {"output": "a"}, "extra": rows([1], output="b")},
        {"both": {"output": "a"}, "extra": rows([1], output="a")},
    ),
    ("conflicting_rows", {"extra": rows([0])}, {"extra": rows([0], repeat=1) + rows([None])}),
    (
        "protocol_amended",
        {"amendments": [Amendment(changes=("judge",), conclusion_before="A tie.")]},
        {},
    ),
    ("judge_same_family", kin("llama", "qwen"), kin("qwen", "qwen")),
    (
        "judge_position_bias",
        {"new": {"by_order": lambda i: (1, i % 2)}},
        {"new": {"by_order": lambda i: (i % 2, i % 4 in (1, 2))}},
    ),
    (
        "floor_or_ceiling",
        {"scores": paired(98, 1, 0, 1)},
        {"scores": ([0] * 100, [1] * 100)},
    ),
    (
        "floor_or_ceiling",
        {"scores": paired(0, 1, 0, 99)},
        {"scores": paired(0, 1, 0, 99), "judge": JudgeInfo("j", scale=Scale(None, None))},
    ),
    ("params_missing", {"new": {"params": None}}, {}),
    ("params_missing", {"new": {"input_sha256": None}}, {}),
    (
        "single_draw",
        {"specs": {"new": {"decoding": {"temperature": 0.7, "repeats": 1}}}},
        {"specs": {"new": {"decoding": {"temperature": 0.7, "repeats": 2}}}},
    ),
    ("single_draw", {"both": {"params": {"temperature": 1}}}, {"specs": OURS}),
    ("underpowered", {"scores": paired(40, 6, 5, 30)}, {}),
]


@pytest.mark.parametrize(("code", "flawed", "sound"), CASES, ids=[case[0] for case in CASES])
def test_a_finding_fires_on_its_flaw_alone(code, flawed, sound):
    assert code in codes(study(**flawed))
    assert code not in codes(study(**sound))


def test_an_unaligned_baseline_does_not_excuse_the_other_arms_from_matching():
    arms = {name: rows(OLD, params={"seed": i}) for i, name in enumerate("abc")}
    report = analysed(arms, unaligned=(Unaligned("a", "decoding.seed", "has none"),))
    assert [one.arm for one in report.findings if one.code == "undeclared_difference"] == ["c"]


def test_recorded_arms_may_play_different_files():
    specs = {name: {"route": "recorded"} for name in OURS}
    assert study(**identities({"digest": "a"}, {"digest": "b"}, specs=specs)).findings == ()


def test_a_finding_names_the_first_samples_and_the_values():
    [found] = study(new={"params": lambda i: {"temperature": int(i >= 90)}}).findings
    assert found.sample_ids == ("q90", "q91", "q92", "q93", "q94")
    assert "temperature (0 and 1)" in found.message


def test_findings_are_given_once_and_the_gravest_first():
    relay = {"specs": {"new": {"access": "relay"}}}
    known = [finding("single_draw", None, "Random."), *study(**relay).findings]
    report = study(findings=known, controls=controls(0), **relay)
    assert codes(report) == ["judge_failed_control", "mixed_access", "single_draw"]


def test_underpowered_names_no_difference_that_the_scale_has_no_room_for():
    def said(*scores):
        [found] = [one for one in study(scores=scores).findings if one.code == "underpowered"]
        return found.message

    assert "no difference could reliably be found" in said([1, 0], [0, 1])
    assert "points or more" in said(*paired(10, 5, 4, 10))


def test_a_note_leaves_the_level_ok():
    assert study(new={"params": None}).level == "ok"


def test_a_waived_control_is_a_blind_spot():
    assert "by design" in study(controls=controls(0, "by design")).blind_spots[0]


def test_samples_that_share_an_input_are_found_with_conflicting_references_first():
    samples = [("a", "x", "1"), ("b", "x", "1"), ("c", "y", [1]), ("d", "y", [2]), ("e", "z", "1")]
    [found] = preflight.duplicate_samples(samples)
    assert found.sample_ids == ("c", "d", "a", "b")
    assert "references of c and d conflict" in found.message
    assert "conflict" not in preflight.duplicate_samples(samples[:2])[0].message
    assert preflight.duplicate_samples([("a", "x", 1), ("b", None, 1), ("c", None, 1)]) == []


def test_leakage_needs_a_leaked_sample():
    assert "1 sample stands in train.txt" in preflight.leakage("train.txt", None, ["a"])[0].message
    assert preflight.leakage("train.txt", None, []) == []


def test_tools_that_add_no_tokens_were_not_delivered():
    assert preflight.tools_not_delivered("a", 40, 40)[0].level == "critical"
    assert preflight.tools_not_delivered("a", 190, 40) == []
    assert preflight.tools_not_delivered("a", None, 40) == []
