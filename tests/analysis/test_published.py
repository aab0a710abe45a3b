"""The figures that follow from two papers' released outputs."""

import json

import pytest
from pytest import approx

from support.analysed import analysed, codes
from support.data import DATA, needs_data

pytestmark = needs_data


def bbh(task):
    def outputs(kind):
        text = (DATA / "bbh" / f"{task}.{kind}.json").read_text(encoding="utf-8")
        return json.loads(text)["outputs"]

    def reasoned(row):
        _, marker, answer = row["prediction"].rpartition("the answer is ")
        return int(answer.strip().removesuffix(".") == row["target"]) if marker else None

    direct = [int(row["prediction"] == row["target"]) for row in outputs("direct")]
    return analysed({"direct": direct, "cot": list(map(reasoned, outputs("cot")))})


@pytest.mark.parametrize(
    ("task", "n", "common", "full"),
    [
        ("word_sorting", 104, (0.1020, 0.2601), (-0.1625, -0.0389)),
        ("snarks", 175, (-0.1029, 0.0802), (-0.1075, 0.0739)),
    ],
)
def test_big_bench_hard_gives_the_known_intervals(task, n, common, full):
    report = bbh(task)
    assert report.n_common == n
    assert report.comparisons[0].interval == approx(common, abs=5e-5)
    assert report.full_set.comparisons[0].interval == approx(full, abs=5e-5)


def test_word_sorting_has_no_single_winner():
    report = bbh("word_sorting")
    assert report.conclusion.startswith("There is no single winner between direct and cot")
    assert codes(report) == ["policy_flips_verdict", "low_intersection", "uneven_failures"]


def test_a_small_model_with_a_verifier_beats_a_large_one_on_gsm8k():
    with (DATA / "gsm8k" / "example_model_solutions.jsonl").open(encoding="utf-8") as file:
        problems = list(map(json.loads, file))
    names = ("175b_finetuning", "6b_verification")
    report = analysed({name: [int(one[name]["is_correct"]) for one in problems] for name in names})
    [found] = report.comparisons
    assert (found.n_improved, found.n_regressed, found.verdict) == (209, 152, "better")
    assert found.interval == approx((0.0151, 0.0715), abs=5e-5)
