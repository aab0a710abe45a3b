"""Finds the keys that a study sets and nothing would read, so that they can be refused."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from evenhand.config.application import APPLICATIONS
from evenhand.config.base import ConfigSection
from evenhand.config.model import Model
from evenhand.config.samples import Samples
from evenhand.config.study import Study
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError

Reasons = dict[str, str]
"""For each key that nothing would read, why that is."""

_OPENAI = ("openai", "openai_responses", "openai_images")
_SERVERS = (*_OPENAI, "anthropic", "gemini", "ollama")
_READ_BY = {
    "base_url": (*_SERVERS, "http"),
    "api_key_env": (*_SERVERS, *APPLICATIONS),
    **dict.fromkeys(("digest", "ignores", "extra_body", "tool_format"), (*_SERVERS, "embedded")),
    "context": ("embedded", "ollama"),
    "dialect": _OPENAI,
    "api_version": (*_OPENAI, "anthropic"),
    "max_tokens_field": ("openai", "embedded"),
    **dict.fromkeys(("revision", "file", "quantisation"), ("embedded",)),
    "outputs": ("recorded",),
}
"""The providers that read each key. `application.misplaced_key` has an application's own keys."""
_KNOWN = {provider for providers in _READ_BY.values() for provider in providers}
_OF_THE_HUB = ("split", "subset", "revision")


class Unused(NamedTuple):
    """A key by its dotted path, and why nothing would read it."""

    key: str
    why: str


def holds_a_config(conf: Path) -> bool:
    """Tell a study's conf/ from a claim's, which holds only prompts."""
    return (conf / "config.yaml").is_file()


def refuse(unused: Iterable[Unused]) -> None:
    """Stop on the first of these keys, if there is one."""
    for key, why in unused:
        raise InputError(f"{key} would change nothing, since {why}. Take it out.")


def unused_keys(study: Study, root: Path) -> Iterator[Unused]:
    """Yield the keys that are known to have no effect before any table is read."""
    yield from unused_in_samples(study, lambda samples, _: _of_samples(samples, study))
    for key in _OF_THE_HUB if study.tasks and not study.samples.hub else ():
        tasks = (getattr(task.samples, key) for task in study.tasks.values())
        if (value := getattr(study.samples, key)) and value not in tasks:
            yield Unused(f"samples.{key}", "a task that names its own data does not inherit it")
    models = {f"arms.{arm.name}.model": arm.model for arm in study.arms}
    for arm in study.arms:
        if arm.strategy.user:
            models[f"arms.{arm.name}.strategy.user.model"] = arm.strategy.user.model
    for place, judge in study.all_judges.items():
        if judge.asks_model and isinstance(model := judge.options.get("model"), dict):
            models[f"{place}.model"] = Model.model_validate(model)
    for place, model in models.items():
        for key, why in _of_model(model, root).items():
            if not _is_left_over(model, key, root / "conf/model"):
                yield Unused(f"{place}.{key}", why)
    yield from _of_design(study)
    if study.executor.name == "local":
        for key in _set_in(study.executor):
            yield Unused(f"executor.{key}", "it is for executor=ray")


def unused_overrides(study: Study, keys: Iterable[str]) -> Iterator[Unused]:
    """Yield those of these overridden keys that conf/ always sets, and this study passes over."""
    is_recorded = all(arm.model.provider == "recorded" for arm in study.arms)
    for key in keys:
        top, _, inner = key.partition(".")
        if is_recorded and top == "decoding" and inner not in ("", "repeats", "size"):
            yield Unused(key, "every arm plays recorded outputs")


def unused_extract_match(study: Study, params: Tree) -> Iterator[Unused]:
    """Yield `extract_match` where there is no pattern to match. A Study no longer holds it."""
    if any(arm.extract for task in study.suite.values() for arm in task.arms.values()):
        return
    holders = {"": params}
    for group in ("arms", "tasks"):
        if isinstance(named := params.get(group), dict):
            holders |= {f"{group}.{name}.": one or {} for name, one in named.items()}
    for place, holder in holders.items():
        if holder.get("extract_match") == "first":
            yield Unused(f"{place}extract_match", "no arm has an `extract`")


