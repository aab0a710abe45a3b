import errno
import shutil

import pytest
from dvc.utils.serialize import _yaml

from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.data import pull, track_samples
from evenhand.repo.dvc.pipeline import opened_repo
from evenhand.repo.params import compose_study
from support.studies import SAMPLES


@pytest.fixture
def tracked(here, study, capsys):
    """Tracks the samples of the study under these overrides, and gives the pointers."""
    study.commit()

    def track(*overrides):
        workspace = Workspace()
        track_samples(workspace, compose_study(workspace, ["++samples.store=dvc", *overrides])[1])
        found = (path.relative_to(study.root).as_posix() for path in study.root.rglob("?*.dvc"))
        return sorted(found)

    return track


def rows(files):
    return [{"sample_id": name, "prompt": "p", "reference": "r", "file": name} for name in files]


def test_a_table_and_its_files_get_pointers_that_follow_edits(tracked, study, capsys):
    names = [f"notes/{number}/note.txt" for number in range(30)] + ["beside.txt"]
    for name in names:
        study.write(f"data/mine/{name}", name)
    study.write_rows("data/mine/q.jsonl", rows(names))
    overrides = ("samples.path=data/mine/q.jsonl", "samples.limit=2")
    assert tracked(*overrides) == [
        f"data/mine/{name}.dvc" for name in ("beside.txt", "notes", "q.jsonl")
    ]
    assert "on this machine alone" in capsys.readouterr().out
    staged = study.call("git", "add", "-An").text
    assert all(line.endswith((".dvc'", ".gitignore'")) for line in staged.splitlines())

    before = study.read("data/mine/notes.dvc")
    tracked(*overrides)
    assert not capsys.readouterr().out
    study.write("data/mine/notes/3/note.txt", "edited")
    tracked(*overrides)
    assert study.read("data/mine/notes.dvc") != before


def test_what_git_tracks_ignores_or_cannot_reach_is_left_alone(tracked, study, tmp_path):
    assert tracked() == []
    for path in ("data/new.jsonl", "secret/q.jsonl", "../outside/q.jsonl"):
        study.write(path, study.read("data/samples.jsonl"))
    study.write("secret/.gitignore", "*")
    (study.root / "linked").symlink_to(tmp_path / "outside")
    for path in ("secret/q.jsonl", "../outside/q.jsonl", "linked/q.jsonl"):
        assert tracked(f"samples.path={path}") == []
    assert tracked("samples.path=data/new.jsonl", "samples.store=git") == []


def test_an_import_keeps_its_source(tracked, study, tmp_path):
    shutil.copy(study.root / "data/samples.jsonl", tmp_path / "theirs.jsonl")
    with opened_repo(study.root) as repo:
        repo.imp_url(str(tmp_path / "theirs.jsonl"), "data/theirs.jsonl")
    pointer = study.read("data/theirs.jsonl.dvc")
    study.edit("data/theirs.jsonl", "Vienna", "Graz")
    tracked("samples.path=data/theirs.jsonl")
    assert study.read("data/theirs.jsonl.dvc") == pointer


def test_missing_data_says_dvc_pull(tracked, here, study):
    study.write("data/new.jsonl", study.read("data/samples.jsonl"))
    tracked("samples.path=data/new.jsonl")
    (path := study.root / "data/new.jsonl").unlink()
    assert "`dvc pull`" in here("compose", "samples.path=data/new.jsonl").exits(3).text
    assert "dvc remove data/new.jsonl.dvc" in here("run").exits(3).text
    pull(study.root, [path])
    assert study.read("data/new.jsonl") == study.read("data/samples.jsonl")
    path.unlink()
    shutil.rmtree(study.root / ".dvc/cache")
    with pytest.raises(InputError, match=r"no DVC remote.*`dvc push` where the data was made"):
        pull(study.root, [path])
    (empty := study.root / "empty").mkdir()
    study.write(".dvc/config.local", f"[core]\nremote = far\n['remote \"far\"']\nurl = {empty}\n")
    with pytest.raises(InputError, match="the remote does not have it"):
        pull(study.root, [path])


def test_an_old_commit_gives_its_old_samples_and_report(here, study):
    study.commit()
    texts = []
    for count in (6, 8):
        study.write_rows("data/mine.jsonl", SAMPLES[:count])
        here("run", "samples.store=dvc", "samples.path=data/mine.jsonl").exits(0, 1)
        study.commit()
        texts.append((study.read("data/mine.jsonl"), study.report))
    assert not study.call("git", "ls-files", "data/mine.jsonl").text
    study.call("git", "checkout", "-q", "HEAD~").exits(0)
    study.call("dvc", "checkout").exits(0)
    assert (study.read("data/mine.jsonl"), study.report) == texts[0] != texts[1]


