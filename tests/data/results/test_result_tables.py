"""Results as people have them."""

import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.core.files import write_lines
from evenhand.core.records.calls import Usage
from evenhand.core.records.results import Result, Step
from evenhand.data.results.recording import as_score
from support.comparing import answers, scores, sums

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_report(compare, tmp_path, suffix):
    study = {"samples": sums(), "old": answers(10, temperature=0.0, latency_s=0.5)}
    study["new"] = answers(30, temperature=0.0, truncated=False, repeat=0)
    expected = compare(**study).report
    paths = {name: tmp_path / f"{name}.{suffix}" for name in study}
    for name, rows in study.items():
        WRITERS[suffix](pd.DataFrame(rows), paths[name])
    assert compare(**paths).report == expected


def test_one_sheet_with_a_column_for_each_arm(compare, tmp_path):
    path = tmp_path / "wide.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["hello"]}).to_excel(book, sheet_name="Notes", index=False)
        rows = {"id": [1, 2], "gold": ["NA", "b"], "GPT": ["NA", "x"], "Ours": ["NA", "b"]}
        pd.DataFrame(rows).to_excel(book, sheet_name="Run", index=False)
    columns = ("sample_id=id", "reference=gold", "old:output=GPT", "new:output=Ours")
    flags = [f"--columns={each}" for each in columns]
    assert compare(*flags, old=path, new=path).refused("--sheet", "Notes", "Run")
    assert compare(*flags, "--sheet=Run", old=path, new=path).scores == [0.5, 1]


@pytest.mark.parametrize("encoding", ["gb18030", "samples:gb18030"])
def test_an_encoding_leaves_the_utf8_files_beside_it_alone(compare, tmp_path, encoding):
    samples = tmp_path / "samples.csv"
    samples.write_text("编号,内容,类别\n1,退钱,退款\n2,你好,非退款\n", encoding="gb18030")
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("sample_id,output\n1,非退款\n2,非退款\n", encoding="utf-8")
    new.write_text("sample_id,output\n1,类别：退款。\n2,非退款\n", encoding="utf-8")
    columns = ("samples:sample_id=编号", "prompt=内容", "reference=类别")
    flags = ["--judge=label", *(f"--columns={each}" for each in columns)]
    assert compare(*flags, samples=samples, old=old, new=new).refused("--encoding")
    ran = compare(*flags, "--encoding", encoding, samples=samples, old=old, new=new)
    assert ran.scores == [0.5, 1] and ran.report["arms"]["new"]["labels"]["macro_f1"] == 1


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({"output": "<think>maybe 7</think>11"}, "ok"),
        ({"output": "11", "status": "OK", "sample_id": " q1"}, "ok"),
        ({"output": 11.0, "error": None}, "ok"),
        ({"output": None, "thinking": "hm", "finish_reason": "length"}, "invalid_output"),
        ({"output": ""}, "invalid_output"),
        ({}, "invalid_output"),
        ({"output": "抱歉，我无法提供这方面的帮助。"}, "refused"),
        ({"output": "11", "error": {"code": 500}}, "error"),
        ({"status": "rate_limited"}, "rate_limited"),
    ],
)
def test_a_row_gets_the_status_that_a_run_would_give_it(compare, row, status):
    new = [{"sample_id": "q1"} | row, *answers(40)[1:]]
    ran = compare(samples=sums(), old=answers(20), new=new)
    assert ran.report["excluded"].get("q1", {"new": "ok"}) == {"new": status}
    assert ran.scores[1] == 1


def test_our_own_results_keep_their_details(compare, tmp_path):
    paths = {arm: tmp_path / f"{arm}.jsonl" for arm in ("old", "new")}
    for arm, path in paths.items():
        steps = (Step("answer", "0"), Step("answer", "11")) if arm == "new" else ()
        result = Result(
            sample_id="q1",
            status="ok",
            output="11",
            params={"temperature": 0},
            usage=Usage(9, 2),
            steps=steps,
        )
        write_lines(path, [result, Result(sample_id="q2", status="timeout")])
    arms = compare(samples=sums(2), **paths).report["arms"]
    assert arms["old"]["status_counts"] == {"ok": 1, "timeout": 1}
    assert arms["old"]["cost"]["usage"]["input_tokens"] == 9
    assert [step["score"] for step in arms["new"]["steps"]] == [0, 1]


