"""Sets up `run --against REF`, whose baseline is the first arm as another commit has it."""

import filecmp
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from evenhand.config.arms import whole_arms
from evenhand.config.code import imports_of
from evenhand.config.compose import compose, group_file
from evenhand.config.overrides import study_named_by
from evenhand.config.strategy import EQUIPMENT
from evenhand.config.study import Arm, Study
from evenhand.config.targets import module_of
from evenhand.config.yaml import Tree
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.models.backends import backend_for
from evenhand.models.backends.applications.base import ApplicationBackend
from evenhand.repo.checkouts import check_out, commit_of
from evenhand.repo.homes import at_home
from evenhand.repo.params import complete, compose_study

_MAY_DIFFER = (
    *("model", "system", "prompt", "shots", "decoding", "strategy", "tool_format"),
    *EQUIPMENT,
)
"""The question is what the whole change does."""


def compose_against(workspace: Workspace, overrides: Sequence[str], ref: str) -> tuple[Tree, Study]:
    """Compose the study with its baseline taken from `ref`. A single arm is held against itself."""
    params, study = compose_study(workspace, overrides)
    if params.get("grid") or params.get("checkpoints") or len(study.arms) > len(study.replicates):
        raise InputError(
            "--against takes a study with `arms`, and no grid, checkpoints or replicates."
        )
    commit, ours = commit_of(workspace, ref), study.arms[0]
    check_out(workspace, study, commit)
    theirs = _arm_in(Workspace(workspace.root_in(commit)), overrides, ours.name)
    if theirs is None:
        context().tell(
            f"{ref} does not have this study, so the baseline has this config and its own files."
        )
    baseline = (theirs or ours).model_copy(update={"checkout": commit})
    _check_can_run_apart(workspace, baseline, ref, is_alone=len(study.arms) == 1)
    name = ours.name if study.arms[1:] else _name_for(ref, ours.name)
    others = {str(key): (one or {}) | {"checkout": "."} for key, one in params["arms"].items()}
    others.pop(name, None)
    varies = list(dict.fromkeys([*study.varies, *_MAY_DIFFER]))
    arms = {name: _written(baseline, params) | _scoring(params, ours), **others}
    return complete(at_home(workspace, params), params | {"arms": arms, "varies": varies})


def _arm_in(checkout: Workspace, overrides: Sequence[str], name: str) -> Arm | None:
    """Return that checkout's arm of this name, or its first. None where it has no such study."""
    chosen = study_named_by(overrides)
    files = ["config.yaml", *([f"study/{chosen}.yaml"] if chosen else [])]
    if not all((checkout.conf / file).is_file() for file in files):
        return None
    try:
        params = compose(checkout.conf, overrides)
        arms = whole_arms(params, checkout.root, partial(group_file, checkout.conf))
        return Arm.model_validate(next((arm for arm in arms if arm["name"] == name), arms[0]))
    except (InputError, ValueError) as error:
        raise InputError(f"--against: in that commit, the study cannot be read. {error}") from None


def _written(arm: Arm, params: Tree) -> Tree:
    """Spell the arm out, so that it inherits nothing from the working tree's study."""
    whole, written = arm.model_dump(mode="json"), arm.model_dump(mode="json", exclude_defaults=True)
    for key in ("decoding", "strategy"):
        shared = params.get(key)
        inherited = {name: whole[key][name] for name in shared} if isinstance(shared, dict) else {}
        written[key] = inherited | written.get(key, {})
    written["strategy"]["name"] = arm.strategy.name
    kept = ("model", "decoding", "strategy", "checkout")
    shots = {"shots": written.get("shots")} if arm.shots or params.get("shots") else {}
    return (
        {key: written[key] for key in kept} | {"prompt": arm.prompt, "system": arm.system} | shots
    )


def _scoring(params: Tree, arm: Arm) -> Tree:
    """Both sides are scored by the working tree's rules."""
    own = params["arms"].get(arm.name) or {}
    return {key: own[key] for key in ("extract", "extract_match") if key in own}


def _name_for(ref: str, taken: str) -> str:
    name = re.sub(r"\W+", "-", ref.rpartition("/")[2]).strip("-")[:40] or "base"
    return f"{name}-before" if name.casefold() == taken.casefold() else name


def _check_can_run_apart(workspace: Workspace, arm: Arm, ref: str, is_alone: bool) -> None:
    """Refuse a baseline that would run the working tree's code after all, and so hide a change."""
    backend, checkout = (
        backend_for(arm, workspace),
        workspace.checkouts.resolve() / str(arm.checkout),
    )
    if arm.model.provider == "http" and is_alone:
        raise InputError(
            f"--against cannot start the service of {ref}. Deploy both versions, and give each "
            "its own arm and base_url."
        )
    if isinstance(backend, ApplicationBackend) and not backend.folder.is_relative_to(checkout):
        raise InputError(
            f"--against: model.folder lies outside this repository, so {ref} has no version of "
            "it. Check the other version out yourself, and give it an arm with that folder."
        )
    for target in arm.strategy.targets:
        for path in imports_of(module_of(target)).files:
            if path.is_relative_to(workspace.top) and not _is_same(path, checkout, workspace.top):
                raise InputError(
                    f"--against: {path.name} differs from that of {ref}, and tools and checkers "
                    "always run from the working tree. Put the new version under another name, "
                    "and give it an arm of its own."
                )


def _is_same(path: Path, checkout: Path, top: Path) -> bool:
    other = checkout / path.relative_to(top)
    return other.is_file() and filecmp.cmp(path, other, shallow=False)
