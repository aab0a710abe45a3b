"""Hashes bytes, files and records, by rules that may never change.

Users' journals, ledgers and claims hold these hashes, and tests/release/ pins them. So:

- A record's keys are sorted, and a list's items stay in the order in which they were first hashed.
- A field that a later release adds is UNSET, or left out, while it has its default.
- An option that a built-in judge gains is named in LATER_OPTIONS, which leaves it out likewise.
- The ledger holds a later rule only where a study sets it (`amendments._later_rules`).
"""

import hashlib
from pathlib import Path

import msgspec

LATER_OPTIONS: tuple[str, ...] = ("split_reference", "ignore_marks", "whole_set", "shows", "scale")
LATER_OPTIONS += ("rubric", "form_only")
"""Left out of a judge's hash while at their defaults, so that a newer conf/ is no amendment."""


def sha256(data: bytes) -> str:
    """Return the SHA-256 of some bytes, in hex."""
    return hashlib.sha256(data).hexdigest()


def sha256_file(path: Path) -> str:
    """Return the SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_json(value: object) -> str:
    """Hash a JSON value or a record, whatever the order of its keys."""
    return sha256(msgspec.json.encode(value, order="sorted"))
