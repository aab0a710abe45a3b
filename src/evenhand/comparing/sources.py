"""Which reader takes a file, and which of the options are meant for it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from evenhand.comparing.options import Options
from evenhand.config.samples import Samples, Source
from evenhand.errors import InputError, suggest
from evenhand.imports import read_log
from evenhand.imports.recording import Recording
from evenhand.imports.result_table import RESULT_COLUMNS, read_result_table

SAMPLES, RESULTS = "samples", "results"
"""Beside an arm's name, what may stand before the colon of an option."""


def open_results(
    arm: str, path: Path, options: Options, *, with_scores: bool, with_samples: bool
) -> Recording:
    """`with_samples` says that the samples have a file of their own."""
    if not path.exists():
        raise InputError(f"--arm {arm}: {path} does not exist. Check the path.")
    if log := read_log(path, options.score, with_scores):
        return log
    columns = {
        name: column
        for name, column in options.columns.items()
        if ":" not in name and (name in RESULT_COLUMNS or name == "sample_id" or not with_samples)
    }
    if options.score and with_scores:
        columns["score"] = options.score
    source = _source(path, options, (RESULTS, arm), columns)
    return read_result_table(source, with_scores)


def samples_source(path: Path, options: Options) -> Samples:
    columns = {
        name: column
        for name, column in options.columns.items()
        if ":" not in name and name not in RESULT_COLUMNS
    }
    source = _source(path, options, (SAMPLES,), columns)
    return Samples(
        **source.model_dump(),
        extract=options.reference_extract,
        base_dir=options.base_dir,
        cluster=options.cluster,
    )


def check_names(arms: Collection[str], options: Options) -> None:
    for arm in arms:
        if not arm.strip() or arm in (SAMPLES, RESULTS):
            raise InputError(f'--arm: an arm cannot be named "{arm}". Choose another name.')
    for arm in options.arm_extract.keys() - set(arms):
        raise InputError(f'--arm-extract: there is no arm "{arm}". {suggest(arm, arms)}')
    for arm in {*options.repeat_of, *options.repeat_of.values()} - set(arms):
        raise InputError(f'--repeat-of: there is no arm "{arm}". {suggest(arm, arms)}')
    known = ("", SAMPLES, RESULTS, *arms)
    scoped = {"columns": options.columns, "encoding": options.encoding, "sheet": options.sheet}
    for flag, values in (scoped | {"rows": options.rows}).items():
        for value in values:
            if (scope := value.rpartition(":")[0]) not in known:
                advice = suggest(scope, known[1:])
                raise InputError(f'--{flag} {value}: "{scope}" names no file. {advice}')


def _source(
    path: Path, options: Options, scopes: tuple[str, ...], columns: dict[str, str]
) -> Source:
    """`scopes` run from the widest to the narrowest, which wins."""

    def chosen(values: Iterable[str], applies_unscoped: bool) -> str | None:
        by_scope = {scope: value for scope, _, value in (each.rpartition(":") for each in values)}
        order = (*reversed(scopes), *([""] if applies_unscoped else []))
        return next((by_scope[scope] for scope in order if scope in by_scope), None)

    for scope in scopes:
        for key, column in options.columns.items():
            if key.rpartition(":")[0] == scope:
                columns[key.rpartition(":")[2]] = column
    suffix = path.suffix.lower()
    return Source(
        path=str(path),
        columns=columns,
        encoding=chosen(options.encoding, True),
        sheet=chosen(options.sheet, suffix in (".xlsx", ".xlsm")),
        rows=chosen(options.rows, suffix == ".json"),
    )
