"""The mean over tasks, pass@k and rank intervals."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from evenhand.analysis.scores import pass_rate
from evenhand.analysis.stats.means import Mean
from evenhand.analysis.stats.medians import Median
from evenhand.analysis.stats.pairs import p_values
from evenhand.core.errors import InputError
from evenhand.core.records.judging import ControlOutcome, ControlsReport, JudgeInfo, Scale
from evenhand.core.records.protocol import Task
from support.analysed import JUDGE, codes, paired, rows
from support.data import needs_data
from support.measured import measured, noise, public, said


def suite(tasks, **options):
    """`tasks` has each task's scores in the old and the new arm."""
    old, new = ([score for pair in tasks.values() for score in pair[side]] for side in (0, 1))
    names = [name for name, pair in tasks.items() for _ in pair[0]]
    return measured({"old": old, "new": new}, task_of=names, **options)


def repeated(*samples):
    return [
        row
        for repeat, scores in enumerate(zip(*samples, strict=True))
        for row in rows(scores, repeat=repeat)
    ]


@needs_data
def test_big_bench_hard_gives_its_known_answer():
    table = public("bbh/scores.csv")
    arms = {arm: [int(row[arm]) for row in table] for arm in ("direct", "cot")}
    report = measured(arms, task_of=[row["task"] for row in table])
    [found] = report.comparisons
    assert [arm.score for arm in report.arms.values()] == approx([0.5276, 0.7371], abs=5e-5)
    assert [round(value, 4) for value in (found.difference, *found.interval)] == [
        0.2095,
        0.196,
        0.2231,
    ]
    verdicts = {name: task.comparisons[0].verdict for name, task in report.tasks.items()}
    assert Counter(verdicts.values()) == {"better": 15, "worse": 1, "inconclusive": 11}
    assert verdicts["word_sorting"] == "worse"
    assert "cot is better in 15, worse in 1 and inconclusive in 11" in report.conclusion


def test_a_small_task_weighs_as_much_as_a_large_one():
    report = suite({"large": paired(200, 40, 0, 160), "small": paired(10, 0, 20, 10)})
    assert report.comparisons[0].difference == approx((0.1 - 0.5) / 2)
    assert (report.comparisons[0].verdict, report.decision.choose) == ("worse", "old")
    assert "may not hold for other tasks" in report.conclusion


def test_the_variance_is_the_sum_of_the_tasks_own():
    gaps = [noise(400, 1) / 2, noise(900, 2) / 5]
    found = suite({f"t{i}": (0 * gap, gap) for i, gap in enumerate(gaps)}).comparisons[0]
    error = np.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps)) / 2
    assert np.ptp(found.interval) / 2 == approx(1.963 * error, rel=1e-3)


def test_a_suite_of_one_task_is_the_plain_study():
    old, new = paired(40, 14, 5, 30)
    one, plain = suite({"only": (old, new)}), measured({"old": old, "new": new})
    assert (one.comparisons, one.conclusion) == (plain.comparisons, plain.conclusion)
    assert one.tasks["only"].comparisons == plain.comparisons


def test_a_marginal_win_in_one_task_of_several_is_no_win():
    report = suite({"a": paired(50, 14, 5, 31), "b": paired(40, 5, 5, 40), "c": paired(9, 1, 1, 9)})
    [found] = report.tasks["a"].comparisons
    assert (found.verdict, found.p_adjusted) == ("inconclusive", approx(3 * found.p_value))


