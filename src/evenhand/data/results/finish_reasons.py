"""Says what a recorded finish reason means, whichever server gave it."""

from collections.abc import Mapping
from typing import Any

from evenhand.core.records.rows import FAILED, Row
from evenhand.data.results.recording import TRUNCATED

_COLUMNS = ("finish_reason", "stop_reason", "done_reason")

_WORDS = {
    "error": "error abort aborted cancelled canceled failed insufficient_system_resource "
    "server_error engine_error network_error interrupted pause_turn other image_other "
    "finish_reason_unspecified missing_thought_signature pup_limited_disabled",
    "timeout": "timeout timed_out",
    "refused": "refusal",
    "content_filter": "content_filter content_filtered guardrail_intervened safety recitation "
    "language blocklist prohibited_content spii escalation model_armor image_safety "
    "image_prohibited_content image_recitation",
    "invalid_output": "repetition schema_enforcement_failed malformed_function_call "
    "unexpected_tool_call too_many_tool_calls malformed_response max_messages "
    "reasoning_deadline_exceeded",
}
_STATUSES = {word: status for status, words in _WORDS.items() for word in words.split()}


def take_finish_reason(row: Row, values: Mapping[str, Any]) -> None:
    """Mark a row as cut off or failed, where its finish reason says so."""
    given = next(filter(None, map(values.get, _COLUMNS)), "")
    if isinstance(given, dict):  # As SGLang writes it.
        given = given.get("type")
    word = str(given).strip().lower().removeprefix("finishreason.")
    row.truncated |= word in TRUNCATED
    if (status := _STATUSES.get(word)) is None:
        return
    # A script writes `ok` for any reply that came, even one that the server gave up on.
    if status == "error" and (row.status or "ok").lower() == "ok":
        row.status = status
        row.reason = row.reason or f"{FAILED}the server did not finish the reply ({word})"
    row.status = row.status or status
