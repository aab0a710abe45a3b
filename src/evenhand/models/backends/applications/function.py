"""The backend for `provider: python`: a function, plain or async, called in this process."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Any

import msgspec

from evenhand.config.code import (
    count_of_files_used,
    files_used,
    files_written,
    imports_of,
    note_threads_of,
    noting,
)
from evenhand.config.targets import describe_crash, load_target, module_of
from evenhand.core.records.calls import Completion
from evenhand.models.backends.applications.base import ApplicationBackend
from evenhand.models.backends.applications.opened import Opened, opened_by
from evenhand.models.backends.base import Call, Place
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.threads import SideLoop, in_thread
from evenhand.models.backends.watching import make_importable, module_path
from evenhand.models.wire.base import Fault

_LOOP = SideLoop()


class FunctionRequest(dict[str, Any]):
    """A request, in which `request.prompt` is `request["prompt"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a request has {', '.join(self)}, and no {name}")
        return self[name]


class FunctionBackend(ApplicationBackend):
    _function: Callable[..., Any]
    _files_told = 0
    _held_back: Mapping[Path, str] = MappingProxyType({})
    """The module's files that so far seem to be another arm's."""

    @property
    def route(self) -> str:
        return f"python {self._target}"

    def own_code(self) -> list[Path]:
        module = module_of(self._target)
        if (path := module_path(module, self.folder)) is None:
            raise self.fault_in(
                "_target_",
                f"there is no module {module} in the study's folder, in its src/ or among the "
                "installed packages. Correct it, or say in model.folder where it is.",
            )
        self._check_not_shadowed(module.partition(".")[0], path)
        # `imports_of` leaves out a module that is installed.
        own = path / "__init__.py" if path.is_dir() else path
        return sorted(filter(Path.is_file, {own, *imports_of(module).files}))

    @property
    def can_change_unseen(self) -> bool:
        return True

    def files_used(self, last: bool = False) -> Mapping[Path, str | None]:
        module = module_of(self._target)
        told, self._files_told = self._files_told, count_of_files_used(module)
        if told == self._files_told and not (last or self._held_back):
            return {}
        files = {**self._held_back, **files_used(module, after=0 if last else told)}
        self._held_back = {
            path: digest for path, digest in files.items() if self._opened.is_anothers(path, last)
        }
        own = {path: digest for path, digest in files.items() if path not in self._held_back}
        return {**own, **dict.fromkeys(files_written(module) if last else ())}

    @cached_property
    def _opened(self) -> Opened:
        return opened_by(self.source, self.model, self.folder)

    async def place(self, call: Call, fleet: Fleet) -> Place:
        if not self._loading.done():
            await asyncio.wait([self._loading])
        self._function = self._loading.result()
        return Place(self.route)

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        request = FunctionRequest(msgspec.json.decode(call.body))
        options = request.pop("options", {})
        try:
            with self._opened.call() as opened:
                async with asyncio.timeout(timeout_s):
                    got = await in_thread(self._started, request, options, opened)
                    if isinstance(got, Completion | Fault):
                        return got
                    return await self._finished(got, opened)
        except TimeoutError:
            await _LOOP.leave_if_stuck()
            return self.timed_out(timeout_s)

    def _started(
        self, request: FunctionRequest, options: Any, opened: set[Path]
    ) -> Completion | Fault | Awaitable[Any]:
        """Only its result shows that a function is async, since a decorator may hide it."""
        try:
            with noting(module_of(self._target), opened):
                value = self._function(request, **options)
            return value if inspect.isawaitable(value) else self.answers.of_value(value)
        except BaseException as error:
            return self._raised(error)

    async def _finished(self, pending: Awaitable[Any], opened: set[Path]) -> Completion | Fault:
        async def finish() -> Completion | Fault:
            try:
                with noting(module_of(self._target), opened):
                    value = await pending
                return self.answers.of_value(value)
            except BaseException as error:  # SystemExit would end the loop.
                return self._raised(error)

        return await _LOOP.run(finish())

    def _raised(self, error: BaseException) -> Fault:
        return Fault("retry", f"it raised {self.answers.shown(describe_crash(error))}")

    @cached_property
    def _loading(self) -> asyncio.Task[Callable[..., Any]]:
        return asyncio.create_task(self._load())

    async def _load(self) -> Callable[..., Any]:
        make_importable(self.folder)
        os.environ.update(self.key_variable)
        note_threads_of(module_of(self._target))
        # In a thread, or a slow import would count towards the latency of other arms' calls.
        await in_thread(self._import)
        function = load_target(self._target, f"{self.arm.name}: model._target_")
        try:
            inspect.signature(function, follow_wrapped=False).bind(None, **self.model.options)
        except TypeError as error:
            raise self.fault_in(
                "options",
                f"{self._target} cannot be called as answer(request, **options): {error}. "
                "Make its arguments and the options agree.",
            ) from None
        return function

    def _check_not_shadowed(self, top: str, found: Path) -> None:
        """A process has one module of a name, so another arm's or a library's would answer."""
        places = (self.workspace.code, self.folder / "src", self.folder)
        own = [place / name for place in places for name in (top, f"{top}.py")]
        own = [path.resolve() for path in own if path.is_file() or any(path.glob("*.py"))]
        if own and not any(map(found.is_relative_to, own)):
            raise self.fault_in(
                "_target_",
                f"the name {top} is taken by {found}, so {own[0]} would never be imported. "
                "Rename it, or run it in a process of its own with `provider: command`.",
            )

    def _import(self) -> None:
        try:
            with noting(module := module_of(self._target)):
                import_module(module)
        except (Exception, SystemExit) as error:
            said = self.answers.shown(describe_crash(error))
            raise self.fault_in("_target_", f"{module} cannot be imported: {said}.") from None

    @property
    def _target(self) -> str:
        if not module_of(target := self.model.target or ""):
            raise self.fault_in(
                "_target_", "name the function by a dotted path, like myapp.answer."
            )
        return target
