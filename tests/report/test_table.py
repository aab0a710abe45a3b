"""table.csv, table.tex, numbers.tex and the ranks."""

import csv
import re
import subprocess
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evenhand.report.files import table_csv
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.numbers import numbers_tex, typable
from evenhand.report.formats.summary import summary
from support import showcase
from support.analysed import analysed, paired, written
from support.servers import program

NAMES = ("a_b 5% & c", r"\input{x}", "[1] *#$^~<|>--", "café_α")
PREAMBLE = r"\documentclass{article}\usepackage{booktabs}"


def latex(folder, body, inputs=""):
    document = rf"{PREAMBLE}{inputs}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(document, encoding="utf-8")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    return subprocess.run(command, cwd=folder, capture_output=True, check=False)


def typeset(folder, body=r"\input{table}", inputs=""):
    """The text of the PDF, with no space. Nothing may stand out of the page."""
    ran = latex(folder, body, inputs)
    assert ran.returncode == 0, ran.stdout.decode(errors="replace")
    assert not re.findall(rb"Overfull.*", ran.stdout)
    reader = [program("pdftotext"), "-raw", "paper.pdf", "-"]
    text = subprocess.run(reader, cwd=folder, capture_output=True, check=True).stdout.decode()
    return "".join(unicodedata.normalize("NFC", text).split())


def test_the_table_has_a_row_for_each_task_and_marks_only_what_is_shown(tmp_path):
    report, _ = showcase.suite(tmp_path)
    with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as file:
        *tasks, mean = csv.DictReader(file)
    assert {row["task"]: row["stepwise shown"] for row in tasks} == {
        "sums": "better",
        "dates": "better",
        "logic": "",
        "word_sorting": "worse",
    }
    assert (mean["task"], mean["n"], tasks[0]["n"]) == ("Mean over tasks", "240", "60")
    assert float(mean["direct"]) == pytest.approx(sum(float(row["direct"]) for row in tasks) / 4)
    assert all(float(row["direct low"]) < float(row["direct high"]) for row in tasks)
    assert re.search(r"\| word_sorting \| 60 \| [\d.]+% \(.*\) \| ▼", markdown(report))
    assert re.search(r"\nword_sorting +60 .* ▼", summary(report))
    assert not re.search("better|worse", table_csv(replace(report, level="critical")))


def test_a_plain_study_is_a_table_of_one_row_in_which_no_name_is_a_formula():
    old, new = paired(40, 25, 5, 30)
    header, row = csv.reader(table_csv(analysed({"a": old, "=b": new}, name="@c")).splitlines())
    assert (header[6], row[:3], row[-1]) == ("'=b", ["'@c", "100", "0.45"], "better")


def test_a_rank_is_an_interval():
    low, high = paired(20, 40, 0, 40)
    text = markdown(analysed({"a": low, "b": high, "c": high[1:] + high[:1]}))
    assert "| b | 1 to 2 | 60% |" in text
    assert "| a (baseline) | 3 | 20% |" in text


def test_tex_sets_every_name_as_text(tmp_path):
    showcase.suite(tmp_path, dict.fromkeys((*NAMES, "模型"), 0.3), NAMES, n=20)
    text = typeset(tmp_path)
    # Each is an arm's, and a task's in both blocks.
    assert all(text.count(name.replace(" ", "")) == 3 for name in NAMES), text
    assert "[U+6A21][U+578B]" in text


def test_a_large_table_with_long_names_stays_on_its_pages(tmp_path):
    gains = {f"tracking_shuffled_objects_{i}_objects": 0.1 for i in range(30)}
    showcase.suite(tmp_path, gains, [showcase.long_name(i) for i in range(4)], n=5)
    assert typeset(tmp_path).count("tracking_shuffled_objects_29_objects") == 2


def test_a_paper_takes_its_numbers_from_two_studies_and_follows_a_re_run(tmp_path):
    def run(name, gained):
        old, new = paired(40, gained, 5, 55 - gained)
        arms = dict(zip((*NAMES, "模型  2"), (old, new, old, new, old), strict=True))
        written(analysed(arms, name=name), tmp_path / name[0])

    body = r"""
        \section{Up \evenhand{tone}{<5C>input<7B>x<7D>}{difference}}
        A\evenhand{tone}{a_b 5<25> & c}{score}, B$\evenhand{tone}{café_α}{score/low}$,
        C$\evenhand{tone}{[1] *<23>$<5E>~<3C>|>--}{difference/interval}$,
        D\evenhand{tone}{café_α}{verdict}, E\evenhand{len_2}{café_α}{difference},
        F\evenhand{tone}{模型 <20>2}{n}.
        G$\evenhand{tone}{café_α}{p/statement}$\par\input{t/table}"""
    inputs = r"\input{t/numbers}\input{l/numbers}\input{t/numbers}"
    run("tone", 25)
    run("len_2", 0)
    text = typeset(tmp_path, body, inputs)
    assert re.search(r"Up\+20.0A45.0,B55.3,C−(\d.\d)to\1,Dbetter,E−5.0,F100\.Gp=0.001", text), text
    assert "65.0[55.3,73.6]" in text
    run("tone", 6)
    text = typeset(tmp_path, body, inputs)
    assert re.search(r"Up\+1.0A45.0,B36.6,.*,Dinconclusive,E−5.0", text), text
    assert "46.0[36.6,55.7]" in text


def test_a_mistyped_name_and_two_studies_of_one_name_are_errors_in_tex(tmp_path):
    for name, scores in (("one", [1, 0]), ("two", [1, 1])):
        (tmp_path / f"{name}.tex").write_text(numbers_tex(analysed({"a": scores})))
    ran = latex(tmp_path, r"\evenhand{study}{a}{scoer}", r"\input{one}")
    assert (ran.returncode, b"no number {study}{a}{scoer}" in ran.stdout) == (1, True)
    ran = latex(tmp_path, "Text.", r"\input{one}\input{two}")
    assert (ran.returncode, b"Two studies are named study" in ran.stdout) == (1, True)


def test_a_re_run_with_failures_and_a_new_arm_keeps_every_name():
    def names(arms):
        return set(
            re.findall(r"^\\evenhandset({.*?}{.*?}{.*?})", numbers_tex(analysed(arms)), re.M)
        )

    before = names({"a": [1, 0, 1], "b c": [1, 1, 0]})
    assert "{study}{b c}{full/difference/low}" in before
    assert before < names({"a": [1, None, 1], "b-c": [1, 1, 1], "b c": [None, 1, None]})


@given(st.text("a 2<>5%\\^\n", max_size=8))
def test_a_name_can_be_read_back_from_how_it_is_typed(name):
    typed = typable(name)
    assert not re.search(r"[%\\^\n]|  |^ | $", typed)
    assert re.sub("<([0-9A-F]+)>", lambda code: chr(int(code[1], 16)), typed) == name
