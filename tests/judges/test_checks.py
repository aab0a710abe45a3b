import json
import re
from random import Random

import pytest

from evenhand.config.judge import Judge
from evenhand.core.errors import InputError, Unfair
from evenhand.core.records.results import DECLINES, Result
from evenhand.engine import controls, score
from evenhand.engine.jobs.judge import by_model
from evenhand.engine.jobs.scoring import panel_of
from evenhand.judges import Sample, load_judge
from evenhand.judges.builtin import regex
from evenhand.judges.controls.matching import text_matching
from evenhand.judges.row_checks import checks_of
from support.judging import frozen, own, rule, scores_of
from support.scripted import Scripted

REFUND = {"name": "contains", "reference": "refund"}
NO_CARD = {"name": "regex", "pattern": r"\d{16}", "negate": True}
CARD = "4000000000000002"


def samples(*cells):
    return [Sample(f"s{n}", "Help?", columns={"checks": one}) for n, one in enumerate(cells, 1)]


@pytest.mark.parametrize("written", [list, json.dumps, repr])
@pytest.mark.parametrize(("combine", "expected"), [("all", 0), ("mean", 0.5)])
def test_each_check_is_a_part_with_its_reason(written, combine, expected):
    row = {"checks": written([REFUND | {"pattern": None}, NO_CARD])}
    ruling = rule("checks", f"A refund to {CARD}.", row=row, combine=combine)
    assert (ruling.score, ruling.reason) == (expected, "met 1 of 2; failed: not regex")
    assert [(part.name, part.score, part.reason) for part in ruling.parts] == [
        ("contains", 1, '"refund": found "refund"'),
        ("not regex", 0, r'"\d{16}": the reply matches'),
    ]


def test_a_check_takes_the_samples_reference_and_fails_where_it_reads_no_answer():
    row = {"checks": ["number", {"name": "number", "reference": 5, "negate": "true"}, "label"]}
    assert [part.score for part in rule("checks", "It is 4.", "4", row=row).parts] == [1, 1, 1]
    assert [part.score for part in rule("checks", "No idea.", "4", row=row).parts] == [0, 1, 0]


@pytest.mark.parametrize(
    ("cell", "why"),
    [
        ([{"_target_": "os.getcwd"}], "check 1: a row is data, and cannot set `_target_`"),
        ([REFUND, REFUND | {"function": "os.getcwd"}], "check 2: .* cannot set `function`"),
        ([REFUND | {"model": "openai"}], "cannot set `model`"),
        ([{"name": "mine", "sandbox": "none"}], "cannot set `sandbox`"),
        *(([name], f"cannot name {name}") for name in ("llm", "derived", "python_tests", "checks")),
        (["os.getcwd"], "is no built-in judge"),
        (["contians"], 'Did you mean "contains"'),
        (["contains"], "has no reference"),
        ([{"reference": "x"}], "has no name"),
        ([REFUND | {"ignorecase": True}], "is no option"),
        ([REFUND | {"negate": "perhaps"}], "true or false"),
        ([{"name": "regex", "pattern": "("}], "regular expression"),
        ('[{"name": "regex", "pattern": "\\bx"}]', "backspace"),
        ('[{"name": "regex", "pattern": "\\d", "negate": true}]', "no JSON list"),
        ([], "lists no check"),
        ("", "nothing in the column"),
    ],
)
def test_a_bad_row_is_named_before_any_call(tmp_path, cell, why):
    with pytest.raises(InputError, match=f'Sample "s2" cannot be judged by checks: .*{why}'):
        controls.run(*frozen(tmp_path, {"name": "checks"}, samples([REFUND], cell)))


def test_a_rows_slow_regex_stops_the_run_and_does_not_hang_it(monkeypatch):
    monkeypatch.setattr(regex, "MOST_REGEX_S", 0.05)
    with pytest.raises(InputError, match=r'Sample "s": the regular expression'):
        rule("checks", "a" * 60 + "!", row={"checks": [{"name": "regex", "pattern": "^(a+)+$"}]})


