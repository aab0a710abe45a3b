"""Gives `make test` a copy of the repo in which the study's files are as the template ships them.

A clone is also somebody's study, who edits conf/, runs it and files claims. So `make stamp` keeps
the template's own version of those files in tests/template.zip, and the checks run in a temporary
copy: the engine, tests and docs as they are now, and everything else from that archive.

    python -P tests/support/template.py stamp
    python -P tests/support/template.py run COMMAND...
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.core.git import git, run_git
from evenhand.repo.template.blobs import blob_of
from evenhand.repo.template.layout import matching

ARCHIVE = "tests/template.zip"
AS_THEY_ARE = (
    *("src/evenhand", "src/hydra_plugins", "tests", "benchmarks", "docs", ".ci", "Makefile"),
    *("README.md", "CHANGELOG.md", "LICENSE", "pyproject.toml", "requirements*.lock", ".examples*"),
)
"""What a study has no reason to touch. It is tested with no stamp."""
BY_HASH = ("reproductions/*/evidence", "reproductions/*/data")
"""Large, and never edited. The archive holds only git's name for each."""
IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def study_files(root):
    """Those that git tracks, and that the archive is for."""
    tracked = git(root, "ls-files", "-z").split("\0")[:-1] if (root / ".git").exists() else []
    return {name for name in tracked if (root / name).is_file()} - matching(tracked, AS_THEY_ARE)


def stamp(root):
    """Writes the archive, with each file's hash as its comment. Equal files give equal bytes."""
    if not (names := study_files(root)):
        sys.exit(
            "The stamp takes the files that git tracks, and there are none here. Commit first."
        )
    large = matching(names, BY_HASH)
    with zipfile.ZipFile(root / ARCHIVE, "w") as archive:
        for name in sorted(names):
            entry = zipfile.ZipInfo(name)
            entry.comment = blob_of(root / name).encode()
            content = b"" if name in large else (root / name).read_bytes()
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    git(root, "add", "--intent-to-add", ARCHIVE)  # .examples.lock lists only what git knows of.


def stamped(root):
    """git's name for each file's content, by its path."""
    with zipfile.ZipFile(root / ARCHIVE) as archive:
        return {entry.filename: entry.comment.decode() for entry in archive.infolist()}


def differing(root):
    """The study's files that were edited, deleted or added since the stamp."""
    blobs = stamped(root)
    return sorted(
        one for one in {*blobs, *study_files(root)} if blob_of(root / one) != blobs.get(one)
    )


def lay_out(root, copy):
    """Makes the copy, as a git repo that has the clone's history and one more commit."""
    if (root / ".git").exists():
        _git(root, "clone", "--quiet", "--shared", "--no-checkout", ".", copy)
    else:
        _git(root, "init", "--quiet", copy)
    for path in (path for pattern in AS_THEY_ARE for path in root.glob(pattern)):
        if path.is_dir():
            compiled = shutil.ignore_patterns("__pycache__")
            shutil.copytree(path, copy / path.relative_to(root), ignore=compiled)
        else:
            shutil.copy2(path, copy / path.relative_to(root))
    with zipfile.ZipFile(root / ARCHIVE) as archive:
        archive.extractall(copy)
    blobs = stamped(root)
    for name in sorted(matching(blobs, BY_HASH)):
        (copy / name).write_bytes(_content(root, name, blobs[name]))
    _git(copy, "add", "--all")
    _git(copy, "commit", "--quiet", "--allow-empty", "--message", "The template")


def _content(root, name, blob):
    if blob_of(root / name) == blob:
        return (root / name).read_bytes()
    found = run_git(root, "cat-file", "blob", blob)
    if found.returncode:
        sys.exit(
            f"{name} is edited or gone, and no git history here holds the template's. Put it back "
            "from the download. If you are changing the template itself, run `make stamp`."
        )
    return found.stdout


def _git(folder, *arguments):
    """With none of the user's own settings, such as hooks, signing or files to ignore."""
    plain = ["git", "-c", f"core.excludesFile={os.devnull}", "-c", f"core.hooksPath={os.devnull}"]
    command = [*plain, "-c", "commit.gpgSign=false", *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=os.environ | IDENTITY, check=True)


def run(root, command):
    """Runs the command in a copy, says which files it did not see, and gives its exit code."""
    with TemporaryDirectory(prefix="evenhand-template-") as folder:
        lay_out(root, copy := Path(folder) / "repo")
        (copy / ".venv").symlink_to(root / ".venv")
        environment = {"MYPY_CACHE_DIR": str(root / ".mypy_cache"), **os.environ, "PWD": str(copy)}
        code = subprocess.run(command, cwd=copy, env=environment, check=False).returncode
    if names := differing(root):
        more = f" and {len(names) - 5} more" * (len(names) > 5)
        print(
            f"\nThe checks ran on the template's files, without your changes to "
            f"{', '.join(names[:5])}{more}.\nIf you are changing the template itself, run "
            f"`make stamp`, test again and commit {ARCHIVE}."
        )
    return code


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["stamp"]:
            stamp(Path.cwd())
        case ["run", *command] if command:
            sys.exit(run(Path.cwd(), command))
        case _:
            sys.exit(__doc__)
