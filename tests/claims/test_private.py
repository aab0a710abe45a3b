"""Private text stays out of git, and a claim still travels."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from evenhand.claims.archive import import_claim
from evenhand.claims.copying import _own_samples
from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.data.samples.reading import read_samples
from evenhand.repo.dvc.pipeline import opened_repo
from support.project import Project
from support.studies import SAMPLES, new_calls, reader

SAID = "said-in-confidence"
PRIVATE = ("++samples.store=dvc", "samples.path=data/private.jsonl", "samples.limit=24")
ROWS = [row | {"prompt": f"{row['prompt']} (patient-{n}-x)"} for n, row in enumerate(SAMPLES[:40])]


@pytest.fixture
def filed(here, study, server):
    """A run on samples that DVC holds, in a repo that has its first commit."""
    server.script = lambda call: reader(call).replace("It is", SAID)
    study.commit()
    study.write_rows("data/private.jsonl", ROWS)
    with opened_repo(study.root) as repo:
        repo.add("data/private.jsonl")
    here("run", *PRIVATE).exits(0, 1)
    return study


def in_git(project):
    project.commit()
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=project.root, capture_output=True, check=True).stdout


def test_git_gets_no_text_and_a_fresh_clone_pulls_and_runs(
    here, filed, server, tmp_path, monkeypatch
):
    assert "DVC holds" in here("claim", "new", "mine").exits(0).text
    assert len(filed.rows("reproductions/mine/data/samples.jsonl")) == 24
    answering, server.script = server.script, lambda call: {"error": {"message": call.text}}
    assert "patient-" in here("claim", "rerun", "mine", "failures.max_retries=0").exits(2, 3).text
    server.script = answering
    filed.edit(
        ".dvc/config", "[core]\n", f"['remote \"r\"']\nurl = {tmp_path}/r\n[core]\nremote = r\n"
    )
    objects = in_git(filed)
    assert b"data.dvc" in objects
    assert not [row for row in ROWS if sha256(row["reference"].encode()).encode() in objects]
    assert b"patient-" not in objects and SAID.encode() not in objects

    clone = filed.clone(tmp_path / "clone")
    monkeypatch.chdir(clone.root)
    here("claim", "audit").exits(0)
    assert "`dvc push`" in here("claim", "rerun", "mine").exits(3).text
    with opened_repo(filed.root) as repo:
        repo.push()
    new_calls(server)
    assert "This is a reproduction" in here("claim", "rerun", "mine").exits(0).text
    assert len(new_calls(server)) == 48
    assert SAID.encode() not in in_git(clone)
    here("claim", "audit").exits(0)
    clone.edit("reproductions/mine/data/samples.jsonl", "patient", "person")
    assert "dvc checkout" in here("claim", "audit").exits(2).text


@pytest.mark.slow
def test_public_puts_the_drawn_text_in_git_and_an_override_adds_no_more(here, filed):
    here("claim", "new", "mine", "--public").exits(0)
    drawn = {row["prompt"] for row in filed.rows("reproductions/mine/data/samples.jsonl")}
    here("claim", "rerun", "mine", "++samples.store=dvc").exits(0)
    assert filed.rows("reproductions/mine/history.jsonl")[-1]["kind"] == "reproduction"
    here("claim", "rerun", "mine", "samples.path=../../data/private.jsonl", "samples.limit=40")
    assert len(list(filed.root.glob("reproductions/mine/evidence/*/outputs.jsonl.dvc"))) == 1
    objects = in_git(filed).decode(errors="replace")
    assert SAID in objects
    for number, row in enumerate(ROWS):
        assert (f"patient-{number}-x" in objects) == (row["prompt"] in drawn)


def test_an_export_audits_and_runs_in_an_empty_folder(here, filed, server, tmp_path, monkeypatch):
    here("claim", "new", "mine").exits(0)
    assert "no exported claim" in here("claim", "export", "mine", "--to", "dvc.yaml").exits(3).text
    archive = tmp_path / "mine.zip"
    here("claim", "export", "mine", "--to", str(archive)).exits(0)
    with zipfile.ZipFile(archive) as packed:
        assert SAID.encode() in packed.read("reproductions/mine/out/report/report.html")
        assert b"few-shot was better" in packed.read("reproductions/mine/CITATION.cff")
        packed.extractall(tmp_path / "unzipped")
    monkeypatch.chdir(tmp_path / "unzipped")
    here("claim", "audit").exits(0)
    assert "This is a reproduction" in here("claim", "rerun", "mine").exits(0).text

    # A clone has no out/, so the report is made from the evidence.
    (tmp_path / "unzipped/reproductions/mine/out/evidence.txt").unlink()
    here("claim", "export", "mine", "--to", str(archive)).exits(0)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    here("claim", "import", str(archive)).exits(0)
    here("claim", "audit").exits(0)
    report = json.loads((tmp_path / "empty/reproductions/mine/out/report/report.json").read_text())
    assert report["comparisons"] == filed.report["comparisons"]
    assert "exists" in here("claim", "import", str(archive)).exits(3).text


def test_git_gets_no_export_and_no_imported_report(here, filed, tmp_path, monkeypatch):
    here("claim", "new", "mine").exits(0)
    here("claim", "export", "mine", "--to", "sent/mine.zip").exits(0)
    assert "mine.zip" not in filed.call("git", "add", "-An").text
    here("claim", "new", "open", "--public").exits(0)
    assert "named open" in here("claim", "export", "open", "--to", "sent/mine.zip").exits(3).text
    here("claim", "export", "open", "--to", "sent/open.zip").exits(0)

    (other := Project(tmp_path / "other")).write("README.md", "No study")
    other.commit()
    monkeypatch.chdir(other.root)
    here("claim", "import", str(filed.root / "sent/mine.zip")).exits(0)
    assert SAID.encode() not in in_git(other)
    here("claim", "import", str(filed.root / "sent/open.zip")).exits(0)
    assert "report.html" not in other.call("git", "add", "-An").text


def test_a_kill_while_filing_leaves_no_claim_and_no_text_for_git(here, filed):
    killed = (
        "import os; from evenhand.claims import filing; from evenhand.cli import execute\n"
        "filing.keep = lambda _: os._exit(9)\n"
        "execute(['claim', 'new', 'mine'])"
    )
    filed.call("python", "-c", killed).exits(9)
    assert "mine" not in here("claim", "audit").exits(0).text
    assert b"patient-" not in in_git(filed)
    here("claim", "new", "mine").exits(0)
    assert "mine: ok" in here("claim", "audit").exits(0).text


def test_only_the_drawn_samples_files_go_along(tmp_path):
    (tmp_path / "notes").mkdir()
    rows = ["id,question,reference,file,topic"]
    for number in range(6):
        (tmp_path / f"notes/{number}.txt").write_text(f"note {number}")
        rows.append(f"s{number},What is it?,A: {number},notes/{number}.txt,t{number}")
    (tmp_path / "all.csv").write_text("\n".join(rows))
    columns = {"sample_id": "id", "prompt": "question"}
    samples = Samples(path="all.csv", columns=columns, extract=r"A: (\d)", limit=2)
    keys = _own_samples(tmp_path, claim := tmp_path / "claim", True, samples, Path("data"))
    drawn = list(read_samples(samples, tmp_path, None))
    assert list(read_samples(samples.model_copy(update=keys), claim, None)) == drawn
    assert (
        len(list(claim.rglob("*.txt"))) == len((claim / keys["path"]).read_text().splitlines()) == 2
    )


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o120777 << 16
    return member


@pytest.mark.parametrize(
    ("member", "content"),
    [
        ("../outside.txt", ""),
        ("reproductions/mine/../../../outside.txt", ""),
        ("reproductions/mine/..\\..\\..\\outside.txt", ""),
        ("reproductions/mine/C:/outside.txt", ""),
        ("reproductions/mine/.git/config", ""),
        ("/reproductions/mine/outside.txt", ""),
        ("conf/config.yaml", ""),
        ("reproductions/README.md", ""),
        (link("reproductions/mine/data"), "../../.."),
        ("reproductions/mine/data.dvc", "outs: [{path: ../../../outside.txt}]"),
        ("reproductions/mine/data.dvc", "{wdir: ../.., outs: [{path: data}]}"),
    ],
)
def test_an_archive_that_leads_outside_is_refused(tmp_path, member, content):
    with zipfile.ZipFile(archive := tmp_path / "bad.zip", "w") as packed:
        packed.writestr("reproductions/mine/claim.yaml", "")
        packed.writestr(member, content)
    (repo := tmp_path / "repo").mkdir()
    with pytest.raises(InputError, match=r"is refused.*outside"):
        import_claim(repo, archive)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [archive]
