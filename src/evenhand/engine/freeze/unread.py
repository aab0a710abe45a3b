"""Finds the keys that the study's tables turn out to have no use for."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from evenhand.config.samples import Preprocess, Samples, Source
from evenhand.config.study import Study
from evenhand.config.unused import Reasons, Unused, unused_in_samples
from evenhand.core.errors import InputError
from evenhand.data.samples.choices import option_columns
from evenhand.data.samples.reading import FIELDS, read_samples, tables_of
from evenhand.data.tables import options_read, read_table
from evenhand.data.tables.base import loosely
from evenhand.engine.freeze.forms import Form, Forms
from evenhand.engine.freeze.samples import Columns
from evenhand.engine.freeze.split import key_of

_IS_FOR = {"rows": "a JSON document", "sheet": "a workbook", "encoding": "a text file"}
_MEANT = {
    **dict.fromkeys(("id", "uid", "key", "sample"), "sample_id"),
    **dict.fromkeys(("question", "input", "query", "text", "instruction"), "prompt"),
    **dict.fromkeys(("answer", "output", "label", "target", "expected", "gold"), "reference"),
    **dict.fromkeys(("conversation", "chat"), "messages"),
    **dict.fromkeys(("image", "images"), "file"),
}
"""What other tools call our columns."""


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


def check_column_names(study: Study, root: Path, forms: Forms, columns: Columns) -> None:
    """Stop on a name in `samples.columns` that nothing reads, and that seems meant as one of ours.

    The user's own code, an application or a row's checks may read any column, so those pass.
    """
    if study.targets or any(judge.name == "checks" for judge in study.judges.values()):
        return
    for task, of_arms in forms.items():
        samples, key = study.suite[task].samples, key_of(task)
        if (sent := columns[task]) is None:
            continue
        for name, path in samples.columns.items():
            near = get_close_matches(name.lower(), FIELDS, cutoff=0.8)
            ours = _MEANT.get(name.lower()) or next(iter(near), None)
            if ours is None or name in FIELDS or name in sent:
                continue
            named = _columns_named(study, samples, of_arms.values())
            if any(loosely(str(one)) == loosely(name) for one in named):
                continue
            first = next(iter(read_table(tables_of(samples, key)[0], root, FIELDS, key=key)))
            if ours not in first.values and ours not in samples.columns:
                raise InputError(
                    f"{key}.columns: nothing reads a column called {name}. Did you mean {ours}? "
                    f"Write {{{ours}: {path}}}, or take {name} out."
                )


def _columns_named(study: Study, samples: Samples, forms: Iterable[Form]) -> Iterator[object]:
    """Yield all that may be a column's name in the config, or in a template of examples."""
    held_out = samples.holdout if isinstance(samples.holdout, dict) else ()
    yield from (samples.cluster, *option_columns(samples), *(samples.where or ()), *held_out)
    yield from (*study.metric.breakdown, *study.kept_columns)
    checkers = (arm.strategy.checker for arm in study.arms if arm.strategy.checker)
    for judge in (*study.all_judges.values(), *checkers):
        yield from _names_in(judge.options)
    for template in (one for form in forms if form.shots for one in form.templates):
        yield from _names_in(template.texts)


def _names_in(value: object) -> Iterator[str]:
    """Yield each text in a value, and each word that stands in braces in one."""
    if isinstance(value, str):
        yield value.partition(".")[0]
        yield from re.findall(r"\w+", " ".join(re.findall(r"\{[^}]*\}", value)))
    elif isinstance(value, dict | list | tuple):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _names_in(one)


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
