"""Reads and writes the history: one small file in tries/ for each run that showed something new.

No file is ever changed, and each has a name of its own, so colleagues' histories merge with no
conflict. No stage depends on the folder. A second copy in .evenhand/ keeps a try on record when
its branch is left or its files are stashed.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import FileLock

from evenhand.config.unused import holds_a_config
from evenhand.core.errors import InputError
from evenhand.core.files import FORMAT, read_json, write_json
from evenhand.core.workspace import Workspace, original_of
from evenhand.engine.history.inputs import InputSet, name_of, packed, unpacked

_ENTRY = re.compile(r"\d{8}-\d{6}-\d{6}-[0-9a-f]{8}\.json")
_SET = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}\.json")
_RESTORE = "evenhand wrote this file to count the tries. Restore it with git."
_LEAST_FOR_A_DIFFERENCE, _BASES_TRIED = 500, 5


class Entry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One run, or the few samples of a smoke test. It holds hashes, and no text or id."""

    format: int
    study: str
    inputs: str
    """The name of the set of inputs that it ran."""
    hidden: bool = False
    """It was a look that showed no row."""
    part: str | None = None
    """The name of the set that it held out, or took a look at."""
    asked: str | None = None
    baseline: str | None = None
    """None where nothing was compared."""
    comparisons: tuple[str, ...] = ()
    """For each arm, a hash of its outputs and the baseline's. A look has one for all arms."""
    tries: int = 1
    look: int | None = None
    outages: tuple[int, ...] = ()
    """In a look, the places in the manifest of the samples on which a call failed."""
    answered: str | None = None
    """In a look, a hash of the outputs and scores of the other samples."""
    used_up: int = 0
    """How many of its inputs were in a held-out part that still had a look."""


class _Listed(msgspec.Struct, frozen=True, omit_defaults=True):
    """A set of inputs: whole, or as its difference from one that is."""

    added: bytes
    removed: bytes = b""
    base: str | None = None


def is_claim(workspace: Workspace) -> bool:
    """Return whether this is a claim's folder, whose re-runs are no part of the history."""
    return (workspace.root / "claim.yaml").is_file()


def local_state(workspace: Workspace) -> Path:
    """Return the folder that a repo shares with its worktrees and its DVC experiments."""
    return Workspace(original_of(workspace.root)).state


@contextmanager
def only_writer(workspace: Workspace) -> Iterator[None]:
    """Wait until no other run of this repo is adding to the history or to the kept runs."""
    Workspace(original_of(workspace.root)).make_state()
    with FileLock(local_state(workspace) / "history.lock"):
        yield


