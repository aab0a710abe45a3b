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
from evenhand.data.results.promptfoo_params import configs_for, params_of, providers_in
from evenhand.data.results.recording import Recording, Wanted, convert, first_row, raw_rows
from evenhand.data.results.result_table import is_result_column, read_reshaped
from evenhand.data.tables import TableRow

_START = re.compile(r'\s*[\[{].*"(?:evalId|promptIdx|gradingResult|namedScores)"\s*:', re.DOTALL)
_WRAPPED = re.compile(r'"results"\s*:\s*(?P<outer>\{)?')
_WHAT = "promptfoo's results"
_NAMES = ("provider.label", "provider.id", "prompt.label")
_CALL_FAILED = 2
"""Of `failureReason`. With 1, the call went well and an assertion failed."""
_CRASHED = (
    "Custom function threw error",
    "Python code execution failed",
    "Ruby code execution failed",
)
"""How the reason starts where an assertion's own code raised. Nothing else marks that."""
_CSV_COLUMN = re.compile(r'(?:^|,)"?\[[^\]\n]{1,200}\] ')
_CSV_VERDICT = re.compile(r',"?(?:\[(?:PASS|FAIL|ERROR)\]|Grader Reason)')


class _Tokens(msgspec.Struct):
    prompt: int | None = None
    completion: int | None = None


class _Response(msgspec.Struct, rename="camel"):
    output: Any = None
    error: str | None = None
    cached: bool | None = None
    finish_reason: str | None = None
    token_usage: _Tokens | None = None


class _Grading(msgspec.Struct, rename="camel"):
    reason: Any = None
    metadata: dict[str, Any] | None = None
    component_results: "list[_Grading | None] | None" = None

    @property
    def fault(self) -> str | None:
        """Why a grader or an assertion gave no ruling, if one broke."""
        reason = str(self.reason or "no reason was given")
        if (self.metadata or {}).get("graderError") or reason.startswith(_CRASHED):
            return f"promptfoo's grader failed: {excerpt(reason, 200)}"
        faults = (part.fault for part in self.component_results or () if part)
        return next(filter(None, faults), None)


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
    grading_result: _Grading | None = None

    @property
    def inputs(self) -> dict[str, Any]:
        """The test's variables, without those that promptfoo adds as it runs."""
        given = self.test_case.get("vars") or self.vars or {}
        return {name: value for name, value in given.items() if not name.startswith("_")}


def read(wanted: Wanted, start: str) -> Recording | None:
    """Read promptfoo's results, or return None where the file is not one of them."""
    if not _START.match(start):
        _check_is_not_csv(wanted, start)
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
    config = _config_of(found, where)
    recording = read_reshaped(replace(found, where=where), partial(_rows, found, scorer, config))
    others = ("success", "score", *(first.get("namedScores") or ()))
    return replace(
        recording,
        scorer=scorer if wanted.with_scores else None,
        other_scorers=tuple(name for name in others if name != scorer),
        remarks=remarks,
    )


def _check_is_not_csv(wanted: Wanted, start: str) -> None:
    header = start.partition("\n")[0]
    if not wanted.source.columns and _CSV_COLUMN.search(header) and _CSV_VERDICT.search(start):
        raise InputError(
            f"{wanted.path} is promptfoo's CSV, which leaves out what a comparison needs. Give "
            "its JSON: promptfoo eval --output results.json"
        )


def _config_of(wanted: Wanted, where: dict[str, str]) -> Any:
    """The config of this arm's provider, or None where the file does not show which it is."""
    providers = providers_in(wanted.path)
    first = next(raw_rows(replace(wanted, where=where)), None) if providers else None
    if first is None:
        return None
    configs = configs_for(providers, first.values)
    if len(configs) < 2:
        return next(iter(configs), None)
    # Providers of one name are told apart by their turn, as each takes all the prompts in order.
    keys = ("provider.label", "provider.id", "promptIdx")
    ours = tuple(cell(first.values, key) for key in keys)
    alike = [
        key for key in grouped(raw_rows(replace(wanted, where={})), keys) if key[:2] == ours[:2]
    ]
    alike.sort(key=lambda key: (len(key[2]), key))
    if len(alike) % len(configs):
        return None
    return configs[alike.index(ours) * len(configs) // len(alike)]


def _column_of(wanted: Wanted, numbered: bool) -> tuple[dict[str, str], tuple[str, ...]]:
    """Find this arm's provider and prompt: by `--where`, by the arm's name, or by its place."""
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
    """Return the columns that an arm names: by label first, or by id with or without `openai:`."""
    for name in _NAMES:
        names = {key: f":{cell(rows[0].values, name)}" for key, rows in columns.items()}
        if found := [key for key in columns if names[key].endswith(f":{arm}")]:
            return found
    return []


def _about(row: TableRow) -> str:
    label, provider, prompt = (cell(row.values, name) for name in _NAMES)
    return " with ".join(filter(None, (label or provider, prompt and excerpt(prompt))))


def _rows(
    wanted: Wanted, scorer: str, config: Any, rows: Iterator[TableRow]
) -> Iterator[tuple[TableRow, dict[str, Any]]]:
    results = [(row, convert(row.values, _Result, row.where, _WHAT)) for row in rows]
    if wanted.with_scores and scorer in ("success", "score"):
        _check_has_assertions(wanted, [result for _, result in results])
    results.sort(key=lambda each: each[1].test_idx or 0)
    # promptfoo gives each repeat of a test a number of its own.
    tests: dict[object, list[tuple[TableRow, _Result]]] = {}
    for row, result in results:
        same = _hash([result.inputs, result.test_case.get("assert")]) if result.inputs else None
        tests.setdefault(same or row.position, []).append((row, result))
    for number, repeats in enumerate(tests.values()):
        for repeat, (row, result) in enumerate(repeats):
            renumbered = len(tests) < len(results) or result.test_idx is None
            ours = _columns(row, result) | {
                "repeat": repeat,
                "params": params_of(config, row.values),
            }
            # A pass stands, and so does the output where another judge is to score it.
            if wanted.with_scores and not (result.success and scorer == "success"):
                ours["error"] = ours["error"] or (result.grading_result or _Grading()).fault
            ours["sample_id"] = number if renumbered else result.test_idx
            if scorer == "success":
                ours["score"] = result.success
            if result.inputs and not wanted.with_samples:
                ours["input_sha256"] = _hash(result.inputs)
            yield row, ours


def _check_has_assertions(wanted: Wanted, results: list[_Result]) -> None:
    gradings = [result.grading_result for result in results if result.grading_result]
    if gradings and all(grading.reason == "No assertions" for grading in gradings):
        raise InputError(
            f"{wanted.path} has no assertions, so promptfoo passed every output. Add some under "
            "`assert` and run it again, or judge the outputs with --judge."
        )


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
        # promptfoo writes 0 for a cached reply, and for a model whose price it does not know.
        "cost_usd": None if response.cached else result.cost or None,
    }
    # What came from promptfoo's cache has the cache's time, and no tokens.
    if not response.cached:
        tokens = response.token_usage or _Tokens()
        ours |= {"input_tokens": tokens.prompt, "output_tokens": tokens.completion}
        ours["latency_s"] = None if result.latency_ms is None else result.latency_ms / 1000
    return ours


def _hash(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())
