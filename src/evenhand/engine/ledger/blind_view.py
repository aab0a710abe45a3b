"""Lays out what a reader is shown, less what would give the arm away: name, prompt, thinking."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result, Step
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store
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
        *((turn.role.capitalize(), turn.content) for turn in sample.messages),
        ("Prompt", sample.prompt),
        *((name, as_text(value)) for name, value in sample.columns.items()),
        *((f"File {file.name}", locate(file)) for file in files),
    ]


def reference_field(sample: Sample) -> Field:
    """Return a sample's reference under its heading."""
    return "Reference", None if sample.reference is None else as_text(sample.reference)


def reply_fields(heading: str, result: Result, locate: Locate) -> Iterator[Field]:
    """Yield a result's steps, output and files as headings and texts."""
    for step in _trajectory(result):
        calls = (f"{call.name} {as_text(call.arguments)}" for call in step.tool_calls)
        yield step.kind.capitalize(), "\n".join(filter(None, (*calls, step.output)))
    if result.output or not result.files:
        yield heading, result.output
    for file in result.files:
        yield f"{heading}, file {file.name}", locate(file)


def seen_of(result: Result) -> object:
    """Return what a reader sees of a result.

    To be hashed. With no times or tokens, a fresh call with the same output is the same.
    """
    return result.output, result.files, [(s.output, s.tool_calls) for s in _trajectory(result)]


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


def _trajectory(result: Result) -> list[Step]:
    """An agent's steps, which its judge may read. Other strategies are judged on the answer."""
    return [step for step in result.steps if step.kind in ("action", "tool")]
