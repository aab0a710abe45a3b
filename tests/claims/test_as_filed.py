"""A claim knows its engine, libraries and weights, names what has changed, and runs as filed."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import evenhand
from evenhand.claims.engine_source import pack_engine, packed_source, running_engine
from evenhand.claims.environment import environment_for
from evenhand.claims.libraries import Library, lock_changes, lock_in, lock_of, lock_text
from evenhand.claims.reads import Read, digest
from evenhand.claims.restoring import check_out, restore
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256
from evenhand.repo.dvc.pipeline import opened_repo
from support.project import Project
from support.studies import SAMPLES

HISTORY = "reproductions/mine/history.jsonl"
ARM = """\
import json
def answer(request):
    known = json.load(open("ckpt/weights.json"))
    right = [a for q, a in known.items() if q in request.prompt and len(request.messages) > 2]
    return right[0] if right else "dunno"
"""
JUDGE = """\
import tinymatch
def judge(sample, reply):
    return tinymatch.same(reply.text, sample.reference)
"""


def wheel(folder, version, same="float(a == b)", name="tinymatch", requires=()):
    """Writes a library with one function, and gives its wheel."""
    info = f"{name}-{version}.dist-info"
    about = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}.py": f"def same(a, b):\n    return {same}\n",
        f"{info}/METADATA": "\n".join([*about, *(f"Requires-Dist: {one}" for one in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = [f"{one},sha256={sha256(text.encode())},{len(text)}\n" for one, text in files.items()]
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as packed:
        for one, text in (files | {f"{info}/RECORD": "".join(rows) + f"{info}/RECORD,,\n"}).items():
            packed.writestr(one, text)
    return path


def install(site, *wheels):
    shutil.rmtree(site, ignore_errors=True)
    for path in wheels:
        with zipfile.ZipFile(path) as packed:
            packed.extractall(site)


def train(study, n):
    """Makes a checkpoint that knows `n` answers, and gives it to DVC and its remote."""
    known = {sample["prompt"]: sample["reference"] for sample in SAMPLES[:n]}
    study.write("ckpt/weights.json", json.dumps(known))
    with opened_repo(study.root) as repo:
        repo.add(str(study.root / "ckpt"))
        repo.push()


@pytest.fixture
def trained(study, tmp_path):
    """A study whose arms open a checkpoint that DVC holds."""
    remote = f"['remote \"r\"']\nurl = {tmp_path}/remote\n[core]\nremote = r\n"
    study.edit(".dvc/config", "[core]\n", remote)
    study.write("src/shop.py", ARM)
    study.write("conf/model/shop.yaml", "{provider: python, id: shop, _target_: shop.answer}")
    study.commit()
    train(study, 30)
    return study


@pytest.mark.slow
def test_the_library_the_engine_and_the_checkpoint_change_and_it_runs_as_filed(trained, tmp_path):
    site, wheels, engine = tmp_path / "site-packages", tmp_path / "wheels", tmp_path / "engine"
    install(site, old := wheel(wheels, "1.0"))
    shutil.copytree(Path(evenhand.__file__).parent, engine / "evenhand")
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "UV_OFFLINE": "1"}
    variables = {"PYTHONPATH": f"{site}:{engine}", "EVENHAND_CACHE": str(tmp_path / "cache")}
    trained.env |= offline | variables
    trained.write("src/marking.py", JUDGE)
    trained.write("conf/judge/marking.yaml", "_target_: marking.judge")
    trained.evenhand("run", "model=shop", "judge=marking").exits(0, 1)
    trained.evenhand("claim", "new", "mine").exits(0)
    trained.commit()

    install(site, wheel(wheels, "2.0", "float(a in (b, 'dunno'))"))
    assert "changed since the report" in trained.evenhand("claim", "new", "late").exits(3).text
    with (engine / "evenhand/core/text.py").open("a") as file:
        file.write("# edited\n")
    trained.write("src/shop.py", ARM + "# edited\n")
    train(trained, 20)
    trained.commit()
    clone = trained.clone(tmp_path / "clone")
    clone.env |= offline | variables

    old.rename(hidden := tmp_path / old.name)
    (tmp_path / "remote").rename(tmp_path / "away")
    said = clone.evenhand("claim", "rerun", "mine", "--as-filed").exits(3).text
    assert "tinymatch==1.0" in said and "ckpt/weights.json is not to be had" in said
    hidden.rename(old)
    (tmp_path / "away").rename(tmp_path / "remote")

    assert (
        "is a reproduction" in clone.evenhand("claim", "rerun", "mine", "--as-filed").exits(0).text
    )
    assert not (clone.root / "ckpt").exists() and (site / "tinymatch-2.0.dist-info").exists()
    changed = clone.call("git", "status", "--porcelain").text.split()[1::2]
    assert changed == ["reproductions/README.md", HISTORY, "reproductions/mine/history.svg"]
    said = clone.evenhand("claim", "rerun", "mine").exits(1).text
    for change in ("the engine (", "tinymatch 1.0 to 2.0", "DVC holds (ckpt/weights.json)"):
        assert change in said.partition("Not as filed:")[2]
    old.unlink()  # The environment is built once.
    clone.evenhand("claim", "rerun", "mine", "--as-filed", "--require-no-drift").exits(0)

    filed, again, today, _ = lines = clone.rows(HISTORY)
    assert [line["kind"] == "reproduction" for line in lines] == [True, True, False, True]
    for key in ("measures", "evidence", "engine", "environment", "weights"):
        assert filed[key] == again[key] != today[key]
    clone.evenhand("claim", "audit").exits(0)


def test_a_clone_pulls_the_checkpoint_and_more_training_is_named(trained, enter, tmp_path):
    here = enter(trained)
    here("run", "model=shop").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    (filed,) = trained.rows(HISTORY)
    assert filed["commit"] == trained.call("git", "rev-parse", "HEAD").text.strip()
    stage = read_yaml(trained.root / "reproductions/mine/dvc.lock")["stages"]["rerun"]
    locked = {one["path"]: one["md5"] for one in (*stage["deps"], *stage["outs"])}
    assert {"params.yaml", "data", "filed.json", "out/report"} <= locked.keys()
    pointer = read_yaml(trained.root / "ckpt.dvc")["outs"][0]["md5"]
    assert pointer in trained.read("reproductions/mine/filed.json")
    requirements = trained.read("reproductions/mine/requirements.txt")
    assert (
        "\nnumpy==" in requirements and "://" not in requirements and "pytest" not in requirements
    )
    trained.commit()

    here = enter(clone := trained.clone(tmp_path / "clone"))
    assert "is a reproduction" in here("claim", "rerun", "mine").exits(0).text
    train(clone, 20)
    here("claim", "rerun", "mine").exits(0)
    assert clone.rows(HISTORY)[-1]["differs"] == ["the weights that DVC holds (ckpt/weights.json)"]

    assert "make it another" in here("claim", "rerun", "mine", "--as-filed", "judge=label").text
    clone.edit("reproductions/mine/data/samples.jsonl", "Vienna", "Graz")
    assert "data/samples.jsonl" in here("claim", "rerun", "mine", "--as-filed").exits(3).text
    for name in ("requirements.txt", "engine.zip"):
        clone.write(f"reproductions/mine/{name}", "")
        assert f"{name} does not hold" in here("claim", "audit").exits(2).text


@pytest.mark.parametrize("model", ["model=shop", "++model.watch=[ckpt]"])
def test_a_checkpoint_that_changed_after_the_run_is_not_filed(trained, enter, model):
    here = enter(trained)
    here("run", model, "samples.limit=6").exits(0, 1)
    train(trained, 20)
    assert "changed since the report" in here("claim", "new", "mine").exits(3).text


def test_a_file_comes_back_from_any_commit_and_a_served_one_must_be_in_place(tmp_path):
    (top := Project(tmp_path / "top")).write("study/app/main.py", "filed")
    repo, copy = top.root / "study", tmp_path / "copy"
    read = Read(digest(repo / "app"))
    top.commit()
    top.write("study/app/main.py", "later")
    top.write("study/reproductions/a", "")
    top.write("study/beside.txt", "")
    top.commit()
    copy.mkdir()
    check_out(repo, ["HEAD"], copy)
    restore(repo, "app", read, ["HEAD"], copy)
    assert sorted(one.name for one in copy.iterdir()) == ["app", "beside.txt"]
    assert (copy / "app/main.py").read_text() == "filed"
    assert top.call("git", "status", "--porcelain").text == ""
    with pytest.raises(InputError, match="A server answers from app"):
        restore(repo, "app", Read(read.digest, served=True), [], copy)
    with pytest.raises(InputError, match="app is not to be had"):
        restore(repo, "app", Read("never"), [], copy)


def test_the_lock_follows_requirements_and_knows_a_library_from_no_index_by_its_files(
    tmp_path, monkeypatch
):
    needs = ["tinyb ; python_version > '3'", "tinyc ; extra == 'more'"]
    others = [wheel(tmp_path, "1", name=name) for name in ("tinyb", "tinyc")]
    install(site := tmp_path / "site", wheel(tmp_path, "1", requires=needs), *others)
    (site / "tinymatch-1.dist-info/direct_url.json").write_text('{"url": "https://me:pw@host"}')
    monkeypatch.syspath_prepend(site)
    filed = lock_of(["tinymatch"], (), {})
    assert filed["tinyb"] == Library("1", 'python_version > "3"') and "tinyc" not in filed
    assert lock_in(lock_text(filed), "") == filed and "host" not in lock_text(filed)
    install(site, wheel(tmp_path, "1", "0.0"))
    assert list(lock_changes(filed, lock_of(["tinymatch"], (), filed))) == [
        "tinymatch 1, with other files"
    ]


@pytest.mark.parametrize("line", ["--index-url=x", "a @ https://host/a.whl", "a==1 ; --pre", "a>1"])
def test_only_names_and_versions_reach_an_installer(line):
    with pytest.raises(InputError, match="row 2 is no NAME==VERSION"):
        lock_in(f"b==1\n{line}\n", "requirements.txt")


@pytest.mark.slow
def test_another_library_of_the_same_name_and_version_is_not_taken(tmp_path, monkeypatch):
    wheel(tmp_path, "1.0")
    for name, value in {"PIP_FIND_LINKS": tmp_path, "EVENHAND_CACHE": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    pack_engine(engine := tmp_path / "engine.zip")
    assert packed_source(engine) == running_engine().source
    with pytest.raises(InputError, match=r"tinymatch==1\.0"):
        environment_for(engine, {"tinymatch": Library("1.0", source="other")}, "")


@pytest.mark.slow
def test_a_private_claim_on_a_stages_checkpoint_runs_by_dvc_and_as_filed(trained, tmp_path):
    trained.env["EVENHAND_CACHE"] = str(tmp_path / "cache")
    (trained.root / "ckpt/weights.json").rename(trained.root / "known.json")
    (trained.root / "ckpt.dvc").unlink()
    stage = {"cmd": "mkdir ckpt && cp known.json ckpt/weights.json", "deps": ["known.json"]}
    trained.edit(
        "dvc.yaml", "stages:\n", f"stages:\n  train: {json.dumps(stage | {'outs': ['ckpt']})}\n"
    )
    trained.call("dvc", "repro", "train").exits(0)
    trained.write_rows("data/private.jsonl", SAMPLES[:20])
    private = ("++samples.store=dvc", "samples.path=data/private.jsonl")
    trained.evenhand("run", "model=shop", *private).exits(0, 1)
    trained.evenhand("claim", "new", "mine").exits(0)
    trained.call("dvc", "push").exits(0)
    trained.edit("known.json", "Vienna", "Graz")
    trained.call("sh", "-c", "dvc repro train && dvc push").exits(0)
    trained.commit()

    clone = trained.clone(tmp_path / "clone")
    clone.env = trained.env
    said = clone.call("dvc", "repro", "reproductions/mine/dvc.yaml").exits(0).text
    assert "Not as filed: the weights that DVC holds (ckpt/weights.json)." in said
    assert (
        "is a reproduction" in clone.evenhand("claim", "rerun", "mine", "--as-filed").exits(0).text
    )
    assert "Graz" in clone.read("ckpt/weights.json")
    clone.evenhand("claim", "audit").exits(0)
