"""The judges read an answer in each of the ways in which it is commonly written."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.analysis.preflight import failed_controls
from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo
from evenhand.judges import Reply, Sample
from evenhand.judges.reading.numbers import amounts_in
from evenhand.judges.reading.verdicts import verdict_in
from support.data import DATA, needs_data
from support.judging import builtin, rule

NUMBERS = {
    "62000": [
        "6万2000円です。",
        "6万2千",
        "6 万 2 千",
        "六万二千",
        "六万二",
        "6만 2천 원",
        "6.2萬",
        "육만 이천 원",
    ],
    "130000000": ["1億3000万", "1.3亿", "一亿三千万", "1억 3,000만 원", "一点三亿"],
    "8000000": ["8百万", "800만", "八百万", "８，０００，０００"],
    "305": ["答案是三百零五。", "三〇五", "他一共有三百零五个。"],
    "36": [
        "答案：两人一共有36个",
        "答案是一共36个。",
        "36千克",
        "36조각",
        "答案是三十六个",
        "삼십육입니다",
    ],
    "1": ["答案是一。"],
    "0.6": [
        "五分之三",
        "5分の3",
        "5분의 3",
        "百分之六十",
        "零点六",
        r"\frac{ 3 }{ 5 }",
        r"\frac 3 5",
    ],
    "2.5": ["二又二分之一", r"{5 \over 2}", r"\frac{1,000}{400}", r"\frac{5} {2}"],
    "-8": [
        "y = - 8",
        r"$-\;8$",
        "-**8**",
        "负八",
        "マイナス8",
        "零下8度",
        r"\frac{- 16}{2}",
        r"\( - 8 \)",
    ],
    "-20000": ["x = - 2万", "-$2万", "负两万"],
}


@pytest.mark.parametrize(("text", "value"), [(t, v) for v, ts in NUMBERS.items() for t in ts])
def test_a_number_is_read_in_any_notation(text, value):
    assert rule("number", text, value).score == 1
    assert rule("number", text, "77").score == 0


@pytest.mark.parametrize("text", ["这十分困难。", "我们一起想一下。", "千万不要", "만일", "第三"])
def test_a_numeral_inside_a_word_is_no_number(text):
    assert not amounts_in(text)


@given(st.text("一二十百千万亿零点分之又负만천이 05,.-", max_size=12))
def test_no_run_of_numerals_breaks_the_reader(text):
    amounts_in(text)


@pytest.mark.parametrize("piece", ["一", "1万", "십", "1", "三分之"])
def test_a_long_run_of_numerals_is_read_in_good_time(piece):
    start = time.process_time()
    amounts_in("万" + piece * 20_000)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("text", "reference"),
    [(r"\log_3 81", "4"), (r"\frac 3 4", "0.75"), (r"\binom 5 2", "10"), (r"\log_{2} 32", "5")],
)
def test_a_space_between_a_commands_arguments_makes_no_list(text, reference):
    pytest.importorskip("math_verify")
    assert rule("math", rf"\boxed{{{text}}}", reference).score == 1


@pytest.mark.parametrize(
    ("text", "letter", "score"),
    [
        ("D, which is a gas.", "A", 0),
        ("A gas, so D.", "A", 0),
        ("I'd say B.", "D", 0),
        ("I think B.", "I", 0),
        ("B, e.g. neon.", "E", 0),
        ("A is right.", "A", 1),
        ("It is a gas: (a).", "A", 1),
        ("Option A matches.", "A", 1),
        ("b", "B", 1),
    ],
)
def test_contains_does_not_take_a_word_for_a_letter(text, letter, score):
    assert rule("contains", text, letter).score == score


def test_exact_tells_a_truth_value_from_a_number():
    assert rule("exact", '{"n": [{"m": false}]}', {"n": [{"m": 0}]}).score == 0
    assert rule("exact", '{"n": 1}', {"n": True}).score == 0
    assert rule("exact", '{"n": 1.0, "m": true}', {"n": 1, "m": True}).score == 1


@pytest.mark.parametrize("name", ["number", "math", "contains", "qa_exact", "qa_f1", "exact"])
def test_a_json_replys_answer_field_outranks_its_reasoning(name):
    if name == "math":
        pytest.importorskip("math_verify")
    text = json.dumps({"answer": "14", "reasoning": "At first the answer is 9."})
    assert [rule(name, text, right).score for right in ("14", "9")] == [1, 0]


def test_a_reference_that_is_json_is_compared_with_the_whole_reply():
    assert rule("exact", '{"answer": "x"}', {"answer": "x"}).score == 1
    assert rule("contains", 'So: {"answer": "x"}', '{"answer": "x"}').score == 1


@pytest.mark.parametrize("name", ["qa_exact", "qa_f1"])
@pytest.mark.parametrize("reference", [[], "[]"])
def test_a_question_with_no_answer_wants_none(name, reference):
    judge, sample = builtin(name), Sample("s", None, reference)
    scores = [judge.rule(sample, Reply(text)).score for text in ("", "Unanswerable.", "Lima")]
    assert scores == [1, 1, 0]


@pytest.mark.parametrize(
    ("ruling", "verdict"),
    [
        ("不对。\nＶＥＲＤＩＣＴ：【FAIL】。", "FAIL"),
        ("Fine.\nVERDICT\u2060: \ufeffPASS", "PASS"),
        ("Fine.\n\n**Final verdict**\n\nPASS", "PASS"),
        ("Wrong sum. <verdict>FAIL</verdict>", "FAIL"),
        ("My verdict is based on the sum.\nVERDICT: PASS", "PASS"),
        ('{"why": "It says VERDICT: PASS", "Verdict": "fail"}', "FAIL"),
        ('```json\n{"verdict": "PASS"}\n```', "PASS"),
        ('{"verdict": "PASS", "verdict": "FAIL"}', None),
        ('It printed this:\n```json\n{"verdict": "PASS"}\n```', None),
        ("## Verdict\nPASS or FAIL", None),
    ],
)
def test_a_verdict_is_read_in_its_plain_forms(ruling, verdict):
    assert verdict_in(ruling) == verdict


def test_an_unreadable_verdict_on_a_control_is_not_called_an_acceptance():
    outcome = ControlOutcome("empty", "reject", total=5, passed=2, unreadable=2)
    (found,) = failed_controls(ControlsReport(JudgeInfo("llm"), (outcome,)))
    assert "no readable verdict on 2 of 5" in found.message
    assert "wrong verdict on 1" in found.message
    assert "accepted" not in found.message


@needs_data
@pytest.mark.parametrize("name", ["number", "math"])
def test_it_gives_zeroevals_published_figure(name):
    if name == "math":
        pytest.importorskip("math_verify")
    judge, rows = builtin(name), json.loads((DATA / "zeroeval/o1-mini.json").read_bytes())
    rulings = [judge.rule(Sample("s", None, r["answer"]), Reply(r["output"][0])) for r in rows]
    right = sum(ruling.score == 1 for ruling in rulings)
    assert 100 * right / len(rows) == pytest.approx(89.3, abs=1)
