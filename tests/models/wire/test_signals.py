import pytest

from support.wire import MODELS, anthropic, error, gemini, ollama, openai, outcome, parse

FINISH_REASONS = [
    ("openai", openai, "ok", "stop tool_calls function_call length"),
    ("openai", openai, "content_filter", "content_filter"),
    ("openai", openai, "retry", "error abort aborted insufficient_system_resource"),
    ("openai", openai, "invalid_output", "repetition"),
    ("openai", openai, "give_up", "novel"),
    ("ollama", ollama, "ok", "stop length"),
    ("ollama", ollama, "give_up", "load unload novel"),
    ("anthropic", anthropic, "ok", "end_turn stop_sequence tool_use max_tokens"),
    ("anthropic", anthropic, "ok", "model_context_window_exceeded"),
    ("anthropic", anthropic, "content_filter", "refusal"),
    ("anthropic", anthropic, "invalid_output", "schema_enforcement_failed"),
    ("anthropic", anthropic, "give_up", "pause_turn novel"),
    ("gemini", gemini, "ok", "STOP MAX_TOKENS CONTINUATION"),
    ("gemini", gemini, "content_filter", "SAFETY RECITATION LANGUAGE BLOCKLIST SPII ESCALATION"),
    ("gemini", gemini, "content_filter", "PROHIBITED_CONTENT MODEL_ARMOR IMAGE_SAFETY"),
    ("gemini", gemini, "content_filter", "IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION"),
    ("gemini", gemini, "invalid_output", "NO_IMAGE MALFORMED_FUNCTION_CALL MALFORMED_RESPONSE"),
    ("gemini", gemini, "invalid_output", "UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS"),
    ("gemini", gemini, "give_up", "OTHER IMAGE_OTHER FINISH_REASON_UNSPECIFIED NOVEL"),
    ("gemini", gemini, "give_up", "MISSING_THOUGHT_SIGNATURE"),
    ("gemini", gemini, "stop", "PUP_LIMITED_DISABLED"),
]
SPENT = (
    "insufficient_quota credit_balance_exhausted organization_spend_limit_exceeded "
    "project_spend_limit_exceeded organization_usage_limit_exceeded"
)
FILTERS = "content_filter content_policy_violation invalid_prompt cyber_policy"
BLOCKS = (
    "SAFETY BLOCKLIST PROHIBITED_CONTENT IMAGE_SAFETY OTHER MODEL_ARMOR JAILBREAK "
    "BLOCK_REASON_UNSPECIFIED"
)


def quota(quota_id, message="You exceeded your current quota"):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "36s"}]
    return error(message, code=429, status="RESOURCE_EXHAUSTED", details=details)


def unfiltered(key):
    choice = openai()["choices"][0] | {key: {"error": {"code": "content_filter_error"}}}
    return {"choices": [choice]}


