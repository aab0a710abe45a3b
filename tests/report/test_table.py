"""table.csv, table.tex and the ranks."""

import csv
import re
import subprocess
import unicodedata

import pytest
from msgspec.structs import replace

from evenhand.report.files import table_csv
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.summary import summary
from support import showcase
from support.analysed import analysed, paired
from support.servers import program

NAMES = ("a_b 5% & c", r"\input{x}", "[1] *#$^~<|>--", "café_α")
DOCUMENT = (
    r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
)


def typeset(folder):
    """The text of the PDF, with no space. Nothing may stand out of the page."""
    (folder / "paper.tex").write_text(DOCUMENT, encoding="utf-8")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, check=False)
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
