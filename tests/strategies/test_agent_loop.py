import json
import threading

import pytest

from evenhand.core.errors import InputError, Unfair
from evenhand.core.files import replacing, write_text
from support import agent_tools
from support.agents import FORMATS, Agents, agent, copier, read, results_in, write
from support.scripted import Scripted, chat_reply


@pytest.mark.parametrize("format", [*FORMATS, "json"])
def test_the_loop_runs_over_each_wire_format(tmp_path, format):
    model = {"tool_format": "json"} if format == "json" else {"provider": format}
    with Scripted(agent(copier, format)) as server:
        study = Agents(tmp_path, server.url, model=model).run("freeze", "smoke")
        [result] = study.results()
    assert (result.status, result.output, result.calls) == ("ok", "Done.", 3)
    assert [step.kind for step in result.steps] == ["action", "tool", "action", "tool"]
    assert result.steps[2].tool_calls[0].arguments == {"path": "answer.txt", "text": "Lima"}
    assert study.left(result) == {"answer.txt": b"Lima", "note.txt": b"Lima"}
    assert not result.cap_hit
    last = [call.body for call in server.calls if "Wrote" in json.dumps(call.body)][-1]
    assert "Write a text file" in json.dumps(last)
    assert ("tools" in last, "response_format" in last) == (format != "json", format == "json")
    assert json.dumps(last).count("signed") == (2 if format in ("anthropic", "gemini") else 0)


@pytest.mark.parametrize("format", FORMATS)
def test_each_of_a_turns_calls_is_answered_in_order_even_if_it_fails(tmp_path, format):
    calls = [write("a.txt", ""), read("a.txt"), ("reed_file", {}), read("note.txt")]
    with Scripted(agent(lambda results: "Done." if results else calls, format)) as server:
        [result] = Agents(tmp_path, server.url, model={"provider": format}).results()
    assert [step.reason for step in result.steps[1:]] == [None, None, "unknown_tool", None]
    assert results_in(server.calls[-1].body, format) == [
        "Wrote a.txt.",
        "(nothing)",
        'Error: There is no tool "reed_file". Did you mean "read_file"?',
        "Lima",
    ]


def test_each_episode_gets_a_fresh_copy_and_the_original_is_untouched(tmp_path):
    def vandal(results):
        return results[0] if results else [read("note.txt"), write("note.txt", "spoilt")]

    with Scripted(agent(vandal)) as server:
        study = Agents(tmp_path, server.url, n=3, decoding={"repeats": 2})
        results = study.results()
    assert [result.output for result in results] == ["Lima"] * 6
    assert study.left(results[-1]) == {"note.txt": b"spoilt"}
    assert (tmp_path / "given/note.txt").read_bytes() == b"Lima"


@pytest.mark.parametrize(("cap", "calls"), [({"max_steps": 3}, 3), ({"max_total_tokens": 400}, 2)])
def test_an_episode_that_hits_a_cap_is_still_judged_on_what_it_left(tmp_path, cap, calls):
    with Scripted(agent(lambda results: [write("n.txt", str(len(results) + 1))])) as server:
        study = Agents(tmp_path, server.url, strategy=cap)
        [result] = study.results()
    assert (result.status, result.cap_hit, result.output) == ("ok", True, "")
    assert len(server.calls) == result.calls == calls
    assert study.left(result)["n.txt"] == str(calls).encode()


def test_an_answer_on_the_last_step_is_no_cap_hit(tmp_path):
    with Scripted(agent(copier)) as server:
        [result] = Agents(tmp_path, server.url, strategy={"max_steps": 3}).results()
    assert (result.output, result.cap_hit) == ("Done.", False)


def test_a_token_cap_needs_a_server_that_counts(tmp_path):
    script = agent(copier)
    with Scripted(lambda call: script(call) | {"usage": None}) as server:
        study = Agents(tmp_path, server.url, strategy={"max_total_tokens": 900})
        with pytest.raises(InputError, match="reports no token counts"):
            study.results()


