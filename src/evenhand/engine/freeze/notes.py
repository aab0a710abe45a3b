"""Settles a protocol's notes: its question, source, leakage and blind spots.

Every study starts from conf/config.yaml, whose notes are about the example alone. Users' configs
and filed claims hold copies of them, so they are known by their text.
"""

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.core.cache import file_digest
from evenhand.core.records.protocol import Protocol
from evenhand.core.workspace import Workspace

SHIPPED_NOTES = (
    "Do worked examples help a small model to give one-word answers?",
    "data/samples.jsonl was written by a model for this template",
    "data/samples.jsonl is newer than SmolLM2's training data",
    "An exact match counts a right answer inside a sentence as wrong.",
)
_SHIPPED_SAMPLES = "07a59cad6c051e1dd885b6c5ab48e1836153e6a817461b4d1cf02d9a976ecb9d"


def with_own_notes(protocol: Protocol, workspace: Workspace, study: Study) -> Protocol:
    """Drop each of the example's notes that is not true of this study, and add its tasks' notes."""
    question, source, leakage = protocol.question, protocol.source, protocol.leakage
    spots, path = protocol.metric.blind_spots, workspace.root / (study.samples.path or "")
    if not _is_the_example(study):
        question = _own(question) or ""
    if study.tasks or not (path.is_file() and file_digest(path) == _SHIPPED_SAMPLES):
        source, leakage = _own(source), _own(leakage)
    if study.tasks or study.judge.name != "exact" or any(arm.extract for arm in study.arms):
        spots = tuple(note for note in spots if note not in SHIPPED_NOTES)
    return replace(
        protocol,
        question=question,
        source=source,
        leakage="; ".join(filter(None, (leakage, *_leakage_of_tasks(study)))) or None,
        metric=replace(protocol.metric, blind_spots=spots),
    )


def _own(note: str | None) -> str | None:
    return None if note in SHIPPED_NOTES else note


def _is_the_example(study: Study) -> bool:
    return (
        (study.name, study.samples.path) == ("one-word-answers", "data/samples.jsonl")
        and {"zero-shot", "few-shot"} <= {arm.prompt for arm in study.arms}
        and not study.tasks
    )


def _leakage_of_tasks(study: Study) -> list[str]:
    tasks: dict[str, list[str]] = {}
    for name, task in study.tasks.items():
        if (note := task.samples.leakage) and note != study.samples.leakage:
            tasks.setdefault(note, []).append(name)
    return [f"{', '.join(names)}: {note}" for note, names in tasks.items()]
