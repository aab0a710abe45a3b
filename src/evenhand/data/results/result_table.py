"""Reads results from a table in any format, our own results.jsonl among them."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from evenhand.core.errors import InputError
from evenhand.core.records.calls import Identity
from evenhand.core.records.messages import Message
from evenhand.core.records.results import Result
from evenhand.core.records.rows import FAILED, Row, row_of
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import calls_in
from evenhand.data.results.by_input import input_columns, with_ids
from evenhand.data.results.draws import one_row_a_draw
from evenhand.data.results.finish_reasons import take_finish_reason
from evenhand.data.results.recording import Recording, Wanted, ambiguous, as_score
from evenhand.data.tables import TableRow, as_text, read_table
from evenhand.data.tables.base import loosely
from evenhand.data.tables.numbers import Ambiguous, as_number, decimal_mark

_ABSENT = object()
_MOST = 2**53
_FOOTERS = ("total", "totals", "grand total", "average", "mean", "合计", "总计", "平均", "```")


class FullRow(Row, kw_only=True, gc=False):
    """A row with more for a judge to read: its extras, or its steps, files and tool calls."""

    result: Result | None = None
    extras: dict[str, Any] = msgspec.field(default_factory=dict)


def _word(value: Any) -> str | None:
    return as_text(value) or None


def _whole_text(value: Any) -> str:
    return value if isinstance(value, str) else as_text(value)


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _count(value: Any) -> int:
    if not (number := _number(value)).is_integer() or abs(number) >= _MOST:
        raise ValueError
    return int(number)


def _flag(value: Any) -> bool:
    return bool(("false", "true", "0", "1").index(str(value).lower()) % 2)


def _object(value: Any) -> dict[str, Any] | None:
    if not isinstance(value := _typed(value), dict):
        raise ValueError
    return value or None


def _typed(value: Any) -> Any:
    """Return the number or object that a CSV cell holds as text, and any other cell as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    **dict.fromkeys(("status", "reason", "served_model", "called_at", "hardware"), (_word, "text")),
    **dict.fromkeys(("input_sha256", "request_sha256", "prompt_sha256"), (_word, "text")),
    **dict.fromkeys(("repeat", "attempts", "calls", "prompt_tokens"), (_count, "a whole number")),
    **dict.fromkeys(
        ("input_tokens", "output_tokens", "thinking_tokens"), (_count, "a whole number")
    ),
    **dict.fromkeys(("cost_usd", "latency_s"), (_number, "a number")),
    **dict.fromkeys(("truncated", "cap_hit"), (_flag, "true or false")),
    "thinking": (as_text, "text"),
    "params": (_object, 'a JSON object such as {"temperature": 0}'),
    "identity": (lambda value: msgspec.convert(_typed(value), Identity), "a JSON object"),
}
"""The fields of a Row that a column of the same name fills, and what each must be."""

_PARAMS = ("temperature", "top_p", "top_k", "max_tokens", "seed")
RESULT_COLUMNS = frozenset(
    {*_READERS, *_PARAMS, "output", "score", "error", "model", "finish_reason", "usage", "extras"}
    | {"tool_calls"}
)
"""The columns that only results have."""
_LOOSE_COLUMNS = frozenset(map(loosely, RESULT_COLUMNS))
_ARM_COLUMN = re.compile(
    r"arm|model|system|variant|version|provider|run|method|config|experiment|condition|checkpoint"
    r"|name|prompt.|strategy|engine|llm|setting",
    re.IGNORECASE,
)
_NUMBERS = (_number, _count)
_FRACTIONS = ("score", "cost_usd", "latency_s", "temperature", "top_p")
_PER_DRAW = RESULT_COLUMNS | {"stop_reason", "done_reason", "output_file"}
_OF_A_RESULT = ("steps", "files", "tool_calls", "transcript", "logprobs")
"""The columns that a judge reads from a whole Result."""
_ROWS_SEARCHED = 1000
_EXPECTED = ("sample_id", "prompt", "reference", "output_file", *sorted(RESULT_COLUMNS))
_PLAIN = frozenset({"sample_id", *_READERS})
"""The columns that need no more than to be copied, where they have the right type."""


Reshape = Callable[[Iterator[TableRow]], Iterator[tuple[TableRow, dict[str, Any]]]]
"""Gives each row of a tool's own layout, with what it holds under our names."""


