"""Makes whole arms of `arms`, `grid` or `checkpoints`, with the study's defaults filled in."""

import re
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

from evenhand.config.extract import first_match
from evenhand.config.replicates import Version, replicate_name, versions_of
from evenhand.config.shots import PLACE
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError

SHARED = ("model", "decoding", "prompt", "system", "strategy", "extract", "extract_match", "shots")
"""The keys that a study sets for every arm that does not set its own."""

ReadGroup = Callable[[str, str], Tree]
"""Gives the content of a group's file, such as ("model", "ollama")."""

_NAME = re.compile(r"\w[\w-]{0,79}")
_MOST_ARMS = 1000


def whole_arms(params: Tree, root: Path, read_group: ReadGroup) -> list[Tree]:
    """Return every arm of a config, with the study's shared keys filled in.

    An arm with replicates gives one for each of them.
    """
    if params.get("grid") and params.get("checkpoints"):
        raise InputError("grid and checkpoints each make the arms. Set one of them to null.")
    if params.get("grid"):
        arms = _grid(_mapping(params["grid"], "grid"))
    elif params.get("checkpoints"):
        arms = _checkpoints(params["checkpoints"], root)
    else:
        named = _mapping(params.get("arms") or {}, "arms")
        arms = [(str(name), _mapping(arm or {}, f"arms.{name}")) for name, arm in named.items()]
    _check_names([name for name, _ in arms])
    shared = _filled(
        {}, {key: one for key, one in params.items() if key.partition(".")[0] in SHARED}, read_group
    )
    if params.get("choices_seed") is not None:
        shared["choices_seed"] = params["choices_seed"]
    whole = []
    for name, own in arms:
        for key in own.keys() & {"choices_seed", "replicate"}:
            advice = "It is alike for all arms, so set it beside `arms`."
            advice = advice if key == "choices_seed" else 'Did you mean "replicates"?'
            raise InputError(f'arms.{name}: an arm cannot set "{key}". {advice}')
        versions = versions_of(name, params.get("replicates"), own.get("replicates"))
        own = {key: value for key, value in own.items() if key != "replicates"}
        whole += [
            _replicate(name, index, version, shared, own, read_group)
            for index, version in enumerate(versions)
        ] or [_filled(shared, own, read_group) | {"name": name}]
        if len(whole) > _MOST_ARMS:
            raise InputError(f"The arms have over {_MOST_ARMS:,} replicates in all. Give fewer.")
    _check_names([arm["name"] for arm in whole])
    return [_with_user(_matched(_trimmed(arm)), read_group) for arm in whole]


def _replicate(
    name: str, index: int, version: Version, shared: Tree, own: Tree, read_group: ReadGroup
) -> Tree:
    """A shared wording takes the place of the study's, and goes inside an arm's own."""
    # An arm or a task that draws no examples is given none by a seed for them.
    for_all = {key: value for key, value in version.shared.items() if key != "shots.seed"}
    if "choices_seed" in for_all and "choices_seed" in shared:
        raise InputError("choices_seed is also set under `replicates`. Take one of them out.")
    arm = _filled(_filled(shared, for_all, read_group), own, read_group)
    arm = _filled(arm, version.own, read_group)
    for key, value in version.shared.items():
        top, _, inner = key.partition(".")
        if inner and _sets(own, top, inner):
            raise InputError(
                f"arms.{name} sets {key}, and so do the study's `replicates`. Take one of them out."
            )
        if inner and isinstance(arm.get(top), dict):
            # After the arm's own keys, since a file that it names replaces the whole section.
            arm[top] = arm[top] | {inner: value}
    wording = {
        key: version.shared[key]
        for key in ("prompt", "system")
        if key in version.shared and arm.get(key) != version.shared[key]
    }
    which = {"of": name, "index": index, "label": version.label, "shared": bool(version.shared)}
    return arm | {"name": replicate_name(name, index), "replicate": which | wording}


def _sets(own: Tree, top: str, inner: str) -> bool:
    return f"{top}.{inner}" in own or (isinstance(own.get(top), dict) and inner in own[top])


