"""Runs a `python` arm in a process of its own, since a process holds one module of a name."""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import msgspec

from evenhand.core.errors import InputError, Outage
from evenhand.core.files import json_line
from evenhand.core.records.calls import Completion
from evenhand.models.backends.applications.answers import MOST_ANSWER_BYTES
from evenhand.models.backends.applications.function import FunctionBackend
from evenhand.models.backends.applications.worker import Answered, Asked, SetUp
from evenhand.models.backends.base import Call, Place
from evenhand.models.backends.fleet import Fleet
from evenhand.models.wire.base import Fault

# A clone of the template holds an evenhand of its own, which must not be the worker's.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import evenhand; del sys.path[0]; "
    "from evenhand.models.backends.applications.worker import main; main()"
)
_LONGEST_LINE = 8 * MOST_ANSWER_BYTES
_SPARE_S = 5


class ProcessBackend(FunctionBackend):
    """Sends each call to a worker, which runs the function as `FunctionBackend` would here."""

    _starting: "asyncio.Task[asyncio.subprocess.Process] | None" = None

    def files_used(self, last: bool = False) -> Mapping[Path, str | None]:
        files = dict(self._files)
        self._files.clear()
        return {} if self.commit else files

    async def place(self, call: Call, fleet: Fleet) -> Place:
        self._starting = self._starting or asyncio.create_task(self._start(fleet))
        self._process = await asyncio.shield(self._starting)
        return Place(f"{self.route} {self.arm.checkout}")

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        if self._listening.done():
            raise self._ended()
        assert self._process.stdin
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.Future[Completion | Fault]()
        self._process.stdin.write(json_line(Asked(number, msgspec.Raw(call.body), timeout_s)))
        try:
            return await asyncio.wait_for(answer, timeout_s + _SPARE_S)
        except TimeoutError:
            return self.timed_out(timeout_s)
        finally:
            del self._waiting[number]

    async def _start(self, fleet: Fleet) -> asyncio.subprocess.Process:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", _START, str(Path(__file__).parents[4])),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=self.root,
            env=self.environment,
            limit=_LONGEST_LINE,
        )

        async def stop() -> None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

        fleet.at_close(stop)
        assert process.stdin and process.stdout
        arm = self.arm.model_dump(mode="json", exclude_defaults=True)
        process.stdin.write(json_line(SetUp(arm, str(self.workspace.root.resolve()))))
        if not (line := await process.stdout.readline()):
            raise self._ended()
        if problem := msgspec.json.decode(line, type=str):
            raise InputError(problem)
        self._listening = asyncio.create_task(self._listen(process.stdout))
        return process

    async def _listen(self, lines: asyncio.StreamReader) -> None:
        async for line in lines:
            one = msgspec.json.decode(line, type=Answered)
            self._files.update({Path(name): digest for name, digest in one.files.items()})
            if (waiting := self._waiting.get(one.number)) and not waiting.done():
                waiting.set_result(one.got)
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_exception(self._ended())

    def _ended(self) -> Outage:
        return Outage(
            f"The process that runs {self.arm.name} has ended. A function that can crash the "
            "interpreter should be a `command`."
        )

    @cached_property
    def _numbers(self) -> "count[int]":
        return count()

    @cached_property
    def _waiting(self) -> dict[int, asyncio.Future[Completion | Fault]]:
        return {}

    @cached_property
    def _files(self) -> dict[Path, str | None]:
        return {}
