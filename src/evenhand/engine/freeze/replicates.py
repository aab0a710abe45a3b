"""Refuses replicates that would show less spread than there is, or could not be judged fairly."""

from collections.abc import Mapping

from evenhand.config.replicates import check_can_be_paired
from evenhand.config.study import Arm, Study
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_json
from evenhand.core.records.judging import JudgeInfo


def check_replicates(
    study: Study, prompts: Mapping[str, str], judges: Mapping[str, JudgeInfo]
) -> None:
    """Check a study's replicates, given the hash of each arm's messages and each judge by key."""
    arms = study.replicates
    sends = {name: [_all_of(arm, prompts) for arm in own] for name, own in arms.items()}
    first = study.arms[0].replicate
    if first and first.shared:
        # An arm with no examples is rightly the same under each shots.seed, so arms go together.
        _check_differ("replicates", arms[first.of], list(zip(*sends.values(), strict=True)))
    else:
        for name, own in arms.items():
            _check_differ(f"arms.{name}.replicates", own, [(one,) for one in sends[name]])
    for key in (key for key, judge in judges.items() if judge.pairwise):
        check_can_be_paired(key, {name: len(own) for name, own in arms.items()})


def _all_of(arm: Arm, prompts: Mapping[str, str]) -> str:
    settings = arm.model_dump(mode="json", include={"model", "decoding", "strategy", "extract"})
    return sha256_json([settings, prompts[arm.name]])


def _check_differ(place: str, arms: list[Arm], sends: list[tuple[str, ...]]) -> None:
    seen: dict[tuple[str, ...], str] = {}
    for arm, sent in zip(arms, sends, strict=True):
        label = arm.replicate.label if arm.replicate else arm.name
        if sent in seen:
            raise InputError(
                f'{place}: "{seen[sent]}" and "{label}" would send the same requests to the same '
                "model, and so hide the spread that replicates are there to show. Make them "
                "differ, or take one out."
            )
        seen[sent] = label
