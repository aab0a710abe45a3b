"""The labels here are model-labelled: a script gives them, by whether the sum is right."""

import csv
import io
import os
import random
import re
import select
import signal
import subprocess
import sys

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.cli.labelling import label_outputs
from evenhand.core.errors import InputError
from evenhand.core.files import read_json
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import Sample
from evenhand.engine.ledger.label_lines import labels_file
from evenhand.engine.ledger.label_scale import LabelScale
from evenhand.engine.ledger.labels import add_labels, current_labels, open_questions
from evenhand.engine.ledger.questions import draw
from evenhand.repo.review.sheets import export, read_returned
from support import reported
from support.reported import answers, finished, row, sums
from support.servers import program

ARMS = {"alpha": answers([1] * 10 + [0] * 20), "omega": answers([0] * 5 + [1] * 25)}
"""Their outputs are equal on q5 to q9."""
STARS = JudgeInfo("llm", scale=Scale(1, 5), criteria="Is it polite?")


class Study:
    def __init__(self, workspace):
        self.folder = workspace.root
        self.at = workspace, read_json(workspace.protocol, Protocol)

    @classmethod
    def of(cls, root, arms=ARMS, **protocol):
        return cls(finished(root, sums(len(next(iter(arms.values())))), arms, **protocol))

    @property
    def labels(self):
        return current_labels(*self.at)

    def open(self, n=100):
        return open_questions(*self.at, n)

    def label(self, n=100):
        add_labels(*self.at, (one.label(float(is_right(one))) for one in self.open(n)))

    def export(self, name="sheet.csv", n=100):
        export(*self.at, self.open(n), self.folder / name)
        return self.folder / name

    def take(self, path):
        return add_labels(*self.at, read_returned(*self.at, path).labels)


def is_right(question):
    return question.result.output == question.sample.reference


def truth(sample_ids):
    numbers = {one: int(one[1:]) for one in sample_ids}
    return {
        "alpha": {one: float(n < 10) for one, n in numbers.items()},
        "omega": {one: float(n >= 5) for one, n in numbers.items()},
    }


@pytest.fixture
def sums_study(tmp_path):
    return Study.of(tmp_path)


@pytest.fixture
def sit(monkeypatch, capsys):
    def piping(study, typed, n=100):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        label_outputs(*study.at, study.open(n))
        return capsys.readouterr().out

    return piping


def test_more_labels_extend_the_same_draw_and_equal_outputs_are_asked_once(sums_study):
    assert sums_study.labels is None
    assert len(sums_study.open()) == 55
    sums_study.label(10)
    first = sums_study.labels.drawn
    assert first[:2] == ("q16", "q22")  # Ledgers rest on this order, so it must never change.
    assert len({one.sample.sample_id for one in sums_study.open(25)}) == 15
    sums_study.label(25)
    labels = sums_study.labels
    assert (labels.drawn[:10], len(labels.drawn)) == (first, 25)
    assert labels.scores == truth(labels.drawn)


def test_neither_arm_tends_to_come_first(tmp_path):
    study = Study.of(tmp_path, {"a": answers([1] * 200), "b": answers([0] * 200)})
    assert 80 < sum(one.arm == "a" for one in study.open(200)[::2]) < 120


def test_the_sitting_hides_arm_and_ruling_and_the_ledger_holds_no_text(tmp_path, sit):
    arms = {"alpha": [row("private", 0, reason="judged", thinking="thought")]}
    study = Study.of(tmp_path, arms)
    text = sit(study, "y\n")
    assert '1 of 1: sample "q0"' in text
    assert "private" in text
    assert not re.search("alpha|judged|thought|Ruling", text)
    assert not re.search("alpha|private|What is", labels_file(*study.at).read_text())


def test_going_back_replaces_an_answer_and_a_skipped_output_comes_again_last(sums_study, sit):
    first, second, *_ = asked = sums_study.open(3)
    sit(sums_study, "b\ny\nb\nn\ns\n" + "y\n" * len(asked), n=3)
    scores = sums_study.labels.scores
    assert scores[first.arm][first.sample.sample_id] == 0
    assert second.sample.sample_id not in scores[second.arm]
    assert sums_study.open(5)[-1] == second


def test_to_stop_within_a_sample_skips_nothing(tmp_path, sit):
    study = Study.of(tmp_path, {"a": answers([1] * 9), "b": answers([0] * 9)})
    sit(study, "y\ny\ny\n")
    assert len(study.labels.drawn) == 1
    sit(study, "y\n")
    assert len(study.labels.drawn) == 2


