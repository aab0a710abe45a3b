"""Compares one arm of a kept run with itself in another, from the scores that they had."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import UNSET
from msgspec.structs import replace

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.phrases import count
from evenhand.config.validation import ITEMS
from evenhand.core.errors import InputError, suggest
from evenhand.core.files import read_json, read_lines
from evenhand.core.hashing import sha256_json
from evenhand.core.join import joined
from evenhand.core.records.design import Design
from evenhand.core.records.labels import has_pairwise_judge
from evenhand.core.records.protocol import ArmProtocol, Protocol
from evenhand.core.records.report import Change
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.history.inputs import frozen_inputs, unpacked
from evenhand.engine.history.runs import KeptRun, changed_settings, kept_run, unpack
from evenhand.engine.history.tries import versions_tried
from evenhand.engine.jobs.differences import settings_in
from evenhand.engine.result import Compared
from evenhand.engine.tables import Tables
from evenhand.report.html.selection import Selection


@dataclasses.dataclass(frozen=True)
class _Side:
    """One arm in one kept run."""

    run: KeptRun
    files: Workspace
    protocol: Protocol
    arm: ArmProtocol
    """Folded."""

    def name_of(self, name: str) -> str:
        return f"{name}@{self.run.listed.number}"

    def samples(self) -> Iterator[tuple[Sample, bytes]]:
        """Yield the samples that were called, each with its fingerprint."""
        frozen = frozen_inputs(self.files)
        assert frozen is not None
        rows = joined(self.files, self.arm.runs[0].name)
        pairs = zip(rows, unpacked(frozen.fingerprints), strict=True)
        return ((row.sample, asked) for row, asked in pairs if row.results)


def diff_runs(workspace: Workspace, before: int, after: int, arm: str | None) -> Compared:
    """Report an arm, by default the last, in run `after` against itself in run `before`.

    The two were picked with all the scores in view, so each pair of versions counts as a try.
    """
    if before == after:
        raise InputError(f"Both runs are {after}. Give two of those that `evenhand runs` lists.")
    with TemporaryDirectory(prefix="evenhand-") as folder:
        old, new = (_side(workspace, n, arm, Path(folder, str(n))) for n in (before, after))
        _check_scored_alike(old, new)
        shared = _shared_samples(old, new)
        selection, store = Selection(len(shared)), workspace.call_store()
        protocol = _protocol(old, new, list(shared))
        samples, _ = Tables(new.files, protocol, selection, shared, store).samples()
        # Each run checked its rows against its own manifest, which names the columns it read.
        samples["input"] = 0
        rows = {}
        for side in (old, new):
            tables = Tables(side.files, side.protocol, selection, shared, store)
            for name in (one.name for one in side.arm.runs):
                rows[side.name_of(name)] = tables.arm(name, side.name_of(name))
        changes = tuple(_changes(old, new, shared))
        varied = _varied(old, new, changes)
    versions = versions_tried(workspace, frozenset(shared.values()))
    tries = max(comb(versions, 2), old.run.listed.tries, new.run.listed.tries)
    exploring = old.run.listed.exploring or new.run.listed.exploring
    data = RunData(protocol, samples, rows, tries=tries, exploring=exploring, changes=changes)
    remarks = []
    if len(shared) < max(old.run.listed.n, new.run.listed.n):
        remarks.append(f"Only the {count(len(shared), 'sample')} that both runs had alike count.")
    if versions > 2:
        remarks.append(
            f"{versions:,} versions were tried on these samples, and any two could have been "
            "picked. So each pair counts as a try."
        )
    # The audit lets two versions differ in anything. The reader is told what they do differ in.
    report = conclude(data)
    report = replace(report, protocol=replace(report.protocol, varies=varied))
    data = dataclasses.replace(data, protocol=replace(protocol, varies=varied))
    return Compared(report, data, selection, tuple(remarks))


def _side(workspace: Workspace, number: int, name: str | None, folder: Path) -> _Side:
    files = unpack(workspace, run := kept_run(workspace, number), folder)
    protocol = read_json(files.protocol, Protocol)
    arms = {arm.name: arm for arm in protocol.folded().arms}
    if name is not None and name not in arms:
        raise InputError(f'Run {number} has no arm "{name}". {suggest(name, arms)}')
    return _Side(run, files, protocol, arms[name or list(arms)[-1]])


def _check_scored_alike(old: _Side, new: _Side) -> None:
    def judges(side: _Side) -> dict[str, object]:
        protocol = side.protocol
        by_task = {f"task {one.name}": one.judge for one in protocol.tasks or ()}
        rules = replace(protocol.failure_policy, max_retries=None)
        return {**(by_task or {"": protocol.judge}), **side.run.rules.judge_files, "rules": rules}

    if any(has_pairwise_judge(side.protocol) for side in (old, new)):
        raise InputError(
            "A pairwise judge scored each version against the baseline, and never against the "
            "other. Make the two versions the arms of one study: their answers are kept."
        )
    was, now = judges(old), judges(new)
    if any(was[key] != now[key] for key in was.keys() & now.keys()):
        raise InputError(
            f"Runs {old.run.listed.number} and {new.run.listed.number} had other judges or rules "
            f"for failures, so their scores cannot be compared. {_run_again(old, new)}"
        )


def _run_again(*sides: _Side) -> str:
    older = min(side.run.listed.number for side in sides)
    return (
        f"Run the older version again: `evenhand runs {older}` shows its templates and settings. "
        "The answers that it has already given are kept."
    )


def _shared_samples(old: _Side, new: _Side) -> dict[str, bytes]:
    """Return the fingerprints of the samples with one id, input, reference and cells in both."""
    earlier = {sample.sample_id: (sample, asked) for sample, asked in old.samples()}
    shared = {}
    for sample, asked in new.samples():
        was, was_asked = earlier.get(sample.sample_id, (sample, b""))
        cells = was.columns.keys() & sample.columns.keys()
        same = all(was.columns[name] == sample.columns[name] for name in cells)
        if same and (was_asked, was.reference) == (asked, sample.reference):
            shared[sample.sample_id] = asked
    if not shared:
        raise InputError(
            f"Runs {old.run.listed.number} and {new.run.listed.number} have no sample in common. "
            f"{_run_again(old, new)}"
        )
    return shared


def _protocol(old: _Side, new: _Side, ids: list[str]) -> Protocol:
    """Make a protocol with the later run's rules, and the two versions as its arms."""
    base, sides = new.protocol, (old, new)
    labels = [[run.replicate and run.replicate.label for run in side.arm.runs] for side in sides]
    arms = []
    for side in sides:
        for run in side.arm.runs:
            if one := run.replicate:
                shared = one.shared and labels[0] == labels[1]
                one = replace(one, of=side.name_of(one.of), shared=shared)
            name = side.name_of(run.name)
            arms.append(replace(run, name=name, replicate=one, repeat_of=None, step=None))
    sizes = Counter(map(Design.of(base).task_of, ids))
    tasks = [replace(t, n_samples=sizes[t.name]) for t in base.tasks or () if sizes[t.name]]
    secondary = [one for one in base.secondary or () if one in (old.protocol.secondary or ())]
    first, second = (side.name_of(side.arm.name) for side in sides)
    return replace(
        base,
        run_id=f"diff-{sha256_json([old.protocol.run_id, base.run_id, first, second])[:12]}",
        question=f"How does {second} differ from {first}?",
        manifest_digest=base.manifest_digest if len(ids) == base.n_samples else sha256_json(ids),
        n_samples=len(ids),
        arms=tuple(arms),
        varies=ITEMS,
        unaligned=(),
        metric=replace(base.metric, looks=UNSET),
        secondary=tuple(one for one in secondary if not (one.judge and one.judge.pairwise))
        or UNSET,
        tasks=tuple(tasks) or UNSET,
        grid=UNSET,
    )


