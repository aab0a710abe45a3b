"""Freezes the samples of every task, their manifest, and the order in which they are called."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from evenhand.analysis.groups import group_numbers
from evenhand.config.samples import Samples
from evenhand.config.study import Study
from evenhand.core.errors import InputError, suggest
from evenhand.core.files import json_line, read_lines, replacing, write_json
from evenhand.core.hashing import sha256_json
from evenhand.core.records.design import GROUP
from evenhand.core.records.samples import Inputs, ManifestRow, Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.manifest import manifest_row, write_manifest
from evenhand.data.samples.reading import read_samples

Columns = Mapping[str, list[str] | None]
"""For each task, those that can reach a model. None stands for all."""


@dataclass(frozen=True)
class FrozenSamples:
    counts: dict[str, int]
    """For each task."""
    manifest_digest: str
    references_digest: str
    has_images: bool
    looks: tuple[int, ...]

    @property
    def n(self) -> int:
        return sum(self.counts.values())


def freeze_samples(workspace: Workspace, study: Study, columns: Columns) -> FrozenSamples:
    """Write every task's samples and their manifest, and return their counts and hashes."""
    references, counts, has_images = hashlib.sha256(), Counter[str](), False
    seen: set[str] = set()

    def rows() -> Iterator[ManifestRow]:
        nonlocal has_images
        with replacing(workspace.samples) as file:
            for task, config in study.suite.items():
                for sample in _of_task(workspace, task, config.samples):
                    file.write(json_line(sample))
                    references.update(json_line(sample.reference))
                    counts[task] += 1
                    has_images = has_images or any(one.is_image for one in sample.files)
                    seen.update(sample.columns)
                    yield manifest_row(sample.sample_id, inputs_of(sample, columns[task]))

    digest = write_manifest(workspace.manifest, rows())
    for column in set(study.metric.breakdown) - seen - {"reference", "prompt", "sample_id"}:
        raise InputError(f'metric.breakdown: no sample has "{column}". {suggest(column, seen)}')
    looks = _plan_looks(workspace, study) if study.metric.stop_early else ()
    return FrozenSamples(counts, digest, references.hexdigest(), has_images, looks)


def frozen_groups(workspace: Workspace, study: Study) -> list[int]:
    """Number the group of each frozen sample, as the report will group them."""
    cluster = study.design.cluster
    names = (
        sample.cells.get(cluster) if cluster else None
        for sample in read_lines(workspace.samples, Sample)
    )
    inputs = (row.expected_input for row in read_lines(workspace.manifest, ManifestRow))
    texts = (None if name is None else str(name) for name in names)
    return group_numbers(zip(texts, inputs, strict=True))


def inputs_of(sample: Sample, columns: list[str] | None) -> Inputs:
    """Return the parts of a sample that the arms read. With no `columns`, they read all."""
    names = sample.columns if columns is None else columns
    read = {name: sample.columns[name] for name in names if name in sample.columns}
    return Inputs(sample.prompt, sample.messages, sample.files, read)


def _of_task(workspace: Workspace, task: str, config: Samples) -> Iterator[Sample]:
    key = f"tasks.{task}.samples" if task else "samples"
    for sample in read_samples(config, workspace.root, workspace.frozen_store(), key=key):
        if task:
            group = {GROUP: f"{task}/{sample.cells[config.cluster]}"} if config.cluster else {}
            named = f"{task}/{sample.sample_id}"
            yield replace(sample, sample_id=named, columns=sample.columns | group)
        else:
            yield sample


def _plan_looks(workspace: Workspace, study: Study) -> tuple[int, ...]:
    """Writes the order. Each sample or group has a fixed lot, so the file's own order is moot."""
    from evenhand.analysis.decision.stopping import looks

    cluster, numbers = study.design.cluster, frozen_groups(workspace, study)
    groups, lots = dict[int, list[str]](), dict[int, str]()
    for number, sample in zip(numbers, read_lines(workspace.samples, Sample), strict=True):
        name = sample.cells.get(cluster) if cluster else sample.sample_id
        lot = sha256_json(["order", study.samples.seed, name])[:16]
        lots[number] = min(lot, lots.get(number, lot))
        groups.setdefault(number, []).append(sample.sample_id)
    drawn = [groups[number] for number in sorted(groups, key=lots.__getitem__)]
    write_json(workspace.order, order := [name for group in drawn for name in group])
    return looks(len(order), [len(group) for group in drawn])
