"""The Python API: `evenhand.run`, `evenhand.compare` and `evenhand.load`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.cli.terminal import Terminal
from evenhand.core.context import using
from evenhand.core.records.report import Requirement
from evenhand.engine.compare import inputs
from evenhand.engine.result import Compared


def run(
    config: Mapping[str, Any],
    out_dir: str | PathLike[str] | None = None,
    *,
    labels: inputs.Table | None = None,
    require: Requirement | None = None,
    fresh: bool = False,
    retry_failed: bool = False,
    yes: bool = False,
) -> Compared:
    """Run a study from a dict, with no repo, DVC or git, and return its report.

        evenhand.run({"samples": frame, "arms": {"old": old, "new": new}, "judge": "number"})

    config: the keys of conf/config.yaml. Samples may be a DataFrame, a model or a judge a
        function, and a prompt its template's text.
    out_dir: a folder for the report, and for the rows that `evenhand.load` reads.
    labels: people's scores for a random draw of the samples, as in `compare`.
    require, fresh, retry_failed, yes: the flags of `evenhand run`.

    Finished calls are kept in .evenhand/ in the current folder, so none is paid for twice.
    """
    from evenhand.api.running import run_study

    folder = None if out_dir is None else Path(out_dir).expanduser()
    with using(Terminal(yes)):
        return run_study(config, folder, labels, require, fresh, retry_failed)


def load(folder: str | PathLike[str] = ".") -> pd.DataFrame:
    """Return a finished run as a DataFrame, with a row for each arm, sample and repeat.

    With replicates there is a row for each of those too, named in the column `replicate`.

    folder: a study's, a claim's, or the `out_dir` of `evenhand.run`.
    """
    from evenhand.api.loading import load_folder

    with using(Terminal()):
        return load_folder(Path(folder).expanduser())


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
        tasks, labels, tries and replicates. One that takes NAME=VALUE is a dict, `judge` may
        be a function, and `labels` a DataFrame.

    Raises EvenhandError where the input cannot be read. An unfair comparison is a result.
    """
    with using(Terminal(yes)):
        return inputs.compare(samples, arms, manifest=manifest, out_dir=out_dir, **options)
