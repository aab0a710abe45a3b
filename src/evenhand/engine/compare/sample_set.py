"""Gathers a comparison's samples: from their own file, from a manifest, or from the results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count
from evenhand.analysis.preflight import duplicate_samples
from evenhand.config.extract import extractor
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256, sha256_file
from evenhand.core.records.design import Design
from evenhand.core.records.findings import Finding
from evenhand.core.records.samples import Inputs, Sample
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.data.results.recording import Recording
from evenhand.data.samples.manifest import read_manifest
from evenhand.data.samples.reading import read_samples
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.sources import samples_source
from evenhand.engine.compare.suite import Suite

Variants = dict[str, dict[str, Sample]]
"""By arm and then id, the samples that a shared replicate carries in a form of its own, as it
does with its options in another order."""


@dataclass(frozen=True)
class SampleSet:
    samples: dict[str, Sample]
    """In manifest order."""
    input_hashes: dict[str, str]
    """What a row's must be. Where a sample has none, the first that an arm records takes over."""
    digest: str
    """Of the manifest or, with none, of the ids and their input hashes."""
    findings: list[Finding]
    has_file: bool
    suite: Suite
    design: Design
    own_hashes: dict[str, str | None]
    """Of each sample as it was read, even from the results."""
    row_fields: set[str]
    """Of the columns that the results carry, those that differ between one sample's rows."""
    variants: Variants

    def input_of(self, name: str) -> str | None:
        """Give a hash that samples with one input share. Ask once the rows have been read."""
        return self.input_hashes.get(name) or self.own_hashes[name]

    def duplicates(self) -> list[Finding]:
        """Report the samples that share an input. Ask once the rows have been read."""
        samples = self.samples.items()
        if len(set(self.input_hashes.values())) == len(samples):
            return []
        return duplicate_samples(
            (name, self.input_of(name), one.reference) for name, one in samples
        )

    def hashes_in(self, recording: Recording) -> dict[str, str]:
        """Return the input hash of each sample that a tool's log holds."""
        hashes = {}
        for logged in recording.samples() if recording.holds_inputs else ():
            name = self.suite.id_of(logged.sample_id, recording.source)
            ours = self.samples.get(name)
            if ours is None or logged.prompt is None:
                continue
            expected = self.input_hashes.get(name)
            # A log's input may hold more than the question, such as choices or an instruction.
            if expected and self.has_file and _words(ours.prompt) in _words(logged.prompt):
                if ours.prompt:
                    hashes[name] = expected
            else:
                hashes[name] = sha256(logged.prompt.encode())
        return hashes


def gather(
    path: Path | None,
    manifest: Path | None,
    recordings: Mapping[str, Recording],
    options: Options,
    store: Store,
    rivals: Mapping[str, str],
) -> SampleSet:
    """Gather a comparison's samples from their file, a manifest, or the results.

    `rivals` has, for each arm, the baseline's replicate that it is held against.
    """
    findings: list[Finding] = []
    samples: dict[str, Sample] = {}
    row_fields: set[str] = set()
    variants: Variants = {}
    if path:
        samples = _read(path, options, store)
    elif recordings:
        parts: dict[str, dict[str, Recording]] = {}
        for arm, recording in recordings.items():
            parts.setdefault(rivals[arm] if options.shared_replicates else "", {})[arm] = recording
        for part in parts.values():
            own, found, fields = _carried(part, options)
            findings, row_fields = findings + found, row_fields | fields
            differing = {name: one for name, one in own.items() if samples.get(name, one) != one}
            variants |= dict.fromkeys(part, differing)
            samples = samples | own | samples if samples else own
    suite = Suite(options.tasks)
    if options.tasks:
        samples = suite.place(samples.values())
    if manifest:
        listed = _manifest_hashes(manifest)
        if options.tasks:
            suite.place(map(Sample, listed))
        hashes = {suite.id_of(name, manifest): found for name, found in listed.items()}
        samples = {name: samples.get(name) or Sample(name) for name in hashes}
        digest = sha256_file(manifest)
    else:
        hashes = {name: _input_hash(sample) for name, sample in samples.items()}
        digest = sha256(msgspec.json.encode(hashes))
    if not samples:
        raise InputError(f"{manifest or 'Each results file'} holds no rows. Check the path.")
    _check_columns(samples.values(), options)
    # A prompt in the results is what was sent, which need not be the input that was hashed.
    known = {name: found for name, found in hashes.items() if found} if path or manifest else {}
    tasks = tuple(dict.fromkeys(map(suite.tasks.__getitem__, samples))) if options.tasks else ()
    design = Design(tasks, options.cluster, options.breakdown, suite.tasks)
    has_file = path is not None
    return SampleSet(
        samples, known, digest, findings, has_file, suite, design, hashes, row_fields, variants
    )


