"""The process that runs one `python` arm for `ProcessBackend`. Each message is a line of JSON."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from evenhand.config.code import is_installed
from evenhand.config.study import Arm
from evenhand.core.errors import EvenhandError
from evenhand.core.files import json_line
from evenhand.core.records.calls import Completion, Request
from evenhand.core.workspace import Workspace
from evenhand.models.backends.applications.function import FunctionBackend
from evenhand.models.backends.base import Call
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.threads import in_thread
from evenhand.models.wire.base import Fault

_REQUEST = Request("", ())


class SetUp(msgspec.Struct):
    """The first message. Its answer is what is wrong with the function, or else a blank."""

    arm: dict[str, Any]
    root: str


class Asked(msgspec.Struct):
    number: int
    body: msgspec.Raw
    timeout_s: float


class Answered(msgspec.Struct):
    number: int
    reply: Completion | None
    fault: Fault | None
    files: dict[str, str | None]

    @property
    def got(self) -> Completion | Fault:
        got = self.reply or self.fault
        assert got
        return got


def main() -> None:
    """Answer calls until the other end goes away."""
    # The function may print or read, so the messages get streams of their own.
    given, sent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.dont_write_bytecode = True
    asyncio.run(_serve(given, sent))


async def _serve(given: BinaryIO, sent: BinaryIO) -> None:
    def send(message: object) -> None:
        sent.write(json_line(message))
        sent.flush()

    async def answer(asked: Asked) -> None:
        got = await backend.attempt(Call(_REQUEST, body=bytes(asked.body)), place, asked.timeout_s)
        files = {str(path): digest for path, digest in backend.files_used().items()}
        reply, fault = (None, got) if isinstance(got, Fault) else (got, None)
        send(Answered(asked.number, reply, fault, files))

    set_up = msgspec.json.decode(given.readline(), type=SetUp)
    workspace = Workspace(Path(set_up.root))
    backend = FunctionBackend(Arm.model_validate(set_up.arm), workspace, {})
    if backend.commit:
        # A module that only the working tree has must not be found.
        sys.path[:] = [one for one in sys.path if _may_stay(one, backend)]
    else:
        sys.path.insert(0, str(workspace.code))
    try:
        place = await backend.place(Call(_REQUEST), Fleet(workspace.root))
    except EvenhandError as error:
        send(str(error))
        return
    send("")
    async with asyncio.TaskGroup() as calls:
        while line := await in_thread(given.readline):
            calls.create_task(answer(msgspec.json.decode(line, type=Asked)))


def _may_stay(folder: str, backend: FunctionBackend) -> bool:
    is_checked_out = Path(folder).is_relative_to(backend.workspace.checkouts)
    return is_checked_out or is_installed(f"{folder}/") or backend.in_checkout(folder) == folder
