"""The stage `freeze`, which reads, renders and hashes every input once, and fixes the protocol."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from evenhand.analysis.findings import gravest_first
from evenhand.analysis.preflight import audit_protocol, duplicate_samples
from evenhand.analysis.rules import METHOD
from evenhand.analysis.templates import templated_samples
from evenhand.config.study import Arm, Study
from evenhand.config.targets import code_sha256
from evenhand.config.unused import holds_a_config, refuse, unused_keys
from evenhand.core.context import context
from evenhand.core.files import read_json, read_lines, write_json
from evenhand.core.hashing import sha256_file, sha256_json
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport, JudgeInfo
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import ManifestRow, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.freeze.ahead import check_budget, check_later_stages
from evenhand.engine.freeze.forms import Forms, forms_of
from evenhand.engine.freeze.images import check_image_study, left_to_the_server
from evenhand.engine.freeze.inputs import write_inputs
from evenhand.engine.freeze.leaks import leaks
from evenhand.engine.freeze.prompts import columns_read, freeze_prompts, users_columns
from evenhand.engine.freeze.protocol import protocol_of
from evenhand.engine.freeze.replicates import check_replicates
from evenhand.engine.freeze.samples import freeze_samples
from evenhand.engine.freeze.shots import Examples
from evenhand.engine.freeze.unread import check_column_names, unread_keys
from evenhand.engine.guards import stop_on_critical
from evenhand.engine.history.hiding import hidden_findings
from evenhand.engine.history.holdout import holdout_lines
from evenhand.engine.jobs import differences
from evenhand.engine.jobs.frozen import (
    adopt_calls,
    digests_of,
    job_of,
    prune_dropped_arms,
    write_job,
)
from evenhand.engine.jobs.scoring import members_of, panel_of
from evenhand.engine.ledger.label_lines import adopt_early_labels
from evenhand.models.backends import backend_for
from evenhand.report.formats.summary import finding_line
from evenhand.strategies import Strategy, load_strategy


@dataclass(frozen=True)
class Frozen:
    protocol: Protocol
    settings: Mapping[str, differences.Settings]
    findings: tuple[Finding, ...]


def run(workspace: Workspace, study: Study, expected: Collection[str] = ()) -> None:
    """Freeze the study, and stop on a critical finding that is not expected."""
    # While the outputs are still there: DVC removes a stage's own before it runs.
    adopt_calls(workspace)
    frozen = freeze(workspace, study)
    stop_on_critical(frozen.findings, expected)
    adopt_early_labels(workspace, frozen.protocol, _known_judges(workspace, frozen.protocol))
    prune_dropped_arms(workspace, study)
    protocol = frozen.protocol
    context().tell(
        f"Froze {protocol.n_samples:,} samples, manifest {protocol.manifest_digest[:12]}."
    )
    for line in holdout_lines(workspace):
        context().tell(line)
    for found in frozen.findings:
        if found.level == "warning":
            context().tell(finding_line(found))


def freeze(workspace: Workspace, study: Study) -> Frozen:
    """Write the samples, prompts, jobs and protocol, and return what is known before any call."""
    shutil.rmtree(workspace.frozen, ignore_errors=True)
    store = workspace.frozen_store()
    judges = {measure.key: judge.info for measure, judge in members_of(study)}
    strategies = {
        arm.name: load_strategy(job_of(study, arm), store, workspace) for arm in study.arms
    }
    forms = forms_of(workspace, study)
    columns = columns_read(study, forms, strategies)
    samples = freeze_samples(workspace, study, columns)
    is_editable = workspace.standalone or holds_a_config(workspace.conf)  # A claim stands as filed.
    if is_editable:
        check_column_names(study, workspace.root, forms, columns)
    check_image_study(study, _samples(workspace), samples.has_images)
    examples = Examples(workspace, study, forms, samples.held_out)
    of_user = users_columns(study, strategies)
    prompts = {
        name: freeze_prompts(workspace, study, strategy, forms, columns, examples, of_user)
        for name, strategy in strategies.items()
    }
    judges = _with_signatures(workspace, study, judges)
    protocol = protocol_of(workspace, study, samples, judges, prompts, strategies)
    if is_editable:
        refuse(chain(unused_keys(study, workspace.root), unread_keys(study, workspace.root)))
        check_budget(workspace, study)
    check_replicates(study, prompts, judges)
    check_later_stages(workspace, study, protocol)
    more = _what_decides_the_stop(workspace, study, protocol, strategies.values())
    for strategy in strategies.values():
        write_job(workspace, strategy, more)
    settings = {arm.name: _settings(workspace, arm, forms) for arm in study.arms}
    rows = zip(read_lines(workspace.manifest, ManifestRow), _samples(workspace), strict=True)
    findings = gravest_first(
        [
            *differences.undeclared_differences(protocol, settings),
            *(one for arm in study.arms for one in differences.dropped_parameters(protocol, arm)),
            *left_to_the_server(study, protocol),
            *duplicate_samples((row.sample_id, row.expected_input, s.reference) for row, s in rows),
            *templated_samples(_samples(workspace), study.design),
            *leaks(workspace, study, forms, examples),
            *audit_protocol(protocol),
        ]
    )
    write_json(workspace.protocol, protocol)
    write_inputs(workspace, study, samples, protocol, settings, examples.barred, forms)
    findings = hidden_findings(workspace, study, findings)
    write_json(workspace.frozen_findings, findings)
    return Frozen(protocol, settings, findings)


def _with_signatures(
    workspace: Workspace, study: Study, judges: dict[str, JudgeInfo]
) -> dict[str, JudgeInfo]:
    """sacrebleu's signature depends on the samples, which the panel's judges have seen."""
    if not any(info.name in ("bleu", "chrf") for info in judges.values()):
        return judges
    return judges | {
        measure.key: replace(judges[measure.key], signature=judge.info.signature)
        for measure, judge in panel_of(workspace, study).members
    }


def _known_judges(workspace: Workspace, protocol: Protocol) -> Iterator[JudgeInfo]:
    """Today's judge, and then the last run's."""
    if protocol.judge:
        yield protocol.judge
    if workspace.controls.exists():
        yield read_json(workspace.controls, ControlsReport).judge


def _what_decides_the_stop(
    workspace: Workspace, study: Study, protocol: Protocol, strategies: Iterable[Strategy]
) -> dict[str, str]:
    """Under stop_early, how far one arm goes depends on the others, the judges and the rules."""
    if not protocol.metric.looks:
        return {}
    arms = [(one.job.model_dump(mode="json"), digests_of(one, workspace)) for one in strategies]
    rules = [protocol.metric, protocol.secondary or (), protocol.failure_policy, protocol.arms]
    samples = [sha256_file(workspace.samples), sha256_file(workspace.order)]
    code = [code_sha256(target, "judge") for target in study.judges_targets]
    return {"stop": sha256_json([arms, rules, samples, protocol.judge, code, METHOD])}


def _settings(workspace: Workspace, arm: Arm, forms: Forms) -> differences.Settings:
    own = [of_task[arm.name] for of_task in forms.values()]
    settings = differences.settings_of(arm, [one.template for one in own]) if arm.has_model else {}
    settings |= differences.settings_of_shots([one.shots for one in own])
    return settings | differences.settings_in(backend_for(arm, workspace).identity())


def _samples(workspace: Workspace) -> Iterator[Sample]:
    return read_lines(workspace.samples, Sample)
