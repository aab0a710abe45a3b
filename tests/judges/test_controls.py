import re

import pytest

from evenhand.core.errors import InputError, Unfair
from evenhand.core.files import read_json
from evenhand.core.records.judging import ControlsReport
from evenhand.engine import controls
from evenhand.judges import Sample
from evenhand.judges.controls.checking import KINDS, PER_KIND
from support.data import ROOT
from support.judging import frozen, own, rule, samples_of

SUMS = [(f"What is {n} + {n % 3}?", str(n + n % 3)) for n in range(300)]
YES_NO = [(f"Is {n} even? Say yes or no.", "no" if n % 2 else "Yes") for n in range(30)]
PLACES = [("Ann moved to New York City. Where to?", "New York"), ("Where?", "New York City")]
GRADES = ["low", "mid", "high"]
MERGED = [f"r{n},{GRADES[n % 3]}" for n in range(1, 82)]
SPLIT = [row + "," if n % 2 else row.replace(",", ",,") for n, row in enumerate(MERGED)]
MERGE = [("\n".join(SPLIT), "\n".join(MERGED))]

TOKEN_CHECK = """
    import re
    def mine(sample, reply):
        tokens = set(re.findall(r"\\w+", reply.text))
        return bool(tokens) and tokens <= set(re.findall(r"\\w+", sample.prompt))
    def merged(sample):
        return [[k, a or b] for k, a, b in (line.split(",") for line in sample.prompt.split())]
"""


def run(folder, judge, pairs, expected=(), **keys):
    return controls.run(*frozen(folder, judge, samples_of(pairs), **keys), expected)


def failed(report):
    return {outcome.kind for outcome in report.outcomes if outcome.passed < outcome.total}


def kinds(report):
    return {outcome.kind for outcome in report.outcomes}


@pytest.mark.parametrize(
    ("judge", "pairs"),
    [
        ({"name": "exact"}, SUMS),
        ({"name": "exact"}, MERGE),
        ({"name": "exact", "ignore_case": True}, [*YES_NO, ("?", "yes"), ("?", "NO")]),
        ({"name": "exact"}, [("?", ["Mumbai", "Bombay"]), ("!", "Bombay"), (".", "] >")]),
        ({"name": "exact"}, [("?", [{"a": 1, "b": "x"}, {"a": 2, "b": "x"}, {"a": 3, "b": "y"}])]),
        ({"name": "contains"}, SUMS),
        ({"name": "contains"}, YES_NO),
        ({"name": "contains"}, PLACES),
        ({"name": "contains"}, MERGE),
        ({"name": "contains"}, [("退款还是非退款？", "退款"), ("哪类？", "非退款")]),
        ({"name": "number"}, [*SUMS, ("?", "1,000"), ("?", "1000.0")]),
        ({"name": "number"}, [("Half of 1?", "1/2"), ("2 / 4?", "0.5"), ("5.0 + 0?", "5")]),
        ({"name": "number", "tolerance": 5}, SUMS[:12]),
        ({"name": "number", "relative_tolerance": 0.5}, SUMS),
        ({"name": "label"}, YES_NO),
        ({"name": "label", "labels": {"ham": ["fine"], "spam": []}}, [("It is fine", "ham")]),
        ({"name": "regex", "pattern": r"\d"}, SUMS),
        ({"name": "json_keys"}, [('Copy {"a": 1}', {"a": 1}), ('Copy {"a": 2}', {"a": 2})]),
        ({"name": "markdown_table", "columns": 3}, SUMS),
        ({"name": "script_boundary"}, [("Repeat: hello مرحبا", "hello مرحبا")]),
        ({"name": "script_boundary", "scripts": ["Greek", "Han"]}, [("?", None)]),
        ({"_target_": "study.judges.same_words"}, [("?", "a, b"), ("!", "c, d"), (".", "b, a")]),
    ],
)
def test_a_sound_judge_raises_no_alarm_on_ordinary_data(tmp_path, monkeypatch, judge, pairs):
    monkeypatch.syspath_prepend(ROOT / "src")
    report = run(tmp_path, judge, pairs)
    assert not failed(report)
    assert {outcome.must for outcome in report.outcomes} == {"accept", "reject"}


