"""Makes the tables that `conclude` takes: one of the samples, and one of rows for each arm.

    samples = sample_table(SampleRow("q1"), ... in manifest order)
    arms = {"old": arm_table(Row(sample_id="q1", status="ok", score=1), ...), "new": ...}
    report = conclude(RunData(protocol, samples, arms))

Rows go in as they were found, in file order. The analysis itself derives `missing`, `unknown` and
`input_mismatch`, sets unknown ids aside, and lets the last row of an id and repeat count. The
protocol's first arm is the baseline, and `protocol.judge` gives the scale; where it is None,
nothing is scored. For arms whose models may differ, `protocol.varies` holds "model".

Texts are kept as a length and a 64-bit fingerprint, so that a million rows fit in memory. A
fingerprint is 0 where the text is absent, and means nothing outside this process.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import groupby, islice
from sys import intern, maxsize
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import astuple

from evenhand.analysis.phrases import BLANK, setting
from evenhand.core.batching import batched
from evenhand.core.hashing import sha256
from evenhand.core.records.results import Part
from evenhand.core.records.rows import Row

MOST_IN_A_WORD = 500
SECONDARY = "secondary:"
_CHUNK, _FEW = 10_000, 200
_EXAMPLES, _MOST_TASKS_SHOWN = 3, 200
_NONE: Mapping[str, float | None] = {}


class SampleRow(msgspec.Struct, gc=False):
    """`columns` holds those that `protocol.metric` names in `cluster` and `breakdown`."""

    sample_id: str
    input_sha256: str | None = None
    columns: Mapping[str, Any] | None = None
    task: str | None = None
    """One of `protocol.tasks`."""
    asked: str | None = None
    """Equal just where samples have one input. It is needed only where `input_sha256` is not."""


Column = Callable[[Sequence[Any]], Any]


def _fingerprints(texts: Sequence[str | None]) -> Any:
    hashes = np.fromiter(map(hash, texts), np.int64, len(texts))
    return np.where(hashes == hash(None), 0, hashes | 1)


def _numbers(dtype: type) -> Column:
    return lambda values: np.array(values, dtype=dtype)


def _lengths(texts: Sequence[str | None]) -> Any:
    return np.array([np.nan if text is None else len(text) for text in texts], dtype=np.float32)


def _words(words: Sequence[str | None], longest: int = MOST_IN_A_WORD) -> Any:
    codes = {word: code for code, word in enumerate(dict.fromkeys((None, *words)), -1)}
    coded = np.fromiter(map(codes.__getitem__, words), np.int32, len(words))
    names = pd.Index([_short(word, longest) for word in codes if word is not None], dtype="str")
    return pd.Categorical.from_codes(coded, names, validate=False)


def _short(word: str, longest: int) -> str:
    """A label, name or column's value, which tables and findings repeat. Each stays distinct."""
    data = word.encode(errors="backslashreplace")
    text = data.decode()
    return text if len(text) <= longest else f"{text[:longest]}… {sha256(data)[:8]}"


_encode = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


def _as_json(values: Sequence[object]) -> Any:
    texts: list[str | None] = []
    for value, run in groupby(values):
        texts += [None if value is None else _encode(value).decode()] * len(list(run))
    return _words(texts, maxsize)


def _seconds(stamp: str | None) -> float:
    try:
        moment = datetime.fromisoformat(stamp or "")
    except ValueError:
        return np.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _objects(values: Sequence[object]) -> Any:
    return np.fromiter(values, dtype=object)


def _rulings(parts: Sequence[Part] | None) -> tuple[tuple[str, float], ...]:
    """The reasons are left out, since a table holds no long text."""
    return tuple((intern(one.name), one.score) for one in parts or () if one.score is not None)


def _part_scores(rows: Sequence[Sequence[Part] | None]) -> Any:
    return _objects(list(map(_rulings, rows)))


def _secondary_part_scores(rows: Sequence[Mapping[str, Sequence[Part]] | None]) -> Any:
    return _objects([row and {name: _rulings(one) for name, one in row.items()} for row in rows])


_COUNT = _numbers(np.float32)
_REAL = _numbers(np.float64)

