"""`evenhand plan` and `evenhand run`, through real DVC, on a scripted server."""

import hashlib
import json

import pytest
from aiohttp import web

from support.scripted import chat_reply
from support.servers import free_port
from support.studies import SAMPLES, new_calls, reader


def test_a_run_records_what_was_sent_and_ends_on_the_conclusion(here, study, server):
    ran = here("run").exits(0)
    assert "few-shot is better than zero-shot by 66.7 points" in ran.text
    assert "sent temperature=0.0, max_tokens=256, seed=0" in ran.text
    assert len(server.calls) == 60
    row, sample = study.results("few-shot")[0], SAMPLES[0]
    assert row["input_sha256"] == hashlib.sha256(sample["prompt"].encode()).hexdigest()
    assert row["params"] == {"temperature": 0, "max_tokens": 256, "seed": 0}
    bodies = (json.dumps(call.body, separators=(",", ":")).encode() for call in server.calls)
    assert row["request_sha256"] in {hashlib.sha256(body).hexdigest() for body in bodies}
    assert json.loads(study.read("out/protocol.json"))["n_samples"] == 30
    assert (study.report["level"], study.findings) == ("ok", {"format_decides_verdict"})


@pytest.mark.slow
def test_only_calls_that_were_never_made_are_paid_for(here, study, server):
    here("run", "samples.limit=20").exits(0)
    new_calls(server)
    here("run").exits(1)
    assert len(new_calls(server)) == 20

    assert "plain: 30 calls" in here("plan", "arms=[zero-shot,few-shot,plain]").exits(0).text
    here("run", "arms=[zero-shot,few-shot,plain]").exits(1)
    assert sorted(call.text for call in new_calls(server)) == sorted(
        s["prompt"] for s in SAMPLES[:30]
    )

    study.edit("data/samples.jsonl", '"reference": "Vienna"', '"reference": "Graz"')
    here("run", "calls.concurrency=2").exits(1)
    assert study.report["arms"]["few-shot"]["score"] == pytest.approx(29 / 30)
    assert not (study.root / "out/arms/plain").exists()
    here("run", "judge=contains").exits(1)
    assert study.report["comparisons"][0]["verdict"] == "inconclusive"
    assert "protocol_amended" in study.findings
    assert new_calls(server) == []


@pytest.mark.slow
def test_a_changed_parameter_and_fresh_both_call_again(here, study, server):
    here("run").exits(0)
    new_calls(server)
    here("run", "decoding.temperature=0.5").exits(0)
    assert {call.body["temperature"] for call in server.calls} == {0.5}
    assert len(new_calls(server)) == 60
    server.script = lambda call: reader(call).upper()
    here("run", "decoding.temperature=0.5", "--fresh").exits(0)
    assert len(new_calls(server)) == 60
    assert study.results("few-shot")[0]["output"] == "VIENNA"


@pytest.mark.slow
def test_a_fresh_run_that_was_cut_short_resumes_and_is_not_replaced_by_old_results(
    here, study, server
):
    here("run").exits(0)
    new_calls(server)
    spent = web.json_response({"error": {"code": "insufficient_quota", "message": "x"}}, status=429)
    server.script = lambda call: reader(call).upper() if len(server.calls) <= 20 else spent
    here("run", "--fresh", "calls.concurrency=1").exits(3)
    assert not (study.root / "out/report").exists()
    new_calls(server)
    server.script = lambda call: reader(call).upper()
    here("run").exits(0)
    assert len(server.calls) == 40
    assert all(row["output"].isupper() for row in study.results("few-shot"))


def test_arms_are_called_side_by_side_in_one_order(here, server):
    here("run", "calls.concurrency=1").exits(0)
    asked = [call.text.removesuffix(" Answer with one word.") for call in server.calls]
    assert asked == [sample["prompt"] for sample in SAMPLES[:30] for _ in range(2)]


def test_a_failed_call_is_a_row_and_is_made_again_only_on_request(here, study, server):
    def script(call):
        return web.Response(status=500) if SAMPLES[9]["prompt"] in call.text else reader(call)

    server.script = script
    here("run", "failures.max_retries=0").exits(0)
    assert study.report["arms"]["few-shot"]["status_counts"]["error"] == 1
    assert study.report["n_common"] == 29
    server.script = reader
    new_calls(server)
    here("run", "failures.max_retries=0").exits(0)
    assert server.calls == []
    here("run", "failures.max_retries=0", "--retry-failed").exits(0)
    assert (len(server.calls), study.report["n_common"]) == (2, 30)


