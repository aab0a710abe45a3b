"""Reads `replicates`: the versions of an arm whose spread the verdict allows for.

Each replicate runs as an arm of its own, such as lora--2. The analysis folds them into one.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evenhand.config.base import ConfigSection
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError, suggest

SHARED_KEYS = ("prompt", "system", "shots.seed", "choices_seed", "decoding.seed")
"""What the study's own `replicates` may set, for all arms alike."""
OWN_KEYS = (
    "model",
    "decoding",
    "prompt",
    "system",
    "strategy",
    "extract",
    "extract_match",
    "shots",
)
"""What an arm's own replicates may set."""

_OF_A_MODEL = ("model.id", "model.file", "model.revision", "model.version", "model.outputs.path")
_MOST_LABEL = 80


class Replicate(ConfigSection):
    """Says which replicate of which arm this is."""

    of: str
    index: int
    """From 0."""
    label: str
    shared: bool = False
    """Every arm has a replicate with this index, and they are compared with each other."""
    prompt: str | None = None
    """A shared wording. It makes the `prompt` that the arm's own template is given."""
    system: str | None = None
    """A shared system message, which is sent before the arm's own."""


class Version(NamedTuple):
    """The keys that one replicate of an arm sets."""

    shared: Tree
    own: Tree
    label: str


def replicate_name(arm: str, index: int) -> str:
    """Name the arm that one replicate runs as."""
    return f"{arm}--{index + 1}"


def versions_of(arm: str, shared: Any, own: Any) -> list[Version]:
    """Return an arm's replicates, given the study's `replicates` and its own. It may have none."""
    place = f"arms.{arm}.replicates"
    for_all, ours = _listed(shared, "replicates"), _listed(own, place)
    for key in (key for one in for_all for key in one if key not in SHARED_KEYS):
        raise InputError(
            f'replicates: the arms cannot share "{key}". {suggest(key, SHARED_KEYS)} '
            "For training seeds and the like, give an arm `replicates` of its own."
        )
    for key in (key for one in ours for key in one if key.partition(".")[0] not in OWN_KEYS):
        alike = "It is alike for all arms, so it goes under the study's own `replicates`."
        advice = alike if key == "choices_seed" else suggest(key, OWN_KEYS)
        raise InputError(f'{place}: a replicate cannot set "{key}". {advice}')
    if for_all and ours and len(for_all) != len(ours):
        raise InputError(
            f"{place} has {len(ours)}, and the study's `replicates` has {len(for_all)}. They go "
            "together, the first with the first, so give both as many."
        )
    count = max(len(for_all), len(ours))
    pairs = list(zip(for_all or [{}] * count, ours or [{}] * count, strict=True))
    labels = _labels([_flat(one) | _flat(other) for one, other in pairs])
    return [Version(*pair, label) for pair, label in zip(pairs, labels, strict=True)]


def check_can_be_paired(key: str, counts: Mapping[str, int]) -> None:
    """Refuse a pairwise judge that would not meet every replicate of the baseline alike.

    `counts` has each arm's number of replicates, the baseline's first.
    """
    rivals = next(iter(counts.values()))
    for name in (name for name, count in counts.items() if rivals not in (1, count)):
        raise InputError(
            f"{key}.pairwise holds each replicate against one of the baseline's, which has "
            f"{rivals}. Give {name} as many, or make an arm with none the baseline."
        )


def _listed(given: Any, place: str) -> list[Tree]:
    """Read a list of replicates, or a list of values for each key. Those lists go together."""
    if not given:
        return []
    if isinstance(given, dict):
        lists = _flat(given)
        for key in (key for key, values in lists.items() if not isinstance(values, list)):
            raise InputError(f"{place}.{key} must be a list of values, like [a, b].")
        if len({len(values) for values in lists.values()}) > 1:
            raise InputError(
                f"{place}: {' and '.join(lists)} go together, the first with the first, so that no "
                "two replicates share a value. Give each as many."
            )
        given = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not isinstance(given, list) or not all(isinstance(one, dict) for one in given):
        raise InputError(
            f"{place} must give a list for a key, like {{prompt: [a, b]}}, or list each "
            "replicate's keys, like [{prompt: a}, {prompt: b}]."
        )
    if len(given) < 2:
        raise InputError(
            f"{place} needs at least two, to show their spread. Five is a good number."
        )
    is_shared = place == "replicates"
    return [_flat(one) if is_shared else {str(k): v for k, v in one.items()} for one in given]


def _flat(tree: Tree, above: str = "") -> Tree:
    flat: Tree = {}
    for key, value in tree.items():
        flat |= (
            _flat(value, f"{above}{key}.") if isinstance(value, dict) else {f"{above}{key}": value}
        )
    return flat


def _labels(replicates: list[Tree]) -> list[str]:
    """Name each by the values that set it apart, or by its number where those do not."""

    def shown(key: str, value: Any) -> str:
        return value if isinstance(value, str) else f"{key} {'none' if value is None else value}"

    keys = dict.fromkeys(key for one in replicates for key in one)
    telling = [
        key for key in keys if any(one.get(key) != replicates[0].get(key) for one in replicates)
    ]
    # An address or a header may hold what no report should.
    safe = [key for key in telling if not key.startswith("model.") or key in _OF_A_MODEL]
    labels = [", ".join(shown(key, one[key]) for key in safe if key in one) for one in replicates]
    fit = len(set(labels)) == len(labels) and all(0 < len(one) <= _MOST_LABEL for one in labels)
    return labels if fit else [str(number) for number in range(1, len(labels) + 1)]
