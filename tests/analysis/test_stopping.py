import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from evenhand.analysis.decision.stopping import bounds, likely_share, looks, why_decided
from evenhand.analysis.stats.intervals import p_of, tango
from evenhand.core.errors import InputError
from evenhand.core.records.protocol import Secondary
from support.analysed import paired
from support.measured import measured, noise

LOOKS = looks(800)
EARLY = {"n_samples": 800, "metric": {"looks": LOOKS}}


def arms_of(*counts):
    return dict(zip(("old", "new"), paired(*counts), strict=True))


def test_the_bounds_are_the_known_ones():
    assert LOOKS == (100, 200, 400, 600, 800)
    assert bounds(LOOKS) == approx([3.8963, 3.3861, 2.7611, 2.3595, 2.0294], abs=6e-5)
    assert bounds(LOOKS, 2) == approx([4.0612, 3.5731, 2.9823, 2.6130, 2.3157], abs=6e-5)


@settings(max_examples=15)
@given(st.integers(1, 98), st.integers(1, 50))
def test_any_two_looks_spend_the_whole_error_and_no_more(first, comparisons):
    ends, link = np.array(bounds((first, 100), comparisons)), np.sqrt(first / 100)
    inside = stats.multivariate_normal(cov=[[1, link], [link, 1]]).cdf(ends, lower_limit=-ends)
    assert 1 - inside == approx(0.05 / comparisons, abs=3e-5)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40))
def test_looks_take_groups_whole_and_none_comes_before_thirty(sizes):
    *early, last = looks(sum(sizes), sizes)
    assert last == sum(sizes)
    assert early == sorted(set(early) & set(np.cumsum(sizes)[:-1]))
    assert all(look >= 30 for look in early)


def test_a_study_too_small_for_a_second_look_is_read_as_any_other():
    arms = arms_of(10, 12, 2, 6)
    assert measured(arms, metric={"looks": looks(30)}).comparisons == measured(arms).comparisons


def test_a_look_decides_only_past_its_bound():
    assert why_decided(measured(arms_of(40, 30, 2, 28), **EARLY)) == "every comparison was decided"
    marginal = arms_of(40, 20, 4, 36)
    assert measured(marginal).comparisons[0].verdict == "better"
    assert why_decided(measured(marginal, **EARLY)) is None


def test_nothing_is_decided_between_looks():
    assert why_decided(measured(arms_of(40, 60, 0, 1), **EARLY)) is None


def test_both_sets_every_arm_and_every_guardrail_must_be_decided():
    arms = arms_of(40, 30, 2, 28)
    broken = (Secondary(name="broken", measure="failures", margin=0.01),)
    assert why_decided(measured(arms | {"new": [None] * 20 + arms["new"][20:]}, **EARLY)) is None
    assert why_decided(measured(arms | {"same": arms["old"]}, **EARLY)) is None
    assert why_decided(measured(arms, secondary=broken, **EARLY)) is None
    loose = (Secondary(name="broken", measure="failures", margin=0.2),)
    assert "guardrail" in why_decided(measured(arms, secondary=loose, **EARLY))


def test_a_stopped_report_uses_its_looks_bound_and_says_what_was_saved():
    report = measured(arms_of(40, 30, 2, 28), **EARLY)
    assert report.comparisons[0].interval == approx(tango(30, 2, 100, 1 - p_of(3.8963)), abs=1e-4)
    assert "100 of 800 samples, which saved 87.5% of the calls" in report.conclusion
    assert "tends to be too large" in report.conclusion


def test_the_last_look_pays_for_the_earlier_ones():
    arms = arms_of(400, 60, 40, 300)  # z is 2
    assert measured(arms).comparisons[0].verdict == "better"
    assert measured(arms, **EARLY).comparisons[0].verdict == "inconclusive"


def test_a_larger_difference_is_likely_to_cost_less():
    shares = [likely_share(LOOKS, 1, difference) for difference in (0, 0.05, 0.1, 0.5)]
    assert shares == sorted(shares, reverse=True)
    assert (shares[0], shares[-1]) == approx((0.993, 0.125), abs=1e-3)
    assert likely_share(LOOKS, 3) > likely_share(LOOKS)
    assert likely_share((20,)) == 1


def test_no_look_comes_before_every_task_has_had_two_groups():
    tasks = ["rare" if i in (100, 300) else "common" for i in range(800)]
    assert looks(800, [1] * 800, tasks) == (400, 600, 800)


def test_a_suite_stops_at_a_look_with_that_looks_bound():
    old, new = noise(100) < 0.3, noise(100, 1) < 0.8
    arms, tasks = {"old": list(1.0 * old), "new": list(1.0 * new)}, "xxxy" * 25
    report = measured(arms, task_of=tasks, n_samples=800, metric={"looks": LOOKS})
    [stopped], [plain] = report.comparisons, measured(arms, task_of=tasks).comparisons
    assert (report.stopped.n, stopped.verdict, stopped.difference) == (
        100,
        "better",
        plain.difference,
    )
    assert stopped.interval[0] < plain.interval[0] - 0.1


@pytest.mark.parametrize(
    ("arms", "options", "reason"),
    [
        ("ab", {"metric": {"looks": (2,), "aggregate": "median"}}, "the median"),
        ("a", {"metric": {"looks": (2,)}}, "one arm"),
    ],
)
def test_stopping_early_is_refused_where_it_is_not_sound(arms, options, reason):
    with pytest.raises(InputError, match=f"stop_early cannot be used with {reason}"):
        measured({arm: [1, 0] for arm in arms}, **options)
