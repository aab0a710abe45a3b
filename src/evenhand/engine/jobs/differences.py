"""Finds what the arms differ in, and whether the study says so."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.analysis.declared import bound_pairs, excusing, undeclared, unless_unaligned
from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import setting
from evenhand.config.shots import Shots
from evenhand.config.strategy import EQUIPMENT
from evenhand.config.study import Arm
from evenhand.core.records.calls import WEIGHTS, Identity
from evenhand.core.records.findings import Finding
from evenhand.core.records.protocol import Protocol
from evenhand.data.samples.prompts import Template
from evenhand.models.backends import backend_for


@dataclass(frozen=True)
class Setting:
    value: Any
    shown: str


Settings = dict[str, Setting]
"""An arm's, by item. An item that is left out is unknown, and is compared with nothing."""


def settings_of(arm: Arm, templates: Sequence[Template]) -> Settings:
    """Return all that an arm's config sets and that arms could differ in.

    It has a template for each task.
    """
    model = arm.model
    strategy = arm.strategy.model_dump(exclude={*EQUIPMENT, "tolerate"}, exclude_defaults=True)
    names = (model.id, model.file, (model.revision or "")[:8], model.version)
    plain: dict[str, Any] = {
        "model": " ".join(filter(None, names)),
        "route": backend_for(arm).route,
        "extra_body": model.extra_body or None,
        "options": backend_for(arm).options() or None,
        "strategy": {"name": arm.strategy.name} | strategy,
        **{f"decoding.{key}": value for key, value in arm.decoding.model_dump().items()},
    }
    if arm.strategy.tools:
        plain["tool_format"] = model.tool_format
    if arm.strategy.name != "agent":
        plain["tools.files"] = arm.strategy.tool_files or None
    elif arm.strategy.tools:
        plain |= arm.strategy.model_dump(mode="json", include=set(EQUIPMENT))
    return {
        "system": Setting([one.system_sha256 for one in templates], arm.system or "none"),
        "prompt": Setting([one.sha256 for one in templates], arm.prompt),
    } | {item: Setting(value, setting(value, 120)) for item, value in plain.items()}


def settings_of_shots(of_tasks: Sequence[Shots | None]) -> Settings:
    """Return how an arm draws its examples. One that draws none differs in `k` alone."""
    used = [one for one in of_tasks if one]
    if not any(one.k for one in used):
        return {"shots.k": Setting(None, "0")} if used else {}
    values: dict[str, list[Any]] = {
        "shots.k": [one.k for one in used],
        "shots.seed": [one.seed for one in used],
        "shots": [
            one.model_dump(exclude={"k", "seed", "url"}, exclude_defaults=True) for one in used
        ],
    }
    return {
        item: Setting(value, ", ".join(dict.fromkeys(setting(one, 120) for one in value)))
        for item, value in values.items()
    }


def settings_in(identity: Identity) -> Settings:
    """Return what a server says of its weights, as settings that arms could differ in."""
    pairs = ((item, getattr(identity, field)) for item, field in WEIGHTS.items())
    return {item: Setting(value, value[:12]) for item, value in pairs if value}


def differences(arms: Mapping[str, Settings]) -> dict[str, dict[str, Setting]]:
    """Return each item in which some arms differ, with every arm's setting."""
    by_item: dict[str, dict[str, Setting]] = {}
    for arm, settings in arms.items():
        for item, one in settings.items():
            by_item.setdefault(item, {})[arm] = one
    return {
        item: of_arms
        for item, of_arms in by_item.items()
        if any(one.value != next(iter(of_arms.values())).value for one in of_arms.values())
    }


def undeclared_differences(protocol: Protocol, arms: Mapping[str, Settings]) -> Iterator[Finding]:
    """Report each difference between the arms' configs that the study does not declare."""
    checkpoints = all(arm.step is not None for arm in protocol.arms)
    for item, of_arms in differences(arms).items():
        for arm, first in bound_pairs(protocol, of_arms, excusing(item, checkpoints)):
            if of_arms[arm].value != of_arms[first].value:
                key = item.removesuffix(".files")
                what = "the chat template" if item == "template" else key
                seen = f"{what} ({of_arms[arm].shown} against {of_arms[first].shown})"
                yield finding("undeclared_difference", arm, undeclared(arm, first, seen, key))


def dropped_parameters(protocol: Protocol, arm: Arm) -> Iterator[Finding]:
    """Report each decoding key that is set and would not reach the arm's model."""
    for key, why in backend_for(arm).unsupported().items():
        item = f"decoding.{key}"
        problem = (
            f"{item} would not reach {arm.name}'s model: {why.rstrip('.')}. Set {item}=null, "
            "or use the decoding that the model's file names"
        )
        yield from unless_unaligned(protocol, arm.name, item, problem)
