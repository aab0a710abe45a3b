"""What a run does to start sooner changes neither what DVC decides nor what it locks."""

import json
from pathlib import Path

from support.studies import new_calls, reader


def test_a_folder_that_changes_between_two_stages_is_hashed_again(study, here):
    study.edit(
        "dvc.yaml",
        "stages:\n",
        "stages:\n"
        "  before: {cmd: cat notes/a > first, deps: [notes], outs: [first]}\n"
        "  edit: {cmd: echo new > notes/a; touch edited, deps: [first], outs: [edited]}\n"
        "  after: {cmd: cat notes/a > second, deps: [notes, edited], outs: [second]}\n",
    )
    study.write("notes/a", "old\n")
    here("run").exits(0)
    assert "after" not in json.loads(study.call("dvc", "status", "--json").text)


def test_dvc_still_locks_a_stages_files_while_it_runs(study, server, here):
    locks = []

    def script(call):
        locks.append(json.loads(study.read(".dvc/tmp/rwlock")))
        return reader(call)

    server.script = script
    here("run", "--smoke-only").exits(0)
    assert [Path(path).name for path in locks[0]["write"]] == ["smoke"]
    assert "arms" in {Path(path).name for path in locks[0]["read"]}
    assert not any(json.loads(study.read(".dvc/tmp/rwlock")).values())


def test_a_run_in_two_processes_locks_what_dvc_would_and_reports_errors_plainly(study, server):
    wrong = study.evenhand("run", "model=nowhere").exits(3).text
    assert (wrong.count("There is no conf/model/nowhere.yaml"), "Traceback" in wrong) == (1, False)
    # This override has no `=`, so the config that was composed ahead is not the one to use.
    study.evenhand("run", "~decoding.seed").exits(0)
    assert not any("seed" in call.body for call in server.calls)
    assert new_calls(server)
    assert json.loads(study.call("dvc", "status", "--json").text) == {}