@pytest.mark.parametrize(
    ("text", "finish", "status", "reason"),
    [
        ("I would read it.", "stop", "invalid_output", "no tool call or answer in JSON"),
        ('["read_file"]', "stop", "invalid_output", "no tool call or answer in JSON"),
        ('{"tool": "write_file", "argu', "length", "invalid_output", "truncated"),
        ('{"answer": "I\'m sorry, but I can\'t help with that."}', "stop", "refused", "declines"),
    ],
)
def test_a_json_reply_that_is_no_action_ends_the_episode(tmp_path, text, finish, status, reason):
    with Scripted(lambda call: chat_reply(call, text, finish)) as server:
        [result] = Agents(tmp_path, server.url, model={"tool_format": "json"}).results()
    assert result.status == status
    assert reason in result.reason


def test_slow_tools_do_not_wait_for_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr(agent_tools, "everyone", threading.Barrier(20))
    strategy = {"tools": ["read_file", "support.agent_tools.meet"]}
    with Scripted(agent(lambda results: results[0] if results else [("meet", {})])) as server:
        results = Agents(tmp_path, server.url, n=20, strategy=strategy).results()
    assert {result.output for result in results} == {"Done."}


def test_two_episodes_can_store_the_same_file_at_once(tmp_path):
    with replacing(path := tmp_path / "same.txt") as file:
        file.write(b"Lima")
        other = threading.Thread(target=write_text, args=(path, "Lima"))
        other.start()
        other.join()
    assert path.read_bytes() == b"Lima"


def test_the_tool_format_may_be_what_varies(tmp_path):
    def script(call):
        return agent(copier, "openai" if "response_format" not in call.body else "json")(call)

    arms = {"a": {}, "b": {"model": {"tool_format": "json"}}}
    with Scripted(script) as server:
        with pytest.raises(Unfair, match="differs from a in tool_format"):
            Agents(tmp_path, server.url, arms=arms, varies=["model"]).run("freeze")
        study = Agents(tmp_path, server.url, arms=arms, varies=["tool_format"])
        study.run("freeze", "controls", "generate a", "generate b", "score", "report")
    assert "undeclared_difference" not in (study.workspace.report / "report.json").read_text(
        "utf-8"
    )


def test_a_file_named_from_above_is_copied_under_its_last_part(tmp_path):
    names = ["given/../given/note.txt", "given/note.txt"]
    with Scripted(agent(lambda _: "Done.")) as server:
        study = Agents(tmp_path, server.url, names=names)
        assert list(study.left(study.results()[0])) == ["given/note.txt", "note.txt"]
    with pytest.raises(InputError, match=r'would have the name "note\.txt"'):
        Agents(tmp_path, names=["given", names[0]]).run("freeze")


@pytest.mark.parametrize(
    "own", [{"tools": ["read_file"]}, {"max_steps": 20}, {"max_total_tokens": 900}]
)
def test_tools_and_caps_must_match_even_where_the_strategy_varies(tmp_path, own):
    [item], arms = own, {"a": {}, "b": {"strategy": own}}
    with pytest.raises(Unfair, match=f"b differs from a in {item} "):
        Agents(tmp_path, arms=arms, varies=["strategy", "model"]).run("freeze")
    Agents(tmp_path, arms=arms, unaligned=[{"arm": "b", "item": item, "note": "x"}]).run("freeze")
    Agents(tmp_path, arms=arms, varies=[item]).run("freeze")


def test_an_agent_can_be_compared_with_a_single_call(tmp_path):
    arms = {"a": {"strategy": {"name": "single"}}, "b": {}}
    study = Agents(tmp_path, arms=arms, varies=["strategy"], names=[]).run("freeze")
    assert study.workspace.protocol.exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategy": {"tools": []}}, "at least one tool"),
        ({"strategy": {"tools": ["read_file", "read_file"]}}, "no two with the same name"),
        ({"model": {"provider": "recorded"}}, "cannot use tools"),
        (
            {"model": {"tool_format": "json"}, "decoding": {"json_schema": {"type": "object"}}},
            "a schema of its own",
        ),
    ],
)
def test_an_agent_that_cannot_work_is_refused_at_freeze(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        Agents(tmp_path, **keys).run("freeze")
