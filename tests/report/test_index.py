import os
import subprocess
import sys

import pytest

from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.index import publish
from support.analysed import analysed, written
from support.reported import HOSTILE


def published(root, name, question="Is it better?"):
    workspace = Workspace(root)
    report = analysed({"a": [0, 1], "b": [1, 1]}, name=name, question=question)
    written(report, workspace.report)
    return publish(workspace).read_text(encoding="utf-8")


def test_each_study_keeps_its_latest_report_and_the_index_lists_them_all(tmp_path):
    published(tmp_path, "first", "An old question?")
    published(tmp_path, "second", HOSTILE)
    index = published(tmp_path, "first", "A new question?")
    assert ('href="first/report.html"' in index, 'href="second/report.html"' in index) == (
        True,
        True,
    )
    assert ("A new question?" in index, "An old" in index, "<img" in index) == (True, False, False)
    for name in ("report.html", "table.tex", "plots/scores.csv"):
        copy, own = (tmp_path / folder / name for folder in ("reports/first", "out/report"))
        assert copy.read_bytes() == own.read_bytes()


def test_the_users_files_stay_and_git_sees_them_and_none_of_ours(tmp_path):
    theirs = ["reports/index.html", "reports/paper.tex", "reports/study/report.md"]
    (tmp_path / "reports/study").mkdir(parents=True)
    for name in theirs:
        (tmp_path / name).write_text("mine", encoding="utf-8")
    (tmp_path / ".gitignore").write_text("/out/\n/.gitignore\n", encoding="utf-8")
    published(tmp_path, "study")
    theirs.append("reports/study-2/notes.txt")
    (tmp_path / theirs[-1]).write_text("mine", encoding="utf-8")
    assert 'href="study-2/report.html"' in published(tmp_path, "study")
    assert {(tmp_path / name).read_text(encoding="utf-8") for name in theirs} == {"mine"}
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == theirs[:3]


def test_a_name_cannot_lead_out_of_the_folder_or_take_anothers_place(tmp_path):
    names = ("../a", "a", "..", "index.html", "*", "数" * 300)
    index = [published(tmp_path, name) for name in names][-1]
    assert index.count('/report.html"') == len(list(tmp_path.glob("reports/*/report.html"))) == 6
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "reports"]


def test_a_file_in_the_folders_place_is_named(tmp_path):
    (tmp_path / "reports").touch()
    with pytest.raises(InputError, match=r"cannot be copied to .*reports"):
        published(tmp_path, "study")


def test_a_page_is_made_where_the_cache_of_templates_cannot_be_written(tmp_path):
    (tmp_path / "cache").write_text("a file, and no folder", encoding="utf-8")
    code = "from evenhand.report.html.templates import render\n"
    code += "print(render('index.html.j2', studies=[]))"
    env = os.environ | {"EVENHAND_CACHE": str(tmp_path / "cache")}
    assert "<title>" in subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
