"""A cell that is merged down several rows belongs to each of them."""

import random

from openpyxl import Workbook

from evenhand.config.samples import Source
from evenhand.data.tables import read_table


def read(folder, rows, merged):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(folder / "book.xlsx")
    table = read_table(Source(path="book.xlsx"), folder, ("prompt",))
    return [tuple(row.values.values()) for row in table]


def test_a_passage_that_is_merged_beside_its_questions_stands_in_each_row(tmp_path):
    dice = random.Random(0)
    for _ in range(10):
        rows, merged = [("prompt", "passage")], []
        for passage in "abcd":
            size = dice.randint(1, 4)
            merged += [f"B{len(rows) + 1}:B{len(rows) + size}"] * (size > 1)
            rows += [(f"{passage}{n}?", passage) for n in range(size)]
        assert read(tmp_path, rows, merged) == rows[1:]


def test_a_merged_title_and_a_row_that_is_merely_tall_add_no_samples(tmp_path):
    rows = [("Quiz",), (), ("prompt", "passage"), ("One?", "a"), (), ("Two?", None)]
    assert read(tmp_path, rows, ["A1:B2", "A4:A5", "B4:B5"]) == [("One?", "a"), ("Two?", "")]
