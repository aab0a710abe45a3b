import sys

from evenhand.config.targets import use_code_in


def test_a_file_named_like_a_library_leaves_the_library_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    before = [sys.modules[name] for name in ("json", "pytest")]
    for name in ("json.jsonl", "pytest.csv"):
        (tmp_path / name).touch()
    use_code_in(tmp_path)
    assert [sys.modules.get(name) for name in ("json", "pytest")] == before
