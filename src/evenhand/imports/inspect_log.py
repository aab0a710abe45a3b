"""Inspect's logs, .eval and .json. An epoch is a repeat."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from evenhand.errors import InputError
from evenhand.imports.inspect_schema import Log, LoggedSample, Tokens, Turn
from evenhand.imports.recording import (
    TRUNCATED,
    Recording,
    as_score,
    choose_scorer,
    parse,
    request_hash,
)
from evenhand.records.files import sha256
from evenhand.records.rows import Row
from evenhand.records.samples import Sample

_START = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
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
MAX_MEMBER_BYTES = 1 << 30
_ZSTANDARD = 93
_NAME_LENGTH_AT = 26


def read(path: Path, start: bytes, score: str | None, with_scores: bool) -> Recording | None:
    logs = sorted(path.glob("*.eval")) if path.is_dir() else []
    if len(logs) > 1:
        raise InputError(f"{path} holds {len(logs)} Inspect logs. Give one, such as {logs[-1]}.")
    if not (logs or path.suffix.lower() == ".eval" or _START.match(start)):
        return None
    path = logs[0] if logs else path
    log, logged = _open_archive(path) if path.suffix.lower() == ".eval" else _open_json(path)
    if next(logged(), None) is None:
        raise InputError(f"{path} holds no samples. Run the eval without --no-log-samples.")
    names = next((list(_marks(sample)) for sample in logged() if sample.scores), [])
    scorer = choose_scorer(names, score, str(path)) if with_scores else None
    options = {each.name: each.options or {} for each in log.eval.scorers or ()}
    solvers = [step.solver.rpartition("/")[2] for step in log.plan.steps]

    def rows() -> Iterator[Row]:
        for sample in logged():
            row = _row(sample, log)
            mark = _marks(sample).get(scorer or "")
            mark = _GRADES.get(mark, mark) if isinstance(mark, str) else mark
            row.score = as_score(mark, f"{path}, sample {sample.id}")
            yield row

    def samples() -> Iterator[Sample]:
        yield from map(_sample, logged())
        # A run that stopped early still names the samples that it never reached.
        yield from (Sample(str(sample_id)) for sample_id in log.eval.dataset.sample_ids or ())

    return Recording(
        source=str(path),
        rows=rows,
        samples=samples,
        holds_inputs=True,
        model=log.eval.model,
        strategy="+".join(name for name in solvers if name not in _PROMPT_SOLVERS) or "single",
        scorer=scorer,
        scorer_options=json.dumps(options.get(scorer.partition(",")[0])) if scorer else "",
        other_scorers=tuple(name for name in names if name != scorer),
    )


def _open_json(path: Path) -> tuple[Log, Logged]:
    log = parse(path.read_bytes(), Log, str(path), _WHAT)
    return log, lambda: iter(log.samples or ())


def _open_archive(path: Path) -> tuple[Log, Logged]:
    names = member_names(path)
    # Only a log that was closed has a header.
    headers = [name for name in ("header.json", "_journal/start.json") if name in names]
    if not headers:
        raise InputError(f"{path} has no header.json, so it is not {_WHAT}. Give the .eval file.")
    [(_, header)] = read_members(path, headers[:1])
    log = parse(header, Log, str(path), _WHAT)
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
    """A scorer that gives several values has a name for each, as `scorer,key`."""
    marks: dict[str, Any] = {}
    for name, mark in (sample.scores or {}).items():
        if isinstance(mark.value, dict):
            marks |= {f"{name},{key}": value for key, value in mark.value.items()}
        else:
            marks[name] = mark.value
    return marks


def _sample(sample: LoggedSample) -> Sample:
    asked = sample.input if isinstance(sample.input, str) else _transcript(sample.input, sample)
    return Sample(
        str(sample.id),
        prompt="\n".join([asked, *(sample.choices or ())]),
        reference=sample.target or None,
        columns=sample.metadata or {},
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
    """Those of the first call, since a solver can override the task's. A grader's come later."""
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


def member_names(path: Path) -> list[str]:
    """Each once: a sample that was written again replaces its earlier member."""
    with _opened(path) as (archive, _):
        return list(dict.fromkeys(archive.namelist()))


def read_members(path: Path, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    with _opened(path) as (archive, file):
        for name in names:
            member = archive.getinfo(name)
            if member.file_size > MAX_MEMBER_BYTES:
                raise InputError(
                    f"{path}: {name} unpacks to over 1 GB. Export the outputs as JSON Lines."
                )
            is_zstandard = member.compress_type == _ZSTANDARD
            yield name, _unpack(member, file) if is_zstandard else archive.read(member)


def _unpack(member: zipfile.ZipInfo, file: BinaryIO) -> bytes:
    file.seek(member.header_offset + _NAME_LENGTH_AT)
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    packed = file.read(member.compress_size)
    with zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True) as reader:
        data = reader.read(member.file_size)
    if zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename} fails its checksum")
    return data


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, BinaryIO]]:
    damage = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, struct.error, EOFError)
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            yield archive, file
    except (*damage, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole Inspect log: {error}. Copy it again once the eval has ended."
        ) from None