def _read(path: Path, options: Options, store: Store) -> dict[str, Sample]:
    config = samples_source(path, options)
    try:
        read = read_samples(config, Path(), store, key="--samples", task_column=options.tasks)
        return {sample.sample_id: sample for sample in read}
    except InputError as error:
        # The reader names an option after its key in `samples`; our --extract is for outputs.
        raise InputError(str(error).replace("--extract", "--reference-extract")) from None


def _carried(
    recordings: Mapping[str, Recording], options: Options
) -> tuple[dict[str, Sample], list[Finding], set[str]]:
    """Gather the samples that the results carry, each as the first arm to hold it has it.

    With them come the findings of conflicting references, and the columns that differ between a
    sample's rows.
    """
    samples: dict[str, Sample] = {}
    findings, row_fields = [], set[str]()
    extract = extractor(options.reference_extract, "--reference-extract")
    for arm, recording in recordings.items():
        conflicts = {}
        for sample in recording.samples():
            if options.reference_extract and isinstance(sample.reference, str):
                sample = msgspec.structs.replace(sample, reference=extract(sample.reference))
            first = samples.setdefault(sample.sample_id, sample)
            if first.columns != sample.columns:
                names = first.columns.keys() | sample.columns.keys()
                row_fields.update(n for n in names if first.columns.get(n) != sample.columns.get(n))
            if first.reference is None:
                if sample.reference is not None or (sample.prompt and not first.prompt):
                    samples[sample.sample_id] = sample
            elif sample.reference not in (None, first.reference):
                conflicts[sample.sample_id] = True
        if conflicts and "judge" not in options.varies:
            message = (
                f"{arm} holds another reference than an earlier row for "
                f"{count(len(conflicts), 'sample')}, so one id may stand for different questions, "
                "and the scores could lean either way. Match the ids, or give --samples."
            )
            findings.append(finding("undeclared_difference", arm, message, conflicts))
    return samples, findings, row_fields


def _input_hash(sample: Sample) -> str | None:
    if sample.prompt is None and not sample.messages and not sample.files:
        return None
    return Inputs(sample.prompt, sample.messages, sample.files).sha256()


def _manifest_hashes(path: Path) -> dict[str, str | None]:
    hashes = {}
    for row in read_manifest(path):
        if row.sample_id in hashes:
            raise InputError(
                f"{path}: sample_id {excerpt(row.sample_id)} stands twice. Freeze it again."
            )
        hashes[row.sample_id] = row.expected_input
    return hashes


def _check_columns(samples: Iterable[Sample], options: Options) -> None:
    known = {"reference"}
    for sample in samples if options.grouping else ():
        known.update(sample.columns)
    for name in options.grouping:
        if name not in known:
            flag = "--cluster" if name == options.cluster else "--breakdown"
            raise InputError(f'{flag}: the samples have no column "{name}". {suggest(name, known)}')


def _words(text: str | None) -> str:
    return " ".join((text or "").split())
