"""Knows a sample by a short fingerprint of its input, whatever its id, table or study."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from evenhand.core.files import read_json
from evenhand.core.hashing import sha256
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.choices import CHOICES

WIDTH = 6
"""In bytes. Two sets of 100,000 unrelated inputs share one by chance 1 time in 28,000."""
_LEAST_TEXT = 20

InputSet = frozenset[bytes]
ArmSettings = dict[str, tuple[str, str]]
"""For each item that arms can differ in, a hash of its value, and its wording."""


class Part(msgspec.Struct, frozen=True, kw_only=True):
    """How a study's samples were split."""

    sealed: bytes
    """The part that a look is at, before `limit`."""
    others: bytes = b""
    """What is held out beside it, since it was part of one that is used up."""
    n_held: int
    n_all: int
    is_look: bool = False
    shown: bool = False


class FrozenInputs(msgspec.Struct, frozen=True, kw_only=True):
    """out/frozen/inputs.json: what the history needs to know of a run before its calls."""

    fingerprints: bytes
    """In manifest order."""
    baseline: str
    """A hash of the baseline's config."""
    asked: str
    """A hash of the samples, the arms and the judges, whatever the study's name."""
    settings: dict[str, ArmSettings]
    part: Part | None = None
    barred: bytes = b""
    """The rows that could not be drawn as examples, since another study holds them out."""
    templates: dict[str, dict[str, str]] = {}
    """For each arm, the text of each of its templates, by the file's name."""

    @property
    def is_look(self) -> bool:
        """Whether the samples are those of a held-out part."""
        return self.part is not None and self.part.is_look

    @property
    def held_out(self) -> InputSet:
        """The inputs that a look is at. It is empty where nothing is held out."""
        return frozenset(unpacked(self.part.sealed) if self.part else ())


def inputs_file(workspace: Workspace) -> Path:
    """Return the path of a run's FrozenInputs."""
    return workspace.frozen / "inputs.json"


def frozen_inputs(workspace: Workspace) -> FrozenInputs | None:
    """Read a run's FrozenInputs. A study that an earlier release froze has none."""
    path = inputs_file(workspace)
    return read_json(path, FrozenInputs) if path.exists() else None


def is_look(workspace: Workspace) -> bool:
    """Return whether the frozen samples are those of a held-out part."""
    frozen = frozen_inputs(workspace)
    return frozen is not None and frozen.is_look


def is_sealed(workspace: Workspace) -> bool:
    """Return whether the frozen samples are held out, so that none of them may be shown."""
    frozen = frozen_inputs(workspace)
    return bool(frozen and frozen.part and frozen.part.is_look and not frozen.part.shown)


def fingerprint(sample: Sample) -> bytes:
    """Hash what a sample asks. Its files must be described as they are on disk.

    Ids, references, case, spacing and other columns are left out, so that editing those makes no
    new sample. Users' histories hold these hashes, so the rule may never change.
    """
    texts = [sample.prompt, *(turn.content for turn in sample.messages if turn.role != "system")]
    if not (any(texts) or sample.files):
        texts = [_main_text(sample)]
    if isinstance(choices := sample.columns.get(CHOICES), dict | list):
        texts += sorted(map(str, choices.values() if isinstance(choices, dict) else choices))
    parts = [" ".join(text.split()) for text in texts if text]
    parts += (file.sha256 for file in sample.files)
    data = "\0".join(parts).casefold().encode(errors="backslashreplace")
    return hashlib.blake2b(data, digest_size=WIDTH, person=b"evenhand input").digest()


def _main_text(sample: Sample) -> str:
    """Return the longest text of a sample that has only columns, or else all of them."""
    cells = (cell for cell in sample.columns.values() if isinstance(cell, str))
    longest = max(cells, key=lambda cell: (len(cell), cell), default="")
    if len(longest) >= _LEAST_TEXT:
        return longest
    return msgspec.json.encode(sample.columns or sample.sample_id, order="sorted").decode()


def unpacked(data: bytes) -> list[bytes]:
    """Split fingerprints that stand end to end."""
    return [data[start : start + WIDTH] for start in range(0, len(data), WIDTH)]


def packed(inputs: Iterable[bytes]) -> bytes:
    """Join a set of fingerprints, in an order that says nothing of the table's."""
    return b"".join(sorted(inputs))


def name_of(inputs: InputSet) -> str:
    """Name a set of inputs by its hash."""
    return sha256(packed(inputs))[:16]
