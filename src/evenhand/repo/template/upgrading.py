"""Takes a newer template into a repo. All is worked out before the first file is written."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evenhand.analysis.phrases import listed
from evenhand.core.errors import InputError
from evenhand.core.files import replacing, write_text
from evenhand.core.git import git
from evenhand.repo.template import layout, owned
from evenhand.repo.template.blobs import blob_of
from evenhand.repo.template.examples import STAMP, stamp_text
from evenhand.repo.template.merging import diff, merged
from evenhand.repo.template.pinning import repinned
from evenhand.repo.template.template import TemplateRepo, Version

RECORD = ".template-commit"
"""The commit that was last taken. The next upgrade merges from there."""
_REQUIREMENTS = "requirements.txt"
_NEVER_MERGED = (
    "params.yaml",
    "dvc.lock",
    "ledger/*.jsonl",
    "tries/*",
    "reproductions/README.md",
    "reproductions/.gitattributes",
    STAMP,
    RECORD,
)


@dataclass
class Upgrade:
    base: str
    commit: str
    has_own_study: bool = False
    writes: dict[str, bytes | None] = field(default_factory=dict)
    """None removes the file."""
    programs: set[str] = field(default_factory=set)
    taken: list[str] = field(default_factory=list)
    """Added, replaced or removed, with nothing of the user's in them."""
    merged: list[str] = field(default_factory=list)
    clashes: list[str] = field(default_factory=list)
    """The diffs beside files where both changed the same lines."""
    offers: list[str] = field(default_factory=list)
    """The diffs beside files that stay, since a study reads them."""
    dropped: list[str] = field(default_factory=list)
    """Files that the template no longer has, and that stay since they are edited or in use."""

    def leave_diff(self, path: str, before: bytes, after: bytes) -> str:
        """Plan to leave a diff beside a file that could not be merged, and return its name."""
        name = f"{path}.{self.commit[:7]}.diff"
        self.writes[name] = diff(path, before, after)
        return name

    def apply(self, root: Path) -> None:
        """Write all of the upgrade."""
        with self.applied(root):
            pass

    @contextmanager
    def applied(self, root: Path) -> Iterator[None]:
        """Write the files, and record the upgrade as taken once the block has ended.

        Until then the record names the old commit, which half-replaced files no longer show. So an
        upgrade that was cut short can be run again, and finds the same clashes.
        """
        if self.base != self.commit:
            write_text(root / RECORD, f"{self.base}\n")
        for path, content in self.writes.items():
            if content is None:
                owned.remove(root, path)
                continue
            mode = (root / path).stat().st_mode if (root / path).exists() else 0
            with replacing(root / path) as file:
                file.write(content)
            if mode or path in self.programs:
                (root / path).chmod(mode or 0o755)
        yield
        write_text(root / RECORD, f"{self.commit}\n")


def plan_upgrade(root: Path, template: TemplateRepo) -> Upgrade | None:
    """Work out all that an upgrade would change.

    None where the repo has taken that commit, or a later one.
    """
    base = _base(root, template)
    if base is None:
        return None
    old, new, ours = template.files(base), template.files(template.commit), template.every_version()
    paths = {path for path in (*old, *new) if owned.is_plain(root, path)}
    paths -= layout.matching(paths, _NEVER_MERGED) | owned.in_touched_claims(root, paths, ours)
    upgrade = Upgrade(base, template.commit, _has_own_study(root, ours))
    used = owned.in_use(root, paths, ours, ["params.yaml"]) if upgrade.has_own_study else set()
    was_cleared = _clearing(root, old)

    for path in sorted(paths):
        here, was, now = blob_of(root / path), old.get(path), new.get(path)
        unedited = here in ours.get(path, ())
        unchanged = (was and was.blob) == (now and now.blob)
        if here in ("", now and now.blob) or (unchanged and (path in used or not unedited)):
            continue
        if here is None and now and (was or (now.is_example and was_cleared(path))):
            continue
        if here is None or (unedited and path not in used):
            upgrade.writes[path] = template.content(now) if now else None
            upgrade.programs.update([path] if now and now.is_program else [])
            upgrade.taken.append(path)
        elif now is None:
            upgrade.dropped.append(path)
        else:
            mine, theirs = (root / path).read_bytes(), template.content(now)
            kept, wanted = merged(mine, template.content(was), theirs) if was else (mine, theirs)
            if path in used or path.startswith("data/"):
                if mine != wanted:
                    upgrade.offers.append(upgrade.leave_diff(path, mine, wanted))
                continue
            if kept != mine:
                upgrade.writes[path] = kept
                upgrade.merged.append(path)
            if kept != wanted:
                upgrade.clashes.append(upgrade.leave_diff(path, kept, wanted))

    _check_committed(root, upgrade.merged)
    if template.for_init:
        text = (root / _REQUIREMENTS).read_bytes() if (root / _REQUIREMENTS).exists() else b""
        upgrade.writes[_REQUIREMENTS] = repinned(text, template.url, template.commit)
    else:
        blobs = {path: one.blob for path, one in new.items()}
        examples = {path for path, one in new.items() if one.is_example}
        upgrade.writes[STAMP] = stamp_text(template.commit, blobs, examples).encode()
    return upgrade


def _base(root: Path, template: TemplateRepo) -> str | None:
    """The template's commit that the repo stands on."""
    record = (root / RECORD).read_text("utf-8", "replace") if (root / RECORD).is_file() else ""
    histories = (re.findall("[0-9a-f]{40}", record), git(root, "rev-list", "HEAD", "--").split())
    known = list(filter(None, map(template.last_of, histories)))
    if known and (base := template.merge_base(known)):
        return None if base == template.commit else base
    if likest := template.likest(root):
        return likest
    raise InputError("No file here came from that template. Go to a study's folder.")


def _has_own_study(root: Path, ours: owned.Blobs) -> bool:
    """Until something is run or configured, the shipped study is a file like any other."""
    has_run = (root / "dvc.lock").exists() or any((root / "ledger").glob("*.jsonl"))
    return has_run or any(owned.own_files(root, ["conf"], ours))


def _clearing(root: Path, old: dict[str, Version]) -> Callable[[str], bool]:
    """Says whether most of the examples are gone, in all or from a path's top folder."""
    gone = {path: not (root / path).exists() for path, one in old.items() if one.is_example}

    def mostly_gone(start: str) -> bool:
        peers = [is_gone for path, is_gone in gone.items() if path.startswith(start)]
        return 2 * sum(peers) > len(peers)

    return lambda path: mostly_gone("") or mostly_gone(f"{path.partition('/')[0]}/")


def _check_committed(root: Path, paths: list[str]) -> None:
    """A merge loses no line, but only git could take it back."""
    unsaved = [p for p in paths if git(root, "rev-parse", f"HEAD:./{p}") != blob_of(root / p)]
    if unsaved:
        raise InputError(
            f"Commit your changes to {listed(unsaved)} first, so that git can undo the merge. "
            "Nothing was changed."
        )
