"""Strategies, by which an arm turns a prompt into a result. A new one is a class and a line."""

from importlib import import_module

from evenhand.config.study import Job
from evenhand.core.errors import InputError, suggest
from evenhand.core.schemas import check_schema
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.strategies.base import Strategy

__all__ = ["Strategy", "load_strategy"]

_FOR_TEXT = {
    "single": "single.Single",
    "conversation": "conversation.Conversation",
    "vote": "vote.Vote",
    "likelihood": "likelihood.Likelihood",
    "self_critique": "self_critique.SelfCritique",
    "best_of_n": "checked.BestOfN",
    "reask": "checked.Reask",
    "agent": "agent.Agent",
}
_FOR_IMAGES = {
    "single": "images.MakeImage",
    "edit_chain": "images.EditChain",
    "resize_only": "images.ResizeOnly",
}


def load_strategy(job: Job, store: Store, workspace: Workspace | None = None) -> Strategy:
    """Load an arm's strategy, and refuse the options that mean nothing to it."""
    config, key = job.arm.strategy, f"arms.{job.arm.name}.strategy"
    if config.name not in (known := _FOR_TEXT | _FOR_IMAGES):
        raise InputError(f'{key}: there is no "{config.name}". {suggest(config.name, known)}')
    strategies, makes = (_FOR_IMAGES, "images") if job.arm.makes_images else (_FOR_TEXT, "text")
    if config.name not in strategies:
        raise InputError(
            f"{key}: {job.arm.model.id} makes {makes}, which {config.name} cannot work on. "
            f"Choose another model, or one of: {', '.join(strategies)}."
        )
    module, _, name = strategies[config.name].partition(".")
    kind: type[Strategy] = getattr(import_module(f"{__name__}.{module}"), name)
    for option in config.model_dump(exclude={"name"}, exclude_defaults=True):
        if option not in kind.options:
            raise InputError(f"{key}.{option} means nothing to {config.name}. Remove it.")
    if schema := job.arm.decoding.json_schema:
        try:
            check_schema(schema)
        except ValueError as error:
            raise InputError(f"arms.{job.arm.name}.decoding.json_schema: {error}.") from None
    return kind(job, store, workspace or Workspace())
