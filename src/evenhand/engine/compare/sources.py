"""Works out which of a comparison's options are meant for which file."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from evenhand.config.samples import Samples, Source
from evenhand.core.errors import InputError, suggest
from evenhand.data.results.choosing import SharedRows
from evenhand.data.results.recording import Wanted
from evenhand.data.results.result_table import RESULT_COLUMNS
from evenhand.engine.compare.options import Options

SAMPLES, RESULTS, LABELS = "samples", "results", "labels"
"""Beside an arm's name, what may stand before the colon of an option."""


def wanted_of(
    results: Mapping[str, Path], options: Options, *, with_scores: bool, with_samples: bool
) -> dict[str, Wanted]:
    """Say what to read of each arm's file. `with_samples` says that the samples have their own."""
    shared = {"sample_id", options.tasks, *RESULT_COLUMNS}
    columns = {
        name: column
        for name, column in options.columns.items()
        if ":" not in name and (name in shared or not with_samples)
    }
    if options.score and with_scores:
        columns["score"] = options.score
    wanted, shelf = {}, SharedRows()
    by_file: dict[Path, list[Wanted]] = {}
    for arm, path in results.items():
        if not path.exists():
            raise InputError(f"--arm {arm}: {path} does not exist. Check the path.")
        wanted[arm] = Wanted(
            source=_source(path, options, (RESULTS, arm), columns),
            arm=arm,
            score=options.score,
            with_scores=with_scores,
            with_samples=with_samples,
            aggregate=options.aggregate,
            task_column=options.tasks,
            where=_scoped(options.where, ("", RESULTS, arm)),
            sharing=(arm,),
        )
        by_file.setdefault(path.resolve(), []).append(wanted[arm])
    for readers in (readers for readers in by_file.values() if len(readers) > 1):
        alike: dict[str, list[str]] = {}
        for one in readers:
            alike.setdefault(repr((one.source, one.where)), []).append(one.arm)
        for arms in map(tuple, alike.values()):
            wanted |= {arm: replace(wanted[arm], sharing=arms, shelf=shelf) for arm in arms}
    return wanted


def samples_source(path: Path, options: Options) -> Samples:
    """Say how to read the file of samples."""
    columns = {
        name: column
        for name, column in options.columns.items()
        if ":" not in name and name not in RESULT_COLUMNS
    }
    source = _source(path, options, (SAMPLES,), columns)
    return Samples(
        **source.model_dump(),
        extract=options.reference_extract,
        last_turn=options.last_turn,
        base_dir=options.base_dir,
        cluster=options.cluster,
    )


def labels_source(path: Path, options: Options) -> Wanted:
    """Say how to read the file of labels.

    People save labels in a form of their own, so no other file's column names apply.
    """
    source = _source(path, options, (LABELS,), {})
    return Wanted(source=source, where=_scoped(options.where, (LABELS,)))


def check_names(arms: Collection[str], options: Options) -> None:
    """Refuse a reserved name for an arm, and an option for a file that is not there."""
    for arm in arms:
        if not arm.strip() or arm in (SAMPLES, RESULTS) or (arm == LABELS and options.labels):
            raise InputError(f'--arm: an arm cannot be named "{arm}". Choose another name.')
    for arm in options.arm_extract.keys() - set(arms):
        raise InputError(f'--arm-extract: there is no arm "{arm}". {suggest(arm, arms)}')
    for arm in {*options.repeat_of, *options.repeat_of.values()} - set(arms):
        raise InputError(f'--repeat-of: there is no arm "{arm}". {suggest(arm, arms)}')
    tables = dict.fromkeys(("", RESULTS, *[LABELS] * bool(options.labels), *arms))
    for flag in ("columns", "encoding", "sheet", "rows", "where"):
        known = tables if flag == "where" else tables | {SAMPLES: None}
        for value in getattr(options, flag):
            if (scope := value.rpartition(":")[0]) not in known:
                advice = suggest(scope, filter(None, known))
                raise InputError(f'--{flag} {value}: "{scope}" names no file for it. {advice}')


def _source(
    path: Path, options: Options, scopes: tuple[str, ...], columns: Mapping[str, str]
) -> Source:
    """Say how to read one file. `scopes` run from the widest to the narrowest, which wins."""

    def chosen(values: Iterable[str], applies_unscoped: bool) -> str | None:
        by_scope = {scope: value for scope, _, value in (each.rpartition(":") for each in values)}
        order = (*reversed(scopes), *([""] if applies_unscoped else []))
        return next((by_scope[scope] for scope in order if scope in by_scope), None)

    suffix = path.suffix.lower()
    unscoped = LABELS not in scopes or not options.labels
    return Source(
        path=str(path),
        columns={**columns, **_scoped(options.columns, scopes)},
        encoding=chosen(options.encoding, True),
        sheet=chosen(options.sheet, unscoped and suffix in (".xlsx", ".xlsm")),
        rows=chosen(options.rows, unscoped and suffix == ".json"),
    )


def _scoped(pairs: Mapping[str, str], scopes: tuple[str, ...]) -> dict[str, str]:
    parted = [(*key.rpartition(":")[::2], value) for key, value in pairs.items()]
    return {name: value for scope in scopes for own, name, value in parted if own == scope}
