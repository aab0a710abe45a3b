"""The Python API: `evenhand.run`, `evenhand.compare` and `evenhand.load`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from evenhand.cli.terminal import Terminal
from evenhand.core.context import using
from evenhand.engine.compare import inputs
from evenhand.engine.result import Compared


def compare(
    samples: inputs.Table | None = None,
    arms: Mapping[str, inputs.Table] | None = None,
    *,
    manifest: str | PathLike[str] | None = None,
    out_dir: str | PathLike[str] | None = None,
    yes: bool = False,
    **options: Any,
) -> Compared:
    """Say which arm is better, and whether the comparison was fair.

        evenhand.compare(samples, {"old": old, "new": "new.jsonl"}, judge="number")

    samples: `sample_id`, and as needed `prompt`, `reference` and other columns. Leave it out
        where the results carry their samples.
    arms: each arm's results, the baseline first: `sample_id`, and `output` or `score`.
    options: the flags of `evenhand compare`, such as judge, extract, varies, margin, secondary,
        tasks, labels, columns, score and range. One that takes NAME=VALUE is a dict, `judge` may
        be a function, and `labels` a DataFrame.

    Raises InputError where the input cannot be read. An unfair comparison is a result.
    """
    with using(Terminal(yes)):
        return inputs.compare(samples, arms, manifest=manifest, out_dir=out_dir, **options)
