"""Multiple choice, as tables hold it."""

import json

import pytest

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.data.samples.reading import read_samples

OPTIONS = ["red", "green", "blue"]


def read(tmp_path, references, options=OPTIONS, **keys):
    rows = [
        {"prompt": f"q{n}", "options": options, "reference": one}
        for n, one in enumerate(references)
    ]
    (tmp_path / "s.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    config = Samples(path="s.jsonl", **{"choices": "options"} | keys)
    return [sample.reference for sample in read_samples(config, tmp_path, None)]


@pytest.mark.parametrize(
    "references",
    [["A", "C"], ["a", "(C)"], [0, 2], ["0", "2"], [1, 3], ["red", "Blue"]],
)
def test_a_reference_may_be_a_letter_an_index_or_the_text(tmp_path, references):
    assert read(tmp_path, references) == ["A", "C"]


def test_an_index_that_could_start_from_0_or_1_is_a_question(tmp_path):
    with pytest.raises(InputError, match=r"samples\.reference_is"):
        read(tmp_path, [1, 2])
    assert read(tmp_path, [1, 2], reference_is="index_from_0") == ["B", "C"]
    assert read(tmp_path, [1, 2], reference_is="index_from_1") == ["A", "B"]


def test_a_number_that_is_both_an_index_and_an_options_text_is_a_question(tmp_path):
    with pytest.raises(InputError, match=r"samples\.reference_is"):
        read(tmp_path, [0, 2], options=["2", "0", "1"])


@pytest.mark.parametrize("references", [["A", "F"], ["red", "pink"], [0, 3]])
def test_a_reference_that_names_no_option_is_refused(tmp_path, references):
    with pytest.raises(InputError, match=r"row 2|reference_is"):
        read(tmp_path, references)


@pytest.mark.parametrize(
    ("table", "choices"),
    [
        ("prompt,a,b,c,reference\nq,red,green,blue,C\nr,red,green,,B\n", ("a", "b", "c")),
        ("prompt;o;reference\nq;['red', 'green', 'blue'];C\nr;['red' 'green'];green\n", "o"),
    ],
)
def test_options_may_stand_in_several_columns_or_in_one_cell(tmp_path, table, choices):
    (tmp_path / "s.csv").write_text(table)
    first, second = read_samples(Samples(path="s.csv", choices=choices), tmp_path, None)
    assert (first["choices"], first.reference) == ({"A": "red", "B": "green", "C": "blue"}, "C")
    assert (second["choices"], second.reference) == ({"A": "red", "B": "green"}, "B")


def test_a_misspelt_column_of_choices_is_named(tmp_path):
    with pytest.raises(InputError, match='Did you mean "options"'):
        read(tmp_path, ["A"], choices="option")
