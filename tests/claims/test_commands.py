import json
import re
import shutil

import pytest

from support.data import DATA, ROOT, needs_data
from support.servers import free_port
from support.studies import new_calls

BOUNDARY = "latin-arabic-boundary"


@pytest.fixture
def shipped(study):
    """Copies one of the shipped claims into the study."""

    def copy(name):
        ignore = shutil.ignore_patterns("out", ".evenhand", "__pycache__")
        shutil.copytree(
            ROOT / "reproductions" / name, study.root / "reproductions" / name, ignore=ignore
        )
        return name

    return copy


def latest(study, name):
    return study.rows(f"reproductions/{name}/history.jsonl")[-1]


@pytest.mark.slow
def test_a_study_is_filed_committed_cloned_and_run_again(here, study, server, tmp_path):
    here("compose").exits(0)
    assert "Run `evenhand run` first" in here("claim", "new", "mine").exits(3).text
    here("run", "judge=same-words").exits(0)
    here("claim", "new", "mine").exits(0)
    assert "exists" in here("claim", "new", "mine").exits(3).text
    study.write("conf/prompts/few-shot.j2", "A later edit, which the claim must not see.")
    study.write("src/study/judges.py", "raise RuntimeError")
    study.commit()
    clone = study.clone(tmp_path / "clone")
    new_calls(server)

    assert "This is a reproduction" in clone.evenhand("claim", "rerun", "mine").exits(0).text
    assert len(new_calls(server)) == 60
    assert (
        "holds: few-shot was better"
        in clone.call("dvc", "repro", "reproductions/mine/dvc.yaml").exits(0).text
    )
    assert len(new_calls(server)) == 60
    history = "reproductions/mine/history.jsonl"
    changed = clone.call("git", "status", "--porcelain").text.split()[1::2]
    assert changed == [
        *("reproductions/README.md", "reproductions/mine/dvc.lock"),
        *(history, "reproductions/mine/history.svg"),
    ]
    assert [line["outcome"] for line in clone.rows(history)] == ["holds"] * 3
    clone.evenhand("claim", "audit").exits(0)


def test_an_out_of_date_report_is_not_filed(here, study):
    here("run").exits(0)
    study.edit("data/samples.jsonl", '"reference": "Vienna"', '"reference": "Graz"')
    assert "changed since the report" in here("claim", "new", "mine").exits(3).text
    assert not (study.root / "reproductions/mine").exists()
    assert "folder" in here("claim", "new", "../mine").exits(3).text


@pytest.mark.slow
def test_one_arm_with_repeats_is_filed_as_a_rate_and_a_change_is_told(here, study, server):
    here("run", "arms=[few-shot]", "decoding.repeats=2").exits(1)
    assert "in 60 of 60 calls" in here("claim", "new", "rate").exits(0).text
    here("claim", "rerun", "rate", "--require-same").exits(0)
    server.script = lambda call: "no"
    assert (
        "Nothing else recorded changed"
        in here("claim", "rerun", "rate", "--require-same").exits(2).text
    )
    assert latest(study, "rate")["kind"] == "reproduction"
    here("claim", "rerun", "rate", "decoding.max_tokens=9").exits(2)
    assert latest(study, "rate")["kind"] == "replication"
    (listed,) = json.loads(here("claim", "list", "--json").exits(0).text)
    assert (listed["original"], listed["latest_reproduction"]["outcome"]) == (
        "holds",
        "contradicted",
    )
    assert "| replication |" in study.read("reproductions/README.md")


@pytest.mark.parametrize(
    ("change", "code", "outcome"),
    [
        (lambda text: text, 0, "holds"),
        (lambda text: re.sub(r" (?=[؀-ۿ])|(?<=[؀-ۿ]) ", "", text), 2, "contradicted"),
        (lambda text: re.sub(r" (?=[؀-ۿ])|(?<=[؀-ۿ]) ", "\u200f", text), 2, "contradicted"),
        (lambda text: re.sub(r"[؀-ۿ]", "", text), 1, "inconclusive"),
    ],
)
def test_the_boundary_claim_follows_the_server(here, study, server, shipped, change, code, outcome):
    server.script = lambda call: change(call.text)
    text = here("claim", "rerun", shipped(BOUNDARY), "model=scripted").exits(code).text
    line = latest(study, BOUNDARY)
    assert (line["outcome"], line["kind"]) == (outcome, "replication")
    assert "the original result stands whatever it finds" in text


def test_a_claim_whose_server_is_missing_says_how_to_start_it(here, study, shipped):
    name = shipped("thinking-empties-response")
    address = f"model.base_url=http://127.0.0.1:{free_port()}"
    assert "ollama create smollm2-thinking" in here("claim", "rerun", name, address).exits(3).text
    assert latest(study, name)["outcome"] == "could_not_run"
    here("claim", "audit").exits(0)


def test_the_forgery_passes_the_token_check_and_derived_names_its_five_rows(here, study, shipped):
    name = shipped("judge-passes-forgery")
    here("claim", "rerun", name).exits(0)
    samples = study.rows(f"reproductions/{name}/data/samples.jsonl")
    scores = study.rows(f"reproductions/{name}/out/scores/forged.jsonl")
    for sample, score in zip(samples, scores, strict=True):
        assert score["reason"].startswith(
            f"rows {', '.join(map(str, sample['forged_rows']))} differ"
        )


