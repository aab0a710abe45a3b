import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from evenhand.analysis.frames import SampleRow, sample_table
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.report import Report
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.summary import summary
from support.analysed import analysed, codes, paired, rows

LOSS = JudgeInfo("loss", scale=Scale(0, None, "lower"))


def two(*counts, **options):
    return analysed(dict(zip(("old", "new"), paired(*counts), strict=True)), **options)


def test_a_clear_gain_is_stated_with_its_interval_and_its_samples():
    old, new = paired(50, 20, 2, 24)
    report = analysed({"old": [*old, 1, 1, None, None], "new": [*new, None, None, 1, 1]})
    assert report.conclusion == (
        "new is better than old by 16.3 points (95% interval 7.1 to 26.2), on 98 of 100 samples. "
        "Only one version of each arm was tested (no replicates)."
    )
    assert "(+16.3 points, 95% interval 7.1 to 26.2, on 98 of 100 samples)" in report.decision.why
    assert (report.level, report.findings) == ("ok", ())


def test_a_loss_is_worded_without_signs():
    assert (
        "worse than old by 6.2 points (95% interval 0.5 to 12.4)" in two(100, 6, 16, 39).conclusion
    )


def test_ten_of_ten_against_seven_is_inconclusive_and_says_what_would_settle_it():
    report = two(7, 3, 0, 0)
    [comparison] = report.comparisons
    assert comparison.verdict == "inconclusive"
    assert 20 <= comparison.samples_needed <= 40
    assert f"about {comparison.samples_needed} samples would settle it" in report.conclusion


def test_equivalence_needs_a_margin_and_enough_samples():
    margin = {"margin": 0.05}
    assert two(500, 20, 20, 460, metric=margin).comparisons[0].verdict == "equivalent"
    assert two(500, 20, 20, 460).comparisons[0].verdict == "inconclusive"
    [small] = two(20, 2, 2, 16, metric=margin).comparisons
    assert small.verdict == "inconclusive"
    assert small.samples_needed > 40


def test_every_sample_has_one_status_in_every_arm():
    new = [
        *rows([1, None, 1, 1], status=lambda i: ["ok", "refused", None, "ok"][i]),
        *rows([1], sample_id="q4", input_sha256="another"),
        *rows([None], sample_id="q5", status="ok", input_sha256=None),
    ]
    report = analysed({"old": [1] * 7, "new": new[::-1]})
    statuses = {"q1": "refused", "q2": "unknown", "q4": "input_mismatch", "q5": "unscored"}
    assert report.excluded == {key: {"new": s} for key, s in (statuses | {"q6": "missing"}).items()}
    assert sum(report.arms["new"].status_counts.values()) == 7
    samples = sample_table(SampleRow(f"q{i}") for i in range(7))
    assert [one for one in samples["sample_id"] if one not in report.excluded] == ["q0", "q3"]


def test_the_last_row_of_an_id_counts_and_the_id_is_retried():
    arm = analysed({"a": rows([None, 1, 1]) + rows([1, None])}).arms["a"]
    assert (arm.status_counts, arm.n_retried) == ({"ok": 2, "error": 1}, 2)


def test_more_attempts_than_calls_is_a_retry():
    assert analysed({"a": rows([1, 0], calls=2, attempts=lambda i: 2 + i)}).arms["a"].n_retried == 1


def test_repeats_are_averaged_and_never_counted_as_samples():
    new = rows([1, 1]) + rows([0, None], repeat=1)
    report = analysed({"old": [0, 0], "new": new})
    assert (report.arms["new"].n, report.arms["new"].score) == (2, 0.75)
    assert report.full_set.arms["new"].score == 0.5
    assert report.comparisons[0].method == "paired t with two extra differences"


def test_lower_is_better_and_an_open_range_takes_the_worst_seen():
    old = [10 + i % 7 for i in range(30)]
    new = [score - 2 - i % 2 for i, score in enumerate(old[:-1])]
    report = analysed({"old": old, "new": [*new, None]}, judge=LOSS)
    assert report.comparisons[0].difference < 0
    assert (report.comparisons[0].verdict, report.worst_score) == ("better", 16)
    assert report.full_set.comparisons[0].regressed == ("q29",)


def test_the_median_ignores_an_outlier():
    old = [100 + i for i in range(41)]
    new = [score - 20 for score in old[:-1]] + [10**6]
    report = analysed({"old": old, "new": new}, judge=LOSS, metric={"aggregate": "median"})
    assert (report.arms["new"].score, report.comparisons[0].difference) == (100, -20)
    assert report.comparisons[0].verdict == "better"


