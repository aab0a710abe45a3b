"""Keeps each run's rows in .evenhand/runs, for `evenhand runs` and `evenhand diff`.

A file that several runs have, such as the baseline's results, is kept once. When they take too
much space, the oldest runs lose their rows and stay on the list.
"""

import gzip
import shutil
import zlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evenhand.analysis.decision.requirements import qualifying
from evenhand.analysis.phrases import short, units_of
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, replacing, write_json
from evenhand.core.hashing import sha256_file, sha256_json
from evenhand.core.records.report import ArmReport, Estimate, Holdout, Report
from evenhand.core.workspace import Workspace
from evenhand.engine.history.inputs import ArmSettings, FrozenInputs, inputs_file
from evenhand.engine.history.log import is_claim, local_state, only_writer
from evenhand.engine.history.tries import Outputs
from evenhand.engine.ledger.amendments import RecordedRules, changes

MOST_BYTES = 500_000_000
MOST_RUNS = 2_000
_ALWAYS_KEPT = 2
_CLEAR = "Clear the kept runs with `evenhand runs --clear`."


class ListedRun(msgspec.Struct, frozen=True, kw_only=True):
    """A run as `evenhand runs --json` gives it."""

    number: int
    date: str
    study: str
    changes: tuple[str, ...]
    """From the study's run before it, or from the last run if this one renames it."""
    scores: dict[str, float | None]
    """As the decision counts them, with the worst score for a failure."""
    failed: dict[str, int] = {}
    """For each arm that had failures, how many. Each repeat and replicate counts."""
    n: int
    tries: int
    exploring: bool
    holdout: Holdout | None
    has_rows: bool
    """Whether `diff` can take it."""


class KeptRun(msgspec.Struct, frozen=True, kw_only=True):
    listed: ListedRun
    rules: RecordedRules
    settings: dict[str, ArmSettings]
    outputs: dict[str, str]
    """For each arm that ran, a hash of its outputs."""
    scored: str
    files: dict[str, str]
    """The hash of each file, by its path in out/."""
    templates: dict[str, dict[str, str]] = {}
    """For each arm that ran, the text of each of its templates, by the file's name."""
    replicate_of: dict[str, str] = {}
    """For each arm that ran as a replicate, the arm that it is reported as."""
    shares: bool = False
    """Whether the scores read as percentages."""

    def whole_name(self, arm: str) -> str:
        """Return the name under which an arm that ran is reported."""
        return self.replicate_of.get(arm, arm)


def keep_run(
    workspace: Workspace,
    report: Report,
    frozen: FrozenInputs,
    rules: RecordedRules,
    outputs: Mapping[str, Outputs],
) -> None:
    """Keep a finished run, unless it is its study's last over again. A sealed one has no rows."""
    if is_claim(workspace):
        return
    with only_writer(workspace):
        numbers, name = _numbers(workspace), report.protocol.name
        own = last_run_of(workspace, name)
        ran = (one for arm in report.protocol.arms for one in arm.runs)
        decided = qualifying(report).arms
        listed = ListedRun(
            number=numbers[-1] + 1 if numbers else 1,
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            study=name,
            changes=(),
            scores={arm: decided.get(arm, Estimate()).score for arm in report.arms},
            failed={arm: n for arm, one in report.arms.items() if (n := _failures(one))},
            n=report.n_manifest - report.n_user_failed,
            tries=report.tries,
            exploring=report.exploring,
            holdout=report.holdout,
            has_rows=not report.sealed,
        )
        run = KeptRun(
            listed=listed,
            rules=rules,
            settings=frozen.settings,
            outputs={arm: sha256_json(f"{one.said:x}")[:12] for arm, one in outputs.items()},
            scored=sha256_json([f"{one.scored:x}" for one in outputs.values()])[:12],
            files={},
            templates=frozen.templates,
            replicate_of={one.name: one.reported_as for one in ran if one.replicate},
            shares=units_of(report).shares,
        )
        before = own
        if not own and numbers and _is_renamed(last := _read(workspace, numbers[-1]), run):
            before = last
        changed = tuple(dict.fromkeys(_changes(before, run))) if before else ()
        if own and not changed:
            return
        files = {} if report.sealed else _keep_files(workspace, list(outputs))
        _write(workspace, replace(run, listed=replace(listed, changes=changed), files=files))
        _make_room(workspace)


def kept_runs(workspace: Workspace) -> list[KeptRun]:
    """Return the kept runs, the oldest first."""
    return [_read(workspace, number) for number in _numbers(workspace)]


def last_run_of(workspace: Workspace, study: str) -> KeptRun | None:
    """Return the latest kept run of the study of this name, if there is one."""
    earlier = (_read(workspace, number) for number in reversed(_numbers(workspace)))
    return next((one for one in earlier if one.listed.study == study), None)


def kept_run(workspace: Workspace, number: int) -> KeptRun:
    """Return the run of this number, or stop and say which there are."""
    if number not in (numbers := _numbers(workspace)):
        known = f"They go from {numbers[0]} to {numbers[-1]}" if numbers else "None is kept here"
        raise InputError(f"There is no run {number}. {known}: see `evenhand runs`.")
    return _read(workspace, number)