@needs_data
@pytest.mark.parametrize(
    ("name", "code", "intervals"),
    [
        ("gsm8k-verifier-beats-size", 0, [(1319, 0.0151, 0.0715)]),
        ("bbh-cot-word-sorting", 0, [(250, -0.1625, -0.0389), (104, 0.1020, 0.2601)]),
        ("bbh-cot-snarks", 1, [(178, -0.1075, 0.0739)]),
    ],
)
def test_published_figures_come_out_and_no_text_is_kept(
    here, study, shipped, monkeypatch, name, code, intervals
):
    monkeypatch.setenv("EVENHAND_DATA_MIRROR", str(DATA))
    here("claim", "rerun", shipped(name)).exits(code)
    line = latest(study, name)
    assert [
        (m["n"], *(round(end, 4) for end in m["interval"])) for m in line["measures"]
    ] == intervals
    (path,) = (path for path in line["evidence"] if path.endswith("rows.jsonl"))
    assert not any(
        row.keys() & {"output", "thinking", "steps"}
        for row in study.rows(f"reproductions/{name}/{path}")
    )


@pytest.mark.parametrize(
    ("pattern", "old", "new"),
    [
        ("evidence/*/rows.jsonl", "hello مرحبا", "helloمرحبا"),
        (
            "history.jsonl",
            '"kind":"replication","outcome":"holds"',
            '"kind":"replication","outcome":"contradicted"',
        ),
        ("history.jsonl", '"count":0', '"count":1'),
        ("history.jsonl", '"kind": "reported"', '"kind": "reproduction"'),
        ("history.jsonl", '"format":1', '"format":2'),
        ("data/samples.jsonl", "hello", "hallo"),
        ("claim.yaml", "below: 0.1", "below: 0.5"),
    ],
)
def test_the_audit_names_the_file_that_was_changed(here, study, shipped, pattern, old, new):
    folder = study.root / "reproductions" / shipped(BOUNDARY)
    here("claim", "audit", BOUNDARY).exits(0)
    name = next(folder.glob(pattern)).relative_to(study.root).as_posix()
    study.edit(name, old, new)
    assert name in here("claim", "audit", BOUNDARY).exits(2).text


def test_the_audit_notices_a_dropped_line_and_a_stale_page_but_not_line_ends(here, study, shipped):
    folder = study.root / "reproductions" / shipped(BOUNDARY)
    assert "claim list --write" in here("claim", "audit").exits(2).text
    here("claim", "list", "--write").exits(0)
    for path in (path for path in folder.parent.rglob("*") if path.is_file()):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    here("claim", "audit").exits(0)
    (folder / "history.jsonl").write_bytes(b"")
    assert "belongs to no line" in here("claim", "audit").exits(2).text


@pytest.mark.parametrize("earlier", [(), (BOUNDARY,)])
def test_two_branches_that_each_file_a_claim_merge(here, study, shipped, earlier):
    if list(map(shipped, earlier)):
        here("claim", "list", "--write").exits(0)
    here("run").exits(0)
    study.commit()
    for name in ("one", "two"):
        study.call("git", "checkout", "-q", "-b", name, *["one~"] * (name == "two")).exits(0)
        here("claim", "new", name).exits(0)
        study.commit()
    study.call("git", "merge", "-q", "--no-edit", "one").exits(0)
    here("claim", "audit").exits(0)
    merged = study.read("reproductions/README.md").splitlines()
    here("claim", "list", "--write").exits(0)
    assert sorted(merged) == sorted(study.read("reproductions/README.md").splitlines())


@pytest.mark.slow
def test_a_rerun_takes_the_repos_package_before_that_of_an_editable_engine(here, study):
    here("run", "samples.limit=6").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    study.write(
        "src/study/judges.py", "def own(sample, reply): return reply.text == sample.reference"
    )
    study.write("conf/judge/own.yaml", "_target_: study.judges.own")
    study.env["PYTHONPATH"] = str(ROOT / "src")
    assert "the judge (" in study.evenhand("claim", "rerun", "mine", "judge=own").exits(0, 1).text


@pytest.mark.slow
def test_two_branches_that_each_run_a_study_and_file_it_merge(here, study):
    study.commit()
    for name in ("one", "two"):
        study.call("git", "checkout", "-q", "-b", name, *["one~"] * (name == "two")).exits(0)
        study.write(
            f"conf/study/{name}.yaml", f"# @package _global_\nname: {name}\nhome: at/{name}"
        )
        here("run", f"+study={name}", "samples.limit=12").exits(0, 1)
        assert f"Taking the last run: {name}" in here("claim", "new", name).exits(0).text
        study.commit()
    study.call("git", "merge", "-q", "--no-edit", "one").exits(0)
    here("claim", "audit").exits(0)


def test_a_claim_keeps_saying_that_its_rules_were_amended(here, study):
    here("run", "samples.limit=8").exits(0, 1)
    here("run", "samples.limit=8", "metric.margin=0.2").exits(1)
    assert "its rules were changed" in here("claim", "new", "late").exits(0).text
    for name in ("README.md", "late/README.md", "late/claim.yaml"):
        assert "metric.margin" in study.read(f"reproductions/{name}")
    assert "its rules were changed" in here("claim", "rerun", "late").exits(0, 1).text


def test_a_claim_takes_the_templates_that_it_includes_and_no_others(here, study):
    study.write("conf/prompts/zero-shot.j2", '{% include "part.j2" %} {{ prompt }}')
    study.write("conf/prompts/part.j2", "One word.")
    here("run", "samples.limit=4").exits(0, 1)
    here("claim", "new", "parts").exits(0)
    taken = {path.name for path in (study.root / "reproductions/parts/conf/prompts").iterdir()}
    assert taken == {"zero-shot.j2", "few-shot.j2", "part.j2"}
