"""Turns a table's rows into samples."""

import hashlib
import heapq
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from evenhand.config.extract import extractor
from evenhand.config.samples import JOIN, Samples
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_json
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store
from evenhand.core.text import excerpt
from evenhand.data.samples import attachments, fields
from evenhand.data.samples.choices import (
    CHOICES,
    by_own_label,
    lettered_reference,
    option_columns,
    options_in,
    reader_of,
)
from evenhand.data.samples.logs import conversation_in, logged_reply, without_last_turn
from evenhand.data.samples.where import rows_where
from evenhand.data.tables import TableRow, read_table
from evenhand.data.tables.base import option
from evenhand.data.tables.columns import parsed
from evenhand.data.tables.fetch import local_path, source_name
from evenhand.data.tables.folder import files_under
from evenhand.data.tables.hub import hub_split
from evenhand.data.tables.hub_rows import as_configured

FIELDS = ("sample_id", "prompt", "reference", "messages", "file", "files")
_ON_THE_HUB = (
    "A label of -1 counts as blank. Choose another split, or save the whole rows as a file and "
    "give samples.path."
)


class _Draft(msgspec.Struct, gc=False):
    """A sample whose files have not been opened, since `limit` may yet leave it out."""

    sample: Sample
    file_names: tuple[str, ...]
    row: TableRow


def read_samples(
    config: Samples,
    root: Path,
    store: Store | None,
    *,
    key: str = "samples",
    gaps: bool = False,
    task_column: str | None = None,
    only: Container[str] | None = None,
) -> Iterator[Sample]:
    """Yield the samples in file order. With no store, their files are hashed as they are.

    `key` and `task_column` are as in `read_table`. `gaps` lets a row lack the input or reference
    that others have. `only` holds the ids that `limit` may draw from.
    """

    @lru_cache(maxsize=1024)  # Neighbouring samples often ask about one image.
    def load(name: str, path: Path) -> File:
        if store is None:
            return attachments.describe(name, path)
        return attachments.freeze_file(name, path, config.preprocess, store)

    base = _base_dir(config, root, key)
    drafts = _drafts(config, root, key, gaps, task_column)
    if only is not None:
        drafts = (one for one in drafts if one.sample.sample_id in only)
    for draft in _drawn(drafts, config):
        if not draft.file_names:
            yield draft.sample
            continue
        found = list(_files(draft, base, key))
        try:
            files = tuple(load(name, path) for name, path in found)
        except InputError as error:
            raise InputError(f"{draft.row.where}: {error}") from None
        yield msgspec.structs.replace(draft.sample, files=files)


def input_files(config: Samples, root: Path) -> Iterator[Path]:
    """Yield the local files that samples are read from.

    A URL or a hub's commit is pinned instead.
    """
    if config.hub and hub_split(config).has_media:
        return
    if config.url is None and config.hub is None:
        path = local_path(config, root)
        if path.is_dir():
            yield from files_under(path)
            return
        yield path
    base = _base_dir(config, root, "samples")
    drafts = _drafts(config, root, "samples", False, None)
    # To set a part aside, every row's input is hashed.
    for draft in drafts if config.holdout else _drawn(drafts, config):
        yield from (path for _, path in _files(draft, base, "samples"))


def tables_of(config: Samples, key: str) -> list[Samples]:
    """Return the table that the config names or, for a data set on the hub, its saved rows."""
    if not config.hub:
        return [config]
    return [config.model_copy(update={"path": str(hub_split(config, key).table)})]


def _base_dir(config: Samples, root: Path, key: str) -> Path:
    if config.hub and (split := hub_split(config, key)).has_media:
        return split.table.parent
    if config.base_dir is not None or not config.path:
        return root / (config.base_dir or "")
    path = local_path(config, root, key=key)
    return path if path.is_dir() else path.parent


def _files(draft: _Draft, base: Path, key: str) -> Iterator[tuple[str, Path]]:
    for name in draft.file_names:
        yield from attachments.locate(name, base, draft.row.where, option(key, "base_dir"))


def _drawn(drafts: Iterator[_Draft], config: Samples) -> Iterator[_Draft]:
    """Each id has a fixed lot, so a higher limit keeps the earlier draw and row order is moot."""
    if config.limit is None:
        return drafts

    def lot(numbered: tuple[int, _Draft]) -> bytes:
        return hashlib.sha256(f"{config.seed}:{numbered[1].sample.sample_id}".encode()).digest()

    drawn = heapq.nsmallest(config.limit, enumerate(drafts), key=lot)
    return (draft for _, draft in sorted(drawn, key=lambda numbered: numbered[0]))


