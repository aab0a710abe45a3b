"""Tracks which of the kept answers of one model or application still stand.

Every answer names the run that made it. Runs in which the source was shown to be the same form a
group, and a group whose source has changed since is outdated as a whole.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evenhand.core.cache import file_digest
from evenhand.core.records.calls import Completion, Evidence, matches_pin
from evenhand.core.records.origin import Origin
from evenhand.models.backends.base import Backend
from evenhand.models.calls.journal import Journal


class AnswerSource:
    """One source's part of the journal, as it was when this was made or last changed through it."""

    def __init__(self, journal: Journal, backend: Backend) -> None:
        self.name = backend.source
        self._journal, self._backend = journal, backend
        self._root = backend.workspace.root.resolve()
        self.read()

    def read(self) -> None:
        """Take in what others have written since."""
        rows = self._sql("SELECT answered_by FROM sources WHERE source = ?1")
        self._answered_by: str | None = rows[0][0] if rows else None
        runs = self._sql("SELECT run, same_as, outdated FROM runs WHERE source = ?1")
        self._groups = {run: group for run, group, _ in runs}
        self._outdated = {group: why for _, group, why in runs if why}

    @property
    def evidence(self) -> Evidence:
        """What shows that the source is unchanged."""
        evidence = self._backend.evidence
        return "weights" if evidence == "probe" and self._answered_by else evidence

    def group_of(self, run: object) -> str:
        """Return the group of a run. Answers that name no run count as those of one."""
        name = run if isinstance(run, str) else ""
        return str(self._groups.get(name, name))

    def why_outdated(self, kept: Completion) -> str | None:
        """Say what has changed since this answer was given, or return None if it still stands."""
        if not matches_pin(kept.identity.digest, self._backend.model.digest):
            return "its weights are not those that model.digest names"
        if self._answered_by and self._backend.answered_by(kept) not in (None, self._answered_by):
            return f"another model answers now ({self._answered_by[:40]})"
        if (kept.watched or None) != self._backend.watched:
            return "the files that it depends on have changed"
        return self.why_run_is_outdated(kept.run)

    def why_run_is_outdated(self, run: object) -> str | None:
        """Say why no answer of this run stands, or return None."""
        return self._outdated.get(self.group_of(run))

    def note_answered_by(self, name: str | None) -> None:
        """Record which weights, or which of a vendor's models, answer now."""
        if name != self._answered_by:
            self._sql("INSERT OR REPLACE INTO sources VALUES (?1, ?2)", name)
            self._answered_by = name

    def join(self, runs: Iterable[str]) -> None:
        """Record that the source was the same in all of these runs."""
        runs = list(runs)
        if len(groups := sorted({self.group_of(run) for run in runs})) > 1:
            for run in runs:
                self._sql("INSERT OR IGNORE INTO runs VALUES (?1, ?2, ?2, NULL)", run)
            for group in groups:
                sql = "UPDATE runs SET same_as = ?2 WHERE source = ?1 AND same_as = ?3"
                self._sql(sql, groups[0], group)
            self.read()

    def outdate(self, run: str, why: str) -> None:
        """Record that the source has changed since this run, and so since its whole group."""
        self._sql(
            "INSERT OR REPLACE INTO runs VALUES (?1, ?2, ?3, ?4)", run, self.group_of(run), why
        )
        self.read()

    def note_files(self, run: str, files: Mapping[Path, str | None]) -> None:
        """Record the files that this run's answers came from. None marks one that it writes."""
        for path, digest in files.items():
            name = Path(os.path.relpath(path, self._root)).as_posix()
            self._sql("INSERT OR REPLACE INTO files VALUES (?1, ?2, ?3, ?4)", run, name, digest)

    def check_files(self) -> None:
        """Mark as outdated each run that used a file which has changed since."""
        now: dict[str, str | None] = {}
        for run, name, digest in self._files():
            if name not in now:
                now[name] = file_digest(path) if (path := self._root / name).is_file() else None
            if now[name] != digest and not self.why_run_is_outdated(run):
                self.outdate(run, f"{name} has changed")

    def origin(self, job: str, runs: Iterable[object]) -> Origin:
        """Sum up what is known of the answers from these runs, for another clone to adopt."""
        groups = {self.group_of(run) for run in runs}
        if len(groups) != 1:
            return Origin(job, self.evidence)
        same = sorted(groups | {run for run, group in self._groups.items() if group in groups})
        files = {name: digest for run, name, digest in self._files() if run in same}
        return Origin(job, self.evidence, tuple(same), files)

    def adopt(self, origin: Origin) -> None:
        """Take in what another clone knew."""
        self.join(origin.runs)
        known = {name for run, name, _ in self._files() if run in origin.runs}
        for name in origin.files.keys() - known:
            sql = "INSERT OR IGNORE INTO files VALUES (?1, ?2, ?3, ?4)"
            self._sql(sql, origin.runs[0], name, origin.files[name])

    def _files(self) -> list[tuple[str, str, str]]:
        sql = "SELECT run, path, sha256 FROM files WHERE source = ?1 AND sha256 NOT NULL"
        return sorted(self._sql(sql))

    def _sql(self, sql: str, *values: object) -> list[Any]:
        return self._journal.execute(sql, (self.name, *values))
