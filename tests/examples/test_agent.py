"""The agent example, through the real commands."""

import asyncio
import json
import threading

import pytest

from support.agents import agent, copier, pdf, read, results_in
from support.scripted import Scripted
from support.servers import llama_server

SCRIPTED = ("+study=agent", "model=scripted", "model.tool_format=native")


@pytest.mark.slow
def test_a_killed_episode_resumes_without_paying_for_its_finished_steps(project):
    hang, reached = True, threading.Event()

    def policy(results):
        # The error of the first call would hold the temporary path.
        return copier(results[1:]) if results else [read("missing.txt")]

    async def script(call):
        if hang and "nurses" in json.dumps(call.body) and len(results_in(call.body)) == 3:
            reached.set()
            await asyncio.sleep(600)
        return agent(policy)(call)

    with Scripted(script) as server:
        project.add_model("scripted", server)
        command = ("run", *SCRIPTED, "~arms.shown", "calls.concurrency=1")
        with project.start("evenhand", *command) as process:
            assert reached.wait(300)
            process.kill()
        hang, paid = False, [json.dumps(call.body) for call in server.calls[:-1]]
        before = len(server.calls)
        project.evenhand(*command).exits(0, 1)
    again = [call.body for call in server.calls[before:]]
    assert not {json.dumps(body) for body in again} & set(paid)
    last = project.results("told")[-1]
    assert (last["output"], last["calls"]) == ("Done.", 4)
    assert [file["name"] for file in last["files"]] == ["answer.txt", "note.txt"]


def test_a_path_out_of_the_folder_is_named_and_the_judge_sees_what_was_left(project):
    project.write("secret.txt", "Lisbon")
    project.write("data/agent/choir/note.txt", "Lisbon")

    def policy(results):
        return copier(results[1:]) if results else [read(project.root / "secret.txt")]

    with Scripted(agent(policy)) as server:
        project.add_model("scripted", server)
        ran = project.evenhand("run", *SCRIPTED, "strategy.max_steps=3").exits(0, 1)
    assert "outside_folder" in ran.text
    assert "leads out of the episode's folder" in project.results("told")[0]["steps"][1]["output"]
    told = project.report["arms"]["told"]
    assert (told["score"], told["cap_hit_rate"]) == (1 / 8, 1)
    assert told["tool_error_rate"] == pytest.approx(1 / 3)


def test_an_unreadable_pdf_in_the_last_sample_stops_the_run_before_any_call(project):
    (project.root / "data/agent/shift/rota.pdf").write_bytes(pdf("Toronto"))
    with Scripted(agent(copier)) as server:
        project.add_model("scripted", server)
        ran = project.evenhand("run", *SCRIPTED).exits(3)
    assert 'cannot read a file of sample "shift", "rota.pdf"' in ran.text
    assert not server.calls


@pytest.mark.slow
def test_an_edit_to_a_tool_takes_effect(project):
    def counter(results):
        return results[0] if results else [("count_words", {"path": "note.txt"})]

    with Scripted(agent(counter)) as server:
        project.add_model("scripted", server)
        project.evenhand("run", *SCRIPTED).exits(0, 1)
        assert project.results("told")[0]["output"] == "7"
        project.edit("src/study/tools.py", "return len(", "return 100 + len(")
        project.evenhand("run", *SCRIPTED).exits(0, 1)
    assert project.results("told")[0]["output"] == "107"


@pytest.mark.model
def test_the_small_model_makes_real_tool_calls(project):
    project.evenhand("run", "+study=agent", "samples.limit=2").exits(0, 1)
    steps = [step for result in project.results("shown") for step in result["steps"]]
    notes = {project.read(path) for path in project.root.glob("data/agent/*/note.txt")}
    assert any(step["kind"] == "tool" and step.get("output") in notes for step in steps)


@pytest.mark.model
def test_llama_server_is_caught_leaving_the_tools_out(project, tmp_path):
    with llama_server(tmp_path) as url:
        model = ("model=llama-server", f"model.base_url={url}", "model.tool_format=native")
        small = ("samples.limit=1", "decoding.max_tokens=4", "~arms.shown")
        ran = project.evenhand("run", "+study=agent", *model, *small).exits(2)
    assert "tools_not_delivered" in ran.text
