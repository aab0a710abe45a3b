"""Checks a claim's record against its evidence, with no model and no network."""

from collections.abc import Iterator
from math import isclose

from evenhand.claims.deciding import measures_of, outcome_of
from evenhand.claims.evidence import Evidence, rule_of
from evenhand.claims.filed import damage
from evenhand.claims.folder import RESTORE, ClaimFolder
from evenhand.claims.history import HistoryLine, RuleResult


def faults(folder: ClaimFolder) -> Iterator[str]:
    """Yield each way in which a claim's history does not fit its evidence or its files."""
    history = list(enumerate(folder.history(), 1))
    runs = [(number, line) for number, line in history if line.evidence]
    for number, line in history:
        if not line.evidence and line.kind != "reported" and line.outcome != "could_not_run":
            yield f"{folder.history_path}, row {number} has an outcome and no evidence. {RESTORE}"
    changed = list(dict.fromkeys(one for _, line in runs for one in _changed_files(folder, line)))
    yield from changed
    yield from damage(folder)
    recorded = {Evidence.of(folder, line).path for _, line in runs}
    for path in sorted((folder.path / "evidence").glob("[!.]*")):
        if path not in recorded:
            yield f"{path} belongs to no line of {folder.history_path}. Was a line taken out?"
    if runs and not changed:
        for number, line in runs:
            yield from _other_outcome(folder, number, line)
        yield from _edits_since(folder, Evidence.of(folder, runs[-1][1]))


def _changed_files(folder: ClaimFolder, line: HistoryLine) -> Iterator[str]:
    found = Evidence.of(folder, line).hashes()
    for name in sorted(found.keys() | line.evidence.keys()):
        if found.get(name) != line.evidence.get(name) and not folder.is_with_dvc(name):
            state = "is not the file that was recorded" if name in found else "is missing"
            yield f"{folder.path / name} {state}. {_remedy(folder, name)}"


def _remedy(folder: ClaimFolder, name: str) -> str:
    return "Restore it with `dvc checkout`." if (folder.path / f"{name}.dvc").exists() else RESTORE


def _other_outcome(folder: ClaimFolder, number: int, line: HistoryLine) -> Iterator[str]:
    measures = measures_of(Evidence.of(folder, line))
    agree = len(measures) == len(line.measures) and all(map(_agree, measures, line.measures))
    if not agree or outcome_of(measures) != line.outcome:
        yield (
            f"{folder.history_path}, row {number} says {line.outcome} ({line.summary}), but its "
            f"evidence gives {outcome_of(measures)} ({'; '.join(one.text for one in measures)})."
        )


def _agree(one: RuleResult, other: RuleResult) -> bool:
    """Return whether two results have the same figures. Their wording may change with a release."""
    ours, theirs = ((m.difference or 0, *(m.interval or (0, 0))) for m in (one, other))
    close = all(isclose(a, b, abs_tol=1e-5) for a, b in zip(ours, theirs, strict=True))
    return close and (one.outcome, one.n, one.count) == (other.outcome, other.n, other.count)


def _edits_since(folder: ClaimFolder, latest: Evidence) -> Iterator[str]:
    run = latest.run
    names = [name for name in latest.edited_files(folder) if not folder.is_with_dvc(name)]
    if (rule_of(folder), folder.claim.expects) != (run.rule, run.expects):
        names.append("claim.yaml")
    for name in names:
        yield (
            f"{folder.path / name} has changed since the claim's latest run. "
            f"{_remedy(folder, name)[:-1]}, or record the change with "
            f"`evenhand claim rerun {folder.name}`."
        )
