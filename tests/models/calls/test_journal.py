import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec.structs import replace

from evenhand.config.study import Job
from evenhand.core.errors import InputError, Outage, Unfair
from evenhand.core.records.calls import Completion
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import FrozenJob, start_afresh
from evenhand.models.backends import backend_for
from evenhand.models.calls.epochs import Epoch
from evenhand.models.calls.journal import Journal
from support.calling import Pretend, pretend_run, question, study_of

WRITER = """
import os, sys
from pathlib import Path
from evenhand.models.calls.journal import Journal
from evenhand.core.records.calls import Completion
sys.stdin.read()
journal = Journal(Path(sys.argv[1]))
for number in range(200):
    key = f"{sys.argv[2]}{number}"
    journal.put(key.encode(), 0, "study", Completion(status="ok", output=key))
os._exit(0)  # as a kill would leave it
"""


def write_in_processes(folder, *names):
    command = [sys.executable, "-c", WRITER, folder]
    processes = [subprocess.Popen([*command, name], stdin=subprocess.PIPE) for name in names]
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * len(names)


def kept(folder, name):
    with closing(Journal(folder)) as journal:
        found = (journal.get(f"{name}{number}".encode(), 0) for number in range(200))
        return [one.output for one in found if one]


def key_of(arm=None, request=None, **job):
    [whole] = study_of(arm or {}).arms
    return (
        backend_for(Job(arm=whole).arm, None, job.get("digests")).call(request or question(0)).key
    )


def test_two_processes_write_one_new_journal_at_once(tmp_path):
    write_in_processes(tmp_path, "a", "b")
    assert len(kept(tmp_path, "a")) == len(kept(tmp_path, "b")) == 200


@pytest.mark.parametrize("tear", [lambda data: data[:-1000], lambda data: data[:-9] + b"x" * 99])
def test_a_torn_last_write_loses_that_call_alone(tmp_path, tear):
    write_in_processes(tmp_path, "a")
    log = tmp_path / "calls.sqlite-wal"
    log.write_bytes(tear(log.read_bytes()))
    assert kept(tmp_path, "a") == [f"a{number}" for number in range(199)]


def test_a_full_disk_stops_the_run_and_keeps_what_was_written(tmp_path, monkeypatch):
    prepare = Journal._prepare

    def with_little_room(journal):
        prepare(journal)
        journal._db.execute("PRAGMA max_page_count = 20")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "_prepare", with_little_room)
        with pytest.raises(Outage, match=r"disk is full. Free some disk space"):
            pretend_run(tmp_path, first := Pretend(), 300)
    pretend_run(tmp_path, second := Pretend(), 300)
    assert 30 < len(first.calls) < 300
    assert len(first.calls) + len(second.calls) <= 300 + 2 * 8


def test_a_file_that_is_no_journal_is_named(tmp_path):
    (tmp_path / "calls.sqlite").write_bytes(b"something else" * 99)
    with pytest.raises(InputError, match=r"calls\.sqlite is damaged"):
        Journal(tmp_path)


def test_a_newer_journal_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "calls.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer evenhand"):
        Journal(tmp_path)


def test_a_damaged_entry_is_called_again(tmp_path):
    pretend_run(tmp_path, Pretend(), 5)
    with closing(sqlite3.connect(Workspace(tmp_path).journal / "calls.sqlite")) as db, db:
        db.execute("UPDATE calls SET completion = x'7b00' WHERE rowid = 2")
    pretend_run(tmp_path, server := Pretend(), 5)
    assert len(server.calls) == 1


def test_a_replay_equals_the_run_and_sends_nothing(tmp_path):
    first = pretend_run(tmp_path, Pretend(lambda call: f"是 \u2028 \ud83d {call.text}"), 5)
    assert pretend_run(tmp_path, server := Pretend(), 5, calls={"concurrency": 1}) == first
    assert not server.calls


def test_the_journal_can_be_shared_through_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_JOURNAL", str(tmp_path / "kept"))
    pretend_run(tmp_path / "one", server := Pretend(), 5)
    pretend_run(tmp_path / "two", server, 5)
    assert len(server.calls) == 5


def test_arms_that_ask_the_same_at_once_share_one_call(tmp_path):
    assert len(pretend_run(tmp_path, server := Pretend(), 5, {}, {})) == 10
    assert len(server.calls) == 5


