"""Labels of several people, studies and criteria. All are model-labelled: a script gives them."""

import csv
import io
import json
import random

import pytest

from evenhand.cli.labelling import label_outputs
from evenhand.core.errors import InputError
from evenhand.core.files import read_json
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import Protocol
from evenhand.engine.ledger.label_lines import labels_file
from evenhand.engine.ledger.labels import add_labels, current_labels, open_questions
from evenhand.repo.review.sheets import export, read_returned
from support.graded import graded_study
from support.reported import answers, finished, image_study, sums

ARMS = {"alpha": answers([1] * 6), "omega": answers([0] * 6)}
POLITE = JudgeInfo("llm", criteria="Is it höflich?")
BRIEF = JudgeInfo("llm", criteria="Is it brief?")
LEDGER = "ledger/one-word-answers.labels.jsonl"


def ran(root, **protocol):
    workspace = finished(root, sums(6), ARMS, **protocol)
    return workspace, read_json(workspace.protocol, Protocol)


def sheet_of(at, name):
    export(*at, open_questions(*at, 100), path := at[0].root / name)
    return path


def fill(path, score, change=lambda row: row, encoding="utf-8"):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [change(row | {"score": score}) for row in csv.DictReader(file)]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def take(at, path):
    return add_labels(*at, read_returned(*at, path).labels)


def counted(at):
    return [score for scores in current_labels(*at).scores.values() for score in scores.values()]


def typed(at, monkeypatch, keys):
    """The ledger that one person leaves, who starts with none."""
    labels_file(*at).unlink(missing_ok=True)
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{key}\n" for key in keys)))
    label_outputs(*at, open_questions(*at, 100))
    return labels_file(*at).read_text()


def test_a_second_sheet_that_disagrees_is_refused_and_one_that_agrees_is_taken(tmp_path):
    at = ran(tmp_path)
    first, second = sheet_of(at, "first.csv"), sheet_of(at, "second.csv")
    take(at, fill(first, "yes"))
    before = labels_file(*at).read_bytes()
    with pytest.raises(InputError, match=r'second\.csv, row \d+: .*sample "q\d".*labels\.jsonl'):
        take(at, fill(second, "no"))
    assert labels_file(*at).read_bytes() == before
    assert take(at, fill(second, "yes")) == 0


def test_a_merge_of_labels_that_disagree_stops_until_a_row_is_deleted(tmp_path, monkeypatch):
    at = ran(tmp_path)
    ours, theirs = typed(at, monkeypatch, "yy"), typed(at, monkeypatch, "yn")
    labels_file(*at).write_text(f"{ours}\n{theirs}")
    with pytest.raises(InputError, match=r"rows 2 and 5: .* 1 and 0\..*delete"):
        current_labels(*at)
    labels_file(*at).write_text(ours.splitlines()[0] + "\n" + theirs)
    assert sorted(counted(at)) == [0, 1]


def test_the_order_of_a_merge_changes_nothing(tmp_path, monkeypatch):
    at, dice = ran(tmp_path), random.Random(0)
    rows = (typed(at, monkeypatch, "nbyyssyn") + typed(at, monkeypatch, "ssnnybyn")).splitlines()
    for _ in range(10):
        dice.shuffle(rows)
        labels_file(*at).write_text("\n".join(rows))
        assert sorted(counted(at)) == [0, 0, 0, 1, 1, 1]


def test_a_sheet_is_refused_by_another_study_with_the_same_outputs(tmp_path):
    path = fill(sheet_of(ran(tmp_path, name="tone"), "sheet.csv"), "yes")
    with pytest.raises(InputError, match=r"another study than length.*Run that study"):
        take(ran(tmp_path, name="length"), path)
    assert take(ran(tmp_path, name="tone"), path) == 12


def test_a_sheet_is_refused_once_the_criteria_have_changed(tmp_path):
    path = fill(sheet_of(ran(tmp_path, judge=POLITE), "sheet.csv"), "yes")
    for judge in (BRIEF, JudgeInfo("exact")):
        with pytest.raises(InputError, match="other criteria"):
            take(ran(tmp_path, judge=judge), path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "mac_roman"])
def test_a_sheet_with_short_items_is_known_by_the_question_that_it_shows(tmp_path, encoding):
    path = sheet_of(ran(tmp_path, judge=POLITE), "sheet.csv")
    fill(path, "yes", lambda row: row | {"item": row["item"][:13]}, encoding)
    for judge in (BRIEF, JudgeInfo("exact")):
        with pytest.raises(InputError, match="other criteria"):
            take(ran(tmp_path, judge=judge), path)
    assert take(ran(tmp_path, judge=POLITE), path) == 12


def test_labels_count_only_under_the_criteria_that_were_shown(tmp_path):
    at = ran(tmp_path, judge=POLITE)
    take(at, fill(sheet_of(at, "polite.csv"), "yes"))
    at = ran(tmp_path, judge=BRIEF)
    assert (counted(at), current_labels(*at).n_outdated) == ([], 12)
    take(at, fill(sheet_of(at, "brief.csv"), "no"))
    assert counted(at) == [0] * 12
    assert counted(ran(tmp_path, judge=POLITE)) == [1] * 12
    assert "brief" not in labels_file(*at).read_text()


def as_first_stored(path):
    """Rewrites a ledger in the form that names no criteria."""
    rows = map(json.loads, path.read_text().splitlines())
    kept = ({key: row[key] for key in ("sample_id", "seen_sha256", "score")} for row in rows)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in kept))


def test_of_stored_labels_that_name_no_criteria_a_later_row_corrects_an_earlier(
    tmp_path, monkeypatch
):
    at = ran(tmp_path)
    ours, corrected = typed(at, monkeypatch, "yy"), typed(at, monkeypatch, "nn")
    labels_file(*at).write_text(ours + corrected)
    as_first_stored(labels_file(*at))
    assert counted(at) == [0, 0]
    labels_file(*at).write_text(labels_file(*at).read_text() + ours)
    with pytest.raises(InputError, match="rows 3 and 5"):
        current_labels(*at)


def test_stored_labels_that_name_no_criteria_keep_those_of_the_last_run(here, study, server):
    def n_labelled(*overrides):
        here("run", *overrides).exits(0, 1)
        return study.report["corrected"]["n_labelled"]

    graded_study(study, server)
    here("run").exits(0, 1)
    here("label", "--export=sheet.csv").exits(0)
    here("label", "--import", str(fill(study.root / "sheet.csv", "yes"))).exits(0, 1)
    as_first_stored(study.root / LEDGER)
    assert n_labelled("judge.criteria='It is brief.'") == 0
    assert n_labelled("judge.max_tokens=4") == 12


def test_sheets_and_their_files_stay_out_of_git(tmp_path, project):
    project.commit()
    workspace = image_study(project.root)
    at = workspace, read_json(workspace.protocol, Protocol)
    sheet = fill(sheet_of(at, "for Anna [1].csv"), "1")
    (project.root / "returned.csv").write_bytes(sheet.read_bytes())
    take(at, project.root / "returned.csv")
    project.call("git", "add", "-A").exits(0)
    staged = project.call("git", "diff", "--cached", "--name-only").text.split()
    assert staged == [".gitignore", f"ledger/{at[1].name}.labels.jsonl"]
