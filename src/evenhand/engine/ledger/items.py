"""Writes and reads a sheet's `item`, which says which output, study and criteria a row is about."""

import re
from unicodedata import normalize

from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_json
from evenhand.core.records.protocol import Protocol
from evenhand.core.text import visible
from evenhand.data.tables import TableRow, as_text
from evenhand.engine.ledger.questions import Question, criteria_of, criteria_sha256

ITEM = re.compile("k[0-9a-f]{12}(-[0-9a-f]{6}-[0-9a-f]{6})?")
"""It starts with a letter, so that no spreadsheet takes it for a number or a date.

In early sheets it names the output alone.
"""


def item_of(question: Question, protocol: Protocol) -> str:
    """Make the item of the row that asks this question."""
    return "-".join([f"k{question.seen_sha256[:12]}", *_owner(protocol)])


def output_in(item: str) -> str:
    """Return the part of an item that names the output."""
    return item.partition("-")[0]


def check_belongs(row: TableRow, protocol: Protocol) -> None:
    """Refuse a row that was exported from another study, or under other criteria."""
    study, criteria = _owner(protocol)
    owner = as_text(row.values["item"]).lower().split("-")[1:]
    if owner and owner[0] != study:
        raise InputError(
            f"{row.where} was exported from another study than {protocol.name}, which ran last. "
            "Run that study again, and import the sheet then. Nothing was imported."
        )
    if not (owner[1] == criteria if owner else _shows(row, criteria_of(protocol))):
        raise InputError(
            f"{row.where} was scored under other criteria than the judge of {protocol.name} has "
            "now. Run with those criteria again, or export a new sheet. Nothing was imported."
        )


def _owner(protocol: Protocol) -> tuple[str, str]:
    return sha256_json(protocol.name)[:6], criteria_sha256(criteria_of(protocol))[:6]


def _shows(row: TableRow, criteria: str | None) -> bool:
    """Whether its `question` cell holds these criteria. A row that lost the cell is trusted."""
    if not (cell := as_text(row.values.get("question"))):
        return True
    found = re.search(r"(?s)Criteria:(.*)Question:", cell)
    shown, asked = found[1] if found else "", visible((criteria or "").replace("\r\n", "\n"))
    # A CSV file in a local code page is read as Latin-1, which leaves only its ASCII readable.
    unreadable = r"[^!-~]" if 127 < max(map(ord, cell)) < 256 else r"\s"
    return len({re.sub(unreadable, "", normalize("NFC", text)) for text in (shown, asked)}) == 1
