"""`make test` checks the template as it is shipped, whatever a user has run or edited."""

import shutil
import sys

import pytest

from support import template
from support.data import ROOT
from support.project import Project

EVIDENCE = "reproductions/ours/evidence/0a/rows.jsonl"
SHIPPED = {
    ".gitignore": ".env\n.venv/\nout/\n",
    "conf/config.yaml": "name: ours\n",
    "conf/prompts/plain.j2": "{{ prompt }}\n",
    "data/samples.jsonl": "{}\n",
    "ledger/README.md": "The ledger\n",
    "params.yaml": "name: ours\n",
    "reproductions/README.md": "ours\n",
    "reproductions/ours/history.jsonl": "{}\n",
    EVIDENCE: "A large file\n",
    "src/study/judges.py": "OURS = 1\n",
    "src/evenhand/engine.py": "VERSION = 1\n",
}
USERS = (
    *("conf/config.yaml", "conf/model/mine.yaml", "data/samples.jsonl", "data/mine.csv.dvc"),
    *("ledger/ours.protocol.jsonl", "params.yaml", "dvc.yaml", "dvc.lock", ".dvc/config"),
    *(
        "reproductions/README.md",
        "reproductions/ours/history.jsonl",
        "reproductions/mine/claim.yaml",
    ),
    *("src/study/judges.py", "src/study/mine.py", "src/mine/app.py", "helpdesk.py", ".gitignore"),
    *("reports/index.html", "out/protocol.json", ".env", ".github/workflows/mine.yml"),
)
# In place of each checker: it fails where it can see the user's mark, and shows what it was given.
CHECKER = """#!/bin/sh
! grep -rl --exclude-dir=.git --exclude-dir=.venv "MINE-ALONE" . || exit 1
echo "$(basename "$0") saw $(cat conf/config.yaml)"
"""


@pytest.fixture
def ours(tmp_path):
    """A small template with the real Makefile, stamped and committed."""
    repo = Project(tmp_path / "ours")
    for name in ("Makefile", "tests/support/template.py"):
        repo.write(name, (ROOT / name).read_text(encoding="utf-8"))
    for name, text in SHIPPED.items():
        repo.write(name, text)
    repo.commit()
    template.stamp(repo.root)
    repo.commit()
    return repo


def got(ours, way, folder):
    depth = ["--depth", "1"] * (way == "shallow clone")
    ours.call("git", "clone", "-q", *depth, ours.root.as_uri(), folder).exits(0)
    if way == "download":
        shutil.rmtree(folder / ".git")
    return Project(folder)


def use(repo):
    for name in USERS:
        repo.write(name, "MINE-ALONE\n")
    (repo.root / "conf/prompts/plain.j2").unlink()


def files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def make(repo, target):
    for name in ("ruff", "mypy", "lint-imports", "evenhand", "pytest"):
        repo.write(f".venv/bin/{name}", CHECKER)
    repo.write(".venv/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    for program in (repo.root / ".venv/bin").iterdir():
        program.chmod(0o755)
    return repo.call("make", "-o", "setup", "-o", ".venv/requirements-dev.installed", target)


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("way", ["clone", "shallow clone", "download"])
def test_the_copy_holds_the_template_and_nothing_of_the_user_s(ours, tmp_path, way, committed):
    use(mine := got(ours, way, tmp_path / "mine"))
    if committed:
        mine.commit()
    before = files(mine.root)
    template.lay_out(mine.root, tmp_path / "copy")
    assert files(tmp_path / "copy") == files(ours.root)
    assert files(mine.root) == before


def test_every_step_of_make_test_passes_in_a_clone_that_was_used(ours, tmp_path):
    use(mine := got(ours, "clone", tmp_path / "my study"))
    assert "./helpdesk.py" in make(mine, "check").exits(2).text
    said = make(mine, "test").exits(0).text
    for checker in ("ruff", "mypy", "lint-imports", "evenhand", "pytest"):
        assert f"{checker} saw name: ours" in said


def test_a_change_to_the_engine_is_checked_with_no_stamp_and_its_failure_counts(ours):
    ours.write("src/evenhand/new.py", "MINE-ALONE\n")
    said = make(ours, "test").exits(2).text
    assert "src/evenhand/new.py" in said and "make stamp" not in said


def test_a_change_to_the_template_is_named_and_is_checked_once_it_is_stamped(ours):
    ours.write("conf/config.yaml", "name: newer\n")
    ours.write("conf/newer.yaml", "")
    ours.commit()
    said = make(ours, "test").exits(0).text
    assert "conf/config.yaml, conf/newer.yaml." in said and "`make stamp`" in said
    make(ours, "stamp").exits(0)
    said = make(ours, "test").exits(0).text
    assert "pytest saw name: newer" in said and "make stamp" not in said


def test_a_claim_s_evidence_is_not_kept_twice_and_comes_back_from_git(ours, tmp_path):
    shutil.unpack_archive(ours.root / template.ARCHIVE, tmp_path / "kept")
    assert files(tmp_path / "kept")[EVIDENCE] == b""
    shutil.rmtree(ours.root / "reproductions")
    ours.commit()
    template.lay_out(ours.root, tmp_path / "copy")
    assert Project(tmp_path / "copy").read(EVIDENCE) == SHIPPED[EVIDENCE]


def test_evidence_that_a_download_has_lost_is_named(ours, tmp_path):
    mine = got(ours, "download", tmp_path / "mine")
    (mine.root / EVIDENCE).unlink()
    with pytest.raises(SystemExit, match=f"{EVIDENCE} is edited or gone"):
        template.lay_out(mine.root, tmp_path / "copy")


def test_a_stamp_of_the_same_files_changes_nothing_and_a_download_cannot_stamp(ours, tmp_path):
    before = files(ours.root)
    (ours.root / "params.yaml").touch()
    template.stamp(ours.root)
    assert files(ours.root) == before
    with pytest.raises(SystemExit, match="Commit first"):
        template.stamp(got(ours, "download", tmp_path / "mine").root)


def test_a_project_starts_with_no_earlier_run(tmp_path, monkeypatch):
    Project.copy(tmp_path / "clone").write("ledger/one-word-answers.protocol.jsonl", "{}\n")
    monkeypatch.setattr("support.project.ROOT", tmp_path / "clone")
    assert list(files(Project.copy(tmp_path / "study").root / "ledger")) == ["README.md"]


def test_ci_runs_the_two_commands_in_their_order():
    lines = (ROOT / ".ci/run").read_text(encoding="utf-8").splitlines()
    assert lines[-2:] == ["make run", 'EVENHAND_REQUIRE_TOOLS=1 make "${1:-test}"']
