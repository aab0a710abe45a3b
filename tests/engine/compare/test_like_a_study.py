"""`compare` and its Python form keep to the rules of a study."""

import inspect

import pytest

import evenhand
from evenhand.cli import compare as command
from support.comparing import answers, scores, sums, write_rows


def test_a_judge_that_cannot_fail_does_not_pass_the_gate(compare):
    judge = evenhand.judge(form_only=True)(lambda sample, reply: True)
    paths = {"old": answers(20), "new": answers(30), "samples": sums()}
    paths = {
        name: write_rows(compare.folder / f"{name}.jsonl", rows) for name, rows in paths.items()
    }
    result = evenhand.compare(
        paths.pop("samples"),
        paths,
        judge=judge,
        waive={"empty": "any will do"},
        require="not-worse",
        margin=0.2,
    )
    assert "can score a reply as wrong" in result.report.findings[0].message
    assert result.report.level == "critical"
    assert not result.passed


def test_every_flag_is_an_option_of_the_function(tmp_path):
    arms = {
        name: write_rows(tmp_path / f"{name}.jsonl", scores(values))
        for name, values in {"old": [0, 1] * 20, "new": [1] * 40}.items()
    }
    flags = inspect.signature(command.compare).parameters.keys() - {"arm", "score_range"}
    flags = flags - {"task_judge", "judge_option"} | {"task_judges", "judge_options"}
    assert evenhand.compare(arms=arms, range=None, **dict.fromkeys(flags)).passed is None
    result = evenhand.compare(arms=arms, require="better", out_dir=tmp_path / "report")
    assert (result.passed, (tmp_path / "report/report.html").exists()) == (True, True)
    assert "Gate passed" in repr(result)
    assert evenhand.compare(arms=dict(reversed(arms.items())), require="better").passed is False
    with pytest.raises(evenhand.EvenhandError, match="needs --margin"):
        evenhand.compare(arms=arms, require="not-worse")


@pytest.mark.parametrize(
    ("column", "better", "is_share"),
    [
        ("latency_s", "lower", False),
        ("cost_usd", "higher", False),
        ("Time (s)", "higher", False),
        ("t", "lower", False),
        ("f1", "higher", True),
        ("error_rate", "lower", True),
        ("sentiment", "higher", True),
    ],
)
def test_seconds_and_dollars_are_no_percentages(compare, column, better, is_share):
    old, new = (
        [{"sample_id": n, column: n / 100 + more} for n in range(30)] for more in (0.3, 0.1)
    )
    ran = compare("--score", column, "--better", better, old=old, new=new)
    assert (" points" in ran.report["conclusion"]) == is_share


@pytest.mark.parametrize(
    ("cells", "mean"),
    [
        (["0,5", "0,25", "1"], 0.58333),
        (["1,250", "0,750", "1.000,5"], 334.16667),
        (["1,250", "2,000.5", "3"], 1084.5),
        (["50%", "25,5 %", "1"], 0.585),
        (["-0,5", "1,5E-1", "1 000,0"], 333.21667),
        (["1.250", "2.500", "3"], 2.25),
    ],
)
def test_numbers_are_read_as_a_spreadsheet_in_any_language_saves_them(compare, cells, mean):
    path = compare.folder / "theirs.csv"
    rows = (f"q{n};{cell};{cell}\n" for n, cell in enumerate(cells))
    path.write_text("sample_id;score;latency_s\n" + "".join(rows), encoding="utf-8")
    ran = compare(old=path, new=path)
    assert ran.scores == pytest.approx([mean] * 2, abs=1e-5)


def test_a_comma_that_could_mean_either_is_not_guessed_at(compare):
    (path := compare.folder / "theirs.csv").write_text("sample_id;score\nq1;1,250\nq2;3\n")
    assert compare(old=path, new=path).refused("row 2", "decimals or thousands")
