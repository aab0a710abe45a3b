"""Keeps what a claim ran on when it was filed, and says how a later run differs from that."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evenhand.analysis.phrases import listed
from evenhand.claims.engine_source import pack_engine, packed_source, running_engine
from evenhand.claims.folder import ENGINE, FILED, REQUIREMENTS, RESTORE, ClaimFolder
from evenhand.claims.history import HistoryLine, filed_run
from evenhand.claims.libraries import (
    OUR_PYTHON,
    Library,
    extras_of,
    imported_by,
    lock_changes,
    lock_digest,
    lock_in,
    lock_of,
    lock_text,
)
from evenhand.claims.reads import Read, digest, digests_elsewhere, reads_of
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.files import FORMAT, read_json, write_json, write_text
from evenhand.core.git import git

LACKS = "a record of its engine, libraries and weights"
"""What a claim lacks that an earlier evenhand filed."""
_MOST_LIBRARIES = 10


class Filed(msgspec.Struct, frozen=True, kw_only=True):
    """filed.json: what `--as-filed` needs, beside requirements.txt and engine.zip."""

    format: int = FORMAT
    python: str
    """Its minor version, such as 3.12."""
    reads: dict[str, Read] = {}
    """By path from the repo's folder."""
    has_application: bool = False
    uncommitted: bool = False
    """The repo had edits that the history line's `commit` lacks."""


def filed_of(folder: ClaimFolder) -> Filed | None:
    """Read filed.json, or return None for a claim that has no such record."""
    if (first := filed_run(folder.history())) is None or first.engine is None:
        return None
    filed = read_json(path := folder.path / FILED, Filed, RESTORE)
    for name in filed.reads:
        if Path(name).anchor or ".." in Path(name).parts or not Path(name).parts:
            raise InputError(f"{path} names {name}, which is no path in the repo. {RESTORE}")
    return filed


def filed_lock(folder: ClaimFolder) -> dict[str, Library]:
    """Read the libraries that a claim was filed with. An old claim has none."""
    if not (path := folder.path / REQUIREMENTS).is_file():
        return {}
    return lock_in(path.read_text(encoding="utf-8", errors="replace"), str(path))


def lacks_record(folder: ClaimFolder) -> bool:
    """Return whether the claim has run, and yet does not know what it ran on."""
    first = filed_run(folder.history())
    return first is not None and first.engine is None


def damage(folder: ClaimFolder) -> Iterator[str]:
    """Yield each way in which the claim's engine and lock are not those of its first run."""
    if (first := filed_run(folder.history())) is None or first.engine is None:
        return
    if packed_source(folder.path / ENGINE) != first.engine.source:
        yield f"{folder.path / ENGINE} does not hold the engine that was filed. {RESTORE}"
    path = folder.path / REQUIREMENTS
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    if lock_digest(text) != first.environment:
        yield f"{path} does not hold the libraries that were filed. {RESTORE}"
    recorded = (first.weights or {}) | (first.files or {})
    reads = filed.reads if (filed := filed_of(folder)) else {}
    if any(recorded.get(name) != one.digest for name, one in reads.items()):
        yield f"{folder.path / FILED} does not name the files that were filed. {RESTORE}"


def keep_conditions(folder: ClaimFolder, studies: Sequence[Study], paths: dict[Path, bool]) -> None:
    """Write the engine, the libraries and the hashes of `paths` into the claim, as they are now."""
    lock = lock_of(imported_by(studies), extras_of(studies), {})
    edited = git(folder.repo, "status", "--porcelain", "--", ".", ":!ledger", ":!reproductions")
    filed = Filed(
        python=OUR_PYTHON,
        reads=reads_of(folder, paths),
        has_application=any(arm.is_application for arm in studies[0].arms),
        uncommitted=bool(edited),
    )
    write_text(folder.path / REQUIREMENTS, lock_text(lock))
    pack_engine(folder.path / ENGINE)
    write_json(folder.path / FILED, filed)


def with_conditions(
    line: HistoryLine,
    folder: ClaimFolder,
    studies: Sequence[Study],
    paths: Mapping[Path, bool] | None,
) -> tuple[HistoryLine, list[str]]:
    """Give a line today's commit, engine, libraries and files, and word the libraries' changes.

    `paths` is what the run read outside the claim, or None where it could not run.
    """
    filed, imported = filed_lock(folder), imported_by(studies)
    lock = lock_of(imported, extras_of(studies), filed)
    changed = list(lock_changes(filed, lock, imported)) if filed else []
    # Another system may need another library or two, and still has the filed environment.
    text = lock_text(lock if changed or not filed else filed)
    line = replace(
        line,
        commit=git(folder.repo, "rev-parse", "--verify", "HEAD") or None,
        engine=running_engine(),
        environment=lock_digest(text),
        libraries=imported,
    )
    if paths is not None and (folder.path / FILED).is_file():
        reads = read_json(folder.path / FILED, Filed, RESTORE).reads
        now = {name: digest(folder.repo / name) or "missing" for name in reads}
        line = replace(
            line,
            weights={name: one for name, one in now.items() if reads[name].dvc},
            files={name: one for name, one in now.items() if not reads[name].dvc}
            | digests_elsewhere(folder, paths),
        )
    return line, [f"the libraries ({listed(changed, most=_MOST_LIBRARIES)})"] if changed else []