def test_a_label_stops_counting_when_its_output_changes_and_outlasts_the_judge(sums_study):
    sums_study.label()
    changed = draw(*sums_study.at)[3]
    omega = [row("other", 0) if f"q{i}" == changed else one for i, one in enumerate(ARMS["omega"])]
    study = Study.of(sums_study.folder, {**ARMS, "omega": omega}, judge=JudgeInfo("another"))
    expected = truth(study.labels.drawn)
    del expected["omega"][changed]
    assert (study.labels.scores, study.labels.n_outdated) == (expected, 1)
    assert [one.sample.sample_id for one in study.open(1)] == [changed]
    rescaled = Study.of(sums_study.folder, judge=STARS).labels
    assert (rescaled.scores, rescaled.n_outdated) == ({"alpha": {}, "omega": {}}, 55)


def test_samples_that_join_later_are_not_taken_for_skipped(sums_study):
    sums_study.label()
    study = Study.of(sums_study.folder, {"alpha": answers([1] * 10 + [0] * 290)})
    study.label(40)
    labels = study.labels
    assert 40 <= len(labels.drawn) < 45
    assert set(labels.scores["alpha"]) == set(labels.drawn)


def test_a_failed_output_is_drawn_and_not_asked_and_an_unparsable_one_is_asked(tmp_path, sit):
    first, *others = draw(*Study.of(tmp_path, {"a": answers([1] * 3)}).at)
    unparsable = row("?", status="ok", judged={"status": "invalid_output"})
    study = Study.of(
        tmp_path, {"a": [row("") if f"q{i}" == first else unparsable for i in range(3)]}
    )
    sit(study, "y\ny\n")
    assert study.labels.drawn == (first, *others)
    assert study.labels.scores == {"a": dict.fromkeys(others, 1)}


def test_a_scale_takes_numbers_within_it_and_shows_the_criteria(tmp_path, sit):
    study = Study.of(tmp_path, {"a": [row("x", 3)] * 3}, judge=STARS)
    assert "Is it polite?" in sit(study, "4\n2,5\n")
    assert sorted(study.labels.scores["a"].values()) == [2.5, 4]
    for bad in ("6", "y", "nan"):
        with pytest.raises(InputError, match=r"is no answer.*a number from 1 up to 5"):
            sit(study, f"{bad}\n")


@given(st.text() | st.floats().map(str), st.sampled_from([None, ".", ","]))
def test_whatever_is_written_is_a_score_on_the_scale_or_is_refused(text, mark):
    score = LabelScale("", "", scale=Scale(1, 5)).read(text, mark)
    assert score is None or 1 <= score <= 5


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def filled(study, yes="yes", no="no"):
    rows = rows_of(study.export())
    return [one | {"score": yes if one["output"] == one["reference"] else no} for one in rows]


def saved(study, rows, encoding="utf-8", title="", **dialect):
    with (study.folder / "back.csv").open("w", encoding=encoding, newline="") as file:
        file.write(title)
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return study.folder / "back.csv"


@pytest.mark.parametrize(
    ("yes", "no", "form"),
    [
        ("Y", "n", {}),
        (" Yes ", "NO", {"title": "Für Anna\n\n", "encoding": "cp1252"}),
        ("1,0", "0,0", {"delimiter": ";"}),
        ("TRUE", "FALSE", {"delimiter": "\t", "encoding": "utf-16"}),
    ],
)
def test_a_sorted_file_in_any_usual_form_gives_the_same_labels(sums_study, yes, no, form):
    rows = filled(sums_study, yes, no)
    random.Random(0).shuffle(rows)
    path = saved(sums_study, rows, **form)
    assert (sums_study.take(path), sums_study.take(path)) == (55, 0)
    assert sums_study.labels.scores == truth(f"q{i}" for i in range(30))


def test_rows_left_at_the_end_are_unasked_and_rows_passed_over_are_skipped(sums_study):
    rows, order = filled(sums_study), draw(*sums_study.at)
    ids = [one.sample.sample_id for one in sums_study.open()]
    kept = [one for one, at in zip(rows, ids, strict=True) if at in order[:20] and at != order[2]]
    sums_study.take(saved(sums_study, [*kept, rows[-1] | {"score": ""}]))
    labels = sums_study.labels
    assert labels.drawn == tuple(order[:20])
    assert labels.scores == truth({*order[:20]} - {order[2]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[7].update(score="maybe"), 'row 9: the score "maybe".*yes or no'),
        (lambda rows: rows[7].update(score="0.5"), 'row 9: the score "0.5"'),
        (lambda rows: rows[7].update(item=""), "row 9: the item"),
        (lambda rows: rows.insert(1, rows[0] | {"score": "0"}), "row 3: .*another score in row 2"),
        (lambda rows: [one.update(score="") for one in rows], "nothing under"),
        (lambda rows: [one.pop("item") for one in rows], 'column "item"'),
        (lambda rows: [one.update(item="k" + "0" * 12) for one in rows], "another study"),
    ],
)
def test_a_fault_names_its_row_and_nothing_is_imported(sums_study, change, message):
    change(rows := filled(sums_study, no="yes"))
    with pytest.raises(InputError, match=message):
        sums_study.take(saved(sums_study, rows))
    assert sums_study.labels is None


