"""Makes the protocol: a study's rules, as protocol.json records them."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from evenhand.config.samples import Samples
from evenhand.config.shots import Shots
from evenhand.config.study import Arm, Study
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_json
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import (
    ArmProtocol,
    FailurePolicy,
    Metric,
    Protocol,
    Replicate,
    Task,
    Unaligned,
)
from evenhand.core.workspace import Workspace
from evenhand.data.tables.hub import hub_split
from evenhand.engine.freeze.images import declared_resizing
from evenhand.engine.freeze.notes import SHIPPED_NOTES, with_own_notes
from evenhand.engine.freeze.samples import FrozenSamples
from evenhand.models.backends import backend_for
from evenhand.strategies import Strategy

_ALWAYS_SHOWN = {"temperature", "top_p", "max_tokens", "seed", "repeats"}


def protocol_of(
    workspace: Workspace,
    study: Study,
    samples: FrozenSamples,
    judges: Mapping[str, JudgeInfo],
    prompts: Mapping[str, str],
    strategies: Mapping[str, Strategy],
) -> Protocol:
    """Make a study's protocol.

    `judges` is by key, and `prompts` holds the hash of each arm's rendered messages.
    """
    for entry in study.unaligned:
        if entry.arm not in (*study.replicates, "*"):
            raise InputError(
                f'unaligned: there is no arm "{entry.arm}". '
                f"{suggest(entry.arm, study.replicates)} `*` stands for every arm."
            )
    baseline, spots = study.arms[0], study.metric.blind_spots
    judge = judges[study.measures[0].key]
    secondary = tuple(one.as_protocol(judges.get(one.key)) for one in study.measures if one.name)
    tasks = tuple(
        Task(
            name=name,
            n_samples=samples.counts[name],
            judge=judges[f"tasks.{name}.judge"],
            extract=task.arms[baseline.name].extract,
            source=_source(task.samples, inherited=study.samples.source),
            hub_files=_hub_files(task.samples),
        )
        for name, task in study.tasks.items()
    )
    protocol = Protocol(
        run_id="",
        name=study.name,
        question=study.question,
        mode=study.mode,
        manifest_digest=samples.manifest_digest,
        references_digest=samples.references_digest,
        n_samples=samples.n,
        source=study.samples.source if study.tasks else _source(study.samples),
        leakage=study.samples.leakage,
        arms=tuple(_arm(arm, prompts[arm.name], strategies[arm.name]) for arm in study.arms),
        varies=study.varies,
        preprocess=study.samples.preprocess.model_dump() if samples.has_images else None,
        prompt_sha256=prompts[baseline.name],
        decoding=_decoding(baseline),
        unaligned=(
            *(Unaligned(**entry.model_dump(exclude_none=True)) for entry in study.unaligned),
            *(declared_resizing(study) if samples.has_images else ()),
        ),
        judge=replace(judge, model=UNSET, criteria=UNSET, version=UNSET),
        metric=Metric(
            primary=judge.name,
            operands=judge.operands,
            aggregate=study.metric.aggregate,
            k=study.metric.k or UNSET,
            margin=study.metric.margin,
            blind_spots=(spots,) if isinstance(spots, str) else spots or (),
            cluster=study.design.cluster,
            looks=samples.looks or UNSET,
            breakdown=study.metric.breakdown,
            length_counts=study.metric.length_counts or UNSET,
        ),
        failure_policy=FailurePolicy(**study.failures.model_dump()),
        secondary=secondary or UNSET,
        tasks=tasks or UNSET,
        hub_files=UNSET if tasks else _hub_files(study.samples),
    )
    # The id is taken first: the judge's hash and the arms cover what is added, and notes decide
    # nothing.
    run_id = f"{study.name}-{sha256_json(protocol)[:12]}"
    named = replace(protocol, run_id=run_id, judge=judge, grid=study.levels or UNSET)
    return with_own_notes(named, workspace, study)


def _source(samples: Samples, inherited: str | None = None) -> str | None:
    """The user's words, and for a data set on the hub, just which rows."""
    if not samples.hub:
        return None if samples.source == inherited else samples.source
    note = None if samples.source in (inherited, *SHIPPED_NOTES) else samples.source
    part = "".join(f", {one}" for one in (samples.subset, samples.split) if one)
    return "; ".join(filter(None, (note, f"{samples.hub} at {samples.revision}{part}")))


def _hub_files(samples: Samples) -> tuple[str, ...] | UnsetType:
    return hub_split(samples).files if samples.hub else UNSET


def _arm(arm: Arm, prompt_sha256: str, strategy: Strategy) -> ArmProtocol:
    return ArmProtocol(
        name=arm.name,
        model_id=arm.model.id,
        route=backend_for(arm).route,
        access=arm.model.access,
        doc_url=arm.model.doc_url,
        doc_checked_at=arm.model.doc_checked_at,
        family=arm.model.family,
        prompt=arm.prompt,
        system=arm.system,
        prompt_sha256=prompt_sha256,
        strategy=arm.strategy.name,
        decoding=_decoding(arm),
        extract=arm.extract,
        repeat_of=arm.repeat_of,
        step=arm.step,
        tools_sha256=strategy.tools_sha256 or UNSET,
        user=strategy.user_info or UNSET,
        shots=_shots(arm.shots),
        choices_seed=UNSET if arm.choices_seed is None else arm.choices_seed,
        replicate=_replicate(arm),
    )


def _shots(shots: Shots | None) -> dict[str, Any] | UnsetType:
    """A URL may hold a secret, so its file is known by its hash."""
    shown = {"path", "sha256", "split", "k", "seed"}
    return shots.model_dump(include=shown, exclude_none=True) if shots else UNSET


def _replicate(arm: Arm) -> Replicate | UnsetType:
    own = arm.replicate
    return Replicate(**own.model_dump(exclude={"prompt", "system"})) if own else UNSET


def _decoding(arm: Arm) -> dict[str, Any]:
    if not backend_for(arm).takes_decoding:
        return {}  # Whatever the study sets, those outputs were made without it.
    values = arm.decoding.model_dump(mode="json")
    return {key: one for key, one in values.items() if one is not None or key in _ALWAYS_SHOWN}