COLUMNS: dict[str, tuple[str, Column]] = {
    "sample_id": ("sample_id", lambda ids: pd.array(ids, dtype="str")),
    "repeat": ("repeat", _numbers(np.int64)),
    "status": ("status", lambda words: _words([word or "unknown" for word in words])),
    "score": ("score", _REAL),
    "output": ("output", _fingerprints),
    "output_chars": ("output", _lengths),
    "thinking_chars": ("thinking", _lengths),
    "truncated": ("truncated", _numbers(bool)),
    "input": ("input_sha256", _fingerprints),
    "request": ("request_sha256", _fingerprints),
    "prompt": ("prompt_sha256", _fingerprints),
    "prompt_chars": ("prompt_chars", _COUNT),
    "prompt_tokens": ("prompt_tokens", _COUNT),
    "params": ("params", _as_json),
    "served_model": ("served_model", _words),
    "identity": ("identity", _as_json),
    "hardware": ("hardware", _words),
    "called_at": ("called_at", lambda stamps: _REAL([_seconds(stamp) for stamp in stamps])),
    "attempts": ("attempts", _COUNT),
    "calls": ("calls", _COUNT),
    "input_tokens": ("input_tokens", _COUNT),
    "output_tokens": ("output_tokens", _COUNT),
    "thinking_tokens": ("thinking_tokens", _COUNT),
    "cost_usd": ("cost_usd", _REAL),
    "latency_s": ("latency_s", _COUNT),
    "cap_hit": ("cap_hit", _numbers(bool)),
    "tool_uses": ("tool_uses", _COUNT),
    "tool_errors": ("tool_errors", _COUNT),
    "label": ("label", _words),
    "true_label": ("true_label", _words),
    "judged_by": ("judged_by", _words),
    "user_served": ("user_served", _words),
    "user_failed": ("user_failed", _numbers(bool)),
    "unsteady": ("unsteady", _numbers(bool)),
    "holds_reference": ("holds_reference", _numbers(bool)),
    "step_scores": ("step_scores", _objects),
    "shown_first": ("by_order", lambda pairs: _COUNT([pair and pair[0] for pair in pairs])),
    "shown_second": ("by_order", lambda pairs: _COUNT([pair and pair[1] for pair in pairs])),
}
"""Each column of an arm's table, the field of `Row` that it is made from, and how. Words are
categorical, and a number that is absent is NaN. There are more: `reason` for failures, `example`
for a few outputs, and `secondary:NAME` for each secondary judge's scores."""

SELDOM: dict[str, Column] = {
    "length": _COUNT,
    "counts": _objects,
    "ended": _objects,
    "parts": _part_scores,
    "secondary_parts": _secondary_part_scores,
}
"""The fields that get a column only where some row has them."""


_FIELDS = Row.__struct_fields__


def arm_table(rows: Iterable[Row]) -> pd.DataFrame:
    """Make the table of one arm's rows, with long texts reduced to fingerprints."""
    parts: dict[str, list[Any]] = {name: [] for name in (*COLUMNS, "reason", "example")}
    done = 0
    for fields in _by_field(rows):
        for name, (field, make) in COLUMNS.items():
            parts[name].append(_column(make, fields[field]))
        failures = zip(fields["status"], fields["reason"], strict=True)
        reasons = [why[:200] if why and status != "ok" else None for status, why in failures]
        parts["reason"].append(_column(_words, reasons))
        parts["example"].append(_words(_examples(fields)))
        for name, make in SELDOM.items():
            if type(fields[name]) is not _Absent and name not in parts:
                parts[name] = [make([None] * done)]
            if name in parts:
                parts[name].append(make(fields[name]))
        secondary = fields["secondary"]
        for name in set().union(*filter(None, secondary)):
            parts.setdefault(SECONDARY + name, [np.full(done, np.nan)])
        for name in (name.removeprefix(SECONDARY) for name in parts if name.startswith(SECONDARY)):
            parts[SECONDARY + name].append(_REAL([(one or _NONE).get(name) for one in secondary]))
        done += len(secondary)
    return pd.DataFrame({name: _joined(parts.pop(name)) for name in list(parts)}, copy=False)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Put replicates' tables one under another, numbered in the column `replicate`."""
    columns = {"replicate": np.repeat(np.arange(len(tables)), list(map(len, tables)))}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        absent = _absent(SELDOM.get(name, _REAL))
        columns[name] = _joined(
            [table[name].values if name in table else absent.repeat(len(table)) for table in tables]
        )
    return pd.DataFrame(columns, copy=False)


