import os
import subprocess

import pytest

from evenhand.core.errors import InputError
from evenhand.core.ignoring import keep_out_of_git


def git(root, *words):
    return subprocess.run(["git", *words], cwd=root, capture_output=True, check=True).stdout


def staged(root):
    git(root, "add", "-A")
    names = os.fsdecode(git(root, "ls-files", "-z")).split("\0")
    return {name for name in names if name and not name.endswith(".gitignore")}


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q")
    return tmp_path


@pytest.mark.parametrize(
    "name", ["*.csv", "[a].csv", "?.csv", "#a", "!a", "a.csv  ", "a\\.csv", ":a", "a\nb", "-é"]
)
def test_a_name_is_text_and_hides_no_other_file(repo, name):
    for _ in range(2):
        keep_out_of_git(repo / "new" / name)
    for one in (name, "a.csv"):
        (repo / "new" / one).write_text("text")
    assert staged(repo) == {"new/a.csv"}
    assert (repo / "new/.gitignore").read_bytes().count(b"\n") == 1


def test_the_users_rules_stay_and_do_not_let_the_file_in(repo):
    (repo / ".gitignore").write_bytes(b"*.log\r\n!*.csv")
    keep_out_of_git(repo / "sheet.csv", repo / "folder", repo / "ignored.log")
    (repo / "folder").mkdir()
    for name in ("sheet.csv", "folder/a.csv", "own.csv"):
        (repo / name).write_text("text")
    assert staged(repo) == {"own.csv"}
    assert (repo / ".gitignore").read_bytes() == b"*.log\r\n!*.csv\n/sheet.csv\n/folder\n"


def test_nothing_is_written_outside_a_repository(tmp_path):
    keep_out_of_git(tmp_path / "new" / "sheet.csv")
    assert not list(tmp_path.iterdir())


def test_a_tracked_file_is_named(repo, capsys):
    (repo / "sheet.csv").write_text("text")
    staged(repo)
    keep_out_of_git(repo / "sheet.csv")
    assert "git rm --cached" in "".join(capsys.readouterr())


def test_a_rule_that_cannot_be_written_stops_with_a_remedy(repo):
    (repo / ".gitignore").mkdir()
    with pytest.raises(InputError, match="Choose another folder"):
        keep_out_of_git(repo / "sheet.csv")
