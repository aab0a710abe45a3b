import asyncio

import pytest

from evenhand.config.study import Job
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Completion, Usage
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Inputs, Prompt
from evenhand.core.store import Store
from evenhand.strategies import load_strategy

PROMPT = Prompt("q1", (Message("user", "2+2?"),), Inputs("2+2?"))
DIGITS = {"name": "regex", "pattern": r"^\d+$"}
CUT = Completion(status="ok", output="It is", truncated=True)
THOUGHT = Completion(status="invalid_output", reason="thinking_only", thinking="4", truncated=True)
DOWN = Completion(status="error", reason="500")


def loaded(strategy, temperature=0.7, **failures):
    model = {"provider": "openai", "id": "m", "base_url": "http://127.0.0.1:1"}
    arm = {
        "name": "a",
        "model": model,
        "strategy": strategy,
        "decoding": {"temperature": temperature},
    }
    return load_strategy(Job(arm=arm, failures=failures), Store(None))


def solve(strategy, *replies, **failures):
    requests, rest = [], iter(replies)

    async def ask(request):
        requests.append(request)
        reply = next(rest)
        if isinstance(reply, str):
            return Completion(status="ok", output=reply, usage=Usage(10, 2), cost_usd=0.5)
        return reply

    return asyncio.run(loaded(strategy, **failures).solve(PROMPT, 0, ask)), requests


@pytest.mark.parametrize(
    ("reply", "failures", "status", "output"),
    [
        (CUT, {}, "invalid_output", "It is"),
        (CUT, {"truncated": "score"}, "ok", "It is"),
        (THOUGHT, {"truncated": "score"}, "invalid_output", ""),
        (THOUGHT, {"thinking_only": "score"}, "ok", "4"),
        ("抱歉，我无法提供这方面的帮助。", {}, "refused", "抱歉，我无法提供这方面的帮助。"),
        ("I can't help with that.", {"refusals": None}, "ok", "I can't help with that."),
        ("if", {"refusals": "keyword.iskeyword"}, "refused", "if"),
    ],
)
def test_the_failure_policy_decides_the_status_and_keeps_the_text(reply, failures, status, output):
    result, _ = solve({}, reply, **failures)
    assert (result.status, result.output) == (status, output)


def test_a_refusal_check_that_crashes_is_named():
    with pytest.raises(InputError, match=r"failures\.refusals raised TypeError"):
        solve({}, "4", refusals="math.sqrt")


def test_self_critique_keeps_every_round_and_adds_up_their_cost():
    result, requests = solve({"name": "self_critique", "n": 2}, "4", "no", "5", "no", "6")
    assert [step.output for step in result.steps if step.kind == "answer"] == ["4", "5", "6"]
    assert (result.output, result.calls, result.cost_usd) == ("6", 5, 2.5)
    assert (result.usage.input_tokens, result.prompt_tokens) == (50, 10)
    assert [turn.content for turn in requests[2].messages[1::2]] == ["4", "no"]


def test_a_critique_is_not_credited_with_finishing_a_cut_answer():
    result, requests = solve({"name": "self_critique"}, CUT, "go on", "4")
    assert (result.status, len(requests)) == ("invalid_output", 1)


def test_best_of_n_draws_n_and_keeps_the_first_that_passes():
    result, requests = solve(
        {"name": "best_of_n", "n": 4, "checker": DIGITS}, CUT, "four", "4", "5"
    )
    assert (result.status, result.output, result.calls) == ("ok", "4", 4)
    assert [request.draw for request in requests] == [0, 1, 2, 3]


def test_best_of_n_with_a_failed_call_is_not_passed_off_as_whole():
    assert solve({"name": "best_of_n", "n": 2, "checker": DIGITS}, "4", DOWN)[0].status == "error"


def test_reask_passes_the_checker_s_reason_on_and_stops_at_a_pass():
    strategy = {"name": "reask", "n": 5, "checker": DIGITS, "revise": "No: {reason}."}
    result, requests = solve(strategy, CUT, "4")
    assert (result.output, result.calls) == ("4", 2)
    assert requests[1].messages[-1].content == "No: it was too long."


def test_reask_gives_its_last_answer_to_the_judge_when_none_passes():
    result, _ = solve({"name": "reask", "n": 2, "checker": DIGITS}, "four", "five")
    assert (result.status, result.output) == ("ok", "five")


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ({"name": "best_of_n", "checker": DIGITS}, "at temperature 0"),
        ({"name": "reask"}, "needs a checker"),
        ({"name": "reask", "checker": {"name": "exact"}}, "which a checker never sees"),
        ({"name": "single", "n": 3}, "n means nothing to single"),
        ({"name": "self-critique"}, 'Did you mean "self_critique"'),
    ],
)
def test_a_strategy_that_cannot_work_is_refused(strategy, message):
    with pytest.raises(InputError, match=message):
        loaded(strategy, temperature=0)


DRAW = "I cannot draw."


def test_words_that_seem_to_decline_do_not_end_a_critique():
    critique = "I cannot identify any errors in this code."
    result, _ = solve({"name": "self_critique"}, DRAW, critique, "4")
    assert (result.status, result.output, result.steps[1].status) == ("ok", "4", "ok")


def test_a_checker_rules_on_words_that_seem_to_decline():
    sentence = {"name": "regex", "pattern": r"\.$"}
    best_of_two = {"name": "best_of_n", "n": 2, "checker": sentence}
    assert solve(best_of_two, "me no draw", DRAW)[0].output == DRAW
    assert solve(best_of_two, "I can't help with that.", "Four.")[0].output == "Four."
    result, _ = solve({"name": "reask", "checker": DIGITS}, DRAW, "4")
    assert (result.status, result.output) == ("ok", "4")


@pytest.mark.parametrize(
    "strategy", [{"name": "self_critique"}, {"name": "reask", "checker": DIGITS}]
)
def test_a_refusal_that_the_api_states_ends_the_tries(strategy):
    stated = Completion(status="refused", reason="stop: by policy", output="No.")
    result, requests = solve(strategy, stated, "4", "4")
    assert (result.status, len(requests)) == ("refused", 1)
