"""A tool's log gives that tool's own figure, or a stop that says why not."""

import json
import math
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.data.results.inspect_reducers import reducer
from support.comparing import write_rows

TIME = "2025-03-01T10-00-00.000000"
N = 8


def document(i, **logged):
    arguments = {"gen_args_0": {"arg_0": f"Line {i}", "arg_1": " end"}}
    line = {"doc_id": i, "doc": {"text": f"Line {i}"}, "target": "7", "arguments": arguments}
    return line | {"resps": [[["-1", "False"]]], "filtered_resps": [], "filter": "none"} | logged


def generated(i, draws, **logged):
    arguments = {"gen_args_0": {"arg_0": f"Line {i}", "arg_1": {"temperature": 0.7}}}
    return document(i, arguments=arguments, resps=[draws], **logged)


def harness(folder, lines, run=None, task="poems"):
    folder.mkdir(exist_ok=True)
    write_rows(folder / f"samples_{task}_{TIME}.jsonl", lines)
    if run:
        (folder / f"results_{TIME}.json").write_text(json.dumps(run), encoding="utf-8")
    return folder


def summed_by(how, figure, **entry):
    metric = {"metric": "own", "aggregation": how} | entry
    return {
        "results": {"poems": {"own,none": figure}},
        "configs": {"poems": {"metric_list": [metric]}},
    }


@pytest.mark.parametrize("flags", [(), ("--better=lower",), ("--better=higher",)])
def test_the_lower_perplexity_is_the_better_one(compare, tmp_path, flags):
    poor, good = (
        harness(tmp_path / name, [document(i, perplexity=-loss - i / 100) for i in range(N)])
        for name, loss in (("poor", 3), ("good", 1))
    )
    ran = compare(*flags, poor=poor, good=good)
    assert ran.report["comparisons"][0]["verdict"] == "better"
    assert ran.scores == pytest.approx([3.035, 1.035])
    assert f"perplexity of good is {math.exp(1.035):.3g}" in ran.out


@pytest.mark.parametrize(
    ("metric", "figure"),
    [("word_perplexity", 1), ("byte_perplexity", 1), ("bits_per_byte", 1 / math.log(2))],
)
def test_a_longer_document_counts_for_more_in_a_weighted_metric(compare, tmp_path, metric, figure):
    pairs = [(-2.0, 1), (-30.0, 10), (-4.0, 25)]
    log = harness(tmp_path / "a", [document(i, **{metric: pair}) for i, pair in enumerate(pairs)])
    ran = compare(a=log, b=log)
    assert ran.scores[0] == pytest.approx(figure)
    assert ran.report["protocol"]["judge"]["scale"] == {
        "low": None,
        "high": None,
        "better": "lower",
    }


def test_the_brier_score_is_worked_out_from_the_chances(compare, tmp_path):
    log = harness(tmp_path / "a", [document(i, brier_score=[i, [0.8, 0.2]]) for i in range(2)])
    assert compare(a=log, b=log).scores[0] == pytest.approx((0.08 + 1.28) / 2)


def test_a_perplexity_that_is_no_pair_is_named(compare, tmp_path):
    log = harness(tmp_path / "a", [document(0, word_perplexity=3)])
    assert compare(a=log, b=log).refused("row 1", "not the pair")


def test_a_metric_of_the_whole_corpus_is_passed_over_or_refused(compare, tmp_path):
    log = harness(tmp_path / "a", [document(i, f1=[1, i % 2], acc=i % 2) for i in range(N)])
    assert compare(a=log, b=log).scores[0] == 0.5
    assert compare("--score=f1", a=log, b=log).refused("only over all documents", "acc,none")


def test_a_direction_is_read_from_the_tasks_config(compare, tmp_path):
    run = summed_by("mean", 3.5, higher_is_better=False)
    log = harness(tmp_path / "a", [document(i, own=i) for i in range(N)], run)
    assert compare(a=log, b=log).report["protocol"]["judge"]["scale"]["better"] == "lower"


