"""Replicates such as training seeds or wordings, and the effects in a grid."""

import numpy as np
import pytest
from pytest import approx

from evenhand.analysis.stats.power import more_of_what
from evenhand.core.errors import InputError
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import Secondary
from evenhand.report.gate import gate
from support.analysed import JUDGE, codes, rows
from support.measured import measured, noise, replicated, said

I, K = np.arange(60), np.arange(3)[:, None]  # noqa: E741
KNOWN = {"old": 1.0 * ((7 * I + 3 * K) % 11 < 6), "new": 1.0 * ((7 * I + 2 * K) % 11 < 7 + K)}


def seeds(*rates, n=400, seed=0):
    return [list(1.0 * (noise(n, seed + k) < rate)) for k, rate in enumerate(rates)]


@pytest.mark.parametrize(
    ("shared", "ends"), [(False, (-0.0413, 0.4079)), (True, (-0.0237, 0.3903))]
)
def test_the_known_answer(shared, ends):
    report = replicated(KNOWN, shared)
    [found], new = report.comparisons, report.arms["new"]
    assert (found.difference, *found.interval) == approx((0.1833, *ends), abs=5e-5)
    assert (found.verdict, report.decision.choose, report.tries) == ("inconclusive", "old", 1)
    assert (new.replicates.n, new.replicates.names[2]) == (3, "seed 2")
    assert new.replicates.scores == approx(KNOWN["new"].mean(axis=1))
    assert new.replicates.sd == approx(KNOWN["new"].mean(axis=1).std(ddof=1))
    assert "the mean over 3 replicates" in report.conclusion
    assert [arm.name for arm in report.protocol.unfolded().arms][2:4] == ["old--3", "new--1"]


@pytest.mark.parametrize("seed", range(8))
def test_replicates_never_narrow_an_interval_and_the_p_value_fits_it(seed):
    rng = np.random.default_rng(seed)
    arms = {
        arm: rng.random((3, 40)) * 0.5 + rng.random((3, 1)) * 0.05 + gain
        for arm, gain in (("a", 0), ("b", seed / 40))
    }
    layout = [{}, {"task_of": "xyyy" * 10}, {"group_of": list("abcdefghij" * 4)}][seed % 3]
    report = replicated(arms, seed % 2 == 0, **layout)
    pooled = measured({arm: list(one.mean(axis=0)) for arm, one in arms.items()}, **layout)
    [found], [plain] = report.comparisons, pooled.comparisons
    assert found.difference == approx(plain.difference)
    for ours, theirs in ((found.interval, plain.interval), (found.interval_90, plain.interval_90)):
        assert ours[0] <= theirs[0] + 1e-12 and theirs[1] <= ours[1] + 1e-12
    assert (found.p_value < 0.05) == (found.interval[0] > 0 or found.interval[1] < 0)


def test_an_arm_without_replicates_stands_beside_one_with_them():
    report = replicated({"old": seeds(0.3), "new": seeds(0.7, 0.71, 0.69, 0.7, 0.7)})
    assert (report.decision.choose, report.arms["old"].replicates) == ("new", None)
    assert "With no replicates of old" in report.conclusion


def test_one_lucky_seed_passes_no_margin_and_no_guardrail():
    def arm(*rates):
        return [
            rows(
                scores,
                output_tokens=lambda i, rate=rate: int(90 / rate) + i % 7,
                secondary=lambda i, scores=scores: {"tone": scores[i]},
            )
            for rate, scores in zip(rates, seeds(*rates), strict=True)
        ]

    secondary = (
        Secondary(name="tone", judge=JUDGE, margin=0.05),
        Secondary(name="tokens", measure="output_tokens", max_ratio=1.1),
        Secondary(name="longest", measure="output_tokens", quantile=0.9, margin=15),
    )
    steady, lucky = (
        replicated(
            {"old": arm(0.7, 0.7, 0.7), "new": arm(*rates)},
            shared=True,
            secondary=secondary,
            metric={"margin": 0.05},
        )
        for rates in ((0.7, 0.7, 0.7), (0.9, 0.6, 0.6))
    )
    assert (gate(steady, "not-worse").passed, gate(lucky, "not-worse").passed) == (True, False)
    assert {one.comparisons[0].guardrail for one in lucky.secondary.values()} == {"not_shown"}
    assert lucky.comparisons[0].interval_90[0] < -0.05


def test_no_arm_gains_by_the_outages_of_one_of_the_baselines_replicates():
    [scores] = seeds(0.7)
    report = replicated({"old": [scores, [None] * 200 + scores[200:]], "new": [scores, scores]})
    [found] = report.qualifying.comparisons
    assert (found.n, found.difference, report.decision.choose) == (200, 0, "old")
    assert report.arms["old"].status_counts == {"error": 200, "ok": 200}


def test_pass_at_k_is_worked_out_within_each_replicate():
    right, wrong = (rows([one] * 9) + rows([one] * 9, repeat=1) for one in (1, 0))
    report = replicated({"a": [right, wrong]}, metric={"aggregate": "pass_at_k", "k": 2})
    assert (report.arms["a"].score, report.arms["a"].replicates.scores) == (0.5, (1, 0))


def test_a_win_rate_pairs_each_replicate_with_the_baselines():
    arms = {"old": [[0.2] * 9, [0.6] * 9], "new": [[0.3] * 9, [0.5] * 9]}
    assert replicated(arms, metric={"aggregate": "win_rate"}).arms["new"].replicates.scores == (
        1,
        0,
    )


