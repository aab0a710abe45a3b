"""Lays out what a reader is shown, less what would give the arm away: name, prompt, thinking."""

from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile
from pathlib import Path

from msgspec.structs import replace

from evenhand.core.records.messages import Message
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result, Step
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store
from evenhand.core.tool_calls import as_reference, with_calls
from evenhand.core.workspace import Workspace
from evenhand.judges.reading.text import as_text

Field = tuple[str, str | None]
"""A heading and its text. One with no text is left out."""
Locate = Callable[[File], str]
"""Gives the path at which the reader can open a file."""


def copying_to(folder: Path, workspace: Workspace, protocol: Protocol) -> Locate:
    """Make a function that copies an output's file into `folder`, and gives the copy's path.

    The reader opens a copy, since a file's own path holds its arm's name.
    """
    stores = (workspace.arm_store(arm.name) for arm in protocol.arms)
    source, copies = Store(*(path for store in stores for path in store.folders)), Store(folder)

    def copied(file: File) -> str:
        copies.copy_from(source, file)
        return str(copies.path(file))

    return copied


def input_fields(sample: Sample, locate: Locate) -> list[Field]:
    """Return a sample's input as headings and texts."""
    files = (*sample.files, *(file for turn in sample.messages for file in turn.files))
    return [
        *((turn.role.capitalize(), _text(turn)) for turn in sample.messages),
        ("Prompt", sample.prompt),
        *((name, as_text(value)) for name, value in sample.columns.items()),
        *((f"File {file.name}", locate(file)) for file in files),
    ]


def reference_field(sample: Sample) -> Field:
    """Return a sample's reference under its heading."""
    return "Reference", None if sample.reference is None else as_text(sample.reference)


def reply_fields(heading: str, result: Result, locate: Locate) -> Iterator[Field]:
    """Yield a result's steps, turns, output and files as headings and texts."""
    whose = "" if heading == "Output" else f"{heading}, "
    for step in _trajectory(result):
        calls = (f"{call.name} {as_text(call.arguments)}" for call in step.tool_calls)
        yield whose + step.kind.capitalize(), "\n".join(filter(None, (*calls, step.output)))
    for number, turn in enumerate(result.transcript or (), 1):
        yield f"{whose}Turn {number}, {turn.role}", _text(turn)
    text = with_calls(result.output, result.tool_calls or ())
    if not result.transcript and (text or not result.files):
        yield heading, text
    for file in result.files:
        yield f"{heading}, file {file.name}", locate(file)


def seen_of(result: Result) -> object:
    """Return what a reader sees of a result, for hashing.

    It has no times or tokens, so a fresh call with the same output hashes alike.
    """
    seen = result.output, result.files, [(s.output, s.tool_calls) for s in _trajectory(result)]
    # A call's id is made up afresh each time.
    calls = as_reference(result.tool_calls or ())
    turns = [(t.role, t.content, as_reference(t.tool_calls)) for t in result.transcript or ()]
    return (*seen, calls, turns) if calls or turns else seen


def without_opening(result: Result, sample: Sample) -> Result:
    """Start a conversation's transcript at the arm's first reply.

    What came before is shown as the sample's input, and may here be in the arm's own wording.
    """
    if not result.transcript:
        return result
    logged = [(turn.role, turn.content) for turn in sample.messages if turn.role != "system"]
    turns = result.transcript
    if [(turn.role, turn.content) for turn in turns[: len(logged)]] == logged:
        turns = turns[len(logged) :]
    return replace(result, transcript=tuple(dropwhile(lambda one: one.role != "assistant", turns)))


def set_off(fields: Iterable[Field]) -> str:
    """Lay headings and texts out for the terminal.

    Every line of a text is marked, so that none can pass for a line of ours.
    """
    lines = []
    for heading, text in fields:
        if text is not None:
            lines.append(f"{' '.join(heading.split())}:")
            lines += [f"  | {line}" for line in text.splitlines() or [""]]
    return "\n".join(lines)


def _text(turn: Message) -> str:
    return with_calls(turn.content, turn.tool_calls)


def _trajectory(result: Result) -> list[Step]:
    """Return an agent's steps, which its judge may read. Other strategies have none."""
    return [step for step in result.steps if step.kind in ("action", "tool")]