class ResultTable:
    """A table of results, read as Rows. `key` is where the user named it, for errors."""

    def __init__(
        self, wanted: Wanted, root: Path, key: str, reshape: Reshape | None = None
    ) -> None:
        self._wanted, self._root, self._key, self._reshape = wanted, root, key, reshape

    def cells(self) -> Iterator[TableRow]:
        """Yield the table's rows, under our column names."""
        return read_table(
            self._wanted.source,
            self._root,
            _EXPECTED,
            key=self._key,
            prepare=self._reshaped if self._reshape else self._wanted.chosen,
            task_column=self._wanted.task_column,
        )

    def draws(self, rows: Iterator[TableRow]) -> Iterator[TableRow]:
        """Yield a row for each draw that these rows hold."""
        return one_row_a_draw(rows, _PER_DRAW, self._wanted.with_scores)

    def row(self, found: TableRow, sample_id: str | None = None) -> Row:
        """Make a Row of one row of the table."""
        values, wanted = found.values, self._wanted
        score, output = values.pop("score", None), values.pop("output", _ABSENT)
        if type(output) is dict and output.get("role") == "assistant" and output.get("tool_calls"):
            values["tool_calls"] = output["tool_calls"]
            output = output.get("content") or ""
        typed = _as_typed(values)
        row = typed or _coerced(found, sample_id or _sample_id(found), self._mark)
        if wanted.with_scores and score is not None:
            row.score = as_score(score, found.where, self._mark if type(score) is str else None)
        if output and type(output) is str:
            row.output = output
        elif output is not _ABSENT:
            # A sheet cannot tell an empty output from one that was not kept, but a score can.
            row.output = _whole_text(output) or ("" if row.score is None else None)
        if not typed and any(map(values.get, _OF_A_RESULT)):
            row = _with_result(row, found)
        return _with_extras(row, found) if wanted.with_extras else row

    @cached_property
    def _mark(self) -> str | None:
        rows = islice(self.draws(self.cells()), _ROWS_SEARCHED)
        return decimal_mark(row.values.get(name) for row in rows for name in _FRACTIONS)

    def _reshaped(self, rows: Iterator[TableRow]) -> Iterator[TableRow]:
        """Yield a tool's rows in our shape.

        Its nested objects may hold an API key, so only those stay that `columns` leads into.
        """
        assert self._reshape
        paths = self._wanted.source.columns.values()
        entered = {path.partition(".")[0] for path in paths if "." in path}
        for row, ours in self._reshape(self._wanted.chosen(rows)):
            plain = {
                name: value
                for name, value in row.values.items()
                if name in paths or not isinstance(value, dict | list)
            }
            nested = {name: row.values[name] for name in entered if name in row.values}
            values = plain | ours | nested
            yield TableRow(row.table, row.position, values)


def read_table_of_results(wanted: Wanted) -> Recording:
    """Read an arm's results from a table, which may hold other arms' too."""
    recording = read_reshaped(own := with_own_rows(wanted))
    for column in own.where.keys() - wanted.where.keys():
        remark = f"Each arm has the rows of {wanted.path.name} whose {column} is its name."
        return replace(recording, remarks=(remark, *recording.remarks))
    return recording


def with_own_rows(wanted: Wanted) -> Wanted:
    """Narrow an arm down to its own rows, where its table has a column that names each arm."""
    column = _column_of_arms(wanted)
    return replace(wanted, where={**wanted.where, column: wanted.arm}) if column else wanted


def read_reshaped(wanted: Wanted, reshape: Reshape | None = None) -> Recording:
    """Read a table of results, whose rows `reshape` may first put into our shape."""
    table = ResultTable(wanted, Path(), "--arm", reshape)
    first = None if reshape else next(table.cells(), None)
    inputs = input_columns(first.values) if first else ()

    def cells() -> Iterator[TableRow]:
        return with_ids(table.cells(), inputs, wanted.ids) if inputs else table.cells()

    remarks = []
    if inputs:
        remarks.append(f"Rows with no sample_id are matched by their {' and '.join(inputs)}.")
    if first and len(list(table.draws(iter([first])))) > 1:
        remarks.append("A list of outputs or scores is read as the sample's draws.")
    return Recording(
        source=str(wanted.path),
        rows=lambda: map(table.row, table.draws(cells())),
        samples=lambda: map(_sample, cells()) if wanted.with_samples else _samples(cells()),
        cells=None if reshape else lambda: table.draws(cells()),
        lacks_ids=bool(inputs),
        remarks=tuple(remarks),
    )


def is_result_column(name: str) -> bool:
    """Return whether a column's name, in any spelling, is one that results have."""
    return loosely(name) in _LOOSE_COLUMNS


def _column_of_arms(wanted: Wanted) -> str | None:
    """In a table that several arms read alike, the column that holds the name of each."""
    if not wanted.shelf or len(wanted.sharing) < 2:
        return None
    shelf, source = wanted.shelf, wanted.source
    found = []

    def search(rows: Iterator[TableRow]) -> Iterator[TableRow]:
        for first in shelf.groups(source, rows, ()).get((), [])[:1]:
            # Arms named a and b must not be told apart by answers that are a or b.
            for name in filter(_ARM_COLUMN.search, first.values):
                groups = shelf.groups(source, rows, (name,))
                if all((arm,) in groups for arm in wanted.sharing):
                    found.append(name)
        yield from ()

    list(read_table(source, Path(), _EXPECTED, key="--arm", prepare=search))
    return next(iter(found), None)


def _sample_id(row: TableRow) -> str:
    if sample_id := _word(row.values.get("sample_id")):
        return sample_id
    raise InputError(
        f"{row.where} has no sample_id; its columns are {', '.join(row.values)}. Fill it in, or "
        "name the column that holds it: --columns results:sample_id=NAME."
    )


