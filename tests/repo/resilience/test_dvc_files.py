import pytest
from dvc.utils.serialize import load_yaml, modify_yaml
from ruamel.yaml.representer import RepresenterError

from evenhand.repo.dvc.yaml_files import careful_yaml


def test_a_write_that_stops_halfway_leaves_the_old_lock_file(tmp_path):
    (path := tmp_path / "dvc.lock").write_text("schema: '2.0'\n", encoding="utf-8")
    with pytest.raises(RepresenterError), careful_yaml(), modify_yaml(path) as lock:
        lock["stages"] = object()
    assert load_yaml(path) == {"schema": "2.0"}


def test_a_file_that_is_parsed_once_still_shows_an_edit_and_shares_no_state(tmp_path):
    (path := tmp_path / "params.yaml").write_text("arms: [a]\n", encoding="utf-8")
    with careful_yaml():
        load_yaml(path)["arms"].append("mine")
        assert load_yaml(path) == {"arms": ["a"]}
        path.write_text("arms: [b]\n", encoding="utf-8")
        assert load_yaml(path) == {"arms": ["b"]}


def test_the_lock_is_written_stage_by_stage_just_as_dvc_writes_it(here, study):
    here("run").exits(0, 1)
    text = study.read("dvc.lock")
    with modify_yaml(str(study.root / "dvc.lock")) as lock:
        assert len(lock["stages"]) == 8
    assert study.read("dvc.lock") == text
    assert "up to date" in study.call("dvc", "status").exits(0).text
