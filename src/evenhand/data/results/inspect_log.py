"""Reads Inspect's logs. An epoch is a repeat, unless a reducer makes one score of them all."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.results.inspect_archive import member_names, read_members
from evenhand.data.results.inspect_reducers import Reduce, reduced, reducer
from evenhand.data.results.inspect_schema import Log, LoggedSample, Reduction, Tokens, Turn
from evenhand.data.results.recording import (
    TRUNCATED,
    Recording,
    Wanted,
    as_score,
    check_is_mean,
    choose_scorer,
    parse,
    request_hash,
    start_of,
)

_START = re.compile(r'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_SPREAD = re.compile(r"stderr|^std$|^var$")
_WHAT = "an Inspect log"
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_OUR_NAMES = {"stop_seqs": "stop", "reasoning_effort": "think", "response_schema": "json_schema"}
# These say how a call is made and not what is asked. The system message is audited as prompt.
_NOT_PARAMS = {
    *("max_retries", "timeout", "attempt_timeout", "max_connections", "adaptive_connections"),
    *("cache", "cache_prompt", "batch", "extra_headers", "system_message"),
}
_PROMPT_SOLVERS = {
    *("generate", "prompt_template", "system_message", "user_message", "assistant_message"),
    *("chain_of_thought", "multiple_choice"),
}

Logged = Callable[[], Iterator[LoggedSample]]


def read(wanted: Wanted, start: str) -> Recording | None:
    """Read an Inspect log or a folder of them, or return None where the path holds none."""
    path = wanted.path
    if path.is_dir():
        files = sorted(path.iterdir())
        logs = [file for file in files if file.suffix.lower() == ".eval"] or [
            file for file in files if file.suffix == ".json" and _START.match(start_of(file))
        ]
    else:
        logs = [path] if path.suffix.lower() == ".eval" or _START.match(start) else []
    if len(logs) > 1 and not wanted.task_column:
        raise InputError(
            f"{path} holds {len(logs)} Inspect logs. Give one, such as {logs[-1]}, or "
            "--tasks task where each is of another task."
        )
    tasks: dict[str, Recording] = {}
    for log in logs:
        task, recording = _read(log, wanted, in_suite=len(logs) > 1)
        first = next(iter(tasks.values()), recording)
        if task in tasks or recording.model != first.model:
            raise InputError(
                f"{log} is of the same task as another log in {path}, or of another model. Keep "
                "one log of each task, all of one model, in an arm's folder."
            )
        tasks[task] = recording
    return (
        _together(path, list(tasks.values())) if len(logs) > 1 else next(iter(tasks.values()), None)
    )


def _together(folder: Path, tasks: list[Recording]) -> Recording:
    def joined(texts: Iterable[str | None]) -> str:
        return " and ".join(sorted(set(filter(None, texts))))

    return replace(
        tasks[0],
        source=str(folder),
        rows=lambda: (row for task in tasks for row in task.rows()),
        samples=lambda: (sample for task in tasks for sample in task.samples()),
        strategy=joined(task.strategy for task in tasks),
        scorer=joined(task.scorer for task in tasks) or None,
        scorer_options=joined(task.scorer_options for task in tasks),
    )


def _read(path: Path, wanted: Wanted, in_suite: bool) -> tuple[str, Recording]:
    """Read one log, and return the name of its task and its results."""
    log, logged = _open_archive(path) if path.suffix.lower() == ".eval" else _open_json(path)
    if next(logged(), None) is None:
        raise InputError(f"{path} holds no samples. Run the eval without --no-log-samples.")
    task = log.eval.task.rpartition("/")[2]
    stem = f"{task}/" if in_suite else ""
    marks = next((list(_marks(sample)) for sample in logged() if sample.scores), [])
    reducers = _reducers(log, wanted)
    names = {
        f"{mark},{how}" if len(reducers) > 1 else mark: (mark, how)
        for mark in marks
        for how in reducers
    }
    chosen = choose_scorer(list(names), wanted.score, str(path)) if wanted.with_scores else None
    scorer, how = names[chosen] if chosen else ("", "mean")
    reduce = None if how == "mean" else _reducer(path, log, scorer, how)
    options = {each.name: each.options or {} for each in log.eval.scorers or ()}
    solvers = [step.solver.rpartition("/")[2] for step in log.plan.steps]

    def epochs() -> Iterator[Row]:
        for sample in logged():
            row = _row(sample, log)
            row.score = _score(_marks(sample).get(scorer), f"{path}, sample {sample.id}")
            yield row

    def rows() -> Iterator[Row]:
        found = epochs()
        if reduce:
            by_sample = groupby(found, attrgetter("sample_id"))
            found = (reduced(list(rows), reduce) for _, rows in by_sample)
        for row in found:
            row.sample_id = stem + row.sample_id
            yield row

    def samples() -> Iterator[Sample]:
        yield from (_sample(sample, stem, task) for sample in logged())
        # A run that stopped early still names the samples that it never reached.
        named = log.eval.dataset.sample_ids or ()
        yield from (Sample(f"{stem}{name}", columns={"task": task}) for name in named)

    if metrics := _other_metrics(log, scorer, how):
        scores = (row.score for row in rows())
        check_is_mean(wanted, scorer, next(iter(metrics)), metrics.values(), scores)
    return task, Recording(
        source=str(path),
        rows=rows,
        samples=samples,
        holds_inputs=True,
        model=log.eval.model,
        strategy="+".join(name for name in solvers if name not in _PROMPT_SOLVERS) or "single",
        scorer=f"{scorer} ({how} of {log.eval.config.epochs} epochs)" if reduce else scorer or None,
        scorer_options=json.dumps(options.get(scorer.partition(",")[0])) if scorer else "",
        other_scorers=tuple(name for name in names if name != chosen),
    )


def _reducers(log: Log, wanted: Wanted) -> list[str]:
    """Return the reducers to apply. `mean` keeps the epochs as repeats, for the analysis."""
    config = log.eval.config
    keeps_repeats = (config.epochs or 1) == 1 or (wanted.aggregate or "").startswith("pass_")
    return ["mean"] if keeps_repeats else config.epochs_reducer or ["mean"]


def _reducer(path: Path, log: Log, scorer: str, how: str) -> Reduce:
    name, _, key = scorer.partition(",")
    logged = {
        str(sample.sample_id): _score(
            sample.value.get(key) if isinstance(sample.value, dict) else sample.value,
            f"{path}, sample {sample.sample_id}",
        )
        for reduction in log.reductions or ()
        if (reduction.scorer, reduction.reducer) == (name, how)
        for sample in reduction.samples
    }
    if (reduce := reducer(how, logged)) is None:
        raise InputError(
            f"{path} reduces its epochs by {excerpt(how)}, and does not hold what that gave. Give "
            "the log of an eval that has ended, or judge every epoch with --judge."
        )
    return reduce


def _other_metrics(log: Log, scorer: str, how: str) -> dict[str, Any]:
    """Return the scorer's logged figures, or none where one of them is named as a mean."""
    metrics = {
        name: metric.value
        for summary in (log.results.scores if log.results else ())
        if summary.name == scorer.rpartition(",")[2] and (summary.reducer or "mean") == how
        for name, metric in summary.metrics.items()
        if not _SPREAD.search(name)
    }
    return {} if metrics.keys() & {"accuracy", "mean"} else metrics


