import io
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from aiohttp import web
from PIL import Image

import evenhand
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.engine.history.tries import note_unrecorded_run
from support.drafts import adder, in_repo, numbers_sent, sums

BY_SPLIT = {"split": "test"}


def split(n):
    return "test" if n % 4 == 0 else "dev"


def test_where_takes_only_its_rows_before_limit_and_reads_no_other(drafts):
    drafts.rows = sums(range(40), split=split, hard=lambda n: n % 2 == 0)
    drafts.rows[1]["reference"] = None
    drafts.run("Draft", samples={"where": {"split": ["test"], "hard": "TRUE"}, "limit": 6})
    sent = numbers_sent(drafts.server)
    assert len(sent) == 6 and {split(n) for n in sent} == {"test"}


@pytest.mark.parametrize(
    ("samples", "said"),
    [
        ({"where": {"splt": "dev"}}, 'Did you mean "split"'),
        ({"where": {"split": ["dev", "tset"]}}, 'no row has "tset" in split'),
        ({"where": {"split": "test", "sample_id": "s1"}}, "all these values at once"),
        ({"where": "dev"}, "give columns and their values"),
        ({"holdout": 1}, "a share between 0 and 1"),
        ({"holdout": {"split": "tset"}}, 'no row has "tset" in split'),
        ({"holdout": {"split": ["dev", "test"]}}, "no sample to explore"),
        ({"holdout": 1e-9}, "nothing to hold out"),
        ({"confirm": True}, "Set samples.holdout"),
        ({"confirm": "yes"}, "true, false or show"),
    ],
)
def test_a_slip_is_refused_before_any_call(drafts, samples, said):
    drafts.rows = sums(range(40), split=split)
    with pytest.raises(InputError, match=said):
        drafts.run("Draft", samples=samples)
    assert drafts.server.calls == []


def test_a_plain_run_explores_and_a_part_has_three_looks(drafts):
    explored = drafts.explore("Careful")
    rest = numbers_sent(drafts.server)
    assert explored.exploring and explored.decision.choose is None
    first = drafts.confirm("Careful")
    held = numbers_sent(drafts.server)
    assert held == set(range(40)) - rest and 10 < len(held) < 30
    assert (first.holdout.look, first.holdout.level, first.tries) == (1, 0.03, 1)
    assert first.amendments == ()
    looks = [drafts.confirm(draft).holdout.look for draft in ("Careful", "B", "C", "C", "Careful")]
    assert looks == [1, 2, 3, 3, 1]
    drafts.server.calls.clear()
    drafts.rows += sums(range(40, 46))
    for samples in ({}, {"limit": 5}):
        with pytest.raises(InputError, match="its three looks"):
            drafts.confirm("D", **samples)
    assert drafts.server.calls == []
    drafts.rows += sums(range(46, 100))
    assert drafts.confirm("D").holdout.look == 1
    assert min(numbers_sent(drafts.server)) >= 40


@pytest.mark.slow
def test_other_outputs_cannot_pass_for_the_rebuilding_of_a_look(drafts):
    drafts.confirm("A", confirm="show")
    drafts.server.script = lambda call: "7"
    drafts.server.calls.clear()
    with pytest.raises(InputError, match="used up"):
        drafts.run("A", samples={"holdout": 0.5, "confirm": True}, fresh=True)
    assert drafts.server.calls == []
    for folder in ("journal", "studies"):
        shutil.rmtree(Path(".evenhand", folder))
    with pytest.raises(InputError, match="used up"):
        drafts.confirm("A")


def test_filling_in_a_looks_outages_is_the_same_look_but_only_once(drafts):
    def look(instead, fresh=False):
        drafts.server.script = lambda call: (
            instead() if "A. What is 1" in call.text else adder(call)
        )
        report = drafts.run("A", samples={"holdout": 0.5, "confirm": True}, fresh=fresh)
        return report.holdout.look, report.n_common == report.n_manifest

    def error():
        return web.json_response({"error": "no"}, status=400)

    assert look(error) == (1, False)
    assert look(lambda: "1") == (1, True)
    assert look(error, fresh=True) == (1, False)
    assert look(lambda: "2") == (2, True)


