"""`compare --tasks`, and pass@k."""

from collections import Counter

import pytest

from support.comparing import answers, scores, sums
from support.data import DATA, needs_data

SIZES = {"small": 2, "large": 8}


def suite(**cells):
    """Each task counts its ids from 0."""
    return [
        {"sample_id": i, "kind": task} | {name: cell(task, i) for name, cell in cells.items()}
        for task, n in SIZES.items()
        for i in range(n)
    ]


SMALL, LARGE = (suite(score=lambda task, _, right=right: task == right) for right in SIZES)


@needs_data
def test_big_bench_hard_gives_the_known_mean_over_tasks(compare):
    path = DATA / "bbh" / "scores.csv"
    columns = ("sample_id=index", "direct:score=direct", "cot:score=cot")
    ran = compare("--tasks=task", *(f"--columns={one}" for one in columns), direct=path, cot=path)
    [overall], tasks = ran.report["comparisons"], ran.report["tasks"]
    assert (ran.report["n_common"], ran.scores) == (6511, pytest.approx([0.5276, 0.7371], abs=1e-4))
    assert [overall["difference"], *overall["interval"]] == pytest.approx(
        [0.2095, 0.1960, 0.2231], abs=1e-4
    )
    verdicts = {name: task["comparisons"][0]["verdict"] for name, task in tasks.items()}
    assert Counter(verdicts.values()) == {"better": 15, "worse": 1, "inconclusive": 11}
    assert verdicts["word_sorting"] == "worse"


def test_each_task_weighs_the_same_and_has_ids_of_its_own(compare):
    ran = compare("--tasks=kind", a=SMALL, b=LARGE)
    assert (ran.scores, "conflicting_rows" in ran.codes) == ([0.5, 0.5], False)
    assert {name: task["n"] for name, task in ran.report["tasks"].items()} == SIZES
    assert (ran.folder / "common_ids.txt").read_text(encoding="utf-8").startswith("small/0\n")


def test_the_samples_file_may_repeat_an_id_in_another_task(compare):
    samples = suite(prompt="{} {}".format, reference=lambda task, _: task)
    ran = compare(
        "--tasks=kind",
        samples=samples,
        a=suite(output=lambda *_: "small"),
        b=suite(output=lambda task, _: task),
    )
    assert ran.scores == [0.5, 1]


def test_results_need_no_task_where_the_id_tells_it(compare):
    samples = [{"sample_id": f"q{i}", "kind": "ab"[i > 1], "prompt": f"{i}?"} for i in (1, 2, 3)]
    ran = compare("--tasks=kind", samples=samples, a=scores([1, 0, 0]), b=scores([0, 1, 0]))
    assert ran.scores == [0.5, 0.25]
    whole = [{"sample_id": "{kind}/{sample_id}".format(**row), "score": 1} for row in SMALL]
    assert compare("--tasks=kind", a=SMALL, b=whole).scores == [0.5, 1]
    assert list(compare("--tasks=task", a=whole, b=whole).report["tasks"]) == list(SIZES)


def test_a_judge_learns_each_tasks_labels_apart(compare):
    words = {"small": ("yes", "no"), "large": ("red", "blue")}
    rows = suite(
        reference=lambda task, i: words[task][i % 2],
        output=lambda task, i: f"{words[task][i % 2]}{', no doubt' * (task == 'large')}",
    )
    ran = compare("--tasks=kind", "--judge=label", a=rows, b=rows)
    controls = [ran.report["controls"], *ran.report["other_controls"]]
    assert (ran.scores, [each["task"] for each in controls]) == ([1, 1], list(SIZES))


@pytest.mark.parametrize(
    ("flag", "other", "words"),
    [
        ("kynd", LARGE, ['has no "kynd"', 'Did you mean "kind"']),
        ("kind", [{"sample_id": 0, "score": 1}], ["b.jsonl", "which task"]),
        ("kind", [*LARGE, {"sample_id": 9, "kind": " "}], ["row 11", "blank"]),
        ("kind", suite(score=lambda task, i: i * (task == "large")), ['"small"', "--range"]),
    ],
)
def test_a_suite_that_cannot_be_made_says_why(compare, flag, other, words):
    assert compare(f"--tasks={flag}", a=SMALL, b=other).refused(*words)


def tries(right):
    return [row | {"repeat": n} for n in range(5) for row in scores([n < right] * 6)]


@pytest.mark.parametrize(("aggregate", "figure"), [("pass_at_k", 0.7), ("pass_all_k", 0.1)])
def test_two_right_of_five_tries(compare, aggregate, figure):
    ran = compare(f"--aggregate={aggregate}", "--k=2", a=tries(2), b=tries(5))
    assert ran.scores == pytest.approx([figure, 1])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--aggregate=pass_at_k", "--k=6"], ["6", "5 repeats"]),
        (["--aggregate=pass_at_k"], ["--k"]),
        (["--k=2"], ["--aggregate pass_at_k"]),
        (["--aggregate=pass_all_k", "--k=0"], ["--k 0"]),
    ],
)
def test_a_k_that_cannot_be_had_is_refused(compare, flags, words):
    assert compare(*flags, a=tries(2), b=tries(5)).refused(*words)


def test_a_task_may_have_a_judge_of_its_own(compare):
    samples = [row | {"task": "ab"[n % 2]} for n, row in enumerate(sums())]
    worded = [row | {"output": f"It is {row['output']}."} for row in answers(40)]
    given = {"samples": samples, "old": answers(40), "new": worded}
    ran = compare("--tasks=task", "--judge=exact", "--task-judge=b=number", **given)
    assert [task["arms"]["new"]["score"] for task in ran.report["tasks"].values()] == [0, 1]
    assert compare("--tasks=task", "--task-judge=c=number", **given).refused('"c"')
    assert compare("--task-judge=b=number", **given).refused("--tasks")


def test_a_suite_that_stopped_early_needs_no_task_in_its_results(compare):
    samples = [row | {"task": "ab"[n % 2]} for n, row in enumerate(sums())]
    given = {"samples": samples, "old": answers(5)[:30], "new": answers(30)[:30]}
    assert compare("--tasks=task", "--looks=30,40", **given).report["stopped"]["n"] == 30


def test_more_tries_than_can_be_allowed_for_are_refused(compare):
    ran = compare(f"--tries={10**20}", samples=sums(), old=answers(10), new=answers(11))
    assert ran.refused("--tries")


def test_looks_that_the_results_do_not_fit_are_refused(compare):
    ran = compare("--looks=25,50", samples=sums(), old=answers(10), new=answers(30))
    assert ran.refused("--looks", "40 samples")
