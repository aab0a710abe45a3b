"""A repo of the second release goes on working: its five studies, its labels and its claims.

A later engine may work the scores and reports out again. It may not pay again, or change a claim.
"""

import sys

import pytest

from support.project import Project
from support.released import SECOND_ARCHIVE, second_server, unpacked


@pytest.fixture
def old(tmp_path):
    yield unpacked(tmp_path / "repo", SECOND_ARCHIVE)
    sys.modules.pop("desk", None)


@pytest.fixture
def here(old, enter):
    return enter(old)


def scores(report):
    return {name: arm["score"] for name, arm in report["arms"].items()}


@pytest.mark.parametrize("name", ["suite", "early", "outage", "desk", "labelled"])
def test_a_study_runs_again_with_no_call_and_no_amendment(old, here, name):
    (before,) = old.rows(f"reproductions/{name}/history.jsonl")
    with second_server() as server:
        here("run", "--yes", f"+study={name}").exits(0, 1)
    assert server.calls == []
    assert old.report["amendments"] == []
    assert {arm: one["status_counts"] for arm, one in old.report["arms"].items()} == before[
        "counts"
    ]


def test_its_stored_outputs_face_the_rules_of_today_with_no_call(old, here):
    with second_server() as server:
        text = here("run", "--yes", "+study=labelled").exits(0, 1).text
    assert "Controls: " in text and "Scored " in text
    assert server.calls == []


def test_its_labels_count_and_a_sheet_that_was_still_out_comes_back(old, here):
    before, labels = old.report, old.rows("ledger/labelled.labels.jsonl")
    assert before["corrected"]["n_labelled"] == 30
    here("label", "--import", "second.xlsx").exits(0, 1)
    assert old.report["corrected"]["n_labelled"] == 40
    assert old.rows("ledger/labelled.labels.jsonl")[: len(labels)] == labels
    assert scores(old.report) == scores(before)


@pytest.mark.parametrize("name", ["outage", "desk"])
def test_an_exported_claim_imports_into_an_empty_folder(old, enter, tmp_path, name):
    (tmp_path / "empty").mkdir()
    here = enter(empty := Project(tmp_path / "empty"))
    here("claim", "import", str(old.root / f"{name}.zip")).exits(0)
    here("claim", "audit").exits(0)
    history = f"reproductions/{name}/history.jsonl"
    assert empty.read(history) == old.read(history)


@pytest.mark.parametrize("name", ["suite", "early", "desk", "labelled"])
def test_a_claim_runs_again_and_says_what_it_lacks(old, here, name):
    (filed,) = old.rows(f"reproductions/{name}/history.jsonl")
    with second_server():
        here("claim", "rerun", name, "--yes").exits(0)
    first, second = old.rows(f"reproductions/{name}/history.jsonl")
    assert first == filed
    assert (second["kind"], second["outcome"], second["change"]) == ("replication", "holds", None)
    assert "the engine and perhaps the libraries, of which it has no record" in second["differs"]
    assert "lacks a record" in here("claim", "rerun", name, "--as-filed").exits(3).text
    assert (second["parameters"], second["inputs"]) == (first["parameters"], first["inputs"])
    here("claim", "audit").exits(0)


def test_each_run_of_a_claim_audits_by_the_method_that_decided_it(old, here):
    """It held only since the baseline's errors hid the arm's loss, which they no longer do."""
    with second_server():
        here("claim", "rerun", "outage", "--yes").exits(1)
    first, second = old.rows("reproductions/outage/history.jsonl")
    assert first["counts"] == second["counts"]
    assert (first["method"], first["outcome"], second["outcome"]) == (2, "holds", "inconclusive")
    here("claim", "audit").exits(0)


def test_the_private_claim_s_text_stays_out_of_git(old):
    old.commit()
    found = old.call("git", "grep", "-l", "-I", "refund order")
    assert (found.code, found.text) == (1, "")
    assert "refund order" in old.read("reproductions/desk/data/tickets.jsonl")