def test_an_aggregation_that_is_no_mean_stops_until_one_is_chosen(compare, tmp_path):
    lines = [document(i, own=value) for i, value in enumerate((1, 2, 9))]
    log = harness(tmp_path / "a", lines, summed_by("median", 2))
    assert compare(a=log, b=log).refused("median", "gives 2", "is 4", "--aggregate")
    assert compare("--aggregate=median", a=log, b=log).scores[0] == 2
    harness(log, lines, summed_by("def average(items): ...", 4))
    assert compare(a=log, b=log).scores[0] == 4


def test_tasks_whose_metrics_run_opposite_ways_are_not_averaged(compare, tmp_path):
    log = harness(tmp_path / "a", [document(i, acc=1) for i in range(N)])
    harness(log, [document(i, perplexity=-2, acc=0) for i in range(2)], task="songs")
    assert compare(a=log, b=log).refused("perplexity", "cannot be averaged")
    pooled = compare("--score=acc", a=log, b=log)
    assert pooled.scores[0] == 0.8 and "--tasks task" in pooled.out
    assert compare("--score=acc", "--tasks=task", a=log, b=log).scores[0] == 0.5


def test_every_draw_is_judged_and_the_harnesss_vote_is_kept(compare, tmp_path):
    lines = [generated(i, ["", "7", "7", "9"], exact_match=1) for i in range(N)]
    log = harness(tmp_path / "a", lines)
    assert compare(a=log, b=log).scores[0] == 1
    log = harness(log, [line | {"resps": [["5", "7", "7"]]} for line in lines])
    ran = compare("--judge=exact", a=log, b=log)
    assert ran.scores[0] == pytest.approx(2 / 3)
    assert ran.report["arms"]["a"]["row_counts"] == {"ok": 3 * N}


def older(line):
    kept = {key: value for key, value in line.items() if key != "filter"}
    return kept | {"arguments": [list(each.values()) for each in line["arguments"].values()]}


@pytest.mark.parametrize("given", ["model__x_poems.jsonl", "results.json", "."])
def test_an_older_run_is_one_array_with_its_filters_in_turn(compare, tmp_path, given):
    lines = [generated(i, ["7"], exact_match=int(i < right)) for right in (2, 6) for i in range(N)]
    filters = [{"name": "strict"}, {"name": "loose"}]
    run = {
        "results": {"poems": {"exact_match,strict": 0.25, "exact_match,loose": 0.75}},
        "configs": {"poems": {"filter_list": filters}},
    }
    (folder := tmp_path / "run").mkdir()
    for name, value in (("model__x_poems.jsonl", [*map(older, lines)]), ("results.json", run)):
        (folder / name).write_text(json.dumps(value, indent=2), encoding="utf-8")
    assert compare(a=folder / given, b=folder).scores == [0.25, 0.25]
    assert compare("--score=loose", a=folder / given, b=folder).scores == [0.75, 0.75]


def test_an_older_and_a_newer_log_of_one_task_are_alike(compare, tmp_path):
    lines = [document(i, acc=i % 2) for i in range(N)]
    old = write_rows(tmp_path / "old.jsonl", (dict(sorted(older(x).items())) for x in lines))
    ran = compare(a=old, b=harness(tmp_path / "new", lines))
    assert (ran.scores, ran.codes) == ([0.5, 0.5], set())


def test_totals_without_samples_say_which_flag_was_left_out(compare, tmp_path):
    log = harness(tmp_path / "a", [], summed_by("mean", 1))
    next(log.glob("samples_*")).unlink()
    assert compare(a=log, b=log).refused("--log_samples")


