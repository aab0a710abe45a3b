"""Finds the files of conf/judge/ that the samples' checks name, and makes them the study's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evenhand.config.arms import ReadGroup
from evenhand.config.judge import NAMED
from evenhand.config.study import Study
from evenhand.config.validation import study_of
from evenhand.config.yaml import Tree
from evenhand.core.errors import InputError


def study_with_named_judges(
    params: Tree, root: Path, read_group: ReadGroup, confs: Sequence[Path]
) -> tuple[Study, Tree]:
    """Return the study of these params, and the key of `effective` that lists those files.

    `confs` are the folders that `read_group` reads. A claim has none, and keeps its own list.
    """
    study, effective = study_of(params, root, read_group), params.get("effective", {})
    names = set(effective.get(NAMED, ()))
    for name in _named_in_samples(study, root):
        if any((conf / "judge" / f"{name}.yaml").is_file() for conf in confs):
            names.add(name)
    if not names:
        return study, {}
    listed = {NAMED: sorted(names)}
    return study_of(params | {"effective": effective | listed}, root, read_group), listed


def _named_in_samples(study: Study, root: Path) -> set[str]:
    names: set[str] = set()
    for measure in study.measures:
        if measure.judge is None or measure.judge.name != "checks":
            continue
        from evenhand.data.samples.reading import read_samples
        from evenhand.judges.row_checks import files_named

        column = str(measure.judge.options.get("column", "checks"))
        for task in [study.suite[measure.task]] if measure.task else study.suite.values():
            # A held-out part is set aside before the limit is drawn.
            config = task.samples
            config = config.model_copy(update={"limit": None}) if config.holdout else config
            with suppress(InputError):  # `freeze` says what is wrong with the samples.
                names.update(files_named(read_samples(config, root, None), column))
    return names