def staged(study):
    return study.call("git", "add", "-An").text


@pytest.mark.parametrize("named", ["each file", "their folder", "as the samples"])
def test_private_files_beside_one_that_git_tracks_are_not_staged(tracked, study, capsys, named):
    study.write("data/scans/.gitkeep", "")
    study.commit()
    names = [f"scans/patient-{number}.txt" for number in range(3)]
    for name in names:
        study.write(f"data/{name}", name)
    study.write_rows("data/q.jsonl", rows(names if named == "each file" else ["scans"]))
    path = "samples.path=data/scans" if named == "as the samples" else "samples.path=data/q.jsonl"
    for _ in range(2):
        tracked(path)
        assert "patient" not in staged(study)
        assert "patient" not in study.read("data/.gitignore")
        assert "`git rm -r --cached data/scans`" in capsys.readouterr().out
    study.call("git", "rm", "-rq", "--cached", "data/scans").exits(0)
    assert "data/scans.dvc" in tracked(path)


MINE = "samples.path=data/mine.jsonl"


@pytest.fixture
def pulled(tracked, study):
    """The pointer names a colleague's 8 samples, and the 6 from before are still here."""
    study.write_rows("data/mine.jsonl", SAMPLES[:6])
    tracked(MINE)
    study.commit()
    theirs = study.clone(study.root.with_name("theirs"))
    theirs.write_rows("data/mine.jsonl", SAMPLES[:8])
    with opened_repo(theirs.root) as repo:
        repo.add(str(theirs.root / "data/mine.jsonl"))
    theirs.commit()
    study.call("git", "pull", "-q", theirs.root).exits(0)
    return theirs


def fetch(study, theirs):
    shutil.copytree(
        theirs.root / ".dvc/cache",
        study.root / ".dvc/cache",
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )


@pytest.mark.parametrize("also", ["", "edited", "fetched and edited", "fetched, with no notes"])
def test_old_samples_are_not_added_over_a_pulled_pointer(here, study, pulled, also):
    if "fetched" in also:
        fetch(study, pulled)
    if "edited" in also:
        study.write_rows("data/mine.jsonl", SAMPLES[:7])
    if "no notes" in also:
        shutil.rmtree(study.root / ".evenhand")
    # The second study does not read them, but DVC goes through every pointer in data/.
    for overrides in (["samples.store=dvc", MINE], []):
        assert "`dvc pull data/mine.jsonl.dvc`" in here("run", *overrides).exits(3).text
        assert study.read("data/mine.jsonl.dvc") == pulled.read("data/mine.jsonl.dvc")


def test_an_edit_after_dvc_pull_and_the_undoing_of_it_are_added(tracked, study, pulled):
    fetch(study, pulled)
    with opened_repo(study.root) as repo:
        repo.checkout(["data/mine.jsonl.dvc"])
    for count in (9, 8):
        study.write_rows("data/mine.jsonl", SAMPLES[:count])
        tracked(MINE)
        same = study.read("data/mine.jsonl.dvc") == pulled.read("data/mine.jsonl.dvc")
        assert same == (count == 8)


def test_a_full_disk_leaves_no_empty_pointer_and_nothing_to_stage(tracked, study, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    study.write_rows("data/mine.jsonl", SAMPLES[:6])
    with monkeypatch.context() as patched:
        patched.setattr(_yaml, "_dump", full)
        with pytest.raises(OSError, match="No space"):
            tracked(MINE)
    assert "mine.jsonl" not in staged(study)
    assert tracked(MINE) == ["data/mine.jsonl.dvc"]


@pytest.mark.parametrize("emptied", ["data/mine.jsonl.dvc", ".dvc/tmp/rwlock", "dvc.lock"])
def test_what_a_full_disk_emptied_is_mended(tracked, study, emptied):
    study.write_rows("data/mine.jsonl", SAMPLES[:6])
    tracked(MINE)
    study.write_rows("data/mine.jsonl", SAMPLES[:7])
    study.write(emptied, "")
    (study.root / "data/.gitignore").unlink()
    tracked(MINE)
    assert "md5" in study.read("data/mine.jsonl.dvc")
    assert "mine.jsonl'" not in staged(study)


def test_a_half_written_lock_of_dvcs_is_named_with_its_remedy(tracked, study):
    study.write_rows("data/mine.jsonl", SAMPLES[:6])
    study.write(".dvc/tmp/rwlock", '{"read": ')
    with pytest.raises(InputError, match=r"rwlock is damaged.*delete it"):
        tracked(MINE)
