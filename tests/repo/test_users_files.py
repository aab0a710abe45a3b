"""A slip loses nothing, and a damaged file's error names the cause and the remedy."""

import os
import subprocess

import pytest

import evenhand
from evenhand.cli import execute
from evenhand.core.errors import InputError
from support.comparing import scores, sums, write_rows

LEDGER = "ledger/one-word-answers.protocol.jsonl"


@pytest.mark.parametrize(
    "typo",
    ["samples.limt=3", "judge=exakt", "judge.ignore_cas=true", "arms.few-shot.prompt=few-shut",
     "samples.columns={prompt:qestion}", "extract=(a", "model.provider=opnai"],
)  # fmt: skip
def test_a_typo_in_an_override_leaves_the_last_run_as_it_was(here, study, typo):
    here("run").exits(0)
    names = ("out/report/report.json", "params.yaml", "dvc.lock", "out/protocol.json")
    before = [study.read(name) for name in names]
    here("run", typo).exits(3)
    assert [study.read(name) for name in names] == before
    here("claim", "new", "mine").exits(0)


def test_a_last_line_with_no_end_is_not_run_into_by_the_next(here, study):
    here("run").exits(0)
    here("claim", "new", "mine").exits(0)
    files = (LEDGER, "reproductions/mine/history.jsonl")
    for name in files:
        study.write(name, "\ufeff" + study.read(name).rstrip())
    here("claim", "rerun", "mine").exits(0)
    here("run", "judge=contains").exits(1)
    assert [len(study.read(name).splitlines()) for name in files] == [2, 2]
    here("claim", "audit").exits(0)


def test_merge_marks_and_an_empty_epoch_file_are_named(here, study):
    here("run").exits(0)
    line = study.read(LEDGER)
    study.write(LEDGER, f"<<<<<<< HEAD\n{line}=======\n{line}>>>>>>> theirs\n")
    text = here("run").exits(3).text
    assert f"{LEDGER}, row 1 holds the marks of a git merge conflict. Delete the lines" in text
    study.write(LEDGER, line)

    (epoch := next(study.root.glob(".evenhand/epochs/*"))).write_bytes(b"")
    assert f"{epoch.name} is empty. It only says" in here("run").exits(3).text
    epoch.unlink()
    here("run").exits(0)


def test_a_failed_run_leaves_no_old_decision_of_its_study_in_reports(here, study):
    here("run", "name=other").exits(0, 1)
    here("run").exits(0, 1)
    study.write("reports/one-word-answers/notes.md", "Mine")
    study.write("conf/prompts/few-shot.j2", "{{ no_such_column }}")
    here("run").exits(3)
    left = {path.name for path in study.root.glob("reports/one-word-answers/*.*")}
    assert {name for name in left if name[0] != "."} == {"notes.md"}
    assert "one-word-answers" not in study.read("reports/index.html")
    assert "other/report.html" in study.read("reports/index.html")
    here("run", "arms=[zero-shot,plain]").exits(0, 1)
    assert "one-word-answers/report.html" in study.read("reports/index.html")


ARMS = {"old": scores([0, 1] * 10), "new": scores([1] * 20)}


@pytest.mark.parametrize("name", ["report.md", "report.json", "table.csv", "plots/scores.csv"])
def test_no_report_overwrites_a_file_of_the_users(compare, intersect, tmp_path, name):
    (path := tmp_path / "report" / name).parent.mkdir(parents=True)
    path.write_text("Mine")
    manifest = write_rows(tmp_path / "manifest.jsonl", [{"sample_id": "q1"}])
    assert compare(**ARMS).refused(name, "Choose another folder")
    assert intersect("--manifest", manifest, **ARMS).refused(name)
    result = evenhand.compare(arms={arm: tmp_path / f"{arm}.jsonl" for arm in ARMS})
    with pytest.raises(InputError, match=name):
        result.write(tmp_path / "report")
    assert [one.read_text() for one in (tmp_path / "report").rglob("*.*")] == ["Mine"]


@pytest.mark.parametrize("has_hashes", [True, False])
def test_an_earlier_report_is_replaced_unless_it_was_edited(compare, tmp_path, has_hashes):
    def after_a_report():
        assert compare(**ARMS).exit != 3
        if not has_hashes:
            (tmp_path / "report/.evenhand-report.json").unlink(missing_ok=True)

    after_a_report()
    after_a_report()
    (path := tmp_path / "report/report.md").write_text("With my notes")
    os.utime(path, (later := path.stat().st_mtime + 600, later))
    assert compare(**ARMS).refused("report.md")
    assert path.read_text() == "With my notes"


def test_git_gets_a_reports_tables_and_none_of_its_text(compare, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    compare(**ARMS)
    staged = subprocess.check_output(["git", "add", "-An", "report"], cwd=tmp_path, text=True)
    assert "table.tex" in staged
    assert not [kind for kind in ("html", "md", "json") if f"/report.{kind}" in staged]


def test_freeze_overwrites_no_file_of_another_kind_and_no_other_manifests_digest(tmp_path, capsys):
    def freeze(out, *flags):
        table = write_rows(tmp_path / "samples.jsonl", sums(len(out)))
        code = execute(["freeze", "--samples", str(table), "--out", str(tmp_path / out), *flags])
        return code, capsys.readouterr().err

    (digest := tmp_path / "manifest.digest").write_text("Mine")
    assert "is no digest" in freeze("a.jsonl")[1]
    digest.rename(tmp_path / "notes.txt")
    assert "is no manifest" in freeze("notes.txt", "--force")[1]
    assert "its digest's name" in freeze("manifest.digest")[1]
    assert freeze("a.jsonl")[0] == 0
    assert "belongs to" in freeze("other.jsonl")[1]
    (tmp_path / "a.jsonl").unlink()
    assert freeze("other.jsonl")[0] == 0


def test_the_list_of_claims_leaves_the_users_own_readme_alone(here, study):
    study.write("reproductions/README.md", "Mine")
    here("run").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    here("claim", "audit").exits(0)
    assert study.read("reproductions/README.md") == "Mine"
    assert "[mine]" in study.read("reproductions/CLAIMS.md")
