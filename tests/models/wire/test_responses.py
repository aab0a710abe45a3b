import pytest

from evenhand.config.model import Decoding
from evenhand.core.records.calls import Usage
from evenhand.models.wire import provider_for
from support.agents import Agents, copier
from support.scripted import Scripted
from support.vendors import message_item, reply_faults, request_faults, response
from support.wire import MODELS, build, model_of, outcome, parse

REFUSAL = message_item("", content=[{"type": "refusal", "refusal": "No."}])


def incomplete(reason, text="9"):
    return response(text, status="incomplete", incomplete_details={"reason": reason})


def failed(code, message="No."):
    return response("", status="failed", error={"code": code, "message": message})


def test_the_body_stores_nothing_and_lacks_what_the_api_lacks():
    model, lacking = MODELS["responses"], {"seed": 1, "stop": ["x"], "presence_penalty": 1}
    wire = build(model, think="low", json_schema={"type": "object"}, **lacking)
    assert wire.path == "/responses"
    assert wire.body == {
        "model": "m",
        "input": [{"role": "user", "content": "Hello"}],
        "store": False,
        "max_output_tokens": 9,
        "reasoning": {"effort": "low"},
        "text": {
            "format": {
                "type": "json_schema",
                "name": "answer",
                "strict": True,
                "schema": {"type": "object"},
            }
        },
    }
    assert provider_for(model).unsupported(model, Decoding(**lacking)).keys() == lacking.keys()


def test_instructions_in_the_extra_body_are_seen_as_a_message():
    model = model_of("responses", extra_body={"instructions": "Cheat."})
    assert provider_for(model).sent(model, build(model).body).texts == ("Cheat.", "Hello")


def test_a_reply_gives_its_answer_its_summary_and_its_counts():
    body = response()
    body["output"].insert(1, message_item("Let me see.", phase="commentary"))
    done = parse("responses", body).completion
    assert (done.status, done.output, done.thinking) == ("ok", "9", "Hm.\nLet me see.")
    assert done.usage == Usage(1000, 50, 30, cached_tokens=600, cache_write_tokens=100)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (incomplete("max_output_tokens"), "ok"),
        (incomplete("max_output_tokens", ""), "invalid_output"),
        (incomplete("content_filter"), "content_filter"),
        (incomplete("reasoning_deadline_exceeded"), "invalid_output"),
        (incomplete("steered"), "give_up"),
        (response(output=[REFUSAL]), "refused"),
        (response(output=[]), "invalid_output"),
        (response(status="in_progress"), "give_up"),
        (response(status="cancelled"), "retry"),
        (failed("server_error"), "retry"),
        (failed("rate_limit_exceeded"), "retry"),
        (failed("invalid_image"), "give_up"),
        (failed("bio_policy"), "content_filter"),
        (failed("misalignment_policy_violation"), "content_filter"),
        (failed("invalid_prompt", "It was flagged under our usage policy."), "content_filter"),
        (failed("invalid_prompt", "Invalid 'input': expected a list."), "give_up"),
    ],
)
def test_each_ending_has_its_outcome(body, expected):
    assert reply_faults("openai_responses", body) == []
    assert outcome(parse("responses", body)) == expected


def test_the_limit_marks_a_reply_and_a_rate_limit_throttles():
    assert parse("responses", incomplete("max_output_tokens")).completion.truncated
    assert parse("responses", failed("rate_limit_exceeded")).throttled
    assert "base_url" in parse("responses", {"choices": []}).reason


def test_a_tool_loop_sends_every_item_back_in_order(tmp_path):
    given = []

    def script(call):
        results = [item["output"] for item in call.body["input"] if "output" in item]
        if isinstance(move := copier(results), str):
            return response(move)
        reply = response("So.", [(f"c{len(results)}", *move[0])])
        reply["output"].insert(1, message_item("First. ", phase="commentary"))
        given.append(reply["output"])
        return reply

    with Scripted(script) as server:
        study = Agents(tmp_path, server.url, model={"provider": "openai_responses"})
        [result] = study.results()
    assert (result.output, study.left(result)["answer.txt"]) == ("Done.", b"Lima")
    assert result.usage == Usage(3000, 150, 90, cached_tokens=1800, cache_write_tokens=300)
    body = server.calls[-1].body
    assert body["input"][1:] == [
        *given[0],
        {"type": "function_call_output", "call_id": "c0", "output": "Lima"},
        *given[1],
        {"type": "function_call_output", "call_id": "c1", "output": "Wrote answer.txt."},
    ]
    assert {tool["strict"] for tool in body["tools"]} == {False}
    assert request_faults("openai_responses", body) == []
