"""Checks that two routes to one model lead to the same thing."""

from collections.abc import Iterator

import numpy as np

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import listed, number
from evenhand.analysis.stats.inference import Values, mean_difference
from evenhand.core.records.findings import Finding
from evenhand.core.records.protocol import Protocol

MOST_TOKENS_APART = 4


def two_routes(protocol: Protocol, arm: AlignedArm, other: AlignedArm) -> bool:
    """Return whether the two ask one model the same thing by different routes."""
    same_id, declared = arm.spec.model_id == other.spec.model_id, "route" in protocol.varies
    # Two versions of an application may share an id, and are not one model for that.
    if not (declared or same_id) or _asked(arm) != _asked(other):
        return False
    if not declared and (arm.spec.is_application or other.spec.is_application):
        return False
    if arm.spec.route is None or arm.spec.model_id is None:
        return declared and same_id  # results made elsewhere have only the user's word
    # Each route may know the one model by a name of its own.
    renamed = declared and "model" not in protocol.varies
    return arm.spec.route != other.spec.route and (same_id or renamed)


def hidden_prompt_tokens(study: Aligned) -> Iterator[Finding]:
    """Find a route that adds tokens to the prompt, against another route to the same model."""
    for arm, other in _pairs(study):
        extra = _prompt_tokens(arm) - _prompt_tokens(other)
        same = (arm.fingerprints("prompt") == other.fingerprints("prompt")) & ~np.isnan(extra)
        median = float(np.median(extra[same])) if same.any() else 0.0
        if abs(median) > MOST_TOKENS_APART:
            more, fewer = (arm, other) if median > 0 else (other, arm)
            message = (
                f"For the same messages, {more.name} counts a median of {number(abs(median))} more "
                f"input tokens than {fewer.name}: its route adds something, such as a hidden "
                "system prompt, which can move the score either way. The score includes that."
            )
            samples = same & (np.abs(extra) > MOST_TOKENS_APART)
            yield finding("hidden_prompt_tokens", more.name, message, study.first_ids(samples))


def route_differs(study: Aligned) -> Iterator[Finding]:
    """Find two routes to one model whose replies suggest that they lead to different models."""
    for arm, other in _pairs(study):
        signs = [sign for check in (_names, _thinking, _lengths) if (sign := check(arm, other))]
        if signs:
            message = (
                f"{arm.name} and {other.name} should be one model, but {'; '.join(signs)}. One "
                "route may serve another model or change its settings. Trust the official one."
            )
            yield finding("route_differs", arm.name, message)


def _asked(arm: AlignedArm) -> tuple[object, ...]:
    shaping = [arm.spec.decoding.get(key) for key in ("think", "max_tokens", "temperature")]
    return arm.spec.prompt_sha256, arm.spec.strategy, shaping


def _pairs(study: Aligned) -> Iterator[tuple[AlignedArm, AlignedArm]]:
    """Pair each arm with the first earlier one that is another route to its model."""
    earlier: dict[object, dict[object, AlignedArm]] = {}
    for arm in study.arms:
        model = None if "route" in study.protocol.varies else arm.spec.model_id
        alike = earlier.setdefault((repr(_asked(arm)), model), {})
        if other := next(
            (one for one in alike.values() if two_routes(study.protocol, arm, one)), None
        ):
            yield arm, other
        alike.setdefault((arm.spec.route, arm.spec.model_id), arm)


def _prompt_tokens(arm: AlignedArm) -> Values:
    tokens = arm.rows["prompt_tokens"].fillna(arm.rows["input_tokens"])
    return arm.mean(tokens, (tokens > 0).to_numpy())


def _names(arm: AlignedArm, other: AlignedArm) -> str | None:
    ours, theirs = arm.served_models, other.served_models
    if ours and theirs and set(ours) != set(theirs):
        return f"they name different served models ({listed(ours)} against {listed(theirs)})"
    return None


def _thinking(arm: AlignedArm, other: AlignedArm) -> str | None:
    for one, another in ((arm, other), (other, arm)):
        # A model that thinks only now and then could skip it on one route by chance.
        often = one.thinks.sum() >= min(5, len(one.rows) / 2) and one.thinks.any()
        if often and another.ok.any() and not another.thinks.any():
            return f"only {one.name} thinks"
    return None


def _lengths(arm: AlignedArm, other: AlignedArm) -> str | None:
    ours, theirs = (one.mean(one.rows["output_chars"], one.ok_rows) for one in (arm, other))
    both = ~np.isnan(ours - theirs)
    if not both.any():
        return None
    means = float(ours[both].mean()), float(theirs[both].mean())
    if max(means) >= 1.25 * min(means) and mean_difference((ours - theirs)[both]).p_value < 0.001:
        return f"their outputs average {number(means[0])} against {number(means[1])} characters"
    return None


CHECKS = (hidden_prompt_tokens, route_differs)
