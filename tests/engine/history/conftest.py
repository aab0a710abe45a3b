import pytest

from support.drafts import Drafts, adder


@pytest.fixture
def drafts(server, tmp_path, monkeypatch):
    server.script = adder
    (folder := tmp_path / "notebook").mkdir()
    monkeypatch.chdir(folder)
    return Drafts(server)
