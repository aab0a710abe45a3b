"""No call is paid twice, none escapes the budget, and a model judge's are no exception."""

import re
import shutil

import pytest

from support.faults import status
from support.graded import A_CENT, by_whom, graded_study, is_judges, sum_in
from support.project import Project
from support.released import answer
from support.scripted import chat_reply
from support.studies import new_calls, reader


@pytest.mark.slow
def test_a_worktree_shares_the_journal_and_the_keys(here, study, server, tmp_path):
    study.write(".env", "THE_KEY=only-at-home")
    study.add_model("scripted", server, api_key_env="THE_KEY")
    here("run", "samples.limit=20").exits(0)
    study.commit()
    study.call("git", "worktree", "add", "-q", tmp_path / "other").exits(0)
    new_calls(server)
    Project(tmp_path / "other").evenhand("run").exits(1)
    assert len(server.calls) == 20


def test_runs_at_one_time_share_one_budget_and_their_calls(here, study, server, tmp_path):
    graded_study(study, server, arm_price=A_CENT)
    here("compose").exits(0)
    study.commit()
    study.call("git", "worktree", "add", "-q", tmp_path / "other").exits(0)
    run = ("evenhand", "run", "--yes", "judge=number", "calls.budget_usd=0.1")
    with study.start(*run) as one, Project(tmp_path / "other").start(*run) as other:
        assert all("calls.budget_usd" in process.communicate()[0] for process in (one, other))
    assert len({str(call.body) for call in server.calls}) == len(server.calls) == 14


@pytest.mark.slow
def test_a_clone_that_pulled_pays_only_for_what_failed_or_is_new(here, study, server, tmp_path):
    graded_study(study, server)
    server.script = lambda call: (
        status(400) if sum_in(call) == 7 and not is_judges(call) else answer(call)
    )
    here("run").exits(0, 1)
    study.call("dvc", "remote", "add", "--default", "shared", tmp_path / "remote").exits(0)
    study.commit()
    study.call("dvc", "push").exits(0)
    clone = study.clone(tmp_path / "clone")
    clone.call("dvc", "pull").exits(0)
    server.script = answer
    new_calls(server)
    clone.evenhand("run", "--retry-failed").exits(0)
    assert {sum_in(call) for call in server.calls} == {7}
    assert (by_whom(new_calls(server))[0], clone.report["n_common"]) == (2, 12)

    shutil.rmtree(clone.root / ".evenhand")
    more = '{"sample_id": "more", "prompt": "50 + 100?", "reference": 150}\n'
    clone.write("data/samples.jsonl", clone.read("data/samples.jsonl") + more)
    clone.evenhand("run").exits(1)
    assert [sum_in(call) for call in server.calls if not is_judges(call)] == [50, 50]


@pytest.mark.slow
def test_outputs_that_were_collected_come_back_from_the_journal(here, study, server):
    here("run").exits(0)
    study.commit()
    here("run", "decoding.temperature=0.5").exits(0)
    study.call("dvc", "gc", "--workspace", "--force").exits(0)
    study.call("git", "checkout", "params.yaml", "dvc.lock").exits(0)
    new_calls(server)
    study.call("dvc", "repro").exits(0)
    assert server.calls == []


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--smoke-only",)])
def test_fresh_does_not_outlast_a_run_that_was_not_to_scale_up(here, study, server, flags):
    graded_study(study, server, A_CENT, A_CENT)
    here("run", "--yes").exits(0)
    study.evenhand("run", "--fresh", *flags, typed="n\n").exits(0 if flags else 3)
    new_calls(server)
    here("run", "--yes").exits(0)
    assert server.calls == []


def test_a_judges_calls_are_planned_asked_about_and_shown(here, study, server):
    graded_study(study, server, judge_price=A_CENT)
    planned = int(
        re.search(r"the judge: (\d+) calls, up to about \$", here("plan").exits(0).text)[1]
    )
    assert "Still to pay: 24 calls" in study.evenhand("run").exits(3).text
    assert by_whom(server.calls) == (6, planned - 24)
    here("run", "--yes").exits(0)
    paid = by_whom(new_calls(server))[1]
    assert "the judge: 0 calls" in here("plan").exits(0).text
    page = study.read("out/report/report.md")
    assert re.search(rf"\| \(the judge\) \| {paid} \|.*\| \\\$0\.{paid} \|", page)
    assert "model: grader" in page
    assert "criteria: It adds up." in page

    assert (
        "Still to pay: 20 calls"
        in study.evenhand("run", "judge.criteria=It is right.").exits(3).text
    )


def test_a_judges_failed_and_unreadable_verdicts_are_asked_again_on_request(here, study, server):
    graded_study(study, server)

    def script(call):
        faults = {"106!": "Hm.", "107!": status(400)} if is_judges(call) else {}
        return next((one for text, one in faults.items() if text in call.text), None) or answer(
            call
        )

    server.script = script
    here("run").exits(0, 1)
    assert study.report["n_common"] == 9
    server.script = answer
    new_calls(server)
    here("run").exits(0, 1)
    assert server.calls == []
    here("run", "--retry-failed").exits(0)
    assert (by_whom(server.calls), study.report["n_common"]) == ((0, 3), 12)


def test_a_judge_s_failure_on_what_reads_like_a_refusal_can_be_retried(here, study, server):
    def script(call):
        if is_judges(call):
            return verdict if "can't help" in call.text else answer(call)
        return "I can't help with that." if sum_in(call) == 11 else answer(call)

    graded_study(study, server)
    server.script, verdict = script, "Hm."
    here("run").exits(0, 1)
    verdict = "VERDICT: FAIL"
    here("run", "--retry-failed").exits(0, 1)
    assert study.report["arms"]["few-shot"]["status_counts"] == {"ok": 11, "refused": 1}


def test_an_unreadable_reply_to_a_control_is_not_kept(here, study, server):
    graded_study(study, server)
    server.script = lambda call: "Hm." if "<reply>\n</reply>" in call.text else answer(call)
    assert "judge_failed_control" in here("run").exits(2).text
    server.script = answer
    here("run").exits(0)


def test_dvc_repro_pays_for_a_claim_with_no_terminal(here, study, server):
    study.add_model("scripted", server, price=A_CENT)
    here("run", "--yes").exits(0)
    here("claim", "new", "mine").exits(0)
    assert "holds" in study.call("dvc", "repro", "reproductions/mine/dvc.yaml").exits(0).text


@pytest.mark.parametrize("after", [20, 57])
def test_a_server_that_turns_to_empty_replies_is_an_outage(here, study, server, after):
    server.script = lambda call: (
        reader(call) if len(server.calls) <= after else chat_reply(call, "")
    )
    assert "its replies are empty" in here("run", "calls.concurrency=1").exits(3).text
    server.script = reader
    here("run").exits(0)
    assert study.report["n_common"] == 30


def test_a_judge_that_turns_to_empty_replies_is_an_outage(here, study, server):
    graded_study(study, server)
    here("run", "--smoke-only").exits(0)
    server.script = lambda call: "" if is_judges(call) else answer(call)
    assert "is not serving grader" in here("run").exits(3).text


def test_a_working_servers_empty_replies_are_results_and_are_kept(here, study, server):
    graded_study(study, server)
    server.script = lambda call: "" if sum_in(call) in (0, 5, 11) else answer(call)
    here("run", "judge=number").exits(1)
    assert study.report["arms"]["few-shot"]["status_counts"] == {"ok": 9, "invalid_output": 3}
    new_calls(server)
    here("run", "judge=number", "failures.truncated=score").exits(1)
    assert server.calls == []