def test_drift_passes_its_controls(tmp_path):
    from PIL import Image

    from evenhand.judges import accept

    sample = accept(inputs={"in.png": Image.new("L", (64, 64))}, box=[8, 8, 16, 16]).sample
    report = controls.run(*frozen(tmp_path, {"name": "drift"}, [sample]))
    assert [(outcome.passed, outcome.total) for outcome in report.outcomes] == [
        (2, 2),
        (3, 3),
        (1, 1),
    ]


def test_a_judge_of_a_worked_solutions_result_is_not_asked_to_miss_its_lines(tmp_path):
    source = "def mine(sample, reply): return reply.text[-3:] == sample.reference[-3:]"
    pairs = [("?", f"She has 2 bags of 9 figs.\nShe eats some\n#### {n}") for n in (11, 12)]
    assert "row_dropped" not in kinds(run(tmp_path, own(tmp_path, source), pairs))


def test_success_writes_the_report_and_the_constant_file_and_says_so(tmp_path, capsys):
    report = run(tmp_path, {"name": "number"}, SUMS)
    assert read_json(tmp_path / "out/controls/controls.json", ControlsReport) == report
    assert (tmp_path / "out/controls/passed").read_bytes() == b"passed\n"
    assert re.fullmatch(r"Controls: .* accepted 24 of 24 .* 84 of 84 .*\n", capsys.readouterr().out)
    assert max(outcome.total for outcome in report.outcomes) == PER_KIND


def test_the_token_check_passes_a_forgery_that_derived_names_by_row(tmp_path):
    own(tmp_path, TOKEN_CHECK)
    forged = list(MERGED)
    for n in (7, 19, 34, 52, 73):
        forged[n - 1] = f"r{n},high"
    prompt, text = MERGE[0][0], "\n".join(forged)
    assert rule(None, text, prompt=prompt, _target_="own_judges.mine").score == 1
    ruling = rule("derived", text, prompt=prompt, function="own_judges.merged")
    assert ruling.score == 0
    assert ruling.reason.startswith('rows 7, 19, 34, 52, 73 differ: row 7 has "r7, high" where')


def test_generated_controls_expose_the_token_check_and_not_derived(tmp_path):
    exposed = {"prompt_echoed", "row_dropped", "row_repeated", "rows_swapped", "value_exchanged"}
    report = run(tmp_path, own(tmp_path, TOKEN_CHECK), MERGE, ["judge_failed_control"])
    assert failed(report) >= exposed
    assert (tmp_path / "out/controls/passed").exists()
    assert run(tmp_path, own(tmp_path, TOKEN_CHECK), MERGE, ["judge_failed_control"]) == report
    sound = run(tmp_path, {"name": "derived", "function": "own_judges.merged"}, MERGE)
    assert kinds(sound) >= exposed


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("True", r"\(empty\)(?s:.*)form_only=True(?s:.*)controls.waive.digit_changed"),
        ("False", "must accept(?s:.*)declare a reply that it accepts"),
        ("reply.text in sample.reference", r'\(empty\).*"" on sample "s\d+" \(reference'),
        ("reply.text != '' and len(reply.text) == len(sample.reference)", "digit_changed"),
    ],
)
def test_a_blind_judge_stops_the_run_with_an_example(tmp_path, body, message):
    run(tmp_path, {"name": "exact"}, SUMS)
    with pytest.raises(Unfair, match=f"^judge_failed_control: (?s:.*){message}"):
        run(tmp_path, own(tmp_path, f"def mine(sample, reply): return {body}"), SUMS)
    assert not (tmp_path / "out/controls/passed").exists()
    assert failed(read_json(tmp_path / "out/controls/controls.json", ControlsReport))


def test_an_undecorated_judge_passes_on_generated_controls_alone(tmp_path):
    judge = own(tmp_path, "def mine(sample, reply): return reply.text == sample.reference")
    assert "declared" not in kinds(run(tmp_path, judge, SUMS))


def test_a_judge_that_no_control_shows_able_to_fail_stops_the_run(tmp_path):
    judge = own(tmp_path, "def mine(sample, reply): return bool(reply.text) or 'unparsable'")
    with pytest.raises(Unfair, match="No control shows"):
        run(tmp_path, judge, [("Write a poem.", None)])


def test_a_judge_with_its_own_format_declares_what_it_accepts(tmp_path):
    source = """
        @judge(controls=[accept("A: 4", reference="4"), reject("A: 5", reference="4")])
        def mine(sample, reply): return reply.text == f"A: {sample.reference}"
    """
    assert "reference" not in kinds(run(tmp_path, own(tmp_path, source), SUMS))


