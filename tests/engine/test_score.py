import json
from collections import Counter

import pytest
from PIL import Image

from evenhand.config.judge import Judge
from evenhand.config.study import Failures
from evenhand.core.errors import InputError
from evenhand.core.files import write_lines
from evenhand.core.records.results import Result, Step
from evenhand.engine import score
from evenhand.judges import Sample, accept, load_judge
from evenhand.judges.scoring import Scorer
from support.data import DATA, needs_data
from support.judging import builtin, frozen, own, samples_of, scored, scores_of

SAMPLES = samples_of([("1 + 1", "2"), ("2 + 2", "4"), ("3 + 3", "6"), ("4 + 4", "8")])
ROWS = ["A: 1 A: 2", "A: 5", "six", Result(sample_id="s4", status="timeout", reason="slow")]


def run(folder, judge, samples, rows, **keys):
    workspace, study = frozen(folder, judge, samples, {"a": rows}, **keys)
    score.run(workspace, study)
    return scores_of(workspace)


@pytest.mark.parametrize(
    ("policy", "third"), [("invalid_output", ("invalid_output", None)), ("wrong", ("ok", 0))]
)
def test_every_result_gets_a_score_by_the_failure_policy(tmp_path, policy, third):
    keys = {"extract": r"A: (\d)", "failures": {"unparsable": policy}}
    scores = run(tmp_path, {"name": "exact"}, SAMPLES, ROWS, **keys)
    assert [(s.status, s.score) for s in scores] == [("ok", 1), ("ok", 0), third, ("timeout", None)]
    assert [s.answer for s in scores] == ["2", "5", None, None]
    assert scores[2].reason.startswith("unparsable") and scores[3].reason == "slow"


def test_wrong_is_the_worst_end_of_the_range(tmp_path):
    assert (
        scored(
            Scorer(builtin("drift"), failures=Failures(unparsable="wrong")), SAMPLES[0], ""
        ).score
        == 200
    )
    config = own(tmp_path, "@judge(low=None)\ndef mine(sample, reply): ...")
    with pytest.raises(InputError, match="no worst score"):
        Scorer(load_judge(Judge(**config)), failures=Failures(unparsable="wrong"))


def test_each_answer_step_and_each_repeat_is_scored(tmp_path):
    steps = (
        Step("answer", "A: 4"),
        Step("critique", "A: 4 is off"),
        Step("answer", "hm"),
        Step("answer", status="error"),
        Step("answer", "A: 5"),
    )
    rows = [
        Result(sample_id="s2", repeat=n, status="ok", output="A: 5", steps=steps) for n in (0, 1)
    ]
    scores = run(tmp_path, {"name": "number"}, SAMPLES, rows, extract="A: (.)")
    assert [(s.repeat, s.step_scores) for s in scores] == [(n, (1, None, None, 0)) for n in (0, 1)]


def test_each_edit_in_a_chain_is_held_against_the_frozen_input(tmp_path):
    scene = Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50)
    turned = scene.rotate(90)
    given = accept(inputs={"0.png": scene}, files={"1.png": turned}, box=[8, 8, 16, 16])
    (source,), (edit,) = given.sample.files, given.reply.files
    steps = tuple(Step("answer", files=(file,)) for file in (edit, edit, source))
    row = Result(sample_id="control", status="ok", files=(source,), steps=steps)
    workspace, study = frozen(tmp_path, {"name": "drift"}, [given.sample], {"a": [row]})
    workspace.frozen_store().put(given.reply.read(source), source.name, "image/png")
    workspace.arm_store("a").put(given.reply.read(edit), edit.name, "image/png")
    score.run(workspace, study)
    first, second, third = scores_of(workspace)[0].step_scores
    assert first == second > 10 and third == 0


def test_labels_are_learned_and_a_missing_answer_keeps_its_true_label(tmp_path):
    samples = samples_of([("?", "spam"), ("!", "ham")])
    scores = run(tmp_path, {"name": "label"}, samples, ["=ham", "hm"], extract="=(.*)")
    assert [(s.label, s.true_label) for s in scores] == [("ham", "spam"), ("(other)", "ham")]


def test_a_crash_names_the_sample_and_leaves_no_old_scores(tmp_path):
    run(tmp_path, {"name": "exact"}, SAMPLES, ["2", "x"])
    judge = own(tmp_path, "def mine(sample, reply):\n    return int(reply.text) == 2")
    with pytest.raises(InputError, match=r'"s2": ValueError.*own_judges.py, line 3'):
        run(tmp_path, judge, SAMPLES, ["2", "x"])
    assert not list((tmp_path / "out/scores").iterdir())


def test_results_of_other_samples_stop_the_stage(tmp_path):
    workspace, study = frozen(tmp_path, {"name": "exact"}, SAMPLES, {"a": ROWS})
    write_lines(workspace.samples, SAMPLES[1:])
    with pytest.raises(InputError, match='holds sample "s1"'):
        score.run(workspace, study)


@needs_data
@pytest.mark.parametrize(
    ("system", "right", "unanswered"),
    [
        ("6b_finetuning", 286, 4),
        ("6b_verification", 515, 1),
        ("175b_finetuning", 458, 5),
        ("175b_verification", 742, 1),
    ],
)
def test_number_gives_the_published_gsm8k_labels(system, right, unanswered):
    with (DATA / "gsm8k" / "example_model_solutions.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    scorer = Scorer(builtin("number"), "A: (.*)")
    scores = [
        scored(
            scorer, Sample("s", None, row["ground_truth"].split("A: ")[-1]), row[system]["solution"]
        )
        for row in rows
    ]
    assert [s.score == 1 for s in scores] == [row[system]["is_correct"] for row in rows]
    assert sum(s.score == 1 for s in scores) == right
    assert sum(s.status != "ok" for s in scores) == unanswered


@needs_data
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("word_sorting.direct", {1: 126, 0: 124}),
        ("word_sorting.cot", {1: 101, 0: 3, None: 146}),
        ("snarks.direct", {1: 109, 0: 69}),
        ("snarks.cot", {1: 106, 0: 69, None: 3}),
    ],
)
def test_exact_gives_the_published_bbh_figures(name, counts):
    rows = json.loads((DATA / "bbh" / f"{name}.json").read_bytes())["outputs"]
    pattern = r"(?m)the answer is (.*?)\.?$" if name.endswith("cot") else None
    scorer = Scorer(builtin("exact"), pattern)
    scores = [scored(scorer, Sample("s", None, row["target"]), row["prediction"]) for row in rows]
    assert Counter(s.score for s in scores) == counts
