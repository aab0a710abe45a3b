"""Reads each task's training table, and gives each sample of each arm its worked examples."""

from functools import cached_property, partial

from evenhand.config.samples import Samples
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.data.samples.reading import read_samples
from evenhand.data.samples.shots import Pool
from evenhand.data.samples.shuffling import source_columns
from evenhand.engine.freeze.forms import Form, Forms
from evenhand.engine.history.filed import as_filed
from evenhand.engine.history.holdout import Parts
from evenhand.engine.history.inputs import InputSet, fingerprint, unpacked
from evenhand.engine.history.log import History


class Examples:
    """Draws the examples of any arm. Each table is read once, when it is first needed."""

    def __init__(
        self, workspace: Workspace, study: Study, forms: Forms, held_out: InputSet
    ) -> None:
        self.barred: set[bytes] = set()
        """The rows that were left out only because another study holds them out."""
        self._held_out = held_out
        self._workspace, self._study, self._forms = workspace, study, forms
        self._pools: dict[tuple[str, str], Pool] = {}
        self._of_arm: dict[tuple[str, str], Pool] = {}

    def of(self, sample: Sample, task: str, arm: str) -> list[Sample]:
        """Return the examples that an arm is shown before a sample of this task."""
        shots = self._forms[task][arm].shots
        if not shots or not shots.k:
            return []
        if (pool := self._of_arm.get((task, arm))) is None:
            table = shots.table(self._study.suite[task].samples)
            if (key := (task, table.model_dump_json())) not in self._pools:
                self._pools[key] = self._pool(task, table)
            pool = self._of_arm[task, arm] = self._pools[key]
        return pool.draw(sample, shots.k, shots.seed)

    @cached_property
    def _held_by_any(self) -> InputSet:
        """Parts that are used up too, so that using one up changes no study's examples."""
        if filed := as_filed(self._workspace):
            return frozenset(unpacked(filed.barred))
        return Parts(History(self._workspace)).sealed

    def _pool(self, task: str, table: Samples) -> Pool:
        workspace, key = self._workspace, f"tasks.{task}.shots" if task else "shots"
        read = partial(read_samples, table, workspace.root, key=key)
        rows = read(workspace.frozen_store())
        if held := self._held_out | self._held_by_any:
            inputs = list(map(fingerprint, read(None)))  # Of the files as they are on disk.
            self.barred |= held.intersection(inputs) - self._held_out
            rows = (row for row, one in zip(rows, inputs, strict=True) if one not in held)
        # All the arms' columns, so that each arm is given the same examples.
        columns = set[str]().union(*map(input_columns, self._forms[task].values()))
        return Pool(rows, columns, key)


def input_columns(form: Form) -> frozenset[str]:
    """Return the columns that make a sample's input, with its options counted once."""
    return form.columns - source_columns(form.samples)


def check_can_show(examples: list[Sample], attach: bool, arm: str) -> None:
    """Refuse examples whose files the arm would not be shown."""
    for example in () if attach else examples:
        if example.files:
            raise InputError(
                f"shots: the example {excerpt(example.sample_id)} has a file, which {arm} would "
                "not be shown. Draw from a table of text, or set shots.k=0 for that arm."
            )
