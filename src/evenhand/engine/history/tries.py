"""Counts a run as a try or as a look, and puts it on record."""

import hashlib
from array import array
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evenhand.core.errors import InputError
from evenhand.core.files import read_json, read_lines
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import UNANSWERED
from evenhand.core.records.findings import Finding
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Holdout
from evenhand.core.records.results import Result, Score
from evenhand.core.records.samples import ManifestRow, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.history.filed import as_filed
from evenhand.engine.history.holdout import LOOKS, Parts, earlier_look, used_up_by
from evenhand.engine.history.inputs import (
    FrozenInputs,
    InputSet,
    fingerprint,
    frozen_inputs,
    unpacked,
)
from evenhand.engine.history.log import Entry, History, is_claim, new_entry, only_writer

_encode = msgspec.json.Encoder(order="sorted").encode


class Counted(NamedTuple):
    """What a report takes from the history. The fields are those of a RunData."""

    tries: int = 1
    exploring: bool = False
    holdout: Holdout | None = None
    findings: tuple[Finding, ...] = ()


class Outputs:
    """Hashes what one arm answered and how it was scored, whatever the rows' order and ids."""

    def __init__(self, fingerprints: list[bytes]) -> None:
        self._fingerprints = fingerprints
        self.said = self.scored = 0
        self.outages: set[int] = set()
        self._of_samples = array("Q", [0]) * len(fingerprints)

    def add(self, position: int, result: Result, score: Score) -> None:
        """Take in one row of the sample at this place in the manifest."""
        if not self._fingerprints:  # An earlier release froze the study.
            return
        said: list[object] = [result.repeat, result.output]
        if result.files or result.steps or result.tool_calls or result.transcript:
            said += [file.sha256 for file in result.files]
            said += [step.output for step in result.steps]
            said += [(call.name, call.arguments) for call in result.tool_calls or ()]
            said += [turn.content for turn in result.transcript or ()]
        if result.logprobs:
            said.append(result.logprobs)
        row = hashlib.blake2b(self._fingerprints[position] + _encode(said), digest_size=16)
        self.said += int.from_bytes(row.digest())
        row.update(_encode((score.status, score.score, score.secondary)))
        self.scored += (scored := int.from_bytes(row.digest()))
        self._of_samples[position] ^= scored >> 64
        if result.status in UNANSWERED or score.status in UNANSWERED:
            self.outages.add(position)

    def scored_without(self, positions: Collection[int]) -> int:
        """Hash the outputs and scores of all samples but those at these places."""
        left_out = set(positions)
        return sum(one for at, one in enumerate(self._of_samples) if at not in left_out)


def count_run(
    workspace: Workspace,
    protocol: Protocol,
    frozen: FrozenInputs | None,
    outputs: Mapping[str, Outputs],
    only: Collection[str] | None,
) -> Counted:
    """Put a finished run on record, unless it is there, and return what it counts as.

    `only` holds the ids that were called, where it stopped early.
    """
    if frozen is None or is_claim(workspace):
        return _as_filed(workspace, frozen)
    inputs, part = inputs_run(workspace, frozen, only), frozen.held_out
    entry = replace(new_entry(protocol.name, inputs, part), asked=frozen.asked)
    with only_writer(workspace):
        history = History(workspace)
        if frozen.part and frozen.part.is_look:
            entry = _as_look(history, entry, part, protocol, outputs, frozen.part.shown)
        else:
            entry = _as_try(history, entry, inputs, protocol, outputs, frozen.baseline)
        history.add(entry, *filter(None, (inputs, part)))
    findings = (used_up_by(entry.used_up),) if entry.used_up else ()
    return _counted(frozen, entry.tries, entry.look)._replace(findings=findings)


def count_ahead(workspace: Workspace, protocol: Protocol) -> Counted:
    """Return what a run will count as before its outputs are known, for an early stop."""
    frozen = frozen_inputs(workspace)
    if frozen is None or is_claim(workspace):
        return _as_filed(workspace, frozen)
    history = History(workspace)
    if frozen.is_look:
        parts = Parts(history)
        same = earlier_look(parts, frozen.asked)
        look = same.look if same else LOOKS + 1 - max(parts.looks_left(frozen.held_out), 1)
        return _counted(frozen, 1, look)
    # A run that is rebuilt must stop where it did.
    if same := next((one for one in history.entries[::-1] if one.asked == frozen.asked), None):
        return _counted(frozen, same.tries, None)
    earlier = _against(history, frozen.baseline, frozenset(unpacked(frozen.fingerprints)))
    return _counted(frozen, len(earlier) + protocol.comparisons, None)


def note_shown(workspace: Workspace, study: str, ids: Collection[str]) -> None:
    """Record that a smoke test is about to show these samples, so that none is ever held out."""
    frozen = frozen_inputs(workspace)
    if frozen is None or is_claim(workspace) or frozen.is_look:
        return
    inputs = inputs_run(workspace, frozen, ids)
    with only_writer(workspace):
        history = History(workspace)
        if history.shown_among(inputs) != inputs:
            history.add(new_entry(study, inputs), inputs)


