import json

import msgspec
import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.core.errors import InputError
from support.comparing import answers, scores, sums


def frames(**arms):
    return {name: pd.DataFrame(rows) for name, rows in arms.items()}


def test_frames_and_paths_give_the_commands_report(compare, tmp_path):
    expected = compare("--judge=number", samples=sums(), old=answers(10), new=answers(30)).report
    arms = {"old": pd.DataFrame(answers(10)).set_index("sample_id"), "new": tmp_path / "new.jsonl"}
    result = evenhand.compare(pd.DataFrame(sums()), arms, judge="number")
    assert json.loads(msgspec.json.encode(result.report)) == expected
    result.write(tmp_path / "again")
    assert json.loads((tmp_path / "again" / "report.json").read_bytes()) == expected


def test_the_types_of_pandas_keep_their_values():
    old = pd.DataFrame({"sample_id": [1.0, 2.0, 3.0], "score": [0.1 + 0.2, 0.1 + 0.2, np.nan]})
    new = pd.DataFrame({"sample_id": ["1", "2", "3"], "score": pd.array([True, False, pd.NA])})
    new["called_at"] = pd.Timestamp("2026-01-01")
    report = evenhand.compare(arms={"old": old, "new": new}).report
    assert [arm.score for arm in report.arms.values()] == [0.1 + 0.2, 0.5]
    assert report.n_common == 2


def test_a_function_can_judge_and_faces_the_controls():
    samples, arms = pd.DataFrame(sums()), frames(old=answers(10), new=answers(30))
    fair = evenhand.compare(samples, arms, judge=lambda s, reply: reply.text == s.reference)
    assert (fair.report.level, fair.report.arms["new"].score) == ("ok", 0.75)
    lenient = evenhand.compare(samples, arms, judge=lambda sample, reply: True)
    assert lenient.report.findings[0].code == "judge_failed_control"
    assert "withheld" in lenient._repr_html_()


def test_a_notebook_shows_the_conclusion_with_text_escaped():
    new = scores([1] * 20)
    arms = frames(**{"<b>old": scores([0] * 20), "new": new, "<img src=x>": new})
    result = evenhand.compare(arms=arms)
    html = result._repr_html_()
    assert "new is better than &lt;b&gt;old" in html and "&lt;img" in html
    assert "<b>" not in html and "<img" not in html
    assert result.report.conclusion in repr(result)


def test_the_page_shows_the_answer_that_was_extracted(tmp_path):
    arms = frames(old=answers(1, 1), new=answers(0, 1))
    evenhand.compare(pd.DataFrame(sums(1)), arms, extract=r"(\d)$").write(tmp_path)
    assert '"read":"2"' in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"arms": frames(a=scores([1]), b=scores([1, "x"]))}, r'arms\["b"\], row 2'),
        ({"arms": {"a": [1], "b": [2]}}, "DataFrame or a path"),
        ({"arms": {"a": pd.DataFrame([[1, 2]], columns=["x", "x"])}}, "two columns"),
        ({"arms": ["a.csv", "b.csv"]}, "a name"),
        ({"arms": {}, "margn": 1}, '"margin"'),
    ],
)
def test_bad_arguments_are_named(given, message):
    with pytest.raises(InputError, match=message):
        evenhand.compare(**given)
