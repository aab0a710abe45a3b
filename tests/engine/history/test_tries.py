import json
import random
import shutil

import pytest

from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.history.inputs import fingerprint, name_of
from evenhand.engine.history.log import History, new_entry
from support.drafts import in_repo, sums


def test_each_new_draft_is_a_try_under_any_name_and_keeps_its_count(drafts):
    assert [drafts.run(f"Draft {n}", name=f"n{n}").tries for n in range(3)] == [1, 2, 3]
    assert drafts.run("Draft 1", name="again").tries == 2
    assert drafts.run("Draft 0", "Draft 3").tries == 4
    assert drafts.run("Draft 0", baseline="Sum").tries == 1


@pytest.mark.slow
def test_other_rules_or_ids_or_order_make_no_try(drafts):
    drafts.run("Draft 0")
    drafts.rows = [row | {"sample_id": f"x{n}"} for n, row in enumerate(drafts.rows[::-1])]
    assert drafts.run("Draft 0", judge="exact", metric={"margin": 0.1}).tries == 1


@pytest.mark.slow
def test_fresh_calls_are_a_try_only_where_the_outputs_differ(drafts):
    drafts.run("Draft 0")
    assert drafts.run("Draft 0", fresh=True).tries == 1
    drafts.server.script = lambda call: "7"
    assert drafts.run("Draft 0", fresh=True).tries == 2


def test_samples_that_mostly_overlap_share_a_count(drafts):
    assert drafts.run("Draft 0", samples={"limit": 10}).tries == 1
    assert drafts.run("Draft 0").tries == 2
    drafts.rows = sums(range(30, 70))
    assert drafts.run("Draft 0").tries == 1


def test_a_fingerprint_is_of_what_is_asked_and_never_changes():
    asked = fingerprint(Sample("a", "What is  1 plus one?\r\n", "2", columns={"split": "dev"}))
    assert asked == fingerprint(Sample(messages=(Message("user", "What is 1 plus one?"),)))
    assert asked.hex() == "b9e34a251eea"
    which = [{"A": "1", "B": "2"}, {"A": "2", "B": "1"}, {"A": "1", "B": "3"}]
    one, shuffled, other = (
        fingerprint(Sample("", "Which?", columns={"choices": c})) for c in which
    )
    assert one == shuffled != other
    long = "What is the capital city of France?"
    assert fingerprint(Sample(long, columns={"q": long, "n": "1"})) == fingerprint(Sample("", long))
    assert fingerprint(Sample(columns={"a": "1", "b": "2"})) != fingerprint(
        Sample(columns={"a": "2", "b": "1"})
    )


def test_a_large_table_is_listed_once_and_each_edit_of_it_as_a_difference(tmp_path):
    rng, workspace = random.Random(0), Workspace(tmp_path)
    inputs, sets = frozenset(rng.randbytes(6) for _ in range(100_000)), []
    for _ in range(3):
        History(workspace).add(new_entry("big", inputs), inputs)
        sets.append(inputs)
        inputs = inputs - {min(inputs)} | {rng.randbytes(6)}
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.json")) < 810_000
    assert [History(workspace).inputs(name_of(one)) for one in sets] == sets


def test_a_damaged_or_partial_history_stops_the_run_before_any_call(drafts):
    drafts.run("Draft 0")
    drafts.server.calls.clear()
    folder = Workspace().state / "tries"
    shutil.rmtree(folder / "inputs")
    with pytest.raises(InputError, match="Commit all of tries/"):
        drafts.run("Draft 1")
    min(folder.glob("*.json")).write_text("{")
    with pytest.raises(InputError, match="Restore it with git"):
        drafts.run("Draft 1")
    assert drafts.server.calls == []


@pytest.mark.slow
def test_ten_drafts_under_ten_names_are_ten_tries_and_the_claim_keeps_that(study, server, here):
    in_repo(study, server, sums(range(40)))
    for n in range(10):
        study.write("conf/prompts/new.j2", f"Draft {n}. {{{{ prompt }}}}")
        here("run", "+study=sums", f"name=draft-{n}").exits(0, 1)
    assert study.report["tries"] == 10
    here("claim", "new", "tenth").exits(0, 1)
    before = sorted((study.root / "tries").rglob("*"))
    server.script = lambda call: "7"
    here("claim", "rerun", "tenth").exits(0, 1, 2)
    rerun = json.loads(study.read("reproductions/tenth/out/report/report.json"))
    assert rerun["tries"] == 10
    assert sorted((study.root / "tries").rglob("*")) == before
    here("claim", "audit").exits(0)


@pytest.mark.slow
def test_colleagues_tries_merge_and_count_and_make_no_stage_stale(study, server, tmp_path):
    def run(project, draft):
        project.write("conf/prompts/new.j2", f"Draft {draft}. {{{{ prompt }}}}")
        project.evenhand("run", "+study=sums").exits(0, 1)
        return project.report["tries"]

    in_repo(study, server, sums(range(40))).commit()
    other = study.clone(tmp_path / "other")
    assert [run(other, 0), run(other, 1), run(study, 0)] == [1, 2, 1]
    other.call("git", "add", "tries").exits(0)
    other.call("git", "commit", "-qm", "Try").exits(0)
    study.call("git", "pull", "-q", "--no-rebase", other.root).exits(0)
    assert "up to date" in study.call("dvc", "status").text
    shared = "".join(path.read_text() for path in (study.root / "tries").rglob("*.json"))
    assert "plus one" not in shared and '"s1"' not in shared
    assert run(study, 2) == 3


@pytest.mark.slow
def test_dvc_repro_queued_experiments_and_stashed_tries_all_count(study, server):
    in_repo(study, server, sums(range(40)))
    for n in (1, 2):
        study.write(f"conf/prompts/d{n}.j2", f"Draft {n}. {{{{ prompt }}}}")
    study.evenhand("compose", "+study=sums").exits(0)
    study.commit()
    study.call("dvc", "repro").exits(0)
    study.call("git", "clean", "-fdq", "tries").exits(0)
    queued = ("-S", "+study=sums", "-S", "arms.new.prompt=d1")
    study.call("dvc", "exp", "run", "--queue", *queued).exits(0)
    study.call("dvc", "exp", "run", "--run-all").exits(0)
    assert [*(study.root / "tries").glob("*.json")]
    study.evenhand("run", "+study=sums", "arms.new.prompt=d2").exits(0, 1)
    assert study.report["tries"] == 3
    assert len(json.loads(study.evenhand("runs", "--json").text)) == 3


@pytest.mark.slow
def test_each_run_of_a_sweep_on_other_samples_is_a_try(study, server, here):
    in_repo(study, server, sums(range(40)))
    here("run", "+study=sums", "-m", "samples.limit=20,30,40").exits(0, 1)
    assert study.report["tries"] == 3
    assert "samples: 30 to 40" in here("runs").exits(0).text
    study.write("conf/prompts/new.j2", "Careful. {{ prompt }}")
    here("run", "+study=sums").exits(0, 1)
    assert "Careful" in here("diff", "3", "4", "--out-dir", "moved").exits(0, 1).text
