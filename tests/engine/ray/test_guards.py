"""What needs no cluster."""

import dataclasses
import enum
import sys

import pytest

from evenhand.config.calls import Executor
from evenhand.config.judge import Judge
from evenhand.core.errors import InputError, Unfair
from evenhand.core.hashing import sha256
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store
from evenhand.engine.ray import parcels
from evenhand.engine.ray.engines import WeightsCache
from evenhand.engine.ray.judging import JudgeActor, batches, packed
from evenhand.engine.ray.parcels import pack, pack_code
from evenhand.engine.ray.pool import count_workers
from evenhand.engine.ray.tools import Snapshot
from evenhand.judges import Reply, load_judge
from evenhand.judges.request import JudgeRequest
from evenhand.models.backends.llama_engine import usable_devices
from support.judging import own
from support.scripted import Scripted
from support.studies import on_server, reader

NODES = [{"CPU": 8, "GPU": 2}, {"CPU": 3}]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.mark.parametrize(
    ("asked", "workers"),
    [({}, 11), ({"cpus": 2}, 5), ({"gpus": 1}, 2), ({"cpus": 0.1}, 110), ({"workers": 3}, 3)],
)
def test_workers_fill_the_nodes_unless_a_number_is_given(asked, workers):
    assert count_workers(Executor(**asked), NODES) == workers


@pytest.mark.parametrize("asked", [{"cpus": 9}, {"gpus": 3}, {"workers": 3, "gpus": 1}])
def test_workers_that_the_nodes_cannot_hold_are_refused(asked):
    with pytest.raises(InputError, match="nodes have 8 CPU and 2 GPU; 3 CPU and 0 GPU"):
        count_workers(Executor(**asked), NODES)


def test_a_worker_counts_a_gpu_as_its_hardware_only_where_it_was_given_one():
    kinds = enum.Enum("kinds", "GGML_BACKEND_DEVICE_TYPE_CPU GGML_BACKEND_DEVICE_TYPE_GPU")
    cpu, gpu = ({"type": kind} for kind in kinds)
    assert usable_devices([gpu, cpu], on_gpu=False) == [cpu]
    assert usable_devices([gpu, cpu], True) == usable_devices([gpu, cpu], None) == [gpu, cpu]


def test_a_parcel_that_changed_on_the_way_is_not_opened():
    parcel = pack("Lima")
    assert parcel.open() == "Lima"
    with pytest.raises(Unfair, match="input_mismatch"):
        dataclasses.replace(parcel, data=parcel.data.replace(b"Lima", b"Rome")).open()


def test_a_file_that_is_not_the_frozen_one_is_not_judged(tmp_path):
    judge = own(tmp_path, "def mine(sample, reply): return bool(reply.read(sample.files[0]))")
    file = (store := Store(tmp_path)).put(b"Lima", "a.txt", "text/plain")
    hearing = JudgeRequest(
        load_judge(Judge(**judge)), Sample("s", files=(file,)), [Reply(store=store)]
    )
    parcel = pack(packed([hearing]))
    store.path(file).write_bytes(b"Rome")
    assert JudgeActor(pack_code(tmp_path / "src")).rule(parcel)[0][0].score == 1
    with pytest.raises(Unfair, match="input_mismatch"):
        packed([hearing])


def test_weights_that_arrive_changed_are_thrown_away(tmp_path):
    with pytest.raises(Unfair, match="the weights that reached a worker"):
        give(WeightsCache(), sha256(b"weights"), b"wei", b"GHTS")
    assert not list((tmp_path / "cache/received").iterdir())


def test_weights_are_kept_for_the_next_worker_unless_they_change_on_its_disk():
    shelf, digest = WeightsCache(), sha256(b"weights")
    shelf.receive(digest, 0, b"the start of a transfer that broke off")
    assert shelf.find(digest) is None
    give(shelf, digest, b"wei", b"ghts")
    path = WeightsCache().find(digest)
    assert path.read_bytes() == b"weights"
    path.write_bytes(b"other weights")
    assert WeightsCache().find(digest) is None


def test_code_goes_with_its_data_and_without_hidden_files_or_the_engine(tmp_path):
    sent = ["study/judges.py", "study/words/list.txt", "top.py"]
    for name in (*sent, "study/.env", "study/__pycache__/a.pyc", "evenhand/errors.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(pack_code(tmp_path).open()) == sent


def test_code_that_is_too_large_to_send_names_its_largest_file(tmp_path, monkeypatch):
    monkeypatch.setattr(parcels, "MOST_CODE_MB", 1)
    (tmp_path / "small.py").touch()
    (tmp_path / "metric.bin").write_bytes(bytes(10**6 + 1))
    with pytest.raises(InputError, match=r"starting with .*metric\.bin"):
        pack_code(tmp_path)


def test_a_batch_ends_early_where_its_files_are_large():
    def pair(megabytes):
        file = File("a", "hash", "image/png", megabytes * 2**20)
        return JudgeRequest(None, Sample(), [Reply(files=(file,))])

    pairs = [pair(size) for size in (0, 0, 0, 10, 10, 0)]
    assert [len(batch) for batch in batches(pairs, rows=3)] == [3, 2, 1]


def test_a_snapshot_brings_back_empty_folders_modes_and_deletions(tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    for folder in (there / "empty", here):
        folder.mkdir(parents=True)
    (there / "run.sh").write_bytes(b"true")
    (there / "run.sh").chmod(0o755)
    (here / "deleted.txt").touch()
    Snapshot.of(there).restore(here)
    assert sorted(path.name for path in here.iterdir()) == ["empty", "run.sh"]
    assert (here / "run.sh").stat().st_mode == (there / "run.sh").stat().st_mode


def evenhand_after(project, setup, *arguments):
    code = f"import sys; from evenhand.cli import execute; {setup}; code = execute(sys.argv[1:])"
    code += "; print('Ray imported:', bool(sys.modules.get('ray'))); sys.exit(code)"
    return project.call(sys.executable, "-c", code, *arguments)


def test_a_local_run_never_imports_ray(project):
    with Scripted(reader) as server:
        ran = evenhand_after(on_server(project, server), "pass", "run").exits(0)
    assert "Ray imported: False" in ran.text


def test_without_ray_the_executor_says_how_to_install_it(project):
    ran = evenhand_after(project, "sys.modules['ray'] = None", "run", "executor=ray").exits(3)
    assert "pip install 'evenhand[ray]'" in ran.text
    assert not (project.root / "out").exists()


def give(shelf, digest, *chunks):
    for number, chunk in enumerate((*chunks, b"")):
        shelf.receive(digest, sum(map(len, chunks[:number])), chunk)
