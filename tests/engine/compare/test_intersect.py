import pytest

from evenhand.core.hashing import sha256
from evenhand.core.records.samples import Inputs
from evenhand.data.samples.manifest import manifest_row, write_manifest
from support.comparing import FIXTURES, answers, sums, write_rows

IDS = ["e", "d", "c", "b", "a", "1"]


@pytest.fixture
def manifest(tmp_path):
    path = tmp_path / "manifest.jsonl"
    write_manifest(path, (manifest_row(name, Inputs(prompt=name)) for name in IDS))
    return f"--manifest={path}"


def ok(name, **fields):
    row = {"sample_id": name, "status": "ok", "input_sha256": sha256(str(name).encode())}
    return row | {"params": {"temperature": 0}} | fields


def test_clean_arms_share_every_sample(intersect, manifest):
    ran = intersect(manifest, a=map(ok, IDS), b=map(ok, reversed(IDS)))
    assert (ran.exit, ran.report["n_common"], ran.report["comparisons"]) == (0, 6, [])
    assert (ran.folder / "common_ids.txt").read_text(encoding="utf-8").split() == IDS
    assert (ran.folder / "report.md").is_file()


def test_statuses_are_derived_and_the_last_row_counts(intersect, manifest):
    rows = [
        ok("e", status="timeout"),
        ok("e"),
        ok("d", status="Rate limited"),
        ok("c", input_sha256="0" * 64),
        {"sample_id": "b", "output": "an answer"},
        ok(1),
        ok("stray"),
    ]
    report = intersect(manifest, a=map(ok, IDS), b=rows).report
    assert (report["n_manifest"], report["n_common"]) == (6, 2)
    assert report["excluded"] == {
        "d": {"b": "Rate limited"},
        "c": {"b": "input_mismatch"},
        "b": {"b": "unknown"},
        "a": {"b": "missing"},
    }
    expected = {
        "n_ok": 2,
        "n_retried": 1,
        "unknown_sample_ids": ["stray"],
        "n_unknown_sample_ids": 1,
        "n_distinct_params": 1,
        "params": {"temperature": 0},
    }
    assert {key: report["arms"]["b"][key] for key in expected} == expected


def test_parameters_are_audited(intersect, manifest):
    arms = {"a": [ok(name) for name in IDS], "b": [ok(name, params={"top_p": 1}) for name in IDS]}
    assert intersect(manifest, **arms).exit == 2
    assert intersect(manifest, "--varies=temperature", "--varies=top_p", **arms).exit == 0


def test_one_arm_is_enough(intersect, manifest):
    assert intersect(manifest, a=map(ok, IDS)).report["n_common"] == 6


def test_a_tools_log_has_statuses(intersect, tmp_path):
    path = write_rows(tmp_path / "ids.jsonl", [{"sample_id": n} for n in range(1, 13)])
    ran = intersect("--manifest", path, a=FIXTURES / "inspect" / "shaky.eval")
    assert ran.counts("a") == {"ok": 10, "error": 1, "invalid_output": 1}


def test_a_manifest_with_an_id_twice_is_refused(intersect, tmp_path):
    path = write_rows(tmp_path / "twice.jsonl", [{"sample_id": "a"}] * 2)
    assert intersect("--manifest", path, a=[ok("a")]).refused("twice")


def test_compare_takes_ids_and_hashes_from_a_manifest(compare, tmp_path):
    inputs = {row["sample_id"]: Inputs(row["prompt"], columns={"hint": 1}) for row in sums(30)}
    path = tmp_path / "manifest.jsonl"
    digest = write_manifest(path, (manifest_row(*each) for each in inputs.items()))
    old, new = (
        [row | {"input_sha256": inputs[row["sample_id"]].sha256()} for row in answers(right, 30)]
        for right in (10, 25)
    )
    ran = compare("--manifest", path, samples=sums(40), old=old, new=new)
    assert (ran.exit, ran.report["n_common"], ran.report["manifest"]) == (0, 30, digest)