class History:
    """The entries of a repo as they were when first asked for, the oldest first."""

    def __init__(self, workspace: Workspace) -> None:
        root, folders = workspace.root, [local_state(workspace) / "tries"]
        if holds_a_config(workspace.conf):
            # A queued experiment's own folder is deleted when it ends.
            is_copy = "/.dvc/tmp/exps/" in root.resolve().as_posix()
            folders.insert(0, (original_of(root) if is_copy else root) / "tries")
        self._folders = [] if is_claim(workspace) else folders
        self._whole: dict[str, InputSet] = {}

    @cached_property
    def entries(self) -> list[Entry]:
        files = self._files("", _ENTRY)
        return [read_json(files[name], Entry, _RESTORE) for name in sorted(files)]

    def of_finished_runs(self) -> "History":
        """Return this history without its smoke tests, for reading."""
        finished = copy(self)
        finished.entries = [one for one in self.entries if one.asked]
        return finished

    def check_is_whole(self) -> None:
        """Stop on an entry that is damaged, or that names a set which is not there."""
        for name in (name for one in self.entries for name in (one.inputs, one.part) if name):
            self._path_of(name)

    def inputs(self, name: str) -> InputSet:
        """Return the set of inputs of this name."""
        if name in self._whole:
            return self._whole[name]
        listed = self._listed(name)
        added = frozenset(unpacked(listed.added))
        if listed.base:
            return self.inputs(listed.base).difference(unpacked(listed.removed)) | added
        if len(self._whole) >= _BASES_TRIED:
            del self._whole[next(iter(self._whole))]
        self._whole[name] = added
        return added

    def shown_among(self, inputs: InputSet) -> InputSet:
        """Return those of these inputs that a run has had in the open."""
        unseen = set(inputs)
        for name in dict.fromkeys(one.inputs for one in self.entries[::-1] if not one.hidden):
            if not unseen:
                break
            unseen -= self.inputs(name)
        return inputs - unseen

    def overlapping(self, inputs: InputSet, entries: list[Entry]) -> list[Entry]:
        """Keep the entries that share over half of their inputs, or of these, with these."""

        def overlaps(name: str) -> bool:
            other = inputs if name == own else self.inputs(name)
            return 2 * len(inputs & other) > min(len(inputs), len(other))

        own = name_of(inputs)
        names = set(filter(overlaps, dict.fromkeys(one.inputs for one in entries)))
        return [one for one in entries if one.inputs in names]

    def add(self, entry: Entry, *sets: InputSet) -> None:
        """Record an entry, with the sets that it names, unless the shared history has it."""
        if not self._folders:
            return
        if entry in self.entries and entry in self._shared():
            return
        for inputs in sets:
            self._add_set(inputs)
        self._write(f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}", entry)
        self.entries.append(entry)

    def _shared(self) -> Iterator[Entry]:
        paths = sorted(_matching(self._folders[0], _ENTRY), reverse=True)
        return (read_json(path, Entry, _RESTORE) for path in paths)

    def _add_set(self, inputs: InputSet) -> None:
        name = name_of(inputs)
        shared = {path.name[:16]: path for path in _matching(self._folders[0] / "inputs", _SET)}
        if name in shared:
            return
        listed = _Listed(packed(inputs))
        if len(inputs) >= _LEAST_FOR_A_DIFFERENCE:
            recent = (one for entry in self.entries[::-1] for one in (entry.inputs, entry.part))
            for other in [*dict.fromkeys(one for one in recent if one in shared)][:_BASES_TRIED]:
                base = self.inputs(base_name := self._listed(str(other)).base or str(other))
                if base_name in shared and 2 * len(inputs ^ base) < len(inputs):
                    listed = _Listed(packed(inputs - base), packed(base - inputs), base_name)
                    break
        self._write(f"inputs/{name}", listed)
        vars(self).pop("_sets", None)

    def _listed(self, name: str) -> _Listed:
        return read_json(self._path_of(name), _Listed, _RESTORE)

    def _path_of(self, name: str) -> Path:
        if name not in self._sets:
            raise InputError(
                f"{self._folders[0] / 'inputs'} lacks the file {name}-*.json, which lists the "
                "inputs of an earlier run. Commit all of tries/, or restore it with git."
            )
        return self._sets[name]

    @cached_property
    def _sets(self) -> dict[str, Path]:
        # Of two files for one set, the larger is whole, so no set is ever its own base.
        paths = sorted(self._files("inputs", _SET).values(), key=lambda path: path.stat().st_size)
        return {path.name[:16]: path for path in paths}

    def _files(self, inner: str, pattern: re.Pattern[str]) -> dict[str, Path]:
        folders = (folder / inner for folder in reversed(self._folders))
        return {path.name: path for folder in folders for path in _matching(folder, pattern)}

    def _write(self, stem: str, record: object) -> None:
        name = f"{stem}-{secrets.token_hex(4)}.json"
        for folder in self._folders:
            write_json(folder / name, record)


def new_entry(study: str, inputs: InputSet, part: InputSet | None = None) -> Entry:
    """Make the entry of a run that has shown these inputs, and held that part out."""
    return Entry(
        format=FORMAT, study=study, inputs=name_of(inputs), part=name_of(part) if part else None
    )


def _matching(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """Return our files in a folder, which may hold the user's own too."""
    return [path for path in folder.glob("*.json") if pattern.fullmatch(path.name)]