def test_given_scores_have_a_range_and_a_direction(compare):
    old, new = scores([5, 6, 7, 6, 5, 6, 7]), scores([2, 2, 3, 4, 1, 2, None])
    report = compare("--range", "0", "10", "--better", "lower", old=old, new=new).report
    assert (report["comparisons"][0]["verdict"], report["worst_score"]) == ("better", 10)
    report = compare(old=old, new=new).report
    assert (report["comparisons"][0]["verdict"], report["worst_score"]) == ("worse", 1)


def test_given_scores_are_used_unless_a_judge_is_named(compare):
    study = {"samples": sums(), "old": answers(10, score=1), "new": answers(30, score=0)}
    assert compare(**study).scores == [1, 0]
    assert compare("--judge", "exact", **study).scores == [0.25, 0.75]


def test_the_analysis_options_reach_the_report(compare):
    samples = [row | {"page": i // 4, "topic": i % 2} for i, row in enumerate(sums())]
    flags = ("--cluster=page", "--breakdown=topic", "--aggregate=win_rate", "--question=Is it?")
    report = compare(*flags, samples=samples, old=answers(10), new=answers(30)).report
    assert "cluster" in report["comparisons"][0]["method"] and len(report["breakdown"]) == 2
    assert report["arms"]["new"]["score"] == 0.75 and report["protocol"]["question"] == "Is it?"


@pytest.mark.parametrize(
    ("flags", "new", "words"),
    [
        ((), [{"id": 1, "output": "1"}], ("row 1", "sample_id", "--columns")),
        ((), [{"sample_id": "q1", "reply": "1"}], ("new.jsonl", "output=")),
        ((), scores([1]), ("old.jsonl holds no scores", "--judge")),
        ((), scores(["0,5,"]), ("row 1", '"0,5,"')),
        ((), answers(1, repeat="first"), ("row 1", "repeat", "whole number")),
        ((), answers(1, params="hot"), ("row 1", "params", "JSON object")),
        (("--arm", "third"), answers(1), ("--arm third", "NAME=")),
        (("--arm", "third="), answers(1), ("names no file",)),
        (("--arm", "third=absent.csv"), answers(1), ("absent.csv", "does not exist")),
        (("--arm", "old=again.csv"), answers(1), ("twice",)),
        (("--arm", "samples=x.csv"), answers(1), ("another name",)),
        (("--arm-extract", "nwe=x"), answers(1), ('"new"',)),
        (("--repeat-of", "new=odl"), answers(1), ('"old"',)),
        (("--columns", "nwe:output=x"), answers(1), ('"new"',)),
        (("--extract", "("), answers(1), ("--extract", "regular expression")),
        (("--reference-extract", "("), answers(1), ("--reference-extract",)),
        (("--breakdown", "topic"), answers(1), ("--breakdown", "topic")),
        (("--margin", "-1"), answers(1), ("--margin",)),
        (("--range", "5", "1"), answers(1), ("--range", "low end")),
        (("--judge", "exact", "--better", "lower"), answers(1), ("one kind",)),
    ],
)
def test_bad_input_is_refused_with_its_cause(compare, flags, new, words):
    assert compare(*flags, samples=sums(), old=answers(10), new=new).refused(*words)


def test_references_that_the_results_carry_are_extracted_too(compare):
    rows = [{"sample_id": 1, "output": "18", "reference": "9 * 2 #### 18"}]
    assert compare("--reference-extract", "#### (.*)", a=rows, b=rows).scores == [1, 1]


def test_a_row_of_totals_is_not_taken_for_a_sample(compare):
    rows = [*scores([1, 1]), {"sample_id": "Total", "score": 2}]
    assert compare(a=rows, b=rows).refused("row 3", "footer")


def test_one_arm_is_no_comparison(compare):
    assert compare("--require", "better", old=scores([1])).refused("two arms")


def test_a_score_outside_the_range_is_refused(compare):
    assert compare("--range", "1", "5", a=scores([3]), b=scores([7])).refused('"q1"', "--range")


def test_a_failed_run_leaves_no_earlier_report(compare):
    assert compare(a=scores([1]), b=scores([0])).report
    assert not list(compare(a=scores([1]), b=scores(["x"])).folder.glob("report.*"))


@given(st.floats(allow_infinity=False))
def test_a_score_is_the_same_as_a_number_and_as_text(number):
    expected = None if math.isnan(number) else number
    assert as_score(number, "here") == as_score(f" {number!r} ", "here") == expected


@given(st.one_of(st.text(), st.integers(), st.floats(), st.lists(st.integers()), st.binary()))
def test_any_cell_is_a_finite_score_or_blank_or_refused(cell):
    try:
        score = as_score(cell, "here")
    except InputError as error:
        assert str(error).startswith("here: ")
    else:
        assert score is None or math.isfinite(score)
