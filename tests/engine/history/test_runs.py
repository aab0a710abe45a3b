import json
from pathlib import Path

import pandas as pd
import pytest
from aiohttp import web

import evenhand
from evenhand.cli import execute
from evenhand.engine.history import runs
from support.drafts import adder, in_repo, sums
from support.project import Ran


@pytest.fixture
def command(drafts, capsys):
    def run(*arguments):
        capsys.readouterr()
        return Ran(execute(arguments), "".join(capsys.readouterr()))

    return run


def listed(command):
    return json.loads(command("runs", "--json").exits(0).text)


def diffed(command, *arguments):
    ran = command("diff", *arguments, "--out-dir", "moved").exits(0, 1)
    return ran.text, json.loads(Path("moved/report.json").read_text())


def test_runs_lists_what_changed_and_a_rebuilt_run_only_once(drafts, command):
    assert "No run is kept" in command("runs").exits(0).text
    drafts.run("Draft")
    drafts.run("Draft")
    drafts.run("Careful", name="second", samples={"limit": 30})
    first, second = listed(command)
    assert (first["number"], first["study"], first["changes"]) == (1, "sums", [])
    assert second["scores"]["new"] == 1 and second["tries"] == 2
    assert second["changes"][:2] == ["name: sums to second", "samples: 40 to 30"]
    assert second["changes"][2].startswith("new: prompt ")
    assert "samples: 40 to 30" in command("runs").text
    assert "Removed 2 runs" in command("runs", "--clear").exits(0).text
    assert listed(command) == [] and drafts.run("Other").tries == 3


def test_a_run_that_only_adds_or_drops_examples_is_kept(drafts, command):
    pd.DataFrame(sums(range(100, 110))).to_csv("train.csv", index=False)
    drafts.run("Draft")
    drafts.run("Draft", shots={"path": "train.csv", "k": 2})
    drafts.run("Draft")
    _, added, dropped = listed(command)
    assert "new: shots.k none to 2" in added["changes"]
    assert "new: shots.k 2 to none" in dropped["changes"]


def test_runs_counts_a_failure_against_its_arm(drafts, command):
    def failing(call):
        fails = "Careful" in call.text and "5 plus" in call.text
        return web.json_response({"error": "no"}, status=400) if fails else adder(call)

    drafts.server.script = failing
    assert drafts.run("Careful").arms["new"].score == 1
    (run,) = listed(command)
    assert (run["n"], run["scores"]["new"], run["failed"]) == (40, 0.9, {"new": 4})
    assert "(4 failed)" in (text := command("runs").text) and "worst score" in text


def test_runs_lists_one_study(drafts, study, enter):
    in_repo(study, drafts.server, drafts.rows)
    command = enter(study)
    drafts.run("A")
    drafts.run("A", name="other")
    command("runs").exits(0)
    for words, number in (("+study=sums", 1), ("name=other", 2)):
        (run,) = json.loads(command("runs", words, "--json").text)
        assert run["number"] == number
    assert "sums" in command("runs", "+study=smus").exits(3).text
    assert "only +study" in command("runs", "model=x").exits(3).text
    assert "every study" in command("runs", "+study=sums", "--clear").exits(3).text


def test_diff_makes_no_call_and_allows_for_every_pair_of_versions(drafts, command):
    scores = [drafts.run(draft).arms["new"].score for draft in ("A", "B", "C", "Careful")]
    drafts.server.calls.clear()
    text, report = diffed(command, "4", "2")
    (comparison,) = report["comparisons"]
    assert (comparison["baseline"], comparison["arm"]) == ("new@4", "new@2")
    assert comparison["difference"] == pytest.approx(scores[1] - 1)
    assert report["tries"] == 6
    assert comparison["p_adjusted"] == pytest.approx(6 * comparison["p_value"])
    assert len(report["full_set"]["comparisons"][0]["regressed"]) == round(40 * (1 - scores[1]))
    (change,) = report["changes"]
    assert change["before"].startswith("user: Careful.") and change["after"].startswith("user: B.")
    assert "Careful" in text and drafts.server.calls == []
    assert report["protocol"]["varies"] == ["prompt"]
    page = Path("moved/report.html").read_text(encoding="utf-8")
    assert "<del>Careful</del><ins>B</ins>" in page and "new@4" in page
    assert "Arms may differ in" in page and "decoding.top_p" not in page
    assert diffed(command, "1", "2", "--arm", "old")[1]["comparisons"][0]["difference"] == 0


@pytest.mark.slow
def test_diff_takes_the_samples_that_both_runs_had_alike(drafts, command):
    drafts.run()
    drafts.rows = sums(range(5, 50), hint=lambda n: "Count on")
    drafts.rows[0]["reference"] = "0"
    drafts.run(baseline="{{ hint }}")
    text, report = diffed(command, "1", "2")
    assert report["n_common"] == 34 and "Only the 34 samples" in text


