import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evenhand.analysis.rules import METHOD
from evenhand.claims.changes import run_before, what_changed
from evenhand.claims.deciding import check_rule, measures_of, outcome_of
from evenhand.claims.evidence import Evidence, EvidenceRow, Judged, Run
from evenhand.claims.history import HistoryLine, ModelUsed, RuleResult
from evenhand.claims.schema import Claim, Rule
from evenhand.config.validation import validated
from evenhand.core.errors import InputError
from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo
from evenhand.core.records.protocol import ArmProtocol, Metric, Protocol, Secondary
from evenhand.core.records.samples import Inputs

DROPPED = {"rate": {"event": "the space was dropped", "score": 0, "below": 0.1}}


def rows(scores, arm="a", repeats=1):
    """None stands for an output that could not be judged."""
    return [
        EvidenceRow(
            arm=arm,
            sample_id=f"s{number // repeats}",
            repeat=number % repeats,
            status="invalid_output" if score is None else "ok",
            score=score,
        )
        for number, score in enumerate(scores)
    ]


def measure(
    rule, recorded, critical=(), expects=(), margin=None, controls=(), method=METHOD, **more
):
    arms = tuple(ArmProtocol(name=name) for name in dict.fromkeys(row.arm for row in recorded))
    judge = JudgeInfo("exact")
    protocol = Protocol(
        run_id="r",
        name="n",
        manifest_digest="d",
        n_samples=0,
        arms=arms,
        judge=judge,
        metric=Metric(margin=margin),
        **more,
    )
    judged = Judged(
        judge=None,
        conclusion="",
        critical=critical,
        protocol=protocol,
        controls=ControlsReport(judge, controls),
        rows="",
    )

    class InMemory(Evidence):
        run = Run(rule=[rule], expects=expects, own_files={}, judged=(judged,), method=method)

        def rows(self, _):
            return recorded

    return measures_of(InMemory(None))[0]


def test_a_null_result_is_stated_with_its_bound_rounded_up():
    found = measure(DROPPED, rows([1] * 60))
    assert found.text == "the space was dropped in 0 of 60 prompts, so in under 6.1%"
    assert found.outcome == "holds"


@pytest.mark.parametrize(
    ("scores", "outcome"),
    [
        ([1] * 30, "inconclusive"),
        ([1] * 30 + [None] * 60, "inconclusive"),
        ([None] * 60, "inconclusive"),
        ([0] * 6 + [1] * 54, "inconclusive"),
        ([0] * 15 + [1] * 45, "contradicted"),
    ],
)
def test_a_bound_is_decided_by_the_whole_interval(scores, outcome):
    assert measure(DROPPED, rows(scores)).outcome == outcome


@given(st.integers(1, 200), st.floats(0, 1), st.floats(0.01, 0.99))
def test_below_and_above_are_opposite_claims(n, share, bound):
    recorded = rows([0] * round(n * share) + [1] * (n - round(n * share)))
    below, above = (
        measure({"rate": {"event": "e", "score": 0, side: bound}}, recorded).outcome
        for side in ("below", "above")
    )
    assert {below, above} in ({"inconclusive"}, {"holds", "contradicted"})


def test_repeats_and_copies_of_a_prompt_do_not_tighten_the_bound():
    assert measure(DROPPED, rows([1] * 100, repeats=10)).n == 10
    copies = [
        EvidenceRow(arm="a", sample_id=f"s{n}", status="ok", score=1, input_sha256="x")
        for n in range(60)
    ]
    assert measure(DROPPED, copies).n == 1
    per_call = measure({"rate": DROPPED["rate"] | {"per": "call"}}, rows([1] * 100, repeats=10))
    assert (per_call.n, per_call.outcome) == (100, "inconclusive")


def test_a_failed_call_does_not_count_as_a_row_without_the_status():
    failed = [EvidenceRow(arm="a", sample_id=f"e{n}", status="error") for n in range(90)]
    found = measure(
        {"rate": {"event": "e", "status": "invalid_output", "above": 0.5}},
        rows([None] * 10) + failed,
    )
    assert (found.count, found.n, found.outcome) == (10, 10, "holds")


