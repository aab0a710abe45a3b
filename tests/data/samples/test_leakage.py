import gzip
import json
import unicodedata

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.data.samples import leakage
from evenhand.data.samples.leakage import found_in_files, found_in_text
from support.data import DATA, needs_data

BAKER = (
    'The café\'s baker makes 48 "morning" rolls,\nsells a third of them before noon and gives '
    "five to the school next door. How many rolls are left when the shop closes?"
)
CHINESE = "小明有四十八个苹果，上午卖掉了三分之一，下午又送给邻居五个。他还剩多少个苹果？"
INPUTS = {"baker": BAKER, "chinese": CHINESE, "sum": "What is 17 + 25?", "word": "Yes"}
FILLER = "Nothing in this line has to do with any of the samples at all.\n" * 9


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "train"

    def search(content, inputs=INPUTS):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return found_in_files(inputs.items(), [path]).get(path, [])

    return search


@pytest.mark.parametrize(
    ("given", "text", "is_found"),
    [
        (BAKER, f"For example: {BAKER.upper().replace(' ', '  ')} 27", True),
        (BAKER, BAKER.replace("48", "49"), False),
        ("What is 2 + 3?", "Q: what is 2+3?\nA: 5", True),
        ("我要退款", "例：我要退款\n退款", True),
        ("good", "Say whether the review is good or bad.", False),
        ("Yes", "Answer with\nYes", False),
        ("", "\n", False),
        ("Work out the following sum: 2 + 3", "Work out the following sum: 2 + 34", False),
        ("Work out the following sum: 2 + 3", "So work out the following sum: 2 + 3\n5", True),
    ],
)
def test_only_a_whole_input_counts_in_a_prompt(given, text, is_found):
    assert found_in_text([("a", given)], text) == (["a"] if is_found else [])


COPIES = {
    "exact": ("baker", BAKER),
    "case and spacing": ("baker", BAKER.upper().replace(" ", " \t\u00a0")),
    "no spaces": ("baker", BAKER.replace(" ", "")),
    "decomposed": ("baker", unicodedata.normalize("NFD", BAKER)),
    "escaped twice": ("baker", json.dumps(json.dumps({"text": BAKER}))),
    "edited": ("baker", BAKER.replace("48", "60").replace("school", "library")),
    "spaced Chinese": ("chinese", " ".join(CHINESE).replace("，", ",")),
    "escaped Chinese": ("chinese", json.dumps(CHINESE)),
    "edited Chinese": ("chinese", CHINESE.replace("小明", "小红")),
    "short, as a field": ("sum", json.dumps({"q": "what is 17+25?", "a": "Yes"})),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_is_found(search, kind):
    sample_id, copy = COPIES[kind]
    assert search(FILLER + copy + FILLER) == [sample_id]


def test_case_is_ignored_in_any_script(search):
    text = "Сколько стоит билет до Weißwasser, και πόσος χρόνος?"
    assert search(text.upper(), {"a": text}) == ["a"]


def test_a_part_or_a_short_input_inside_a_sentence_is_no_copy(search):
    assert search(f"{BAKER[:80]}{FILLER}{BAKER[80:]}\nYes\nSo what is 17 + 25? Guess.") == []
    assert search("") == []


def test_a_shared_instruction_is_no_evidence(search):
    form = "Work out the sum of {} and {}, and answer with the number alone, with no words at all."
    inputs = {f"{a}+{b}": form.format(a, b) for a in range(10, 20) for b in range(30, 35)}
    others = "\n".join(form.format(a, 77) for a in range(100))
    assert search(others + form.format(12, 34), inputs) == ["12+34"]


@given(st.text("abcdefgh退é", min_size=23, max_size=90), st.integers(0, 200))
def test_an_exact_copy_is_found_wherever_the_pieces_are_cut(search, text, offset):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leakage, "_PIECE", 16)
        assert search("x" * offset + text + "y", {"a": text}) == ["a"]


def test_folders_gzip_utf16_and_parquet_are_searched(tmp_path, monkeypatch):
    monkeypatch.setattr(leakage, "_BATCH_BYTES", 50)
    (tmp_path / "a.gz").write_bytes(gzip.compress((BAKER + CHINESE).encode()))
    (tmp_path / "b.txt").write_bytes(BAKER.encode("utf-16"))
    (tmp_path / "clean.txt").write_bytes(FILLER.encode())
    pyarrow.parquet.write_table(pyarrow.table({"text": [CHINESE]}), tmp_path / "c.parquet")
    found = found_in_files([*INPUTS.items(), ("twin", BAKER)], [tmp_path])
    assert {path.name: ids for path, ids in found.items()} == {
        "a.gz": ["baker", "chinese", "twin"],
        "b.txt": ["baker", "twin"],
        "c.parquet": ["chinese"],
    }


def test_what_cannot_be_searched_is_never_called_clean(search, tmp_path):
    with pytest.raises(InputError, match="not UTF-8 text"):
        search(CHINESE.encode("gb18030"))
    with pytest.raises(InputError, match="Check that it is whole"):
        search(gzip.compress(FILLER.encode())[:-9])
    with pytest.raises(InputError, match="does not exist"):
        found_in_files(INPUTS.items(), [tmp_path / "nowhere"])


@needs_data
def test_half_of_gsm8k_is_found_in_that_half_and_the_rest_is_not(search):
    lines = (DATA / "gsm8k/test.jsonl").read_bytes().splitlines()
    inputs = {str(n): json.loads(line)["question"] for n, line in enumerate(lines)}
    assert search(b"\n".join(lines[::2]), inputs) == list(inputs)[::2]
