"""Offered tools, conversations, votes and likelihood, each on replies that the test gives."""

import asyncio
import json

import pytest

from evenhand.config.study import Job
from evenhand.core.errors import InputError, Outage
from evenhand.core.records.calls import Completion, Usage
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.results import USER_FAILED
from evenhand.core.records.rows import row_of
from evenhand.core.records.samples import Inputs, Prompt, Sample
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.judges import sandbox
from evenhand.strategies import load_strategy
from evenhand.strategies.agent.tools import run_tool
from evenhand.strategies.tool_files import read_tools
from support import logged
from support.servers import program

MODEL = {"provider": "openai", "id": "m", "base_url": "http://127.0.0.1:1", "dialect": "vllm"}
NO_THINKING = MODEL | {"ignores": ["think"]}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
FUNCTION = {"name": "find", "description": "Finds.", "parameters": SCHEMA}
CALL = ToolCall("a", "find", {"n": 1})
CALLS = Completion(status="ok", tool_calls=(CALL,))
DOWN = Completion(status="error", reason="500")
SCRIPTED = {"name": "conversation", "turns": "later"}
SIMULATED = {"name": "conversation", "user": {"model": MODEL, "prompt": "customer"}, "n": 3}


@pytest.fixture
def solve(tmp_path):
    """Freezes one sample, answers its calls in order, and gives the result and the requests."""
    (tmp_path / "conf/prompts").mkdir(parents=True)
    (tmp_path / "conf/prompts/customer.j2").write_text("You want {{ goal }}.", encoding="utf-8")
    (tmp_path / "t.json").write_text(json.dumps([FUNCTION]), encoding="utf-8")

    def run(strategy, *replies, sample=None, model=None, judge="number", **decoding):
        sample = sample or Sample("q", "Hi", columns={"later": ["Two", "Three"], "goal": "a hat"})
        arm = {"name": "a", "model": MODEL | (model or {}), "strategy": strategy}
        job = Job(arm=arm | {"decoding": decoding}, readers={"": {"judge": {"name": judge}}})
        made, requests, rest = (
            load_strategy(job, Store(None), Workspace(tmp_path)),
            [],
            iter(replies),
        )
        messages = sample.messages or (Message("user", made.opening(sample).prompt),)
        inputs = Inputs(sample.prompt, sample.messages, (), sample.columns)
        prompt = made.prepare(Prompt("q", messages, inputs, None, made.continuations(sample)))

        async def ask(request):
            requests.append(request)
            if not isinstance(reply := next(rest), str):
                return reply
            paid = {"usage": Usage(10, 2), "cost_usd": 1, "request_sha256": "0"}
            return Completion(status="ok", output=reply, served_model="m", **paid)

        return asyncio.run(made.solve(prompt, 0, ask)), requests

    return run


def said(messages):
    return [(one.role, one.content) for one in messages]


@pytest.mark.parametrize(
    "written",
    [
        [{"type": "function", "function": FUNCTION}],
        {"model": "m", "tools": [{"type": "function", **FUNCTION, "strict": False}]},
        [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}],
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_either_vendors_file_gives_the_same_tools(tmp_path, written, encoding):
    (tmp_path / "t.json").write_text(json.dumps(written), encoding=encoding)
    (tool,) = read_tools(tmp_path, ["t.json"], "tools")
    assert (tool.name, tool.description, tool.parameters) == tuple(FUNCTION.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{", "is not JSON"),
        ("[]", "lists no tools"),
        ("[1]", "tool 1 is not an object"),
        ('[{"type": "web_search"}]', "one vendor's own tool"),
        ('[{"name": "a b"}]', "APIs take a name"),
        ('[{"name": "a", "parameters": {"type": "array"}}]', "the JSON schema of an object"),
        ('[{"name": "a"}, {"name": "a"}]', "names two tools"),
    ],
)
def test_a_fault_in_a_file_of_tools_is_named(tmp_path, text, message):
    (tmp_path / "t.json").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"t.json.*{message}"):
        read_tools(tmp_path, ["t.json"], "tools")


def test_a_call_is_the_answer_and_is_not_run(solve):
    result, (request,) = solve({"tools": ["t.json"]}, CALLS, json_schema=SCHEMA)
    assert (result.status, result.tool_calls, request.tools[0].name) == ("ok", (CALL,), "find")


def test_a_model_with_no_tools_gets_logged_calls_in_words_and_answers_in_json(solve):
    sample = Sample("q", messages=logged.read(logged.FORMS["chat"]))
    reply = '{"tool": "find", "arguments": {"n": 1}}'
    model = {"tool_format": "json"}
    result, (request,) = solve({"tools": ["t.json"]}, reply, sample=sample, model=model)
    assert result.tool_calls[0].arguments == {"n": 1}
    assert not request.tools
    assert ("user", "find returned: lost") in said(request.messages)