def _changes(old: _Side, new: _Side, ids: dict[str, bytes]) -> Iterator[Change]:
    """Yield the first prompt that differs, as it was sent, and each other setting that does."""
    pairs = list(zip(old.arm.runs, new.arm.runs, strict=False))
    for was, now in pairs:
        sent = {one.sample_id: _text(one) for one in _prompts(old, was) if one.sample_id in ids}
        texts = ((sent.get(one.sample_id), _text(one)) for one in _prompts(new, now))
        if differing := next(((a, b) for a, b in texts if a not in (None, b)), None):
            yield Change("prompt", str(differing[0]), differing[1])
            break
    settings: dict[Change, None] = {}
    for was, now in pairs:
        for edit in changed_settings(old.run.settings[was.name], new.run.settings[now.name]):
            if edit[0] not in ("prompt", "system"):
                settings[Change(*edit)] = None
        if was.extract != now.extract:
            settings[Change("extract", was.extract or "none", now.extract or "none")] = None
    yield from settings


def _varied(old: _Side, new: _Side, changes: tuple[Change, ...]) -> tuple[str, ...]:
    """Return the items that the two versions differ in, by their configs and by what was served."""
    items: dict[str, None] = {}
    for was, now in zip(old.arm.runs, new.arm.runs, strict=False):
        before, after = _hashes(old, was), _hashes(new, now)
        items |= {item: None for item in before | after if before.get(item) != after.get(item)}
    is_explained = any(item.startswith(("prompt", "system", "shots")) for item in items)
    if not is_explained and any(one.what == "prompt" for one in changes):
        items["prompt"] = None
    return tuple(items)


def _hashes(side: _Side, arm: ArmProtocol) -> dict[str, object]:
    rows = read_lines(side.files.results(arm.name), Result)
    served = next((settings_in(row.identity) for row in rows if row.status == "ok"), {})
    configured = {item: digest for item, (digest, _) in side.run.settings[arm.name].items()}
    return {item: one.value for item, one in served.items()} | configured


def _prompts(side: _Side, arm: ArmProtocol) -> Iterator[Prompt]:
    return read_lines(side.files.prompts(arm.name), Prompt)


def _text(prompt: Prompt) -> str:
    return "\n".join(f"{message.role}: {message.content}" for message in prompt.messages)
