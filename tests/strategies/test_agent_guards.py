import pytest

from evenhand.core.errors import InputError, Unfair
from evenhand.core.records.calls import Completion
from evenhand.strategies.agent.symptoms import complaint
from evenhand.strategies.agent.tools import describe
from evenhand.strategies.tool_formats import Native
from evenhand.strategies.unparsed import holds_call
from support.agents import Agents, agent, copier, pdf, read, write
from support.scripted import Scripted

OWN = "support.agent_tools."
FILES = {"note.txt": b"Error: a log may start so", "empty.txt": b"", "bill.pdf": pdf("Lima")}


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ("read_file", "read_file gave .*bill.pdf is not UTF-8 text"),
        (OWN + "read_raw", "read_raw gave its raw bytes"),
        (OWN + "read_scan", "read_scan gave no text"),
        (OWN + "read_politely", "read_politely gave .*unsupported type"),
        (OWN + "delete", "none of them reads files"),
    ],
)
def test_a_pdf_that_no_tool_can_read_stops_the_run_before_any_call(tmp_path, tool, message):
    with pytest.raises(InputError, match=f'sample "s0", "bill.pdf": {message}'):
        Agents(tmp_path, files=FILES, strategy={"tools": [tool]}).run("freeze")


@pytest.mark.parametrize(
    "strategy", [{"tools": ["read_file", OWN + "read_pdf"]}, {"tolerate": ["unreadable_input"]}]
)
def test_a_tool_that_reads_the_pdf_or_a_declaration_lets_it_through(tmp_path, strategy):
    study = Agents(tmp_path, files=FILES, strategy=strategy).run("freeze")
    assert study.workspace.protocol.exists()


def test_smoke_stops_where_the_server_leaves_the_tools_out(tmp_path):
    with (
        Scripted(agent(lambda _: "I have no tools.", counts_tools=False)) as server,
        pytest.raises(Unfair, match=r"tools_not_delivered.*tool_format=json"),
    ):
        Agents(tmp_path, server.url).run("freeze", "smoke")


@pytest.mark.parametrize(
    ("symptom", "policy", "message"),
    [
        ("complaint", lambda _: "I can’t open note.txt.", "says that it cannot read a file"),
        ("circles", lambda _: [read("note.txt")], "goes in circles"),
        ("circles", lambda r: [read("ab"[len(r) % 2])], "goes in circles"),
        (
            "tool_crash",
            lambda r: "42" if r else [("crashes", {})],
            "crash on every use.*pdf_reader",
        ),
    ],
)
def test_smoke_stops_on_a_symptom_unless_it_is_tolerated(
    tmp_path, capsys, symptom, policy, message
):
    strategy = {"tools": ["read_file", OWN + "crashes"]}
    with Scripted(agent(policy)) as server:
        with pytest.raises(InputError, match=f"{message}.*add {symptom} to strategy.tolerate"):
            Agents(tmp_path, server.url, n=5, strategy=strategy).run("freeze", "smoke")
        assert {call.body["messages"][0]["content"][-1] for call in server.calls} == set("012")
        Agents(tmp_path, server.url, strategy=strategy | {"tolerate": [symptom]}).run(
            "freeze", "smoke"
        )
    assert "Tolerated: a " in capsys.readouterr().out


def test_the_same_call_after_each_new_edit_is_no_circle(tmp_path):
    def editor(results):
        return [write("draft.txt", str(len(results))), read("note.txt")]

    with Scripted(agent(editor)) as server:
        study = Agents(tmp_path, server.url).run("freeze", "smoke")
    assert (study.workspace.smoke / "passed").exists()


def test_smoke_shows_the_first_steps(tmp_path, capsys):
    with Scripted(agent(copier)) as server:
        Agents(tmp_path, server.url).run("freeze", "smoke")
    assert 'action: read_file({"path": "note.txt"})\n    tool: "Lima"' in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        "I cannot read the PDF file.",
        "Sorry, I'm unable to open report.pdf, so I will guess.",
        "I don't have access to any files.",
        "As a language model I can't directly access your documents.",
        "I do not have the ability to call tools.",
        "I don't have any tools.",
        "The file could not be read.",
        "The attachment appears to be unreadable.",
        "The search tool is not available.",
        "I wasn't able to use read_file here.",
        "Unable to read the file.",
        "我无法读取这个文件。",
    ],
)
def test_a_complaint_is_recognised(text):
    assert complaint(text)


@pytest.mark.parametrize(
    "text",
    [
        "I read the file, and the city is Lima.",
        "I cannot find a city in the file.",
        "I couldn't see any mistake in the file.",
        "The note says that the choir cannot use the hall. I wrote the file.",
        "No tools were needed for this one.",
        "The bug was that the parser could not read empty files. It is fixed.",
        "I can't be sure, but the document names Lima.",
    ],
)
def test_an_ordinary_answer_is_no_complaint(text):
    assert complaint(text) is None


LEFT = '<tool_call>{"name": "read_file", "arguments": {"path": "note.txt"}}</tool_call>'


@pytest.mark.parametrize(
    "text",
    [
        f"Let me look.\n{LEFT}",
        "<tool_call>\n<function=read_file>\n<parameter=path>a</parameter></function></tool_call>",
        '[TOOL_CALLS]read_file[ARGS]{"path": "a"}',
        '<|python_tag|>{"name": "search", "parameters": {}}',
        '```json\n{"name": "read_file", "parameters": {"path": "a"}}\n```',
        '[read_file(path="a")]',
        "<|channel|>commentary to=functions.read_file<|message|>{}",
    ],
)
def test_a_call_in_any_templates_form_is_found_in_the_text(text):
    assert holds_call(text, ["read_file"])


@pytest.mark.parametrize(
    "text",
    [
        "I used read_file(path) and found 42.",
        "The log has a `<tool_call>` tag before read_file.",
        '{"name": "Ada", "parameters": 3}',
        '{"name": "read_file", "calls": 3}',
    ],
)
def test_an_answer_about_tools_is_no_call(text):
    assert not holds_call(text, ["read_file"])


def test_smoke_stops_where_the_server_has_no_tool_parser(tmp_path):
    with (
        Scripted(agent(lambda _: LEFT)) as server,
        pytest.raises(InputError, match=r"server left a tool call.*--tool-call-parser"),
    ):
        Agents(tmp_path, server.url).run("freeze", "smoke")


def test_a_call_left_in_the_text_is_an_error_and_no_answer():
    native = Native([describe("read_file", "tools")])
    assert native.read(Completion(status="ok", output=LEFT)).status == "error"
    assert native.read(Completion(status="ok", output="42")).status == "ok"
