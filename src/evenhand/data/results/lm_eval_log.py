"""Reads the samples_TASK_TIME.jsonl files of lm-evaluation-harness's --log_samples.

They hold a row for each document and filter. The results_TIME.json beside them names the model.
Until spring 2024 they were MODEL_TASK.jsonl, with one JSON array each, beside a results.json.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.data.results.lm_eval_metrics import HarnessMetric
from evenhand.data.results.recording import (
    NO_MATCH,
    Recording,
    Wanted,
    check_is_mean,
    choose_scorer,
    convert,
    first_row,
    parse,
    request_hash,
    start_of,
)
from evenhand.data.tables import read_table

_START = re.compile(r'\s*\[?\s*\{\s*"doc_id":\s*\d+,\s*"doc":')
_RUN_START = re.compile(r'\s*\{\s*"results":\s*\{.*?"\w+,[\w-]+":', re.DOTALL)
_NAME = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl?")
_OLD_RUN = "results.json"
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
    arguments: dict[str, dict[str, Any]] | list[list[Any]]
    resps: list[Any]
    target: Any = None
    filtered_resps: list[Any] = []
    filter: str = ""
    metrics: list[str] | None = None

    @property
    def requests(self) -> list[dict[str, Any]]:
        if isinstance(self.arguments, dict):
            return list(self.arguments.values())
        return [{f"arg_{at}": value for at, value in enumerate(each)} for each in self.arguments]


class _Config(msgspec.Struct):
    metric_list: list[dict[str, Any]] | None = None
    filter_list: list[dict[str, Any]] | None = None


class _Run(msgspec.Struct):
    config: dict[str, Any] = {}
    """It can hold a key, so it is only hashed."""
    model_name: str | None = None
    results: dict[str, dict[str, Any]] = {}
    configs: dict[str, _Config] = {}
    higher_is_better: dict[str, dict[str, bool | None]] = {}


class _Task:
    """One task's log, and the `metric,filter` that is read of it."""

    def __init__(self, path: Path, run: _Run, wanted: Wanted) -> None:
        self.path, self.name, self._run = path, _task_name(path, run), run
        self._config = run.configs.get(self.name, _Config())
        examples = self._examples()
        self.scorers = [name for name in examples if self._metric(name).has_scores(examples[name])]
        offered = [*self.scorers, *examples]
        self.scorer = choose_scorer(list(dict.fromkeys(offered)), wanted.score, str(path)) or ""
        self.metric = self._metric(self.scorer)
        if wanted.with_scores and self.scorer and self.scorer not in self.scorers:
            others = f"Choose --score {' or '.join(self.scorers)}, or judge" * bool(self.scorers)
            raise InputError(
                f"{path}: {self.metric.name} exists only over all documents, and a paired "
                f"comparison needs a score for each. {others or 'Judge'} the outputs with --judge."
            )

    @property
    def figure(self) -> object:
        """The figure that the harness itself reports for this metric."""
        return self._run.results.get(self.name, {}).get(self.scorer)

    @property
    def label(self) -> str:
        return f"log {self.scorer}" if self.metric.is_logarithm else self.scorer

    def lines(self) -> Iterator[tuple[str, _Line, Any]]:
        """Yield the chosen filter's lines, each with its place and its value of the metric."""
        wanted = self.scorer.partition(",")[2]
        for where, line, values in self._all_lines():
            if line.filter == (wanted := wanted or line.filter):
                yield where, line, values.get(self.metric.name)

    def score(self, value: Any, where: str) -> float | None:
        return self.metric.score(value, where, self._mean_weight)

    def scores(self) -> Iterator[float | None]:
        return (self.score(value, where) for where, _, value in self.lines())

    @cached_property
    def _mean_weight(self) -> float:
        values = ((where, value) for where, _, value in self.lines())
        return self.metric.mean_weight(values) if self.metric.is_weighted else 1.0

    def _metric(self, scorer: str) -> HarnessMetric:
        name = scorer.partition(",")[0]
        listed = (each for each in self._config.metric_list or () if each.get("metric") == name)
        entry = next(listed, {})
        higher = self._run.higher_is_better.get(self.name, {}).get(name)
        higher = entry.get("higher_is_better") if higher is None else higher
        return HarnessMetric.of(name, entry.get("aggregation"), higher)

    def _examples(self) -> dict[str, Any]:
        """Return one value of each `metric,filter`. Older logs do not list their metrics."""
        found: dict[str, Any] = {}
        for _, line, values in self._all_lines():
            others = (key for key in values if key not in _Line.__struct_fields__)
            for metric in line.metrics or [key for key in others if not key.endswith("_hash")]:
                found.setdefault(f"{metric},{line.filter}", values.get(metric))
        return found

    def _all_lines(self) -> Iterator[tuple[str, _Line, dict[str, Any]]]:
        """Yield every line with its filter. Older logs name none, and hold a line for each."""
        filters = [str(each.get("name")) for each in self._config.filter_list or ()] or ["none"]
        seen: Counter[int] = Counter()
        for row in read_table(Source(path=str(self.path)), Path(), key="--arm"):
            line = convert(row.values, _Line, row.where, _WHAT)
            if not line.filter:
                turn = seen[line.doc_id]
                line.filter = filters[turn] if turn < len(filters) else f"filter{turn + 1}"
                seen[line.doc_id] += 1
            yield row.where, line, row.values