def test_a_win_rate_counts_a_tie_as_half():
    arms = {"old": [5] * 40, "new": [4] * 28 + [5] * 8 + [900] * 4}
    report = analysed(arms, judge=LOSS, metric={"aggregate": "win_rate"})
    assert [arm.score for arm in report.arms.values()] == approx([0.5, 0.8])
    assert "better than old by 30 points" in report.conclusion


def test_under_a_pairwise_judge_the_baseline_stays_at_a_half():
    arms = {"old": [0.5] * 38 + [None, 0.5], "new": [1] * 30 + [0.25] * 8 + [0.5, None]}
    report = analysed(arms, judge=JudgeInfo("llm", pairwise=True))
    assert report.comparisons[0].verdict == "better"
    assert [arm.score for arm in report.full_set.arms.values()] == approx([0.5, 33 / 40])
    assert report.arms["old"].interval is None


def test_a_gain_that_sits_in_one_group_is_not_shown():
    columns = {"doc": lambda i: i // 10}
    assert two(20, 10, 0, 20).comparisons[0].verdict == "better"
    grouped = two(20, 10, 0, 20, columns=columns, metric={"cluster": "doc"})
    assert grouped.comparisons[0].verdict == "inconclusive"


def test_samples_with_no_group_are_each_their_own():
    report = two(20, 10, 0, 20, columns={"doc": lambda i: None}, metric={"cluster": "doc"})
    assert report.comparisons[0].verdict == "better"


def test_holm_takes_a_marginal_win_away_among_several_arms():
    old, new = paired(50, 14, 5, 31)
    report = analysed({"old": old, "new": new, "same": old})
    first = report.comparisons[0]
    assert "after correcting for the number of comparisons" in report.conclusion
    assert first.p_value < 0.05 < first.p_adjusted
    assert first.verdict == "inconclusive"


def test_the_ranking_names_the_arms_tied_with_the_best_and_their_cost():
    def right(k, cost):
        return rows([1] * k + [0] * (100 - k), cost_usd=cost)

    report = analysed({"a": right(40, 0.01), "b": right(79, 0.02), "c": right(80, 0.5)})
    ranks = [(rank.arm, rank.rank, rank.tied_with_best) for rank in report.ranking]
    assert ranks == [("c", 1, True), ("b", 2, True), ("a", 3, False)]
    assert "b (cost $2.00) may be as good" in report.conclusion
    assert "partly luck" in report.conclusion


def test_no_arm_is_singled_out_from_those_with_its_score():
    high, low = [1] * 80 + [0] * 20, [1] * 40 + [0] * 60
    shared = analysed({"a": rows(low), "b": rows(high), "c": rows(high[::-1])}).conclusion
    assert "b and c share the best score, 80%, and are ahead of every other arm" in shared
    level = analysed({name: rows(high) for name in "abc"}).conclusion
    assert "a, b and c all score 80%." in level


def test_checkpoints_make_a_curve_in_step_order_and_a_short_conclusion():
    steps = range(40, 0, -1)
    arms = {f"s{step}": [1] * step + [0] * (50 - step) for step in steps}
    report = analysed(arms, specs={f"s{step}": {"step": step} for step in steps})
    assert [(point.step, point.score) for point in report.curve[:2]] == [(1, 0.02), (2, 0.04)]
    assert len(report.conclusion) < 600
    assert codes(report) == ["underpowered"]


def test_a_breakdown_covers_the_intersection_and_pools_rare_values():
    columns = {"topic": lambda i: "odd" if i % 2 else None, "id": str}
    report = two(30, 5, 5, 10, columns=columns, metric={"breakdown": ("topic", "id")})
    sizes = [(part.value, part.arms["new"].n) for part in report.breakdown]
    assert sizes[:2] == [("(blank)", 25), ("odd", 25)]
    assert sizes[-1] == ("(all other values)", 20)


def test_labels_get_recall_macro_f1_and_confusion():
    true, said = "aaaabb", ["a", "a", "b", None, "b", "a"]
    arm = rows([1, 1, 0, 0, 1, 0], true_label=true.__getitem__, label=said.__getitem__)
    labels = analysed({"arm": arm}).arms["arm"].labels
    assert labels.confusion == {"a": {"a": 2, "b": 1, "(no label)": 1}, "b": {"a": 1, "b": 1}}
    assert labels.recall == {"a": 0.5, "b": 0.5}
    assert labels.macro_f1 == approx((4 / 7 + 2 / 4) / 2)


def test_an_answer_outside_the_labels_is_no_class():
    arm = rows([1, 0, 1], true_label="aab".__getitem__, label=["a", "(other)", "b"].__getitem__)
    assert analysed({"arm": arm}).arms["arm"].labels.macro_f1 == approx((2 / 3 + 1) / 2)


def test_a_row_that_stopped_early_keeps_its_score_at_later_steps():
    chains = [(1,), (0, 1), (None, 0), (0, 1)]
    arm = analysed({"a": rows([1, 1, 0, 1], step_scores=chains.__getitem__)}).arms["a"]
    assert [(step.n, step.score) for step in arm.steps] == [(4, 0.25), (4, 0.75)]


def test_cost_and_agent_rates_cover_failed_rows_too():
    used = {"calls": 2, "input_tokens": 9_000_001, "cost_usd": 0.5, "latency_s": lambda i: i}
    agent = {"cap_hit": lambda i: i == 0, "tool_uses": 5, "tool_errors": lambda i: i}
    arm = analysed({"a": rows([None, 1, 1], **used, **agent)}).arms["a"]
    assert (arm.cost.calls, arm.cost.usage.input_tokens, arm.cost.usd) == (6, 27_000_003, 1.5)
    assert (arm.cost.latency_median_s, arm.cost.usage.output_tokens) == (1, None)
    assert (arm.cap_hit_rate, arm.tool_error_rate) == approx((1 / 3, 0.2))


def test_one_arm_gets_a_score_and_no_verdict():
    report = analysed({"a": [1] * 6 + [0] * 3 + [None]})
    assert report.comparisons == ()
    assert report.conclusion.startswith("a scores 66.7% (95% interval 35.4% to 87.9%)")
    assert report.conclusion.endswith("it scores 60%.")


def test_with_no_judge_only_the_intersection_is_reported():
    report = analysed({"a": rows([None] * 5, status="ok"), "b": [1, 1, 1, 1, None]}, judge=None)
    assert (report.n_common, report.scale, report.comparisons) == (4, None, ())
    assert report.conclusion.startswith("4 of 5 samples are ok in every arm.")


def test_a_critical_finding_withholds_the_winner():
    old, new = paired(10, 30, 0, 10)
    report = analysed({"old": old, "new": rows(new, params={"temperature": 1})})
    assert report.level == "critical"
    assert "better" not in report.conclusion + summary(report)
    assert "| better |" not in markdown(report)


@pytest.mark.filterwarnings("error")
@settings(max_examples=30)
@given(
    st.lists(st.lists(st.sampled_from([0, 1, 1, 0.3, None]), max_size=9), min_size=1, max_size=5),
    st.sampled_from(["mean", "median", "win_rate"]),
    st.sampled_from([None, LOSS, JudgeInfo("j"), JudgeInfo("j", scale=Scale(None, None))]),
    st.sampled_from([None, "doc"]),
    st.integers(0, 9),
)
def test_any_results_give_a_report_that_adds_up_and_reads_back(arms, aggregate, judge, cluster, n):
    report = analysed(
        {f"arm{i}": scores for i, scores in enumerate(arms)},
        n=n,
        judge=judge,
        columns={"doc": lambda i: i % 3},
        metric={"aggregate": aggregate, "cluster": cluster, "margin": 0.1, "breakdown": ("doc",)},
    )
    assert all(sum(arm.status_counts.values()) == n for arm in report.arms.values())
    assert report.n_common + len(report.excluded) == n
    # JSON has no NaN, so one would come back as None.
    assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report
    assert "nan" not in markdown(report) + summary(report)


@pytest.mark.parametrize("seed", range(20))
def test_a_clean_study_raises_no_warning(seed):
    rng = np.random.default_rng(seed)
    n, repeats = int(rng.choice([40, 100, 400])), int(rng.choice([1, 3]))
    difficulty, chars = rng.uniform(0.2, 0.8, n), rng.integers(50, 3000, n)
    tokens = (chars / rng.uniform(3, 5, n)).astype(int)
    failing = int(rng.integers(n))

    def arm(name):
        return [
            row
            for repeat in range(repeats)
            for row in rows(
                [None if i == failing else int(rng.random() < difficulty[i]) for i in range(n)],
                repeat=repeat,
                params={"temperature": 0.7, "seed": repeat},
                output=lambda i: f"{rng.random()}" + "x" * rng.integers(100, 300),
                request_sha256=lambda i: f"request {i}",
                prompt_sha256=lambda i: f"prompt {i}",
                prompt_chars=chars.__getitem__,
                prompt_tokens=tokens.__getitem__,
                served_model="m-1",
                called_at=f"2026-01-0{1 + len(name)}T10:00:00Z",
            )
        ]

    specs = {name: {"model_id": "m", "route": name} for name in ("a", "bb")}
    report = analysed({name: arm(name) for name in specs}, specs=specs, varies=("route",))
    assert report.level == "ok", report.findings
