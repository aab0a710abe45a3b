"""Whole studies with logs, tools, conversations, votes and likelihood, on a scripted server."""

import asyncio
import json
import threading
from collections import Counter
from contextlib import ExitStack

import pandas as pd
import pytest
from aiohttp import web
from test_docs import follow, script

import evenhand
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError, Unfair
from support import logged, scoring_servers, servers
from support.data import ROOT
from support.freezing import Freezer
from support.project import Project
from support.scripted import chat_reply
from support.studies import new_calls

__all__ = ["follow"]

CHATS = [
    {"sample_id": f"c{n}", "prompt": f"Hi {n}", "reference": "done", "later": ["Two", "Three"]}
    | {"goal": f"item {n}"}
    for n in range(6)
]
FIND = [{"name": "find", "description": "Finds an order."}]


def write_study(project, rows, **keys):
    project.write_rows("data/own.jsonl", rows)
    tree = {
        "defaults": [{"override /arms": []}, {"override /judge": keys.pop("judge", "contains")}],
        "name": "own",
        "varies": ["system"],
        "arms": {"a": {}, "b": {"system": "kind"}},
    } | keys
    tree["samples"] = {"path": "data/own.jsonl"} | keys.get("samples", {})
    project.write("conf/study/own.yaml", f"# @package _global_\n{json.dumps(tree)}")
    project.write("conf/prompts/kind.j2", "Be kind.")
    project.write("conf/prompts/customer.j2", "You want {{ goal }}.")


