"""Splits a study's samples into the part that is held out and the rest."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from evenhand.analysis.groups import group_numbers
from evenhand.analysis.phrases import in_task, listed
from evenhand.config.samples import Samples
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.data.samples.reading import read_samples
from evenhand.data.samples.where import Wanted
from evenhand.data.tables import as_text
from evenhand.engine.history.filed import as_filed
from evenhand.engine.history.hiding import hiding_quotes
from evenhand.engine.history.holdout import LEAST_NEW, Parts
from evenhand.engine.history.inputs import InputSet, Part, fingerprint, packed, unpacked
from evenhand.engine.history.log import History


@dataclass(frozen=True)
class Split:
    ids: dict[str, set[str]]
    """For each task, the samples that this run may draw from."""
    held_out: InputSet
    part: Part


class _Row(NamedTuple):
    task: str
    sample_id: str
    input: bytes
    group: str | None
    """Its cell in `cluster`, where a share is held out."""
    chosen: bool
    """Whether the config alone would hold it out."""


def key_of(task: str) -> str:
    """Return the key in the config of a task's samples."""
    return f"tasks.{task}.samples" if task else "samples"


def split_of(workspace: Workspace, study: Study) -> Split | None:
    """Split the samples as `samples.holdout` and the history say. None where nothing is held out.

    A look runs the held-out part, and any other run the rest.
    """
    filed, confirm = as_filed(workspace), study.samples.confirm
    if filed and filed.holdout and not filed.holdout.shown and confirm is not True:
        raise InputError(
            "This claim's samples are held out and sealed, so samples.confirm must stay true. "
            "To see the rows, add --show to the command that confirmed the study."
        )
    if not _holds_out(study):
        if confirm:
            raise _nothing_to_confirm(workspace, study)
        return None
    with hiding_quotes(study):
        rows = [row for task in study.suite for row in _rows(workspace, study, task)]
    if filed and filed.part:
        part = frozenset(unpacked(filed.part.sealed))
        held = part.union(unpacked(filed.part.others))
    else:
        held, part = _held_and_sealed(study, rows, History(workspace))
    ids: dict[str, set[str]] = {task: set() for task in study.suite}
    for row in rows:
        if row.input in part if confirm else row.input not in held:
            ids[row.task].add(row.sample_id)
    for task in (task for task, own in ids.items() if not own):
        raise InputError(
            f"samples.holdout leaves no sample to {'confirm on' if confirm else 'explore'}"
            f"{in_task(task or None)}. Hold out another share, or add rows."
        )
    record = Part(
        sealed=packed(part),
        others=packed(held - part),
        n_held=sum(row.input in (part or held) for row in rows),
        n_all=len(rows),
        is_look=bool(confirm),
        shown=confirm == "show",
    )
    return Split(ids, held, record)


def _holds_out(study: Study) -> bool:
    configs = {task: one.samples for task, one in study.suite.items()}
    without = [task for task, config in configs.items() if config.holdout is None]
    for task in (task for task, one in configs.items() if one.confirm != study.samples.confirm):
        raise InputError(f"{key_of(task)}.confirm is for a whole study. Use `run --confirm`.")
    if without and len(without) < len(configs):
        raise InputError(
            f"The task {without[0]} holds nothing out, though others do, so a look would lack it. "
            "Set samples.holdout for every task, or for the whole study."
        )
    return not without


def _nothing_to_confirm(workspace: Workspace, study: Study) -> InputError:
    """Name the studies that do have a held-out part, since +study may have been left out."""
    none = f"--confirm runs on the held-out part, and there is none in the study {study.name}."
    remedy = "samples.holdout, such as 0.5, before the samples are first run."
    others = [one for one in Parts(History(workspace)).studies_with_a_look() if one != study.name]
    if not others:
        return InputError(f"{none} Set {remedy}")
    has_file = (workspace.conf / "study" / f"{others[-1]}.yaml").is_file()
    example = f", such as `evenhand run +study={others[-1]} --confirm`" if has_file else ""
    return InputError(
        f"{none} To confirm {listed(others)}, add --confirm to the command that ran it{example}. "
        f"For {study.name}, set {remedy}"
    )