def is_set_aside(key: str, params: Tree, root: Path, read_group: ReadGroup) -> bool:
    """Return whether nothing that stands under a dotted key of the config reaches any arm."""
    top = key.partition(".")[0]
    if top == "arms":
        return bool(params.get("grid") or params.get("checkpoints"))
    if top not in SHARED or top not in params or top == "extract_match":
        return False
    mark, shared = object(), _filled({}, {top: params[top]}, read_group)[top]

    def marked(value: Any, path: str) -> Any:
        if isinstance(value, dict) and value:
            return {name: marked(one, f"{path}.{name}") for name, one in value.items()}
        return mark if f"{path}.".startswith(f"{key}.") else value

    def holds_mark(value: Any) -> bool:
        return any(map(holds_mark, value.values())) if isinstance(value, dict) else value is mark

    # A model judge or a simulated user may be given the study's model by interpolation.
    others = (params.get("judge"), _user_in(params))
    if not holds_mark(shared := marked(shared, top)) or any(
        isinstance(one, dict) and one.get(top) == params[top] for one in others
    ):
        return False
    return not any(map(holds_mark, whole_arms(params | {top: shared}, root, read_group)))


def whole_judge(judge: Any, read_group: ReadGroup) -> Any:
    """Return a judge's config with the files that it names read: its own, and its model's."""
    if isinstance(judge, str):
        judge = {"_target_": judge} if "." in judge else read_group("judge", judge)
    if isinstance(judge, dict) and isinstance(judge.get("model"), str):
        return judge | {"model": read_group("model", judge["model"])}
    return judge


def _filled(shared: Tree, own: Tree, read_group: ReadGroup) -> Tree:
    """A named file, a model with a provider or a named strategy replaces; anything else merges."""
    arm = dict(shared)
    for key, value in sorted(own.items(), key=lambda item: "." in str(item[0])):
        key, _, inner = str(key).partition(".")
        if inner:
            arm[key] = _merged(arm.get(key), _nested(inner, value))
        elif key in ("model", "decoding") and isinstance(value, str):
            arm[key] = read_group(key, value)
        elif key == "shots":
            arm[key] = with_shots(arm.get(key), value)
        elif key == "strategy" and isinstance(value, str):
            arm[key] = {"name": value}
        elif isinstance(value, dict) and value.keys() & {"provider", "name"}:
            same = key == "strategy" and value.get("name") == (arm.get(key) or {}).get("name")
            arm[key] = _merged(arm[key], value) if same else value
        else:
            arm[key] = _merged(arm.get(key), value)
    return arm


def with_shots(shared: Any, own: Any) -> Any:
    """Merge two settings of `shots`. A table that is named replaces the other's."""
    if isinstance(shared, dict) and isinstance(own, dict) and own.keys() & {"path", "url", "split"}:
        shared = {key: value for key, value in shared.items() if key not in PLACE}
    return _merged(shared, own)


def _trimmed(arm: Tree) -> Tree:
    """resize_only calls nothing, so the study's model and decoding are not its own."""
    strategy, decoding = arm.get("strategy"), arm.get("decoding")
    if not (isinstance(strategy, dict) and strategy.get("name") == "resize_only"):
        return arm
    size = decoding.get("size") if isinstance(decoding, dict) else None
    return arm | {"model": {"provider": "none", "id": "none"}, "decoding": {"size": size}}


def _with_user(arm: Tree, read_group: ReadGroup) -> Tree:
    """A simulated user's model may be the name of a file, as a judge's may."""
    user = _user_in(arm)
    if not isinstance(user.get("model"), str):
        return arm
    user = user | {"model": read_group("model", user["model"])}
    return arm | {"strategy": arm["strategy"] | {"user": user}}


def _user_in(arm: Tree) -> Tree:
    strategy = arm.get("strategy")
    user = strategy.get("user") if isinstance(strategy, dict) else None
    return user if isinstance(user, dict) else {}


def _matched(arm: Tree) -> Tree:
    """`extract_match` goes into the pattern, and so is hashed and recorded with it."""
    which, pattern = arm.get("extract_match") or "last", arm.get("extract")
    if which not in ("first", "last"):
        raise InputError(f"extract_match must be first or last, and is {which!r}.")
    rest = {key: value for key, value in arm.items() if key != "extract_match"}
    is_first = which == "first" and isinstance(pattern, str)
    return rest | {"extract": first_match(str(pattern))} if is_first else rest


def _nested(path: str, value: Any) -> Tree:
    key, _, rest = path.partition(".")
    return {key: _nested(rest, value) if rest else value}


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value) for key, value in own.items()}


