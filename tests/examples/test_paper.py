"""The example of a paper, with a third study: plain DVC rebuilds it, and branches merge."""

import json
import shutil

import pytest

from support.data import ROOT
from support.project import Project

pytestmark = pytest.mark.slow

STUDIES = ("clean", "typos", "alone")


def add_study(paper, name, more):
    text = f"# @package _global_\ndefaults: [clean, _self_]\nname: {name}\n{more}\n"
    paper.write(f"conf/study/{name}.yaml", text)


@pytest.fixture
def paper(project, tmp_path):
    project.evenhand("init", tmp_path / "paper").exits(0)
    paper = Project(tmp_path / "paper")
    shutil.copytree(ROOT / "examples/paper", paper.root, dirs_exist_ok=True)
    (paper.root / "stages.yaml").replace(paper.root / "dvc.yaml")
    keys = "own_keys: [train]\ntrain: {letters: {length: 1}, runs: {length: 3}}\n"
    paper.write("conf/config.yaml", paper.read("conf/config.yaml") + keys)
    return paper


def outputs(paper):
    files = [*paper.root.glob("studies/*/out/arms/*/results.jsonl"), paper.root / "figure.svg"]
    files += paper.root.glob("studies/*/out/report/report.json")
    return {path.relative_to(paper.root).as_posix(): path.read_bytes() for path in files}


def test_one_command_rebuilds_it_and_a_retrained_model_changes_only_its_own(paper, tmp_path):
    same = "{provider: python, id: letters, _target_: study.guess.answer, options: "
    same += "{weights: models/letters.json}, watch: [models/letters.json], version: v1}"
    add_study(paper, "alone", f"arms: {{runs: {{repeat_of: letters, model: {same}}}}}")
    for name in STUDIES:
        paper.evenhand("compose", f"+study={name}").exits(0)
    paper.commit()

    clone = paper.clone(tmp_path / "clone")
    clone.call("dvc", "repro", "-R", ".").exits(0)
    before = outputs(clone)
    assert len(before) == 10
    clone.commit()
    assert clone.call("git", "ls-files", "models/*.json", "data/prepared", "*/out/*").text == ""

    clone.edit("conf/config.yaml", "runs: {length: 3}", "runs: {length: 2}")
    clone.evenhand("compose").exits(0)
    assert "are not used" not in clone.call("dvc", "repro", "-R", ".").exits(0).text
    changed = {name for name, one in outputs(clone).items() if one != before[name]}
    parts = ("arms/runs/results.jsonl", "report/report.json")
    assert changed == {"figure.svg"} | {f"studies/{n}/out/{p}" for n in STUDIES[:2] for p in parts}


def test_two_branches_each_add_a_study_and_a_claim_and_merge(paper):
    paper.evenhand("run", "+study=clean").exits(0, 1)
    paper.evenhand("claim", "new", "first").exits(0)
    paper.commit()
    for branch, limit in (("one", 40), ("two", 50)):
        paper.call("git", "checkout", "-q", "-b", branch, "main").exits(0)
        add_study(paper, branch, f"samples: {{limit: {limit}}}")
        paper.evenhand("run", f"+study={branch}").exits(0, 1)
        paper.evenhand("claim", "new", branch, f"+study={branch}").exits(0)
        paper.commit()
    paper.call("git", "merge", "-q", "--no-edit", "one").exits(0)
    paper.evenhand("claim", "audit").exits(0)
    for branch, limit in (("one", 40), ("two", 50)):
        paper.call("dvc", "checkout", f"studies/{branch}/dvc.yaml").exits(0)
        report = json.loads(paper.read(f"studies/{branch}/out/report/report.json"))
        assert report["n_manifest"] == limit
        assert f"({branch}/" in paper.read("reproductions/README.md")
