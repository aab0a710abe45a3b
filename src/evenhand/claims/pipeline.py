"""Writes a claim's dvc.yaml, by which `dvc repro` runs it again, and the dvc.lock beside that."""

import json
from collections.abc import Iterable
from pathlib import Path

from evenhand.claims.filed import filed_of
from evenhand.claims.folder import ENGINE, FILED, REQUIREMENTS, STUDY_FILES, ClaimFolder
from evenhand.config.yaml import read_yaml
from evenhand.core.files import write_text
from evenhand.repo.dvc.held import lock_stages

_STAGE = """\
stages:
  rerun:                      # freeze, controls, smoke, generate, score and report, on params.yaml
    cmd: evenhand stage claim
    always_changed: true      # so that every `dvc repro` makes fresh calls
"""
_OUTS = """\
    outs:                     # history.jsonl and evidence/ are git's, since DVC deletes outputs
      - out/report: {cache: false}
"""


def write_pipeline(folder: ClaimFolder) -> None:
    """Give a claim's stage its dependencies, and lock them as they are now.

    A dvc.yaml that the user has edited stays as it is.
    """
    path = folder.path / "dvc.yaml"
    if not path.exists() or _is_ours(path):
        write_text(path, _text(_dependencies(folder)))
    if (folder.repo / ".dvc").is_dir():
        lock_stages(folder.repo, path)


def _dependencies(folder: ClaimFolder) -> list[str]:
    """Return the claim's own files, and the weights that DVC holds for it."""
    tops = dict.fromkeys(Path(name).parts[0] for name in folder.claim.judge_reads)
    own = ("claim.yaml", *STUDY_FILES, "ledger", *tops, REQUIREMENTS, ENGINE, FILED)
    reads = filed.reads if (filed := filed_of(folder)) else {}
    return [
        *(name for name in dict.fromkeys(own) if _holds_a_file(folder.path / name)),
        *(f"../../{name}" for name, read in reads.items() if read.dvc),
    ]


def _holds_a_file(path: Path) -> bool:
    """A clone has no folder that git has no file in."""
    return any(one.is_file() and one.suffix != ".pyc" for one in (path, *path.rglob("*")))


def _text(dependencies: Iterable[str]) -> str:
    return f"{_STAGE}    deps: {json.dumps(list(dependencies), ensure_ascii=False)}\n{_OUTS}"


def _is_ours(path: Path) -> bool:
    stage = (read_yaml(path).get("stages") or {}).get("rerun") or {}
    return path.read_text(encoding="utf-8") in (_STAGE, _text(stage.get("deps") or ()))
