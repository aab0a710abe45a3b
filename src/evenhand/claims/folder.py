"""Finds a claim's folder, and reads its rules and its history."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evenhand.claims.history import HistoryLine
from evenhand.claims.schema import Claim
from evenhand.config.validation import validated
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError, suggest
from evenhand.core.files import FORMAT, read_log, replacing
from evenhand.core.hashing import sha256, sha256_json

HOME = "reproductions"
PLOT, CITATION = "history.svg", "CITATION.cff"
REQUIREMENTS, ENGINE, FILED = "requirements.txt", "engine.zip", "filed.json"
"""What the claim ran on when it was filed."""
RESTORE = "Restore it with git."
STUDY_FILES = ("params.yaml", "tries.json", "conf", "data", "src")
TEXT_FILES = "outputs*.jsonl"
"""In a folder of evidence, those that DVC holds."""


@dataclass(frozen=True)
class ClaimFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def repo(self) -> Path:
        return self.path.parent.parent

    @property
    def history_path(self) -> Path:
        return self.path / "history.jsonl"

    @cached_property
    def claim(self) -> Claim:
        path = self.path / "claim.yaml"
        return validated(Claim, read_yaml(path), str(path))

    def history(self) -> list[HistoryLine]:
        """Read the claim's history, the oldest line first."""
        lines = read_log(self.history_path, HistoryLine)
        if any(line.format > FORMAT for line in lines):
            raise InputError(f"{self.history_path} is from a newer evenhand. Upgrade evenhand.")
        return lines

    def own_files(self) -> dict[str, str]:
        """Return the hash of each file that decides what a run does."""
        paths = [self.path / name for name in (*STUDY_FILES, *self.claim.judge_reads)]
        paths += [one for top in STUDY_FILES for one in (self.path / top).rglob("*")]
        hashes = {
            path.relative_to(self.path).as_posix(): text_sha256(path)
            for path in sorted(paths)
            if path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
        }
        if self.claim.evidence != "private":
            return hashes
        # One hash for all, since the names of private files are private too.
        data = {name: hashes.pop(name) for name in list(hashes) if name.startswith("data/")}
        if (pointer := self.path / "data.dvc").is_file():
            hashes[pointer.name] = text_sha256(pointer)
        return hashes | ({"data": sha256_json(data)} if data else {})

    def is_with_dvc(self, name: str) -> bool:
        """Return whether this file or folder of the claim is not here, but can be pulled."""
        return not (self.path / name).exists() and (self.path / f"{name}.dvc").is_file()


def text_sha256(path: Path) -> str:
    """Hash a text file, with the same result in a checkout that has Windows line ends."""
    return sha256(path.read_bytes().replace(b"\r\n", b"\n"))


def add_missing_lines(path: Path, wanted: Iterable[str]) -> None:
    """Add the lines that a file such as .gitignore lacks, and keep those that it has."""
    kept = path.read_bytes().splitlines() if path.exists() else []
    if missing := [line for line in map(str.encode, wanted) if line not in kept]:
        with replacing(path) as file:
            file.writelines(line + b"\n" for line in (*kept, *missing))


def all_claims(repo: Path) -> list[ClaimFolder]:
    """Return every claim in a repo, by name."""
    return [ClaimFolder(path.parent) for path in sorted((repo / HOME).glob("*/claim.yaml"))]


def claim_named(repo: Path, name: str) -> ClaimFolder:
    """Return the claim of this name, or stop and suggest the nearest."""
    claims = {folder.name: folder for folder in all_claims(repo)}
    # A shell completes the name to its path.
    if folder := claims.get(name.rstrip("/").removeprefix(f"{HOME}/")):
        return folder
    advice = suggest(name, claims) or "File one with `evenhand claim new NAME`."
    raise InputError(f'There is no claim "{name}" in {repo / HOME}. {advice}')


def new_folder(repo: Path, name: str) -> ClaimFolder:
    """Return the folder for a new claim, once its name is shown to be valid and free."""
    if not re.fullmatch(r"\w[\w-]{0,79}", name):
        raise InputError("A claim's name is its folder's. Use up to 80 letters, digits, - and _.")
    if (path := repo / HOME / name).exists():
        raise InputError(
            f"{path} exists. Choose another name, or add a run with `evenhand claim rerun {name}`."
        )
    return ClaimFolder(path)