def test_diff_refuses_what_it_cannot_compare(drafts, command):
    drafts.explore("A")
    drafts.run("B", judge="exact", samples={"holdout": 0.5})
    drafts.confirm("A")
    drafts.rows = sums(range(100, 110))
    drafts.run("A")
    for arguments, said in (
        (("1", "9"), "They go from 1 to 4"),
        (("1", "1"), "Both runs"),
        (("1", "2"), "other judges"),
        (("2", "1"), "`evenhand runs 1` shows"),
        (("1", "3"), "sealed"),
        (("1", "4"), "no sample in common"),
        (("1", "4", "--arm", "nwe"), 'Did you mean "new"'),
    ):
        assert said in command("diff", *arguments, "--out-dir", "moved").exits(3).text
    for path in Path(".evenhand/runs/files").iterdir():
        path.write_bytes(b"cut")
    assert "damaged" in command("diff", "1", "2", "--out-dir", "moved").exits(3).text


@pytest.mark.slow
def test_the_oldest_runs_lose_their_rows_and_then_their_place(drafts, command, monkeypatch):
    monkeypatch.setattr(runs, "MOST_BYTES", 1)
    monkeypatch.setattr(runs, "MOST_RUNS", 3)
    for draft in "ABCD":
        drafts.run(draft)
    kept = {one["number"]: one["has_rows"] for one in listed(command)}
    assert kept == {2: False, 3: True, 4: True}
    assert len([*Path(".evenhand/runs/files").iterdir()]) == 15
    assert "make room" in command("diff", "2", "4", "--out-dir", "moved").exits(3).text
    diffed(command, "3", "4")


@pytest.mark.slow
def test_replicates_are_one_try_and_a_suite_of_them_can_be_diffed(drafts, command):
    tasks = {
        name: {"samples": {"path": pd.DataFrame(sums(numbers))}}
        for name, numbers in (("low", range(12)), ("high", range(20, 32)))
    }
    keys = {"tasks": tasks, "samples": {}, "replicates": {"system": ["Be exact", "Be quick"]}}
    tries = [evenhand.run(drafts.config(draft) | keys).report.tries for draft in ("A", "Careful")]
    _, report = diffed(command, "1", "2")
    assert tries == [1, 2] and list(report["tasks"]) == ["low", "high"]
    assert report["arms"]["new@2"]["replicates"]["scores"] == [1, 1]


def test_an_overwritten_draft_comes_back_by_the_number_that_run_printed(study, server, here):
    in_repo(study, server, sums(range(12)))
    study.write("conf/prompts/tail.j2", "Thanks")
    study.write("conf/prompts/new.j2", first := 'Careful. {{ prompt }} {% include "tail.j2" %}')
    run = ("run", "+study=sums", "samples.holdout=0.5")
    said = here(*run).exits(0, 1).text
    assert "This is run 1 in" in said and "the same command with --confirm" in said
    study.write("conf/prompts/new.j2", "Later. {{ prompt }}")
    stopped = here(*run, "judge=regex", "+judge.pattern='.*'").exits(2).text
    assert "The last report was removed" in stopped
    assert "`dvc checkout out/report`" in stopped and not Path("out/report").exists()
    study.call("dvc", "checkout", "out/report").exits(0)
    assert study.report["arms"]["new"]["score"] == 1
    shown = here("runs", "1").exits(0).text
    assert f"==> new.j2, used by new <==\n{first}\n" in shown and "new 100%" in shown
    templates = json.loads(here("runs", "1", "--json").text)["arms"]["new"]["templates"]
    assert templates == {"new.j2": first, "tail.j2": "Thanks"}
    assert "There is no run 2" in here("runs", "2").exits(3).text
    assert "`evenhand run +study=sums --confirm`" in here("run", "--confirm").exits(3).text


def test_nothing_points_to_confirm_once_the_part_is_used_up(drafts, study, enter):
    in_repo(study, drafts.server, drafts.rows[:12])
    command, run = enter(study), ("run", "+study=sums", "samples.holdout=0.5")
    command(*run, "--confirm", "--show").exits(0, 1)
    *_, next_step, number, _ = command(*run).exits(0, 1).text.splitlines()
    assert "Another look needs new samples" in next_step and "run 2" in number
    assert "+study=sums" not in command("run", "--confirm").exits(3).text


def test_a_sealed_run_shows_its_templates_and_no_sample(drafts, command, capsys):
    drafts.confirm("Careful")
    assert "3 looks left before this run. It takes one, which leaves 2" in capsys.readouterr().out
    shown = command("runs", "1").exits(0).text
    assert "Careful. {{ prompt }}" in shown and "plus one" not in shown


def test_a_new_study_is_compared_with_no_other_and_replicates_count_as_their_arm(drafts, command):
    drafts.rows = sums(range(6))
    drafts.run("A")
    for draft in "AB":
        drafts.run(draft, name="other", replicates={"system": ["Be exact", "Be quick"]})
    _, new, edited = listed(command)
    (change,) = edited["changes"]
    assert new["changes"] == [] and change.startswith("new: prompt ")


def test_plan_names_an_arm_once_for_all_its_replicates(study, server, here):
    in_repo(study, server, sums(range(6)))
    for name in "ab":
        study.write(f"conf/prompts/{name}.j2", f"Be {name}.")
    text = here("plan", "+study=sums", "++replicates={system:[a,b]}").exits(0).text
    assert "    new: new\n" in text and "new: 12 calls" in text and "new--1" not in text


def test_a_gate_says_why_it_calls_a_model_again_and_how_to_avoid_that(study, server, here):
    in_repo(study, server, sums(range(3)))
    study.add_model("scripted", server, version=None)
    text = here("run", "+study=sums", "--require", "better").exits(2).text
    assert "A gate calls old and new afresh" in text and "a `version`" in text
