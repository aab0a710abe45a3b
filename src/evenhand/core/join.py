"""Reads the frozen samples beside an arm's prompts, results and scores.

All these files are in manifest order, so they are read in step and none is held in memory.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.records.results import Result, Score
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace

R = TypeVar("R", Prompt, Result, Score)


class Joined(NamedTuple):
    """One sample in one arm, with a result for each repeat."""

    sample: Sample
    results: list[Result]
    scores: list[Score]
    prompt: Prompt | None

    @property
    def judged(self) -> Iterator[tuple[Result, Score]]:
        return zip(self.results, self.scores, strict=True)


def joined(
    workspace: Workspace, arm: str, *, scores: bool = False, prompts: bool = False
) -> Iterator[Joined]:
    """Yield every frozen sample, as one arm saw it, with that arm's results for it.

    Every sample. Scores and prompts are read only where they are asked for.
    """
    made = _BySample(workspace.results(arm), Result)
    judged = _BySample(workspace.scores(arm), Score) if scores else None
    sent = _BySample(workspace.prompts(arm), Prompt) if prompts else None
    for sample in samples_seen_by(workspace, arm):
        results = made.take(sample)
        own_scores = judged.take(sample) if judged else []
        if judged and [one.repeat for one in own_scores] != [one.repeat for one in results]:
            raise out_of_step(judged.path, made.path)
        prompt = next(iter(sent.take(sample)), None) if sent else None
        if sent and results and prompt is None:
            raise out_of_step(made.path, sent.path)
        yield Joined(sample, results, own_scores, prompt)
    made.check_ended()
    if judged:
        judged.check_ended()


def samples_seen_by(workspace: Workspace, arm: str) -> Iterator[Sample]:
    """Yield the frozen samples, with their options and references in an arm's order."""
    own = shuffled_samples(workspace, arm)
    return read_lines(own if own.exists() else workspace.samples, Sample)


def shuffled_samples(workspace: Workspace, arm: str) -> Path:
    """Return the file of the samples with their options in an arm's order, under `choices_seed`.

    It holds references, so it is outside the arm's folder: correcting one calls no model.
    """
    return workspace.frozen / "shuffled" / f"{arm}.jsonl"


def out_of_step(path: Path, other: Path) -> InputError:
    """Make the error for two files whose rows should match and do not."""
    return InputError(f"{path} does not match {other} row by row. Run `evenhand run` again.")


class _BySample(Generic[R]):
    def __init__(self, path: Path, kind: type[R]) -> None:
        self.path = path
        self._groups: Iterator[tuple[str, Iterator[R]]] = groupby(
            read_lines(path, kind), attrgetter("sample_id")
        )
        self._next: tuple[str, Iterator[R]] | None = next(self._groups, None)

    def take(self, sample: Sample) -> list[R]:
        if self._next is None or self._next[0] != sample.sample_id:
            return []
        rows = list(self._next[1])
        self._next = next(self._groups, None)
        return rows

    def check_ended(self) -> None:
        if self._next:
            raise InputError(
                f"{self.path} holds sample {excerpt(self._next[0])}, which the frozen samples "
                "lack or have in another place. Run `evenhand run` again."
            )
