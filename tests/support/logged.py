"""One conversation with tool turns, as each vendor's API logs it."""

from evenhand.data.samples.logs import conversation_in
from evenhand.data.tables import TableRow


def user(text):
    return {"role": "user", "content": text}


def assistant(text=None, *calls):
    """Each call is an id, a name and its arguments as text."""
    listed = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": listed} if calls else {})


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def read(row, path="messages"):
    return conversation_in(TableRow("log.jsonl", 1, row), path)


_CHAT = [
    {"role": "developer", "content": "Be brief."},
    user([{"type": "text", "text": "Orders 1 and 2?"}]),
    assistant("Looking.", ("a", "find", '{"order": 1}'), ("b", "find", '{"order": 2}')),
    result("a", "lost"),
    result("b", "sent"),
    user("Well?"),
]
_RESPONSES = [
    {
        "type": "message",
        "role": "user",
        "content": [{"type": "input_text", "text": "Orders 1 and 2?"}],
    },
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Looking."}],
    },
    {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "a",
        "name": "find",
        "arguments": '{"order":1}',
    },
    {
        "type": "function_call",
        "id": "fc_2",
        "call_id": "b",
        "name": "find",
        "arguments": '{"order":2}',
    },
    {"type": "function_call_output", "call_id": "a", "output": "lost"},
    {"type": "function_call_output", "call_id": "b", "output": "sent"},
    user("Well?"),
]
_ANTHROPIC = [
    user("Orders 1 and 2?"),
    assistant(
        [
            {"type": "thinking", "thinking": "Two orders.", "signature": "x"},
            {"type": "text", "text": "Looking."},
            {"type": "tool_use", "id": "a", "name": "find", "input": {"order": 1}},
            {"type": "tool_use", "id": "b", "name": "find", "input": {"order": 2}},
        ]
    ),
    user(
        [
            {"type": "tool_result", "tool_use_id": "a", "content": "lost"},
            {
                "type": "tool_result",
                "tool_use_id": "b",
                "content": [{"type": "text", "text": "sent"}],
            },
            {"type": "text", "text": "Well?"},
        ]
    ),
]
FORMS = {
    "chat": {"messages": _CHAT},
    "responses": {"messages": {"instructions": "Be brief.", "input": _RESPONSES}},
    "anthropic": {"system": [{"type": "text", "text": "Be brief."}], "messages": _ANTHROPIC},
}