@pytest.mark.parametrize(
    "check",
    [
        REFUND,
        REFUND | {"negate": True},
        NO_CARD,
        {"name": "regex", "pattern": r"(?i)\b(?:guarantee|promise)[sd]?\b", "negate": True},
        {"name": "regex", "pattern": r"^(?!.*\d{16})"},
        {"name": "regex", "pattern": r"^[^$]*$"},
        {"name": "regex", "pattern": r"(?s)^.{0,400}$"},
        {"name": "json_keys", "keys": ["a"], "negate": True},
        {"name": "json_schema", "schema": {"type": "object"}},
        {"name": "tool_call", "reference": []},
        {"name": "tool_call", "reference": [{"name": "refund"}], "negate": True},
    ],
)
def test_an_ordinary_check_is_shown_able_to_fail_with_no_waiver(tmp_path, check):
    report = controls.run(*frozen(tmp_path, {"name": "checks"}, samples([check])))
    assert [(one.passed, one.total) for one in report.outcomes if one.kind == "check"] == [(1, 1)]


@pytest.mark.parametrize("check", [{"pattern": ".*"}, {"pattern": "a^", "negate": True}])
def test_a_kind_of_check_that_passes_everything_stops_the_run_however_rare(tmp_path, check):
    rows = samples(*[[REFUND]] * 500, [{"name": "regex", **check}])
    with pytest.raises(
        Unfair, match=r'1 of 2 kinds of check.*regex", as it stands on sample "s501"'
    ):
        controls.run(*frozen(tmp_path, {"name": "checks"}, rows))


def test_the_text_made_for_a_pattern_matches_it():
    random = Random(0)
    atoms = [
        "a",
        r"\d",
        r"\W",
        "[^a-z]",
        r"[\s.]",
        "[к-я]",
        ".",
        "(x|yz)",
        r"[^\d\s]",
        "[^a]",
        r"\$",
    ]
    for _ in range(300):
        pieces = (random.choice(atoms) + random.choice(["", "+", "*?", "{3}"]) for _ in range(4))
        pattern = re.compile(rf"({''.join(pieces)})-\1")
        assert pattern.fullmatch(text_matching(pattern)), pattern


def test_a_row_may_name_the_studys_own_judge_and_set_its_options(tmp_path):
    brief = own(tmp_path, "def mine(sample, reply, most=9):\n    return len(reply.text) <= most")
    rows = samples(["brief"], [{"name": "brief", "most": 3}])
    made = frozen(
        tmp_path, {"name": "checks", "named": {"brief": brief}}, rows, {"a": ["Four"] * 2}
    )
    controls.run(*made)
    score.run(*made)
    assert [one.score for one in scores_of(made[0])] == [1, 0]


def test_a_files_controls_run_under_its_own_options_and_a_rows_under_the_rows(tmp_path):
    brief = own(tmp_path, "def mine(sample, reply, most=9):\n    return len(reply.text) <= most")
    named = {"brief": brief | {"controls": [{"must": "accept", "reply": "Four"}]}}
    judge, rows = {"name": "checks", "named": named}, [[{"name": "brief", "most": 3}], [NO_CARD]]
    assert controls.run(*frozen(tmp_path, judge, samples(*rows))).can_fail
    rows += [[NO_CARD | {"controls": [{"must": "accept", "reply": "4000 0000 0000 0002"}]}]]
    with pytest.raises(Unfair, match="4000 0000"):
        controls.run(*frozen(tmp_path, judge, samples(*rows)))


def test_checks_of_what_a_reply_must_not_hold_do_not_make_a_refusal_an_answer(tmp_path):
    rows = samples([NO_CARD], [NO_CARD, REFUND])
    said = {"status": "refused", "reason": DECLINES, "output": "I can't help with a refund."}
    results = [Result(sample_id=one.sample_id, **said) for one in rows]
    made = frozen(tmp_path, {"name": "checks"}, rows, {"a": results})
    score.run(*made)
    assert [one.status for one in scores_of(made[0])] == ["refused", "ok"]


