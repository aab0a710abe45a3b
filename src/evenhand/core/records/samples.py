"""The records of a sample, and of what `freeze` makes of it."""

from typing import Any

import msgspec

from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.records.messages import Message, Tool
from evenhand.core.store import File


class Sample(msgspec.Struct, frozen=True, omit_defaults=True):
    """One question. `sample["topic"]` reads any other column."""

    sample_id: str = ""
    prompt: str | None = None
    reference: Any = None
    """Text, or a list or object where the samples file holds one. A number is read as its text."""
    messages: tuple[Message, ...] = ()
    files: tuple[File, ...] = ()
    columns: dict[str, Any] = {}

    @property
    def cells(self) -> dict[str, Any]:
        """All that the samples can be grouped by."""
        own = {"sample_id": self.sample_id, "prompt": self.prompt, "reference": self.reference}
        return own | self.columns

    def __getitem__(self, column: str) -> Any:
        return self.columns[column]


class Inputs(msgspec.Struct, frozen=True, omit_defaults=True):
    """All of a sample that can reach a model. `columns` holds those that some arm reads."""

    prompt: str | None = None
    messages: tuple[Message, ...] = ()
    files: tuple[File, ...] = ()
    columns: dict[str, Any] = {}
    unshuffled: str | None = None
    """Under choices_seed: the hash of these inputs before their options were shuffled."""

    def sha256(self) -> str:
        """Hash the inputs of a sample.

        The file's hash for one file, the prompt's for one prompt, else one hash over all.
        """
        if self.unshuffled:
            return self.unshuffled
        if not self.messages and not self.columns:
            if self.prompt is not None and not self.files:
                return sha256(self.prompt.encode())
            if self.prompt is None and len(self.files) == 1:
                return self.files[0].sha256
        files = [file.sha256 for file in self.files]
        return sha256_json([self.prompt, self.messages, files, self.columns])


class ManifestRow(msgspec.Struct, frozen=True):
    """A row of manifest.jsonl, which has no keys for what the sample lacks."""

    sample_id: str
    file: str | msgspec.UnsetType = msgspec.UNSET
    sha256: str | msgspec.UnsetType = msgspec.UNSET
    bytes: int | msgspec.UnsetType = msgspec.UNSET
    width: int | msgspec.UnsetType | None = msgspec.UNSET
    height: int | msgspec.UnsetType | None = msgspec.UNSET
    prompt_sha256: str | msgspec.UnsetType = msgspec.UNSET
    input_sha256: str | msgspec.UnsetType = msgspec.UNSET
    """Only where the sample is more than one file or one prompt."""

    @property
    def expected_input(self) -> str | None:
        """What a result's `input_sha256` must be."""
        return self.input_sha256 or self.sha256 or self.prompt_sha256 or None


class Prompt(msgspec.Struct, frozen=True, omit_defaults=True):
    """One sample as one arm sends it.

    It holds no reference, so correcting one calls no model, unless that is what the model scores.
    """

    sample_id: str
    messages: tuple[Message, ...]
    inputs: Inputs
    max_tokens: int | None = None
    """Its task's, where that is not the arm's."""
    continuations: tuple[str, ...] = ()
    """Under `likelihood`: the texts that the model scores."""
    tools: tuple[Tool, ...] = ()
    """Those that are offered, and never run."""
    user: str | None = None
    """What a simulated user is told to play."""
    user_columns: tuple[str, ...] = ()
    """The columns with a user's goal or later turns, which an application is not given."""

    @property
    def given(self) -> Inputs:
        """What an application is given of the sample."""
        if not self.user_columns:
            return self.inputs
        columns = {k: v for k, v in self.inputs.columns.items() if k not in self.user_columns}
        return msgspec.structs.replace(self.inputs, columns=columns)

    def as_sample(self) -> Sample:
        """Return the sample as far as an arm may see it, and so with no reference."""
        seen = self.inputs
        return Sample(self.sample_id, seen.prompt, None, seen.messages, seen.files, seen.columns)
