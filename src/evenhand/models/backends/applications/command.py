"""The backend for `provider: command`: a program that reads one request and prints one answer."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from evenhand.config.code import imports_of
from evenhand.core.cache import file_digest
from evenhand.core.files import allow_many_open_files
from evenhand.core.records.calls import Completion
from evenhand.models.backends.applications.answers import MOST_ANSWER_BYTES, TOO_LARGE
from evenhand.models.backends.applications.base import ApplicationBackend
from evenhand.models.backends.base import Call, Place
from evenhand.models.backends.fleet import Fleet
from evenhand.models.wire.base import Fault

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar", ".R")
_KEPT_OF_ERRORS = 64_000
_LINES_SHOWN = 3
# A process that left the group may hold the pipes open for ever.
_DRAIN_S = 1.0


class CommandBackend(ApplicationBackend):
    _has_told_files = False

    @property
    def route(self) -> str:
        scripts = (word for word in self.model.command[1:] if word.endswith(_SCRIPTS))
        return " ".join(["command", *(Path(word).name for word in (self._program, *scripts))])

    def own_code(self) -> list[Path]:
        """Return the program and its scripts. Any other argument may be a file that it writes."""
        words = [word for word in self.model.command if word.endswith(_SCRIPTS)]
        paths = {(self.folder / word).resolve() for word in words}
        program = (self.folder / self._program).resolve()
        if os.sep in self._program and program.is_relative_to(self.folder):
            paths.add(program)
        return sorted(filter(os.path.isfile, paths))

    @property
    def can_change_unseen(self) -> bool:
        return bool(self._python_starts)

    def files_used(self, last: bool = False) -> Mapping[Path, str | None]:
        told, self._has_told_files = self._has_told_files, True
        return {} if told else self._python_files

    @cached_property
    def _python_files(self) -> dict[Path, str]:
        """The user's modules that a Python script or `python -m` could import."""
        return {
            path: file_digest(path)
            for module, folder in self._python_starts
            for path in imports_of(module, [str(folder), str(self.folder / "src")]).files
        }

    @property
    def _python_starts(self) -> list[tuple[str, Path]]:
        """Each module that the command runs, and the folder that Python finds it in."""
        words = self.model.command
        scripts = (self.folder / word for word in words if word.endswith(".py"))
        modules = (f"{word}.__main__" for flag, word in pairwise(words) if flag == "-m")
        return [(one.stem, one.parent) for one in scripts] + [(one, self.folder) for one in modules]

    async def place(self, call: Call, fleet: Fleet) -> Place:
        self._python_files  # noqa: B018  They are hashed before the program first reads them.
        return self._place

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        try:
            process, heard = await asyncio.get_running_loop().subprocess_exec(
                _Heard,
                *map(self.in_checkout, self.model.command),
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
            )
        except OSError as error:
            raise self.fault_in(
                "command",
                f"{self._program} does not start ({error.strerror}). A script needs a first line "
                "such as #!/bin/sh, or its interpreter before it in the list.",
            ) from None
        try:
            if isinstance(stdin := process.get_pipe_transport(0), asyncio.WriteTransport):
                stdin.write(call.body + b"\n")
                stdin.close()
            in_time, _ = await asyncio.wait([heard.over], timeout=timeout_s)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.get_pid(), signal.SIGKILL)
            await asyncio.wait([heard.drained], timeout=_DRAIN_S)
            process.close()
        if not in_time:
            return self.timed_out(timeout_s)
        if len(heard.output) > MOST_ANSWER_BYTES:
            return TOO_LARGE
        if code := process.get_returncode():
            return Fault("retry", self._failure(code, heard.errors or heard.output))
        return self.answers.of_bytes(bytes(heard.output))

    def _failure(self, code: int, said: bytearray) -> str:
        how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        lines = said.decode(errors="replace").strip().splitlines()[-_LINES_SHOWN:]
        return f"it {how}: {self.answers.shown(' '.join(lines)) or 'it said nothing'}"

    @cached_property
    def _place(self) -> Place:
        program = self._program
        if not shutil.which(self.folder / program if os.sep in program else program):
            remedy = "Check its path, and that it may be run (chmod +x)."
            if " " in program:
                remedy = "No shell reads it, so give each word by itself: [python, app.py]."
            raise self.fault_in("command", f'there is no program "{program}". {remedy}')
        allow_many_open_files()
        return Place(self.route)

    @property
    def _program(self) -> str:
        if not self.model.command:
            raise self.fault_in("command", "give the program as a list, like [./answer, --fast].")
        return self.model.command[0]


class _Heard(asyncio.SubprocessProtocol):
    """Unlike `communicate`, it does not wait for a child that the program leaves running."""

    def __init__(self) -> None:
        self.output, self.errors = bytearray(), bytearray()
        self.over: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd != 1:
            self.errors = (self.errors + data)[-_KEPT_OF_ERRORS:]
        elif len(self.output) <= MOST_ANSWER_BYTES:
            self.output += data
        else:
            self.process_exited()

    def process_exited(self) -> None:
        if not self.over.done():
            self.over.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)
