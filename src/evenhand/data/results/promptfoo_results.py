"""Reads what `promptfoo eval --output` writes, as JSON or JSON Lines.

A file holds a row for each test, provider and prompt. Each provider and prompt is an arm.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.text import excerpt
from evenhand.data.results.choosing import Groups, SharedRows, cell, grouped
from evenhand.data.results.recording import Recording, Wanted, convert, first_row, raw_rows
from evenhand.data.results.result_table import is_result_column, read_reshaped
from evenhand.data.tables import TableRow

_START = re.compile(r'\s*[\[{].*"(?:evalId|promptIdx|gradingResult|namedScores)"\s*:', re.DOTALL)
_WRAPPED = re.compile(r'"results"\s*:\s*(?P<outer>\{)?')
_WHAT = "promptfoo's results"
_NAMES = ("provider.label", "provider.id", "prompt.label")
_CALL_FAILED = 2
"""Of `failureReason`. With 1, the call went well and an assertion failed."""


class _Tokens(msgspec.Struct):
    prompt: int | None = None
    completion: int | None = None


class _Response(msgspec.Struct, rename="camel"):
    output: Any = None
    error: str | None = None
    cached: bool | None = None
    finish_reason: str | None = None
    token_usage: _Tokens | None = None


class _Result(msgspec.Struct, rename="camel"):
    success: bool
    test_idx: int | None = None
    vars: dict[str, Any] | None = None
    test_case: dict[str, Any] = {}
    response: _Response | None = None
    error: str | None = None
    failure_reason: int | None = None
    named_scores: dict[str, Any] | None = None
    latency_ms: float | None = None
    cost: float | None = None

    @property
    def inputs(self) -> dict[str, Any]:
        """Without those that promptfoo adds as it runs."""
        given = self.test_case.get("vars") or self.vars or {}
        return {name: value for name, value in given.items() if not name.startswith("_")}


def read(wanted: Wanted, start: str) -> Recording | None:
    """Read promptfoo's results, or return None where the file is not one of them."""
    if not _START.match(start):
        return None
    if not wanted.source.rows and wanted.path.suffix.lower() != ".jsonl":
        wrapped = _WRAPPED.search(start)
        path = wrapped and ("results.results" if wrapped["outer"] else "results")
        found = replace(wanted, source=wanted.source.model_copy(update={"rows": path}))
    else:
        found = wanted
    found = replace(found, shelf=found.shelf or SharedRows())
    first = first_row(found)
    if "success" not in first or not first.keys() & {"promptIdx", "gradingResult", "namedScores"}:
        return None
    where, remarks = _column_of(found, "promptIdx" in first)
    # Whoever names the list of rows reads a plain table, whose scores are in `score`.
    scorer = wanted.source.columns.get("score") or ("score" if wanted.source.rows else "success")
    recording = read_reshaped(replace(found, where=where), partial(_rows, found, scorer))
    others = ("success", "score", *(first.get("namedScores") or ()))
    return replace(
        recording,
        scorer=scorer if wanted.with_scores else None,
        other_scorers=tuple(name for name in others if name != scorer),
        remarks=remarks,
    )


def _column_of(wanted: Wanted, numbered: bool) -> tuple[dict[str, str], tuple[str, ...]]:
    """Which provider and prompt is this arm: as `--where` says, or by its name, or by its turn."""
    keys = ("promptIdx",) if numbered else _NAMES
    columns = grouped(raw_rows(wanted), keys)
    if numbered:
        columns = dict(sorted(columns.items(), key=lambda item: (len(item[0][0]), item[0])))
    if len(columns) == 1:
        return dict(wanted.where), ()
    named = {arm: _named(columns, arm) for arm in wanted.sharing}
    if all(len(found) == 1 for found in named.values()):
        [key] = named[wanted.arm]
    elif len(columns) == len(wanted.sharing) and not any(named.values()):
        key = list(columns)[wanted.sharing.index(wanted.arm)]
    else:
        listed = "".join(
            f"\n  {keys[0]}={key[0]}: {_about(rows[0])}" if numbered else f"\n  {_about(rows[0])}"
            for key, rows in columns.items()
        )
        flags = " ".join(f"--where {wanted.arm}:{name}=..." for name in keys[-2:])
        raise InputError(
            f"{wanted.path} holds {len(columns)} pairs of a provider and a prompt. Say which is "
            f"{wanted.arm}, with {flags}{listed}"
        )
    chosen = dict(zip(keys, key, strict=True))
    about = _about(columns[key][0]) or f"promptIdx {key[0]}"
    return {**wanted.where, **chosen}, (f"{wanted.arm} is {about} in {wanted.path.name}.",)


def _named(columns: Groups, arm: str) -> list[tuple[str, ...]]:
    """An arm may leave out the `openai:` of a provider's id."""
    return [
        key
        for key, rows in columns.items()
        if any(f":{cell(rows[0].values, name)}".endswith(f":{arm}") for name in _NAMES)
    ]


def _about(row: TableRow) -> str:
    label, provider, prompt = (cell(row.values, name) for name in _NAMES)
    return " with ".join(filter(None, (label or provider, prompt and excerpt(prompt))))


def _rows(
    wanted: Wanted, scorer: str, rows: Iterator[TableRow]
) -> Iterator[tuple[TableRow, dict[str, Any]]]:
    results = [(row, convert(row.values, _Result, row.where, _WHAT)) for row in rows]
    results.sort(key=lambda each: each[1].test_idx or 0)
    # promptfoo gives each repeat of a test a number of its own.
    tests: dict[object, list[tuple[TableRow, _Result]]] = {}
    for row, result in results:
        same = _hash([result.inputs, result.test_case.get("assert")]) if result.inputs else None
        tests.setdefault(same or row.position, []).append((row, result))
    for number, repeats in enumerate(tests.values()):
        for repeat, (row, result) in enumerate(repeats):
            renumbered = len(tests) < len(results) or result.test_idx is None
            ours = _columns(row, result) | {"repeat": repeat}
            ours["sample_id"] = number if renumbered else result.test_idx
            if scorer == "success":
                ours["score"] = result.success
            if result.inputs and not wanted.with_samples:
                ours["input_sha256"] = _hash(result.inputs)
            yield row, ours


def _columns(row: TableRow, result: _Result) -> dict[str, Any]:
    response = result.response or _Response()
    theirs = (result.test_case.get("metadata") or {}) | result.inputs | (result.named_scores or {})
    # `error` also says which assertion failed, and that is a wrong answer like any other.
    unanswered = result.failure_reason is None and response.output is None
    failed = response.error or unanswered or result.failure_reason == _CALL_FAILED
    ours = {name: value for name, value in theirs.items() if not is_result_column(name)} | {
        "prompt": cell(row.values, "prompt.raw"),
        "model": cell(row.values, "provider.id"),
        "output": response.output,
        "finish_reason": response.finish_reason,
        "error": (response.error or result.error or "no response") if failed else None,
        "cost_usd": result.cost,
    }
    # What came from promptfoo's cache has the cache's time, and no tokens.
    if not response.cached:
        tokens = response.token_usage or _Tokens()
        ours |= {"input_tokens": tokens.prompt, "output_tokens": tokens.completion}
        ours["latency_s"] = None if result.latency_ms is None else result.latency_ms / 1000
    return ours


def _hash(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())
