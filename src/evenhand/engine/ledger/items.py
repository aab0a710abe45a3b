"""Writes and reads a sheet's `item`, which says which output, study and criteria a row is about."""

import re
from unicodedata import normalize

from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_json
from evenhand.core.records.protocol import Protocol
from evenhand.core.text import visible
from evenhand.data.tables import TableRow, as_text
from evenhand.engine.ledger.questions import Question, criteria_sha256

ITEM = re.compile("[kv][0-9a-f]{12}(-[0-9a-f]{6}-[0-9a-f]{6})?")
"""It starts with a letter, so that no spreadsheet takes it for a number or a date.

That is `v` for a vote. In early sheets it names the output alone.
"""


def item_of(question: Question, protocol: Protocol) -> str:
    """Make the item of the row that asks this question."""
    output = f"{'k' if question.rival is None else 'v'}{question.seen_sha256[:12]}"
    return "-".join([output, _study(protocol), criteria_sha256(question.criteria)[:6]])


def is_vote(item: str) -> bool:
    """Return whether an item is of a vote between two replies."""
    return item.lower().startswith("v")


def output_in(item: str) -> str:
    """Return the part of an item that names the output."""
    return item.partition("-")[0]


def check_study(row: TableRow, protocol: Protocol) -> None:
    """Refuse a row that was exported from another study."""
    if (owner := _owner(row)) and owner[0] != _study(protocol):
        raise InputError(
            f"{row.where} was exported from another study than {protocol.name}. Run that study "
            "again, or name it with +study=NAME, and import the sheet then. Nothing was imported."
        )


def check_criteria(row: TableRow, question: Question, protocol: Protocol) -> None:
    """Refuse a row that was exported under other criteria than its question has now."""
    owner, criteria = _owner(row), question.criteria
    if not (owner[1] == criteria_sha256(criteria)[:6] if owner else _shows(row, criteria)):
        raise InputError(
            f"{row.where} was scored under other criteria than the judge of {protocol.name} has "
            "now. Run with those criteria again, or export a new sheet. Nothing was imported."
        )


def _owner(row: TableRow) -> list[str]:
    return as_text(row.values["item"]).lower().split("-")[1:]


def _study(protocol: Protocol) -> str:
    return sha256_json(protocol.name)[:6]


def _shows(row: TableRow, criteria: str | None) -> bool:
    """Return whether a row's `question` cell holds these criteria, or the row has lost it."""
    if not (cell := as_text(row.values.get("question"))):
        return True
    found = re.search(r"(?s)Criteria:(.*)Question:", cell)
    shown, asked = found[1] if found else "", visible((criteria or "").replace("\r\n", "\n"))
    # A CSV file in a local code page is read as Latin-1, which leaves only its ASCII readable.
    unreadable = r"[^!-~]" if 127 < max(map(ord, cell)) < 256 else r"\s"
    return len({re.sub(unreadable, "", normalize("NFC", text)) for text in (shown, asked)}) == 1