BODIES = [
    *(("openai", 429, error(code=code), "stop") for code in SPENT.split()),
    *(("openai", 400, error(code=code), "content_filter") for code in FILTERS.split()),
    ("openai", 429, error(type="insufficient_quota", code=None), "stop"),
    ("openai", 429, error(code="rate_limit_exceeded"), "retry"),
    ("openai", 429, error(code="slow_down"), "retry"),
    ("openai", 400, error(code="unsupported_value", param="temperature"), "stop"),
    ("openai", 200, openai(content=None, refusal="I can't."), "refused"),
    ("openai", 200, openai("content_filter", refusal="I can't."), "refused"),
    ("openai", 200, openai(content=None), "invalid_output"),
    ("openai", 200, openai(content=" \n"), "invalid_output"),
    ("openai", 200, {"choices": []}, "retry"),
    ("generic", 200, openai(None), "ok"),
    ("generic", 200, openai() | {"error": None}, "ok"),
    ("generic", 200, {"error": "busy"}, "retry"),
    ("generic", 200, {"object": "error", "message": "bad", "code": 400}, "give_up"),
    ("vllm", 400, error('"auto" tool choice requires --enable-auto-tool-choice'), "stop"),
    ("llama.cpp", 501, error(type="not_supported_error"), "stop"),
    ("llama.cpp", 500, error("image input is not supported - provide the mmproj"), "stop"),
    ("llama.cpp", 500, error("tools param requires --jinja flag"), "stop"),
    ("llama.cpp", 503, error(type="unavailable_error"), "retry"),
    ("openrouter", 200, error(code=502), "retry"),
    ("openrouter", 200, error(code=402), "stop"),
    ("openrouter", 200, {"choices": [openai()["choices"][0] | error(code=429)]}, "retry"),
    ("openrouter", 403, error(code=403, metadata={"reasons": ["violence"]}), "content_filter"),
    ("openrouter", 402, error(metadata={"reason": "in_flight_budget_exhausted"}), "retry"),
    ("deepseek", 200, b'\n\n\n{"choices": [{"message": {"content": "9"}}]}', "ok"),
    ("deepseek", 200, b"\n\n\n", "retry"),
    ("deepseek", 400, error("Content Exists Risk"), "content_filter"),
    ("azure", 400, error(innererror={"code": "ResponsibleAIPolicyViolation"}), "content_filter"),
    ("azure", 200, unfiltered("content_filter_results"), "ok"),
    ("azure", 200, unfiltered("content_filter_result"), "ok"),
    ("ollama", 200, {"message": {"content": "a a a"}, "done": False}, "invalid_output"),
    ("ollama", 200, {"error": "the runner stopped"}, "retry"),
    ("ollama", 200, b'{"done": false}\n{"error": "the runner stopped"}\n', "retry"),
    ("ollama", 400, {"error": '"m" does not support thinking'}, "stop"),
    ("ollama", 400, {"error": "m does not support tools"}, "stop"),
    ("ollama", 500, {"error": 'option "stop" must be of type array'}, "stop"),
    ("images", 400, error(code="moderation_blocked"), "content_filter"),
    ("images", 400, error(code="content_policy_violation"), "content_filter"),
    ("images", 200, {"data": [{"b64_json": "aGk="}]}, "ok"),
    ("images", 200, {"data": [{"b64_json": "?!"}]}, "invalid_output"),
    ("images", 200, {"created": 1}, "invalid_output"),
    ("images", 200, {"data": [{"url": "a.png"}]}, "stop"),
    ("anthropic", 400, error("Output blocked by content filtering policy"), "content_filter"),
    ("anthropic", 400, error("You have reached your specified API usage limits."), "stop"),
    ("anthropic", 400, error("You have reached your specified workspace API usage limits"), "stop"),
    ("gemini", 429, error("Your prepayment credits are depleted."), "stop"),
    ("gemini", 402, error("Your prepayment credits are depleted."), "stop"),
    ("anthropic", 400, error("Your credit balance is too low"), "stop"),
    ("anthropic", 400, error("`temperature` is deprecated for this model."), "stop"),
    ("anthropic", 400, error("`temperature` and `top_p` cannot both be specified"), "stop"),
    ("anthropic", 429, error(details={"error_code": "enforced_spend_limit_reached"}), "stop"),
    ("anthropic", 429, error(details={"error_code": "contract_spend_limit_reached"}), "stop"),
    ("anthropic", 200, {"content": [], "stop_reason": "end_turn"}, "invalid_output"),
    *(
        ("gemini", 200, {"promptFeedback": {"blockReason": reason}}, "content_filter")
        for reason in BLOCKS.split()
    ),
    ("gemini", 200, {"candidates": [{"finishReason": "STOP"}]}, "invalid_output"),
    ("gemini", 200, gemini("NO_IMAGE", {"text": "I can't create that image."}), "refused"),
    ("gemini", 200, {}, "retry"),
    ("gemini", 400, [error(details=[{"reason": "API_KEY_INVALID"}])], "stop"),
    ("gemini", 429, quota("RequestsPerDayPerProject"), "stop"),
    ("gemini", 429, quota("RequestsPerMinute", "Quota exceeded, limit: 0, model: m"), "stop"),
    ("gemini", 429, quota("RequestsPerMinute", "Quota exceeded, limit: 10"), "retry"),
]
STATUSES = {
    "retry": (408, 409, 429, 500, 502, 503, 504, 529),
    "give_up": (400, 413, 422),
    "stop": (301, 401, 402, 403, 404, 405, 501),
}