def unused_in_samples(study: Study, reasons: Callable[[Samples, str], Reasons]) -> Iterator[Unused]:
    """Yield the keys that `reasons` finds in each task's samples, given those and their key.

    A key that the tasks inherit from the study is in use if any one of them reads it.
    """
    tasks = {
        f"tasks.{name}.samples" if name else "samples": task.samples
        for name, task in study.suite.items()
    }
    found = {place: reasons(samples, place) for place, samples in tasks.items()}
    for place, unread in found.items():
        for key, why in unread.items():
            shared = getattr(study.samples, key)
            heirs = [other for other, one in tasks.items() if getattr(one, key) == shared]
            if place not in heirs:
                yield Unused(f"{place}.{key}", why)
            elif all(key in found[other] for other in heirs):
                yield Unused(f"samples.{key}", why)


def _of_design(study: Study) -> Iterator[Unused]:
    suite = study.suite.values()
    if study.arms[0].choices_seed is not None and not any(task.samples.choices for task in suite):
        yield Unused("choices_seed", "it is for samples with `choices`")
    worked = [task for task in suite if any(a.shots and a.shots.worked for a in task.arms.values())]
    if worked and not any(task.samples.extract for task in worked):
        yield Unused("shots.worked", "with no samples.extract, the whole answer is shown anyway")
    if study.metric.length_counts and not any(
        judge.options.get("pairwise") for judge in study.judges.values()
    ):
        yield Unused("metric.length_counts", "it is for a pairwise judge")


def _of_samples(samples: Samples, study: Study) -> Reasons:
    reasons: Reasons = {}
    if not samples.hub:
        whole = f"all rows of {samples.path or 'the file'} are read"
        reasons = dict.fromkeys(_OF_THE_HUB, f"it is for a data set on the `hub`, and {whole}")
    if not samples.choices:
        reasons["reference_is"] = "it is for samples with `choices`"
    if not samples.limit and not study.metric.stop_early:
        reasons["seed"] = "there is no `limit` or metric.stop_early to draw samples for"
    return _only_set(samples, reasons)


def _of_model(model: Model, root: Path) -> Reasons:
    provider = model.provider
    reasons = {
        key: f"the provider {provider} does not read it"
        for key, providers in _READ_BY.items()
        if provider in _KNOWN and provider not in providers
    }
    if provider in _OPENAI and model.dialect != "azure":
        reasons["api_version"] = "it is for the dialect azure and the provider anthropic"
    if provider == "embedded" and (weights := root / Path(model.id).expanduser()).exists():
        # The shipped files invite a path as `id`, beside a commit and F16 that then mislead nobody.
        reasons["file"] = f"{model.id} is no hub repo"
        if not re.fullmatch("[0-9a-f]{40}", model.revision or ""):
            reasons["revision"] = reasons["file"]
        if weights.is_file() and model.quantisation != "F16":
            reasons["quantisation"] = f"{model.id} is a GGUF file, which is used as it is"
    return _only_set(model, reasons)


def _is_left_over(model: Model, key: str, folder: Path) -> bool:
    """Whether it came with a model's file whose provider or id was then overridden.

    Hydra merges `model.id=own.gguf` into the default model's file, and keeps its `revision`.
    """
    values = model.model_dump(mode="json", exclude_unset=True)
    files = (read_yaml(path) for path in sorted(folder.glob("*.yaml")) if _has_keys(path))
    likest = max(
        (file for file in files if file.keys() <= values.keys()),
        key=lambda file: sum(values[name] == one for name, one in file.items()),
        default={},
    )
    is_overridden = (likest.get("provider"), likest.get("id")) != (model.provider, model.id)
    return is_overridden and likest.get(key) == values[key]


def _has_keys(path: Path) -> bool:
    return re.search(rb"(?m)^[^#\s]", path.read_bytes()) is not None


def _only_set(section: ConfigSection, reasons: Reasons) -> Reasons:
    return {key: reasons[key] for key in _set_in(section) if key in reasons}


def _set_in(section: ConfigSection) -> list[str]:
    return list(section.model_dump(exclude_defaults=True))
