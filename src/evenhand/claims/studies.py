"""A claim's study: its frozen params, with any overrides."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evenhand.claims.folder import ClaimFolder
from evenhand.config.compose import overridden
from evenhand.config.study import Study
from evenhand.config.yaml import Tree, read_yaml
from evenhand.records.files import sha256_json
from evenhand.records.workspace import Workspace
from evenhand.run.params import check_overrides_arrive, complete

# Weights and training data are too large to copy into a claim, so it points at them.
_POINTING = ("id", "checkpoints", "training_data")
_NOT_THE_PROTOCOL = {"calls", "executor", "name", "question"}


def claim_study(
    folder: ClaimFolder, overrides: Sequence[str] = (), judge: str | None = None
) -> Study:
    """`judge` names one of the claim's `judges`."""
    params, conf = read_yaml(folder.path / "params.yaml"), folder.repo / "conf"
    effective = params.pop("effective", {})
    if overrides:
        params = pointing_from(folder, overridden(params, conf, overrides))
    if judge:
        params["judge"] = folder.claim.judges[judge].model_dump(mode="json", exclude_unset=True)
    params, study = complete(Workspace(folder.path), params | {"effective": effective}, conf)
    check_overrides_arrive(Workspace(folder.path), params, overrides)
    return study


def pointing_from(folder: ClaimFolder, params: Tree) -> Tree:
    """With each path that is relative to the repo made relative to the claim."""

    def moved(value: Any, key: object) -> Any:
        if isinstance(value, dict):
            return {inner: moved(one, inner) for inner, one in value.items()}
        if isinstance(value, list):
            return [moved(one, key) for one in value]
        is_path = key in _POINTING and isinstance(value, str) and (folder.repo / value).exists()
        if is_path and not (folder.path / value).exists():
            return Path(os.path.relpath(folder.repo / value, folder.path)).as_posix()
        return value

    return {key: moved(value, key) for key, value in params.items()}


def parameters_digest(study: Study) -> str:
    """Of all that the study sets, less the models and the samples, which are recorded apart."""
    left_out: dict[str, Any] = dict.fromkeys((*_NOT_THE_PROTOCOL, "samples"), True)
    left_out["arms"] = {"__all__": {"model"}}
    return sha256_json(study.model_dump(mode="json", exclude=left_out, exclude_defaults=True))[:16]
