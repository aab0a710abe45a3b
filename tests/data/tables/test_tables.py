import csv
import datetime
import gzip
import io
import json
from decimal import Decimal

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.data.tables import as_text, folder, json_rows, read_table, text, workbook
from evenhand.data.tables.numbers import as_number
from support.data import DATA, needs_data

OURS = ("sample_id", "prompt", "reference")
ROWS = [
    {"sample_id": "007", "prompt": 'Say "café",\ntwice', "reference": "NA"},
    {"sample_id": "q2", "prompt": "退款; 1|2\u2028", "reference": "1e3"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def delimited(separator=",", rows=ROWS):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0], delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def book(**sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return made


def saved(made):
    file = io.BytesIO()
    made.save(file)
    return file.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


GRID = [list(OURS), *(list(row.values()) for row in ROWS)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    root = tmp_path_factory.mktemp("tables")

    def read(name, content, key="samples", **source):
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [row.values for row in read_table(Source(path=name, **source), root, OURS, key=key)]

    return read


FORMS = {
    "plain.jsonl": JSONL,
    "bom.jsonl": "\ufeff" + JSONL,
    "joined.jsonl": "\ufeff" + JSONL.replace("}\n{", "}\n\n\ufeff{"),
    "crlf.jsonl": JSONL.replace("\n", "\r\n"),
    "powershell.jsonl": JSONL.encode("utf-16"),
    "unmarked.jsonl": JSONL.encode("utf-16-le"),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "array.jsonl": json.dumps(ROWS),
    "jq.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "lines.json": JSONL,
    "lines.txt": JSONL,
    "array.json": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": {"examples": ROWS}}),
    "keyed.json": json.dumps({row["sample_id"]: dict(list(row.items())[1:]) for row in ROWS}),
    "numbered.json": json.dumps(dict(enumerate(ROWS)), indent=1),
    "pandas.json": json.dumps({name: dict(enumerate(row[name] for row in ROWS)) for name in OURS}),
    "case.jsonl": JSONL.replace("sample_id", "sampleId").replace("prompt", "PROMPT"),
    "plain.csv": delimited(),
    "excel.csv": "\ufeff" + delimited().replace("\n", "\r\n"),
    "semicolon.csv": delimited(";"),
    "declared.csv": "sep=|\n" + delimited("|"),
    "tabs.csv": delimited("\t"),
    "unicode.txt": delimited("\t").encode("utf-16"),
    "title.csv": "Questions, second draft\n,,\n" + delimited() + "\n,,\n",
    "case.csv": delimited().replace("sample_id,prompt", " Sample ID ,Prompt"),
    "joined.csv": delimited(rows=ROWS[:1]) + delimited(rows=ROWS[1:]),
    "index.csv": delimited(rows=[{"": index, **row} for index, row in enumerate(ROWS)]),
    "plain.xlsx": saved(book(qa=GRID, empty=[])),
    "title.xlsx": saved(book(qa=[["Questions"], [], *([None, *row] for row in GRID)])),
    "plain.parquet": parquet(ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_ordinary_form_gives_the_clean_rows(read, name):
    assert read(name, FORMS[name]) == ROWS


FAULTS = [
    ("a.jsonl", JSONL + '{"prompt": "cut', r"a.jsonl, row 3 is not valid JSON"),
    ("a.jsonl", JSONL + '"text"\n', "row 3 is not one JSON object"),
    ("a.jsonl", '{"":' * 100 + "{}" + "}" * 100, "more than 100 levels"),
    ("a.jsonl", '{"":' + "[" * 100 + "]" * 100 + "}", "more than 100 levels"),
    ("a.json", "[" * 100_000, "more than 100 levels"),
    ("a.jsonl", '{"a": 1, "b": NaN, "c": ' + "9" * 5000 + "}", "number too long"),
    ("a.jsonl", '{"Prompt": "a", "PROMPT": "b"}', "could both be prompt"),
    ("a.json", '[\n{"a": 1},\n{"a" 2}]', "a.json, line 3 is not valid JSON"),
    ("a.json", json.dumps({"train": ROWS, "test": ROWS}), "Set samples.rows: train, test"),
    ("a.json", '{"columns": ["prompt"], "data": [["a"]]}', 'orient="records"'),
    ("a.json", '{"about": {"by": "us"}, "data": {"q1": {"prompt": "a"}}}', "set samples.rows"),
    ("a.tsv", "Add two and three, please.\t5\nAnd one more?\t6\n", "seems to have no header"),
    ("a.csv", "great,positive\nawful,negative\nfine,positive\n", "seems to have no header"),
    ("a.txt", "Which river is the longest?\nWhich sea is the deepest?\n", "no header"),
    ("a.xlsx", saved(book(qa=[["seven", 7], ["eight", 8]])), "prompt: column_1"),
    ("a.csv", "prompt,reference\na,b\nwell, then,c\n", "row 3 has 3 cells"),
    ("a.csv", "prompt\nwell, then\n", "row 2 has 2 cells"),
    ("a.csv", 'prompt,reference\n"open,b\nc,d\n', "row 2: a cell's quotes"),
    ("a.csv", "prompt,prompt\na,b\n", '2 columns are named "prompt"'),
    ("a.csv", b"\x01\x02\x03\x00\x00\x00\x04", "is not a table"),
    ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.csv", "\n<!DOCTYPE html>\n<html>", "is a web page"),
    ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected"),
    ("a.xlsx", FORMS["plain.xlsx"][:900], "cannot be read as an xlsx"),
    ("a.xlsx", saved(book(dev=GRID, test=GRID)), "set samples.sheet. Choose from: dev, test"),
    ("a.parquet", FORMS["plain.parquet"][:99], "cannot be read as Parquet"),
    ("a.jsonl.gz", FORMS["packed.jsonl.gz"][:-12], "Check that it is whole"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_fault_is_named(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (text, "MAX_ROW_CHARACTERS", "plain.jsonl"),
        (json_rows, "MAX_DOCUMENT_CHARACTERS", "array.json"),
        (workbook, "MAX_UNPACKED_BYTES", "plain.xlsx"),
    ],
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(InputError, match=r"over 20 .* limit"):
        read(name, FORMS[name])


def test_gb18030_is_refused_with_its_reading_and_then_read(read):
    content = "内容,类别\r\n我要退款,退款\r\n"
    columns = {"prompt": "内容", "reference": "类别"}
    with pytest.raises(InputError, match=r'(?s)samples.encoding.*gb18030: "内容,类别"'):
        read("a.csv", content.encode("gb18030"), columns=columns)
    for encoding in ("gb18030", "utf-8"):
        rows = read("a.csv", content.encode(encoding), columns=columns, encoding="gb18030")
        assert rows == [{"prompt": "我要退款", "reference": "退款"}]


def test_remedies_name_the_callers_key_or_flag(read):
    with pytest.raises(InputError, match="set --encoding"):
        read("a.csv", b"prompt\ncaf\xe9\n", key="--arm")
    with pytest.raises(InputError, match=r'model.outputs.encoding: "ansii" is no'):
        read("a.csv", "prompt\na\n", key="model.outputs", encoding="ansii")


def test_columns_rename_by_name_or_dotted_path(read):
    row = {"Question": "q", "a": {"v1.5": [{"text": "x"}, {"text": "y"}]}, "prompt": "other"}
    columns = {"prompt": "question", "reference": "a.v1.5.-1.text"}
    first, second = read("a.json", json.dumps([row, {"question": "r"}]), columns=columns)
    assert (first["prompt"], first["reference"], "Question" in first) == ("q", "y", False)
    assert second == {"prompt": "r"}


def test_a_mistyped_column_list_sheet_or_path_gets_a_suggestion(read, tmp_path):
    with pytest.raises(InputError, match=r'no column "promt". Did you mean "prompt"'):
        read("a.jsonl", JSONL, columns={"text": "promt"})
    with pytest.raises(InputError, match='Did you mean "test"'):
        read("a.json", json.dumps({"test": ROWS}), rows="tests")
    with pytest.raises(InputError, match=r'no sheet "x". Choose from: dev, test'):
        read("a.xlsx", saved(book(dev=GRID, test=GRID)), sheet="x")
    (tmp_path / "qa.csv").touch()
    with pytest.raises(InputError, match=r'Did you mean "qa.csv"'):
        next(read_table(Source(path="qa.cvs"), tmp_path))


def test_rows_and_sheet_choose(read):
    assert read("a.json", json.dumps({"dev": [{}], "test": ROWS}), rows="test") == ROWS
    assert read("a.xlsx", saved(book(dev=[["a"], [1]], Test=GRID)), sheet="test") == ROWS


def test_a_row_is_numbered_as_a_spreadsheet_shows_it(tmp_path):
    (tmp_path / "qa.csv").write_text("Title\n\n" + delimited(), encoding="utf-8")
    rows = read_table(Source(path="qa.csv"), tmp_path, OURS)
    assert [row.where for row in rows] == ["qa.csv, row 4", "qa.csv, row 5"]


def test_a_data_cell_that_spells_a_column_is_no_header(read):
    assert len(read("a.csv", "text,label\na,b\nc,prompt\nd,e\n")) == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "One, two, and then?\t3\n\nFour, five, and then?\t6\n"),
        ("a.csv", "One, two, and then?;3\r\nFour, five, and then?;6\r\n"),
        ("a.csv", 'Column 1,Column 2\n"One, two, and then?",3\n"Four, five, and then?",6\n'),
        ("a.xlsx", saved(book(qa=[["One, two, and then?", "3"], ["Four, five, and then?", "6"]]))),
    ],
    ids=["tabs", "semicolons", "named-so", "workbook"],
)
def test_columns_named_by_position_keep_the_first_row(read, name, content):
    assert read(name, content, columns={"prompt": "column_1", "reference": "column_2"}) == [
        {"prompt": "One, two, and then?", "reference": "3"},
        {"prompt": "Four, five, and then?", "reference": "6"},
    ]


@pytest.mark.parametrize(
    "header", ["question,answer", "0,1", "prompt,2024", "What did the customer ask us?,n"]
)
def test_an_unusual_header_is_still_one(read, header):
    assert len(read("a.csv", f"{header}\nWhy?,1\nWhen?,2\n")) == 2


def test_a_title_over_a_table_with_no_header_is_not_a_sample(read):
    with pytest.raises(InputError, match="row 1 has only 1 of 2 cells"):
        read("a.tsv", "Sums\na\t1\nb\t2\n", columns={"prompt": "column_1"})


def test_rows_keyed_by_id_may_be_nested_or_hold_lists(read):
    turns = [{"role": "user", "content": "Hi"}]
    keyed = {"q1": {"prompt": "a", "turns": turns}, "q2": {"prompt": "b", "turns": turns}}
    for document, source in ((keyed, {}), ({"n": 2, "data": keyed}, {"rows": "data"})):
        rows = read("a.json", json.dumps(document), **source)
        assert [(row["sample_id"], row["prompt"]) for row in rows] == [("q1", "a"), ("q2", "b")]


def test_quotation_marks_in_an_unquoted_tsv_are_text(read):
    rows = read("a.tsv", 'prompt\treference\n"Hi," he said\tx\n"open\ty\n')
    assert [row["prompt"] for row in rows] == ['"Hi," he said', '"open']


def test_ids_that_pandas_floated_are_whole_again(read):
    assert read("a.csv", "sample_id\n1.0\n2.0\n") == [{"sample_id": "1"}, {"sample_id": "2"}]
    assert read("a.csv", "sample_id\n1.0\n1.1\n") == [{"sample_id": "1.0"}, {"sample_id": "1.1"}]


def test_nan_is_blank_and_half_an_emoji_is_replaced(read):
    assert read("a.jsonl", '{"a": NaN, "b": "x\\ud83d"}') == [{"a": None, "b": "x\ufffd"}]


def test_typed_cells_are_read_as_they_show(read):
    day = datetime.date(2024, 2, 1)
    made = book(qa=[list("abcde"), [7, 0.1 + 0.2, day, "#REF!", "a_x000D_\nb"]])
    made.active["A2"].number_format = "000"
    assert read("a.xlsx", saved(made)) == [
        {"a": "007", "b": 0.3, "c": "2024-02-01", "d": "", "e": "a\nb"}
    ]
    rows = read("a.parquet", parquet([{"a": day, "b": Decimal("1.50")}]))
    assert rows == [{"a": "2024-02-01", "b": "1.50"}]


def test_a_folder_has_a_row_for_each_file(tmp_path, monkeypatch):
    (tmp_path / "cat").mkdir()
    for name in ("z.txt", "cat/1.png", ".hidden", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"hello")
    assert [row.values for row in read_table(Source(path="."), tmp_path, ["output"])] == [
        {"sample_id": "z", "path": "z.txt", "folder": "", "output": "hello"},
        {"sample_id": "cat/1", "path": "cat/1.png", "folder": "cat", "file": "cat/1.png"},
    ]
    monkeypatch.setattr(folder, "MAX_ROW_CHARACTERS", 4)
    with pytest.raises(InputError, match="limit"):
        next(read_table(Source(path="."), tmp_path))


def test_a_cell_as_text():
    cells = [1, 1.0, " 1", 1e-7, 1e21, 2.50, True, None, float("nan"), "NA"]
    texts = ["1", "1", "1", "0.0000001", "1" + "0" * 21, "2.5", "true", "", "", "NA"]
    assert list(map(as_text, cells)) == texts


CELL = st.text(st.sampled_from('ab ,;|\t\n"\\é退'), max_size=8)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(read, cells, separator):
    rows = [{"sample_id": f"q{n}", "prompt": a, "reference": b} for n, (a, b) in enumerate(cells)]
    assert read("a.csv", delimited(separator, rows)) == rows


@given(st.sampled_from(sorted(FORMS)), st.integers(0, 10_000), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_with_its_name(read, name, at, noise):
    data = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    at %= len(data)
    try:
        assert all(isinstance(row, dict) for row in read(name, data[:at] + noise + data[at + 1 :]))
    except InputError as error:
        assert name in str(error)


@needs_data
def test_published_files_are_read_as_they_are():
    assert len(list(read_table(Source(path="bbh/snarks.json"), DATA))) == 178
    columns = {"output": "6b_finetuning.solution"}
    source = Source(path="gsm8k/example_model_solutions.jsonl", columns=columns)
    assert sum(bool(row.values["output"]) for row in read_table(source, DATA)) == 1319


@pytest.mark.parametrize("word", ["小说", "学校", "一", "水平"])
def test_a_declared_encoding_holds_though_the_bytes_are_valid_utf8(read, word):
    data = f"prompt\n{word}\n".encode("gb18030")
    assert data.decode() != f"prompt\n{word}\n"
    assert read("a.csv", data, encoding="gb18030") == [{"prompt": word}]


@given(st.integers(-(10**9), 10**9), st.integers(0, 4), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_a_number_is_read_back_in_any_marks(whole, places, marks):
    text = f"{whole / 10**places:,.{places}f}".translate(str.maketrans(".,", marks))
    assert as_number(text, marks[0]) == whole / 10**places
