"""Published figures, and intervals worked out independently, through the command."""

import json

import pytest

from support.comparing import scores
from support.data import DATA, needs_data

SYSTEMS = {
    "175b_finetuning": (458, 5),
    "6b_verification": (515, 1),
    "6b_finetuning": (286, 4),
    "175b_verification": (742, 1),
}
SOLUTIONS = DATA / "gsm8k" / "example_model_solutions.jsonl"
COT_ANSWER = r"(?s).*the answer is (.*?)\.?$"


def near(*ends):
    return pytest.approx(ends, abs=5e-5)


@pytest.mark.parametrize(
    ("right", "n", "interval"),
    [(0, 53, (0, 0.0676)), (2, 2, (0.3424, 1)), (742, 1319, (0.5356, 0.5891))],
)
def test_an_arm_has_wilsons_interval(compare, right, n, interval):
    rows = scores([1] * right + [0] * (n - right))
    assert compare(a=rows, b=rows).report["arms"]["a"]["interval"] == near(*interval)


@pytest.mark.parametrize(
    ("n", "gains", "losses", "interval", "verdict"),
    [
        (161, 6, 16, (-0.1240, -0.0054), "worse"),
        (10, 3, 0, (-0.0608, 0.6032), "inconclusive"),
        (53, 0, 0, (-0.0676, 0.0676), "inconclusive"),
    ],
)
def test_a_difference_has_tangos_interval(compare, n, gains, losses, interval, verdict):
    both = [1] * (n - gains - losses)
    old, new = [0] * gains + [1] * losses + both, [1] * gains + [0] * losses + both
    [found] = compare(old=scores(old), new=scores(new)).report["comparisons"]
    assert (found["interval"], found["verdict"]) == (near(*interval), verdict)


def gsm8k(compare, field, column, *flags):
    """The authors' file as it is: one row a question, and one object for each system."""
    for system in SYSTEMS:
        flags += ("--columns", f"{system}:{field}={system}.{column}")
    return compare(
        *flags,
        *("--columns", "sample_id=question", "--columns", "reference=ground_truth"),
        *("--reference-extract", "A: (.*)$"),
        samples=SOLUTIONS,
        **dict.fromkeys(SYSTEMS, SOLUTIONS),
    )


def check_gsm8k(report):
    full = report["full_set"]
    assert report["n_manifest"] == 1319
    assert [round(arm["score"] * 1319) for arm in full["arms"].values()] == [
        right for right, _ in SYSTEMS.values()
    ]
    assert full["arms"]["175b_verification"]["interval"] == near(0.5356, 0.5891)
    verifier = full["comparisons"][0]
    assert (verifier["n_improved"], verifier["n_regressed"]) == (209, 152)
    assert (verifier["interval"], verifier["verdict"]) == (near(0.0151, 0.0715), "better")


@needs_data
def test_gsm8k_judged_by_number_gives_the_published_counts(compare):
    ran = gsm8k(compare, "output", "solution", "--judge", "number", "--extract", "A: (.*)")
    check_gsm8k(ran.report)
    assert ran.exit == 0


@needs_data
def test_gsm8k_counts_the_solutions_with_no_answer_line(compare):
    ran = gsm8k(compare, "output", "solution", "--extract", "A:(.*)")
    assert [ran.counts(system)["invalid_output"] for system in SYSTEMS] == [
        unanswered for _, unanswered in SYSTEMS.values()
    ]


@needs_data
def test_gsm8k_with_the_authors_labels_as_scores_gives_the_same(compare):
    check_gsm8k(gsm8k(compare, "score", "is_correct").report)


def bbh(task, direct_form="{}"):
    def load(name, key):
        return enumerate(json.loads((DATA / "bbh" / name).read_text(encoding="utf-8"))[key])

    def arm(kind, form):
        rows = load(f"{task}.{kind}.json", "outputs")
        return [{"sample_id": i, "output": form.format(row["prediction"])} for i, row in rows]

    samples = [
        {"sample_id": i, "prompt": row["input"], "reference": row["target"]}
        for i, row in load(f"{task}.json", "examples")
    ]
    return {"samples": samples, "direct": arm("direct", direct_form), "cot": arm("cot", "{}")}


def figures(view):
    [found] = view["comparisons"]
    right = [round(arm["score"] * found["n"]) for arm in view["arms"].values()]
    return found["n"], *right, found["interval"], found["verdict"]


@needs_data
@pytest.mark.parametrize(
    ("flags", "direct_form"),
    [
        (("--arm-extract", f"cot={COT_ANSWER}"), "{}"),
        (("--extract", COT_ANSWER, "--arm-extract", "direct="), "{}"),
        (("--extract", COT_ANSWER), "the answer is {}."),
        (("--extract", r"(?:the answer is |^(?!.*(?:\n|answer is)))(.*?)\.?$"), "{}"),
    ],
)
def test_word_sorting_names_no_single_winner(compare, flags, direct_form):
    ran = compare(*flags, **bbh("word_sorting", direct_form))
    assert figures(ran.report) == (104, 83, 101, near(0.1020, 0.2601), "better")
    assert figures(ran.report["full_set"]) == (250, 126, 101, near(-0.1625, -0.0389), "worse")
    assert ran.counts("cot") == {"ok": 104, "invalid_output": 146}
    assert ran.exit == 1
    assert {"policy_flips_verdict", "low_intersection", "uneven_failures"} <= ran.codes
    conclusion = ran.report["conclusion"].lower()
    assert "no single winner" in conclusion and "failures" in conclusion


@needs_data
def test_an_extract_that_fits_one_arm_alone_names_no_winner_and_says_what_to_type(compare):
    ran = compare("--extract", COT_ANSWER, **bbh("word_sorting"))
    assert ran.exit == 2 and "empty_intersection" in ran.codes
    assert "--arm-extract direct=" in ran.out


@needs_data
def test_word_sorting_with_unparsable_as_wrong_gives_the_published_scores(compare):
    ran = compare("--arm-extract", f"cot={COT_ANSWER}", "--unparsable=wrong", **bbh("word_sorting"))
    assert ran.scores == pytest.approx([0.504, 0.404])


@needs_data
def test_snarks_is_inconclusive_either_way(compare):
    report = compare("--arm-extract", f"cot={COT_ANSWER}", **bbh("snarks")).report
    assert figures(report) == (175, 108, 106, near(-0.1029, 0.0802), "inconclusive")
    assert figures(report["full_set"]) == (178, 109, 106, near(-0.1075, 0.0739), "inconclusive")
