"""Loads a claim's study from its frozen params, with any overrides."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from evenhand.claims.folder import ClaimFolder
from evenhand.config.application import APPLICATIONS
from evenhand.config.compose import overridden
from evenhand.config.overrides import split
from evenhand.config.study import Study
from evenhand.config.targets import use_code_in
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.hashing import sha256_json
from evenhand.core.workspace import Workspace
from evenhand.repo.params import check_overrides_arrive, complete

# Weights and training data are too large to copy into a claim, so it points at them.
_POINTING = ("id", "checkpoints", "training_data", "watch")
_NOT_THE_PROTOCOL = {"calls", "executor", "name", "question"}


def claim_study(
    folder: ClaimFolder, overrides: Sequence[str] = (), judge: str | None = None
) -> Study:
    """Return a claim's study, with these overrides. `judge` names one of the claim's `judges`."""
    params, conf = read_yaml(folder.path / "params.yaml"), folder.repo / "conf"
    effective = params.pop("effective", {})
    if overrides:
        _spell_out_models(params, overrides, effective.get("files", {}))
        params = pointing_from(folder, overridden(params, conf, overrides), _folders_in(params))
    if judge:
        params["judge"] = folder.claim.judges[judge].model_dump(mode="json", exclude_unset=True)
    # Code that the claim does not hold is the repo's, and never that of an editable evenhand's own
    # checkout. The claim's own comes first.
    use_code_in(Workspace(folder.repo).code)
    params, study = complete(Workspace(folder.path), params | {"effective": effective}, conf)
    check_overrides_arrive(Workspace(folder.path), params, overrides)
    return study


def _spell_out_models(params: Tree, overrides: Sequence[str], files: Tree) -> None:
    """Put a model's filed keys in the place of its name, where an override sets one of them."""
    for override in overrides:
        place, reaches_in, _ = split(override)[1].partition(".model.")
        holder: Any = params
        for key in place.split("."):
            holder = holder.get(key) if isinstance(holder, dict) else None
        if reaches_in and isinstance(holder, dict) and f"model/{holder.get('model')}" in files:
            holder["model"] = dict(files[f"model/{holder['model']}"])


def pointing_from(folder: ClaimFolder, params: Tree, settled: Collection[str] = ()) -> Tree:
    """Make each path that is relative to the repo relative to the claim.

    `settled` holds the applications' folders that are so already.
    """

    def from_claim(path: str) -> str:
        moved = (
            path if Path(path).is_absolute() else os.path.relpath(folder.repo / path, folder.path)
        )
        return Path(moved).as_posix()

    def moved(value: Any, key: object) -> Any:
        # An application is never copied: a re-run asks it as it is today.
        if _is_application(value, key):
            home = value.get("folder") or "."
            return value | {"folder": home if home in settled else from_claim(home)}
        if isinstance(value, dict):
            # A server knows a checkpoint by the path that it was started with.
            provider = value.get("provider") or (params.get("model") or {}).get("provider")
            fixed = {"id": value["id"]} if "id" in value and provider != "embedded" else {}
            return {inner: moved(one, inner) for inner, one in value.items()} | fixed
        if isinstance(value, list):
            return [moved(one, key) for one in value]
        is_path = key in _POINTING and isinstance(value, str) and (folder.repo / value).exists()
        if is_path and not (folder.path / value).exists():
            return from_claim(value)
        return value

    return {key: moved(value, key) for key, value in params.items()}


def pointed_at(folder: ClaimFolder) -> set[str]:
    """Return all that may be a path of weights or training data in its params, from the repo."""

    def texts(value: Any, key: object) -> Iterator[str]:
        if isinstance(value, dict | list):
            inner = value.items() if isinstance(value, dict) else ((key, one) for one in value)
            yield from (text for name, one in inner for text in texts(one, name))
        elif key in _POINTING and isinstance(value, str):
            yield value.removeprefix("../../")

    return set(texts(read_yaml(folder.path / "params.yaml"), None))


def _is_application(value: Any, key: object) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("provider") in APPLICATIONS or (key == "model" and bool(value.get("folder")))


def _folders_in(value: Any, key: object = None) -> set[str]:
    if _is_application(value, key):
        return {value["folder"]} if value.get("folder") else set()
    if isinstance(value, list):
        return set().union(*(_folders_in(one, key) for one in value))
    inner = value.items() if isinstance(value, dict) else ()
    return set().union(*(_folders_in(one, name) for name, one in inner))


def parameters_digest(study: Study) -> str:
    """Hash all that a study sets, less the models and the samples, which are recorded apart."""
    left_out: dict[str, Any] = dict.fromkeys((*_NOT_THE_PROTOCOL, "samples"), True)
    left_out |= {"arms": {"__all__": {"model"}}, "tasks": {"__all__": {"samples"}}}
    return sha256_json(study.model_dump(mode="json", exclude=left_out, exclude_defaults=True))[:16]