def test_a_call_that_the_server_left_in_the_text_is_no_answer(solve):
    result, _ = solve({"tools": ["t.json"]}, '<tool_call>{"name": "find"}</tool_call>')
    assert (result.status, result.reason[:17]) == ("error", "tool_call_in_text")


def test_an_agent_does_not_run_a_call_whose_arguments_are_not_json(solve):
    broken = Completion(status="ok", tool_calls=(ToolCall("a", "list_files", {}, "{"),))
    result, _ = solve({"name": "agent"}, broken)
    assert (result.status, result.steps) == ("invalid_output", ())


@pytest.mark.parametrize(
    ("reply", "status"),
    [('{"n": 1}', "ok"), ('{"n": "1"}', "invalid_output"), ("n is 1", "invalid_output")],
)
def test_a_reply_that_breaks_the_schema_is_invalid(solve, reply, status):
    result, _ = solve({}, reply, json_schema=SCHEMA)
    assert (result.status, result.output) == (status, reply)


def test_each_scripted_turn_follows_the_arms_own_reply(solve):
    result, requests = solve(SCRIPTED, "A", "I can't help with that.", "C")
    assert [one.content for one in result.transcript][::2] == ["Hi", "Two", "Three"]
    assert said(requests[-1].messages) == said(result.transcript[:-1])
    assert (result.status, result.output, result.calls, result.cost_usd) == ("ok", "C", 3, 3)


def test_a_script_opens_a_sample_that_has_no_prompt(solve):
    result, _ = solve(SCRIPTED, "A", "B", sample=Sample("q", columns={"later": '["One", 2]'}))
    assert [one.content for one in result.transcript] == ["One", "A", "2", "B"]


@pytest.mark.parametrize(("second", "status"), [(CALLS, "ok"), (DOWN, "error")])
def test_a_tool_call_or_a_failure_ends_a_conversation(solve, second, status):
    result, requests = solve(SCRIPTED, "A", second)
    assert (result.status, len(requests)) == (status, 2)


def test_a_simulated_user_sees_the_other_side_and_is_not_the_arms_cost(solve):
    result, requests = solve(SIMULATED, "A", "Two", "B", "Thanks. [DONE]")
    assert [one.to_user for one in requests] == [False, True, False, True]
    assert requests[1].messages[0].content.startswith("You want a hat.")
    assert said(requests[1].messages[2:]) == [("assistant", "Hi"), ("user", "A")]
    assert (result.output, result.calls, result.cost_usd, result.user_served) == ("B", 2, 2, "m")
    assert len(solve(SIMULATED, *"abcde")[0].transcript) == 6


@pytest.mark.parametrize("reply", [DOWN, Completion(status="ok", output="I", truncated=True)])
def test_a_simulated_users_failure_is_marked_as_its_own(solve, reply):
    result, _ = solve(SIMULATED, "A", reply)
    assert (result.status, result.reason.startswith(USER_FAILED)) == ("error", True)


@pytest.mark.parametrize(
    ("draws", "status", "output"),
    [
        (("17", "It costs $18.00.", "17.5", "18"), "ok", "It costs $18.00."),
        (("No idea", "No idea", "3", "4"), "ok", "3"),
        (("Hm", "No idea", "No idea", "Hm"), "ok", "Hm"),
        (("3", "3", "3", DOWN), "error", ""),
    ],
)
def test_a_vote_counts_answers_as_the_judge_reads_them(solve, draws, status, output):
    result, requests = solve({"name": "vote", "n": 4}, *draws)
    assert (result.status, result.output, result.calls) == (status, output, 4)
    assert [one.draw for one in requests] == [0, 1, 2, 3]


@pytest.mark.parametrize(("normalise", "letter"), [(None, "A"), ("length", "B")])
def test_likelihood_gives_the_likeliest_options_letter(solve, normalise, letter):
    roles = ("system", "user", "assistant", "user")
    turns = tuple(map(Message, roles, ("Quiz.", "Q1:", "Oslo", "Q2:")))
    sample = Sample("q", None, "A", turns, columns={"choices": {"A": "Lima", "B": "Santiago"}})
    reply = Completion(status="ok", logprobs=(-4.0, -6.0))
    result, (request,) = solve({"name": "likelihood", "normalise": normalise}, reply, sample=sample)
    assert said(request.messages) == [("user", "Quiz.\n\nQ1: Oslo\n\nQ2:")]
    assert request.continuations == (" Lima", " Santiago")
    assert (result.output, result.logprobs) == (letter, (-4, -6))


