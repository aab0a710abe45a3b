import pytest

from support.comparing import answers, scores, sums

NOT_WORSE = ("--require", "not-worse", "--margin", "0.1")


@pytest.mark.parametrize(
    ("flags", "right", "status"),
    [
        (("--require", "better"), 90, 0),
        (("--require", "better"), 61, 2),
        (NOT_WORSE, 60, 0),
        (NOT_WORSE, 52, 2),
    ],
)
def test_the_gate_passes_only_on_what_is_shown(compare, flags, right, status):
    ran = compare(*flags, samples=sums(100), old=answers(60, 100), new=answers(right, 100))
    assert ran.exit == status


def test_failures_count_as_the_worst_score_and_the_regressed_samples_are_listed(compare):
    ran = compare(*NOT_WORSE, samples=sums(100), old=answers(60, 100), new=answers(60, 100)[12:])
    assert ran.exit == 2
    assert "regressed on 12 samples" in ran.out and "q12" in ran.out


def test_a_warning_does_not_fail_a_gate_that_is_met(compare):
    new = [*answers(35), {"sample_id": "stray", "output": "1"}]
    ran = compare("--require", "better", samples=sums(), old=answers(10), new=new)
    assert (ran.exit, ran.codes) == (0, {"unknown_ids"})


def test_an_unfair_comparison_fails_the_gate(compare):
    old, new = answers(10, temperature=0), answers(35, temperature=1)
    assert compare("--require", "better", samples=sums(), old=old, new=new).exit == 2


def test_not_worse_needs_a_margin(compare):
    ran = compare("--require", "not-worse", samples=sums(), old=answers(10), new=answers(35))
    assert ran.refused("--margin")


@pytest.mark.parametrize(("n", "lost", "status"), [(30, 0, 2), (300, 0, 0), (300, 3, 2)])
@pytest.mark.parametrize("usual", [0.9, 1])
def test_the_gate_is_the_same_from_0_to_1_and_from_0_to_100(compare, n, lost, usual, status):
    old = [1] + [usual] * (n - 1)
    new = [score - (usual < 1) * (i % 3 - 1) / 100 * (i > 0) for i, score in enumerate(old)]
    new[n - lost :] = [0] * lost
    intervals = []
    for top in (1, 100):
        arms = {name: scores(top * x for x in one) for name, one in (("old", old), ("new", new))}
        ran = compare("--require", "not-worse", "--margin", str(0.02 * top), **arms)
        assert ran.exit == status
        intervals.append([end / top for end in ran.report["comparisons"][0]["interval_90"]])
    assert intervals[1] == pytest.approx(intervals[0])


def test_an_arm_that_is_better_is_not_worse(compare):
    old = [0.5 + i / 1000 for i in range(30)]
    arms = {"old": scores(old), "new": scores(x + 0.03 + i % 2 / 100 for i, x in enumerate(old))}
    for require in ("better", "not-worse"):
        assert compare("--require", require, "--margin", "0.02", **arms).exit == 0


@pytest.mark.parametrize(("day", "state"), [(1, "met"), (3, "not_shown")])
def test_latency_is_not_compared_between_calls_over_a_day_apart(compare, day, state):
    old = answers(10, latency_s=2, called_at="2025-03-01T09:00:00Z")
    new = answers(35, latency_s=1, called_at=f"2025-03-0{day}T18:00:00Z")
    slow = ("--secondary", "slow={measure: latency, max_ratio: 1.2}")
    ran = compare("--require", "better", *slow, samples=sums(), old=old, new=new)
    assert ran.report["secondary"]["slow"]["comparisons"][0]["guardrail"] == state
    assert (ran.exit == 2) == ("over a day apart" in ran.out) == (day == 3)


@pytest.mark.parametrize("held_in", ["samples", "prompt", "input_sha256"])
def test_copies_of_a_sample_name_no_winner_that_one_of_each_would_not(compare, held_in):
    def copied(values, column):
        rows = scores(values * 3)
        return [row | ({column: f"ask {i % 20}"} if column else {}) for i, row in enumerate(rows)]

    column = None if held_in == "samples" else held_in
    given = {"old": copied([0] * 20, column), "new": copied([1] * 4 + [0] * 16, column)}
    if not column:
        given["samples"] = [
            {"sample_id": f"q{i + 1}", "prompt": f"ask {i % 20}"} for i in range(60)
        ]
    ran = compare("--require", "better", **given)
    assert (ran.exit, "duplicate_samples" in ran.codes) == (2, True)