def test_groups_widen_a_suites_interval():
    tasks = {name: paired(20, 10, 0, 20) for name in "ab"}
    assert suite(tasks).comparisons[0].verdict == "better"
    assert (
        suite(tasks, group_of=[i // 10 for i in range(100)]).comparisons[0].verdict
        == "inconclusive"
    )


def test_a_task_with_no_common_sample_is_named_and_stays_in_the_full_set():
    report = suite(
        {"a": paired(80, 20, 0, 20), "b": paired(9, 1, 1, 9), "lost": ([1] * 5, [None] * 5)}
    )
    assert "in the task lost" in said(report, "low_intersection").message
    assert "over 2 of the 3 tasks" in report.conclusion
    assert (report.tasks["lost"].n, report.tasks["lost"].n_manifest) == (0, 5)
    assert report.full_set.comparisons[0].difference == approx((20 / 120 - 1) / 3)


def test_a_finding_about_one_task_names_it():
    failed = ControlsReport(JUDGE, (ControlOutcome("empty", "reject", 3, 0),), task="sums")
    tasks = {"sums": paired(9, 5, 5, 9), "exam": paired(0, 15, 0, 9), "easy": paired(30, 0, 0, 0)}
    report = suite(tasks, other_controls=[failed])
    for code, task in {
        "judge_failed_control": "sums",
        "arm_at_floor": "exam",
        "floor_or_ceiling": "easy",
    }.items():
        assert f"in the task {task}" in said(report, code).message


def test_tasks_may_have_different_judges_but_one_task_may_not():
    def judged_by(change):
        arm = rows([1, 0] * 10, judged_by=lambda i: f"m{int(i >= change)}")
        return measured({"old": arm, "new": arm}, task_of="a" * 10 + "b" * 10)

    assert "judge_changed" not in codes(judged_by(10))
    assert "in the task b" in said(judged_by(15), "judge_changed").message


@pytest.mark.parametrize(("later", "changed"), [("a", False), ("a; c", True)])
def test_a_second_judge_whose_call_failed_has_not_changed(later, changed):
    arm = rows([1, 0] * 10, judged_by=lambda i: "a; b" if i < 15 else later)
    assert ("judge_changed" in codes(measured({"a": arm}))) == changed


@pytest.mark.parametrize("scale", [Scale(1, 5), Scale(0, 1, "lower"), Scale(0, None)])
def test_tasks_on_different_scales_are_not_averaged(scale):
    tasks = (
        Task(name="a", n_samples=1),
        Task(name="b", n_samples=1, judge=JudgeInfo("j", scale=scale)),
    )
    with pytest.raises(InputError, match=r"task a is scored from 0 to 1 .* and b from"):
        measured({"old": [1, 1]}, task_of="ab", tasks=tasks)


def test_a_suite_has_no_median():
    with pytest.raises(InputError, match="cannot be median"):
        measured({"old": [1, 1]}, task_of="ab", metric={"aggregate": "median"})


@pytest.mark.parametrize(("aggregate", "score"), [("pass_at_k", 0.7), ("pass_all_k", 0.1)])
def test_two_right_of_five_with_a_failed_repeat_as_wrong(aggregate, score):
    arms = {
        "old": repeated([1, 0, 0, 1, 0], [1] * 5),
        "new": repeated([1, None, None, 1, 0], [None] * 5),
    }
    report = measured(arms, metric={"aggregate": aggregate, "k": 2})
    assert [arm.score for arm in report.arms.values()] == approx([score, score])
    assert report.full_set.comparisons[0].difference == approx(-0.5)
    assert report.aggregate == aggregate


@given(st.lists(st.booleans(), min_size=1, max_size=7), st.integers(1, 7))
def test_pass_rates_are_those_of_every_draw_of_k(results, k):
    k = min(k, len(results))
    draws = list(combinations(results, k))
    for every, passes in ((False, any), (True, all)):
        assert pass_rate(sum(results), len(results), k, every) == approx(
            np.mean([*map(passes, draws)])
        )


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (
            [1, 0],
            {"metric": {"aggregate": "pass_at_k", "k": 3}},
            'has 2 repeats of the sample "q0"',
        ),
        ([1, 0.5], {"metric": {"aggregate": "pass_at_k", "k": 2}}, "a has others"),
        ([1, 0], {"metric": {"aggregate": "pass_at_k"}}, "needs metric.k"),
        ([1, 0], {"metric": {"k": 2}}, "metric.k is for pass_at_k"),
        (
            [1, 0],
            {
                "metric": {"aggregate": "pass_all_k", "k": 2},
                "specs": {"a": {"decoding": {"repeats": 1}}},
            },
            "Raise decoding.repeats",
        ),
        (
            [1, 1],
            {
                "metric": {"aggregate": "pass_all_k", "k": 2},
                "judge": JudgeInfo("j", scale=Scale(1, 5)),
            },
            "judge j does not give",
        ),
    ],
)
def test_a_k_that_the_repeats_cannot_bear_is_refused(scores, options, message):
    with pytest.raises(InputError, match=message):
        measured({"a": repeated(scores)}, **options)


def test_arms_that_cannot_be_told_apart_share_their_ranks():
    arms = {
        name: [1] * k + [0] * (100 - k) for name, k in {"a": 50, "b": 90, "c": 52, "d": 10}.items()
    }
    ranks = [arm.rank_interval for arm in measured(arms).arms.values()]
    assert ranks == [(2, 3), (1, 1), (2, 3), (4, 4)]
    lower = measured(arms, judge=JudgeInfo("j", scale=Scale(0, 1, "lower")))
    assert lower.arms["d"].rank_interval == (1, 1)
    assert measured({"a": arms["a"], "b": arms["b"]}).arms["a"].rank_interval is None


@pytest.mark.filterwarnings("error")
@settings(max_examples=80)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["right", "repeats", "real", "wins", "median"]),
    st.sampled_from([None, 1, 4, 15]),
    st.sampled_from([None, 3]),
)
def test_the_matrix_of_all_pairs_has_each_pairs_own_p_value(seed, kind, groups, tasks):
    rng, n = np.random.default_rng(seed), 45
    values = rng.random((4, n)) ** rng.uniform(0.3, 3, (4, 1))
    values[3] = values[1]
    steps = {"right": 1, "repeats": 3}.get(kind)
    scores = (Median if kind == "median" else Mean)(
        dict(zip("abcd", (values * steps).round() / steps if steps else values, strict=True)),
        Scale(),
        right_wrong=bool(steps),
        groups=groups and np.arange(n) % groups,
        tasks=tasks and np.sort(np.arange(n) ** 2 % 7).clip(0, 2) if kind != "median" else None,
    )
    scores = scores.as_wins() if kind == "wins" else scores
    matrix = p_values(scores, list("abcd"))
    for (i, one), (j, other) in combinations(enumerate("abcd"), 2):
        assert matrix[i, j] == approx(scores.compare(other, one).p_value, rel=1e-6)
