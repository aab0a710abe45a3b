"""The samples_TASK_TIME.jsonl files that lm-evaluation-harness writes with --log_samples.

They hold a row for each document and filter. The results_TIME.json beside them names the model.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from evenhand.errors import InputError
from evenhand.imports.recording import (
    NO_MATCH,
    Recording,
    as_score,
    choose_scorer,
    convert,
    parse,
    request_hash,
)
from evenhand.records.rows import Row
from evenhand.records.samples import Sample

_START = re.compile(rb'\s*\{\s*"doc_id":\s*\d+,\s*"doc":')
_NAME = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_WHAT = "a log of lm-evaluation-harness"
_OUR_NAMES = {
    "until": "stop",
    "max_gen_toks": "max_tokens",
    "max_new_tokens": "max_tokens",
    "repetition_penalty": "repeat_penalty",
}


class _Line(msgspec.Struct):
    doc_id: int
    doc: dict[str, Any]
    arguments: dict[str, dict[str, Any]]
    resps: list[Any]
    target: Any = None
    filtered_resps: list[Any] = []
    filter: str = "none"
    metrics: list[str] | None = None


class _Run(msgspec.Struct):
    config: dict[str, Any] = {}
    """It can hold a key, so it is only hashed."""
    model_name: str | None = None
    higher_is_better: dict[str, dict[str, bool | None]] = {}


def read(path: Path, start: bytes, score: str | None, with_scores: bool) -> Recording | None:
    paths = [path] if _START.match(start) else _logs_at(path)
    return _read(paths, score, with_scores) if paths else None


def _logs_at(path: Path) -> list[Path]:
    """The logs under a folder, or those that belong to a results_TIME.json."""
    if path.is_dir():
        return sorted(file for file in path.rglob("samples_*.jsonl") if _NAME.fullmatch(file.name))
    logs = sorted(path.parent.glob("samples_*.jsonl")) if path.name.startswith("results_") else []
    return [log for log in logs if _run_file(log) == path]


def _read(paths: Sequence[Path], score: str | None, with_scores: bool) -> Recording:
    """With several tasks, an id is `TASK/DOC_ID`, and each sample has the column `task`."""
    tasks = {_task(path): path for path in paths}
    if len({_run_file(path) for path in paths}) > 1:
        raise InputError(
            f"{paths[0]} and {paths[-1]} are among the logs of several runs. Give the "
            "results_TIME.json of one run, or one of its samples files."
        )
    names = {task: _score_names(path) for task, path in tasks.items()}
    chosen = {task: choose_scorer(names[task], score, str(tasks[task])) for task in tasks}
    first = next(iter(tasks))
    run_file, run = _run_file(paths[0]), _Run()
    if run_file and run_file.is_file():
        run = parse(run_file.read_bytes(), _Run, str(run_file), _WHAT)
    higher = run.higher_is_better.get(first, {}).get((chosen[first] or "").partition(",")[0])

    scorers = " and ".join(dict.fromkeys(filter(None, chosen.values())))

    def entries() -> Iterator[tuple[str, str, _Line, float | None]]:
        for task, path in tasks.items():
            metric, _, wanted = (chosen[task] or "").partition(",")
            for where, line, values in _lines(path):
                if line.filter == (wanted := wanted or line.filter):
                    sample_id = f"{task}/{line.doc_id}" if len(tasks) > 1 else str(line.doc_id)
                    mark = as_score(values.get(metric), where) if with_scores else None
                    yield sample_id, task, line, mark

    def rows() -> Iterator[Row]:
        for sample_id, _, line, mark in entries():
            row = _row(sample_id, line, mark)
            if run.config:
                row.request_sha256 = request_hash(run.config, row)
            yield row

    return Recording(
        source=str(paths[0] if len(paths) == 1 else paths[0].parent),
        rows=rows,
        samples=lambda: (_sample(sample_id, task, line) for sample_id, task, line, _ in entries()),
        holds_inputs=True,
        model=run.model_name,
        scorer=scorers if with_scores else None,
        other_scorers=tuple(name for name in names[first] if name != chosen[first]),
        better="lower" if higher is False else "higher",
    )


def _task(path: Path) -> str:
    named = _NAME.fullmatch(path.name)
    return named["task"] if named else path.stem


def _run_file(path: Path) -> Path | None:
    named = _NAME.fullmatch(path.name)
    return path.with_name(f"results_{named['time']}.json") if named else None


def _lines(path: Path) -> Iterator[tuple[str, _Line, dict[str, Any]]]:
    with path.open("rb") as file:
        for number, data in enumerate(file, 1):
            if not data.isspace():
                where = f"{path}, row {number}"
                values = parse(data, dict[str, Any], where, _WHAT)
                yield where, convert(values, _Line, where, _WHAT), values


def _score_names(path: Path) -> list[str]:
    """`metric,filter`, as in the harness's own table. Older logs do not list their metrics."""
    names: dict[str, None] = {}
    for _, line, values in _lines(path):
        others = (key for key in values if key not in _Line.__struct_fields__)
        metrics = line.metrics or [key for key in others if not key.endswith("_hash")]
        names |= dict.fromkeys(f"{metric},{line.filter}" for metric in metrics)
    return list(names)


def _sample(sample_id: str, task: str, line: _Line) -> Sample:
    """The log does not say which fields of a document are the question, so all stand for it."""
    fields = (
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in sorted(line.doc.items())
    )
    target = line.target
    reference = target if target is None or isinstance(target, list | dict) else str(target)
    return Sample(sample_id, "\n".join(fields), reference, columns={"task": task} | line.doc)


def _row(sample_id: str, line: _Line, score: float | None) -> Row:
    requests = list(line.arguments.values())
    settings = requests[0].get("arg_1") if requests else None
    if not isinstance(settings, dict):
        # The model rated given continuations, so there is no output and no decoding.
        return Row(sample_id=sample_id, score=score, prompt_sha256=json.dumps(requests))
    params = {str(_OUR_NAMES.get(key, key)): value for key, value in settings.items()}
    if params.get("do_sample") is False:
        params.setdefault("temperature", 0.0)
    reply: Any = line.resps
    while isinstance(reply, list):
        reply = reply[0] if reply else None
    return Row(
        sample_id=sample_id,
        score=score,
        reason=NO_MATCH if line.filtered_resps == ["[invalid]"] else None,
        output="" if reply is None else str(reply),
        prompt_sha256=json.dumps([request.get("arg_0") for request in requests]),
        params=params,
    )
