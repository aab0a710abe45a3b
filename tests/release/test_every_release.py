"""All that any release stored still opens, and all that it offered is still there."""

import json
import sqlite3
from contextlib import closing

import msgspec
import pytest
import typer

import evenhand
from evenhand.claims.evidence import EvidenceRow, Run
from evenhand.claims.history import HistoryLine
from evenhand.cli.app import app
from evenhand.core.files import read_json, read_lines
from evenhand.core.records.calls import Completion
from evenhand.core.records.labels import Label
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Report
from evenhand.core.records.results import Result, Score
from evenhand.engine.ledger.amendments import LedgerEntry
from evenhand.judges.builtin import NAMES
from evenhand.models.calls.journal import Journal
from support.data import ROOT
from support.released import ARCHIVE, SECOND_ARCHIVE, unpacked

RECORDS = {
    "ledger/*.protocol.jsonl": LedgerEntry,
    "ledger/*.labels.jsonl": Label,
    "out/protocol.json": Protocol,
    "out/arms/*/results.jsonl": Result,
    "out/arms/*/calls.jsonl": Completion,
    "out/scores/*-shot.jsonl": Score,
    "**/report.json": Report,
    "reproductions/*/history.jsonl": HistoryLine,
    "reproductions/*/evidence/*/run.json": Run,
    "reproductions/*/evidence/*/*.jsonl": EvidenceRow,
}


@pytest.fixture(params=[ARCHIVE, SECOND_ARCHIVE], ids=lambda path: path.stem)
def old(request, tmp_path):
    return unpacked(tmp_path / "repo", request.param)


def lost(stored, read, at=""):
    """The places of the stored values that were dropped or changed in reading."""
    if isinstance(stored, dict) and isinstance(read, dict):
        inner = ((one, read.get(key), f"{at}.{key}") for key, one in stored.items())
    elif isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        inner = ((one, read[n], f"{at}.{n}") for n, one in enumerate(stored))
    else:
        return [] if stored == read or (read is None and stored in ("", [], {})) else [at]
    return [place for arguments in inner for place in lost(*arguments)]


def as_json(record):
    return json.loads(msgspec.json.encode(record))


def test_a_value_that_is_lost_in_reading_is_noticed():
    stored = {"a": [{"b": 0, "c": 2}], "d": [1], "e": None}
    assert lost(stored, stored | {"new": 1}) == []
    assert lost(stored, {"a": [{"c": 3}], "d": []}) == [".a.0.b", ".a.0.c", ".d"]


def test_every_stored_record_opens_whole(old):
    opened = set()
    for pattern, kind in RECORDS.items():
        for path in old.root.glob(pattern):
            if path.suffix == ".json":
                stored, read = json.loads(path.read_bytes()), read_json(path, kind)
            else:
                stored, read = old.rows(path), list(read_lines(path, kind))
            assert lost(stored, as_json(read)) == [], path
            opened.add(kind)
    # The first release had no labels, and kept its calls in the journal alone.
    assert opened | {Label, Completion} == set(RECORDS.values())


def test_the_journal_gives_every_call_back_whole(old):
    folder = old.root / ".evenhand/journal"
    with closing(sqlite3.connect(folder / "calls.sqlite")) as database:
        latest = dict(database.execute("SELECT key, completion FROM calls ORDER BY epoch"))
    assert len(latest) > 48
    with closing(Journal(folder)) as journal:
        for key, stored in latest.items():
            assert lost(json.loads(stored), as_json(journal.get(key, 0))) == []


def claims_files(repo):
    return {path: path.read_bytes() for path in repo.root.glob("reproductions/*/**/*.*")}


def test_its_claims_audit_and_are_left_as_they_were(old, enter):
    here, before = enter(old), claims_files(old)
    names = [path.parent.name for path in old.root.glob("reproductions/*/claim.yaml")]
    said = here("claim", "audit").exits(0).text
    assert names and all(f"{name}: ok" in said for name in names)
    assert here("claim", "list").exits(0).text.count("holds") >= len(names)
    assert claims_files(old) == before


def flags(command, name="evenhand"):
    found = {name: sorted(opt for one in command.params for opt in one.opts if opt[0] == "-")}
    for word, inner in getattr(command, "commands", {}).items():
        found |= flags(inner, f"{name} {word}")
    return found


@pytest.mark.parametrize("release", ["version-1", "second-release"])
def test_commands_flags_and_names_are_all_still_there(release):
    pinned = json.loads((ROOT / f"tests/release/{release}.json").read_bytes())
    now = flags(typer.main.get_command(app))
    for command, its_flags in pinned["flags"].items():
        assert set(its_flags) <= set(now[command]), command
    assert set(pinned["public_names"]) <= set(evenhand.__all__)
    assert set(pinned["judges"]) <= set(NAMES)
