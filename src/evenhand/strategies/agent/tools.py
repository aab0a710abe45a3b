"""Turns a Python function into a tool: describes it to the model, and runs calls to it."""

import asyncio
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from evenhand.config.strategy import TOOL_TIMEOUT_S
from evenhand.config.targets import describe_crash, load_target
from evenhand.core.deadlines import OutOfTime, in_thread_within
from evenhand.core.errors import InputError, Outage, suggest
from evenhand.core.records.messages import Tool
from evenhand.core.records.results import Step
from evenhand.judges import sandbox
from evenhand.strategies.agent.folder import (
    OutsideFolder,
    encodable,
    files_in,
    inside,
    without_location,
)

CRASH, TIMEOUT = "crash", "timeout"

_FOLDER = "folder"
_MOST_CHARACTERS = 20_000
_TYPES = "str, int, float, bool, Path or a Literal, or a list or dict of those"
_PAGE = 16_000


def list_files(folder: Path) -> str:
    """List the files in your folder."""
    return "\n".join(files_in(folder)) or "The folder is empty."


def read_file(path: Path, start: int = 0) -> str:
    """Read a text file. A long one comes in parts, from the character `start`."""
    text = _decoded(path.read_bytes())
    if text is None:
        raise ValueError(f"{path.name} is not UTF-8 text, and read_file reads nothing else.")
    if not 0 <= start <= len(text):
        raise ValueError(f"start must be from 0 to {len(text)}.")
    end = start + _PAGE
    more = f"\n[The file goes on: read it with start={end}.]" if end < len(text) else ""
    return text[start:end] + more


def write_file(path: Path, text: str) -> str:
    """Write a text file, in place of any with that name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return f"Wrote {path.name}."


def run_python(code: str) -> str:
    """Run a Python program and get what it prints. Each run starts afresh, with no network and
    none of your files.
    """
    return _in_sandbox(code, TOOL_TIMEOUT_S)


def _in_sandbox(code: str, timeout_s: float) -> str:
    ran = sandbox.run_python(code, sandbox.Limits(timeout_s=timeout_s))
    if ran.failure:
        raise ValueError(f"The program failed: {ran.failure}\n{ran.output}".rstrip())
    return ran.output or "It printed nothing."


def _decoded(data: bytes) -> str | None:
    """Decode a file as text, or return None where it is not text."""
    # A PDF can be all ASCII, and is still not the text that it shows.
    if data.startswith(b"%PDF-") or b"\0" in data:
        return None
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


SHIPPED: dict[str, Callable[..., str]] = {
    tool.__name__: tool for tool in (list_files, read_file, write_file, run_python)
}


def describe(target: str, key: str) -> Tool:
    """Describe a function to the model, from its signature and its docstring.

    `target` is a shipped tool's name or a dotted path, and `key` the config key that has it.
    """
    function, name = _function(target, key), target.rpartition(".")[2]
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise InputError(f"{key}: APIs take a name of up to 64 ASCII characters. Rename {target}.")
    if not (description := inspect.getdoc(function)):
        raise InputError(f"{key}: give {target} a docstring, which tells the model what it does.")
    try:
        asked = [one for one in _parameters(function) if one.name != _FOLDER]
    except (NameError, ValueError) as error:
        raise InputError(f"{key}: the signature of {target} cannot be read: {error}.") from None
    parameters = {
        "type": "object",
        "properties": {one.name: _schema(one, f"{key}: in {target}") for one in asked},
        "required": [one.name for one in asked if one.default is one.empty],
        "additionalProperties": False,
    }
    return Tool(name, description, parameters)


def run_tool(
    target: str, arguments: dict[str, Any], folder: Path, timeout_s: float = TOOL_TIMEOUT_S
) -> Step:
    """Run one call to a tool, from plain data to plain data.

    What goes wrong is told to the model.
    """
    function, reason = _function(target, "strategy.tools"), None

    def use() -> str:
        returned = function(**_bound(function, arguments, folder))
        if inspect.iscoroutine(returned):
            returned = asyncio.run(asyncio.wait_for(returned, timeout_s))
        return _as_text(returned)

    try:
        if function is run_python:  # The sandbox keeps the time, less any wait for a core.
            text = _in_sandbox(**_bound(function, arguments, folder), timeout_s=timeout_s)
        else:
            text = in_thread_within(timeout_s, use)
    except Outage:
        raise
    except OutOfTime:
        reason = TIMEOUT
        text = f"The tool did not finish in {timeout_s:g} seconds, which is its time limit."
    except OutsideFolder as error:
        reason, text = "outside_folder", str(error)
    except msgspec.ValidationError as error:
        reason, text = "bad_arguments", f"The arguments do not fit the tool: {error}."
    except (ValueError, OSError) as error:
        reason, text = "failed", re.sub(r"^\[Errno \d+\] ", "", str(error) or repr(error))
    except (Exception, SystemExit) as error:
        reason, text = CRASH, describe_crash(error)
    text = encodable(without_location(text, folder))
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\n[Cut off, of {len(text):,} characters.]"
    return failure(reason, text) if reason else Step("tool", text)


def failure(reason: str, text: str) -> Step:
    """Make the step for a tool call that failed."""
    # In words, since only some APIs can mark a result as an error.
    return Step("tool", f"Error: {text}", status="error", reason=reason)


def _function(target: str, key: str) -> Callable[..., Any]:
    if "." in target:
        return load_target(target, key)
    if target not in SHIPPED:
        raise InputError(
            f'{key}: no tool "{target}" is shipped. {suggest(target, SHIPPED)} '
            "Your own are named like study.tools.add."
        )
    return SHIPPED[target]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function, eval_str=True).parameters.values())


def _schema(parameter: inspect.Parameter, where: str) -> dict[str, Any]:
    def of_path(kind: type) -> dict[str, Any]:
        if kind is not Path:
            raise NotImplementedError
        return {"type": "string"}

    if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        try:
            schema = msgspec.json.schema(parameter.annotation, schema_hook=of_path)
            # Not every API follows a reference.
            if "$defs" not in schema:
                return schema
        except TypeError:
            pass
    raise InputError(f"{where}, make `{parameter}` a named parameter of type {_TYPES}.")


def _bound(function: Callable[..., Any], arguments: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The function's keywords, with each Path confined to the folder."""

    def confined(_: type, name: object) -> Path:
        if not isinstance(name, str):
            raise TypeError("Expected a path as text")
        return inside(folder, name)

    parameters = _parameters(function)
    asked = [one for one in parameters if one.name != _FOLDER]
    fields = [(one.name, one.annotation, _default(one, folder)) for one in asked]
    kind = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
    given = msgspec.convert(arguments, kind, strict=False, dec_hook=confined)
    return msgspec.structs.asdict(given) | ({_FOLDER: folder} if asked != parameters else {})


def _default(parameter: inspect.Parameter, folder: Path) -> Any:
    default = parameter.default
    if default is parameter.empty:
        return msgspec.NODEFAULT
    if isinstance(default, Path):
        return inside(folder, str(default))
    return msgspec.field(default_factory=lambda: default)


def _as_text(returned: object) -> str:
    if returned is None:
        return "Done."
    if isinstance(returned, bytes):
        return returned.decode(errors="replace")
    if isinstance(returned, str | Path):
        return str(returned)
    return msgspec.json.encode(returned, enc_hook=str, order="deterministic").decode()
