"""Finds what changed between two runs of a claim, and puts it in words."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from evenhand.analysis.phrases import listed, setting
from evenhand.claims.history import HistoryLine
from evenhand.core.hashing import sha256_json


def run_before(history: Sequence[HistoryLine], line: HistoryLine) -> HistoryLine | None:
    """Return the latest run to hold `line` against: the one that is most like it."""
    ran = [earlier for earlier in history if earlier.evidence]

    def likeness(one: HistoryLine) -> tuple[bool, ...]:
        same_study = (one.parameters, one.inputs) == (line.parameters, line.inputs)
        return _names(one) == _names(line), same_study, one.kind == line.kind

    return max(reversed(ran), key=likeness, default=None)


class RecordedPart(NamedTuple):
    """Something recorded beside the outcome, which may explain a change in it."""

    words: str
    of: Callable[[HistoryLine], object]
    """None where the line is from before that was recorded."""
    detail: Callable[[HistoryLine, HistoryLine], str] = lambda before, line: ""


def _from_to(
    words: Callable[[HistoryLine], Iterable[str]],
) -> Callable[[HistoryLine, HistoryLine], str]:
    def detail(before: HistoryLine, line: HistoryLine) -> str:
        old, new = set(words(before)), set(words(line))
        gone, come = (", ".join(sorted(one)) for one in (old - new, new - old))
        return f"{gone} to {come}" if gone and come else f"now {come}" if come else ""

    return detail


def _other_watched(before: HistoryLine, line: HistoryLine) -> str:
    old, new = (
        {(what, digest) for arm in (one.watched or {}).values() for what, digest in arm.items()}
        for one in (before, line)
    )
    return ", ".join(sorted({what for what, _ in old ^ new}))


def _other_paths(field: str) -> Callable[[HistoryLine, HistoryLine], str]:
    def detail(before: HistoryLine, line: HistoryLine) -> str:
        old, new = (set((getattr(one, field) or {}).items()) for one in (before, line))
        return listed(sorted({name for name, _ in old ^ new}))

    return detail


def _engine_named(line: HistoryLine) -> list[str]:
    return [f"{line.engine.version} {line.engine.source[:8]}"] if line.engine else []


def _of_models(field: str) -> Callable[[HistoryLine], object]:
    def of(line: HistoryLine) -> object:
        values = [getattr(model, field) for model in line.models]
        return None if None in values else {sha256_json(value) for value in values}

    return of


PARTS = {
    "weights": RecordedPart(
        "the weights", lambda x: {(m.id, m.digest, m.quantisation) for m in x.models}
    ),
    "checkpoints": RecordedPart(
        "the weights that DVC holds", lambda x: x.weights, _other_paths("weights")
    ),
    "served_model": RecordedPart(
        "the served model",
        _of_models("served"),
        _from_to(lambda x: (name for m in x.models for name in m.served or ())),
    ),
    "template": RecordedPart("the chat template", _of_models("template_sha256")),
    "server": RecordedPart("the server", lambda x: {(m.provider, m.server) for m in x.models}),
    "settings": RecordedPart(
        "the engine's settings",
        _of_models("settings"),
        _from_to(
            lambda x: (
                f"{key} {setting(value)}"
                for m in x.models
                for key, value in (m.settings or {}).items()
            )
        ),
    ),
    "application": RecordedPart(
        "what the application watches", lambda x: x.watched, _other_watched
    ),
    "files": RecordedPart("the files that it reads", lambda x: x.files, _other_paths("files")),
    "hardware": RecordedPart("the hardware", lambda x: x.hardware),
    "parameters": RecordedPart("the parameters", lambda x: x.parameters),
    "inputs": RecordedPart("the inputs", lambda x: x.inputs or ""),
    "judge": RecordedPart(
        "the judge",
        lambda x: {(one.name, one.version) for one in x.judges} or None,
        _from_to(lambda x: (f"{one.name} version {one.version}" for one in x.judges)),
    ),
    "judge_served_model": RecordedPart(
        "the judge's served model", lambda x: {one.served for one in x.judges} or None
    ),
    "judge_files": RecordedPart(
        "the judge's files", lambda x: {one.files for one in x.judges} or None
    ),
    "method": RecordedPart("the statistical method", lambda x: x.method),
    "engine": RecordedPart(
        "the engine", lambda x: x.engine and x.engine.source, _from_to(_engine_named)
    ),
    "libraries": RecordedPart(
        "the libraries",
        lambda x: x.environment,
        _from_to(lambda x: (f"{name} {version}" for name, version in x.libraries.items())),
    ),
    "versions": RecordedPart("the package versions", lambda x: x.versions),
}


def changes(before: HistoryLine, line: HistoryLine) -> list[str]:
    """Return the keys of the PARTS that both runs recorded, and that differ."""
    pairs = {name: (part.of(before), part.of(line)) for name, part in PARTS.items()}
    changed = {name for name, pair in pairs.items() if None not in pair and pair[0] != pair[1]}
    # A line that names no judge is from when every judge was at its first version.
    if bool(before.judges) != bool(line.judges):
        changed |= {"judge" for one in (*before.judges, *line.judges) if one.version > 1}
    return [name for name in PARTS if name in changed]


def described(before: HistoryLine, line: HistoryLine) -> str:
    """Word what changed between two runs, with the old and new values where they are short."""
    return listed((worded(name, before, line) for name in changes(before, line)), most=len(PARTS))


def worded(part: str, before: HistoryLine, line: HistoryLine) -> str:
    """Word the change in one of the PARTS."""
    detail = PARTS[part].detail(before, line)
    return f"{PARTS[part].words} ({detail})" if detail else PARTS[part].words


def what_else_changed(before: HistoryLine, line: HistoryLine) -> str:
    """Say in a sentence what differs between two runs, beside their scores."""
    changed = described(before, line)
    return f"What else changed: {changed}." if changed else "Nothing else recorded changed."


def what_changed(before: HistoryLine, line: HistoryLine) -> str | None:
    """Say what else changed, where a run's outcome is not that of the run before."""
    if line.outcome in (before.outcome, "could_not_run"):
        return None
    what = what_else_changed(before, line)
    return f"The outcome was {before.outcome} on {(before.date or '')[:10]}. {what}"


def _names(line: HistoryLine) -> set[tuple[str, str]]:
    return {(model.provider, model.id) for model in line.models}
