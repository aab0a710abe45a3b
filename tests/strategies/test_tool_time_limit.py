"""A tool that hangs is given up on, the model is told, and the run ends."""

import json
import shutil

import pytest

from evenhand.core.errors import InputError, Unfair
from support import agent_tools
from support.agents import Agents, agent, results_in
from support.scripted import Scripted

OWN = "support.agent_tools."
TOLD = "Error: The tool did not finish in 0.2 seconds, which is its time limit."


def using(*tools):
    """A script that calls these tools once, and then answers."""
    return agent(lambda results: "Done." if results else [(tool, {}) for tool in tools])


def strategy(tool):
    return {"tools": ["read_file", OWN + tool], "tool_timeout_s": 0.2}


@pytest.mark.parametrize("tool", ["waits", "spins", "awaits", "blocks", "awaits_a_thread"])
def test_the_model_is_told_of_a_tool_that_hangs_and_the_episode_goes_on(tmp_path, tool):
    agent_tools.stopped.clear()
    with Scripted(using(tool)) as server:
        (result,) = Agents(tmp_path, server.url, strategy=strategy(tool)).results()
    assert (result.status, result.output, result.steps[1].reason) == ("ok", "Done.", "timeout")
    assert results_in(server.calls[-1].body) == [TOLD]
    assert tool not in ("spins", "awaits") or agent_tools.stopped.wait(30)


def test_there_is_a_limit_by_default_which_is_no_part_of_the_frozen_job(tmp_path):
    study = Agents(tmp_path).run("freeze")
    assert study.study.arms[0].strategy.tool_timeout_s == 60
    assert "tool_timeout_s" not in study.workspace.job("a").read_text(encoding="utf-8")


def test_agents_must_have_the_same_limit(tmp_path):
    arms = {"a": {}, "b": {"strategy": {"tool_timeout_s": 5}}}
    with pytest.raises(Unfair, match="tool_timeout_s"):
        Agents(tmp_path, arms=arms, varies=["strategy"]).run("freeze")


def test_a_reader_that_hangs_stops_the_run_before_any_call(tmp_path):
    hanging = {"tools": [OWN + "read_for_ever"], "tool_timeout_s": 0.2}
    with pytest.raises(InputError, match=r"read_for_ever gave .*did not finish"):
        Agents(tmp_path, strategy=hanging).run("freeze")


def test_smoke_stops_on_a_tool_that_never_finishes_in_time(tmp_path):
    with Scripted(using("waits")) as server, pytest.raises(InputError, match="tool_timeout_s"):
        Agents(tmp_path, server.url, strategy=strategy("waits")).run("freeze", "smoke")


def test_the_command_exits_though_tools_still_hang(study, server):
    tools = ("waits", "blocks", "awaits_a_thread", "waits_in_a_pool", "runs_a_program")
    server.script = using(*tools)
    shutil.copy(agent_tools.__file__, study.root / "src/study/hanging.py")
    study.write_rows("data/samples.jsonl", [{"prompt": "Do it.", "reference": "Done."}])
    keys = {"tools": [f"study.hanging.{tool}" for tool in tools], "tolerate": ["tool_crash"]}
    agents = [f"+strategy.{key}={json.dumps(value)}" for key, value in keys.items()]
    agents += ["strategy.name=agent", "+strategy.tool_timeout_s=0.2"]
    study.evenhand("run", "judge=exact", "arms=[plain]", *agents).exits(0, 1)
    (row,) = study.results("plain")
    assert [step["reason"] for step in row["steps"][1:]] == ["timeout"] * len(tools)
