"""Works out what an error means. Relays pass errors on, so one table serves every format."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import msgspec

from evenhand.config.model import Model
from evenhand.core.records.calls import Completion
from evenhand.models.wire.base import Answer, Fault, Json, WireReply
from evenhand.models.wire.status import Said, conclude
from evenhand.models.wire.untrusted import at, count, decode, excerpt, objects, text

_FILTERED = re.compile(
    r'"(content_filter|\w+_policy_violation|(cyber|bio)_policy|moderation_blocked'
    r'|ResponsibleAIPolicyViolation)"|Content Exists Risk|blocked by content filtering policy'
)
# To OpenAI, invalid_prompt is a filter. Other servers use the code for any request they dislike.
_OF_POLICY = re.compile(r"flagged|polic(y|ies)|safety|moderat|violat", re.IGNORECASE)
_OF_FORM = re.compile(
    r"invalid (?!prompt)|malformed|validat|required|missing|expected|must |exceed|too l"
    r"|unsupported|not supported|unknown",
    re.IGNORECASE,
)
_CUT_OFF = "max_tokens or model output limit was reached"
# Ollama and llama.cpp answer 500 where their parser cannot read what the model wrote.
_BAD_CALL = re.compile(r"error parsing tool call|Failed to parse input at pos")
_MAYBE_BAD_CALL = re.compile(r"XML syntax error|failed to parse JSON|does not match the expected")
_TOO_LONG = (
    "The prompt is longer than the model's context window. Shorten it, lower "
    "decoding.max_tokens, or widen the window (model.context, or the server's own setting)."
)
_NO_QUOTA = "The quota or credit is spent. Add to it or wait for it to renew, then run again."
_BAD_KEY = "Check the key in the variable that model.api_key_env names, and what it may use."
_BAD_PARAMETER = (
    "The model rejects a parameter. Change it in decoding, or list it under the model's `ignores`."
)
_LACKING = "Start the server with that feature, or choose a model that has it."
_NO_TOOLS = f"{_LACKING} Or set model.tool_format=json, which lists the tools in the prompt."
_NO_BACKEND = (
    "No backend of this model takes all that was sent, or suits the pin under extra_body.provider "
    "and your account's settings. Use decoding=reasoning, which sends no temperature or seed, "
    "or change the pin."
)
_USE_RESPONSES = "Set model.provider=openai_responses."
_BAD_ADDRESS = "Check model.id and model.base_url."

Then = Literal["retry", "give_up", "stop"]

# Signs in an error body that say more than its HTTP status does. The first that matches decides.
_SIGNS: tuple[tuple[str, Then, str], ...] = (
    (r"in_flight_budget_exhausted", "retry", ""),
    (
        r"context_length_exceeded|exceed_context_size_error|maximum context length"
        r"|(prompt|input) is too long|(exceeds?|longer than) the (\w+ ){0,2}context"
        r"|input token count.{0,40}exceeds|longer than the maximum model length",
        "give_up",
        _TOO_LONG,
    ),
    (
        r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
        r"|reached your specified (\w+ ){0,2}usage limits|credits are depleted"
        r'|credit balance is too low|"quotaId":"[^"]*PerDay|\blimit: 0(?![.]?\d)',
        "stop",
        _NO_QUOTA,
    ),
    # A 429 that no wait will lift: this one call is larger than a whole minute's tokens.
    (r"Request too large for", "give_up", ""),
    (r"API_KEY_INVALID", "stop", _BAD_KEY),
    (r"No (endpoints found|allowed providers)", "stop", _NO_BACKEND),
    (r"(use|only supported in( the)?) /?v1/responses", "stop", _USE_RESPONSES),
    (
        r'unsupported_(value|parameter)|option \\"\w+\\" must be|invalid_json_schema'
        r"|integer_below_min_value|(thinking\.type\.\w+\W*|adaptive thinking )is not supported"
        r"|\b(temperature|top_p|top_k)\W.{0,40}(deprecated|not supported|not permitted|both be)",
        "stop",
        _BAD_PARAMETER,
    ),
    (r"does not support tools|--jinja|--enable-auto-tool-choice", "stop", _NO_TOOLS),
    (r"not_supported_error|does not support (thinking|chat|vision)|mmproj", "stop", _LACKING),
)
# A quota that lifts only in hours or weeks, told in words alone.
_LONG_QUOTA = re.compile(
    r"(?<![a-z])(?:daily|weekly|monthly|today|tomorrow|[rt]pd"
    r"|(?:per|a|this)[ _-]?(?:day|week|month)|24[ -]?h(?:ours?)?)(?![a-z])"
    r"|/day\b|[今每当本单][日天周月]|日[限配额]",
    re.IGNORECASE,
)
_SHORT_QUOTA = re.compile(r"(?:per|a)[ _-]?(?:min|sec)|/min|\b[rt]pm\b|每[分秒]", re.IGNORECASE)
_STOPS = {401: _BAD_KEY, 402: _NO_QUOTA, 403: _BAD_KEY, 404: _BAD_ADDRESS, 405: _BAD_ADDRESS}
_STOPS |= {501: _LACKING} | dict.fromkeys(range(300, 400), _BAD_ADDRESS)


def opened(model: Model, reply: WireReply) -> Json | Answer | Fault:
    """Return the JSON object of a reply that holds no error, or else what the error means."""
    data = decode(reply.body)
    if reply.status // 100 == 2 and not _error_in(data):
        if isinstance(data, dict):
            return data
        return Fault("retry", f"The reply is not a JSON object: {_raw(reply)}")
    error = _error_in(data)
    said = text(error, "message") or text(error) or text(data, "message") or _raw(reply)
    # Once generation has begun the status is already 200, and only the body has the real one.
    status = reply.status if reply.status // 100 != 2 else _status_in(error)
    reason = f"HTTP {reply.status}: {excerpt(said)}"
    whole = msgspec.json.encode(error).decode() if error else said
    # First, since these quote the model, whose words could pass for any other sign.
    if status == 500 and _is_bad_call(model, said):
        broken = Completion(status="invalid_output", reason=reason, finish_reason="bad_tool_call")
        return Answer(broken)
    if _CUT_OFF in said:
        return conclude(Said(finish_reason="length"), "length")
    if (status < 500 and at(error, "metadata", "reasons")) or _is_filtered(model, whole, said):
        return Answer(Completion(status="content_filter", reason=reason))
    then, remedy = _decide(model, status, whole, reply.headers)
    return Fault(
        then,
        f"{reason.rstrip('. ')}. {remedy}" if remedy else reason,
        status="timeout" if status in (408, 504) else "error",
        throttled=then == "retry" and status in (402, 429, 529),
        wait_s=_wait_s(reply.headers, error) if then == "retry" else None,
    )


def probe_fault(model: Model, replies: tuple[WireReply, ...]) -> Fault | None:
    """Return the fault that probes show: a bad key, or a server that is not ready.

    A page that the server lacks or hides is no fault.
    """
    for reply in replies:
        if reply.status in (401, 429, 502, 503, 504):
            found = opened(model, reply)
            if isinstance(found, Fault):
                return found
    return None


def not_pulled(model: Model) -> str:
    """Word the error for a model that Ollama does not have."""
    return f"Ollama does not have {model.id}. Run `ollama pull {model.id}`."


def _error_in(data: Any) -> Any:
    if text(data, "object") == "error":
        return data
    return at(data, "error") or at(data, 0, "error") or at(data, "choices", 0, "error")


def _status_in(error: Any) -> int:
    # A failed reply of the Responses API has only a word.
    if (word := text(error, "code")) == "rate_limit_exceeded":
        return 429
    if re.search("invalid|image|mismatch", word):
        return 400
    code = count(error, "code") or 0
    return code if 400 <= code < 600 else 500


def _is_bad_call(model: Model, said: str) -> bool:
    """A hosted service may say the vaguer words of a fault of its own."""
    is_local = model.access == "self_hosted"
    return bool(_BAD_CALL.search(said) or (is_local and _MAYBE_BAD_CALL.search(said)))


def _is_filtered(model: Model, error: str, said: str) -> bool:
    if _FILTERED.search(error):
        return True
    is_openai = model.dialect in ("openai", "azure") and not _OF_FORM.search(said)
    return '"invalid_prompt"' in error and (is_openai or bool(_OF_POLICY.search(said)))


def _raw(reply: WireReply) -> str:
    return excerpt(reply.body.decode(errors="replace")) or "an empty body"


def _decide(model: Model, status: int, error: str, headers: Mapping[str, str]) -> tuple[Then, str]:
    for sign, then, remedy in _SIGNS:
        if re.search(sign, error):
            return then, remedy
    if status == 429 and _LONG_QUOTA.search(error) and not _SHORT_QUOTA.search(error):
        return "stop", _NO_QUOTA
    told = headers.get("x-should-retry")
    if told == "true":
        return "retry", ""
    if status == 404 and model.provider == "ollama" and "model" in error:
        return "stop", not_pulled(model)
    if status in _STOPS:
        return "stop", _STOPS[status]
    if status in (408, 409, 429) or status >= 500:
        return "give_up" if told == "false" else "retry", ""
    return "give_up", ""


def _wait_s(headers: Mapping[str, str], error: Any) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    after = headers.get("retry-after", "")
    if (seconds := _number(after)) is not None:
        return seconds
    if until := _date(after):
        # The server's own clock, where it gives it, since ours may be off.
        now = _date(headers.get("date", "")) or datetime.now(UTC)
        return max(0.0, (until - now).total_seconds())
    delays = (text(detail, "retryDelay") for detail in objects(error, "details"))
    return _number(next(filter(None, delays), "").removesuffix("s"))


def _number(written: str) -> float | None:
    return float(written) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", written.strip()) else None


def _date(written: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(written)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