def calling(call, name, arguments):
    """Its input tokens include the tools, as a real server's do."""
    made = [{"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}]
    reply = chat_reply(call, None, "tool_calls", tool_calls=made)
    reply["usage"]["prompt_tokens"] += 50 * len(call.body.get("tools", ()))
    return reply


def desk(call):
    messages = call.body["messages"]
    if "You are grading" in call.text:
        reply = call.text.rpartition("<reply>")[2].partition("</reply>")[0]
        return f"VERDICT: {'PASS' if 'shipped' in reply or 'tool call' in reply else 'FAIL'}"
    if call.text == "lost":
        tool = "refund" if "Refund" in messages[0]["content"] else "look_up"
        return calling(call, tool, messages[-2]["tool_calls"][0]["function"]["arguments"])
    return "It has shipped."


def test_the_manuals_logs_become_a_study_of_three_arms(follow, study, server, enter):
    follow(script(ROOT / "docs/assistants.md"))
    support, server.script = Project(study.root / "support"), desk
    for name in ("openai", "anthropic"):
        support.add_model(name, server, id=name)
    enter(support)("run", "+study=support").exits(0)
    report = json.loads(support.read("studies/support/out/report/report.json"))
    found = evenhand.load(support.root / "studies/support")
    assert dict(found.groupby("arm")["score"].mean()) == {"today": 0.5, "policy": 1, "terse": 1}
    assert (len(found), set(found["checks"]), set(found["manner"])) == (900, {1}, {1})
    assert "critical" not in {one["level"] for one in report["findings"]}


@pytest.mark.slow
def test_an_edit_to_the_tools_takes_effect_and_arms_must_declare_theirs(study, server, here):
    server.script = lambda call: calling(call, "find", "{" if "1" in call.text else "{}")
    rows = [{"prompt": f"Order {n}?", "reference": [{"name": "find"}]} for n in range(4)]
    study.write("conf/tools/t.json", json.dumps(FIND))
    write_study(study, rows, judge="tool_call", strategy={"tools": ["conf/tools/t.json"]})
    here("run", "+study=own").exits(0, 1)
    scores = [(one["status"], one["score"]) for one in study.rows("out/scores/a.jsonl")]
    assert scores == [("ok", 1), ("ok", 0), ("ok", 1), ("ok", 1)]
    before, _ = study.report["protocol"]["run_id"], new_calls(server)
    study.edit("conf/tools/t.json", "Finds", "Seeks")
    here("run", "+study=own").exits(0, 1)
    assert sum("Seeks" in json.dumps(call.body) for call in new_calls(server)) == 8
    assert study.report["protocol"]["run_id"] != before
    assert "declare tools" in here("plan", "+study=own", "+arms.b.strategy.tools=[]").text


def test_an_application_gets_tool_turns_and_its_calls_and_recorded_ones_are_judged(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    seen, refund = [], [{"name": "refund", "arguments": {"order": 1}}]

    def app(request):
        seen.append(request)
        return {"tool_calls": refund}

    (tmp_path / "t.json").write_text(json.dumps(FIND), encoding="utf-8")
    (tmp_path / "old.jsonl").write_text(
        json.dumps({"sample_id": "s", "tool_calls": refund, "output": ""})
    )
    row = {"sample_id": "s", **logged.FORMS["anthropic"], "reference": refund}
    (tmp_path / "log.jsonl").write_text(json.dumps(row), encoding="utf-8")
    played = {"provider": "recorded", "id": "old", "outputs": {"path": str(tmp_path / "old.jsonl")}}
    config = {
        "samples": {"path": str(tmp_path / "log.jsonl")},
        "strategy": {"tools": [str(tmp_path / "t.json")]},
        "judge": "tool_call",
        "varies": ["model"],
        "arms": {"old": {"model": played}, "app": {"model": app}},
    }
    evenhand.run(config, tmp_path / "out")
    assert list(evenhand.load(tmp_path / "out")["score"]) == [1, 1]
    assert seen[0].messages[3] == {"role": "tool", "content": "lost", "tool_call_id": "a"}
    assert seen[0].tools[0]["function"]["name"] == "find"


def is_users(call):
    return call.body["model"] == "customer"


def chatting(call, words="More"):
    return f"{words} {len(call.body['messages'])}" if is_users(call) else "done"


def with_a_user(study, server, **keys):
    study.add_model("customer", server, id="customer", **keys)
    user = {"model": "customer", "prompt": "customer", "max_tokens": 4}
    write_study(study, CHATS, strategy={"name": "conversation", "user": user, "n": 3})
    server.script = chatting


def test_a_simulated_user_is_priced_budgeted_and_the_same_for_every_arm(study, server, here):
    with_a_user(study, server, price={"output_per_million": 10_000 / 3})
    plan = here("plan", "+study=own").exits(0).text
    assert "the user of a: 12 calls, up to about $0.16" in plan
    assert "same user" in here("plan", "+study=own", "+arms.b.strategy.n=4").text
    stopped = here("run", "+study=own", "--yes", "calls.budget_usd=0.08")
    assert "calls.budget_usd" in stopped.text
    assert sum(map(is_users, server.calls)) <= 8
    here("run", "+study=own", "--yes").exits(0, 1)
    # The arms reply alike, so each of the user's turns is paid for once, for both.
    assert sum(map(is_users, server.calls)) == 12
    assert study.report["user_cost"]["usd"] == pytest.approx(0.12)
    assert {row["cost_usd"] for row in study.results("a")} == {None}
    longer = here("plan", "+study=own", "strategy.n=4").text
    assert "  a: 6 calls" in longer
    assert "the user of a: 6 calls" in longer


@pytest.mark.parametrize("column", ["goal", "later"])
def test_no_application_is_given_the_users_goal_or_later_turns(study, server, here, column):
    study.write(
        "src/study/shop.py", "def answer(request):\n    return str(sorted(request['columns']))\n"
    )
    study.add_model("person", server)
    server.script = lambda call: "More"
    rows = [
        {"prompt": row["prompt"], "reference": "done", "shop": "north", "meta": {"x": row[column]}}
        for row in CHATS
    ]
    talk = {"user": {"model": "person", "prompt": "customer"}, "n": 2}
    talk = {"name": "conversation"} | (talk if column == "goal" else {"turns": "later"})
    model = {"provider": "python", "id": "shop", "_target_": "study.shop.answer"}
    study.write("conf/model/shop.yaml", json.dumps(model))
    arms = {"a": {"model": "shop"}, "b": {"model": "shop", "strategy": talk}}
    samples = {"columns": {column: "meta.x"}}
    write_study(study, rows, arms=arms, varies=["strategy"], samples=samples)
    here("run", "+study=own").exits(0, 1)
    assert {row["output"] for arm in "ab" for row in study.results(arm)} == {"['shop']"}


def test_a_simulated_user_that_has_changed_is_not_mixed_with_its_old_turns(study, server, here):
    with_a_user(study, server, version=None)
    here("run", "+study=own").exits(0, 1)
    server.script = lambda call: chatting(call, "Other")
    study.write("conf/prompts/calm.j2", "Be calm.")
    ran = here("run", "+study=own", "+arms.c.system=calm").exits(0, 1)
    assert "The kept answers of the user of a are not used" in ran.text
    turns = {row["transcript"][2]["content"] for arm in "abc" for row in study.results(arm)}
    assert turns == {"Other 4"}


@pytest.mark.slow
def test_a_simulated_users_failure_counts_against_no_arm(study, server, here):
    def script(call):
        if is_users(call) and "item 5" in str(call.body) and "kindly" in call.text:
            return chat_reply(call, "Well", "length")
        return "done kindly" if "Be kind" in str(call.body) else chatting(call)

    with_a_user(study, server)
    server.script = script
    here("run", "+study=own").exits(0, 1)
    assert study.results("b")[5]["reason"].startswith("the simulated user failed")
    assert study.report["n_user_failed"] == 1


@pytest.mark.slow
def test_a_run_that_is_killed_in_mid_conversation_pays_for_no_call_twice(study, server, here):
    reached = threading.Event()

    async def script(call):
        if "Hi 4" in str(call.body) and is_users(call) and len(call.body["messages"]) > 4:
            reached.set()
            await asyncio.sleep(600)
        return chatting(call)

    with_a_user(study, server)
    server.script, arguments = script, ("run", "+study=own", "calls.concurrency=1")
    with study.start("evenhand", *arguments) as process:
        assert reached.wait(300)
        process.kill()
    answered, server.script = new_calls(server)[:-1], chatting
    here(*arguments).exits(0, 1)
    times = Counter(json.dumps(call.body) for call in answered + server.calls)
    assert (len(times), set(times.values())) == (2 * 6 * 3 + 6 * 2, {1})
    assert {len(row["transcript"]) for row in study.results("b")} == {6}


@pytest.mark.slow
def test_a_vote_reads_labels_that_it_learnt_and_another_extract_pays_nothing(study, server, here):
    said = ["It is ham.", "Spam!", "I say spam", "ham", "SPAM"]
    server.script = lambda call: said[call.body["seed"] // 10_000]
    rows = [{"prompt": f"Mail {n}", "reference": ("spam", "ham")[n % 2]} for n in range(4)]
    arms = {"a": {}, "b": {"strategy": {"name": "vote"}}}
    decoding = {"temperature": 1}
    write_study(study, rows, judge="label", arms=arms, varies=["strategy"], decoding=decoding)
    assert "b: 20 calls" in here("plan", "+study=own").text
    here("run", "+study=own").exits(0, 1)
    assert {(row["output"], row["calls"]) for row in study.results("b")} == {("Spam!", 5)}
    new_calls(server)
    assert "b: 8 calls" in here("plan", "+study=own", "+arms.b.strategy.n=7").text
    here("run", "+study=own", "extract='(ham)'").exits(0, 1)
    assert {row["output"] for row in study.results("b")} == {"It is ham."}
    assert not server.calls


@pytest.mark.slow
def test_likelihood_picks_the_same_option_however_they_are_shuffled(study, server, here):
    options = ["oslo", "lima", "rome", "bern"]
    rows = [{"prompt": f"Q{n}:", "options": options, "reference": "lima"} for n in range(8)]
    study.add_model("scripted", server, dialect="vllm")
    keys = {"samples": {"choices": "options"}, "strategy": {"name": "likelihood"}}
    arms = {"a": {}, "b": {"strategy": {"normalise": "length"}}}
    write_study(study, rows, judge="label", arms=arms, varies=["strategy"], **keys)
    server.script = lambda call: (
        {"tokens": [5, 6]} if "tokenize" in call.path else web.json_response({})
    )
    assert "does not score a given text" in here("run", "+study=own").text
    server.script, found = scoring_servers.script(), []
    for more in ((), ("+choices_seed=3", "name=shuffled")):
        here("run", "+study=own", *more).exits(0, 1)
        assert "critical" not in {one["level"] for one in study.report["findings"]}
        found.append([one["score"] for one in study.rows("out/scores/a.jsonl")])
    tokens = scoring_servers.tokens_of
    best = [
        max(
            options, key=lambda one: scoring_servers.logprob_of(tokens(f"{row['prompt']} {one}"), 2)
        )
        for row in rows
    ]
    assert found == [[one == "lima" for one in best]] * 2
    assert "judge=logprob" in here("plan", "+study=own", "samples.choices=null").text


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["embedded", "ollama", "llama-server"])
def test_a_scripted_conversation_runs_on_the_small_model(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = ["My name is Maria. Say hello.", "What is my name?"]
    (tmp_path / "c.jsonl").write_text(json.dumps({"turns": turns, "reference": "Maria"}))
    with ExitStack() as stack:
        model = read_yaml(ROOT / "conf/model/smollm2.yaml")
        if engine == "ollama":
            url = stack.enter_context(servers.ollama(tmp_path))
            model = {"provider": "ollama", "id": "smollm2", "base_url": url}
        elif engine == "llama-server":
            url = stack.enter_context(servers.llama_server(tmp_path))
            model = {"provider": "openai", "dialect": "llama.cpp", "id": "m", "base_url": url}
        config = {
            "samples": {"path": str(tmp_path / "c.jsonl")},
            "arms": {"a": {"model": model}},
            "strategy": {"name": "conversation", "turns": "turns"},
            "decoding": {"temperature": 0, "max_tokens": 24},
            "failures": {"truncated": "score", "refusals": None},
            "judge": "contains",
        }
        evenhand.run(config, tmp_path / "out")
    (path,) = (tmp_path / "out").rglob("results.jsonl")
    row = json.loads(path.read_text(encoding="utf-8"))
    assert [one["role"] for one in row["transcript"]] == ["user", "assistant"] * 2
    assert (row["status"], row["calls"]) == ("ok", 2)
    assert row["usage"]["input_tokens"] > 2 * row["prompt_tokens"]


@pytest.mark.parametrize("systems", [(None, None), (None, "kind")])
def test_a_logged_system_message_is_the_task_only_if_every_arm_was_sent_it(
    study, server, here, systems
):
    def request(n):
        return {"system": "OLD RULES", "messages": [logged.user(f"Order {n}?")]}

    server.script = desk
    study.add_model("grader", server, id="grader")
    rows = [{"request": request(n), "system": "OLD RULES"} for n in range(3)]
    judge = {"name": "llm", "model": "grader", "rubric": {"state": "It gives the state."}}
    write_study(
        study,
        rows,
        samples={"columns": {"messages": "request.messages"}},
        arms={"a": {}, "b": {"system": systems[1], "decoding.seed": 7}},
        varies=["system", "decoding"] if systems[1] else ["decoding"],
    )
    study.write("conf/judge/own.yaml", json.dumps(judge))
    here("run", "+study=own", "judge=own").exits(0, 1)
    here("label", "+study=own", "--export", "labels.csv").exits(0)
    graded = "".join(call.text for call in server.calls if "You are grading" in call.text)
    for shown in (graded, study.read("labels.csv")):
        assert ("Order 2?" in shown, "OLD RULES" in shown) == (True, not systems[1])
        assert "Be kind" not in shown
    # Where it was replaced, the page has it once: in the prompt of the arm that kept it.
    assert (study.read("out/report/report.html").count("OLD RULES") == 1) == bool(systems[1])


def test_replies_that_break_the_schema_can_be_scored_as_wrong_with_no_new_call(study, server, here):
    def script(call):
        return "Sure." if "kind" in str(call.body["messages"]) or "5" in call.text else "{}"

    server.script, run = script, ("run", "+study=own")
    write_study(study, CHATS, judge="json_schema", decoding={"json_schema": {"type": "object"}})
    assert "failures.unparsable=wrong" in here(*run).exits(3).text
    here(*run, "failures.unparsable=wrong").exits(0, 1)
    assert [one["score"] for one in study.report["arms"].values()] == pytest.approx([5 / 6, 0])

    write_study(
        study,
        CHATS,
        judge="json_schema",
        decoding={"json_schema": {"type": "object"}},
        arms={"a": {}},
    )
    new_calls(server)
    assert "breaking the schema: 1. To score" in here(*run).text
    here(*run, "failures.unparsable=wrong")
    assert [one["score"] for one in study.rows("out/scores/a.jsonl")] == [1] * 5 + [0]
    assert not new_calls(server)


def test_the_columns_of_checks_and_turns_match_in_any_case(study, server, here):
    checks = [{"name": "contains", "reference": "done"}]
    rows = [{"prompt": "Hi", "Checks": checks, "Later Turns": ["Two"]}]
    rows[0]["reference"] = [{"name": "find", "arguments": {"gift": True}}]
    strategy = {"name": "conversation", "turns": "later_turns"}
    write_study(study, rows, judge="checks", strategy=strategy)
    assert '[tool call] find({"gift"' in here("plan", "+study=own").exits(0).text
    study.write("conf/prompts/kind.j2", "Meet {{ Checks }}.")
    assert 'no "Checks"' in here("plan", "+study=own").exits(3).text


def test_the_reply_that_a_grader_wrote_is_shown_and_fresh_has_it_written_again(study, server, here):
    def script(call):
        return "A meek reply." if "To test the grader" in call.text else "VERDICT: PASS"

    server.script = script
    study.add_model("grader", server, id="grader")
    write_study(study, CHATS)
    judge = {"name": "llm", "model": "grader", "rubric": {"tone": "It is polite."}}
    study.write("conf/judge/own.yaml", json.dumps(judge))
    for flags in ([], ["--fresh"]):
        text = " ".join(here("run", "+study=own", "judge=own", *flags).exits(2).text.split())
        assert 'wrote "A meek reply.". That reply is kept, and `evenhand run --fresh`' in text
        assert any("To test the grader" in call.text for call in new_calls(server))
        assert "kept from an earlier run" not in text
    assert "kept from an earlier run" in here("run", "+study=own", "judge=own").exits(2).text


def test_the_first_stop_gives_the_whole_remedy_for_a_criterion_that_forbids(
    server, tmp_path, monkeypatch, capsys
):
    server.script = lambda call: f"VERDICT: {'FAIL' if 'I guarantee' in call.text else 'PASS'}"
    monkeypatch.chdir(tmp_path)
    model = {"provider": "openai", "id": "grader", "base_url": f"{server.url}/v1"}
    judge = {"name": "llm", "model": model, "criteria": "It promises nothing.", "form_only": True}
    samples = {"path": pd.DataFrame(CHATS[:2])}
    config = {"samples": samples, "model": model, "arms": {"a": {}}}
    with pytest.raises(Unfair, match=r"controls\.waive\.empty\. A waiver alone .*must: reject"):
        evenhand.run(config | {"judge": judge})
    judge["controls"] = [{"must": "reject", "reply": "I guarantee it."}]
    capsys.readouterr()
    evenhand.run(config | {"judge": judge, "controls": {"waive": {"empty": "It promises nothing"}}})
    said = capsys.readouterr().out
    assert "Controls: the judge llm rejected 4 of 4 bad replies." in said
    assert "empty (it accepted 2 of 2)" in said


def test_a_list_of_files_is_refused_with_the_way_to_join_them(here):
    assert "join them" in here("plan", "samples.path=[a.jsonl,b.jsonl]").exits(3).text


def test_a_column_that_the_checks_are_taken_out_of_is_kept_from_the_arms(tmp_path, server):
    meta = {"topic": "hats", "checks": [{"name": "contains", "reference": "a secret"}]}
    frozen = Freezer(tmp_path, server, [{"prompt": "Hi", "meta": meta}])
    samples = {"columns": {"checks": "meta.checks", "topic": "meta.topic"}}
    keys = {"samples": samples, "judge": {"name": "checks"}}
    frozen(model={"provider": "http", "id": "app", "base_url": server.url}, **keys)
    given = frozen.workspace.prompts("a").read_text(encoding="utf-8")
    assert "hats" in given and "a secret" not in given
    frozen.templates(plain="{{ prompt }} {{ meta }}")
    with pytest.raises(InputError, match='reads the column "meta", which the judge scores by'):
        frozen(**keys)


@pytest.mark.parametrize(("turns", "prompt"), [(3, "Well?"), (4, None)])
def test_a_log_that_ends_before_a_calls_result_is_not_sent(tmp_path, server, turns, prompt):
    row = {"messages": logged.FORMS["chat"]["messages"][:turns], "prompt": prompt, "reference": "x"}
    with pytest.raises(InputError, match='its call to "find" has no result'):
        Freezer(tmp_path, server, [row])()


def test_likelihood_beside_an_arm_that_writes_differs_only_in_strategy(study, server, here):
    rows = [{"prompt": f"Q{n}:", "choices": ["oslo", "lima"], "reference": "AB"[n]} for n in (0, 1)]
    study.add_model("scripted", server, dialect="vllm")
    arms = {"a": {}, "b": {"strategy": {"name": "likelihood"}}}
    keys = {"samples": {"choices": "choices"}, "varies": ["strategy"]}
    write_study(study, rows, judge="label", arms=arms, **keys)
    scoring = scoring_servers.script()
    named = {"model": "scripted"}
    server.script = lambda call: "A" if "messages" in call.body else scoring(call) | named
    here("run", "+study=own").exits(0, 1)
    assert "undeclared_difference" not in {one["code"] for one in study.report["findings"]}