def test_whatever_may_change_a_reply_has_its_own_entry():
    embedded = {"provider": "embedded", "base_url": None}
    keys = [
        key_of(),
        key_of(request=question(1)),
        key_of(request=question(0, repeat=1)),
        key_of(request=question(0, draw=1)),
        key_of({"model": {"base_url": "http://127.0.0.1:2/v1"}}),
        key_of({"model": {"base_url": "http://127.0.0.1:1/relay/v1"}}),
        key_of({"model": {"id": "other"}}),
        key_of({"model": {"provider": "ollama"}}),
        key_of({"model": {"extra_body": {"logit_bias": {"1": 5}}}}),
        key_of({"model": {"provider": "anthropic"}, "decoding": {"max_tokens": 9}}),
        key_of({"decoding": {"temperature": 0.1}}),
        key_of({"decoding": {"max_tokens": 9}}),
        key_of({"decoding": {"seed": 1}}),
        key_of({"decoding": {"seed": 0}}, question(0, repeat=1)),
        key_of({"repeat_of": "other"}),
        key_of({"model": embedded}),
        key_of({"model": embedded | {"quantisation": "Q4_0"}}),
        key_of({"model": embedded | {"revision": "abc"}}),
        key_of({"model": embedded | {"context": 64}}),
        key_of({"model": embedded}, digests={"weights": "abc"}),
    ]
    assert len(set(keys)) == len(keys)


def test_what_cannot_change_a_reply_shares_the_entry():
    assert {key_of()} == {
        key_of({"name": "renamed"}),
        key_of({"model": {"api_key_env": "OTHER_KEY", "price": {"per_image": 1}}}),
        key_of({"model": {"base_url": ["http://127.0.0.1:1/v1/", "http://127.0.0.1:2/v1"]}}),
        key_of({"decoding": {"repeats": 5}}),
        key_of(request=replace(question(0), sample_id="renamed")),
    }


def test_each_repeat_and_draw_is_sent_its_own_seed(tmp_path):
    requests = [question(0, repeat=repeat, draw=draw) for repeat in range(3) for draw in range(3)]
    done = pretend_run(tmp_path, Pretend(), requests, {"decoding": {"seed": 7}})
    assert len({got.params["seed"] for got in done}) == 9
    assert done[0].params["seed"] == 7


def test_a_body_that_does_not_hold_the_frozen_messages_is_not_sent():
    writer = backend_for(study_of().arms[0])
    call = writer.call(question(0))
    altered = type(call)(
        **vars(call) | {"body": call.body._replace(data=call.body.data.replace(b"q0", b"q1"))}
    )
    with pytest.raises(Unfair, match=r"input_mismatch.*sample q0"):
        writer.params_sent(altered)


def test_a_new_epoch_calls_again_and_then_resumes(tmp_path):
    pretend_run(tmp_path, Pretend(lambda call: "old"), 4)
    pretend_run(tmp_path, server := Pretend(lambda call: "new"), 2, since=5)
    assert {got.output for got in pretend_run(tmp_path, server, 4, since=5)} == {"new"}
    assert len(server.calls) == 4


def test_the_first_epoch_reads_the_latest_entry(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        journal.put(b"key", 0, "study", Completion(status="ok", output="earlier"))
        journal.put(b"key", 9, "study", Completion(status="ok", output="later"))
        assert journal.get(b"key", 0).output == "later"
        assert journal.get(b"key", 10) is None


def test_epochs_rise_even_when_the_clock_falls(tmp_path, monkeypatch):
    a, b = (FrozenJob(Workspace(tmp_path), None, name, "") for name in "ab")
    assert a.epoch == Epoch(0, done=False)
    start_afresh([a])
    a.finish()
    first = a.epoch
    monkeypatch.setattr("time.time_ns", lambda: 5)
    start_afresh([a, b])
    assert first.done
    assert a.epoch == b.epoch == Epoch(first.since + 1)


def test_a_call_that_is_made_again_in_one_epoch_is_counted_again(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        for output in "ab":
            journal.put(b"key", 0, "study", Completion(status="ok", output=output, cost_usd=1))
        assert (journal.get(b"key", 0).output, journal.spent("study")) == ("b", 2)
