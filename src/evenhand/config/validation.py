"""Validates a config once, with errors in the config's own words."""

import re
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evenhand.config.arms import SHARED, ReadGroup, grid_levels, whole_arms, whole_judge
from evenhand.config.judge import NAMED
from evenhand.config.measures import counting_judge
from evenhand.config.model import Decoding, Model
from evenhand.config.samples import Samples
from evenhand.config.secrets import check_holds_no_key
from evenhand.config.strategy import EQUIPMENT, check_likelihood_can_be_judged, check_one_user
from evenhand.config.study import Study
from evenhand.config.tasks import whole_tasks
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError, suggest

Schema = TypeVar("Schema", bound=BaseModel)

ITEMS = (
    *("model", "route", "quantisation", "template", "tokenizer", "extra_body", "tool_format"),
    *("options", "system", "prompt", "strategy", *EQUIPMENT, "decoding"),
    *(f"decoding.{key}" for key in Decoding.model_fields),
    *("shots", "shots.k", "shots.seed"),
)
"""What arms can differ in."""

_NOT_IN_STUDY = (*SHARED, "grid", "checkpoints", "replicates", "choices_seed", "effective")


def study_of(params: Tree, root: Path, read_group: ReadGroup) -> Study:
    """Validate composed params, and return the study that they describe."""
    params = without_own_keys(params)
    tree = {key: value for key, value in params.items() if key not in _NOT_IN_STUDY}
    tree["arms"] = whole_arms(params, root, read_group)
    tree["levels"] = grid_levels(params)
    tree["tasks"] = whole_tasks(params, lambda each: whole_arms(each, root, read_group))
    tree["secondary"] = secondary = params.get("secondary") or {}
    if isinstance(secondary, dict):
        tree["secondary"] = {
            str(name): dict(one) if isinstance(one, dict) else one
            for name, one in secondary.items()
            if one is not None
        }
    for holder in (tree, *tree["tasks"].values(), *_mappings_in(tree["secondary"])):
        if holder.get("judge"):
            holder["judge"] = _with_named(
                whole_judge(holder["judge"], read_group), params, read_group
            )
        if isinstance(samples := holder.get("samples"), dict) and samples.get("hub"):
            holder["samples"] = _pinned(samples, read_group)
    metric = params.get("metric")
    for holder in (tree, *tree["tasks"].values()) if isinstance(metric, dict) else ():
        if counting := counting_judge(params["metric"].get("aggregate"), holder.get("judge")):
            holder["judge"] = counting
    try:
        study = Study.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        place = _place_of(problem["loc"], tree, params)
        raise InputError(_described(Study, problem, place)) from None
    _check(study)
    if any(arm.is_application for arm in study.arms):
        return study.model_copy(update={"mode": "end_to_end"})
    return study


def without_own_keys(params: Tree) -> Tree:
    """Return the params that evenhand reads. Refuse a key that is neither ours nor the user's."""
    known = {*Study.model_fields, *_NOT_IN_STUDY} - {"levels"}
    own = params.get("own_keys") or []
    if not isinstance(own, list | tuple) or not all(isinstance(key, str) for key in own):
        raise InputError("own_keys must be a list of top-level keys, like [train].")
    for key in own:
        if key in known:
            raise InputError(f'own_keys: "{key}" is a key of evenhand. Give yours another name.')
        if "." in key:
            raise InputError(f'own_keys lists top-level keys. Give "{key.partition(".")[0]}".')
    for key in params:
        if key not in known and key not in own:
            raise InputError(
                f'The config has no key "{key}". {suggest(str(key), known)} '
                f"If it is for a stage of your own, list it: own_keys: [{key}]."
            )
    return {key: value for key, value in params.items() if key not in own} | {"own_keys": own}


def _with_named(judge: Any, params: Tree, read_group: ReadGroup) -> Any:
    """`checks` with the judges that its rows name, each read whole."""
    if not isinstance(judge, dict) or judge.get("name") != "checks":
        return judge
    if not isinstance(given := judge.get("named") or {}, dict):
        return judge
    named = {name: name for name in params.get("effective", {}).get(NAMED, ())} | given
    whole = {name: whole_judge(one, read_group) for name, one in named.items()}
    return judge | {"named": whole} if whole else judge


def _mappings_in(tree: object) -> list[Tree]:
    return [one for one in tree.values() if isinstance(one, dict)] if isinstance(tree, dict) else []


def _pinned(samples: Tree, read_group: ReadGroup) -> Tree:
    """At the commit that its branch had when it was first named. The template's path gives way."""
    revision = str(samples.get("revision") or "main")
    if not re.fullmatch("[0-9a-f]{40}", revision):
        revision = read_group("hub", f"{samples['hub']}@{revision}")["commit"]
    return samples | {"revision": revision, "path": None}


def validated(schema: type[Schema], tree: object, source: str) -> Schema:
    """Validate plain data against a schema, with an error in the config's own words.

    `source` is the file or key that the tree came from.
    """
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{source}: {_described(schema, problem, problem['loc'])}") from None