def test_rows_whose_output_has_changed_are_counted_and_left_out(sums_study):
    path = saved(sums_study, filled(sums_study))
    returned = read_returned(*Study.of(sums_study.folder, {"alpha": ARMS["alpha"]}).at, path)
    assert (len(returned.labels), returned.n_outdated) == (30, 25)


def test_an_export_overwrites_nothing_and_knows_its_formats(sums_study):
    sums_study.export()
    with pytest.raises(InputError, match="there already"):
        sums_study.export()
    with pytest.raises(InputError, match=r"must end in \.xlsx or \.csv"):
        sums_study.export("sheet.ods")


def test_a_models_text_stays_text_and_a_long_one_is_kept_whole(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-5", "#N/A", "a\x00\uffffb", "😀" * 20_000 + "end"]
    study = Study.of(tmp_path, {"a": [row(text, 1) for text in texts]})
    outputs = {one["output"] for one in rows_of(study.export())}
    assert outputs > {"'=1+1", "' @SUM(A1)", "'-5"}
    cells = openpyxl.load_workbook(study.export("sheet.xlsx")).active["D"][1:]
    assert {(cell.data_type, cell.alignment.wrap_text) for cell in cells} == {("s", True)}
    assert {cell.value for cell in cells} > set(texts[:4])
    long = max((cell.value for cell in cells), key=len)
    assert long.startswith("[Open the cell")
    assert max(one.height for one in cells[0].parent.row_dimensions.values()) == 409
    assert len(long.encode("utf-16")) / 2 < 32_767
    assert (tmp_path / re.search(r"in (\S+)]", long)[1]).read_text(encoding="utf-8") == texts[-1]


def test_images_go_beside_the_sheet_under_names_that_hide_the_arm(tmp_path):
    text = Study(reported.image_study(tmp_path)).export().read_text(encoding="utf-8")
    paths = set(re.findall(r"sheet-files/\w+\.png", text))
    assert len(paths) == 8
    assert all((tmp_path / path).read_bytes().startswith(b"\x89PNG") for path in paths)
    assert not re.search("gentle|harsh", text)


MACRO = """<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1"
script:language="StarBasic">
Function Pair(key, value)
  Dim one As New com.sun.star.beans.PropertyValue
  one.Name = key : one.Value = value : Pair = one
End Function
Sub Fill
  folder = ConvertToURL(Environ("SHEETS")) + "/"
  book = StarDesktop.loadComponentFromURL(folder + "sheet.xlsx", "_blank", 0, Array())
  sheet = book.Sheets(0)
  at = 1
  Do While Len(sheet.getCellByPosition(0, at).String)
    isRight = sheet.getCellByPosition(2, at).String = sheet.getCellByPosition(3, at).String
    sheet.getCellByPosition(5, at).FormulaLocal = IIf(at Mod 2, IIf(isRight, "yes", "no"), _
      IIf(isRight, "1", "FALSE"))
    at = at + 1
  Loop
  Dim keys(0) As New com.sun.star.table.TableSortField
  keys(0).Field = 3
  Dim how(0) As New com.sun.star.beans.PropertyValue
  how(0).Name = "SortFields" : how(0).Value = keys()
  sheet.getCellRangeByPosition(0, 0, 5, at - 1).sort(how())
  sheet.Rows(3).IsVisible = False
  book.storeToURL(folder + "back.xlsx", Array(Pair("FilterName", "Calc MS Excel 2007 XML")))
  For Each options In Array("44,34,76", "59,34,1", "9,34,65535")
    book.storeToURL(folder + "back" + options + ".csv", Array( _
      Pair("FilterName", "Text - txt - csv (StarCalc)"), Pair("FilterOptions", options)))
  Next
  book.close(True)
End Sub
</script:module>"""
"""Types the scores in, sorts by output, hides a row, and saves as xlsx and three kinds of CSV."""


def test_a_workbook_filled_in_sorted_and_saved_by_libreoffice_comes_back(tmp_path):
    office = [program("soffice"), "--headless", f"-env:UserInstallation={tmp_path.as_uri()}/office"]
    samples = [Sample(f"q{i}", f'Größe; "{i}",\n{i}?', "=1+1") for i in range(12)]
    arms = {"a": [row("=1+1", 0)] * 12, "b": [row("=2*3", 1)] * 12}
    study = Study(finished(tmp_path, samples, arms))
    study.export("sheet.xlsx")
    subprocess.run([*office, "--terminate_after_init"], check=True, timeout=120)
    (tmp_path / "office/user/basic/Standard/Module1.xba").write_text(MACRO, encoding="utf-8")
    env = os.environ | {"SHEETS": str(tmp_path), "LC_ALL": "C.UTF-8"}
    subprocess.run([*office, "macro:///Standard.Module1.Fill"], env=env, check=True, timeout=120)

    sheet = openpyxl.load_workbook(tmp_path / "back.xlsx").active
    assert [(c.value, c.data_type) for c in sheet["D"][12:14]] == [("=2*3", "s"), ("=1+1", "s")]
    assert [rule.formula1 for rule in sheet.data_validations.dataValidation] == ['"yes,no"']
    forms = list(tmp_path.glob("back*"))
    assert len(forms) == 4
    for path in forms:
        labels_file(*study.at).unlink(missing_ok=True)
        assert study.take(path) == 24
        assert [set(one.values()) for one in study.labels.scores.values()] == [{1}, {0}]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_on_a_terminal_one_key_answers_and_an_interruption_loses_none(here, study, ending):
    import fcntl
    import termios

    here("run").exits(0, 1)
    ours, theirs = os.openpty()
    before = termios.tcgetattr(theirs)

    def own_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def until(words):
        text = ""
        while words not in text:
            assert select.select([ours], [], [], 120)[0], text
            text += os.read(ours, 4096).decode()
        return text

    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "preexec_fn": own_terminal}
    process = subprocess.Popen(["evenhand", "label"], cwd=study.root, env=study.env, **ends)
    try:
        places = [re.search(r"--- (\d+) of", until("b/s/q] "))[1]]
        for key in (b"y", b"n", b"b", b"?", b"Y", b"n\x1b[B"):
            os.write(ours, key)
            places += re.findall(r"--- (\d+) of", until("b/s/q] "))
        assert places == ["1", "2", "3", "2", "3", "4"]
        if ending == "kill":
            process.send_signal(signal.SIGKILL)
        else:
            os.write(ours, b"\x03")
            assert "Saved 3 labels" in until("report.html")
            assert termios.tcgetattr(theirs) == before
        process.wait(60)
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    [ledger] = (study.root / "ledger").glob("*.labels.jsonl")
    assert [one["score"] for one in study.rows(ledger)] == [1, 1, 0]
    total = re.search(r"Wrote (\d+) rows", here("label", "--export", "rest.csv").exits(0).text)[1]
    ledger.unlink()
    assert f"Wrote {int(total) + 3} rows" in here("label", "--export", "all.csv").text