def test_showing_a_look_that_had_outages_is_the_same_look(drafts):
    drafts.server.script = lambda call: (
        web.json_response({}, status=400) if "A. What is 1" in call.text else adder(call)
    )
    assert drafts.confirm("A").holdout.look == 1
    drafts.server.script = adder
    shown = drafts.confirm("A", confirm="show")
    assert (shown.holdout.look, shown.excluded) == (1, {})


def test_showing_the_rows_is_the_same_look_and_uses_the_part_up(drafts):
    drafts.confirm("A")
    shown = drafts.confirm("A", confirm="show").holdout
    assert (shown.look, shown.shown) == (1, True)
    with pytest.raises(InputError, match="has shown its rows"):
        drafts.confirm("B")


def test_running_one_sealed_input_in_another_study_uses_the_part_up(drafts, capsys):
    drafts.explore("A")
    whole, sealed = drafts.rows, min(set(range(40)) - numbers_sent(drafts.server))
    drafts.rows = [row | {"sample_id": f"o{n}"} for n, row in enumerate(sums([sealed, 90, 91]))]
    reports = [drafts.run(draft, name="other") for draft in "ABA"]
    assert "uses that part up" in "".join(capsys.readouterr())
    found = [[one.level for one in r.findings if one.code == "holdout_used_up"] for r in reports]
    assert found == [["warning"], [], ["warning"]]
    drafts.rows = whole
    with pytest.raises(InputError, match="used up"):
        drafts.confirm("A")


def at_a_terminal(monkeypatch, typed):
    monkeypatch.setattr(sys, "stdin", keyboard := io.StringIO(typed))
    monkeypatch.setattr(keyboard, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)


@pytest.mark.parametrize(("typed", "yes"), [("y\n", False), ("n\n", True)])
def test_a_person_is_asked_before_a_part_is_used_up(drafts, monkeypatch, typed, yes):
    drafts.explore("A")
    drafts.server.calls.clear()
    at_a_terminal(monkeypatch, "\n")
    with pytest.raises(InputError, match="still sealed"):
        drafts.run("B", name="other")
    assert drafts.server.calls == []
    at_a_terminal(monkeypatch, typed)
    report = evenhand.run(drafts.config("B", name="other"), yes=yes).report
    assert "holdout_used_up" in [one.code for one in report.findings]


@pytest.mark.slow
def test_a_forgotten_key_is_a_warning_and_leaves_an_earlier_look_as_it_was(study, server, here):
    in_repo(study, server, sums(range(60)))
    look = ("run", "+study=sums", "++home=studies/sums", "++samples.holdout=0.5", "--confirm")
    other = ("run", "+study=sums", "name=other", "++home=studies/other")
    here(*look).exits(0, 1)
    before = study.read("studies/sums/out/report/report.json")
    here(*other, "--smoke-only").exits(0)
    assert "holdout_used_up" in here(*other).exits(1).text
    assert "holdout_used_up" in here(*other).exits(1).text
    assert "only repeats an earlier look. The held-out part is used up" in here(*look).text
    assert study.read("studies/sums/out/report/report.json") == before


@pytest.mark.slow
def test_no_example_is_drawn_from_another_studys_part_even_by_a_claim(study, server, here):
    in_repo(study, server, sums(range(40)))
    here("run", "+study=sums", "++samples.holdout=0.5").exits(0, 1)
    explored = numbers_sent(server)
    study.write_rows("data/later.jsonl", sums(range(100, 120)))
    keys = ("name=later", "samples.path=data/later.jsonl", "++shots={path:data/sums.jsonl,k:4}")

    def sent():
        calls, server.calls = server.calls, []
        return {tuple(one["content"] for one in call.body["messages"]) for call in calls}

    here("run", "+study=sums", *keys).exits(0, 1)
    first = sent()
    assert {int(text) - 1 for one in first for text in one[1::2]} <= explored
    here("claim", "new", "later").exits(0, 1)
    here("claim", "rerun", "later").exits(0, 1)
    assert sent() == first


