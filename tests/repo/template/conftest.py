import shutil
import subprocess

import pytest

from support.data import ROOT
from support.project import Project


@pytest.fixture
def template(tmp_path):
    """The checkout's files, committed in a repo of their own."""
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout, which `make test` makes")
    for name in subprocess.check_output(listed, cwd=ROOT, encoding="utf-8").split("\0")[:-1]:
        if (ROOT / name).is_file():
            (tmp_path / "template" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "template" / name)
    repo = Project(tmp_path / "template")
    repo.commit()
    return repo
