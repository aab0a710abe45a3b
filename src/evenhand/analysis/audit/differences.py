"""Checks that the arms differ in what the study says that they do, and in nothing else."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.audit.routes import two_routes
from evenhand.analysis.declared import bound_pairs, excusing, undeclared
from evenhand.analysis.findings import finding
from evenhand.analysis.params import differing_keys
from evenhand.analysis.phrases import count, listed, number, setting, short
from evenhand.config.model import Decoding
from evenhand.core.records.calls import WEIGHTS
from evenhand.core.records.findings import Finding

WEEK_S = 7 * 86_400
LONG_OUTPUT_CHARS = 80

_SET_BY_STRATEGY = ("tools", "tool_choice", "json_schema")
_SHAPE_REQUESTS = ("strategy", "tools", "tool_format")
_SHAPE_MESSAGES = (
    *("prompt", "system", "resizing", "choices_seed"),
    *("shots", "shots.k", "shots.seed", "shots.path"),
)


def undeclared_difference(study: Aligned) -> Iterator[Finding]:
    """Find undeclared differences in what the arms sent and in what answered them.

    `freeze` has already compared the arms' configs.
    """
    yield from _in_params(study)
    yield from _in_messages(study)
    yield from _in_models(study)


def _in_params(study: Aligned) -> Iterator[Finding]:
    arms = [arm for arm in study.arms if arm.params and not arm.spec.is_application]
    arms = [arm for arm in arms if arm.spec.strategy != "likelihood"]  # which sends no decoding
    for key in differing_keys([arm.params[0] for arm in arms]):
        items = [f"decoding.{key}", "decoding", key]
        if key not in Decoding.model_fields:
            # Only a model file has an extra body. In results made elsewhere the model may always
            # differ, and that must not excuse every parameter that we have no name for.
            ours = all(arm.spec.decoding for arm in arms)
            items = ["extra_body", "model", *items] if ours else [key, "extra_body", *items]
        if key in _SET_BY_STRATEGY:
            items += _SHAPE_REQUESTS
        yield from _unlike(study, arms, items, key, partial(_param, key))


def _param(key: str, arm: AlignedArm) -> Any:
    return arm.params[0].get(key)


def _in_messages(study: Aligned) -> Iterator[Finding]:
    arms = [arm for arm in study.arms if arm.rows["prompt"].any()]
    for arm, first in _bound(study, arms, [*_SHAPE_MESSAGES, *_SHAPE_REQUESTS]):
        ours, theirs = arm.fingerprints("prompt"), first.fingerprints("prompt")
        samples = (ours != 0) & (theirs != 0) & (ours != theirs)
        if samples.any():
            seen = f"the messages sent for {count(samples.sum(), 'sample')}"
            message = undeclared(arm.name, first.name, seen, "prompt")
            yield finding("undeclared_difference", arm.name, message, study.first_ids(samples))


def _in_models(study: Aligned) -> Iterator[Finding]:
    # Other weights, or another route to them, come with another name and digest.
    items = ["model", "route", *WEIGHTS]
    named = [arm for arm in study.arms if arm.served_models]
    yield from _unlike(study, named, items, "the served model", lambda arm: arm.served_models[0])
    # A recorded arm's digest is that of its outputs, which differ whatever varies.
    live = tuple(arm for arm in study.arms if arm.spec.route != "recorded")
    yield from _in_identity(study, live, items, "the weights' digest", "digest")
    checkpoints = tuple(arm for arm in study.arms if arm.spec.step is not None)
    for item, field in WEIGHTS.items():
        yield from _in_identity(study, study.arms, [*excusing(item)], f"the {item}", field)
        yield from _in_identity(study, checkpoints, [*excusing(item, True)], f"the {item}", field)


def _in_identity(
    study: Aligned, arms: tuple[AlignedArm, ...], items: list[str], what: str, field: str
) -> Iterator[Finding]:
    def value(arm: AlignedArm) -> str | None:
        return next(iter(arm.identified(field)), None)

    return _unlike(study, list(filter(value, arms)), items, what, value)


def _unlike(
    study: Aligned,
    arms: list[AlignedArm],
    items: list[str],
    what: str,
    value: Callable[[AlignedArm], Any],
) -> Iterator[Finding]:
    for arm, first in _bound(study, arms, items):
        if value(arm) != value(first):
            seen = f"{short(what)} ({setting(value(arm))} against {setting(value(first))})"
            message = undeclared(arm.name, first.name, seen, short(items[0]))
            yield finding("undeclared_difference", arm.name, message)


def _bound(
    study: Aligned, arms: list[AlignedArm], items: list[str]
) -> list[tuple[AlignedArm, AlignedArm]]:
    named = {arm.name: arm for arm in arms}
    return [(named[arm], named[first]) for arm, first in bound_pairs(study.protocol, named, items)]


def identical_arms(study: Aligned) -> Iterator[Finding]:
    """Find an arm that sent the same requests or gave the same outputs as an earlier one."""
    earlier: dict[tuple[str, int], list[int]] = {}
    for index, arm in enumerate(study.arms):
        # Only arms that agree on the intersection can agree wherever both are ok.
        prints = {name: arm.fingerprints(name)[study.common] for name in ("request", "output")}
        if not _long_outputs(arm):
            del prints["output"]
        alike = [
            earlier.setdefault((name, hash(found.tobytes())), [])
            for name, found in prints.items()
            if found.all()
        ]
        others = sorted(set().union(*alike))
        for indices in alike:
            indices.append(index)
        for other in map(study.arms.__getitem__, others):
            if len({one.spec.repeat_of or one.spec.reported_as for one in (arm, other)}) == 1:
                continue
            if seen := _sameness(study, arm, other):
                message = (
                    f"{arm.name} and {other.name} {seen}, so the intended change had no "
                    "effect and any gap is noise. Check what each arm sends, or mark one as "
                    "`repeat_of` the other."
                )
                yield finding("identical_arms", arm.name, message)
                break


def _sameness(study: Aligned, arm: AlignedArm, other: AlignedArm) -> str | None:
    if two_routes(study.protocol, arm, other):
        return None  # honest routes to one model ought to agree
    if _target(arm) != _target(other) and not _long_outputs(arm):
        return None
    both = arm.ok & other.ok

    def same(column: str) -> bool:
        ours = arm.fingerprints(column)[both]
        return bool(len(ours) and ours.all() and (ours == other.fingerprints(column)[both]).all())

    if same("request"):
        # A row holds its first request alone, and a strategy may differ only in later ones.
        one_call = arm.spec.strategy == "single"
        if _target(arm) == _target(other) and (one_call or same("output")):
            return "sent the same requests to the same route"
    elif both.sum() >= 3 and _long_outputs(arm) and same("output"):
        return f"gave the same long output for all {both.sum():,} samples"
    return None


def _long_outputs(arm: AlignedArm) -> bool:
    """Return whether an arm's outputs are too long to agree with another's by chance.

    An application's never are, since one with a cache may rightly agree with another.
    """
    chars = arm.rows["output_chars"].to_numpy()[arm.ok_rows]
    chars = chars[~np.isnan(chars)]
    return not arm.spec.is_application and bool(
        len(chars) and np.median(chars) >= LONG_OUTPUT_CHARS
    )


def _target(arm: AlignedArm) -> tuple[object, ...]:
    return arm.spec.route, arm.spec.model_id, arm.spec.strategy, set(arm.identities)


def arms_not_concurrent(study: Aligned) -> Iterator[Finding]:
    """Find hosted arms that were called so far apart in time that the model may have changed."""
    times = {
        arm.name: float(arm.rows["called_at"].median())
        for arm in study.arms
        if arm.spec.access != "self_hosted" and arm.rows["called_at"].notna().any()
    }
    ordered = sorted(times, key=times.__getitem__)
    if ordered and (gap := times[ordered[-1]] - times[ordered[0]]) > WEEK_S:
        message = (
            f"{ordered[-1]} was called {number(gap / 86_400)} days after {ordered[0]}. A hosted "
            "model can change in that time, for better or worse. Call all arms again together "
            "(`evenhand run --fresh`)."
        )
        yield finding("arms_not_concurrent", ordered[-1], message)


def hardware_differs(study: Aligned) -> Iterator[Finding]:
    """Find arms that ran on different hardware or engines."""

    def ran_on(arm: AlignedArm) -> list[str]:
        return [*arm.hardware, *arm.identified("server")]

    arms = [arm for arm in study.arms if arm.hardware]
    for arm in arms[1:]:
        if set(ran_on(arm)) != set(ran_on(arms[0])):
            message = (
                f"{arm.name} ran on {listed(ran_on(arm))}, and {arms[0].name} on "
                f"{listed(ran_on(arms[0]))}. Arithmetic differs between processors and engines, "
                "which can change outputs either way, and latency too. Run all arms on one kind."
            )
            yield finding("hardware_differs", arm.name, message)


CHECKS = (undeclared_difference, identical_arms, arms_not_concurrent, hardware_differs)
