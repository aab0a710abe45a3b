"""Keeps the finished calls, so that none is paid for twice.

SQLite's write-ahead log is what lets it survive a kill, a torn write, a full disk and a second
writer. An entry belongs to an epoch; a re-run reads only entries from its own epoch onwards.
"""

import asyncio
import os
import sqlite3
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from evenhand.core.context import context
from evenhand.core.errors import EvenhandError, InputError, Outage
from evenhand.core.files import FORMAT
from evenhand.core.records.calls import Completion

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS calls (
    key BLOB, epoch INTEGER, study TEXT, usd REAL, completion BLOB, PRIMARY KEY (key, epoch)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# These need no new version, since an earlier release passes over them.
_SOURCES = """
CREATE TABLE IF NOT EXISTS sources (source TEXT PRIMARY KEY, answered_by TEXT);
CREATE TABLE IF NOT EXISTS runs (
    source TEXT, run TEXT, same_as TEXT, outdated TEXT, PRIMARY KEY (source, run)
);
CREATE TABLE IF NOT EXISTS files (
    source TEXT, run TEXT, path TEXT, sha256 TEXT, PRIMARY KEY (source, run, path)
);
"""
_decode = msgspec.json.Decoder(Completion).decode


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "calls.sqlite"
        self._turn: BaseFileLock | None = None
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(self._path, timeout=60, isolation_level=None)
            self._prepare()
            self._db.executescript(_SOURCES)
        except sqlite3.Error as error:
            raise self._trouble(error) from None

    def get(self, key: bytes, since: int) -> Completion | None:
        """Return the latest kept call of this key from `since` or later, or None."""
        row = self._one(
            "SELECT completion FROM calls WHERE key = ? AND epoch >= ? ORDER BY epoch DESC LIMIT 1",
            (key, since),
        )
        try:
            return _decode(row[0]) if row else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None  # SQLite keeps no checksum of a row. The new reply takes its place.

    def put(self, key: bytes, epoch: int, study: str | None, completion: Completion) -> None:
        """Keep a finished call.

        After any entry of the same key, and never in its place: that one was paid for too.
        """
        self._one(
            "INSERT INTO calls SELECT ?1, max(?2, coalesce(max(epoch) + 1, 0)), ?3, ?4, ?5 "
            "FROM calls WHERE key = ?1",
            (key, epoch, study, completion.cost_usd, msgspec.json.encode(completion)),
        )

    def charge(self, study: str, completion: Completion) -> None:
        """Record the cost of a call whose answer is not used.

        Under a key that nothing asks for: the budget counts it, and no result changes.
        """
        self.put(os.urandom(32), 0, study, completion)

    def adopt(self, completion: Completion) -> None:
        """Take in a call that another clone paid for, unless this one has made it since."""
        key, called_at = bytes.fromhex(completion.key or ""), completion.called_at or ""
        if (kept := self.get(key, 0)) is None or (kept.called_at or "") < called_at:
            called_ns = int(datetime.fromisoformat(called_at).timestamp() * 1e9)
            self.put(key, min(called_ns, time.time_ns()), None, completion)

    async def wait_for_turn(self, study: str) -> bool:
        """Wait until no other run of this study is making calls, and return whether it had to.

        One run of a study calls at a time, or each would have the whole budget, and pay for
        what the other is paying for. Says whether another had to end first.
        """
        self._turn = FileLock(self._path.with_name(f"{study}.lock"), blocking=False)
        waited = False
        while True:
            with suppress(Timeout):
                self._turn.acquire()
                return waited
            if not waited:
                context().warn(f"Another run of {study} is making calls. Waiting for it to end.")
            waited = True
            await asyncio.sleep(0.2)

    def spent(self, study: str) -> float:
        """Return what a study has paid in all its runs."""
        return float(self._one("SELECT total(usd) FROM calls WHERE study = ?", (study,))[0])

    def close(self) -> None:
        """Close the database, and let another run take its turn."""
        self._db.close()
        if self._turn:
            self._turn.release()

    def _prepare(self) -> None:
        self._db.execute("PRAGMA synchronous = NORMAL")
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise InputError(f"{self._path} was written by a newer evenhand. Upgrade evenhand.")
        if version == FORMAT:
            return
        # Two runs that switch a new file to WAL at once get "locked" without SQLite waiting.
        for tries_left in range(20, -1, -1):
            try:
                self._db.executescript(_SCHEMA)
                return
            except sqlite3.OperationalError as error:
                if not tries_left or "locked" not in str(error):
                    raise
                time.sleep(0.1)

    def _one(self, sql: str, values: tuple[object, ...]) -> Any:
        return next(iter(self.execute(sql, values)), None)

    def execute(self, sql: str, values: tuple[object, ...]) -> list[Any]:
        """Run one statement, and return its rows."""
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._trouble(error) from None

    def _trouble(self, error: sqlite3.Error) -> EvenhandError:
        if isinstance(error, sqlite3.OperationalError):
            return Outage(
                f"The journal {self._path} cannot be written: {error}. Free some disk space, or "
                "name another folder in EVENHAND_JOURNAL, and run again: its calls are kept."
            )
        return InputError(
            f"The journal {self._path} is damaged: {error}. Restore it from a copy, or rescue its "
            "calls with sqlite3's `.recover`. Moving it away starts an empty one."
        )
