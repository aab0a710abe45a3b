"""Reads the tools that an arm offers from JSON files, in OpenAI's form or Anthropic's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from evenhand.core.errors import InputError
from evenhand.core.records.messages import Tool
from evenhand.core.text import excerpt
from evenhand.data.tables.text import encoding_of

_FORM = (
    'Write each like {"name": "refund", "description": "...", "parameters": {"type": "object"}}.'
)
_SCHEMAS = ("parameters", "input_schema", "inputSchema")
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def read_tools(root: Path, names: Sequence[str], key: str) -> tuple[Tool, ...]:
    """Read the tools of these files, in order. `key` is the config key that names them."""
    tools: dict[str, Tool] = {}
    for name in names:
        for tool in _tools_in(root, name, key):
            if tool.name in tools:
                raise InputError(f'{name}: "{tool.name}" names two tools of {key}. Rename one.')
            tools[tool.name] = tool
    return tuple(tools.values())


def _tools_in(root: Path, name: str, key: str) -> Iterator[Tool]:
    try:
        data = (root / Path(name).expanduser()).read_bytes()
        listed = msgspec.json.decode(data.decode(encoding_of(data)))
    except OSError as error:
        raise InputError(
            f"{key}: {name} cannot be read: {error.strerror}. Give its path from the study's "
            "folder, like conf/tools/desk.json."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON in UTF-8: {error}. Correct it.") from None
    if isinstance(listed, dict):
        listed = listed.get("tools", listed.get("functions", [listed]))
    if not isinstance(listed, list) or not listed:
        raise InputError(f"{name} lists no tools. {_FORM}")
    return (_tool(one, f"{name}, tool {number}") for number, one in enumerate(listed, 1))


def _tool(given: Any, where: str) -> Tool:
    if not isinstance(given, dict):
        raise InputError(f"{where} is not an object. {_FORM}")
    if (kind := given.get("type") or "function") not in ("function", "custom"):
        raise InputError(
            f"{where}: {excerpt(str(kind))} is one vendor's own tool, which other models cannot "
            f"be offered. Remove it, or describe it as a function. {_FORM}"
        )
    given = given["function"] if isinstance(given.get("function"), dict) else given
    name, description = given.get("name"), given.get("description") or ""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{where}: APIs take a name of up to 64 letters, digits, _ and -. {_FORM}")
    schema: Any = next((given[one] for one in _SCHEMAS if given.get(one)), {"properties": {}})
    if (
        not isinstance(description, str)
        or not isinstance(schema, dict)
        or schema.get("type", "object") != "object"
        or not isinstance(schema.get("properties", {}), dict)
    ):
        raise InputError(
            f"{where}: {name} needs text as its description, and the JSON schema of an object as "
            f"its parameters. {_FORM}"
        )
    return Tool(name, description, {"type": "object"} | schema)