def test_the_command_exports_imports_and_corrects_the_report_with_no_call(here, study, server):
    assert "no finished run to label" in here("label").exits(3).text
    here("run").exits(0, 1)
    calls = len(server.calls)
    assert "two steps" in here("label", "--export=a.csv", "--import=b.csv").exits(3).text
    assert "no file" in here("label", "--import=b.csv").exits(3).text
    here("label", "--export=sheet.xlsx", "--n=25").exits(0)
    book = openpyxl.load_workbook(study.root / "sheet.xlsx")
    assert not re.search("shot", str([*book.active.values]))
    for cells in book.active.iter_rows(min_row=2):
        cells[-1].value = "yes"
    book.create_sheet("notes")["A1"] = "Done"
    book.save(study.root / "sheet.xlsx")
    assert "--sheet" in here("label", "--import=sheet.xlsx").exits(3).text
    here("label", "--import=sheet.xlsx", "--sheet=labels").exits(0, 1)
    assert "A larger --n" in here("label", "--n=25").exits(0, 1).text
    assert len(server.calls) == calls
    assert study.report["corrected"]["n_labelled"] == 25


def test_nobody_is_asked_for_labels_that_could_correct_nothing(here):
    here("run", "metric.aggregate=median").exits(0, 1)
    assert "median" in here("label", "--export=sheet.csv").exits(3).text
