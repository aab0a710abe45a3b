"""Expands Hydra's --multirun: an arm's keys become a grid, and other keys separate runs."""

from collections.abc import Sequence
from itertools import islice, product
from math import prod

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from evenhand.config.arms import SHARED
from evenhand.config.overrides import split
from evenhand.config.validation import ITEMS
from evenhand.core.errors import InputError

_MOST_VALUES, _MOST_RUNS = 1000, 100
_OF_THE_ROUTE = ("model.base_url", "model.provider")


def runs_of(overrides: Sequence[str]) -> list[list[str]]:
    """Expand a sweep into the overrides of each of its runs."""
    choices, grid, varies = [], [], []
    for override in overrides:
        prefix, key, _ = split(override)
        if (values := _swept(override)) is None:
            choices.append([override])
        elif key.partition(".")[0] in SHARED:
            axis = f"[{','.join(values)}]"
            for part in reversed(key.split(".")):
                axis = f"{{{part}:{axis}}}"
            grid.append(f"grid={axis}")
            varies += _item(key)
        else:
            choices.append([f"{prefix}{key}={value}" for value in values])
    if prod(map(len, choices)) > _MOST_RUNS:
        raise InputError(f"The sweep makes over {_MOST_RUNS} runs. Give it fewer values.")
    # First, so that a `varies` of the user's own takes its place.
    declared = [f"varies=[{','.join(dict.fromkeys(varies))}]"] if grid else []
    return [[*declared, *chosen, *grid] for chosen in product(*choices)]


def _swept(override: str) -> list[str] | None:
    try:
        parsed = OverridesParser.create().parse_override(override)
    except HydraException:  # Text that Hydra's grammar does not take is one value.
        return None
    if not parsed.is_sweep_override():
        return None
    if not parsed.is_discrete_sweep():
        raise InputError(f"{override}: a sweep needs its values, like a,b or range(0,1,0.25).")
    values = list(islice(parsed.sweep_string_iterator(), _MOST_VALUES + 1))
    if not 0 < len(values) <= _MOST_VALUES:
        raise InputError(f"{override}: a sweep takes from 1 to {_MOST_VALUES:,} values.")
    return values


def _item(key: str) -> list[str]:
    """What `varies` calls it."""
    top, inner, *_ = (*key.split("."), "")
    named = ["route"] if key in _OF_THE_ROUTE else [f"{top}.{inner}", inner, top]
    return [item for item in named if item in ITEMS][:1]