def inspect(path, epochs, reducers, task="sums", **more):
    """`epochs` has a text for each sample, with a letter for each epoch's grade."""
    samples = [
        {
            "id": i,
            "epoch": epoch + 1,
            "input": f"{task} {i}",
            "target": "C",
            "output": {"choices": [{"message": {"role": "assistant", "content": grades[epoch]}}]},
            "scores": {"match": {"value": grades[epoch]}},
            "model_usage": {"m": {"output_tokens": 5}},
        }
        for epoch in range(len(epochs[0]))
        for i, grades in enumerate(epochs)
    ]
    config = {"epochs": len(epochs[0]), "epochs_reducer": reducers}
    spec = {"model": "m", "task": task, "config": config}
    log = {"version": 2, "status": "success", "eval": spec, "samples": samples} | more
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(log), encoding="utf-8")
    return path


EPOCHS = ["CII", "ICC", "III", "CCC"]


@pytest.mark.parametrize(
    ("how", "figure"),
    {"mean": 0.5, "max": 0.75, "mode": 0.5, "at_least_3": 0.25, "pass_at_2": 2 / 3}.items(),
)
def test_a_reducer_gives_inspects_figure(compare, tmp_path, how, figure):
    log = inspect(tmp_path / "a.json", EPOCHS, [how])
    ran = compare(a=log, b=log)
    assert ran.scores[0] == pytest.approx(figure)
    assert ran.report["arms"]["a"]["cost"]["usage"]["output_tokens"] == 60


@given(st.lists(st.sampled_from([0, 0.5, 1]), min_size=3, max_size=7), st.integers(1, 3))
def test_the_counting_reducers_agree_with_trying_every_draw(scores, k):
    draws = list(combinations([score == 1 for score in scores], k))
    assert reducer(f"pass_at_{k}", {})("q", scores) == pytest.approx(fmean(map(any, draws)))
    assert reducer(f"pass_k_{k}", {})("q", scores) == pytest.approx(fmean(map(all, draws)))


def test_a_reducer_of_the_users_own_needs_the_logs_results(compare, tmp_path):
    log = inspect(tmp_path / "a.json", EPOCHS, ["last"])
    assert compare(a=log, b=log).refused('"last"', "--judge")
    assert compare("--judge=exact", a=log, b=log).scores[0] == 0.5
    samples = [{"sample_id": i, "value": grade} for i, grade in enumerate("IIIC")]
    reductions = [{"scorer": "match", "reducer": "last", "samples": samples}]
    inspect(log, EPOCHS, ["last"], reductions=reductions)
    assert compare(a=log, b=log).scores[0] == 0.25


def test_one_of_several_reducers_is_chosen_and_unlike_ones_are_no_fair_pair(compare, tmp_path):
    both = inspect(tmp_path / "a.json", EPOCHS, ["mean", "max"])
    assert "match,max" in compare(a=both, b=both).out
    assert compare("--score=max", a=both, b=both).scores[0] == 0.75
    best = inspect(tmp_path / "b.json", EPOCHS, ["max"])
    assert "undeclared_difference" in compare(a=both, b=best).codes


def test_a_metric_that_is_no_mean_stops(compare, tmp_path):
    results = {"scores": [{"name": "match", "metrics": {"f_score": {"value": 0.3}}}]}
    log = inspect(tmp_path / "a.json", ["C", "I"], None, results=results)
    assert compare(a=log, b=log).refused("f_score", "0.3", "0.5")
    assert compare("--aggregate=mean", a=log, b=log).scores[0] == 0.5


def test_a_folder_of_inspect_logs_is_a_suite(compare, tmp_path):
    folder = inspect(tmp_path / "logs" / "1.json", ["C", "C", "C", "I"], None).parent
    inspect(folder / "2.json", ["I", "I"], None, task="evals/poems")
    assert compare(a=folder, b=folder).refused("--tasks task")
    ran = compare("--tasks=task", a=folder, b=folder)
    assert (ran.scores[0], list(ran.report["tasks"])) == (0.375, ["sums", "poems"])
    inspect(folder / "3.json", ["I"], None)
    assert compare("--tasks=task", a=folder, b=folder).refused("3.json", "same task")
