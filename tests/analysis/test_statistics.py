import subprocess
import sys
from math import sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from evenhand.analysis.stats.inference import holm, mean_difference, mean_interval
from evenhand.analysis.stats.intervals import tango, tango_p, wilson
from evenhand.analysis.stats.medians import median_difference, median_interval
from evenhand.analysis.stats.power import detectable

counts = st.integers(0, 200)
pairs = st.lists(st.tuples(st.integers(-50, 50), st.integers(-50, 50)), min_size=6, max_size=40)


@pytest.mark.parametrize(
    ("k", "n", "expected"),
    [(0, 53, (0, 0.0676)), (2, 2, (0.3424, 1)), (742, 1319, (0.5356, 0.5891)), (0, 0, (0, 1))],
)
def test_wilson_gives_the_known_intervals(k, n, expected):
    assert wilson(k, n) == approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("gained", "lost", "n", "expected"),
    [(6, 16, 161, (-0.124, -0.0054)), (3, 0, 10, (-0.0608, 0.6032)), (0, 0, 53, (-0.0676, 0.0676))],
)
def test_tango_gives_the_known_intervals(gained, lost, n, expected):
    assert tango(gained, lost, n) == approx(expected, abs=5e-5)


@given(counts, counts, st.integers(1, 200))
def test_tango_agrees_with_its_test_and_mirrors_when_arms_swap(gained, lost, same):
    n = gained + lost + same
    low, high = tango(gained, lost, n)
    assert -1 <= low <= (gained - lost) / n <= high <= 1
    assert (tango_p(gained, lost) < 0.05) == (low > 0 or high < 0)
    assert tango(lost, gained, n) == approx((-high, -low), abs=1e-9)


def test_continuous_scores_get_the_paired_t_interval():
    differences = np.random.default_rng(0).normal(0.3, 1, 25)
    found, expected = mean_difference(differences), stats.ttest_1samp(differences, 0)
    assert found.p_value == approx(expected.pvalue)
    assert found.interval == approx(tuple(expected.confidence_interval()))
    assert found.interval_90 == approx(tuple(expected.confidence_interval(0.9)))


def test_averaged_repeats_get_two_extra_differences():
    differences = np.array([1 / 3, 0, 2 / 3, 0, 0, -1 / 3, 1 / 3, 0])
    expected = stats.ttest_1samp([*differences, 1, -1], 0).confidence_interval()
    assert mean_difference(differences, win=1).interval == approx(tuple(expected))


def test_equal_groups_get_the_t_interval_of_their_means():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 5)
    differences = rng.normal(size=12)[groups] + rng.normal(0, 0.1, 60)
    expected = stats.ttest_1samp(differences.reshape(12, 5).mean(axis=1), 0)
    found = mean_difference(differences, groups)
    assert found.interval == approx(tuple(expected.confidence_interval()))
    assert found.p_value == approx(expected.pvalue)


def test_groups_that_agree_by_chance_do_not_narrow_an_interval():
    differences, groups = np.array([1.0, 0, 0, 1, 0, 0]), np.repeat([0, 1], 3)
    assert mean_difference(differences, groups, win=1).interval == approx(tango(2, 0, 6))


def test_one_group_or_one_sample_gives_no_interval():
    assert mean_difference(np.array([1.0, 2, 3]), np.zeros(3, dtype=int)).interval is None
    assert mean_difference(np.array([0.4])).interval is None
    assert median_interval(np.arange(5.0)) is None
    assert median_interval(np.arange(50.0), np.zeros(50, dtype=int)) is None


def test_scores_that_never_vary_do_not_give_an_interval_of_no_width():
    assert mean_difference(np.zeros(10), span=4).interval == approx((-1.11, 1.11), abs=0.01)
    assert mean_difference(np.full(3, 0.5)).p_value > 0.05
    assert mean_interval(np.full(10, 5.0), None, False, 1, 5) == approx((3.89, 5), abs=0.01)


@given(pairs, st.sampled_from([None, 3]), st.booleans())
def test_an_interval_leaves_out_zero_just_where_its_test_rejects(scores, group_size, median):
    arm, baseline = np.array(scores, dtype=float).T
    groups = group_size and np.arange(len(arm)) // group_size
    if median:
        found = median_difference(arm, baseline, groups)
    else:
        found = mean_difference(arm - baseline, groups, span=100)
    low, high = found.interval or (-1, 1)
    assert (found.p_value < 0.05) == (low > 0 or high < 0)


def test_the_median_interval_is_the_sign_tests():
    assert median_interval(np.arange(1.0, 101)) == (40, 61)


def test_holm_multiplies_in_steps_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == approx([0.09, 0.04, 0.09, 0.9])


@given(st.integers(40, 10**6))
def test_the_detectable_difference_has_four_fifths_power(n):
    d = detectable(n)
    assert stats.norm.cdf((d * sqrt(n) - 1.959964 * sqrt(0.3)) / sqrt(0.3 - d * d)) == approx(0.8)
    assert detectable(n, comparisons=3) > d


def test_a_handful_of_samples_can_detect_nothing():
    assert detectable(0) is None
    assert detectable(10) is None


def test_what_plan_and_freeze_import_loads_no_numpy():
    code = "import sys, evenhand.analysis.preflight, evenhand.analysis.stats.power\n"
    code += "print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert not {"numpy", "pandas", "scipy"} & set(loaded)
