import json

import pytest

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.records.messages import Message
from evenhand.core.store import Store
from evenhand.data.samples import attachments
from evenhand.data.samples.reading import input_files, read_samples
from support import pictures


@pytest.fixture
def read(tmp_path):
    def read(rows, store=None, **config):
        (tmp_path / "qa.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        return list(read_samples(Samples(path="qa.jsonl", **config), tmp_path, store))

    return read


def ids(samples):
    return [sample.sample_id for sample in samples]


def test_numbers_become_text_and_other_columns_are_kept(read):
    [sample] = read([{"sample_id": 1, "prompt": " Hi\n", "reference": 0, "topic": [1]}])
    assert (sample.sample_id, sample.prompt, sample.reference) == ("1", " Hi\n", "0")
    assert sample.columns == {"topic": [1]}


def test_a_missing_id_comes_from_the_input_and_is_numbered_where_it_repeats(read):
    a, b, again = ids(read([{"prompt": p, "reference": r} for p, r in ("a1", "b2", "a3")]))
    assert again == f"{a}-2"
    assert ids(read([{"prompt": p, "reference": "x", "note": 1} for p in "ba"])) == [b, a]


@pytest.mark.parametrize("path", ["gold", "gold.0"])
def test_the_reference_reaches_neither_an_id_nor_a_column(read, path):
    first, second = (read([{"text": "a", "gold": [g]}], columns={"reference": path}) for g in "xy")
    assert ids(first) == ids(second)
    assert first[0].columns == {"text": "a"}


def test_extract_takes_the_first_group_of_the_last_match(read):
    assert read([{"reference": "#### 1\n#### 18 "}], extract="#### (.*)")[0].reference == "18"


def test_a_higher_limit_keeps_the_earlier_draw_in_file_order(read):
    rows = [{"sample_id": f"{n:03}", "prompt": "p"} for n in range(100)]
    ten, twenty = ids(read(rows, limit=10)), ids(read(rows, limit=20))
    assert len(ten) == 10
    assert set(ten) < set(twenty)
    assert twenty == sorted(twenty) != ids(read(rows))[:20]
    assert ids(read(rows, limit=10, seed=1)) != ten
    assert len(read(rows, limit=500)) == 100


def test_a_conversation_may_be_a_list_or_a_cell_of_json(read):
    turns = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    for sample in read([{"messages": turns}, {"messages": json.dumps(turns)}]):
        assert sample.messages == (Message("user", "Hi"),)


FAULTS = [
    ([], {}, "holds no samples"),
    ([{"sample_id": 1}, {"sample_id": "1"}], {}, 'row 2: sample_id "1" also stands in row 1'),
    ([{"sample_id": 1}, {"prompt": "a"}], {}, "row 2: the sample_id is blank"),
    ([{"sample_id": [1]}], {}, "sample_id is not text"),
    ([{"reference": " "}, {"reference": "a"}], {}, "row 1: the reference is blank, though row 2"),
    ([{"prompt": "a"}, {"prompt": ""}], {}, "row 2: the prompt is blank"),
    ([{"prompt": [{"role": "user"}]}], {}, "prompt is not text"),
    ([{"reference": "18"}], {"extract": "#(.*)"}, "row 1: samples.extract finds nothing"),
    ([{"reference": "18"}], {"extract": "("}, "no regular expression"),
    ([{"passage": 1}], {"cluster": "pasage"}, 'Did you mean "passage"'),
    ([{"passage": ""}], {"cluster": "passage"}, '"passage" is blank'),
    ([{"messages": "Hi"}], {}, "not a JSON list"),
    ([{"messages": [{"from": "human"}]}], {}, "turn 1: the role"),
    ([{"messages": [{"role": "user", "content": [{"image_url": ""}]}]}], {}, "not text alone"),
    ([{"file": "no.png"}], {}, 'row 1: there is no file "no.png".*samples.base_dir'),
    ([{"file": "x" * 5000}], {}, "there is no file"),
    ([{"file": {"bytes": ""}}], {}, "not given as a path"),
]


@pytest.mark.parametrize(("rows", "config", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_fault_is_named(read, rows, config, message):
    with pytest.raises(InputError, match=message):
        read(rows, **config)


def test_images_are_stored_preprocessed_and_only_hashed_with_no_store(read, tmp_path):
    (tmp_path / "a.jpg").write_bytes(pictures.phone_photo())
    store = Store(tmp_path / "store")
    [file] = read([{"file": "a.jpg"}], store, preprocess={"max_side": 48})[0].files
    assert (file.name, file.media_type, file.width, file.height) == ("a.jpg", "image/png", 48, 32)
    assert pictures.opened(store.read(file)).size == (48, 32)
    [file] = read([{"file": "a.jpg"}])[0].files
    assert (file.sha256, file.width, file.height) == (sha256(pictures.phone_photo()), 64, 96)


def test_a_damaged_or_oversized_file_names_its_row(read, tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(pictures.cmyk()[:-200])
    with pytest.raises(InputError, match=r"row 1: .*a.jpg is damaged"):
        read([{"file": "a.jpg"}], Store(tmp_path / "store"))
    monkeypatch.setattr(attachments, "MAX_FILE_BYTES", 9)
    with pytest.raises(InputError, match=r"row 1: .*a.jpg has over 9 bytes"):
        read([{"file": "a.jpg"}], Store(tmp_path / "store"))


def test_a_sample_may_have_several_files_or_a_folder(read, tmp_path):
    (tmp_path / "task/docs").mkdir(parents=True)
    paths = [tmp_path / "task/z.txt", tmp_path / "task/docs/a.svg"]
    for path in paths:
        path.write_bytes(b"text")
    rows = [{"file": "task"}, {"files": "task\\z.txt; task/docs/a.svg"}]
    folder, several = read(rows, Store(tmp_path / "store"))
    assert [file.name for file in folder.files] == ["z.txt", "docs/a.svg"]
    assert [file.is_image for file in several.files] == [False, False]
    read_from = set(input_files(Samples(path="qa.jsonl"), tmp_path))
    assert read_from == {tmp_path / "qa.jsonl", *paths}


def test_a_folder_of_classes_gives_references(tmp_path):
    (tmp_path / "pets/cat").mkdir(parents=True)
    (tmp_path / "pets/cat/1.png").write_bytes(pictures.transparent())
    [sample] = read_samples(Samples(path="pets", columns={"reference": "folder"}), tmp_path, None)
    assert (sample.sample_id, sample.reference, sample.files[0].width) == ("cat/1", "cat", 96)
