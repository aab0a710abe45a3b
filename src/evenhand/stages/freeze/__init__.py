"""Reads, preprocesses and renders everything once, hashes it, and fixes the protocol."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from evenhand.analysis.before import audit_protocol, duplicate_samples
from evenhand.analysis.findings import gravest_first
from evenhand.backends import backend_for
from evenhand.config.study import Arm, Study
from evenhand.errors import InputError, suggest
from evenhand.jobs import differences
from evenhand.jobs.frozen import adopt_calls, job_of, write_job
from evenhand.jobs.guards import stop_on_critical
from evenhand.judges import load_judge
from evenhand.records.files import (
    json_line,
    read_lines,
    replacing,
    write_json,
)
from evenhand.records.findings import Finding
from evenhand.records.protocol import Protocol
from evenhand.records.samples import Inputs, ManifestRow, Prompt, Sample
from evenhand.records.workspace import Workspace
from evenhand.report.summary import finding_line
from evenhand.samples.manifest import manifest_row, write_manifest
from evenhand.samples.prompts import Template, load_template
from evenhand.samples.reading import read_samples
from evenhand.stages.freeze.images import check_image_study, left_to_the_server
from evenhand.stages.freeze.leaks import leaks
from evenhand.stages.freeze.protocol import FrozenSamples, protocol_of
from evenhand.strategies import Strategy, load_strategy
from evenhand.terminal import say


@dataclass(frozen=True)
class Frozen:
    protocol: Protocol
    settings: Mapping[str, differences.Settings]
    findings: tuple[Finding, ...]


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> None:
    # While the outputs are still there: DVC removes a stage's own before it runs.
    adopt_calls(workspace)
    frozen = freeze(workspace, study)
    stop_on_critical(frozen.findings, expected)
    prune_dropped_arms(workspace, study)
    protocol = frozen.protocol
    say(f"Froze {protocol.n_samples:,} samples, manifest {protocol.manifest_digest[:12]}.")
    for found in frozen.findings:
        if found.level == "warning":
            say(finding_line(found))


def freeze(workspace: Workspace, study: Study) -> Frozen:
    shutil.rmtree(workspace.frozen, ignore_errors=True)
    judge, store = load_judge(study.judge).info, workspace.frozen_store()
    templates = {
        arm.name: load_template(workspace.templates, arm.prompt, arm.system) for arm in study.arms
    }
    strategies = {arm.name: load_strategy(job_of(study, arm), store) for arm in study.arms}
    readers: list[Template | Strategy] = [*templates.values(), *strategies.values()]
    read = sorted({column for reader in readers for column in reader.columns})
    columns = None if any(backend_for(arm).takes_columns for arm in study.arms) else read
    samples = _freeze_samples(workspace, study, columns)
    check_image_study(study, _samples(workspace), samples.has_images)
    prompts = {
        name: _freeze_arm(workspace, strategy, templates[name], columns)
        for name, strategy in strategies.items()
    }
    protocol = protocol_of(workspace, study, samples, judge, prompts)
    settings = {arm.name: _settings(workspace, arm, templates[arm.name]) for arm in study.arms}
    rows = zip(read_lines(workspace.manifest, ManifestRow), _samples(workspace), strict=True)
    findings = gravest_first(
        [
            *differences.undeclared_differences(protocol, settings),
            *(one for arm in study.arms for one in differences.dropped_parameters(protocol, arm)),
            *left_to_the_server(study, protocol),
            *duplicate_samples((row.sample_id, row.expected_input, s.reference) for row, s in rows),
            *leaks(workspace, study, templates),
            *audit_protocol(protocol),
        ]
    )
    write_json(workspace.protocol, protocol)
    write_json(workspace.frozen_findings, findings)
    return Frozen(protocol, settings, findings)


def prune_dropped_arms(workspace: Workspace, study: Study) -> None:
    """DVC leaves a dropped arm's folder behind. Its results stay in DVC's cache."""
    kept = {workspace.arm(arm.name) for arm in study.arms}
    for folder in (workspace.out / "arms").glob("*"):
        if folder.is_dir() and folder not in kept:
            shutil.rmtree(folder)


def _freeze_samples(workspace: Workspace, study: Study, columns: list[str] | None) -> FrozenSamples:
    references, n, has_images = hashlib.sha256(), 0, False
    seen: set[str] = set()

    def rows() -> Iterator[ManifestRow]:
        nonlocal n, has_images
        with replacing(workspace.samples) as file:
            for sample in read_samples(study.samples, workspace.root, workspace.frozen_store()):
                file.write(json_line(sample))
                references.update(json_line(sample.reference))
                n, has_images = n + 1, has_images or any(one.is_image for one in sample.files)
                seen.update(sample.columns)
                yield manifest_row(sample.sample_id, _inputs(sample, columns))

    digest = write_manifest(workspace.manifest, rows())
    for column in set(study.metric.breakdown) - seen - {"reference", "prompt", "sample_id"}:
        raise InputError(f'metric.breakdown: no sample has "{column}". {suggest(column, seen)}')
    return FrozenSamples(n, digest, references.hexdigest(), has_images)


def _freeze_arm(
    workspace: Workspace, strategy: Strategy, template: Template, columns: list[str] | None
) -> str:
    """Returns the hash of the arm's rendered messages."""
    arm, rendered = strategy.job.arm, hashlib.sha256()
    with replacing(workspace.prompts(arm.name)) as file:
        for sample in _samples(workspace):
            messages = template.render(sample, attach=strategy.attaches_files)
            prompt = strategy.prepare(Prompt(sample.sample_id, messages, _inputs(sample, columns)))
            file.write(json_line(prompt))
            rendered.update(json_line(prompt.messages))
    write_job(workspace, strategy)
    return rendered.hexdigest()


def _settings(workspace: Workspace, arm: Arm, template: Template) -> differences.Settings:
    settings = differences.settings_of(arm, template) if arm.has_model else {}
    return settings | differences.settings_in(backend_for(arm, workspace).identity())


def _inputs(sample: Sample, columns: list[str] | None) -> Inputs:
    """With no `columns`, it has all."""
    names = sample.columns if columns is None else columns
    read = {name: sample.columns[name] for name in names if name in sample.columns}
    return Inputs(sample.prompt, sample.messages, sample.files, read)


def _samples(workspace: Workspace) -> Iterator[Sample]:
    return read_lines(workspace.samples, Sample)