def test_an_edit_to_the_user_s_judge_takes_effect(here, study, server):
    here("run", "judge=same-words").exits(0)
    study.edit("src/study/judges.py", "word.strip()", 'word.strip(" .").removeprefix("It is ")')
    study.evenhand("run", "judge=same-words").exits(1)
    assert study.report["arms"]["zero-shot"]["score"] == 1
    assert len(server.calls) == 60


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            ["arms=[zero-shot,warm]"],
            "warm differs from zero-shot in decoding.temperature (0.7 against 0.0)",
        ),
        (["varies=[model]"], "few-shot differs from zero-shot in prompt"),
        (["arms.few-shot.system=zero-shot"], "in system (zero-shot against none)"),
        (["arms.few-shot.strategy=self_critique"], "in strategy"),
        (["arms.few-shot.model.id=other"], "in model"),
        (["arms.few-shot.model.base_url=http://127.0.0.1:1"], "in route"),
        (["model.ignores=[seed]"], "decoding.seed would not reach zero-shot's model"),
    ],
)
def test_an_undeclared_difference_stops_the_run_before_any_call(here, server, overrides, message):
    for command in ("plan", "run"):
        text = here(command, *overrides).exits(2).text
        assert "undeclared_difference" in text
        assert message in text
    assert server.calls == []


def test_a_difference_declared_unaligned_runs_and_is_reported(here, study):
    note = "unaligned=[{arm:warm,item:decoding.temperature,note:it loops at 0}]"
    here("run", "arms=[zero-shot,warm]", note).exits(0)
    assert "it loops at 0" in study.read("out/report/report.md")
    assert 'no arm "warm"' in here("plan", note).exits(3).text


def test_a_judge_that_cannot_fail_stops_the_run_before_any_call(here, study, server):
    study.write("src/study/lax.py", "def judge(sample, reply):\n    return True\n")
    study.write("conf/judge/lax.yaml", "_target_: study.lax.judge")
    assert "judge_failed_control" in here("run", "judge=lax").exits(2).text
    assert server.calls == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (lambda call: "", "empty"),
        (lambda call: chat_reply(call, "It", "length"), "Raise decoding.max_tokens"),
        (lambda call: chat_reply(call, None, "length", reasoning="Hm"), "thinking off"),
        (lambda call: web.json_response({"error": "no such field"}, status=400), "no such field"),
    ],
)
def test_smoke_stops_an_arm_that_gives_no_answers(here, server, script, said):
    server.script = script
    text = here("run").exits(3).text
    assert said in text.partition("Smoke stopped the run")[2]
    assert len(server.calls) == 6


def test_smoke_only_shows_the_outputs_and_goes_no_further(here, study, server):
    for _ in range(2):
        assert '"place-01" -> "Vienna"' in here("run", "--smoke-only").exits(0).text
    assert len(server.calls) == 6
    assert not (study.root / "out/arms").exists()


def test_a_run_that_stops_names_the_cause_and_leaves_no_report(here, study):
    here("run").exits(0)
    text = here("run", f"model.base_url=http://127.0.0.1:{free_port()}/v1").exits(3).text
    assert "no connection" in text
    assert "Start the server" in text
    assert not (study.root / "out/report").exists()
    here("run").exits(0)
    assert 'Did you mean "limit"' in here("run", "samples.limt=3").exits(3).text
    study.write_rows("data/samples.jsonl", [*SAMPLES[:3], SAMPLES[0]])
    assert 'row 4: sample_id "place-01" also stands in row 1' in here("run").exits(3).text
    assert not (study.root / "out/report").exists()


def test_plan_calls_no_model_and_writes_no_study_file(here, study, server):
    params = study.read("params.yaml")
    study.write("conf/prompts/few-shot.j2", SAMPLES[1]["prompt"] + " attic\n{{ prompt }}")
    text = here("plan", "decoding.repeats=2").exits(1).text
    assert "few-shot: 60 calls" in text
    assert "WARNING leakage" in text
    assert "smallest difference" in text
    assert (server.calls, study.read("params.yaml")) == ([], params)
    assert not (study.root / "out").exists()


def test_the_gate_passes_only_what_is_shown(here):
    here("run", "--require", "better").exits(0)
    assert (
        "place-02" in here("run", "arms=[few-shot,zero-shot]", "--require", "better").exits(2).text
    )
    assert "metric.margin" in here("run", "--require", "not-worse").exits(3).text


def test_a_changed_file_outside_data_takes_effect(here, study, tmp_path):
    theirs = [{"prompt": sample["prompt"], "output": "no"} for sample in SAMPLES[:30]]
    study.write_rows("../theirs.jsonl", theirs)
    study.write(
        "conf/model/theirs.yaml", "{provider: recorded, id: t, outputs: {path: ../theirs.jsonl}}"
    )
    command = ("run", "model=theirs", "arms=[plain]")
    here(*command).exits(0, 1)
    study.edit("../theirs.jsonl", '"no"', '"Vienna"')
    here(*command).exits(0, 1)
    assert study.results("plain")[0]["output"] == "Vienna"


@pytest.mark.parametrize("arguments", [["run", "--nope"], ["nope"], [], ["stage", "nope"]])
def test_bad_usage_exits_3(here, arguments):
    here("compose").exits(0)
    here(*arguments).exits(3)
