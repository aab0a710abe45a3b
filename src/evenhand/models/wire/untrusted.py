"""Reads JSON that a server wrote, in which any field may be missing or of any type."""

import base64
import json
import math
import re
from typing import Any

import msgspec

from evenhand.models.wire.base import Json

_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes) -> Any:
    """Return the JSON value in `data`, made safe to write out again; None where there is none."""
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    # A reply cut inside a character, or one that holds NaN, is still an answer that was paid for.
    try:
        text = data.decode("utf-8-sig", "replace")
        value = json.loads(text, parse_constant=_finite, parse_float=_finite, strict=False)
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None


def at(value: Any, *path: str | int) -> Any:
    """Return what lies at the end of a path of keys and positions, or None."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value


def text(value: Any, *path: str | int) -> str:
    """Return the text at a path, or "" where there is none."""
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def count(value: Any, *path: str | int) -> int | None:
    """Return the count at a path, or None where there is none."""
    found = at(value, *path)
    return int(found) if type(found) in (int, float) and 0 <= found < 2**53 else None


def total(*counts: int | None) -> int | None:
    """Add up the counts that are known, or return None where none is."""
    known = [each for each in counts if each is not None]
    return sum(known) if known else None


def objects(value: Any, *path: str | int) -> list[Json]:
    """Return the objects in the list at a path."""
    found = at(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def image_bytes(encoded: str) -> bytes:
    """Decode base64 text or a data URL. Damaged text gives nothing."""
    try:
        return base64.b64decode("".join(encoded.rpartition(",")[2].split()), validate=True)
    except ValueError:
        return b""


def excerpt(words: str, limit: int = 400) -> str:
    """Shorten a text to one line, between words: half of an echoed key would escape redaction."""
    line = " ".join(words.split())
    return line if len(line) <= limit else line[: limit + 1].rpartition(" ")[0] + " ..."


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None
