"""Lays out a new study from the template's own files."""

import shutil
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.workspace import Workspace
from evenhand.repo.git import git_init
from evenhand.repo.params import compose_study
from evenhand.repo.studies import write_study
from evenhand.repo.template import layout

_HERE = Path(__file__).parents[2] / "starter"
_HARMLESS = {".git", ".venv", ".DS_Store"}


def create_study(folder: Path, requirement: str) -> None:
    """Make a new study in an empty folder. `requirement` names the evenhand that it installs."""
    if folder.exists() and (
        not folder.is_dir() or {one.name for one in folder.iterdir()} - _HARMLESS
    ):
        raise InputError(f"{folder} is not empty. Name a new folder for the study.")
    for name, source in _template_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    shutil.copyfile(_HERE / "study.mk", folder / "Makefile")
    shutil.copyfile(_HERE / "study.md", folder / "README.md")
    write_text(folder / "requirements.txt", f"{requirement}\n")
    workspace = Workspace(folder)
    write_study(workspace, compose_study(workspace, [])[0])
    git_init(folder)


def template_root() -> Path:
    """Return the folder of the template's files: the wheel's copy, or else the repo itself."""
    return _HERE / "template" if (_HERE / "template").is_dir() else _HERE.parents[2]


def _template_files() -> dict[str, Path]:
    root = template_root()
    packed = root.parent == _HERE

    def read(name: str) -> str:
        return (root / name).read_text(encoding="utf-8")

    tops = [root] if packed else [root / name for name in layout.shipped(read)]
    files = {
        path.relative_to(root).as_posix(): path
        for top in tops
        for path in (top, *top.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    left_out = {layout.EXAMPLES, *layout.examples(files, read)}
    return {name: path for name, path in files.items() if name not in left_out}