def grid_values(params: Tree) -> dict[str, Tree]:
    """Return, for each arm that `grid` makes, the value that it takes of each of the keys."""
    return dict(_grid(_mapping(params["grid"], "grid"))) if params.get("grid") else {}


def grid_levels(params: Tree) -> dict[str, dict[str, str]]:
    """Return `grid_values` with each value as the text that names it in a report."""

    def level(key: str, value: Any) -> str:
        if isinstance(value, dict | list):
            return _label(key, value)
        return value if isinstance(value, str) else "none" if value is None else str(value).lower()

    return {
        name: {key: level(key, value) for key, value in values.items()}
        for name, values in grid_values(params).items()
    }


def _grid(grid: Tree) -> list[tuple[str, Tree]]:
    axes = dict(_axes(grid))
    arms = []
    for values in product(*axes.values()):
        arm = dict(zip(axes, values, strict=True))
        arms.append(("-".join(_label(key, value) for key, value in arm.items()), arm))
        if len(arms) > _MOST_ARMS:
            raise InputError(f"grid makes over {_MOST_ARMS:,} arms. Give it fewer values.")
    return arms


def _axes(grid: Tree, above: str = "") -> list[tuple[str, list[Any]]]:
    axes = []
    for key, values in grid.items():
        if not above and str(key).partition(".")[0] in ("replicates", "choices_seed"):
            raise InputError(f"grid.{key}: this is alike for all arms, so set it beside `grid`.")
        if isinstance(values, dict):
            axes += _axes(values, f"{above}{key}.")
        elif isinstance(values, list) and values:
            axes.append((f"{above}{key}", values))
        else:
            raise InputError(f"grid.{above}{key} must be a list of values, like [a, b].")
    return axes


def _label(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return "-".join(_label(inner, one) for inner, one in value.items() if inner != "step")
    last = key.rpartition(".")[2]
    text = value if isinstance(value, str) else f"no-{last}" if value is None else f"{last}-{value}"
    return re.sub(r"[^\w-]+", "_", text).strip("_-")


def _checkpoints(given: Any, root: Path) -> list[tuple[str, Tree]]:
    entries = given if isinstance(given, list) else _checkpoints_in(root, str(given))
    arms = []
    for entry in entries:
        if isinstance(entry, dict):
            model = {key: value for key, value in entry.items() if key != "step"}
            arms.append((_label("", entry), {"model": model, "step": entry.get("step")}))
            continue
        stem = Path(str(entry)).name.removesuffix(".gguf")
        model = {"id": str(entry), "revision": None, "digest": None, "file": None}
        arms.append((_label("", stem), {"model": model, "step": None}))
    steps = _steps_in([name for name, _ in arms])
    for (_, arm), step in zip(arms, steps, strict=True):
        arm["step"] = step if arm["step"] is None else arm["step"]
    return arms if isinstance(given, list) else sorted(arms, key=lambda arm: arm[1]["step"])


def _checkpoints_in(root: Path, folder: str) -> list[str]:
    found = sorted(
        f"{folder.rstrip('/')}/{path.name}"
        for path in (root / folder).glob("*")
        if path.suffix == ".gguf" or any(path.glob("*.safetensors"))
    )
    if not found:
        raise InputError(
            f"checkpoints: {folder} holds no GGUF file and no folder of safetensors. "
            "Name a folder that does, or give a list."
        )
    return found


def _steps_in(names: list[str]) -> list[int]:
    """The last number that tells all the names apart, or else each name's place."""
    numbers = [[int(number) for number in re.findall(r"\d+", name)][::-1] for name in names]
    for column in zip(*numbers, strict=False):
        if len(set(column)) == len(names):
            return list(column)
    return list(range(1, len(names) + 1))


def _check_names(names: list[str]) -> None:
    if not names:
        raise InputError("The study has no arms. Name some, like arms=[zero-shot,few-shot].")
    seen = set()
    for name in names:
        if not _NAME.fullmatch(name):
            raise InputError(
                f'"{name}" cannot name an arm, since DVC makes a stage of it. '
                "Use up to 80 letters, digits, - and _."
            )
        if name.casefold() in seen:
            raise InputError(f'Two arms are named "{name}", case aside. Give each its own name.')
        seen.add(name.casefold())


def _mapping(value: Any, key: str) -> Tree:
    if not isinstance(value, dict):
        raise InputError(f"{key} must hold keys and values, like `few-shot: {{prompt: few-shot}}`.")
    return value
