"""Finds the keys that the study's tables turn out to have no use for."""

from collections.abc import Iterator
from pathlib import Path

from evenhand.config.samples import Preprocess, Samples, Source
from evenhand.config.study import Study
from evenhand.config.unused import Reasons, Unused, unused_in_samples
from evenhand.data.samples.reading import read_samples, tables_of
from evenhand.data.tables import options_read

_IS_FOR = {"rows": "a JSON document", "sheet": "a workbook", "encoding": "a text file"}


def unread_keys(study: Study, root: Path) -> Iterator[Unused]:
    """Yield the keys of the samples and of recorded outputs that their files give no effect."""

    def of_samples(samples: Samples, key: str) -> Reasons:
        return _of_table(tables_of(samples, key)[0], root, key) | _of_files(samples, root, key)

    yield from unused_in_samples(study, of_samples)
    own = [one.shots for task in study.suite.values() for one in task.arms.values() if one.shots]
    for key, table in study.shot_tables.items():
        for name, why in _of_table(tables_of(table, key)[0], root, key).items():
            if all(getattr(shots, name) for shots in own if shots.k):
                yield Unused(f"{key}.{name}", why)
    for arm in study.arms:
        if arm.model.provider == "recorded" and arm.model.outputs:
            key = f"arms.{arm.name}.model.outputs"
            for name, why in _of_table(arm.model.outputs, root, key).items():
                yield Unused(f"{key}.{name}", why)


def _of_table(source: Source, root: Path, key: str) -> Reasons:
    return {
        name: f"it is for {kind}, and the table is not one"
        for name, kind in _IS_FOR.items()
        if getattr(source, name) is not None and name not in options_read(source, root, key)
    }


def _of_files(samples: Samples, root: Path, key: str) -> Reasons:
    # Of the whole table, so that a small `limit` is no reason to refuse a key.
    whole = samples.model_copy(update={"limit": None})

    def are_images() -> Iterator[bool]:
        rows = read_samples(whole, root, None, key=key)
        return (file.is_image for sample in rows for file in sample.files)

    reasons = {}
    if samples.base_dir is not None and next(are_images(), None) is None:
        reasons["base_dir"] = "no sample names a file"
    if samples.preprocess != Preprocess() and not any(are_images()):
        reasons["preprocess"] = "no sample has an image"
    return reasons
