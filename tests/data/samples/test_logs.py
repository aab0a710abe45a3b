import csv
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.tool_calls import as_logged
from evenhand.data.samples.reading import read_samples
from support.logged import FORMS, assistant, read, result, user

ONE, TWO = ToolCall("a", "find", {"order": 1}), ToolCall("b", "find", {"order": 2})
TURNS = (
    Message("system", "Be brief."),
    Message("user", "Orders 1 and 2?"),
    Message("assistant", "Looking.", tool_calls=(ONE, TWO)),
    Message("tool", "lost", answers=ONE),
    Message("tool", "sent", answers=TWO),
    Message("user", "Well?"),
)
REFUND = assistant("Sorry.", ("c", "refund", '{"order": 1}'))
AS_REFERENCE = [{"name": "refund", "arguments": {"order": 1}}]


def sample(folder, row, **config):
    (folder / "log.jsonl").write_text(json.dumps(row), encoding="utf-8")
    return next(read_samples(Samples(path="log.jsonl", **config), folder, None))


@pytest.mark.parametrize("form", FORMS)
def test_every_vendors_log_is_the_same_conversation(form):
    assert read(FORMS[form]) == TURNS


def test_turns_that_we_write_are_read_back():
    assert read({"messages": list(map(as_logged, TURNS))}) == TURNS


def test_a_dotted_path_reaches_into_a_csv_cell_and_finds_the_system_beside_it(tmp_path):
    request = FORMS["anthropic"] | {"messages": [*FORMS["anthropic"]["messages"], REFUND]}
    with (tmp_path / "log.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = [["request", "meta"], [json.dumps(request, indent=1), '{"plan": "gold"}']]
        csv.writer(file, delimiter=";").writerows(rows)
    columns = {"messages": "request.messages", "plan": "meta.plan"}
    config = Samples(path="log.csv", columns=columns, last_turn="reference")
    (found,) = read_samples(config, tmp_path, None)
    assert (found.messages, found.reference, found["plan"]) == (TURNS, AS_REFERENCE, "gold")
    assert "request" not in found.columns  # It holds the reference.


def test_the_last_assistant_turn_goes_with_all_that_follows_it(tmp_path):
    row = {"messages": [user("Hi"), assistant("Hello."), user("Thanks")]}
    found = sample(tmp_path, row, last_turn="reference")
    assert (found.messages, found.reference) == ((Message("user", "Hi"),), "Hello.")


@pytest.mark.parametrize(
    "response",
    [
        REFUND,
        {"choices": [{"message": REFUND}]},
        assistant([{"type": "tool_use", "id": "c", "name": "refund", "input": {"order": 1}}]),
        {"object": "response", "output": [{"type": "function_call", **AS_REFERENCE[0]}]},
    ],
)
def test_a_logged_response_can_be_the_reference(tmp_path, response):
    row = {"messages": [user("Hi")], "response": json.dumps(response)}
    assert sample(tmp_path, row, columns={"reference": "response"}).reference == AS_REFERENCE


def test_ids_that_some_vendor_would_refuse_are_replaced_on_both_sides():
    turns = [user("Hi")]
    for id in ("functions.find:0", "x", "x", None):
        turns += [assistant(None, (id, "find", "")), result(id, {"found": True})]
    messages = read({"messages": turns})
    ids = [one.tool_calls[0].id for one in messages[1::2]]
    assert ids == ["call_1", "x", "call_2", "call_3"] == [one.answers.id for one in messages[2::2]]
    assert messages[2].content == '{"found":true}'


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([user("Hi"), result("z", "1"), REFUND], "turn 2: this tool result answers no call"),
        ([user("Hi"), REFUND, user("And?")], 'turn 3: the call to "refund" before it has no'),
        ([user("Hi"), {"type": "web_search_call"}], '"web_search_call" cannot be sent'),
        ([user("Hi"), assistant(None, ("a", "", "{}"))], "a tool call has no name"),
        ([REFUND | {"role": "user"}], "only an assistant's turn calls tools"),
        ([user("Hi")], "has no assistant turn"),
        ([user("Hi"), assistant("")], "the last assistant turn is empty"),
        ([user("Hi"), assistant(None, ("a", "f", "{"))], "cannot be the reference"),
        ({"messages": [user("Hi"), REFUND], "reference": "x"}, "has a reference already"),
        ({"prompt": "Hi"}, "is not under `messages`"),
    ],
)
def test_a_fault_in_a_log_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"log.jsonl, row 1.*{message}"):
        sample(tmp_path, row if isinstance(row, dict) else {"messages": row}, last_turn="reference")


_WORDS = st.sampled_from(
    ["user", "assistant", "tool", "text", "tool_use", "tool_result", "function_call", "a"]
)
_KEYS = st.sampled_from(
    [
        "role",
        "content",
        "type",
        "text",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "id",
        "tool_call_id",
        "output",
    ]
)
_ANYTHING = st.recursive(
    st.none() | st.integers() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(
    st.lists(
        st.builds(
            lambda role, rest: {"role": role} | rest,
            _WORDS,
            st.dictionaries(_KEYS, _ANYTHING, max_size=3),
        ),
        max_size=3,
    )
)
def test_any_json_is_read_or_refused_in_words(turns):
    with suppress(InputError):
        assert all(isinstance(one.content, str) for one in read({"messages": turns}))


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [user("Hi"), REFUND], "response": ""},
        {"messages": [user("Hi")], "response": {"choices": [{"message": REFUND}]}},
        {"messages": [user("Hi"), REFUND], "response": json.dumps(AS_REFERENCE)},
    ],
)
def test_the_reply_may_be_the_last_turn_or_apart_or_both(tmp_path, row):
    one = sample(tmp_path, row, last_turn="reference", columns={"reference": "response"})
    assert (len(one.messages), one.reference, one.columns) == (1, AS_REFERENCE, {})


def test_logs_in_several_files_are_to_be_joined(tmp_path):
    with pytest.raises(ValueError, match="join them"):
        Samples(path=["a.jsonl", "b.jsonl"])
    with pytest.raises(InputError, match=r"is a folder.*join them"):
        next(read_samples(Samples(path=".", last_turn="reference"), tmp_path, None))


@pytest.mark.parametrize(
    ("text", "prompts"),
    [
        ("\ufeff```csv\r\nsample_id,prompt\r\na,Hi\r\n```\r\n", ["Hi"]),
        ("Here it is:\n~~~\nsample_id,prompt\na,```\n~~~", ["```"]),
        ("```\nprompt\nHi\n```\n", ["Hi"]),
        ("prompt\nHi\n```\n", ["Hi", "```"]),
    ],
)
def test_a_markdown_fence_around_an_export_is_no_sample(tmp_path, text, prompts):
    (tmp_path / "log.csv").write_bytes(text.encode())
    assert [one.prompt for one in read_samples(Samples(path="log.csv"), tmp_path, None)] == prompts
