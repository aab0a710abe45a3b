"""What the three kinds of application share: the request, its journal key and what is watched."""

import hashlib
import os
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from evenhand.config.code import is_installed
from evenhand.config.secrets import api_key, known_keys
from evenhand.config.study import Arm
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.records.calls import Request
from evenhand.core.store import File, Store
from evenhand.core.tool_calls import as_logged
from evenhand.core.workspace import Workspace
from evenhand.models.backends.applications.answers import AnswerReader
from evenhand.models.backends.base import Backend, Call
from evenhand.models.backends.watching import WATCHED, digest_of, locate
from evenhand.models.wire.base import Fault, Json
from evenhand.models.wire.turns import function_tools


class ApplicationBackend(Backend):
    """A call's body is JSON, so each attempt gets a copy of its own to change as it likes."""

    paid = takes_columns = True

    def __init__(self, arm: Arm, workspace: Workspace, frozen: Mapping[str, str]) -> None:
        super().__init__(arm, workspace, frozen)
        if self.model.extra_body:
            raise self.fault_in("extra_body", "an application is given none. Use `options`.")

    @cached_property
    def source(self) -> str:
        return sha256_json([self.model.id, sha256(self._set_up)])[:16]

    @property
    def can_change_unseen(self) -> bool:
        return False

    def watched_paths(self) -> list[Path]:
        """Return no paths, since what an application watches is in the journal's key already."""
        return []

    def options(self) -> dict[str, Any]:
        """Return the keys of the model file that set the application up."""
        keys = {"options", "watch", "folder", "headers", "body", "output", "command"}
        return self.model.model_dump(mode="json", include=keys, exclude_defaults=True)

    def paths(self) -> list[Path]:
        """Return the files that it watches, and its own code."""
        if self.commit:
            return []
        found = (locate(name, self.folder) for name in self.model.watch)
        return [*filter(None, found), *self.own_code()]

    def digests(self) -> dict[str, str]:
        """Hash each thing that it watches, and its own code."""
        if self.commit:
            return {f"{WATCHED}commit": self.commit}
        digests: dict[str, list[Path]] = {}
        for name in self.model.watch:
            path = self.located(name, self.folder)
            label = path.name if Path(name).is_absolute() else name
            digests.setdefault(f"{WATCHED}{label}", []).append(path)
        if code := self.own_code():
            digests[f"{WATCHED}code"] = [*digests.get(f"{WATCHED}code", ()), *code]
        return {label: digest_of(paths) for label, paths in digests.items()}

    def own_code(self) -> list[Path]:
        """Return the files that are watched without being listed."""
        return []

    def call(self, request: Request) -> Call:
        """Make the call for a request, with its key in the journal."""
        body = msgspec.json.encode(self.body(request, self._asked(request)))
        # In place of its path, which is this machine's, a file counts by its hash.
        named = body.replace(self._store_folder, b"") if _files(request) else body
        digest = sha256(self._set_up + named)
        own_calls = self.arm.name if self.arm.repeat_of else None
        key = msgspec.json.encode([self.model.id, digest, own_calls, request.repeat, request.draw])
        return Call(request, hashlib.sha256(key).digest(), digest, body)

    def body(self, request: Request, asked: Json) -> Any:
        """Return what is sent, given the request as an application sees it."""
        return asked | ({"options": self.model.options} if self.model.options else {})

    def described(self, file: File) -> Json:
        """Describe one of the sample's files to the application."""
        self._store.read(file)  # which checks its hash
        return {"path": str(self._store.path(file).resolve())}

    def params_sent(self, call: Call) -> dict[str, Any]:
        """Return the decoding keys that the application is given."""
        return self._decoding_of(call.request)

    def timed_out(self, timeout_s: float) -> Fault:
        """Make the fault for a call that ran past its time limit."""
        return Fault("retry", f"no answer within calls.timeout_s ({timeout_s:g})", "timeout")

    @property
    def commit(self) -> str | None:
        """The commit that it runs from, unless that is the working tree."""
        return self.arm.checkout if self.arm.checkout != "." else None

    def in_checkout(self, path: str) -> str:
        """Return an absolute path into the repository as one into the arm's own checkout."""
        top, given = self.workspace.top, Path(path)
        if not self.commit or not given.is_relative_to(top) or given.is_relative_to(sys.prefix):
            return path
        return str(self.workspace.checkouts.resolve() / self.commit / given.relative_to(top))

    @cached_property
    def environment(self) -> dict[str, str]:
        """The variables for a process of the application's.

        An editable install points at the working tree, so a checkout's own folders go before it.
        """
        variables = {**os.environ, **self.key_variable}
        if self.commit:
            moved = (self.in_checkout(one) for one in sys.path if not is_installed(f"{one}/"))
            first = [str(self.folder / "src"), str(self.folder)]
            first += [one for one in moved if one not in sys.path]
            variables["PYTHONPATH"] = os.pathsep.join([*first, os.environ.get("PYTHONPATH", "")])
        return variables

    @cached_property
    def folder(self) -> Path:
        named = self.in_checkout(str(Path(self.model.folder or "").expanduser()))
        if not (folder := self.root / named).is_dir():
            raise self.fault_in("folder", f'there is no folder "{self.model.folder}". Correct it.')
        return folder.resolve()

    @cached_property
    def key(self) -> str | None:
        return api_key(self.model, self.workspace.root)

    @property
    def key_variable(self) -> dict[str, str]:
        """For an application that reads its key from the environment, where .env may hold it."""
        return {self.model.api_key_env: self.key} if self.model.api_key_env and self.key else {}

    @cached_property
    def answers(self) -> AnswerReader:
        keys = known_keys(filter(None, [self.model.api_key_env]), self.workspace.root)
        return AnswerReader(self.model.output, tuple(keys.values()))

    def _asked(self, request: Request) -> Json:
        messages = request.messages
        return {
            "prompt": next((one.content for one in reversed(messages) if one.role == "user"), ""),
            "messages": list(map(as_logged, messages)),
            "files": [
                {"name": file.name, "media_type": file.media_type, **self.described(file)}
                for file in _files(request)
            ],
            "decoding": self._decoding_of(request),
            "columns": request.inputs.columns if request.inputs else {},
            **function_tools(request),
        }

    def _decoding_of(self, request: Request) -> Json:
        decoding = dict(self._decoding)
        if "seed" in decoding:
            decoding["seed"] = request.seed_from(decoding["seed"])
        return decoding | ({"json_schema": request.json_schema} if request.json_schema else {})

    @cached_property
    def _decoding(self) -> Json:
        return self.arm.decoding.model_dump(mode="json", exclude={"repeats"}, exclude_none=True)

    @cached_property
    def _set_up(self) -> bytes:
        """What decides an answer beside the request itself."""
        watched = {name: one for name, one in self.frozen.items() if name.startswith(WATCHED)}
        version = [self.model.version] if self.model.version else []
        return msgspec.json.encode([self.route, self.options(), watched, *version], order="sorted")

    @cached_property
    def _store(self) -> Store:
        return self.workspace.frozen_store()

    @cached_property
    def _store_folder(self) -> bytes:
        return msgspec.json.encode(str(self._store.folders[0].resolve()))[1:-1]


def _files(request: Request) -> list[File]:
    own = request.inputs.files if request.inputs else ()
    return list(dict.fromkeys((*own, *(file for one in request.messages for file in one.files))))