def _by_field(rows: Iterable[Row]) -> Iterator[dict[str, list[Any]]]:
    """Each chunk's values. A few rows are turned at a time, while the processor still has them."""
    few, first = batched(rows, _FEW), True
    while True:
        columns: dict[str, list[Any]] = {}
        done = 0
        for batch in islice(few, _CHUNK // _FEW):
            nothing = (None,) * len(batch)
            # Not strict, since a kind of Row may have further fields.
            fields = zip(_FIELDS, zip(*map(astuple, batch), strict=False), strict=False)
            for name, values in fields:
                if name in columns:
                    columns[name] += values
                elif values != nothing:
                    columns[name] = [None] * done + list(values)
            done += len(batch)
        if not (first or done):
            return
        yield dict.fromkeys(_FIELDS, _Absent([None] * done)) | columns
        first = False


class _Absent(list[None]):
    """The values of a field that no row of a chunk has, as is so of most fields."""


def _column(make: Column, values: list[Any]) -> Any:
    """Most fields are absent or alike in every row, and converting each value is what costs."""
    if values and (
        type(values) is _Absent
        or (values[0] is values[-1] and values.count(values[0]) == len(values))
    ):
        return (_absent(make) if values[0] is None else make(values[:1])).repeat(len(values))
    return make(values)


@cache
def _absent(make: Column) -> Any:
    return make([None])


def _examples(fields: Mapping[str, list[Any]]) -> list[str | None]:
    """An output beside its reference, for the first ok rows of each task: ids are `TASK/ID`."""
    examples: list[str | None] = [None] * len(fields["output"])
    seen: dict[str, int] = {}
    has_tasks = "/" in "".join(fields["sample_id"])
    for index, name in enumerate(fields["sample_id"]):
        if not has_tasks and seen.get("") == _EXAMPLES:
            break
        task = name.partition("/")[0] if "/" in name else ""
        if seen.get(task) == _EXAMPLES or fields["status"][index] != "ok":
            continue
        output, reference = fields["output"][index], fields["reference"][index]
        if output is None or len(seen) > _MOST_TASKS_SHOWN:
            break
        seen[task] = seen.get(task, 0) + 1
        beside = "" if reference is None else f" where the reference is {setting(reference)}"
        examples[index] = setting(output[:200], 120) + beside
    return examples


def sample_table(samples: Iterable[SampleRow], columns: Iterable[str] = ()) -> pd.DataFrame:
    """Make the table of the samples.

    `sample_id`, the fingerprints `input` and `asked`, `task`, and `column:NAME` as text.
    """
    names = tuple(dict.fromkeys(columns))
    parts: dict[str, list[Any]] = {}
    for chunk in _chunks(samples):
        inputs = _fingerprints([sample.input_sha256 for sample in chunk])
        asked = _fingerprints([sample.asked for sample in chunk])
        made = {
            "sample_id": pd.array([sample.sample_id for sample in chunk], dtype="str"),
            "input": inputs,
            "asked": np.where(asked, asked, inputs),
            "task": _words([sample.task for sample in chunk], maxsize),
        }
        for name in names:
            cells = [cell_text((sample.columns or {}).get(name)) for sample in chunk]
            made[f"column:{name}"] = _words(cells)
        for name, part in made.items():
            parts.setdefault(name, []).append(part)
    return pd.DataFrame({name: _joined(part) for name, part in parts.items()}, copy=False)


def cell_text(value: object) -> str:
    """Give a sample's cell as the text by which samples are grouped and sliced."""
    if value is None or value == "":
        return BLANK
    return value if isinstance(value, str) else _encode(value).decode()


def _chunks(items: Iterable[Any]) -> Iterator[list[Any]]:
    """At least one chunk, so that an empty table still has its columns."""
    chunks = batched(items, _CHUNK)
    yield next(chunks, [])
    yield from chunks


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1 and parts[0].dtype != object:
        return parts[0]
    if isinstance(parts[0], pd.Categorical):
        return pd.api.types.union_categoricals(parts)
    return pd.concat([pd.Series(part, dtype=part.dtype) for part in parts], ignore_index=True)
