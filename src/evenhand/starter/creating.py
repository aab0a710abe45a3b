"""Lays out a new study from the template's own files."""

import shutil
from pathlib import Path

from evenhand.errors import InputError
from evenhand.records.files import write_text
from evenhand.records.workspace import Workspace
from evenhand.run.dvc import git_init
from evenhand.run.params import compose_study, write_params

_HERE = Path(__file__).parent

SHIPPED = (
    *("conf/config.yaml", "conf/model", "conf/decoding", "conf/executor", "conf/arms"),
    *("conf/judge", "conf/prompts", "data/samples.jsonl", "ledger/README.md"),
    *("src/study/__init__.py", "src/study/judges.py"),
    *("dvc.yaml", ".dvc/config", ".dvc/.gitignore", ".dvc/plots", ".dvcignore"),
    *(".gitattributes", ".gitignore"),
    *(".github/workflows/claims.yml", ".github/workflows/prompt.yml", "requirements.lock"),
)
"""What a study takes from the template. pyproject.toml puts the same paths into the wheel."""


def create_study(folder: Path, requirement: str) -> None:
    if folder.exists() and (
        not folder.is_dir() or {one.name for one in folder.iterdir()} - _HARMLESS
    ):
        raise InputError(f"{folder} is not empty. Name a new folder for the study.")
    # In a checkout the template is the repo itself.
    template = _HERE / "template" if (_HERE / "template").is_dir() else _HERE.parents[2]
    examples = set(_examples(template))
    for name in SHIPPED:
        for source in sorted((template / name).glob("*")) or [template / name]:
            if (relative := source.relative_to(template)) not in examples:
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / relative)
    shutil.copyfile(_HERE / "study.mk", folder / "Makefile")
    shutil.copyfile(_HERE / "study.md", folder / "README.md")
    write_text(folder / "requirements.txt", f"{requirement}\n")
    workspace = Workspace(folder)
    write_params(workspace, compose_study(workspace, [])[0])
    git_init(folder)


_HARMLESS = {".git", ".venv", ".DS_Store"}


def _examples(template: Path) -> list[Path]:
    lines = (template / ".examples").read_text(encoding="utf-8").splitlines()
    return [Path(line) for line in lines if not line.startswith("#")]
