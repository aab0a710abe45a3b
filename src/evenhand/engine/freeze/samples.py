"""Freezes the samples of every task, their manifest, and the order in which they are called."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from evenhand.analysis.groups import group_numbers
from evenhand.config.study import Study
from evenhand.core.errors import InputError, suggest
from evenhand.core.files import json_line, read_lines, replacing, write_json
from evenhand.core.hashing import sha256_json
from evenhand.core.records.design import GROUP
from evenhand.core.records.samples import Inputs, ManifestRow, Sample
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.data.samples.manifest import manifest_row, write_manifest
from evenhand.data.samples.reading import read_samples
from evenhand.data.tables import TableRow
from evenhand.data.tables.columns import respeller
from evenhand.engine.freeze.split import Split, key_of, split_of
from evenhand.engine.history.inputs import InputSet, Part, fingerprint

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
    fingerprints: bytes
    """Of each sample's input, end to end."""
    held_out: InputSet
    """The inputs that no prompt may use as an example."""
    part: Part | None

    @property
    def n(self) -> int:
        return sum(self.counts.values())


def freeze_samples(workspace: Workspace, study: Study, columns: Columns) -> FrozenSamples:
    """Write every task's samples and their manifest, and return their counts and hashes."""
    references, counts, has_images = hashlib.sha256(), Counter[str](), False
    seen, kept, fingerprints = set[str](), study.kept_columns, bytearray()
    split = split_of(workspace, study)

    def rows() -> Iterator[ManifestRow]:
        nonlocal has_images
        with replacing(workspace.samples) as file:
            for task in study.suite:
                for sample, asked in _of_task(workspace, study, task, split):
                    fingerprints.extend(asked)
                    file.write(json_line(sample))
                    references.update(json_line(sample.reference))
                    if kept:
                        references.update(json_line([sample.columns.get(name) for name in kept]))
                    counts[task] += 1
                    has_images = has_images or any(one.is_image for one in sample.files)
                    seen.update(sample.columns)
                    yield manifest_row(sample.sample_id, inputs_of(sample, columns[task], kept))

    digest = write_manifest(workspace.manifest, rows())
    for column in set(study.metric.breakdown) - seen - {"reference", "prompt", "sample_id"}:
        raise InputError(f'metric.breakdown: no sample has "{column}". {suggest(column, seen)}')
    looks = _plan_looks(workspace, study) if study.metric.stop_early else ()
    return FrozenSamples(
        counts,
        digest,
        references.hexdigest(),
        has_images,
        looks,
        bytes(fingerprints),
        split.held_out if split else frozenset(),
        split.part if split else None,
    )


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


def inputs_of(sample: Sample, columns: list[str] | None, kept: Collection[str] = ()) -> Inputs:
    """Return the parts of a sample that the arms read.

    With no `columns`, they read all but those that are `kept` from them.
    """
    names = [name for name in sample.columns if name not in kept] if columns is None else columns
    read = {name: sample.columns[name] for name in names if name in sample.columns}
    return Inputs(sample.prompt, sample.messages, sample.files, read)


def _of_task(
    workspace: Workspace, study: Study, task: str, split: Split | None
) -> Iterator[tuple[Sample, bytes]]:
    """Each sample that runs, with its fingerprint, which no preprocessing of images may change."""
    config, only = study.suite[task].samples, split.ids[task] if split else None
    read = partial(read_samples, config, workspace.root, key=key_of(task), only=only)
    as_on_disk = (one for one in read(None) if one.files)
    respell = respeller(named_columns := _named_columns(study))
    for sample in read(workspace.frozen_store()):
        asked = fingerprint(next(as_on_disk) if sample.files else sample)
        if named_columns:
            respell(TableRow(key_of(task), f"sample {excerpt(sample.sample_id)}", sample.columns))
        if task:
            group = {GROUP: f"{task}/{sample.cells[config.cluster]}"} if config.cluster else {}
            named = f"{task}/{sample.sample_id}"
            yield replace(sample, sample_id=named, columns=sample.columns | group), asked
        else:
            yield sample, asked


def _named_columns(study: Study) -> set[str]:
    """Those that must have the config's spelling, to be sent to the arms or kept from them."""
    names: list[object] = [*study.kept_columns]
    for arm in study.arms:
        names.append(arm.strategy.turns)
        if checker := arm.strategy.checker:
            names += [*checker.kept_columns, checker.options.get("column")]
    return {name for name in names if isinstance(name, str)}


def _plan_looks(workspace: Workspace, study: Study) -> tuple[int, ...]:
    """Writes the order. Each sample or group has a fixed lot, so the file's own order is moot.

    In a suite, every look takes the same share of each task.
    """
    from evenhand.analysis.decision.stopping import looks

    cluster, numbers = study.design.cluster, frozen_groups(workspace, study)
    groups, lots = dict[int, list[str]](), dict[int, str]()
    for number, sample in zip(numbers, read_lines(workspace.samples, Sample), strict=True):
        name = sample.cells.get(cluster) if cluster else sample.sample_id
        lot = sha256_json(["order", study.samples.seed, name])[:16]
        lots[number] = min(lot, lots.get(number, lot))
        groups.setdefault(number, []).append(sample.sample_id)
    design = study.design
    tasks = {number: design.task_of(group[0]) for number, group in groups.items()}
    sizes, ranks, places = Counter(tasks.values()), Counter[str](), dict[int, float]()
    for number in sorted(groups, key=lots.__getitem__):
        places[number] = (ranks[tasks[number]] + 0.5) / sizes[tasks[number]]
        ranks[tasks[number]] += 1
    drawn = sorted(places, key=places.__getitem__)
    write_json(workspace.order, order := [name for number in drawn for name in groups[number]])
    of_groups = [tasks[number] for number in drawn] if study.tasks else ()
    return looks(len(order), [len(groups[number]) for number in drawn], of_groups)