def read(wanted: Wanted, start: str) -> Recording | None:
    """Read lm-evaluation-harness's logs at a path, or return None where it holds none."""
    # A log that was saved again may have its keys in another order.
    keys = first_row(wanted).keys() if '"filtered_resps"' in start else set()
    resaved = keys >= {"doc_id", "doc", "arguments", "resps"} and "sample_id" not in keys
    paths = [wanted.path] if _START.match(start) or resaved else _logs_at(wanted.path, start)
    return _read(paths, wanted) if paths else None


def _logs_at(path: Path, start: str) -> list[Path]:
    """The logs under a folder, or those that belong to a run's results."""
    is_run = path.name.startswith("results") and _RUN_START.match(start)
    if path.is_dir():
        runs = [run for run in path.rglob("results*.json") if _RUN_START.match(start_of(run))]
        older = (log for run in runs for log in _beside(run))
        logs = {*filter(lambda log: _NAME.fullmatch(log.name), path.rglob("samples_*")), *older}
    else:
        runs = [path] if is_run else []
        logs = set(_beside(path)) if path.name.startswith("results") else set()
    if runs and not logs:
        raise InputError(
            f"{runs[0]} holds only the totals of lm-evaluation-harness, and no samples stand "
            "beside it. Run the harness with --log_samples."
        )
    return sorted(logs)


def _beside(run: Path) -> Iterator[Path]:
    if _RUN_START.match(start_of(run)) or run.name != _OLD_RUN:
        logs = (log for log in run.parent.glob("*.json*") if _run_file(log) == run)
        yield from (log for log in logs if _START.match(start_of(log)))


def _read(paths: Sequence[Path], wanted: Wanted) -> Recording:
    """Read the logs of one run. With several tasks, an id is `TASK/DOC_ID`."""
    if len({_run_file(path) for path in paths}) > 1:
        raise InputError(
            f"{paths[0]} and {paths[-1]} are among the logs of several runs. Give the "
            "results_TIME.json of one run, or one of its samples files."
        )
    run_file, run = _run_file(paths[0]), _Run()
    if run_file.is_file() and (run_file.name != _OLD_RUN or _RUN_START.match(start_of(run_file))):
        run = parse(run_file.read_bytes(), _Run, str(run_file), _WHAT)
    tasks = [_Task(path, run, wanted) for path in paths]
    first = tasks[0]
    if wanted.with_scores:
        _check_metrics(tasks, wanted)

    def lines() -> Iterator[tuple[str, _Task, str, _Line, Any]]:
        for task in tasks:
            stem = f"{task.name}/" if len(tasks) > 1 else ""
            for where, line, value in task.lines():
                yield f"{stem}{line.doc_id}", task, where, line, value

    def rows() -> Iterator[Row]:
        for sample_id, task, where, line, value in lines():
            found = _rows(sample_id, line)
            if wanted.with_scores:
                # The filter made one answer of all the draws, and the score is of that.
                found = [next((row for row in found if row.output), found[0])]
                found[0].repeat, found[0].score = 0, task.score(value, where)
            for row in found:
                row.request_sha256 = request_hash(run.config, row) if run.config else None
                yield row

    scorers = " and ".join(dict.fromkeys(filter(None, (task.label for task in tasks))))
    return Recording(
        source=str(paths[0] if len(paths) == 1 else paths[0].parent),
        rows=rows,
        samples=lambda: (_sample(name, task.name, line) for name, task, _, line, _ in lines()),
        holds_inputs=True,
        model=run.model_name,
        scorer=scorers if wanted.with_scores else None,
        other_scorers=tuple(name for name in first.scorers if name != first.scorer),
        better="lower" if first.metric.lower else "higher",
        is_converted=wanted.with_scores and first.metric.is_converted,
        remarks=tuple(_remarks(tasks, wanted)),
    )