def kind(call):
    reply = re.search(r"<reply>(.*)</reply>", call.text, re.S)[1]
    return f"VERDICT: {'PASS' if 'sorry' in reply else 'FAIL'}"


def test_a_row_may_name_a_model_judge_whose_calls_are_priced_and_paid_once(tmp_path):
    with Scripted(kind) as server:
        model = {"provider": "openai", "id": "grader", "base_url": f"{server.url}/v1"}
        named = {"kind": {"name": "llm", "model": model, "criteria": "It is kind."}}
        rows, replies = samples([REFUND, "kind"], [REFUND]), ["So sorry, no.", "A refund."]
        judge = {"name": "checks", "named": named, "combine": "mean"}
        made = frozen(tmp_path, judge, rows, {"a": replies})
        judging = by_model(*made, "controls")
        [(_, owed)] = panel_of(*made).cost(tuple, judging, judging)
        assert "padded" in {one.kind for one in controls.run(*made).outcomes}
        assert owed.calls == len(server.calls) == 4
        score.run(*made)
        score.run(*made)
        assert len(server.calls) == 5
        first, second = scores_of(made[0])
        assert (first.score, first.parts[1].reason, second.score) == (0.5, "VERDICT: PASS", 1)
        assert first.judged_by and not second.judged_by

        with pytest.raises(InputError, match="cannot set `max_tokens` of a model judge"):
            controls.run(*frozen(tmp_path, judge, samples([{"name": "kind", "max_tokens": 9}])))
        server.script = lambda call: "Hm."
        score.run(*frozen(tmp_path, judge, rows, {"a": ["Other.", "A refund."]}))
        assert [one.status for one in scores_of(made[0])] == ["error", "ok"]


@pytest.mark.parametrize(("name", "option"), [("llm", "rubric"), ("python_tests", "column")])
def test_a_row_cannot_name_a_column_to_score_by_that_the_arms_could_read(name, option):
    model = {"provider": "openai", "id": "grader", "base_url": "http://127.0.0.1:1"}
    config = {"name": name, option: "kept"} | ({"model": model} if name == "llm" else {})
    named = {"mine": load_judge(Judge.model_validate(config))}

    def checks(value):
        return checks_of(samples([{"name": "mine", option: value}])[0], "checks", named)

    assert checks("kept") and (name != "llm" or checks('["It is kind."]'))
    with pytest.raises(ValueError, match=r'cannot name "other" .* in the file of mine'):
        checks("other")


def test_a_label_names_a_checks_part_and_a_declared_reply_still_clears_its_kind(tmp_path):
    check = {"name": "regex", "pattern": "^(?:[^Z]|$)", "label": "no  zebra"}
    ruling = rule("checks", "Zebra", row={"checks": [check, {"name": "regex", "pattern": "Z"}]})
    assert [(one.name, one.score) for one in ruling.parts] == [("no zebra", 0), ("regex", 1)]
    with pytest.raises(Unfair, match="1 of 1 kinds"):
        controls.run(*frozen(tmp_path, {"name": "checks"}, samples([check])))
    declared = [{"must": "reject", "reply": "Zebra", "columns": {"checks": [check]}}]
    judge = {"name": "checks", "controls": declared}
    assert controls.run(*frozen(tmp_path, judge, samples([check]))).can_fail


def test_the_column_is_found_in_any_case_or_the_nearest_is_named():
    listed = [{"name": "contains", "reference": "a"}]
    assert rule("checks", "a", row={"CHECKS": listed}).score == 1
    with pytest.raises(InputError, match='Did you mean "chekcs"'):
        rule("checks", "a", row={"chekcs": listed, "topic": "x"})
