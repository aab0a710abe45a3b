import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.core.store import Store
from evenhand.strategies.agent.folder import empty_folder, store_left
from evenhand.strategies.agent.tools import describe, run_tool

OWN = "support.agent_tools."


@pytest.fixture
def folder(tmp_path):
    """With a secret beside it, and links to that."""
    folder = tmp_path.resolve() / "episode"
    folder.mkdir()
    (folder / "note.txt").write_bytes(b"Lima")
    (outside := tmp_path / "episode-2").mkdir()
    (outside / "secret.txt").write_bytes(b"hidden")
    (folder / "link.txt").symlink_to(outside / "secret.txt")
    (folder / "dangling.txt").symlink_to(outside / "new.txt")
    (folder / "door").symlink_to(outside)
    (folder / "loop").symlink_to("loop")
    return folder


def test_a_tools_schema_comes_from_its_signature_and_docstring():
    tool = describe(OWN + "typed", "tools")
    assert (tool.name, tool.description) == ("typed", "Sort words.\n\nIt has a second paragraph.")
    assert tool.parameters["required"] == ["words"]
    assert tool.parameters["properties"] == {
        "words": {"type": "array", "items": {"type": "string"}},
        "order": {"enum": ["down", "up"]},
        "most": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    }
    assert describe(OWN + "where", "tools").parameters["properties"] == {}


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("read_fil", 'Did you mean "read_file"'),
        (OWN + "typd", 'Did you mean "typed"'),
        (OWN + "undocumented", "a docstring"),
        (OWN + "untyped", "make `n` a named parameter of type"),
        (OWN + "starred", "a named parameter"),
        (OWN + "nested", "a named parameter"),
    ],
)
def test_a_tool_that_cannot_be_described_is_refused(target, message):
    with pytest.raises(InputError, match=message):
        describe(target, "tools")


@pytest.mark.parametrize(
    ("target", "arguments", "reason", "text"),
    [
        (OWN + "typed", {"words": ["b", "é", "a"], "most": "2"}, None, '{"sorted":["a","b"]}'),
        (OWN + "sizes", {"paths": ["note.txt"]}, None, "[4,4]"),
        (OWN + "later", {"n": 1}, None, "Done."),
        (OWN + "where", {}, None, '{"above":"..","here":"./x"}'),
        (OWN + "where", {"folder": "door"}, "bad_arguments", "unknown field `folder`"),
        (OWN + "typed", {}, "bad_arguments", "missing required field `words`"),
        ("read_file", {"path": 3}, "bad_arguments", "Expected a path as text"),
        ("read_file", {"path": "no.txt"}, "failed", "No such file or directory: './no.txt'"),
        ("read_file", {"path": "note.txt", "start": 9}, "failed", "from 0 to 4"),
        (OWN + "crashes", {}, "crash", "ModuleNotFoundError"),
        (OWN + "exits", {}, "crash", "SystemExit"),
        (OWN + "flood", {}, None, "[Cut off, of 50,006 characters.]"),
    ],
)
def test_whatever_a_tool_does_becomes_a_step(folder, target, arguments, reason, text):
    step = run_tool(target, arguments, folder)
    assert (step.status, step.reason) == ("error" if reason else "ok", reason)
    assert text in step.output


@pytest.mark.parametrize(
    "path",
    [
        "../episode-2/secret.txt",
        "new/../../episode-2/secret.txt",
        "{outside}/secret.txt",
        "link.txt",
        "dangling.txt",
        "door/secret.txt",
        "door/../new.txt",
        "loop/../link.txt",
        "loop/../door/secret.txt",
    ],
)
def test_a_path_that_leads_out_of_the_folder_is_refused_and_named(folder, path):
    outside = folder.with_name("episode-2")
    path = path.format(outside=outside)
    for step in (
        run_tool("read_file", {"path": path}, folder),
        run_tool("write_file", {"path": path, "text": "x"}, folder),
        run_tool(OWN + "sizes", {"paths": [path]}, folder),
    ):
        assert step.reason == "outside_folder"
        assert "leads out of the episode's folder" in step.output
    assert {file.name: file.read_bytes() for file in outside.iterdir()} == {"secret.txt": b"hidden"}


def test_links_to_the_outside_are_neither_listed_nor_kept(folder, tmp_path):
    assert run_tool("list_files", {}, folder).output == "note.txt"
    assert [file.name for file in store_left(folder, (), Store(tmp_path / "s"))] == ["note.txt"]


def test_a_long_file_is_read_in_parts_that_add_up(folder):
    text = "字\r\n" * 9_000
    run_tool("write_file", {"path": "deep/long.txt", "text": text}, folder)
    first, _, note = run_tool("read_file", {"path": "deep/long.txt"}, folder).output.rpartition(
        "\n"
    )
    assert f"start={len(first)}" in note
    rest = run_tool("read_file", {"path": "deep/long.txt", "start": len(first)}, folder)
    assert first + rest.output == text


@given(st.lists(st.sampled_from(["a", "..", ".", "字", "\0", "\\", "x" * 300]), min_size=1))
def test_no_name_writes_outside_or_shows_the_temporary_path(parts):
    with empty_folder() as root:
        # Deep enough that a broken guard would still write inside the temporary folder.
        (folder := root.joinpath(*"d" * len(parts), "episode")).mkdir(parents=True)
        step = run_tool("write_file", {"path": "/".join(parts), "text": "x"}, folder)
        assert step.reason != "crash"
        assert root.parent.name not in step.output
        assert all(path.is_relative_to(folder) for path in root.rglob("*") if path.is_file())