def unpack(workspace: Workspace, run: KeptRun, folder: Path) -> Workspace:
    """Write a run's files into a folder, and return the workspace that has them as its outputs."""
    number, holdout = run.listed.number, run.listed.holdout
    if holdout and not holdout.shown:
        raise InputError(
            f"Run {number} is a look at the held-out part, whose rows are sealed. Choose runs that "
            "explore."
        )
    if not run.files:
        raise InputError(f"The rows of run {number} were removed to make room. Choose a later run.")
    for name, digest in run.files.items():
        try:
            with gzip.open(_blob(workspace, digest)) as source, replacing(folder / name) as copy:
                shutil.copyfileobj(source, copy)
        except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(f"The rows of run {number} are lost or damaged. {_CLEAR}") from None
    return Workspace(workspace.root, scratch=folder)


def clear_runs(workspace: Workspace) -> int:
    """Remove all the kept runs, and return how many there were. The count of tries stays."""
    if not runs_folder(workspace).exists():
        return 0
    with only_writer(workspace):
        numbers = _numbers(workspace)
        shutil.rmtree(runs_folder(workspace))
    return len(numbers)


def runs_folder(workspace: Workspace) -> Path:
    """Return the folder of the kept runs, which git ignores."""
    return local_state(workspace) / "runs"


def changed_settings(was: ArmSettings, now: ArmSettings) -> Iterator[tuple[str, str, str]]:
    """Yield each item that was added, removed or changed, with its wording before and after."""
    for item in was | now:
        (old, before), (new, after) = (side.get(item, ("", "none")) for side in (was, now))
        if old != new:
            yield item, before, after


def _failures(arm: ArmReport) -> int:
    return sum(n for status, n in arm.row_counts.items() if status != "ok")


def _is_renamed(old: KeptRun, new: KeptRun) -> bool:
    """Take a new name for the same study if it has the same arms, and baseline or samples."""
    if list(old.settings) != list(new.settings):
        return False
    baseline = next(iter(new.settings))
    return old.rules.samples == new.rules.samples or (
        old.settings[baseline] == new.settings[baseline]
    )


def _only_in(run: KeptRun, other: KeptRun) -> Iterator[str]:
    """Name the arms that the other run lacks, or the replicates where it has their arm."""
    theirs = set(map(other.whole_name, other.settings))
    for arm in (arm for arm in run.settings if arm not in other.settings):
        yield short(arm if run.whole_name(arm) in theirs else run.whole_name(arm))


def _changes(old: KeptRun, new: KeptRun) -> Iterator[str]:
    if old.listed.study != new.listed.study:
        yield f"name: {short(old.listed.study)} to {short(new.listed.study)}"
    if _part(old) != _part(new):
        yield _part(new)
    yield from (rules := changes(old.rules, new.rules))
    same_samples = old.rules.samples == new.rules.samples
    yield from (f"{arm}: removed" for arm in _only_in(old, new))
    yield from (f"{arm}: added" for arm in _only_in(new, old))
    for arm, now in new.settings.items():
        if (was := old.settings.get(arm)) is None:
            continue
        name, edits = short(new.whole_name(arm)), list(changed_settings(was, now))
        for item, before, after in edits:
            how = f"{after} edited" if before == after else f"{before} to {after}"
            yield f"{name}: {item} {how}"
        if same_samples and not edits and old.outputs[arm] != new.outputs[arm]:
            yield f"{name}: other outputs"
    if not rules and old.outputs == new.outputs and old.scored != new.scored:
        yield "other scores"


def _part(run: KeptRun) -> str:
    if holdout := run.listed.holdout:
        return f"look {holdout.look} at the held-out part{', shown' if holdout.shown else ''}"
    return "explores" if run.listed.exploring else "nothing held out"


def _keep_files(workspace: Workspace, arms: list[str]) -> dict[str, str]:
    paths = [workspace.protocol, workspace.manifest, workspace.samples, inputs_file(workspace)]
    for of_arm in (workspace.prompts, workspace.results, workspace.scores):
        paths += map(of_arm, arms)
    files = {}
    for path in paths:
        files[path.relative_to(workspace.out).as_posix()] = digest = sha256_file(path)
        if not (blob := _blob(workspace, digest)).exists():
            with (
                path.open("rb") as source,
                replacing(blob) as file,
                gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1) as copy,
            ):
                shutil.copyfileobj(source, copy, 1 << 20)
    return files


def _make_room(workspace: Workspace) -> None:
    sizes = {path: path.stat().st_size for path in runs_folder(workspace).glob("files/*.gz")}
    numbers = _numbers(workspace)
    if sum(sizes.values()) <= MOST_BYTES and len(numbers) <= MOST_RUNS:
        return
    for number in numbers[:-MOST_RUNS]:
        _path(workspace, number).unlink()
    needed, size, with_rows = set[Path](), 0, 0
    for run in (one for one in reversed(kept_runs(workspace)) if one.files):
        own = {_blob(workspace, digest) for digest in run.files.values()} - needed
        size += sum(sizes.get(path, 0) for path in own)
        if size <= MOST_BYTES or with_rows < _ALWAYS_KEPT:
            needed, with_rows = needed | own, with_rows + 1
        else:
            _write(workspace, replace(run, listed=replace(run.listed, has_rows=False), files={}))
    for path in sizes.keys() - needed:
        path.unlink()


def _numbers(workspace: Workspace) -> list[int]:
    stems = (path.stem for path in runs_folder(workspace).glob("*.json"))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def _read(workspace: Workspace, number: int) -> KeptRun:
    return read_json(_path(workspace, number), KeptRun, "Delete that file.")


def _write(workspace: Workspace, run: KeptRun) -> None:
    write_json(_path(workspace, run.listed.number), run)


def _path(workspace: Workspace, number: int) -> Path:
    return runs_folder(workspace) / f"{number}.json"


def _blob(workspace: Workspace, digest: str) -> Path:
    return runs_folder(workspace) / "files" / f"{digest}.gz"
