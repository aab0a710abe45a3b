"""The layout of a study's samples: which task and which group each one is in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import Sample

GROUP = "group in its task"
"""In a suite, the column that groups samples. Each task may have its own, or none."""


@dataclass(frozen=True)
class Design:
    """Gives each sample's task and group. Outside a suite, the one task has a blank name."""

    tasks: tuple[str, ...] = ()
    cluster: str | None = None
    """The column that groups samples which are not independent."""
    breakdown: tuple[str, ...] = ()
    """The columns that the report splits the scores by."""
    assigned: Mapping[str, str] = field(default_factory=dict)
    """Each sample's task by its id, where tasks come from a column and their names may hold a /."""

    @classmethod
    def of(cls, protocol: Protocol) -> Self:
        """Read the design from a study's protocol."""
        tasks = tuple(task.name for task in protocol.tasks or ())
        return cls(tasks, protocol.metric.cluster, protocol.metric.breakdown)

    @property
    def columns(self) -> tuple[str, ...]:
        """The samples' columns that the analysis reads."""
        return (self.cluster, *self.breakdown) if self.cluster else self.breakdown

    def task_of(self, sample_id: str) -> str:
        """Return the task of a sample. In a suite, its id is TASK/ID."""
        if not self.tasks:
            return ""
        return self.assigned.get(sample_id) or sample_id.partition("/")[0]

    def group_of(self, sample: Sample) -> object:
        """Return the cell that names a sample's group, or None where it stands alone."""
        cell = sample.cells.get(self.cluster) if self.cluster else None
        return None if cell == "" else cell