def test_replicates_may_differ_from_each_other_but_not_from_the_baselines():
    def run(model, prompt):
        return rows([1, 0] * 10, served_model=model, prompt_sha256=prompt)

    old = [run("m", "asks"), run("m", "tells")]
    assert "undeclared_difference" not in codes(replicated({"a": old, "b": old}, True))
    report = replicated({"a": old, "b": [old[0], run("other", "tells")]}, True)
    assert said(report, "undeclared_difference").arm == "b--2"


def test_ranks_allow_for_replicates():
    arms = {"a": seeds(0.4, 0.6), "b": seeds(0.5, 0.7), "c": seeds(0.6, 0.8)}
    assert {arm.rank_interval for arm in replicated(arms).arms.values()} == {(1, 3)}


@pytest.mark.parametrize(
    ("sizes", "options", "reason"),
    [
        ((2, 2), {"metric": {"aggregate": "median"}}, "cannot be median"),
        ((2, 3), {"shared": True}, "the same in every arm"),
        ((2, 3), {"judge": JudgeInfo("llm", pairwise=True)}, "as many replicates"),
    ],
)
def test_what_replicates_cannot_bear_is_refused(sizes, options, reason):
    with pytest.raises(InputError, match=reason):
        replicated({arm: [[1, 0]] * k for arm, k in zip("ab", sizes, strict=True)}, **options)


@pytest.mark.parametrize(("rates", "fires"), [((0.5, 0.5, 0.5), False), ((0.4, 0.5, 0.6), True)])
def test_repeats_that_differ_by_more_than_chance_are_called_replicates(rates, fires):
    arm = [row for k, one in enumerate(seeds(*rates)) for row in rows(one, repeat=k)]
    report = measured({"a": arm[:-1]})
    assert ("repeats_differ" in codes(report)) == fires
    assert not fires or "`replicates`" in said(report, "repeats_differ").message


def test_a_conclusion_without_replicates_says_so():
    assert measured({"a": [1, 0], "b": [0, 1]}).conclusion.endswith("(no replicates).")


def test_the_plan_says_whether_samples_or_replicates_would_help_more():
    assert more_of_what(None, 1_000, [3, 3], False).startswith("More replicates")
    assert more_of_what(None, 50, [10, 10], True).startswith("More samples")
    assert "no replicates" in more_of_what(None, 50, [1, 1], False)
    steady = replicated({"a": seeds(0.5) * 2, "b": seeds(0.6, seed=5) * 2})
    assert more_of_what(steady, 400, [2, 2], False).startswith(
        "More samples would help most. Going by the"
    )
    assert "If the replicates" in more_of_what(steady, 400, [2, 3], False)


def grid_of(cells):
    arms = {f"arm{i}": list(scores) for i, scores in enumerate(cells.values())}
    levels = (dict(zip("mqz", map(str, cell), strict=False)) for cell in cells)
    return arms, dict(zip(arms, levels, strict=True))


def test_the_known_answer_of_a_grid():
    cells = {
        (m, q): 1.0 * ((7 * I + m + 2 * q) % 11 < 5 + m + 3 * m * q) for m in (0, 1) for q in (0, 1)
    }
    arms, grid = grid_of(cells)
    report = measured(arms, grid=grid)
    assert [(one.kind, one.key, one.level, one.by_key) for one in report.effects] == [
        ("main", "m", "1", None),
        ("main", "q", "1", None),
        ("interaction", "m", "1", "q"),
    ]
    assert np.array([(one.difference, *one.interval) for one in report.effects]) == approx(
        np.array([(0.2250, 0.1394, 0.2961), (0.1250, 0.0044, 0.2375), (0.25, 0.0782, 0.4057)]),
        abs=5e-5,
    )
    assert "The effect of m depends on q" in report.conclusion


@pytest.mark.parametrize("shape", [(2, 3), (3, 3), (2, 2, 2), (3, 1)])
def test_keys_that_only_add_have_their_own_effects_and_no_interaction(shape):
    steps = np.random.default_rng(sum(shape)).random(len(shape)) / 10
    arms, grid = grid_of({cell: noise(30) / 2 + steps @ cell for cell in np.ndindex(shape)})
    effects = measured(arms, grid=grid).effects
    assert bool(effects) == (1 not in shape)
    for one in effects:
        main = steps["mqz".index(one.key)] * int(one.level)
        assert (one.difference, one.shown) == (
            (approx(main), True) if one.kind == "main" else (0, False)
        )
        assert one.p_adjusted >= one.p_value


def test_a_grids_effects_allow_for_earlier_tries():
    arms, grid = grid_of({(m, q): 1.0 * (30 + 8 * m > I) for m, q in np.ndindex(2, 2)})
    first, later = (measured(arms, grid=grid, tries=tries).effects[0] for tries in (3, 23))
    assert (first.shown, later.shown) == (True, False)
    assert later.p_adjusted == approx(21 * first.p_value)


def test_a_grids_effects_allow_for_replicates():
    _, grid = grid_of(dict.fromkeys(np.ndindex(2, 2), ()))
    arms = {
        arm: seeds(*((0.5, 0.8) if int(cell["m"]) else (0.5, 0.5))) for arm, cell in grid.items()
    }
    effect = replicated(arms, True, grid=grid).effects[0]
    assert (effect.difference > 0.1, effect.shown) == (True, False)