def _rows(workspace: Workspace, study: Study, task: str) -> Iterator[_Row]:
    config: Samples = study.suite[task].samples
    key, holdout = key_of(task), config.holdout
    wanted = Wanted(holdout, f"{key}.holdout") if isinstance(holdout, dict) else None
    whole = config.model_copy(update={"limit": None})
    for sample in read_samples(whole, workspace.root, None, key=key):
        asked = fingerprint(sample)
        if wanted:
            yield _Row(task, sample.sample_id, asked, None, wanted.matches(sample.cells))
            continue
        group = as_text(sample.cells[config.cluster]) if config.cluster else None
        drawn = _lot(asked if group is None else group.encode(errors="backslashreplace"))
        yield _Row(task, sample.sample_id, asked, group, drawn < float(str(holdout)))
    if wanted:
        wanted.check_all_were_met()


def _lot(name: bytes) -> float:
    """It has no seed, so that nobody can try one split after another."""
    digest = hashlib.blake2b(name, digest_size=6, person=b"evenhand holdout").digest()
    return int.from_bytes(digest) / 256**6


def _held_and_sealed(study: Study, rows: list[_Row], history: History) -> tuple[InputSet, InputSet]:
    """All that is held out, and the part of it that a look would be at.

    What was once held out stays so, and what was once run is never held out. So neither new rows
    nor a new share can move a sample from one side to the other.
    """
    parts = Parts(history)
    sealed = parts.sealed
    used = history.shown_among(frozenset(row.input for row in rows) - sealed)
    groups: dict[int, list[_Row]] = {}
    keys = ((None if row.group is None else (row.task, row.group), row.input) for row in rows)
    for number, row in zip(group_numbers(keys), rows, strict=True):
        groups.setdefault(number, []).append(row)
    held, new, lost = set[bytes](), set[bytes](), Counter[str]()
    for group in groups.values():
        inputs = {row.input for row in group}
        if not inputs.isdisjoint(used):
            lost.update(row.task for row in group if row.chosen)
            inputs &= sealed
        elif inputs.isdisjoint(sealed) and not _is_chosen(group):
            continue
        held |= inputs
        if inputs.isdisjoint(parts.used_up):
            new |= inputs
    for task in study.suite.keys() - {row.task for row in rows if row.input in held}:
        raise _nothing_held(task, lost[task])
    tasks = Counter(row.task for row in rows if row.input in new)
    if new == held or (tasks.total() >= LEAST_NEW and len(tasks) == len(study.suite)):
        return frozenset(held), frozenset(new)
    # The last look can still be rebuilt.
    last = parts.last_looked_at(frozenset(held))
    if study.samples.confirm and not last:
        raise InputError(parts.why_used_up(frozenset(held)))
    return frozenset(held), last


def _is_chosen(group: list[_Row]) -> bool:
    """A named input that is also among the rest would be seen there. Joined groups go as one."""
    if clustered := [row for row in group if row.group is not None]:
        return min(clustered, key=lambda row: str(row.group)).chosen
    return all(row.chosen for row in group)


def _nothing_held(task: str, n_used: int) -> InputError:
    nothing = f"samples.holdout finds nothing to hold out{in_task(task or None)}"
    if n_used:
        return InputError(
            f"{nothing}, since earlier runs have used these samples or their groups. Add new rows, "
            "and hold those out by a column, as in samples.holdout={split: test}."
        )
    return InputError(
        f"{nothing}: there are too few different inputs or groups, or each also stands among the "
        "rest. Hold out more, or name the column that tells samples apart as their prompt, in "
        "samples.columns."
    )
