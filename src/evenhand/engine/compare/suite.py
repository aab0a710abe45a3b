"""Applies `--tasks`: gives each sample its task, and its id as TASK/ID."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from evenhand.core.errors import InputError, suggest
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.tables import as_text, id_in_task


@dataclass(frozen=True)
class Suite:
    """The task of each sample. It is empty where there are no tasks."""

    column: str | None = None
    tasks: dict[str, str] = field(default_factory=dict)
    """By each sample's id."""
    _whole_ids: dict[str, str | None] = field(default_factory=dict)
    """By the id within a task. None where several tasks have it."""

    def id_of(self, sample_id: str, source: object) -> str:
        """Return a sample's whole id, as TASK/ID.

        Results need not name the task of an id that only one task has.
        """
        if sample_id in self.tasks:
            return sample_id
        if (whole := self._whole_ids.get(sample_id, sample_id)) is None:
            raise InputError(
                f"{source} does not say which task sample {excerpt(sample_id)} is of, and several "
                f'have that id. Add the column "{self.column}", or write the id as TASK/ID.'
            )
        return whole

    def place(self, samples: Iterable[Sample]) -> dict[str, Sample]:
        """Put samples into their tasks, and return them by their whole ids.

        One that names no task must be known already, or have an id of the form TASK/ID.
        """
        assert self.column
        placed: dict[str, Sample] = {}
        given = [(as_text(sample.columns.get(self.column)), sample) for sample in samples]
        for task, sample in given:
            if task:
                whole = self._add(task, sample.sample_id)
                renamed = sample if whole == sample.sample_id else replace(sample, sample_id=whole)
                placed.setdefault(whole, renamed)
        for sample in (sample for task, sample in given if not task):
            name = sample.sample_id
            if name not in self.tasks and name not in self._whole_ids:
                placed[self._add(self._task_in_id(sample), name)] = sample
        return placed

    def _add(self, task: str, sample_id: str) -> str:
        whole = id_in_task(task, sample_id)
        own = whole[len(task) + 1 :]
        self.tasks[whole] = task
        self._whole_ids[own] = whole if self._whole_ids.get(own, whole) == whole else None
        return whole

    def _task_in_id(self, sample: Sample) -> str:
        task, slash, _ = sample.sample_id.partition("/")
        if task and slash and self.column == "task":
            return task
        raise InputError(
            f'--tasks: sample {excerpt(sample.sample_id)} has no "{self.column}". '
            f"{suggest(self.column or '', sample.columns) or 'Add that column.'}"
        )