def test_controls_written_in_the_config_test_its_options(tmp_path):
    judge = {"name": "regex", "pattern": r"\d", "controls": [{"must": "reject", "reply": "R2D2"}]}
    with pytest.raises(Unfair, match=r'"R2D2" on sample "judge\.controls\.0" scored 1'):
        run(tmp_path, judge, SUMS)


ALL_WAIVED = {"waive": dict.fromkeys(KINDS, "It does not apply.")}
BRIEF = """
    @judge(form_only=True, control_options={"most": 1}, controls=[accept("a"), reject("a b c d")])
    def mine(sample, reply, most): return len(reply.text.split()) <= most
"""


@pytest.mark.parametrize(
    "judge", [{"name": "regex", "pattern": ".*"}, {"name": "number", "tolerance": 1e12}]
)
def test_options_that_pass_everything_never_clear_the_controls(tmp_path, judge):
    with pytest.raises(Unfair, match="No control shows"):
        run(tmp_path, judge, SUMS, controls=ALL_WAIVED)


def test_controls_written_for_other_options_count_only_if_they_fail_under_the_study_s(tmp_path):
    assert run(tmp_path, own(tmp_path, BRIEF) | {"most": 3}, SUMS, controls=ALL_WAIVED).can_fail
    with pytest.raises(Unfair, match="No control shows"):
        run(tmp_path, own(tmp_path, BRIEF) | {"most": 10**9}, SUMS, controls=ALL_WAIVED)


def test_a_judge_that_crashes_on_such_a_control_has_shown_nothing(tmp_path):
    source = BRIEF.replace("<= most", "<= (1 if most == 1 else sample[most])")
    samples = [Sample("s1", "Be brief.", columns={"limit": 5})]
    judge = own(tmp_path, source) | {"most": "limit"}
    with pytest.raises(Unfair, match="No control shows"):
        controls.run(*frozen(tmp_path, judge, samples, controls=ALL_WAIVED))


def test_only_the_user_s_controls_are_reported_as_declared(tmp_path):
    judge = {"name": "regex", "pattern": r"\d", "controls": [{"must": "reject", "reply": "R"}]}
    totals = {(each.kind, each.must): each.total for each in run(tmp_path, judge, SUMS).outcomes}
    assert totals["declared", "reject"] == totals["built_in", "reject"] == 1
    assert ("declared", "accept") not in totals


def test_a_waived_kind_is_run_and_recorded_and_stops_nothing(tmp_path):
    source = """
        def mine(sample, reply):
            return sorted(reply.text.split()) == sorted(sample.reference.split())
    """
    waive = {"rows_swapped": "Order is free.", "other_answer": "One sample."}
    report = run(tmp_path, own(tmp_path, source), MERGE, controls={"waive": waive})
    assert failed(report) == {"rows_swapped"}
    assert {each.kind: each.waived for each in report.outcomes if each.waived} == waive


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"controls": {"waive": {"row_swapped": "x"}}}, 'Did you mean "rows_swapped"'),
        ({"controls": {"waive": {"declared": "x"}}}, "no kind of generated control"),
        ({"controls": {"waive": {"empty": " "}}}, "Give the reason"),
        ({"extract": "("}, r"arms\.a\.extract"),
    ],
)
def test_bad_rules_stop_before_any_call(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, {"name": "exact"}, SUMS, **keys)


def test_every_sample_is_checked_and_not_only_those_drawn(tmp_path):
    with pytest.raises(InputError, match='"s301" has no reference'):
        run(tmp_path, {"name": "exact"}, [*SUMS, ("?", None)])


def test_controls_that_are_not_controls_are_refused(tmp_path):
    judge = own(tmp_path, "@judge(controls=[('a', True)])\ndef mine(sample, reply): return 0")
    with pytest.raises(InputError, match=r"by accept\(\) or reject\(\)"):
        run(tmp_path, judge, SUMS)


def test_the_manual_s_example_passes(tmp_path):
    manual = (ROOT / "docs" / "judges.md").read_text(encoding="utf-8")
    source = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1].replace(
        "def brief", "def mine"
    )
    assert not failed(run(tmp_path, own(tmp_path, source), SUMS))
