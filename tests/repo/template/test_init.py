import shutil
import subprocess
import sys
import sysconfig

import pytest

from evenhand.repo.template.pinning import repinned, requirement_for
from support.data import ROOT
from support.marks import slow
from support.project import Project
from support.studies import on_server

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def install(requirement, folder):
    """Into a new environment that borrows this one's other packages. Returns its programs."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "-q",
        "--no-deps",
    ]
    subprocess.run([*pip, requirement], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", slow("git")])
def test_a_new_study_runs_outside_the_checkout(template, server, tmp_path, origin):
    if origin == "wheel":
        template.call("python", "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ".").exits(
            0
        )
        (source,) = tmp_path.glob("*.whl")
        pinned = f"evenhand @ {source.as_uri()}"
    else:
        source = f"git+{template.root.as_uri()}"
        commit = template.call("git", "rev-parse", "HEAD").text.strip()
        pinned = f"evenhand @ {source.replace(':///', '://localhost/')}@{commit}"
    evenhand = install(source, tmp_path / "env") / "evenhand"
    shutil.rmtree(template.root)
    Project(tmp_path).call(evenhand, "init", "my study").exits(0)

    study = Project(tmp_path / "my study")
    assert study.read("requirements.txt") == f"{pinned}\n"
    assert sorted(path.name for path in (study.root / "src").rglob("*.py")) == [
        "__init__.py",
        "judges.py",
    ]
    assert not {"reproductions", "study", "tests"} & {
        p.name for p in (*study.root.glob("*"), *study.root.glob("conf/*"))
    }
    assert (study.root / ".git").is_dir()
    groups = {path.name for path in (ROOT / "conf").iterdir()} - {"study", "tools"}
    assert {path.name for path in (study.root / "conf").iterdir()} == groups
    on_server(study, server).edit("conf/config.yaml", "store: git ", "store: dvc ")
    assert "few-shot is better" in study.call(evenhand, "run").exits(0).text
    assert "few-shot" in study.read("out/report/report.html")
    study.commit()
    tracked = study.call("git", "ls-files", "data").text.split()
    assert tracked == ["data/.gitignore", "data/samples.jsonl.dvc"]


def test_init_leaves_a_folder_with_files_alone(here, study):
    assert "not empty" in here("init", "data").exits(3).text
    assert [path.name for path in (study.root / "data").glob("*.yaml")] == []


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({}, "evenhand==1.2"),
        (
            {"url": "https://me:token@git.example/evenhand", "vcs_info": {"commit_id": COMMIT}},
            f"evenhand @ git+https://git.example/evenhand@{COMMIT}",
        ),
        (
            {"url": "git@git.example:team/evenhand", "vcs_info": {"commit_id": COMMIT}},
            f"evenhand @ git+ssh://git@git.example/team/evenhand@{COMMIT}",
        ),
    ],
)
def test_a_study_pins_the_package_as_it_was_installed(origin, requirement):
    assert requirement_for("1.2", origin) == requirement


def test_a_new_pin_keeps_the_extras_and_the_other_lines():
    pin = f"git+https://git.example/evenhand@{COMMIT}".encode()
    before = b"evenhand-plots\r\nevenhand[s3]==0.1.0\r\nnltk\r\n"
    after = repinned(before, "https://me:token@git.example/evenhand", COMMIT)
    assert after == b"evenhand-plots\r\nevenhand[s3] @ " + pin + b"\r\nnltk\r\n"
