import sys

import pytest

from support.comparing import answers, sums

STUDY = {"samples": sums(), "old": answers(10), "new": answers(30)}
JUDGES = """
def close(sample, reply, within: int = 0):
    return reply.text.isdecimal() and abs(int(reply.text) - int(sample.reference)) <= within

def lenient(sample, reply):
    return True
"""


@pytest.fixture(params=[".", "src"])
def own_judges(request, tmp_path, monkeypatch):
    (tmp_path / request.param).mkdir(exist_ok=True)
    (tmp_path / request.param / "my_judges.py").write_text(JUDGES, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_default_judge_is_named(compare):
    ran = compare(**STUDY)
    assert ran.scores == [0.25, 0.75] and "judged by exact" in ran.out


def test_a_users_judge_takes_options(compare, own_judges):
    assert compare("--judge", "my_judges.close", **STUDY).scores == [0.25, 0.75]
    assert compare("--judge=my_judges.close", "--judge-option=within=1", **STUDY).scores == [1, 1]


def test_a_judge_that_accepts_anything_fails_its_controls(compare, own_judges):
    ran = compare("--judge", "my_judges.lenient", **STUDY)
    assert ran.exit == 2 and "judge_failed_control" in ran.codes


def test_a_waived_control_is_a_blind_spot(compare, own_judges):
    flags = ["--judge=my_judges.close", "--judge-option=within=1000"]
    outcomes = compare(*flags, **STUDY).report["controls"]["outcomes"]
    failed = [each["kind"] for each in outcomes if each["passed"] < each["total"]]
    ran = compare(*flags, *(f"--waive={kind}=near is enough" for kind in failed), **STUDY)
    assert failed and "judge_failed_control" not in ran.codes
    assert "near is enough" in ran.report["blind_spots"][0]


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (("--judge=exakt",), '"exact"'),
        (("--judge=nowhere.mine",), "nowhere"),
        (("--judge-option=colour=red",), "colour"),
        (("--judge-option=controls=3",), "controls"),
        (("--waive=emtpy=why",), '"empty"'),
    ],
)
def test_a_judge_that_cannot_run_is_refused(compare, flags, word):
    assert compare(*flags, **STUDY).refused(word)


def test_outputs_with_no_references_ask_for_samples(compare):
    assert compare(old=answers(10), new=answers(30)).refused("reference", "--samples")


def test_the_first_match_is_the_answer_of_a_model_that_writes_on(compare):
    def marked(after):
        return [row | {"output": f"#### {row['output']}\n{after}"} for row in answers(40)]

    arms = {"samples": sums(), "a": marked(""), "b": marked("Next question: 1 + 1?\n#### 2")}
    assert compare("--extract=#### (.*)", **arms).scores == [1, 0]
    assert compare("--extract=#### (.*)", "--extract-match=first", **arms).scores == [1, 1]
    assert compare("--extract-match=first", **arms).refused("Give --extract too")


@pytest.mark.parametrize("judge", ["qa_exact", "qa_f1"])
def test_a_question_with_an_empty_list_of_answers_has_none(compare, judge):
    samples = [
        {"sample_id": f"q{n}", "prompt": f"Who built tower {n}?", "reference": ["Ada"] * (n % 2)}
        for n in range(10)
    ]
    bold = [{"sample_id": f"q{n}", "output": "Ada"} for n in range(10)]
    wary = [row | {"output": "Ada" if n % 2 else "unanswerable"} for n, row in enumerate(bold)]
    assert compare(f"--judge={judge}", samples=samples, old=bold, new=wary).scores == [0.5, 1]
    assert compare("--judge=contains", samples=samples, old=bold, new=wary).refused("no reference")