def check_name(name: object) -> None:
    """Refuse a study's name that could not name a file or a folder."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,79}", name)):
        raise InputError("name names a file too, so use up to 80 letters, digits, ., - and _.")


def _check(study: Study) -> None:
    check_name(study.name)
    for item in study.varies:
        if item not in ITEMS:
            raise InputError(f'varies: arms cannot differ in "{item}". {suggest(item, ITEMS)}')
    names = list(study.replicates)
    for arm in study.arms:
        check_holds_no_key(arm.model, f"{arm.name}: model")
        if arm.repeat_of is not None and arm.repeat_of not in set(names) - {arm.whole_name}:
            raise InputError(
                f'arms.{arm.whole_name}.repeat_of: there is no other arm "{arm.repeat_of}". '
                + suggest(arm.repeat_of, set(names) - {arm.whole_name})
            )
        if arm.choices_seed is not None and arm.model.provider == "recorded":
            raise InputError(
                f"choices_seed: {arm.whole_name} plays recorded outputs, which answer the options "
                "in their first order. Take it out, or give that arm a model."
            )
        if user := arm.strategy.user:
            check_holds_no_key(user.model, f"{arm.name}: strategy.user.model")
        for task in study.suite.values() if arm.strategy.scores_text else ():
            check_likelihood_can_be_judged(arm.whole_name, task.judge, bool(task.samples.choices))
    check_one_user({arm.whole_name: arm.strategy for arm in study.arms})
    _check_shots(study)
    for key, judge in study.all_judges.items():
        if isinstance(model := judge.options.get("model"), dict) and judge.name:
            check_holds_no_key(validated(Model, model, f"{key}.model"), f"{key}.model")
    for name, measure in study.secondary.items():
        if measure.score:
            raise InputError(f"secondary.{name}.score is for `compare`. Give a judge or a measure.")
    for entry in study.unaligned:
        if entry.favours not in (None, *names):
            raise InputError(
                f'unaligned: favours names no arm "{entry.favours}". '
                + suggest(entry.favours or "", names)
            )


def _check_shots(study: Study) -> None:
    for name, task in study.suite.items():
        key = f"tasks.{name}.shots" if name else "shots"
        for arm in study.arms:
            if not (shots := task.arms[arm.name].shots) or not shots.k:
                continue
            if sum(map(bool, (shots.path, shots.url, shots.split))) != 1:
                raise InputError(
                    f"{key} needs one table to draw from, like {{path: data/train.jsonl, k: 5}}."
                )
            if shots.split and not task.samples.hub:
                raise InputError(f"{key}.split is for samples on the `hub`. Give {key}.path.")
            validated(Samples, {"where": shots.where}, key)
            if arm.makes_images:
                raise InputError(f"{key}: {arm.whole_name} makes images, and takes no examples.")


def _place_of(loc: tuple[int | str, ...], tree: Tree, params: Tree) -> tuple[int | str, ...]:
    """An arm by its name; or no arm, where the fault lies in what every arm was given."""
    if len(loc) < 3 or loc[0] != "arms":
        return loc
    arm, key = tree["arms"][loc[1]], str(loc[2])
    inner = loc[3] if len(loc) > 3 and isinstance(arm.get(key), dict) else None
    shared = params.get(key)
    if inner is None:
        inherited = key in SHARED and arm.get(key) == shared
    else:
        inherited = (
            isinstance(shared, dict) and inner in shared and shared[inner] == arm[key][inner]
        )
    if inherited or key == "choices_seed":
        return loc[2:]
    return ("arms", arm.get("replicate", {}).get("of", arm["name"]), *loc[2:])


def _described(schema: type[BaseModel], problem: ErrorDetails, place: tuple[int | str, ...]) -> str:
    # Pydantic adds the names of a union's members, such as `tuple[str, ...]`, to the path.
    members = r"str|int|bool|float|.*\[.*"
    key = ".".join(str(part) for part in place if not re.fullmatch(members, str(part)))
    kind, given = problem["type"], problem["input"]
    if kind == "extra_forbidden":
        known = _keys_at(schema, problem["loc"][:-1])
        return f'The config has no key "{key}". {suggest(str(place[-1]), known)}'
    if kind == "missing":
        return f"{key} is missing. Add it to the config."
    if kind == "string_type" and isinstance(given, int | float):
        return (
            f"{key} must be text, but was read as {given!r}. Put it in quotes: "
            f"""'3.10' in a file, or "{key}='3.10'" on the command line."""
        )
    if kind == "value_error":
        said = problem["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{key}: {said}." if key else f"{said}."
    if kind == "tuple_type":
        return f"{key} must be a list, like [a, b]."
    if kind in ("model_type", "dict_type"):
        return f"{key} must hold keys and values, like {{key: value}}."
    return f"{key}: {problem['msg'].replace('Input should', 'the value must')}."


def _keys_at(schema: Any, loc: tuple[int | str, ...]) -> list[str]:
    for part in loc:
        if get_origin(schema) is dict:
            schema = get_args(schema)[1]
        elif isinstance(part, str):
            schema = schema.model_fields[part].annotation
        while get_origin(schema) in (tuple, Union, UnionType):
            schema = get_args(schema)[0]
    return list(schema.model_fields)
