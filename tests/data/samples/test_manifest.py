import json
from pathlib import Path

import pytest

from evenhand.cli.manifests import freeze, verify
from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.core.records.samples import Inputs
from evenhand.core.store import File, Store
from evenhand.data.samples.manifest import manifest_row, read_manifest, write_manifest
from evenhand.data.samples.reading import read_samples
from support import pictures

OUT, TABLE, INPUTS = Path("run/manifest.jsonl"), Path("in/qa.jsonl"), Path("in")
A, B = (File(name, name * 64, "image/png", 1, 2, 3) for name in "ab")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = INPUTS / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def table(*rows, start=""):
    write(TABLE.name, start + "\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize(
    ("inputs", "is_compound"),
    [
        (Inputs("p"), False),
        (Inputs(files=(A,)), False),
        (Inputs("p", files=(A,)), True),
        (Inputs(files=(A, B)), True),
        (Inputs("p", columns={"a": 1}), True),
    ],
)
def test_a_row_holds_the_hash_that_results_must_carry(inputs, is_compound):
    row = manifest_row("a", inputs)
    assert (row.expected_input, bool(row.input_sha256)) == (inputs.sha256(), is_compound)
    write_manifest(OUT, [row])
    assert list(read_manifest(OUT)) == [row]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_table_freezes_to_the_bytes_of_the_format(start):
    write("a.txt", "abc")
    rows = {"sample_id": 2, "prompt": "你好", "file": "a.txt"}, {"sample_id": "一", "reference": 1}
    table(*rows, start=start)
    assert freeze(OUT, samples=TABLE) == 0
    expected = (
        f'{{"bytes": 3, "file": "a.txt", "height": null, "prompt_sha256": '
        f'"{sha256("你好".encode())}", "sample_id": "2", "sha256": "{sha256(b"abc")}", '
        '"width": null}\n{"sample_id": "一"}\n'
    ).encode()
    assert OUT.read_bytes() == expected
    assert Path("run/manifest.digest").read_bytes() == f"{sha256(expected)}\n".encode()


def test_a_folders_files_come_before_its_subfolders():
    for name in ("a/b.tar.gz", "z.txt", "B", ".git/c", "a/.d", "Thumbs.db"):
        write(name, name)
    freeze(OUT, inputs=INPUTS)
    assert [row.sample_id for row in read_manifest(OUT)] == ["B", "z", "a/b.tar"]


def test_a_manifest_inside_the_folder_is_no_input():
    write("a.txt", "a")
    for _ in range(2):
        freeze(INPUTS / "manifest.jsonl", inputs=INPUTS, force=True)
        assert len(list(read_manifest(INPUTS / "manifest.jsonl"))) == 1


def test_identical_files_and_mixed_sizes_are_pointed_out(capsys):
    write("a.jpg", pictures.cmyk())
    write("b.jpg", pictures.cmyk())
    write("c.jpg", pictures.phone_photo())
    assert freeze(OUT, inputs=INPUTS) == 1
    said = capsys.readouterr().out
    assert "identical  b  a" in said
    assert "96x64 (2), 64x96 (1)" in said


def test_freeze_refuses_what_would_lose_or_confuse_inputs():
    INPUTS.mkdir()
    with pytest.raises(InputError, match="holds no files"):
        freeze(OUT, inputs=INPUTS)
    table({"sample_id": 1})
    write("qa.txt", "a")
    freeze(OUT, samples=TABLE)
    before = OUT.read_bytes()
    for flags, message in [
        ({"out": OUT}, "Give one of"),
        ({"out": OUT, "samples": TABLE}, "replace it with --force"),
        ({"out": TABLE, "samples": TABLE, "force": True}, "no place for it"),
        ({"out": TABLE / "x", "samples": TABLE}, "cannot be written"),
        ({"out": OUT, "inputs": Path("nowhere"), "force": True}, "cannot be listed"),
        ({"out": OUT, "inputs": INPUTS, "force": True}, 'both be the sample "qa"'),
        ({"out": OUT, "samples": TABLE, "columns": ["prompt"]}, "OURS=THEIRS"),
    ]:
        with pytest.raises(InputError, match=message):
            freeze(**flags)
    assert OUT.read_bytes() == before


def test_verify_names_missing_and_changed_files(capsys):
    for name in "abc":
        write(f"{name}.txt", name)
    freeze(OUT, inputs=INPUTS)
    assert verify(OUT, INPUTS) == 0
    write("a.txt", "edited")
    (INPUTS / "b.txt").unlink()
    assert verify(OUT, INPUTS) == 2
    assert "changed  a  a.txt\nmissing  b  b.txt\n2 in all" in capsys.readouterr().out


def test_verify_checks_prompts_given_the_table(capsys):
    table({"sample_id": "a", "q": "1"}, {"sample_id": "b", "q": "2"})
    flags = {"samples": TABLE, "columns": ["prompt=q"]}
    freeze(OUT, **flags)
    assert verify(OUT, **flags) == 0
    table({"sample_id": "a", "q": "1 "}, {"sample_id": "c", "q": "2"})
    assert verify(OUT, **flags) == 2
    assert "changed  a  prompt\nadded    c\nmissing  b" in capsys.readouterr().out


def test_verify_checks_the_manifest_against_its_digest():
    table({"sample_id": "a", "prompt": "1"})
    freeze(OUT, samples=TABLE)
    OUT.write_bytes(OUT.read_bytes().replace(b"\n", b"\r\n"))
    assert verify(OUT) == 0
    OUT.write_bytes(OUT.read_bytes().replace(b'"a"', b'"b"'))
    assert verify(OUT) == 2
    Path("run/manifest.digest").unlink()
    assert verify(OUT) == 1
    OUT.write_bytes(b'{"id": 1}')
    with pytest.raises(InputError, match="row 1 is no manifest row"):
        verify(OUT)


def test_verify_finds_a_studys_files_under_their_hashes():
    write("a.jpg", pictures.cmyk())
    store = Store(OUT.parent / "files")
    [sample] = read_samples(Samples(path="in"), Path(), store)
    write_manifest(OUT, [manifest_row("a", Inputs(files=sample.files))])
    assert verify(OUT) == 0
    store.path(sample.files[0]).write_bytes(b"edited")
    assert verify(OUT) == 2