def _score(mark: Any, where: str) -> float | None:
    return as_score(_GRADES.get(mark, mark) if isinstance(mark, str) else mark, where)


def _open_json(path: Path) -> tuple[Log, Logged]:
    log = parse(path.read_bytes(), Log, str(path), _WHAT)
    by_id: dict[int | str, list[LoggedSample]] = {}
    for sample in log.samples or ():
        by_id.setdefault(sample.id, []).append(sample)
    return log, lambda: (sample for epochs in by_id.values() for sample in epochs)


def _open_archive(path: Path) -> tuple[Log, Logged]:
    names = member_names(path)
    # Only a log that was closed has a header.
    headers = [name for name in ("header.json", "_journal/start.json") if name in names]
    if not headers:
        raise InputError(f"{path} has no header.json, so it is not {_WHAT}. Give the .eval file.")
    [(_, header)] = read_members(path, headers[:1])
    log = parse(header, Log, str(path), _WHAT)
    if log.eval.config.epochs_reducer not in (None, ["mean"]) and "reductions.json" in names:
        [(name, data)] = read_members(path, ["reductions.json"])
        log.reductions = parse(data, list[Reduction], f"{path}, {name}", _WHAT)
    # Members stand in the order in which they finished, which differs from run to run.
    places = {
        f"samples/{id_}": place for place, id_ in enumerate(log.eval.dataset.sample_ids or ())
    }
    members = sorted(
        (name for name in names if name.startswith("samples/") and name.endswith(".json")),
        key=lambda name: (places.get(name.rpartition("_epoch_")[0], len(places)), name),
    )
    return log, lambda: (
        parse(data, LoggedSample, f"{path}, {name}", _WHAT)
        for name, data in read_members(path, members)
    )


