"""Loads a scored run's files as the tables that the analysis takes."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, zip_longest

import msgspec
import pandas as pd

from evenhand.analysis.conclude import samples_in
from evenhand.analysis.frames import arm_table
from evenhand.core.files import read_lines
from evenhand.core.join import joined, out_of_step
from evenhand.core.logged_system import Replaced
from evenhand.core.records.design import Design
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result, Score
from evenhand.core.records.rows import Row, row_of
from evenhand.core.records.samples import ManifestRow, Prompt, Sample
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.report.html.selection import Selection

OnRow = Callable[[int, Result, Score], None]
"""Is given each row, after the place of its sample in the manifest."""


@dataclass(frozen=True)
class Tables:
    """Reads each file once, and offers the page its share on the way. Ask for the samples first."""

    workspace: Workspace
    protocol: Protocol
    selection: Selection
    only: Collection[str] | None = None
    """The ids of the samples to take, if not all."""
    store: Store | None = None
    """Where the files that the rows name are, if not with them."""

    def samples(self) -> tuple[pd.DataFrame, str]:
        """Return the table of the samples, and a digest of them less their references.

        The manifest's digest would not do: it changes when a new arm reads one more column.
        """
        workspace, digest = self.workspace, hashlib.sha256()
        store = self.store or workspace.frozen_store()
        shown = Replaced.of(workspace).for_people

        def rows() -> Iterator[tuple[Sample, str | None, None]]:
            listed = read_lines(workspace.manifest, ManifestRow)
            pairs = zip_longest(listed, read_lines(workspace.samples, Sample))
            positions = count()
            for row, sample in pairs:
                if row is None or sample is None or row.sample_id != sample.sample_id:
                    raise out_of_step(workspace.samples, workspace.manifest)
                asked = msgspec.structs.replace(sample, reference=None)
                digest.update(msgspec.json.encode(asked, order="sorted"))
                if self.only is None or row.sample_id in self.only:
                    self.selection.add_sample(next(positions), shown(sample), store)
                    yield sample, row.expected_input, None

        return samples_in(Design.of(self.protocol), rows()), digest.hexdigest()

    def arm(self, name: str, shown_as: str = "", on_row: OnRow | None = None) -> pd.DataFrame:
        """Return the table of one arm's rows. The page may know it by another name."""
        return arm_table(self._rows(name, shown_as or name, on_row))

    @cached_property
    def _tokens_are_by_task(self) -> bool:
        paths = (self.workspace.prompts(arm.name) for arm in self.protocol.arms)
        prompts = (one for path in paths for one in read_lines(path, Prompt))
        return bool(self.protocol.tasks) and any(prompt.max_tokens for prompt in prompts)

    def _rows(self, arm: str, shown_as: str, on_row: OnRow | None) -> Iterator[Row]:
        store, only = self.store or self.workspace.arm_store(arm), self.only
        by_task = self._tokens_are_by_task
        for position, ours in enumerate(joined(self.workspace, arm, scores=True, prompts=True)):
            if only is not None and ours.sample.sample_id not in only:
                continue
            for result, score in ours.judged:
                assert ours.prompt is not None
                row = row_of(result, score, *_measured(ours.prompt))
                if by_task and row.params:
                    row.params = {**row.params, "max_tokens": "by task"}
                row.reference = ours.sample.reference
                self.selection.add_output(shown_as, row, store, result, ours.prompt.messages)
                if on_row:
                    on_row(position, result, score)
                yield row


def _measured(prompt: Prompt) -> tuple[str, int]:
    """A fingerprint and a length. A run of spaces counts as one, as in a tokenizer."""
    chars = sum(len(" ".join(message.content.split())) for message in prompt.messages)
    return str(hash(msgspec.json.encode(prompt.messages))), chars