def test_an_input_that_a_run_has_used_is_never_held_out(drafts):
    drafts.run("A", samples={"limit": 15})
    used = numbers_sent(drafts.server)
    drafts.confirm("A")
    assert not used & numbers_sent(drafts.server)
    drafts.rows = sums(range(100, 120))
    drafts.run("A")
    with pytest.raises(InputError, match="earlier runs have used"):
        drafts.explore("A")


@pytest.mark.slow
def test_new_rows_and_a_new_share_move_no_sample_across(drafts):
    drafts.explore("A")
    rest = numbers_sent(drafts.server)
    drafts.rows = sums(range(60))[::-1]
    drafts.explore("B", holdout=0.1)
    explored = numbers_sent(drafts.server)
    assert {n for n in explored if n < 40} == rest
    drafts.confirm("B", holdout=0.9)
    assert numbers_sent(drafts.server) == set(range(60)) - explored


@pytest.mark.slow
def test_limit_draws_within_each_side(drafts):
    assert drafts.explore("A", limit=8).n_manifest == 8
    rest = numbers_sent(drafts.server)
    assert drafts.confirm("A", limit=8).n_manifest == 8
    assert not rest & numbers_sent(drafts.server)
    assert drafts.confirm("A", limit=8, seed=1).holdout.look == 2


def test_a_group_stays_on_one_side(drafts):
    drafts.rows = sums(range(60), topic=lambda n: f"t{n // 4}")
    drafts.explore("A", cluster="topic")
    rest = numbers_sent(drafts.server)
    assert rest == {n for n in range(60) if n // 4 * 4 in rest} and len(rest) < 60


def test_a_named_row_whose_input_is_among_the_rest_is_not_held_out(drafts):
    drafts.rows = sums(range(40), split=split)
    drafts.rows.append(drafts.rows[0] | {"sample_id": "copy", "split": "dev"})
    drafts.confirm("A", holdout=BY_SPLIT)
    assert numbers_sent(drafts.server) == set(range(4, 40, 4))


@pytest.mark.slow
def test_every_task_of_a_suite_is_split_and_shares_the_looks(drafts):
    def suite(**samples):
        tasks = {
            name: {"samples": {"path": pd.DataFrame(sums(numbers))}}
            for name, numbers in (("low", range(30)), ("high", range(20, 60)))
        }
        return drafts.config("A", tasks=tasks) | {"samples": samples}

    evenhand.run(suite(holdout=0.5))
    rest = numbers_sent(drafts.server)
    report = evenhand.run(suite(holdout=0.5, confirm=True)).report
    assert numbers_sent(drafts.server) == set(range(60)) - rest
    assert set(report.tasks) == {"low", "high"} and report.holdout.look == 1
    for key, value, said in (("holdout", 0.5, "holds nothing out"), ("confirm", True, "whole")):
        config = suite()
        config["tasks"]["low"]["samples"][key] = value
        with pytest.raises(InputError, match=said):
            evenhand.run(config)


@pytest.mark.slow
def test_an_early_stop_goes_by_the_level_of_the_look(drafts):
    drafts.rows, early = sums(range(500)), {"stop_early": True}
    config = {"samples": {"holdout": 0.5, "confirm": True}, "metric": early}
    first = drafts.run("Careful", **config)
    assert first.stopped and first.decision.choose == "new"
    assert drafts.run("Careful", **config).holdout.look == 1


def test_the_last_run_of_an_earlier_release_has_used_its_samples(drafts):
    drafts.run("A")
    shutil.rmtree(".evenhand/tries")
    Path(".evenhand/studies/sums/out/frozen/inputs.json").unlink()
    note_unrecorded_run(Workspace(standalone=Path(".evenhand/studies/sums")))
    with pytest.raises(InputError, match="earlier runs have used"):
        drafts.explore("A")


@pytest.mark.slow
def test_an_image_is_the_same_input_however_it_is_preprocessed(drafts):
    for n in range(12):
        Image.new("RGB", (16, 16), (20 * n, 0, 0)).save(f"{n}.png")
    drafts.rows = [{"prompt": "How red?", "reference": n, "file": f"{n}.png"} for n in range(12)]
    drafts.server.script = lambda call: "1"
    drafts.run("A", samples={"preprocess": {"max_side": 8}})
    with pytest.raises(InputError, match="earlier runs have used"):
        drafts.explore("A")
