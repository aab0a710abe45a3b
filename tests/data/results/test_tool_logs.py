"""Logs that Inspect and lm-evaluation-harness wrote; fixtures/make.py says what is in them."""

import json
import shutil
import zipfile

import pytest

from evenhand.data.results import inspect_archive
from support.comparing import FIXTURES, sums, write_rows

INSPECT, LM_EVAL = FIXTURES / "inspect", FIXTURES / "lm-eval"
STEADY, SHAKY = INSPECT / "steady.eval", INSPECT / "shaky.eval"
FLEXIBLE = ("--score", "flexible")


def log_of(run):
    [path] = (LM_EVAL / run).glob("samples_*")
    return path


def steady_log():
    return json.loads((INSPECT / "steady.json").read_text(encoding="utf-8"))


def saved(folder, log):
    path = folder / "log.json"
    path.write_text(json.dumps(log | {"eval": log["eval"] | {"model_base_url": "x"}}), "utf-8")
    return path


def numbered(first):
    return [sample | {"sample_id": i} for i, sample in enumerate(sums(12), first)]


@pytest.mark.parametrize("steady", [STEADY, INSPECT / "steady.json"])
@pytest.mark.parametrize("flags", [(), ("--judge", "number")])
def test_inspect_logs_need_no_samples_and_keep_their_failures(compare, steady, flags):
    ran = compare(*flags, steady=steady, shaky=SHAKY)
    assert ran.scores == pytest.approx([0.9, 0.6])
    assert ran.report["excluded"] == {"11": {"shaky": "invalid_output"}, "12": {"shaky": "error"}}
    assert ran.report["arms"]["shaky"]["params"] == {"max_tokens": 16, "temperature": 0}
    assert ran.report["protocol"]["arms"][1]["model_id"] == "openai-api/local/shaky"
    assert any("fell over" in reason for reason in ran.report["arms"]["shaky"]["reasons"])
    assert ran.exit == 1 and "truncated_outputs" in ran.codes


def test_scoring_truncated_outputs_gives_inspects_own_accuracy(compare):
    ran = compare("--truncated", "score", steady=STEADY, shaky=SHAKY)
    assert ran.scores[1] == pytest.approx(6 / 11)


def test_epochs_are_repeats(compare):
    ran = compare(steady=STEADY, shaky=INSPECT / "epochs.eval")
    assert ran.report["arms"]["shaky"]["row_counts"]["ok"] == 30
    assert ran.report["n_common"] == 10 and "conflicting_rows" not in ran.codes


@pytest.mark.parametrize(
    ("first", "path"),
    [(STEADY, lambda run: INSPECT / f"{run}.eval"), (log_of("steady"), log_of)],
    ids=["inspect", "lm-eval"],
)
class TestAudit:
    @pytest.mark.parametrize(("run", "key"), [("warm", "temperature"), ("prompted", "prompt")])
    def test_a_recorded_difference_must_be_declared(self, compare, first, path, run, key):
        ran = compare("--judge=number", a=first, b=path(run))
        assert (ran.exit, ran.codes) == (2, {"undeclared_difference"}) and key in ran.out
        assert compare("--judge=number", "--varies", key, a=first, b=path(run)).exit == 0

    def test_another_question_under_one_id_is_a_mismatch(self, compare, first, path):
        ran = compare("--judge=number", a=first, b=path("other-question"))
        assert ran.counts("b") == {"ok": 11, "input_mismatch": 1}

    def test_one_run_given_twice_is_identical(self, compare, first, path):
        assert compare("--judge=number", a=first, b=path("steady")).codes == {"identical_arms"}

    def test_inputs_are_held_against_a_samples_file(self, compare, first, path):
        start, arms = int(first == STEADY), {"a": first, "b": path("shaky")}
        assert "input_mismatch" not in compare(samples=numbered(start), **arms).codes
        assert "input_mismatch" in compare(samples=numbered(1 - start), **arms).codes


def test_the_first_scorer_is_taken_and_the_others_are_named(compare):
    arms = {"a": INSPECT / "two-scorers.eval", "b": SHAKY}
    ran = compare(**arms)
    assert ran.report["protocol"]["judge"]["name"] == "match" and "includes" in ran.out
    assert compare("--score", "includes", **arms).refused("shaky.eval", "match")


def test_metadata_are_columns(compare):
    ran = compare("--breakdown", "odd", a=STEADY, b=SHAKY)
    assert {each["value"] for each in ran.report["breakdown"]} == {"0", "1"}


@pytest.mark.parametrize("item", ["judge", "strategy"])
def test_another_scorer_or_solver_must_be_declared(compare, tmp_path, item):
    log = steady_log()
    if item == "judge":
        log["eval"]["scorers"][0]["options"] = {"location": "any"}
    else:
        log["plan"]["steps"].append({"solver": "self_critique"})
    assert compare(a=STEADY, b=saved(tmp_path, log)).codes == {"undeclared_difference"}
    assert compare("--varies", item, a=STEADY, b=saved(tmp_path, log)).exit == 0


def test_samples_that_no_run_reached_are_missing(compare, tmp_path):
    log = steady_log()
    path = saved(tmp_path, log | {"samples": log["samples"][:9]})
    assert compare(a=path, b=path).counts("a") == {"ok": 9, "missing": 3}


