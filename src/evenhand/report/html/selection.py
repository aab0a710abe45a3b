"""Gathers the samples that go on the page, while the analysis reads the same rows."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from evenhand.core.records.messages import Message
from evenhand.core.records.results import Result
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store
from evenhand.report.html.page_data import Converter, ShownTurn, inert_json

MOST_SAMPLES = 10_000
MOST_BYTES = 20_000_000
THUMBNAIL_BYTES = 40_000
"""What an image counts as. Thumbnails are made last, for the samples that are still held."""


@dataclass(slots=True)
class Held:
    """A sample and its outputs, as JSON."""

    sample: bytes
    reference: object
    outputs: dict[str, dict[int, bytes]] = field(default_factory=dict)
    """By arm and then repeat."""
    images: dict[str, tuple[File, Store]] = field(default_factory=dict)
    size: int = 0


class Selection:
    """All samples where they fit, and else a seeded draw. Add the samples before any output.

    The draw is in a fixed order. While the page is too large, the sample drawn last is dropped,
    so memory is bounded and no row is read or judged a second time.
    """

    def __init__(self, n_samples: int, row_fields: Collection[str] = ()) -> None:
        """`row_fields` are the columns that came from the results, and differ between arms."""
        self.row_fields = sorted(row_fields)
        self._drawn = random.Random(0).sample(range(n_samples), min(n_samples, MOST_SAMPLES))
        self._ids: dict[int, str | None] = dict.fromkeys(self._drawn)
        self._held: dict[str, Held] = {}
        self._ever_held: set[str] = set()
        self._first_prompts: dict[str, Sequence[Message]] = {}
        self._size = 0
        self.first_turns: dict[str, list[ShownTurn]] = {}
        """Each arm's first prompt. Turns that the others share with it are kept once."""

    def __iter__(self) -> Iterator[tuple[str, Held]]:
        return iter(self._held.items())

    def __len__(self) -> int:
        return len(self._held)

    def add_sample(self, position: int, sample: Sample, store: Store) -> None:
        """Offer a sample to the page, which keeps it if it is among those drawn and there is
        room.
        """
        if position not in self._ids:
            return
        converter = Converter(store)
        held = Held(inert_json(converter.sample(sample)), sample.reference)
        self._ids[position], self._held[sample.sample_id] = sample.sample_id, held
        self._ever_held.add(sample.sample_id)
        self._charge(held, len(held.sample), converter.images, store)

    def wanted(self, rows: Iterable[Row]) -> list[Row]:
        """Return the rows that `add_output` may keep.

        A set finds them sooner than the dict would.
        """
        return [row for row in rows if row.sample_id in self._ever_held]

    def add_output(
        self,
        arm: str,
        row: Row,
        store: Store,
        result: Result | None = None,
        sent: Sequence[Message] = (),
    ) -> None:
        """Offer one row's output to the page.

        A later row of the same sample and repeat takes the place of an earlier one.
        """
        if (held := self._held.get(row.sample_id)) is None:
            return
        converter, repeats = Converter(store), held.outputs.setdefault(arm, {})
        shown = converter.output(row, result)
        if sent and row.reference not in (None, held.reference):
            shown.reference = converter.reference(row.reference)
        if sent and not repeats:
            shown.sent = self._turns(arm, sent, converter)
        replaced = repeats.get(row.repeat, b"")
        repeats[row.repeat] = inert_json(shown)
        self._charge(held, len(repeats[row.repeat]) - len(replaced), converter.images, store)

    def _turns(
        self, arm: str, sent: Sequence[Message], converter: Converter
    ) -> tuple[ShownTurn | None, ...]:
        if arm not in self._first_prompts:
            self._first_prompts[arm], self.first_turns[arm] = sent, list(map(converter.turn, sent))
        first = self._first_prompts[arm]
        return tuple(
            None if i < len(first) and turn == first[i] else converter.turn(turn)
            for i, turn in enumerate(sent)
        )

    def _charge(self, held: Held, size: int, images: list[File], store: Store) -> None:
        for image in images:
            if image.sha256 not in held.images:
                held.images[image.sha256] = image, store
                size += THUMBNAIL_BYTES
        held.size += size
        self._size += size
        while self._size > MOST_BYTES:
            if (sample_id := self._ids.pop(self._drawn.pop())) is not None:
                self._size -= self._held.pop(sample_id).size