@pytest.mark.parametrize(("theirs", "outcome"), [("y", "holds"), ("x", "contradicted")])
def test_a_rate_of_differing_from_the_baseline(theirs, outcome):
    recorded = [
        EvidenceRow(arm=arm, sample_id=f"s{n}", status="ok", score=1, output=output)
        for arm, output in (("a", "x"), ("b", theirs))
        for n in range(20)
    ]
    rule = {"rate": {"arm": "b", "event": "e", "differs": "output", "above": 0.5}}
    assert measure(rule, recorded).outcome == outcome


@pytest.mark.parametrize(
    ("view", "claimed", "outcome"),
    [
        ("intersection", "better", "holds"),
        ("full_set", "better", "contradicted"),
        ("full_set", "worse", "holds"),
        ("intersection", "equivalent", "contradicted"),
    ],
)
def test_a_verdict_is_that_of_the_named_view(view, claimed, outcome):
    recorded = rows([0] * 20 + [1] * 80) + rows([1] * 40 + [None] * 60, "b")
    rule = {"verdict": {"arm": "b", "view": view, "is": claimed}}
    assert measure(rule, recorded, margin=0.05).outcome == outcome


def with_outages(recorded, n):
    return [replace(row, status="error", score=None) for row in recorded[:n]] + recorded[n:]


def claim_of(claimed):
    return {"verdict": {"arm": "b", "view": "full_set", "is": claimed}}


def test_the_baselines_outages_uphold_no_claim_but_one_that_was_decided_by_them():
    recorded = with_outages(rows([1] * 300), 45) + rows([1] * 270 + [0] * 30, "b")
    outcomes = [
        measure(claim_of("not_worse"), recorded, margin=0.03, method=method).outcome
        for method in (METHOD, 2)
    ]
    assert outcomes == ["contradicted", "holds"]


@pytest.mark.parametrize(
    ("claimed", "outcome"),
    [("not_worse", "inconclusive"), ("equivalent", "inconclusive"), ("worse", "contradicted")],
)
def test_an_arms_outages_neither_contradict_a_claim_nor_make_it_worse(claimed, outcome):
    recorded = rows([1] * 300) + with_outages(rows([1] * 300, "b"), 45)
    assert measure(claim_of(claimed), recorded, margin=0.03).outcome == outcome


def test_a_claim_that_an_arm_is_not_worse_holds_where_it_is_better():
    recorded = rows([0.5] * 30) + rows([0.53, 0.54] * 15, "b")
    assert measure(claim_of("not_worse"), recorded, margin=0.02).outcome == "holds"


def test_copies_of_a_sample_uphold_no_verdict():
    recorded = rows([0] * 60) + rows(([1] * 4 + [0] * 16) * 3, "b")
    copies = [replace(row, input_sha256=str(n % 20)) for n, row in enumerate(recorded)]
    outcomes = [measure(claim_of("better"), copies, method=one).outcome for one in (METHOD, 2)]
    assert outcomes == ["inconclusive", "holds"]
    bare = [replace(row, input_sha256=Inputs().sha256()) for row in recorded]
    assert measure(claim_of("better"), bare).outcome == "holds"


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (("refused", 1), ("ok", 0), "contradicted"),
        (("refused", None), ("ok", 0), "inconclusive"),
        (("ok", 1), ("refused", 1), "holds"),
        (("ok", 1), ("error", None), "inconclusive"),
    ],
)
def test_a_guardrail_goes_by_the_ruling_on_a_refusal_and_not_by_an_outage(old, new, outcome):
    recorded = [
        replace(row, status=status, secondary={"private": ruling})
        for arm, first in (("a", old), ("b", new))
        for row, (status, ruling) in zip(
            rows([1] * 300, arm), [first] * 20 + [("ok", 1)] * 280, strict=True
        )
    ]
    private = Secondary(name="private", judge=JudgeInfo("no_address"), margin=0.02)
    rule = {"guardrail": {"arm": "b", "name": "private"}}
    assert measure(rule, recorded, secondary=(private,)).outcome == outcome


