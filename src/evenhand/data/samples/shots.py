"""Draws worked examples for each sample from a training table."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from evenhand.core.errors import InputError
from evenhand.core.files import json_line
from evenhand.core.hashing import sha256_json
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.samples.choices import CHOICES
from evenhand.data.samples.leakage import BREAK, fold
from evenhand.data.tables import as_text

SHOTS = "shots"
"""The name under which a template is given the examples."""


class Pool:
    """The examples that can be drawn: one for each input, in an order of their own."""

    def __init__(self, rows: Iterable[Sample], columns: Collection[str], key: str) -> None:
        """`columns` are part of an input. `key` is the table's place in the config."""
        self._columns, self._key = sorted(columns), key
        found: dict[bytes, Sample] = {}
        for row in rows:
            if row.reference is None:
                raise InputError(
                    f"{key}: the table has no reference, so its examples have no answer. Name the "
                    f"column with {key}.columns, like {{reference: COLUMN}}."
                )
            asked = self._input_of(row)
            # Which of two copies stays must not depend on the order of the rows.
            found[asked] = min(row, found[asked], key=sha256_json) if asked in found else row
        self._examples = sorted(found.items())

    def draw(self, sample: Sample, k: int, seed: int) -> list[Sample]:
        """Draw `k` examples for a sample, none with its input. A larger `k` only adds to them."""
        own = self._input_of(sample)
        places = _lots(len(self._examples), f"{seed}:{sample.sample_id}")
        others = (one for asked, one in map(self._examples.__getitem__, places) if asked != own)
        if len(drawn := list(islice(others, k))) < k:
            raise InputError(
                f"{self._key}: k is {k:,}, but the table has only {len(drawn):,} for sample "
                f"{excerpt(sample.sample_id)}, leaving aside copies of it, of each other and of "
                "held-out samples. Lower k, or add examples."
            )
        return drawn

    def _input_of(self, sample: Sample) -> bytes:
        """Hash a sample's input, so that copies agree in any case, spacing and order of options."""
        texts = [fold(text).replace(BREAK, b"") for text in texts_of(sample, self._columns)]
        files = sorted(file.sha256 for file in sample.files)
        return hashlib.sha256(json_line([sorted(texts), files])).digest()


def texts_of(sample: Sample, columns: Iterable[str]) -> list[str]:
    """Return each text of a sample's input: its prompt, its turns and these columns."""
    texts: list[object] = [sample.prompt]
    texts += [one.content for one in sample.messages if one.role != "system"]
    for name in columns:
        cell = sample.columns.get(name)
        texts += cell.values() if name == CHOICES and isinstance(cell, dict) else [cell]
    return [text for text in map(as_text, texts) if text]


def _lots(n: int, salt: str) -> Iterator[int]:
    """Shuffle the numbers below n, only as far as they are taken."""
    moved: dict[int, int] = {}
    for place in range(n):
        lot = int.from_bytes(hashlib.sha256(f"{salt}:{place}".encode()).digest()[:12])
        other = place + lot % (n - place)
        yield moved.get(other, other)
        moved[other] = moved.get(place, place)