def _samples(rows: Iterator[TableRow]) -> Iterator[Sample]:
    row = None
    for row in rows:
        yield _sample(row)
    # With no samples file to hold the ids against, a sheet's totals would count as a sample.
    if row and (last := _sample_id(row)).casefold().rstrip(":") in _FOOTERS:
        raise InputError(
            f'{row.where}: "{last}" looks like a footer. Remove the row or, if it is a sample, '
            "list the samples in --samples."
        )


def _sample(row: TableRow) -> Sample:
    reference = row.values.get("reference")
    return Sample(
        _sample_id(row),
        prompt=_whole_text(row.values.get("prompt")) or None,
        reference=reference if isinstance(reference, list | dict) else as_text(reference) or None,
        columns={name: value for name, value in row.values.items() if name not in RESULT_COLUMNS},
    )


def _as_typed(values: dict[str, Any]) -> Row | None:
    """Convert a row whose cells have the right types already, which is faster. Else give None."""
    if not _PLAIN.issuperset(values) or "" in values.values():
        return None
    try:
        row = msgspec.convert(values, Row)
    except msgspec.ValidationError:
        return None
    row.sample_id, row.status = row.sample_id.strip(), row.status and row.status.strip()
    if not row.params:
        row.params = None
    return row if row.sample_id and 0 <= row.repeat < _MOST else None


def _coerced(found: TableRow, sample_id: str, mark: str | None) -> Row:
    row, values = Row(sample_id=sample_id), found.values
    if isinstance(usage := _typed(values.get("usage")), dict):
        counts = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
        values = {
            **{ours: usage.get(ours, usage.get(theirs)) for ours, theirs in counts.items()},
            "thinking_tokens": usage.get("thinking_tokens"),
            **values,
        }
    for name, value in values.items():
        if name in _READERS and value is not None and value != "":
            read, kind = _READERS[name]
            try:
                setattr(row, name, read(as_number(value, mark) if read in _NUMBERS else value))
            except Ambiguous:
                raise ambiguous(found.where, name, value) from None
            except (ValueError, TypeError, OverflowError, msgspec.ValidationError):
                raise InputError(
                    f"{found.where}: {name} is {excerpt(str(value))}, which is not {kind}. "
                    "Correct it, or rename the column if it means something else."
                ) from None
    if row.params is None:
        sent = (name for name in _PARAMS if values.get(name) not in (None, ""))
        row.params = {name: _param(values[name], mark) for name in sent} or None
    if "prompt" in values and (prompt := _whole_text(values["prompt"])):
        row.prompt_sha256, row.prompt_chars = prompt, len(prompt)
    if "model" in values and row.served_model is None:
        row.served_model = _word(values["model"])
    if "finish_reason" in values or "stop_reason" in values or "done_reason" in values:
        take_finish_reason(row, values)
    if values.get("error") and (error := _word(values["error"])) and error.lower() != "false":
        row.reason = FAILED + error
    return row


def _param(value: Any, mark: str | None) -> Any:
    if isinstance(value := _typed(value), str):
        with suppress(ValueError):
            return _number(as_number(value, mark))
    return value


def _with_extras(row: Row, found: TableRow) -> Row:
    """Add a row's extras: its `extras`, its columns `extras.KEY`, and any that are not ours."""
    extras = {
        name.removeprefix("extras."): value
        for name, value in found.values.items()
        if name not in _EXPECTED or name == "tool_calls"
    }
    if (given := found.values.get("extras")) not in (None, ""):
        nested = _typed(given)
        extras |= nested if isinstance(nested, dict) else {"extras": given}
    if not extras:
        return row
    full = row if isinstance(row, FullRow) else FullRow(**msgspec.structs.asdict(row))
    full.extras = extras
    return full


def _with_result(row: Row, found: TableRow) -> Row:
    """Add the Result that a judge reads: all of one that we wrote, or else its calls and turns."""
    values = found.values
    if "called_at" in values or values.get("steps") or values.get("files"):
        with suppress(msgspec.ValidationError):
            result = msgspec.convert({**values, "output": row.output or ""}, Result)
            full = FullRow(**msgspec.structs.asdict(row_of(result)), result=result)
            full.score = row.score
            return full
    given, turns = _typed(values.get("tool_calls")), tuple[Message, ...]()
    if (calls := calls_in(given)) is None and given and not row.output and row.score is None:
        raise InputError(
            f"{found.where}: tool_calls is {excerpt(as_text(given))}, which holds no calls. Write "
            'it like [{"name": "refund", "arguments": {"order": 7}}], or rename the column.'
        )
    with suppress(msgspec.ValidationError):
        turns = msgspec.convert(_typed(values.get("transcript")), tuple[Message, ...])
    if not (calls or turns):
        return row
    result = Result(
        sample_id=row.sample_id,
        repeat=row.repeat,
        status="ok",
        output=row.output or "",
        tool_calls=calls or msgspec.UNSET,
        transcript=turns or msgspec.UNSET,
    )
    full = FullRow(**msgspec.structs.asdict(row), result=result)
    full.length = row_of(result).length
    return full