def note_unrecorded_run(workspace: Workspace) -> None:
    """Record the samples of a run that a release with no history left in out/, as used."""
    if frozen_inputs(workspace) or is_claim(workspace):
        return
    if not all(one.exists() for one in (workspace.samples, workspace.protocol, workspace.report)):
        return
    inputs = frozenset(map(fingerprint, read_lines(workspace.samples, Sample)))
    with only_writer(workspace):
        study = read_json(workspace.protocol, Protocol).name
        History(workspace).add(new_entry(study, inputs), inputs)


def versions_tried(workspace: Workspace, inputs: InputSet) -> int:
    """Count the arms that were tried on mostly these inputs, against any baseline or none."""
    history = History(workspace)
    entries = history.overlapping(inputs, [one for one in history.entries if not one.look])
    return len({key for one in entries for key in one.comparisons})


def _as_try(
    history: History,
    entry: Entry,
    inputs: InputSet,
    protocol: Protocol,
    outputs: Mapping[str, Outputs],
    baseline: str,
) -> Entry:
    arms = protocol.folded().arms
    first, *others = (
        [f"{outputs[run.name].said:x}" for run in arm.runs]
        for arm in arms
        if arm is arms[0] or arm.strategy != "resize_only"
    )
    own = tuple(sha256_json([baseline, entry.inputs, first, arm])[:16] for arm in others or [[]])
    if not others:
        entry = replace(entry, comparisons=own)
    else:
        earlier = _against(history, baseline, inputs)
        if earlier.keys() >= set(own):
            tries = max(len(own), *(earlier[key] for key in own))
        else:
            tries = len(earlier.keys() - set(own)) + len(own)
        entry = replace(entry, baseline=baseline, comparisons=own, tries=tries)
    # The run's own smoke test has used the part up by now, and has no report to say so.
    used_up = Parts(history.of_finished_runs()).at_stake(inputs)
    return _first_like(history, entry) or replace(entry, used_up=used_up)


def _as_look(
    history: History,
    entry: Entry,
    part: InputSet,
    protocol: Protocol,
    outputs: Mapping[str, Outputs],
    shown: bool,
) -> Entry:
    """Fill in the entry of a look at the held-out part, or stop if none is left.

    Other scores of the same outputs are a new look, since a judge too can be made to fit. A run
    that only fills in a look's outages is that look.
    """
    arms, parts = [outputs[arm.name] for arm in protocol.arms], Parts(history)

    def hashed(sums: Iterable[int]) -> str:
        return sha256_json([entry.inputs, [f"{one:x}" for one in sums]])[:16]

    def without(outages: Collection[int]) -> str:
        return hashed(arm.scored_without(outages) for arm in arms)

    def is_same(look: Entry) -> bool:
        return look.comparisons == own or (
            look.asked == entry.asked and look.answered == without(look.outages)
        )

    own = (hashed(arm.scored for arm in arms),)
    outages = tuple(sorted({at for arm in arms for at in arm.outages}))
    entry = replace(entry, hidden=not shown, outages=outages, answered=without(outages))
    if same := next(filter(is_same, parts.looks), None):
        return replace(
            entry, study=same.study, part=same.part, comparisons=same.comparisons, look=same.look
        )
    if not (left := parts.looks_left(part)):
        raise InputError(parts.why_used_up(part))
    return replace(entry, comparisons=own, look=LOOKS + 1 - left)


def _against(history: History, baseline: str, inputs: InputSet) -> dict[str, int]:
    """Return the comparisons made against this baseline on mostly these inputs.

    Each has the count of tries that its first run had.
    """
    entries = history.overlapping(inputs, [e for e in history.entries if e.baseline == baseline])
    return {key: one.tries for one in reversed(entries) for key in one.comparisons}


def _first_like(history: History, entry: Entry) -> Entry | None:
    """Find an earlier entry that differs only in the study's name.

    So a new name alone adds no file, and a rebuilt run reports what it first did.
    """
    alike = (one for one in history.entries if replace(one, study=entry.study, used_up=0) == entry)
    return next(alike, None)


def inputs_run(workspace: Workspace, frozen: FrozenInputs, ids: Collection[str] | None) -> InputSet:
    """Return the inputs of the frozen samples with these ids, or of all of them."""
    fingerprints = unpacked(frozen.fingerprints)
    if ids is None:
        return frozenset(fingerprints)
    rows = zip(read_lines(workspace.manifest, ManifestRow), fingerprints, strict=True)
    return frozenset(one for row, one in rows if row.sample_id in ids)


def _counted(frozen: FrozenInputs, tries: int, look: int | None) -> Counted:
    if frozen.part and look:
        return Counted(holdout=Holdout.at(look, frozen.part.shown))
    return Counted(tries, exploring=frozen.part is not None)


def _as_filed(workspace: Workspace, frozen: FrozenInputs | None) -> Counted:
    filed = as_filed(workspace)
    if filed is None or frozen is None:
        return Counted()
    look = filed.holdout.look if filed.holdout else 1
    return _counted(frozen, filed.tries, look if frozen.is_look else None)