def _drafts(
    config: Samples, root: Path, key: str, gaps: bool, task_column: str | None
) -> Iterator[_Draft]:
    def rows() -> Iterator[TableRow]:
        for source in sources:
            table = read_table(
                source, root, (*FIELDS, *filter(None, named)), key=key, task_column=task_column
            )
            chosen = (as_configured(row, config) for row in table) if config.hub else table
            yield from rows_where(chosen, config.where, option(key, "where"))

    def conversations() -> Iterator[tuple[TableRow, tuple[Message, ...]]]:
        for row in rows():
            messages = conversation_in(row, messages_path)
            if config.last_turn:
                messages = _with_last_turn_as_reference(row, messages, option(key, "last_turn"))
            yield row, messages

    sources = tables_of(config, key)
    if config.last_turn and config.path and local_path(config, root, key=key).is_dir():
        raise InputError(f"{config.path} is a folder, in which each file is one sample. {JOIN}")

    held_out = config.holdout if isinstance(config.holdout, dict) else ()
    named = [config.cluster, *option_columns(config), *(config.where or ()), *held_out]
    messages_path = config.columns.get("messages", "messages")
    columns_option = option(key, "columns")
    # The flag --extract is for outputs.
    extract_option = option(key, "reference_extract" if key.startswith("--") else "extract")
    extract = extractor(config.extract, extract_option) if config.extract else None
    # No template may read the reference under its other name, and no id may come from it.
    holders = [config.columns.get("reference", ""), messages_path if config.last_turn else ""]
    hidden = {*FIELDS, *(path.partition(".")[0] for path in holders)} - {config.cluster}
    if config.choices:
        answers = (
            (
                by_own_label(fields.reference_in(row, extract, extract_option), row, config),
                options_in(row, config, key),
                row.where,
            )
            for row, _ in conversations()
        )
        read_choice = reader_of(answers, config, key)
    all_or_none = _AllOrNone(_ON_THE_HUB if config.hub else "Fill it in, or remove the row.")
    uses: dict[str, int] = {}
    for row, messages in conversations():
        sample_id, file_names = fields.id_in(row), fields.file_names_in(row)
        prompt = fields.prompt_in(row, columns_option)
        reference = fields.reference_in(row, extract, extract_option)
        columns = {name: value for name, value in row.values.items() if name not in hidden}
        if config.choices:
            columns[CHOICES] = options_in(row, config, key)
            reference = by_own_label(reference, row, config)
            reference = lettered_reference(reference, columns[CHOICES], read_choice, row.where)
        has_input = bool(file_names or messages or not fields.is_blank(prompt))
        all_or_none.see("sample_id", bool(sample_id), row)
        if not gaps:
            all_or_none.see("prompt", has_input, row)
            all_or_none.see("reference", reference is not None, row)
            prompt = prompt if has_input else None  # So that no template sends an empty column.
        if config.cluster:
            _check_cluster(row, config.cluster, option(key, "cluster"))
        if sample_id in uses:
            first = next(other for other in rows() if fields.id_in(other) == sample_id)
            raise InputError(
                f"{row.where}: sample_id {excerpt(sample_id)} also stands in {first.place}. "
                "Give each sample its own id."
            )
        if sample_id:
            uses[sample_id] = 1
        else:
            others = {name: value for name, value in columns.items() if name != "reference"}
            asked = [prompt, messages, file_names, *([columns[CHOICES]] if config.choices else ())]
            sample_id = _new_id(asked if has_input else others, uses)
        yield _Draft(Sample(sample_id, prompt, reference, messages, (), columns), file_names, row)
    if not uses:
        raise InputError(
            f"{config.hub or source_name(config)} holds no samples. Add a row for each sample."
        )


def _with_last_turn_as_reference(
    row: TableRow, messages: tuple[Message, ...], name: str
) -> tuple[Message, ...]:
    """Puts the last assistant turn in the row's `reference`, and returns the turns before it.

    A row that has its reply apart keeps it, unless its conversation ends on another reply.
    """
    given = row.values.get("reference")
    has_own = not fields.is_blank(given)
    if has_own and messages and messages[-1].role != "assistant":
        return messages
    messages, last = without_last_turn(messages, row.where, name)
    if has_own and parsed(logged_reply(given, row.where)) != parsed(last):
        raise InputError(
            f"{row.where} has a reference already, and {name} would put another reply in its "
            "place. Remove one."
        )
    row.values["reference"] = last
    return messages


def _new_id(inputs: Any, uses: dict[str, int]) -> str:
    stem = sha256_json(inputs)[:12]
    uses[stem] = count = uses.get(stem, 0) + 1
    return stem if count == 1 else f"{stem}-{count}"


def _check_cluster(row: TableRow, column: str, name: str) -> None:
    if column not in row.values:
        raise InputError(f'{name}: {row.where} has no "{column}". {suggest(column, row.values)}')
    if fields.is_blank(row.values[column]):
        raise InputError(f'{row.where}: "{column}" is blank, and {name} groups by it. Fill it in.')


class _AllOrNone:
    """A field that some rows have is a slip in a row that lacks it."""

    def __init__(self, remedy: str) -> None:
        self._remedy = remedy
        self._first: dict[str, tuple[bool, TableRow]] = {}

    def see(self, field: str, present: bool, row: TableRow) -> None:
        was_present, first = self._first.setdefault(field, (present, row))
        if present != was_present:
            blank, whole = (first, row) if present else (row, first)
            raise InputError(
                f"{blank.where}: the {field} is blank, though {whole.place} has one. {self._remedy}"
            )