def test_keys_and_call_settings_in_a_log_reach_no_report(compare, tmp_path):
    log = steady_log()
    log["eval"]["model_args"] = {"api_key": "sk-planted"}
    for event in (event for sample in log["samples"] for event in sample["events"]):
        if event["event"] == "model":
            event["config"] |= {"extra_headers": {"key": "sk-planted"}, "max_connections": 3}
    ran = compare(a=STEADY, b=saved(tmp_path, log))
    assert ran.exit == 0 and "sk-planted" not in json.dumps(ran.report) + ran.out


def test_reasoning_attachments_and_scores_with_several_values_are_read(compare, tmp_path):
    log = steady_log()
    for sample in log["samples"]:
        message = sample["output"]["choices"][0]["message"]
        sample["attachments"] = {"k": message["content"]}
        message["content"] = [
            {"type": "reasoning", "reasoning": "maybe 7"},
            {"type": "text", "text": "attachment://k"},
        ]
        sample["scores"] = {"match": {"value": {"form": "C", "sense": "P"}}}
    path = saved(tmp_path, log)
    assert compare("--judge=number", a=STEADY, b=path).scores == pytest.approx([11 / 12] * 2)
    assert compare("--score=sense", a=path, b=path).scores == [0.5, 0.5]


def test_an_older_deflated_archive_with_no_header_is_read(compare, tmp_path):
    names = [name for name in inspect_archive.member_names(STEADY) if name != "header.json"]
    with zipfile.ZipFile(tmp_path / "old.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in inspect_archive.read_members(STEADY, names):
            archive.writestr(name, data)
    assert compare(a=tmp_path / "old.eval", b=SHAKY).scores == pytest.approx([0.9, 0.6])


@pytest.mark.parametrize(
    ("log", "damage"),
    [
        (STEADY, lambda data: data[:9000]),
        (STEADY, lambda data: data[:2000] + bytes(50) + data[2050:]),
        (INSPECT / "steady.json", lambda data: data[:9000]),
        (log_of("steady"), lambda data: data[:9000]),
    ],
)
def test_a_damaged_log_is_named(compare, tmp_path, log, damage):
    path = tmp_path / log.name
    path.write_bytes(damage(log.read_bytes()))
    assert compare(a=path, b=log).refused(str(path))


def test_a_log_with_no_samples_is_refused(compare, tmp_path):
    assert compare(a=STEADY, b=saved(tmp_path, steady_log() | {"samples": None})).refused(
        "no samples"
    )


def test_an_archive_of_something_else_is_refused(compare, tmp_path):
    with zipfile.ZipFile(tmp_path / "other.eval", "w") as archive:
        archive.writestr("notes.txt", "hello")
    assert compare(a=STEADY, b=tmp_path / "other.eval").refused("header.json")


def test_a_member_past_the_size_limit_is_refused(compare, monkeypatch):
    monkeypatch.setattr(inspect_archive, "MAX_MEMBER_BYTES", 100)
    assert compare(a=STEADY, b=SHAKY).refused("unpacks to over")


def test_a_folder_must_hold_one_inspect_log(compare, tmp_path):
    assert compare(a=STEADY, b=INSPECT).refused("Give one")
    shutil.copy(SHAKY, tmp_path)
    assert compare(a=STEADY, b=tmp_path).scores == pytest.approx([0.9, 0.6])


@pytest.mark.parametrize(
    "path",
    [log_of, lambda run: LM_EVAL / run, lambda run: next((LM_EVAL / run).glob("results_*"))],
    ids=["samples", "folder", "results"],
)
def test_lm_eval_gives_its_own_figures(compare, path):
    ran = compare(*FLEXIBLE, steady=path("steady"), shaky=path("shaky"))
    assert (ran.exit, ran.scores) == (0, pytest.approx([11 / 12, 8 / 12]))
    assert ran.report["arms"]["shaky"]["params"] == {
        "max_tokens": 16,
        "stop": ["\n"],
        "temperature": 0,
    }
    assert ran.report["protocol"]["arms"][1]["model_id"] == "shaky"


def test_a_filter_that_finds_no_answer_is_a_failure_unless_it_is_declared_wrong(compare):
    arms = {"steady": log_of("steady"), "shaky": log_of("shaky")}
    assert compare(**arms).counts("steady") == {"ok": 6, "invalid_output": 6}
    assert compare("--unparsable=wrong", **arms).scores == pytest.approx([5 / 12, 4 / 12])


def test_multiple_choice_has_scores_and_no_outputs(compare):
    arms = {"steady": log_of("choose-steady"), "shaky": log_of("choose-shaky")}
    ran = compare("--score", "acc_norm", **arms)
    assert (ran.exit, ran.scores) == (0, pytest.approx([11 / 12, 8 / 12]))
    assert compare("--judge", "exact", **arms).refused("no outputs")


def test_the_tasks_of_one_run_are_pooled_and_several_runs_are_refused(compare, tmp_path):
    for run in ("steady", "shaky"):
        log = shutil.copytree(LM_EVAL / run, tmp_path / run) / log_of(run).name
        rows = map(json.loads, log.read_text(encoding="utf-8").splitlines())
        other = log.with_name(log.name.replace("sums", "more"))
        write_rows(other, (row | {"doc": row["doc"] | {"part": 2}} for row in rows))
    ran = compare(*FLEXIBLE, "--breakdown=task", a=tmp_path / "steady", b=tmp_path / "shaky")
    assert (ran.exit, ran.report["n_common"]) == (0, 24)
    assert {each["value"] for each in ran.report["breakdown"]} == {"sums", "more"}
    assert compare(a=LM_EVAL, b=tmp_path / "shaky").refused("several runs")
