"""Reads the template's repo, with its history, from a temporary folder."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from evenhand.core.errors import InputError, suggest
from evenhand.core.git import git, run_git
from evenhand.repo.template import layout
from evenhand.repo.template.blobs import blob_of, changes
from evenhand.repo.template.pinning import without_login

_FILE, _PROGRAM = "100644", "100755"


class Version(NamedTuple):
    blob: str
    is_program: bool
    is_example: bool


@dataclass(frozen=True)
class TemplateRepo:
    """Paths are those that the files have in the user's repo."""

    folder: Path
    url: str
    commit: str
    for_init: bool
    """The user's repo was made by `init`, and so has only a part of the files."""

    def files(self, commit: str) -> dict[str, Version]:
        """Return the template's files at a commit, by their paths in the user's repo."""
        listed = git(self.folder, "ls-tree", "-r", "-z", commit).split("\0")[:-1]
        entries = {path: entry.split() for entry, path in (one.split("\t", 1) for one in listed)}
        read = partial(self._text, commit)
        examples = layout.examples(entries, read)
        return {
            self._name(path): Version(
                entries[path][2], entries[path][0] == _PROGRAM, path in examples
            )
            for path in (layout.for_a_study(entries, read) if self.for_init else entries)
            if entries[path][0] in (_FILE, _PROGRAM)
        }

    def content(self, version: Version | None) -> bytes:
        """Return the bytes of one version of a file."""
        if version is None:
            return b""
        ran = run_git(self.folder, "cat-file", "blob", version.blob)
        ran.check_returncode()
        return ran.stdout

    def every_version(self) -> dict[str, set[str]]:
        """Return each path's blobs.

        A file that has one of them was never edited, however it came.
        """
        blobs = defaultdict(set)
        for _, changed in changes(self.folder, self.commit):
            for path, blob in changed.items():
                blobs[self._name(path)].add(blob)
        return dict(blobs)

    def last_of(self, commits: Collection[str]) -> str | None:
        """Return the first of these that the template has, on any branch."""
        own = set(git(self.folder, "rev-list", "--all").split())
        return next((one for one in commits if one in own), None)

    def merge_base(self, commits: Collection[str]) -> str:
        """Return the last commit that the wanted one shares with these."""
        return git(self.folder, "merge-base", self.commit, *commits)

    def likest(self, root: Path) -> str | None:
        """Return the commit that shares the most files with a copy that has no history in common.

        Of equals it is the first, since to take a change twice does less harm than to miss it.
        """
        here: Callable[[str], str | None] = cache(lambda name: blob_of(root / name))
        same, best, most = set[str](), None, 0
        for commit, changed in changes(self.folder, "--first-parent", self.commit):
            for path, blob in changed.items():
                (same.add if here(self._name(path)) == blob else same.discard)(path)
            if len(same) > most:
                best, most = commit, len(same)
        return best

    def _name(self, path: str) -> str:
        return layout.name_in_a_study(path) if self.for_init else path

    def _text(self, commit: str, path: str) -> str:
        return git(self.folder, "cat-file", "blob", f"{commit}:{path}")


@contextmanager
def fetched(url: str, ref: str, root: Path) -> Iterator[TemplateRepo]:
    """Clone the template into a temporary folder, and yield it.

    The user's own repo gains no remote and no objects, and may be shallow or absent.
    """
    url = str(Path(url).resolve()) if Path(url).exists() else url.removeprefix("git+")
    shown = without_login(url)
    with TemporaryDirectory(prefix="evenhand-") as name:
        folder = Path(name)
        ran = run_git(folder, "clone", "--quiet", "--bare", "--", url, ".")
        if ran.returncode:
            why = ran.stderr.decode(errors="replace").replace(url, shown).strip()
            raise InputError(f"--from: git cannot fetch {shown}. Check the address.\n{why}")
        commit = git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if not commit:
            refs = git(folder, "for-each-ref", "--format=%(refname:short)").split()
            raise InputError(f'--ref: {shown} has no "{ref}". {suggest(ref, refs)}')
        if not git(folder, "ls-tree", commit, f"{layout.ENGINE}/starter"):
            raise InputError(f"--from: {shown} has no {layout.ENGINE}. Name evenhand's own repo.")
        yield TemplateRepo(folder, url, commit, for_init=not (root / layout.ENGINE).is_dir())