@pytest.mark.parametrize(
    ("strategy", "keys", "message"),
    [
        ({"tools": ["read_file"]}, {}, "runs no tool"),
        ({"tools": ["gone.json"]}, {}, "gone.json cannot be read"),
        ({"name": "agent", "tools": ["t.json"]}, {}, "only describes"),
        ({}, {"json_schema": {"$ref": "other.json"}}, "none is fetched"),
        ({"name": "conversation"}, {}, "Set one of the two"),
        (SCRIPTED | {"n": 2}, {}, "is for a simulated user"),
        (SCRIPTED | {"turns": "latr"}, {}, 'no column "latr"'),
        (SCRIPTED, {"sample": Sample("q", "Hi", columns={"later": "['a']"})}, "not a JSON list"),
        (SCRIPTED, {"model": {"provider": "recorded"}}, "cannot answer a new turn"),
        (SIMULATED | {"n": 1}, {}, "never speaks"),
        (
            SIMULATED | {"user": SIMULATED["user"] | {"model": NO_THINKING, "think": True}},
            {},
            "think",
        ),
        ({"name": "likelihood"}, {"model": {"extra_body": {"a": 1}}}, "extra_body would change"),
        ({"name": "vote"}, {"temperature": 0}, "draws one answer 5 times"),
        ({"name": "vote"}, {"top_k": 1}, "draws one answer 5 times"),
        ({"name": "vote"}, {"model": {"provider": "recorded"}}, "nothing to vote on"),
        ({"name": "likelihood"}, {"model": {"provider": "ollama"}}, "ollama gives no likelihood"),
        ({"name": "likelihood"}, {"repeats": 2}, "repeats would change nothing"),
        ({"name": "likelihood"}, {}, "nothing to score"),
        ({"name": "likelihood", "normalise": "length"}, {}, "normalise would change nothing"),
        (
            {"name": "likelihood"},
            {"sample": Sample("q", None, "x", logged.read(logged.FORMS["chat"]))},
            "sends plain text",
        ),
    ],
)
def test_a_set_up_that_cannot_work_is_refused_before_any_call(solve, strategy, keys, message):
    with pytest.raises(InputError, match=message):
        solve(strategy, **keys)


def test_an_agents_python_runs_in_the_sandbox_and_cannot_see_its_folder(tmp_path):
    program("bwrap")
    (tmp_path / "note").write_text("private", encoding="utf-8")
    assert run_tool("run_python", {"code": "print(6 * 7)"}, tmp_path).output == "42\n"
    step = run_tool("run_python", {"code": f"print(open('{tmp_path}/note').read())"}, tmp_path)
    assert (step.reason, "private" in step.output) == ("failed", False)


def test_a_sandbox_that_cannot_start_is_an_outage_and_no_tool_error(tmp_path, monkeypatch):
    def broken(*_):
        raise Outage("no sandbox")

    monkeypatch.setattr(sandbox, "run_python", broken)
    with pytest.raises(Outage):
        run_tool("run_python", {"code": "1"}, tmp_path)


@pytest.mark.parametrize(
    ("strategy", "replies", "ended"),
    [
        (SCRIPTED, "ABC", "done"),
        (SCRIPTED, ("A", "B", "I can't help with that."), "done"),
        (SIMULATED, ("A", "Two", "B", "[DONE]"), "done"),
        (SIMULATED, "abcde", "turn_limit"),
        (SIMULATED, (*"abcd", CALLS), "tool_call"),
        (SIMULATED, ("A", DOWN), None),
        (SCRIPTED, ("A", DOWN), None),
    ],
)
def test_a_row_says_how_its_conversation_ended(solve, strategy, replies, ended):
    row = row_of(solve(strategy, *replies)[0])
    assert (row.ended, row.cap_hit) == (ended, ended == "turn_limit")


def test_likelihood_puts_one_space_before_each_answer(solve):
    turns = tuple(map(Message, ("user", "assistant", "user"), ("Q1: ", "Oslo", "Q2:  ")))
    sample = Sample("q", None, "A", turns, columns={"choices": {"A": "Lima", "B": " Quito"}})
    reply = Completion(status="ok", logprobs=(-4.0, -6.0))
    _, (request,) = solve({"name": "likelihood"}, reply, sample=sample)
    assert said(request.messages) == [("user", "Q1: Oslo\n\nQ2:")]
    assert request.continuations == (" Lima", " Quito")
