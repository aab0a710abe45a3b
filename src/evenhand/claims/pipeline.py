"""Writes a claim's dvc.yaml, by which `dvc repro` runs it again, and the dvc.lock beside that."""

from pathlib import Path

from evenhand.claims.folder import ENGINE, FILED, REQUIREMENTS, STUDY_FILES, ClaimFolder
from evenhand.repo.dvc.held import lock_stages
from evenhand.repo.dvc.writing import write_pipeline

_WITHOUT_FILES = """\
stages:
  rerun:                      # freeze, controls, smoke, generate, score and report, on params.yaml
    cmd: evenhand stage claim
    always_changed: true      # so that every `dvc repro` makes fresh calls
"""
_STARTER = f"""{_WITHOUT_FILES}\
    deps: []
    outs:                     # history.jsonl and evidence/ are git's, since DVC deletes outputs
      - out/report: {{cache: false}}
"""


def lock_claim(folder: ClaimFolder) -> None:
    """Make a claim's stage depend on the claim's files, and lock them as they are.

    What the user has added to its dvc.yaml stays.
    """
    path = folder.path / "dvc.yaml"
    if path.exists() and path.read_text(encoding="utf-8") == _WITHOUT_FILES:  # An old claim's.
        path.unlink()
    tops = (Path(name).parts[0] for name in folder.claim.judge_reads)
    names = ("claim.yaml", *STUDY_FILES, "ledger", *tops, REQUIREMENTS, ENGINE, FILED)
    own = [folder.path / name for name in dict.fromkeys(names)]
    # DVC would stop at these in a new clone, or train again, before the stage could pull them. So
    # the weights' hashes stand in filed.json, and those of private samples in data.dvc.
    in_git = [one for one in own if not one.with_name(f"{one.name}.dvc").exists()]
    write_pipeline(path, _STARTER, {"rerun": list(filter(_holds_a_file, in_git))}, own, folder.repo)
    if (folder.repo / ".dvc").is_dir():
        lock_stages(folder.repo, path)


def _holds_a_file(path: Path) -> bool:
    """Return whether a path is a file or holds one. git brings no empty folder to a clone."""
    return any(one.is_file() and one.suffix != ".pyc" for one in (path, *path.rglob("*")))