def _check_metrics(tasks: Sequence[_Task], wanted: Wanted) -> None:
    first = tasks[0]
    for task in tasks:
        ours, theirs = task.metric, first.metric
        converted = ours.is_converted or theirs.is_converted
        if ours.lower != theirs.lower or (converted and ours.name != theirs.name):
            raise InputError(
                f"{wanted.path}: {first.name} is scored by {theirs.name} and {task.name} by "
                f"{ours.name}, which cannot be averaged. Name a metric that all tasks have with "
                "--score, or give one task's samples file."
            )
        if not ours.is_converted and ours.aggregation != "mean":
            check_is_mean(wanted, ours.name, ours.aggregation, [task.figure], task.scores())


def _remarks(tasks: Sequence[_Task], wanted: Wanted) -> Iterator[str]:
    if len(tasks) > 1 and not wanted.task_column:
        yield "The tasks are pooled, so a larger one counts more. --tasks task weighs them alike."
    elif len(tasks) == 1 and wanted.with_scores and tasks[0].metric.is_logarithm:
        scores = [score for score in tasks[0].scores() if score is not None]
        figure = math.exp(min(sum(scores) / max(len(scores), 1), 700))
        yield f"The {tasks[0].metric.name} of {wanted.arm} is {figure:.3g}: e to its mean score."


def _task_name(path: Path, run: _Run) -> str:
    if named := _NAME.fullmatch(path.name):
        return named["task"]
    return max(
        (name for name in run.results if path.stem.endswith(name)), key=len, default=path.stem
    )


def _run_file(path: Path) -> Path:
    named = _NAME.fullmatch(path.name)
    return path.with_name(f"results_{named['time']}.json" if named else _OLD_RUN)


def _sample(sample_id: str, task: str, line: _Line) -> Sample:
    """Make a document's sample. The log does not say which field is the question, so all are."""
    fields = (
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in sorted(line.doc.items())
    )
    target = line.target
    reference = target if target is None or isinstance(target, list | dict) else str(target)
    return Sample(sample_id, "\n".join(fields), reference, columns={"task": task} | line.doc)


def _rows(sample_id: str, line: _Line) -> list[Row]:
    """Return a row for each draw of a document."""
    requests = line.requests
    settings = requests[0].get("arg_1") if requests else None
    if not isinstance(settings, dict):
        # The model rated given continuations, so there is no output and no decoding.
        return [Row(sample_id=sample_id, prompt_sha256=json.dumps(requests))]
    params = {str(_OUR_NAMES.get(key, key)): value for key, value in settings.items()}
    if params.get("do_sample") is False:
        params.setdefault("temperature", 0.0)
    draws = line.resps[0] if line.resps else None
    return [
        Row(
            sample_id=sample_id,
            repeat=repeat,
            reason=NO_MATCH if line.filtered_resps == ["[invalid]"] else None,
            output=_text(draw),
            prompt_sha256=json.dumps([request.get("arg_0") for request in requests]),
            params=params,
        )
        for repeat, draw in enumerate(draws if isinstance(draws, list) and draws else [draws])
    ]


def _text(draw: Any) -> str:
    while isinstance(draw, list):
        draw = draw[0] if draw else None
    return "" if draw is None else str(draw)
