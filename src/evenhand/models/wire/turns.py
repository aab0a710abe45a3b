"""Builds the parts of a request that several formats share."""

import base64
from collections.abc import Iterable

from evenhand.config.model import Model
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.core.store import File
from evenhand.models.wire.base import Json, ReadFile, Sent
from evenhand.models.wire.untrusted import image_bytes


def encoded(file: File, read: ReadFile) -> str:
    """Return a file's bytes in base64."""
    return base64.b64encode(read(file)).decode()


def data_url(file: File, read: ReadFile) -> str:
    """Return a file as a data URL."""
    return f"data:{file.media_type};base64,{encoded(file, read)}"


def read_back(params: Json, texts: Iterable[str], images: Iterable[str]) -> Sent:
    """Describe what a body sends.

    `images` are as they stand in the body: base64 text or data URLs.
    """
    hashes = tuple(sha256(image_bytes(image)) for image in images)
    return Sent(params, tuple(filter(None, texts)), hashes)


def function_tools(request: Request) -> Json:
    """Return the `tools` field in OpenAI's shape, or nothing where there are none."""
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in request.tools
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    return {"tools": tools} if tools else {}


def system_and_turns(model: Model, request: Request) -> tuple[list[str], list[list[Message]]]:
    """Split a request into its system texts and its turns.

    For an API that keeps the system text apart, and takes all tool results in one turn.
    """
    system: list[str] = []
    turns: list[list[Message]] = []
    for message in request.messages:
        if message.role == "system" and (turns or message.files):
            raise InputError(
                f'Sample "{request.sample_id}": {model.provider} takes system messages only as '
                "text, before the first turn. Move this one, or make it a user message."
            )
        if message.role == "system":
            system.append(message.content)
        elif message.role == "tool" and turns and turns[-1][-1].role == "tool":
            turns[-1].append(message)
        else:
            turns.append([message])
    return list(filter(None, system)), turns