def test_a_real_difference_that_may_be_inside_the_margin_does_not_contradict_equivalence():
    recorded = rows([0] * 8 + [1] * 92) + rows([1] * 100, "b")
    rule = {"verdict": {"arm": "b", "view": "full_set", "is": "equivalent"}}
    assert measure(rule, recorded, margin=0.1).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ({"catches": ["empty"], "misses": ["row_dropped"]}, "holds"),
        ({"catches": ["row_dropped"]}, "contradicted"),
        ({"misses": ["empty"]}, "contradicted"),
        ({"catches": ["never_made"]}, "inconclusive"),
    ],
)
def test_a_rule_on_controls(rule, outcome):
    controls = (
        ControlOutcome("empty", "reject", 5, 5),
        ControlOutcome("row_dropped", "reject", 5, 4),
    )
    assert measure({"controls": rule}, rows([1]), controls=controls).outcome == outcome


def test_a_critical_finding_withholds_the_outcome_unless_it_is_expected():
    grave = ("served_model_changed",)
    assert measure(DROPPED, rows([1] * 60), grave).outcome == "inconclusive"
    assert measure(DROPPED, rows([1] * 60), grave, expects=grave).outcome == "holds"


def test_of_several_rules_the_worst_decides():
    holds, unsure, wrong = (
        RuleResult(outcome=o, text="") for o in ("holds", "inconclusive", "contradicted")
    )
    assert outcome_of([holds, unsure]) == "inconclusive"
    assert outcome_of([unsure, wrong, holds]) == "contradicted"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rule": {}}, "give one of `rate`"),
        ({"rule": {"rate": {"event": "e", "score": 0}}}, "either `below` or `above`"),
        ({"rule": {"rate": {"event": "e", "below": 0.1}}}, "give one of `status`"),
        ({"rule": {"controls": {}}}, "name a kind"),
        ({"rule": DROPPED | {"judge": "x"}}, 'no "x" under `judges`'),
        ({"expects": ["leakge"]}, 'Did you mean "leakage"'),
        ({"statment": "s"}, 'Did you mean "statement"'),
        ({"format": 99}, "format"),
    ],
)
def test_a_bad_claim_file_is_explained(keys, message):
    original = {"outcome": "holds", "figures": "", "conditions": ""}
    tree = {"statement": "s", "source": "s", "original": original, "rule": DROPPED} | keys
    with pytest.raises(InputError, match=f"claim.yaml: .*{message}"):
        validated(Claim, tree, "claim.yaml")


@pytest.mark.parametrize(
    "rule", [DROPPED, {"verdict": {"arm": "a", "view": "full_set", "is": "better"}}]
)
def test_a_rule_must_name_an_arm_that_it_can_measure(rule):
    with pytest.raises(InputError, match="arm"):
        check_rule(Rule.model_validate(rule), ["a", "b"])


def line(outcome, digest="1", name="m", **keys):
    model = ModelUsed(provider="ollama", id=name, digest=digest)
    return HistoryLine(
        kind="reproduction",
        outcome=outcome,
        summary="",
        models=(model,),
        evidence={"e": "h"},
        **keys,
    )


def test_a_changed_outcome_says_what_else_changed_or_that_nothing_did():
    before = line("holds")
    assert what_changed(before, line("holds", "2")) is None
    assert what_changed(before, line("contradicted")).endswith("Nothing else recorded changed.")
    assert what_changed(before, line("contradicted", "2", inputs="x")).endswith(
        "the weights and the inputs."
    )


def test_a_run_is_held_against_the_last_one_on_its_own_model():
    history = [line("holds"), line("contradicted", name="other")]
    assert run_before(history, line("holds")) is history[0]
