import json

import pytest

import evenhand
from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.data.results import read_tool_log
from evenhand.data.results.recording import Wanted
from support.calling import question, real_run
from support.comparing import FIXTURES, sums


def play(root, rows, requests, **outputs):
    (root / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    model = {"provider": "recorded", "base_url": None, "outputs": {"path": "rows.jsonl", **outputs}}
    return real_run(root, requests, {"model": model})


def test_a_row_is_found_by_id_and_a_missing_or_empty_one_is_a_status(tmp_path):
    rows = [{"sample_id": "q1", "output": " \n"}, {"sample_id": "q0", "output": 42}]
    done = play(tmp_path, rows, 3)
    assert [got.status for got in done] == ["ok", "invalid_output", "error"]
    assert (done[0].output, done[0].served_model) == ("42", "m")


def test_an_output_keeps_its_white_space(tmp_path):
    assert play(tmp_path, [{"sample_id": "q0", "output": "  a\n"}], 1)[0].output == "  a\n"


def test_a_row_with_no_id_is_found_by_the_question_in_its_prompt(tmp_path):
    rows = [{"asked": "Q: example\nQ: q0", "said": "yes"}]
    keys = {"columns": {"prompt": "asked", "output": "said"}, "prompt_extract": "Q: (.*)"}
    assert play(tmp_path, rows, 1, **keys)[0].output == "yes"


def test_several_rows_go_to_the_repeats_in_turn_and_none_is_played_twice(tmp_path):
    rows = [{"prompt": "q0", "output": output} for output in "ab"]
    done = play(tmp_path, rows, [question(0, repeat=repeat) for repeat in (0, 1, 0, 2)])
    assert [got.output for got in done] == ["a", "b", "a", ""]
    assert done[-1].status == "error"


@pytest.mark.parametrize(
    ("row", "keys", "said"),
    [
        ({"sample_id": "q0", "text": "a"}, {}, "needs `output`.*model.outputs.columns"),
        ({"output": "a"}, {}, "`sample_id` or `prompt`"),
        ({"prompt": "q0", "output": "a"}, {"prompt_extract": "("}, "no regular expression"),
        ({"prompt": "q0", "output": "a"}, {"sha256": "0" * 64}, "sha256"),
    ],
)
def test_a_table_that_cannot_be_played_is_refused(tmp_path, row, keys, said):
    with pytest.raises(InputError, match=said):
        play(tmp_path, [row], 1, **keys)


def test_a_recorded_model_needs_a_table(tmp_path):
    with pytest.raises(InputError, match=r"Set model\.outputs\.path"):
        real_run(tmp_path, 1, {"model": {"provider": "recorded"}})


@pytest.mark.parametrize("log", ["lm-eval/{}", "inspect/{}.eval"])
def test_other_tools_logs_play_as_arms_and_score_as_in_compare(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs = {arm: FIXTURES / log.format(arm) for arm in ("shaky", "steady")}
    expected = evenhand.compare(arms=logs, judge="number").report
    arms = {
        arm: {"model": {"provider": "recorded", "id": f"their-{arm}", "outputs": {"path": path}}}
        for arm, path in logs.items()
    }
    samples = [row | {"sample_id": f"mine-{n}"} for n, row in enumerate(sums(expected.n_common))]
    played = evenhand.run({"samples": samples, "arms": arms, "judge": "number"}).report
    assert [arm.score for arm in played.arms.values()] == [a.score for a in expected.arms.values()]
    assert played.level != "critical"
    assert played.comparisons[0].interval == expected.comparisons[0].interval


def test_a_logs_id_that_stands_for_another_question_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = FIXTURES / "inspect/steady.eval"
    first = next(read_tool_log(Wanted(source=Source(path=str(path)))).samples())
    samples = [{"sample_id": first.sample_id, "prompt": "Is it raining?", "reference": "no"}]
    model = {"provider": "recorded", "id": "m", "outputs": {"path": path}}
    with pytest.raises(InputError, match="and the study's asks \"Is it raining"):
        evenhand.run({"samples": samples, "arms": {"theirs": {"model": model}}})


@pytest.mark.parametrize("key", ["sample_id", "prompt", "question"])
def test_a_list_of_outputs_is_played_as_draws_and_an_aborted_one_is_an_error(tmp_path, key):
    rows = [{key: "q0", "output": ["a", "b"], "finish_reason": ["stop", "abort"]}]
    done = play(tmp_path, rows, [question(0, repeat=repeat) for repeat in (0, 1)])
    assert [(got.output, got.status) for got in done] == [("a", "ok"), ("b", "error")]