@pytest.mark.parametrize(("name", "shape", "expected", "reasons"), FINISH_REASONS)
def test_each_finish_reason_has_its_outcome_and_is_kept(name, shape, expected, reasons):
    for reason in reasons.split():
        parsed = parse(name, shape(reason))
        assert outcome(parsed) == expected, reason
        assert reason in repr(parsed)


@pytest.mark.parametrize(("name", "status", "body", "expected"), BODIES)
def test_each_signal_in_a_body_has_its_outcome(name, status, body, expected):
    assert outcome(parse(name, body, status)) == expected


@pytest.mark.parametrize("name", MODELS)
def test_an_http_status_alone_decides_alike_on_every_provider(name):
    for expected, statuses in STATUSES.items():
        for status in statuses:
            for body in (error(), b"<html>no</html>", b""):
                fault = parse(name, body, status)
                assert fault.then == expected
                assert fault.status == ("timeout" if status in (408, 504) else "error")
                assert fault.throttled == (status in (429, 529))


@pytest.mark.parametrize("name", MODELS)
def test_a_200_that_is_not_json_is_retried(name):
    assert parse(name, b"<html>Sign in</html>").then == "retry"


@pytest.mark.parametrize(
    ("name", "status", "body"),
    [
        ("openai", 400, error(code="context_length_exceeded")),
        ("vllm", 400, {"object": "error", "message": "This model's maximum context length is 8"}),
        ("llama.cpp", 400, error(type="exceed_context_size_error")),
        ("llama.cpp", 500, error(type="exceed_context_size_error")),
        ("ollama", 400, {"error": "the input length exceeds the context length"}),
        ("anthropic", 400, error("prompt is too long: 9 tokens > 8 maximum")),
        ("gemini", 400, error("The input token count (9) exceeds the maximum allowed (8).")),
    ],
)
def test_an_overlong_prompt_fails_that_call_and_names_the_remedy(name, status, body):
    fault = parse(name, body, status)
    assert fault.then == "give_up"
    assert "longer than the model's context window" in fault.reason
    assert "model.context" in fault.reason


def test_a_model_without_tools_names_the_way_round():
    assert "tool_format=json" in parse("ollama", {"error": "m does not support tools"}, 400).reason


def test_a_model_that_ollama_lacks_names_the_command():
    assert "`ollama pull m`" in parse("ollama", {"error": "model 'm' not found"}, 404).reason


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "1 Dec 2026 10:00:30 GMT", "date": "1 Dec 2026 10:00:00 GMT"}, 30),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, 0),
        *(({"retry-after": junk}, None) for junk in ("nan", "inf", "-1", "soon", "")),
    ],
)
def test_wait_hints_are_read_in_order(headers, wait_s):
    assert parse("openai", error(), 429, headers).wait_s == wait_s


def test_geminis_wait_hint_is_in_the_body():
    assert parse("gemini", quota("RequestsPerMinute"), 429).wait_s == 36


def test_the_should_retry_header_overrides_the_status():
    assert parse("openai", error(), 400, {"x-should-retry": "true"}).then == "retry"
    assert parse("openai", error(), 500, {"x-should-retry": "false"}).then == "give_up"


@pytest.mark.parametrize("padding", [380, 390, 399, 4090])
def test_a_long_error_is_never_cut_inside_an_echoed_key(padding):
    key = "sk-" + "k" * 30
    for body in (error("x" * padding + f" {key} end"), b"x" + b" " * padding + key.encode()):
        reason = parse("openai", body, 401).reason
        assert "sk-" not in reason.replace(key, "")
        assert len(reason) < 600