def _marks(sample: LoggedSample) -> dict[str, Any]:
    """Return a sample's scores by name. A scorer's several values are each a `scorer,key`."""
    marks: dict[str, Any] = {}
    for name, mark in (sample.scores or {}).items():
        if isinstance(mark.value, dict):
            marks |= {f"{name},{key}": value for key, value in mark.value.items()}
        else:
            marks[name] = mark.value
    return marks


def _sample(sample: LoggedSample, stem: str, task: str) -> Sample:
    asked = sample.input if isinstance(sample.input, str) else _transcript(sample.input, sample)
    return Sample(
        f"{stem}{sample.id}",
        prompt="\n".join([asked, *(sample.choices or ())]),
        reference=sample.target or None,
        columns={"task": task} | (sample.metadata or {}),
    )


def _row(sample: LoggedSample, log: Log) -> Row:
    sent = _transcript(takewhile(lambda turn: turn.source != "generate", sample.messages), sample)
    tokens = sample.model_usage.get(log.eval.model, Tokens())
    row = Row(
        sample_id=str(sample.id),
        repeat=sample.epoch - 1,
        prompt_sha256=sent or None,
        params=_params(sample, log),
        called_at=sample.started_at or log.eval.created,
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        thinking_tokens=tokens.reasoning_tokens,
        cost_usd=tokens.total_cost,
        latency_s=sample.output.time,
    )
    row.request_sha256 = request_hash([log.eval.model_base_url, log.eval.model_args], row)
    if error := (sample.error.message or "error" if sample.error else sample.output.error):
        # Inspect puts the whole request first and the cause last.
        row.status, row.reason = "error", re.split(r"\n|\\n", error.strip())[-1]
    elif sample.output.choices:
        choice = sample.output.choices[0]
        parts = choice.message.parts
        row.output = "\n".join(_resolved(part.text, sample) for part in parts if part.text)
        row.thinking = "".join(_resolved(part.reasoning, sample) for part in parts)
        row.truncated = choice.stop_reason in TRUNCATED
        row.served_model = sample.output.model
        if choice.stop_reason == "content_filter":
            row.status = "content_filter"
    return row


def _params(sample: LoggedSample, log: Log) -> dict[str, Any]:
    """Return the first call's parameters: a solver may override the task's, and graders follow."""
    calls = (
        event.config
        for event in sample.events
        if event.event == "model" and event.model == log.eval.model
    )
    config = next(calls, None)
    if not isinstance(config, dict):
        config = log.eval.model_generate_config | log.plan.config
    return {
        _OUR_NAMES.get(key, key): value
        for key, value in config.items()
        if value is not None and key not in _NOT_PARAMS
    }


def _transcript(turns: Iterable[Turn], sample: LoggedSample) -> str:
    lines = []
    for turn in turns:
        lines.append(f"{turn.role}:")
        for part in turn.parts:
            media = _resolved(part.image or part.audio or part.video or part.document, sample)
            stand_in = media and f"[{part.type} {sha256(media.encode())}]"
            lines.append(stand_in or _resolved(part.text, sample))
    return "\n".join(lines)


def _resolved(text: str, sample: LoggedSample) -> str:
    key = text.removeprefix("attachment://")
    return text if key == text else sample.attachments.get(key, text)
